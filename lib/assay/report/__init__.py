"""The HTML in an output folder's `report/`. It is made from the record alone, and needs no network."""

from collections.abc import Callable
from pathlib import Path

from assay import lineage
from assay.core.files import write_text
from assay.privacy import Mask
from assay.record import staleness
from assay.record.run_summary import last_run
from assay.report import analysis, catalogue, history, summary
from assay.report.templating import render


def write(out: Path, redact: Callable[[str], str], mask: Mask | None = None) -> Path:
    """Write the pages for the last run, and return the one to open."""
    run = last_run(out)
    assert run, "the runner writes it first"
    mask = mask or Mask(out)
    records = {layer: mask.record(record) for layer, record in mask.records.items()}
    checks = summary.current_checks(run["checks"], records)
    graph = lineage.trace(records)
    tables = catalogue.describe(out, records, summary.current_checks([], records), graph)
    runs = history.add(out, run, tables, checks)
    page = render(
        "index.html.j2",
        run=run,
        records=records,
        checks=checks,
        verdict=summary.verdict(run, checks),
        sources=summary.sources(run, records),
        stale=staleness(records),
        analysis=analysis.read(out, records),
        flows=summary.row_flows(records),
        graph=graph.svg(href=lambda table: "#" + catalogue.anchor(table)) if tables else "",
        tables=tables,
        runs=runs,
        changes=history.changes(runs),
        slowest=summary.slowest_statements(records),
        pages=sorted(path.stem for path in (out / "notebooks").glob("*.ipynb")),
    )
    index = out / "report" / "index.html"
    write_text(index, redact(page))
    return index
