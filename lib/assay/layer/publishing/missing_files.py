"""Tables that are empty because an optional file is missing.

The file has one warning, in bronze. A check that finds nothing to examine for the same reason is left out of
the results: it has not passed, and it is no news.
"""

from collections.abc import Iterable

from assay.checks.model import QueryRule
from assay.checks.results import Result, Results
from assay.layer.table_stats import TableStats
from assay.record import QUARANTINE, Record
from assay.record.entries import Statement
from assay.record.fingerprints import is_relation


def cause(record: Record, stats: TableStats, table: str, seen: frozenset[str] = frozenset()) -> str | None:
    """The missing file without which `table`, as in `gold.credit`, cannot have a row."""
    catalog, _, name = table.partition(".")
    if catalog not in (record.layer, "temp"):
        return record.starved.get(table)
    if table in seen or not stats.has(table) or not stats.is_empty(catalog, name):
        return None
    loads = {own.lower(): load for own, load in record.loads.items() if catalog == record.layer}
    if file := loads[name].get("missing") if name in loads else None:
        return file

    def emptying(statement: Statement) -> list[str] | None:
        for tables in statement["empty_if"]:
            if all(files := [cause(record, stats, other, seen | {table}) or "" for other in tables]):
                return files
        return None

    causes = [emptying(statement) for statement in _filling(record, table)]
    return None if None in causes else next((files[0] for files in causes if files), None)


def _filling(record: Record, table: str) -> list[Statement]:
    """The statements that could have put rows into the table as it now is."""
    found: list[Statement] = []
    for statement in (each for each in record.statements if table in each["writes"]):
        if statement["kind"] in ("create table", "create view"):
            found = [statement]
        elif statement["kind"] in ("insert", "merge", "rename", "unknown"):
            found.append(statement)
    return found


def excuse(record: Record, stats: TableStats, result: Result) -> str | None:
    """The missing file that left a check with nothing to examine."""
    if (
        result.status == "pass"
        or result.examined
        or result.failed
        or not (record.source and record.source["missing"])
    ):
        return None
    table = result.table.lower()
    catalog, _, name = table.partition(".")
    if (file := cause(record, stats, table)) or not stats.has(table):
        return file
    if stats.is_empty(catalog, name):  # for a reason of its own, unless it has to equal such a table
        rule = result.step.rule if result.step else None
        return cause(record, stats, rule.same_as.lower()) if isinstance(rule, QueryRule) else None
    causes = (cause(record, stats, other) for other in sorted(filter(is_relation, result.fingerprints)))
    return next(filter(None, causes), None)


def without_excused(record: Record, stats: TableStats, results: Iterable[Result]) -> Results:
    return Results(result for result in results if not excuse(record, stats, result))


def left_empty(record: Record, stats: TableStats) -> dict[str, str]:
    """Each such table of this layer and the earlier ones, with its file."""
    if not (record.source and record.source["missing"]):
        return {}
    own = [f"{record.layer}.{table}".lower() for table in stats.tables(record.layer)]
    return {
        table: file
        for table in [*record.starved, *own]
        if table != QUARANTINE and (file := cause(record, stats, table))
    }
