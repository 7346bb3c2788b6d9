"""What became of each row, with a few whole rows under each reason."""

import json
from collections import defaultdict
from dataclasses import dataclass

from assay.core.database import Connection
from assay.core.formatting import as_text
from assay.privacy import MASKED, Mask
from assay.record import Record
from assay.record.entries import Account, Rows, SkippedLine

EXAMPLES = 3
_Key = tuple[str, str, str | None, str]  # source, action, column, reason


@dataclass(frozen=True)
class Reason:
    action: str
    column: str | None
    text: str
    count: int
    examples: Rows | None


@dataclass(frozen=True)
class Flow:
    """What became of one bronze table's rows."""

    source: str
    table: str
    files: list[str]
    read: int
    kept: int
    dropped: int
    filtered: int
    reasons: list[Reason]

    @property
    def values_lost(self) -> int:
        return sum(reason.count for reason in self.reasons if reason.action in ("nulled", "trimmed"))


def flows(con: Connection, records: dict[str, Record], mask: Mask) -> list[Flow]:
    if not (silver := records.get("silver")):
        return []
    files = defaultdict(list)
    for file in silver.source["files"] if silver.source else ():
        files[file["table"]].append(file["name"])
    for table, name in silver.source["missing"].items() if silver.source else ():
        files[table].append(f"{name} (missing)")
    if "bronze" in records and silver.inputs.get("bronze") == records["bronze"].build_id:
        for table, load in records["bronze"].loads.items():  # with those that `history` has kept
            files[table] = [file["name"] for file in load["files"]] or files[table]
    examples = _examples(con, silver)

    def flow(source: str, account: Account) -> Flow:
        reasons = [
            *account["quarantine"],
            *(("filtered", None, reason, count) for reason, count in account["filtered"].items()),
            *(("counted", column, "marked as unknown", n) for column, n in account["unknown"].items()),
        ]
        return Flow(
            source,
            account["table"],
            files[source],
            account["read"],
            account["kept"],
            account["dropped"],
            sum(account["filtered"].values()),
            [
                Reason(
                    action,
                    column,
                    mask.cell(mask.columns.reason(source, text)),
                    n,
                    _rows(examples[source, action, column, text], source, mask),
                )
                for action, column, text, n in reasons
            ],
        )

    accounts = [(source, account) for source, account in sorted(silver.accounts.items()) if "read" in account]
    return mask.values.at_once(lambda: [flow(*each) for each in accounts])


def _examples(con: Connection, silver: Record) -> dict[_Key, list[str]]:
    """Rows as they arrived, in JSON. Those that are not in the quarantine were noted by `cleanse`."""
    found: dict[_Key, list[str]] = defaultdict(list)
    for source, account in silver.accounts.items():
        for action, column, reason, original in account.get("examples", []):
            found[source, action, column, reason].append(original)
    if silver.rows.get("quarantine"):
        for source, action, column, reason, originals in con.execute(
            f"SELECT source, action, column_name, reason, min(CAST(original AS VARCHAR), {EXAMPLES})"
            " FROM silver.quarantine GROUP BY ALL"
        ).fetchall():
            found[source, action, column, reason] = list(dict.fromkeys(originals or ()))
    return found


def _rows(originals: list[str], source: str, mask: Mask) -> Rows | None:
    if not (rows := [json.loads(original) for original in originals]):
        return None
    table = f"bronze.{source}".lower()

    def shown(name: str, value: object) -> str:
        # A column that bronze no longer has may have been private.
        is_unknown = bool(mask.columns) and name.lower() not in mask.tables.get(table, [])
        return MASKED if value and (is_unknown or (table, name) in mask.columns) else as_text(value)

    names = list(rows[0])
    return mask.rows({"columns": names, "rows": [[shown(n, row.get(n)) for n in names] for row in rows]})


def skipped_lines(records: dict[str, Record]) -> dict[str, list[SkippedLine]]:
    """By bronze table, the lines of its files that are no rows."""
    loads = records["bronze"].loads if "bronze" in records else {}
    return {table: load["skipped"] for table, load in sorted(loads.items()) if load.get("skipped")}
