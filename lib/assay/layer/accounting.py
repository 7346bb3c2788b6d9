"""Every bronze row is kept, dropped or filtered out on purpose, and not too much is lost."""

import math
from collections.abc import Sequence
from typing import Any

from assay.checks.results import Result, verdict
from assay.core.errors import AssayError
from assay.core.formatting import Table
from assay.core.sql_text import literal
from assay.layer.table_stats import Build

EXACT_DUPLICATE = "exact duplicate"
MAX_REJECTED = 0.05


def tallied(rows: Sequence[Sequence[Any]], names: Sequence[str]) -> dict[str, Any]:
    """An account, from rows of a filter, its rows, and for each name the values that arrived and unknowns."""
    wanted = next((row[2:] for row in rows if row[0] is None), (0, 0) * len(names))
    tally = list(zip(names, wanted[::2], wanted[1::2], strict=True))
    return {
        "filtered": {row[0]: row[1] for row in rows if row[0] is not None},
        "values": {name: arrived - unknown for name, arrived, unknown in tally},
        "unknown": {name: unknown for name, _, unknown in tally if unknown},
    }


def losses(layer: Build, source: str) -> Table:
    account, read = layer.record.accounts[source], layer.stats.rows("bronze", source)
    rows = [
        *layer.stats.quarantined(source),
        *(("filtered", None, reason, count) for reason, count in sorted(account["filtered"].items())),
        *(("counted", column, "marked as unknown", count) for column, count in account["unknown"].items()),
    ]
    return Table(
        ["action", "column", "reason", "count"],
        [(action, column or "(the row)", reason, f"{count:,}") for action, column, reason, count in rows],
        f"Of {read:,} rows in bronze.{source}{'' if rows else ', nothing was lost'}.",
    )


def rejections(layer: Build, source: str) -> list[Result]:
    """One result for the source's rows, and one for each column that lost too many values."""
    limit = layer.parameters.get("max_rejected", MAX_REJECTED)
    if isinstance(limit, bool) or not isinstance(limit, int | float) or not 0 <= limit <= 1:
        raise AssayError(f"max_rejected is a share from 0 to 1, such as 0.05, not {limit!r}.")
    account = layer.record.accounts[source]
    rows = layer.stats.rows("bronze", source) - sum(account["filtered"].values())
    reasons: dict[str | None, dict[str, int]] = {None: {}}
    for action, column, reason, count in layer.stats.quarantined(source):
        if action != "trimmed" and reason != EXACT_DUPLICATE:
            reasons.setdefault(column if action == "nulled" else None, {})[reason] = count
    results = []
    for column, counts in reasons.items():
        examined, failed = account["values"].get(column, rows), sum(counts.values())
        what = f"values of {column}" if column else "rows"
        result = Result(f"bronze.{source}", f"rejected {what} within max_rejected", "pass", examined, failed)
        if failed > limit * examined:
            lost = (
                f"column_name = {literal(column)} AND action = 'nulled'" if column else "action = 'dropped'"
            )
            sql = (
                f"SELECT reason, {'value, ' if column else ''}original FROM silver.quarantine"
                f" WHERE source = {literal(source)} AND {lost} AND reason <> '{EXACT_DUPLICATE}'"
            )
            why = ", ".join(f"{reason} ({count:,})" for reason, count in counts.items())
            detail = (
                f"{failed:,} of {examined:,} {what} in {_files(layer, source)} were rejected"
                f" ({failed / examined:.1%}, and max_rejected is {limit:g}): {why}.\n"
                f"To allow it, run with -p max_rejected {math.ceil(failed / examined * 100) / 100:g}"
            )
            sample, con = layer.stats.sample(sql), layer.stats.con
            result = Result(
                result.table, result.name, "fail", examined, failed, 0, sql, detail, sample, con=con
            )
        if examined and (column is None or result.status == "fail"):
            results.append(result)
    return results


def _files(layer: Build, source: str) -> str:
    names = [file["name"] for file in (layer.record.source or {}).get("files", []) if file["table"] == source]
    return names[0] if len(names) == 1 else f"bronze.{source}"


def audit(layer: Build) -> list[Result]:
    """For silver: read = kept + dropped + filtered for each bronze table, each term counted afresh."""
    if layer.name != "silver":
        return []
    results = []
    for source in layer.stats.tables("bronze"):
        account = layer.record.accounts.get(
            source, {"table": source, "filtered": {}, "values": {}, "unknown": {}}
        )
        name, read = "every row accounted for", layer.stats.rows("bronze", source)
        if account["table"].lower() not in map(str.lower, layer.stats.tables("silver")):
            detail = f"No silver table is called {source}, and none names it in cleanse(source=…)."
            results.append(Result(f"bronze.{source}", name, verdict("warn"), read, read, detail=detail))
            continue
        lost = layer.stats.quarantined(source)
        kept, filtered = layer.stats.rows("silver", account["table"]), sum(account["filtered"].values())
        dropped = sum(count for action, _, _, count in lost if action == "dropped")
        layer.record.accounts[source] = account | {
            "read": read,
            "kept": kept,
            "dropped": dropped,
            "quarantine": lost,
        }
        gap = abs(read - kept - dropped - filtered)
        detail = (
            f"{read:,} read {'≠' if gap else '='} {kept:,} kept + {dropped:,} dropped + {filtered:,} filtered"
        )
        if gap:
            detail += (
                f".\nGive each row that is left out a row_fault or a row_filter in staged_{account['table']}."
            )
        status = "fail" if gap else "pass" if read else verdict("empty")
        results += [
            Result(f"bronze.{source}", name, status, read, gap, detail=detail),
            *rejections(layer, source),
        ]
    return results
