"""The bookkeeping of silver. A notebook's SQL says what is wrong with a row; this acts on it."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Protocol

from assay.checks import duplicate_keys
from assay.core import database
from assay.core.errors import AssayError, nearest
from assay.core.sql_text import literal, quote
from assay.layer.cleansing import shadowed_names, staged_columns
from assay.layer.cleansing.accounting import (
    EXACT_DUPLICATE,
    IN_ANOTHER_FILE,
    IN_UNKNOWN_FILE,
    REPEATED_LINE,
    SUPERSEDED,
)
from assay.layer.cleansing.file_versions import FILTERED_IN, Files
from assay.layer.cleansing.staged_columns import StagedColumn
from assay.record.entries import Account, CleansingPlan
from assay.record.parsing import split

QUARANTINE_TABLE = """\
CREATE TABLE IF NOT EXISTS silver.quarantine (
    source VARCHAR, action VARCHAR, reason VARCHAR, column_name VARCHAR, value VARCHAR, original JSON);
COMMENT ON TABLE silver.quarantine IS 'One row per dropped row, discarded value or trimmed list element.';
COMMENT ON COLUMN silver.quarantine.source IS 'The bronze table that it came from.';
COMMENT ON COLUMN silver.quarantine.action IS 'dropped (a row), nulled (a value) or trimmed (an element).';
COMMENT ON COLUMN silver.quarantine.reason IS 'What was wrong.';
COMMENT ON COLUMN silver.quarantine.column_name IS 'The bronze column; NULL for a dropped row.';
COMMENT ON COLUMN silver.quarantine.value IS 'The value or element that was lost; NULL for a dropped row.';
COMMENT ON COLUMN silver.quarantine.original IS 'The row as it arrived.'"""
# The filters of `assay new`, whose rows are no version of a record, or not its last.
_NO_VERSION = "totals row|^second header row$|^in a later file too$"


Shortcut = Callable[[Callable[[str], object]], None]  # it is given what runs its SQL


class Writer(Protocol):
    def __call__(self, sql: str, *, shortcut: Shortcut | None = None, part: str | None = None) -> None:
        """Run `sql`, or a `shortcut` that gives the same on these rows. It changes only a source's `part`."""


def separate(
    con: database.Connection,
    write: Writer,
    table: str,
    key: Sequence[str],
    accounts: Mapping[str, Account],
    view_sql: str,
    *,
    source: str | None = None,
    renamed: Mapping[str, str | None] | None = None,
    prefer: str | None = None,
    ignore: str | Sequence[str] = (),
    file_column: str | None = None,
    last_file_wins: bool | Sequence[str] = False,
    drop_repeated_lines: bool = False,
) -> CleansingPlan:
    """Make the view `clean_<table>`, and replace the source's part of the quarantine.

    Of rows with the same `key` one is kept: the first by `prefer` (SQL for ORDER BY), then the fullest.
    The others are exact duplicates if they differ from it only in the columns to `ignore`.
    `source` is the bronze table, if it is not called `table`. `renamed` maps a typed column to its bronze
    column, where the two differ by more than case and punctuation, or to None if it is derived and has none.

    `file_column` is bronze's column for the file of each row. With it, a line that one file repeats is a
    fault unless `drop_repeated_lines`, and so is a key on which files disagree unless `last_file_wins`.
    That may be a list, from first to last, of the files whose names do not tell their order. Where
    every file's rows are kept, a file that is named as a correction of another, and shares rows, is refused.
    """
    source, key = source or table, [key] if isinstance(key, str) else key
    ignore = [ignore] if isinstance(ignore, str) else ignore
    found = database.relations(con, "bronze", source)
    source = next(iter(found), source)
    other = accounts[source]["table"] if source in accounts else table
    if other.lower() != table.lower():
        raise AssayError(
            f"bronze.{source} is already cleansed into {other}, and its rows are accounted for only once."
            f" Make {table} from silver.{other} with plain SQL."
        )
    staged = Staged(con, table, key, renamed or {}, ignore, file_column)
    if not found:
        advice = nearest(source, database.relations(con, "bronze"))
        raise AssayError(f"Bronze has no table {source!r}: give cleanse its source. {advice}")
    shadowed_names.require_unambiguous(con, table, view_sql, staged.columns)
    files = None
    if file_column:
        files = Files.of(con, source, file_column, last_file_wins, drop_repeated_lines)
    if last_file_wins and not (files and key):
        raise AssayError("last_file_wins needs a key, and the file_column that bronze.load was given.")
    if files and (not key or file_column in key):
        identifying = [column for column in staged.columns if column.raw and column.name != file_column]
        shared = [quote(column.name) for column in identifying if not key or column.name in key]
        files.require_no_correction(con, f"{staged.view} WHERE {staged.filter} IS NULL", shared)
    if key:
        write(staged.repeats(staged.view), shortcut=partial(_find_repeats, con, staged, source))
    suspect, clean = staged.split(prefer, files)
    write(suspect)
    if files:
        files.require_order(con, staged.suspect, staged.key, staged.has_filter)
    is_dated = any(c.name in key and c.type.id.startswith(("date", "time")) for c in staged.columns)
    if files and is_dated:
        files.require_one_subject(con, staged.suspect, staged.key)
    write(clean)
    create, *comments = split(QUARANTINE_TABLE)
    is_described = accounts and database.relations(con, "silver", "quarantine")
    for sql in [create, *([] if is_described else comments), emptying(source), staged.quarantine(source)]:
        write(sql, part=source)
    query, names = staged.count()
    return {"source": source, "table": table, "query": query, "names": names, "reasons": staged.reasons()}


def _find_repeats(
    con: database.Connection, staged: "Staged", source: str, run: Callable[[str], object]
) -> None:
    rows = database.one(con, f"SELECT count(*) FROM {quote('bronze', source)}")[0]
    with duplicate_keys.suspects(con, staged.key, staged.view, rows) as suspects:
        run(staged.repeats(suspects))


def emptying(source: str) -> str:
    return f"DELETE FROM silver.quarantine WHERE source = {literal(source)}"


def _sum(terms: Sequence[str]) -> str:
    """By halves. Hundreds of terms in one chain would nest too deeply to be parsed."""
    half = len(terms) // 2
    return " + ".join(terms) if half < 16 else f"({_sum(terms[:half])}) + ({_sum(terms[half:])})"


class Staged:
    """The statements that act on one staged view."""

    def __init__(
        self,
        con: database.Connection,
        table: str,
        key: Sequence[str],
        renamed: Mapping[str, str | None],
        ignore: Sequence[str],
        file_column: str | None,
    ) -> None:
        self.view, self.repeated, self.suspect, self.clean = (
            quote(f"{stage}_{table}") for stage in ("staged", "repeated", "suspect", "clean")
        )
        self.columns, of_rows = staged_columns.read(con, table, key, renamed, ignore, file_column)
        self.key = ", ".join(map(quote, key))
        self.content = ", ".join(quote(c.name) for c in self.columns if c.name in key or c.name not in ignore)
        # Empty text stands for an optional part of a key, but a key cannot be made of nothing else.
        blank = " AND ".join(f"{c.cleaned} IS NULL" for c in self.columns if c.name in key) or "false"
        missing = " OR ".join([*(f"{quote(name)} IS NULL" for name in key), f"({blank})"])
        stated = of_rows.get("row_fault", "NULL")
        self.fault = f"coalesce({stated}, CASE WHEN {missing} THEN 'invalid key' END)"
        self.has_filter = "row_filter" in of_rows
        self.filter = of_rows.get("row_filter", "CAST(NULL AS VARCHAR)")

    def repeats(self, rows: str) -> str:
        return (
            f"CREATE OR REPLACE TEMP TABLE {self.repeated} AS\nSELECT {self.key}, true AS is_repeated"
            f"\nFROM {rows}\nGROUP BY {self.key}\nHAVING count(*) > 1"
        )

    def split(self, prefer: str | None, files: Files | None) -> list[str]:
        """Only rows with a fault or a repeated key are ever sorted; the rest stream past."""
        lost = [column.is_lost for column in self.columns]
        lost += [f"len({column.marks['trim']}) > 0" for column in self.columns if "trim" in column.marks]
        wrong = " OR ".join([f"{self.fault} IS NOT NULL", *lost])
        clean = ",\n    ".join(f"{column.cleaned} AS {quote(column.name)}" for column in self.columns)
        sound = f"{self.filter} IS NULL AND {self.fault} IS NULL"
        if not self.key:
            return [
                f"CREATE OR REPLACE TEMP TABLE {self.suspect} AS\nSELECT *, {self.fault} AS dropped_for"
                f"\nFROM {self.view}\nWHERE {self.filter} IS NULL AND ({wrong})",
                f"CREATE OR REPLACE TEMP VIEW {self.clean} AS\nSELECT {clean}"
                f"\nFROM {self.view}\nWHERE {sound}",
            ]
        gaps = _sum([f"CAST({column.cleaned} IS NULL AS INTEGER)" for column in self.columns])
        rows = f"{self.view} LEFT JOIN {self.repeated} USING ({self.key})"
        if files and files.versions and self.has_filter:
            is_version = f"NOT regexp_matches(CAST({self.filter} AS VARCHAR), '{_NO_VERSION}')"
            last = f"max(CASE WHEN {is_version} THEN {files.versions.rank(files.name)} END)"
            rows = (
                f"(SELECT *, {last} OVER (PARTITION BY {self.key}) AS {FILTERED_IN}"
                f"\n    FROM {rows} WHERE is_repeated OR {wrong}) AS versions"
            )
        return [
            f"""CREATE OR REPLACE TEMP TABLE {self.suspect} AS
SELECT * EXCLUDE (_fault, _gaps), CASE
    {self._reasons(prefer, files)}
END AS dropped_for
FROM (
    SELECT *, {self.fault} AS _fault, {gaps} AS _gaps
    FROM {rows}
    WHERE {self.filter} IS NULL AND (is_repeated OR {wrong})
) AS {self.view}""",
            f"""CREATE OR REPLACE TEMP VIEW {self.clean} AS
SELECT {clean}
FROM {self.view} ANTI JOIN {self.repeated} USING ({self.key})
WHERE {sound}
UNION ALL
SELECT {clean}
FROM {self.suspect}
WHERE is_repeated AND dropped_for IS NULL""",
        ]

    def _reasons(self, prefer: str | None, files: Files | None) -> str:
        """The WHEN clauses that say why a row with a key is dropped."""
        newest = f"{files.versions.rank(files.name)} DESC" if files and files.versions else None
        order = ", ".join(filter(None, [newest, prefer, "_gaps", "original"]))

        def among(columns: str) -> str:
            return f"OVER (PARTITION BY _fault, {columns} ORDER BY {order})"

        reasons = {"_fault IS NOT NULL": "_fault"}
        if files and files.versions:  # Spark runs this on other files, whose order it cannot know
            is_unknown = f"is_repeated AND {files.versions.rank(files.name)} IS NULL"
            reasons[is_unknown] = literal(IN_UNKNOWN_FILE)
        if files and not files.drops_repeated_lines:
            reasons[f"row_number() {among(f'{self.content}, {files.name}')} > 1"] = literal(REPEATED_LINE)
        reasons[f"row_number() {among(self.content)} > 1"] = literal(EXACT_DUPLICATE)
        if files and files.versions and self.has_filter:
            reasons[f"{files.versions.rank(files.name)} < {FILTERED_IN}"] = literal(SUPERSEDED)
        if files:
            is_elsewhere = f"{files.name} <> first_value({files.name}) {among(self.key)}"
            reasons[is_elsewhere] = literal(SUPERSEDED if files.versions else IN_ANOTHER_FILE)
        reasons[f"rank() {among(self.key)} > 1"] = "'repeated key'"
        return "\n    ".join(f"WHEN {condition} THEN {reason}" for condition, reason in reasons.items())

    def quarantine(self, source: str) -> str:
        def entries(action: str, reason: str, column: StagedColumn | None, value: str, condition: str) -> str:
            name = literal(column and (column.raw or column.name))
            return (
                f"SELECT {literal(source)}, '{action}', {reason}, {name}, CAST({value} AS VARCHAR),"
                f" to_json(original) FROM {self.suspect} WHERE {condition}"
            )

        parts = [entries("dropped", "dropped_for", None, "NULL", "dropped_for IS NOT NULL")]
        for column in self.columns:
            lost = f"dropped_for IS NULL AND {column.is_lost}"
            parts.append(entries("nulled", column.reason, column, column.arrived, lost))
            if "trim" in column.marks:
                reason = column.marks.get("fault", "'not a valid element'")
                is_cut = f"lambda element: list_position({column.marks['trim']}, element) IS NOT NULL"
                cut = f"list_filter({quote(column.name)}, {is_cut})"
                parts.append(entries("trimmed", reason, column, f"unnest({cut})", "dropped_for IS NULL"))
        return "INSERT INTO silver.quarantine\n" + "\nUNION ALL\n".join(parts)

    def reasons(self) -> str:
        """The query for `example_rows`."""
        unknown = ", ".join(f"{column.unknown} AS unknown_{n}" for n, column in enumerate(self.columns))
        return f"SELECT {self.filter} AS reason, {unknown}, original FROM {self.view}"

    def count(self) -> tuple[str, list[str]]:
        """The query and the names for `accounting.tallied`."""
        counts = ", ".join(f"count({column.arrived}), count_if({column.unknown})" for column in self.columns)
        names = [column.raw or column.name for column in self.columns]
        return f"SELECT {self.filter}, count(*), {counts} FROM {self.view} GROUP BY 1", names
