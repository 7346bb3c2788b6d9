"""The HTML in an output folder's `report/`. It needs no network, and `index.html` stands alone."""

from collections.abc import Callable
from pathlib import Path

from assay import lineage
from assay.core import database
from assay.core.files import write_text
from assay.privacy import Mask
from assay.record import staleness
from assay.record.column_sources.known import KnownInputs
from assay.record.run_summary import last_run
from assay.record.storage import layer_file
from assay.report import (
    analysis,
    catalogue,
    changes,
    history,
    neighbourhoods,
    notebook_pages,
    periods,
    row_flow,
    summary,
)
from assay.report.templating import render


def write(
    out: Path, redact: Callable[[str], str], mask: Mask | None = None, known: KnownInputs | None = None
) -> Path:
    """Write the pages for the last run, and return the one to open."""
    run, mask = last_run(out), mask or Mask(out)
    assert run, "the runner writes it first"
    records = mask.all_records()
    builds = summary.builds(run, records)
    checks = summary.current_checks(run["checks"], records)
    graph = lineage.trace(records, known=known)
    tables = catalogue.describe(out, records, checks, graph, mask)
    runs = history.add(out, run, tables, checks)
    with database.open_connection() as con:
        for layer in records:
            database.attach(con, layer_file(out, layer), layer)
        flows = row_flow.flows(con, records, mask)
        covered = periods.covered(con, mask.records, mask.columns)
        changed_rows = changes.of_rows(con, out, run, mask)
    page = render(
        "index.html.j2",
        run=run,
        builds=builds,
        verdict=summary.verdict(run, checks),
        problems=summary.problems(run, checks, records),
        failed_cell=notebook_pages.failed_cell(out, run),
        sources=summary.sources(run, records),
        periods=covered,
        left_empty=summary.left_empty(records),
        private=mask.with_aliases(mask.columns.why),
        stale=staleness(records),
        analysis=analysis.read(out, records),
        flows=flows,
        skipped=row_flow.skipped_lines(records),
        lineage=neighbourhoods.pictures(graph) if tables else None,
        tables=tables,
        published={table.name.lower(): {c.name.lower() for c in table.columns} for table in tables},
        runs=runs,
        changes=history.changes(runs),
        trends=history.trends(runs),
        changed_files=changes.of_files(out, run, records),
        changed_rows=changed_rows,
        column_name=mask.name,
        slowest=summary.slowest_statements(records),
        pages=notebook_pages.mark_earlier(out, run, records),
    )
    index = out / "report" / "index.html"
    # A password may be any word, and the page's own style and script must keep theirs.
    start, end = page.index("<body>"), page.rindex("<script>")
    write_text(index, page[:start] + redact(page[start:end]) + page[end:])
    return index
