"""Every bronze row is kept, dropped or filtered out on purpose, and not too much is lost."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from assay.checks.results import Result
from assay.core.errors import AssayError
from assay.core.formatting import Table, as_text
from assay.core.sql_text import literal
from assay.layer.table_stats import TableStats
from assay.record import Record
from assay.record.entries import Account, Load
from assay.sources.csv.skipped import by_reason
from assay.sources.history import has_history

EXACT_DUPLICATE, SUPERSEDED = HARMLESS = ("exact duplicate", "superseded by a later file")
REPEATED_LINE, IN_ANOTHER_FILE = "repeated line", "repeated key in another file"
IN_UNKNOWN_FILE = "repeated key in a file that the local run did not have"
# These are questions, and a looser limit would answer them by chance.
_QUESTIONS = {
    REPEATED_LINE: "If such a line is a record of its own, take the key from cleanse and from the checks."
    " If it is a duplicate, give cleanse drop_repeated_lines=True.",
    IN_ANOTHER_FILE: "If the files hold different things, such as months or shops, stage the file's column"
    " and add it to the key, in cleanse and in the checks; and give bronze.load by_name=True, so that two"
    " equal files both count. If one corrects the other, give cleanse last_file_wins=True.",
    IN_UNKNOWN_FILE: "Spark cannot tell which file is later. Run `assay run` on a slice that has a file of"
    " each name, then this again.",
    "looks like a totals row": "Nothing in the file settles it. In the silver notebook, find the WHEN of that"
    " row_fault. If such a row is a record, delete it. If it is a total, move it to row_filter.",
}
MAX_REJECTED = 0.05


@dataclass(frozen=True)
class Limit:
    """The `share` that may be rejected. `own` is the notebook's, if -p has put another in its place."""

    share: float = MAX_REJECTED
    own: float | None = None
    is_named: bool = False  # whether that -p was given to this very run

    def __post_init__(self) -> None:
        share = self.share
        if isinstance(share, bool) or not isinstance(share, int | float) or not 0 <= share <= 1:
            raise AssayError(f"max_rejected is a share from 0 to 1, such as 0.05, not {share!r}.")


def tallied(table: str, rows: Sequence[Sequence[Any]], names: Sequence[str]) -> Account:
    """From rows of a filter, its rows, and for each name the values that arrived and the unknowns."""
    wanted = next((row[2:] for row in rows if row[0] is None), (0, 0) * len(names))
    tally = list(zip(names, wanted[::2], wanted[1::2], strict=True))
    return {
        "table": table,
        "filtered": {row[0]: row[1] for row in rows if row[0] is not None},
        "values": {name: arrived - unknown for name, arrived, unknown in tally},
        "unknown": {name: unknown for name, _, unknown in tally if unknown},
    }


def counted_in(stats: TableStats, source: str, account: Account) -> Account:
    """With the rows that were read, and what the quarantine has of them."""
    return {**account, "read": stats.rows("bronze", source), "quarantine": stats.quarantined(source)}


def losses(source: str, account: Account) -> Table:
    """The account is one that `counted_in` gave."""
    rows = [
        *account["quarantine"],
        *(("filtered", None, reason, count) for reason, count in sorted(account["filtered"].items())),
        *(("counted", column, "marked as unknown", count) for column, count in account["unknown"].items()),
    ]
    return Table(
        ["action", "column", "reason", "count"],
        [(action, column or "(the row)", reason, f"{count:,}") for action, column, reason, count in rows],
        f"Of {account['read']:,} rows in bronze.{source}{'' if rows else ', nothing was lost'}.",
    )


def rejections(
    stats: TableStats, source: str, load: Load | None, account: Account, limit: Limit
) -> list[Result]:
    """Of such an account: one result for its rows, and one for each column that lost too many values."""
    rows = account["read"] - sum(account["filtered"].values())
    reasons: dict[str | None, dict[str, int]] = {None: {}}
    for action, column, reason, count in account["quarantine"]:
        if action != "trimmed" and reason not in HARMLESS:
            reasons.setdefault(column if action == "nulled" else None, {})[reason] = count
    results = []
    for column, counts in reasons.items():
        examined, failed = account["values"].get(column or "", rows), sum(counts.values())
        what = f"values of {column}" if column else "rows"
        result = Result(f"bronze.{source}", f"rejected {what} within max_rejected", "pass", examined, failed)
        bound = Limit(0) if IN_UNKNOWN_FILE in counts else limit  # or the newest rows would be lost
        if failed > min(bound.share, 1 if bound.own is None else bound.own) * examined:
            why = ", ".join(f"{reason} ({count:,})" for reason, count in counts.items())
            asked = "\n".join(
                text for start, text in _QUESTIONS.items() if any(r.startswith(start) for r in counts)
            )
            if column and any(reason.startswith("not a valid") for reason in counts):
                why += f".\nIf those values are right, change their cast in staged_{account['table']}"
            if "repeated key" in counts:
                why += ".\nIf such rows are records of their own, change the key in cleanse and in the checks"
            lost = (
                f"column_name = {literal(column)} AND action = 'nulled'" if column else "action = 'dropped'"
            )
            result.sql = (
                f"SELECT reason, {'value, ' if column else ''}original FROM silver.quarantine"
                f" WHERE source = {literal(source)} AND {lost} AND reason NOT IN {HARMLESS}"
            )
            result.sample, result.con = stats.sample(result.sql), stats.con
            place, which = _files_of(stats, result, load)
            result = _too_many(result, f"{what} in {place}", why, bound, asked)
            result.detail += which
        if examined and (column is None or result.status != "pass"):
            results.append(result)
    return results


def _files_of(stats: TableStats, rejected: Result, load: Load | None) -> tuple[str, str]:
    """The table's only file. Or else the table, and a line on the files that the rows are in."""
    if load and len(load["files"]) == 1:
        return load["files"][0]["name"], ""
    if not load or not load["file_column"] or not stats.con:  # Spark has no JSON paths
        return rejected.table, ""
    file = f"original ->> {literal(load['file_column'])}"
    found = stats.fetch(f"SELECT DISTINCT {file} FROM ({rejected.sql}) ORDER BY 1")
    names = as_text(", ".join(name for (name,) in found if name))
    stays = " With history, a file's rows stay until it is corrected or given to `assay forget`."
    return rejected.table, f"\nThey are in {names}.{stays * has_history(load)}" if names else ""


def _too_many(result: Result, what: str, why: str, limit: Limit, asked: str) -> Result:
    """A limit that was loosened for one delivery is remembered, so each run that needs it warns."""
    share = result.failed / result.examined
    found = f"{result.failed:,} of {result.examined:,} {what} were rejected ({share:.1%}, and max_rejected is"
    if result.failed > limit.share * result.examined:
        advice = asked or f"To allow it, run with -p max_rejected {math.ceil(share * 100) / 100:g}"
        return replace(result, status="fail", detail=f"{found} {limit.share:g}): {why}.\n{advice}")
    given = "" if limit.is_named else ", which this folder remembers from an earlier run,"
    advice = (
        f"Only -p max_rejected {limit.share:g}{given} allows it. To end that,"
        f" run with -p max_rejected {limit.own:g}"
    )
    detail = f"{found} {limit.own:g} in the notebook): {why}.\n{advice}"
    return replace(result, status="warn", detail=detail, is_accepted=limit.is_named)


def _without_table(record: Record, source: str, table: str) -> str:
    readers = (each["target"] for each in record.statements if f"temp.clean_{table}".lower() in each["reads"])
    new = next((name.removeprefix("silver.") for name in readers if name.startswith("silver.")), None)
    if not new:
        return f"No silver table is called {table}, so nothing shows that its rows were kept."
    return (
        f"Its rows are counted in silver.{table}, and there is none. If silver.{new} is that table, call"
        f' its views staged_{new} and clean_{new}, and write cleanse("{new}", source="{source}", …).'
    )


def audit(
    record: Record, stats: TableStats, limit: Limit, bronze: Record | None = None
) -> tuple[dict[str, Account], list[Result]]:
    """For silver: read = kept + dropped + filtered for each bronze table, each term counted afresh."""
    accounts: dict[str, Account] = {}
    results = []
    tables = {*map(str.lower, stats.tables("silver"))}
    for source in stats.tables("bronze") if record.layer == "silver" else ():
        stated = record.accounts.get(source) or tallied(source, [], [])
        account = counted_in(stats, source, stated)
        name, read = "every row accounted for", account["read"]
        if account["table"].lower() not in tables:
            detail = _without_table(record, source, account["table"])
            results.append(Result(f"bronze.{source}", name, "warn", read, read, detail=detail))
            accounts |= {source: stated} if source in record.accounts else {}
            continue
        kept, filtered = stats.rows("silver", account["table"]), sum(account["filtered"].values())
        dropped = sum(count for action, _, _, count in account["quarantine"] if action == "dropped")
        accounts[source] = {**account, "kept": kept, "dropped": dropped}
        load = bronze.loads.get(source) if bronze else None
        if passed_over := by_reason(load.get("skipped", []) if load else []):
            accounts[source]["skipped"] = passed_over
        gap = abs(read - kept - dropped - filtered)
        detail = (
            f"{read:,} read {'≠' if gap else '='} {kept:,} kept + {dropped:,} dropped + {filtered:,} filtered"
        )
        if passed_over:
            reasons = ", ".join(f"{reason} ({count:,})" for reason, count in passed_over.items())
            detail += f". Lines that bronze skipped: {reasons}"
        if gap:
            detail += (
                f".\nGive each row that is left out a row_fault or a row_filter in staged_{account['table']}."
            )
        results += [
            Result(
                f"bronze.{source}",
                name,
                "fail" if gap else "pass" if read else "empty",
                read,
                gap,
                detail=detail,
            ),
            *rejections(stats, source, load, account, limit),
        ]
    return accounts, results
