"""A small memory of earlier runs in `history.json`, and what has changed since."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypedDict

from assay.core.files import write_json
from assay.core.secrets import shown_parameters
from assay.record.entries import CheckResult
from assay.record.run_summary import RunSummary
from assay.record.validation import read_as
from assay.report.catalogue import DescribedTable

KEPT_RUNS = 30
NOTABLE_SHARE = 0.01


class TableFigures(TypedDict):
    rows: int | None
    types: dict[str, str]
    missing: dict[str, float]  # the share, by column


class Run(TypedDict):
    id: str
    started_at: str
    status: str
    seconds: float
    parameters: dict[str, Any]
    source: str | None
    checks: dict[str, str]  # the status, by table and name
    tables: dict[str, TableFigures]


def add(out: Path, run: RunSummary, tables: list[DescribedTable], checks: list[CheckResult]) -> list[Run]:
    """Remember this run, and return all that are remembered, the oldest first."""
    this: Run = {
        "id": run["id"],
        "started_at": run["started_at"],
        "status": run["status"],
        "seconds": run["seconds"],
        "parameters": run["parameters"],
        "source": run["source"]["label"] if run["source"] else None,
        "checks": {f"{check['table']}: {check['name']}": check["status"] for check in reversed(checks)},
        "tables": {
            table.name: {
                "rows": table.rows,
                "types": {column.name: column.type for column in table.columns},
                "missing": {
                    c.name: c.profile["missing"] / table.rows
                    for c in table.columns
                    if c.profile and table.rows
                },
            }
            for table in tables
        },
    }
    earlier = [other for other in read_as(list[Run], out / "history.json") or [] if other["id"] != run["id"]]
    for other in earlier:  # an earlier Assay kept their secrets
        other["parameters"] = shown_parameters(other["parameters"])
    runs = [*earlier, this][-KEPT_RUNS:]
    write_json(out / "history.json", runs)
    return runs


def changes(runs: list[Run]) -> list[tuple[str, str, str, str]]:
    """(subject, what, before, now), against the run before this one."""
    if len(runs) < 2:
        return []
    *_, before, now = runs
    found = [("the run", key, str(before[key]), str(now[key])) for key in ("source", "parameters")]
    for label in sorted({*before["checks"], *now["checks"]}):
        statuses = [run["checks"].get(label, "not run") for run in (before, now)]
        if {*statuses} - {"pass", "not run"}:
            table, _, name = label.partition(": ")
            found.append((table, f"check {name}", statuses[0], statuses[1]))
    for name in dict.fromkeys([*now["tables"], *before["tables"]]):
        found += [(name, *change) for change in _of_table(name, runs)]
    return [change for change in found if change[2] != change[3]]


def _of_table(name: str, runs: list[Run]) -> Iterator[tuple[str, str, str]]:
    *earlier, now = (run["tables"].get(name) for run in runs)
    before = earlier[-1]
    if not before or not now:
        yield "table", "there" if before else "absent", "there" if now else "absent"
        return
    if before["rows"] is not None and now["rows"] is not None and before["rows"] != now["rows"]:
        growth = f" ({now['rows'] / before['rows'] - 1:+.1%})" if before["rows"] else ""
        yield "rows", f"{before['rows']:,}", f"{now['rows']:,}{growth}"
    for column in dict.fromkeys([*now["types"], *before["types"]]):
        yield f"column {column}", before["types"].get(column, "absent"), now["types"].get(column, "absent")
    # A run that failed before profiling knows no shares, so look back to one that does.
    shares: dict[str, float] = next(
        (table["missing"] for table in reversed(earlier) if table and table["missing"]), {}
    )
    for column, share in now["missing"].items():
        was = shares.get(column, share)
        if abs(share - was) >= NOTABLE_SHARE or (was == 0) != (share == 0):
            yield f"missing in {column}", percent(was), percent(share)


def trends(runs: list[Run]) -> dict[str, list[int]]:
    """Each table's rows after each run that had it and did not fail. One run makes no trend."""
    good = [run["tables"] for run in runs if run["status"] != "failed"]
    found = {
        name: [rows for tables in good if name in tables and (rows := tables[name]["rows"]) is not None]
        for name in runs[-1]["tables"]
    }
    return {name: rows for name, rows in found.items() if len(rows) > 1}


def percent(share: float) -> str:
    """Never rounds a few rows to none, or nearly all to all."""
    if share in (0, 1):
        return f"{share:.0%}"
    return "<0.1%" if share < 0.001 else ">99.9%" if share > 0.999 else f"{share:.1%}"
