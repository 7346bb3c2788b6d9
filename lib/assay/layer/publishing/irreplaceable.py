"""Rows that the published layer has, that its draft lacks, and that no run could bring back."""

import re
import shlex
from collections.abc import Collection, Iterator
from itertools import chain

from assay.checks.results import Result, sample_of
from assay.core import database
from assay.core.database import Connection
from assay.core.errors import AssayError
from assay.core.formatting import counted
from assay.core.reach import reach
from assay.core.sql_text import as_compared, literal, quote
from assay.layer import bronze_load
from assay.layer.history import incremental
from assay.record import LAYERS, Record
from assay.record.catalog import sql_name, types_of
from assay.record.entries import Load
from assay.sources import ledger
from assay.sources.history import has_history

_ACCEPT = "run once with --accept-changes, or publish(accept_changes=True)."
_NAME = "nothing is lost that cannot be rebuilt"
_UNEDITED = "its earlier rows are as they were published"
_PUT_BACK, _ELSEWHERE = "To keep them, put its cell back.", "To keep them, use another output folder."
_GO_ON_MERGING = (
    "To keep them, undo the edit; or go on merging, with keep=True and without merge_or_rebuild,"
    " and change the table with ALTER TABLE."
)
_MANY_ROWS = 20  # of fewer, a correction may well change every one
_DAY = "Y[-/.]9[-/.]9|9[-/. ]9[-/. ]Y|9/9/9"  # in the shape of a value, Y is a year and 9 any other part
_PERIOD = re.compile(r"(?<![a-z])(year|quarter|month|week|period)\W*$", re.IGNORECASE)
_OF_THE_EXPORT = re.compile(r"export|extract|download|generat|load|sync|updat|modif", re.IGNORECASE)
_MOST_NAMES = 5  # in a command to copy


def losses(con: Connection, previous: Record | None, record: Record, whole: Collection[str]) -> list[Result]:
    """`whole` has the tables that are whole in one file, whatever its name."""
    for table in (table for table, load in record.loads.items() if has_history(load)):
        _require_as_read(record, table)
    if not previous or (previous.is_invented and not incremental.continues_files(record, previous)):
        return []
    return [
        *_of_gone_files(previous, record, whole),
        *_of_history(con, previous, record),
        *_of_snapshots(previous, record),
        *_of_accumulating(con, previous, record),
    ]


def edited(previous: Record, record: Record) -> Iterator[Result]:
    """For a published layer that another program has written to: the tables that go on from its rows."""
    detail = (
        f"It goes on from the rows in {record.layer}.duckdb, and another program has written to that file"
        " since it was published."
    )
    advice = (
        f"\nIf a kept build is unaltered, `assay restore` it. To take the rows as they are now, {_ACCEPT}"
    )
    remade = incremental.remade(record, previous)
    for table, had in previous.rows.items():
        is_held = any(entry["status"] == "kept" for entry in ledger.entries_of(record, table))
        is_merged = incremental.accumulates(record, table) and table not in remade
        if had and table in record.rows and (is_held or is_merged or table.lower() in record.snapshots):
            name = f"{record.layer}.{table}"
            yield Result(name, _UNEDITED, "fail", had, had, detail=detail, advice=advice, is_change=True)


def _loss(
    record: Record, table: str, had: int, lost: int, detail: str, safe_way: str, name: str = _NAME
) -> Result:
    advice = f"\n{safe_way}\nTo drop them all the same, {_ACCEPT}"
    return Result(
        f"{record.layer}.{table}", name, "fail", had, lost, detail=detail, advice=advice, is_change=True
    )


def _require_as_read(record: Record, table: str) -> None:
    """The next build takes its rows from this one, and would take an edit for what the file said."""
    writers = [each for each in record.statements if f"bronze.{table}".lower() in each["writes"]]
    if writers and not writers[-1]["generated"]:
        raise AssayError(
            f"bronze.{table} was changed after it was loaded. With history=True it is the only copy of its"
            " files, and must stay as they were. Make that change in silver."
        )


def _of_gone_files(previous: Record, record: Record, whole: Collection[str]) -> Iterator[Result]:
    # Other parameters may well choose other files, and a missing optional file has its own warning.
    has_other_files = previous.is_invented or previous.parameters != record.parameters
    for table, load in record.loads.items():
        gone = [entry for entry in ledger.entries_of(record, table) if entry["status"] == "gone"]
        is_expected = has_other_files or table in whole or "missing" in load
        if not gone or (is_expected and not has_history(previous.loads.get(table))):
            continue
        label = record.source["label"] if record.source else "the source"
        names = shlex.join(entry["name"] for entry in gone) if len(gone) <= _MOST_NAMES else "FILE…"
        yield Result(
            f"bronze.{table}",
            "every file that was read is still there",
            "fail",
            examined=previous.rows.get(table, 0),
            failed=sum(entry.get("rows", 0) for entry in gone),
            detail=f"{label[0].upper()}{label[1:]} lacks {counted(len(gone), 'file')} that bronze has read:"
            f" {ledger.listed(gone)}.",
            advice=f'\nTo keep the rows, add history=True to bronze.load("{table}", …) or put the files back.'
            f"\nTo drop them, run this in the workbook's folder, with the same --out if any:"
            f" assay forget {shlex.quote(record.workbook)} {names}",
            is_change=True,
        )


def _of_history(con: Connection, previous: Record, record: Record) -> Iterator[Result]:
    for table, was in previous.loads.items():
        load, had = record.loads.get(table), previous.rows.get(table, 0)
        held = f"It holds {counted(had, 'row')} as the history of its files"
        if has_history(was) and had and not load:
            safe_way = f'{_PUT_BACK} Silver can give it another name, with cleanse(…, source="{table}").'
            yield _loss(record, table, had, had, f"{held}, and no cell loads the table any more.", safe_way)
        elif has_history(was) and had and record.is_invented != previous.is_invented:
            yield _loss(record, table, had, had, f"{held}, and the sample would replace them.", _ELSEWHERE)
        elif has_history(load):
            yield from _of_dropped_columns(previous, record, table)
            yield from _of_namesakes(con, previous, record, table)


def _of_dropped_columns(previous: Record, record: Record, table: str) -> Iterator[Result]:
    was, load = previous.loads[table], record.loads[table]
    kept = sum(e.get("rows", 1) for e in ledger.entries_of(record, table) if e["status"] == "kept")
    if not kept:
        return
    used = bronze_load.held_values(was, load["columns"], load["options"]).values()
    if dropped := ", ".join(name for name in was["columns"] if quote(name) not in used):
        detail = f"{counted(kept, 'row')} of files that are gone would lose their values of {dropped}."
        safe_way = "Load those columns too. If one has a new name, give the old one in aliases."
        yield _loss(record, table, previous.rows.get(table, kept), kept, detail, safe_way)


def _of_namesakes(con: Connection, previous: Record, record: Record, table: str) -> Iterator[Result]:
    """Today's orders.csv is no correction of yesterday's if it has another folder, or none of its ids."""
    was, load = previous.loads[table], record.loads[table]
    folders = {entry["name"]: entry.get("folder") for entry in ledger.entries_of(previous, table)}
    shared = [quote(name) for name in load["columns"] if name in was["columns"]]
    for entry in ledger.entries_of(record, table) if shared else ():
        name, had = entry["name"], entry.get("rows_before", 0)
        is_elsewhere = folders.get(name) not in (None, entry.get("folder"))
        is_undated = had >= _MANY_ROWS and not re.search(r"\d", name)
        if not (had and (is_elsewhere or is_undated)):
            continue
        old, new = (
            f"(SELECT {', '.join(shared)} FROM {quote(layer, table)} WHERE {_is_from(name, how, folders)})"
            for layer, how in (("previous", was), ("bronze", load))
        )
        (lost,) = database.one(con, f"SELECT count(*) FROM ({old} EXCEPT ALL {new})")
        if is_elsewhere and lost > had / 2:
            yield _replaced(record, table, name, "a file from another folder or URL", had, lost)
        elif lost == had and (
            _is_of_another_period(con, old, new, shared) or not _has_same_ids(con, old, new, shared, had)
        ):
            yield _replaced(record, table, name, "an earlier file", had, lost)


def _replaced(record: Record, table: str, name: str, other: str, had: int, lost: int) -> Result:
    detail = f"{name} has the name of {other}, and lacks {lost:,} of its {had:,} rows."
    safe_way = "If it is no correction of that one, give it a name of its own, with its date."
    return _loss(record, table, had, lost, detail, safe_way, f"{name} replaces only its own rows")


def _is_of_another_period(con: Connection, old: str, new: str, columns: list[str]) -> bool:
    """Whether a column of days or months has only new ones, spelt as the old ones were."""
    for column in (column for column in columns if not _OF_THE_EXPORT.search(column)):
        sides = f"SELECT {column} AS v, 0 AS side FROM {old} UNION SELECT {column}, 1 FROM {new}"
        shape = r"regexp_replace(regexp_replace(v, '\d{4}', 'Y', 'g'), '\d+|\pL{2,}', '9', 'g')"
        has_one_shape, are_days, are_apart = database.one(
            con,
            "SELECT count(DISTINCT shape) = 1 AND count(DISTINCT side) = 2,"
            f" bool_and(regexp_full_match(shape, '{_DAY}')), count(DISTINCT v) = count(*)"
            f" FROM (SELECT *, {shape} AS shape FROM ({sides}) WHERE v <> '')",
        )
        if has_one_shape and are_apart and (are_days or _PERIOD.search(column)):
            return True
    return False


def _has_same_ids(con: Connection, old: str, new: str, columns: list[str], rows: int) -> bool:
    """Whether the first column has some of its values still, and one, or the first few, tell most rows."""

    def in_both(column: str) -> int:
        values = f"SELECT {column} FROM {old} INTERSECT SELECT {column} FROM {new}"
        return database.one(con, f"SELECT count(*) FROM ({values})")[0]

    counts = map(in_both, [*columns, *(", ".join(columns[:n]) for n in range(2, min(len(columns), 5)))])
    return bool(first := next(counts)) and any(count > rows / 2 for count in chain([first], counts))


def _is_from(file: str, load: Load, files: Collection[str]) -> str:
    """SQL on a row of the table. Without a column for the file, the table has but one."""
    labels = [each["name"] for each in load["files"] if ledger.file_of(each["name"], files) == file]
    column = load["file_column"]
    return f"list_contains({literal(labels)}, {quote(column)})" if column else "true"


def _of_snapshots(previous: Record, record: Record) -> Iterator[Result]:
    for table, had in previous.rows.items():
        if not had or table.lower() not in previous.snapshots:
            continue
        name, held = f"{record.layer}.{table}".lower(), f"It holds {counted(had, 'version')} of its rows"
        makers = [s for s in record.statements if s["target"] == name and s["kind"] == "create table"]
        if table.lower() not in record.snapshots or (makers and not makers[-1]["generated"]):
            yield _loss(record, table, had, had, f"{held}, and no cell takes the snapshot.", _PUT_BACK)
        elif record.is_invented != previous.is_invented:
            yield _loss(record, table, had, had, f"{held}, and the sample would replace them.", _ELSEWHERE)


def _of_accumulating(con: Connection, previous: Record, record: Record) -> Iterator[Result]:
    remade, renamed = incremental.remade(record, previous), incremental.renamed(record, previous)
    for table, had in previous.rows.items():
        if not had or not incremental.accumulates(previous, table):
            continue
        home = f"{record.layer}.{renamed.get(table, table)}".lower()
        is_there = bool(types_of(con, home))
        if is_there and table not in remade:
            continue
        sql, key = _rows_without_a_source(con, previous, record, table, home)
        if lost := database.one(con, f"SELECT count(*) FROM ({sql})")[0]:
            detail = (
                f"{'Building it anew' if is_there else 'Dropping it'} would lose {lost:,} of its"
                f" {counted(had, 'row')}, which the source no longer has."
            )
            result = _loss(record, table, had, lost, detail, _GO_ON_MERGING if is_there else _PUT_BACK)
            result.sql, result.sample, result.con = sql, sample_of(con, sql, key), con
            yield result


def _rows_without_a_source(
    con: Connection, previous: Record, record: Record, table: str, home: str
) -> tuple[str, list[str]]:
    """A query for the published rows that are neither in their `home` nor in its source, and their key."""
    name = f"{record.layer}.{table}".lower()
    old, new = (types_of(con, each) for each in (f"previous.{table}".lower(), home))
    own = (check for check in previous.checks if check["table"].lower() == name)
    proven = [[*map(as_compared, check["key"])] for check in own if not check["skipped"]]
    source = _main_source(con, record if new else previous, home, old)
    homes = {each: types_of(con, each) for each in (home, source) if each}
    unique = next((k for k in proven if k and any(set(k) <= set(types) for types in homes.values())), None)
    key = unique or [column for column in old if column in new]
    # Without a key, each row stands in for only one that is like it.
    nth = "1" if unique or not key else f"row_number() OVER (PARTITION BY {', '.join(map(quote, key))})"
    sql = (
        f"SELECT _old.* EXCLUDE (_nth) FROM (SELECT *, {nth} AS _nth FROM {quote('previous', table)}) AS _old"
    )
    for number, (relation, types) in enumerate(homes.items()):
        if key and set(key) <= set(types):
            compared = {column: types[column] for column in key} | {"_nth": "BIGINT"}
            rows = f"(SELECT *, {nth} AS _nth FROM {sql_name(con, relation)}) AS _now{number}"
            sql += f" ANTI JOIN {rows} ON {incremental.same_values('_old', f'_now{number}', compared)}"
    return sql, key


def _main_source(con: Connection, record: Record, table: str, columns: Collection[str]) -> str | None:
    """Of the earlier layers' tables behind it, the one that has more of its columns than any other."""

    def read_by(target: str) -> list[str]:
        return [name for each in record.statements if target in each["writes"] for name in each["reads"]]

    behind = reach([table], read_by)
    earlier = LAYERS[: LAYERS.index(record.layer)]
    shared = {
        name: len(types_of(con, name).keys() & columns)
        for name in behind
        if name.partition(".")[0] in earlier
    }
    best = [name for name, count in shared.items() if count == max(shared.values())]
    return best[0] if len(best) == 1 else None
