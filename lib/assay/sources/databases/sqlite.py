"""A SQLite file. Any column can hold any value there, so a declared type is kept only if all values fit."""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from assay.core.errors import AssayError
from assay.core.sql_text import quote
from assay.sources.databases import casts
from assay.sources.databases.casts import Cast
from assay.sources.databases.tables import DatabaseRows, SourceTable, UnreadableTable, spooled

BATCH = 500
_QUOTE, _QUOTE_TWICE = '"', '""'
_DAY, _TIME = r"\d{4}-\d\d-\d\d", r"\d\d:\d\d(:\d\d(\.\d{1,6}0*)?)?"
_INTEGER = casts.to("BIGINT", r"-?\d+")
_DOUBLE = casts.to("DOUBLE", r"-?\d{1,15}|.*[.ei].*")  # a longer whole number would be rounded
_BLOB = Cast("BLOB", "CAST({} AS BLOB)")
_MOMENTS = [
    casts.to("TIMESTAMP", f"{_DAY}([ T]{_TIME})?"),
    casts.to("TIMESTAMPTZ", rf"{_DAY}[ T]{_TIME}(Z|[-+]\d\d(:\d\d)?)"),
]
_DECLARED = {
    "DATETIME|TIMESTAMP": _MOMENTS,
    "DATE": [casts.to("DATE", _DAY), *_MOMENTS],
    "TIME": [casts.to("TIME", _TIME)],
    "BOOL": [casts.to("BOOLEAN", "(?i)0|1|t|f|true|false")],
    "INT": [_INTEGER],
    "CHAR|CLOB|TEXT": [casts.TEXT],
    "REAL|FLOA|DOUB": [_DOUBLE],
}


@contextmanager
def reader(path: Path) -> Iterator["SqliteReader"]:
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, isolation_level=None)) as con:
            yield SqliteReader(con)
    except sqlite3.Error as error:
        raise AssayError(f"{path.name} cannot be read: {error}.") from None


class SqliteReader:
    def __init__(self, con: sqlite3.Connection) -> None:
        self.con = con

    def tables(self) -> list[SourceTable]:
        listed = self.con.execute("SELECT name, type FROM sqlite_master WHERE type IN ('table', 'view')")
        # From 3.37, SQLite also tells a full-text index ("virtual") and its insides ("shadow") from tables.
        kinds = dict(listed) | {name: kind for _, name, kind, *_ in self.con.execute("PRAGMA table_list")}
        return [
            SourceTable(
                "main",
                name,
                self._key(name) if kind == "table" else (),
                is_view=kind != "table",
                has_dates_as_text=True,
            )
            for name, kind in kinds.items()
            if kind != "shadow" and not name.startswith("sqlite_")
        ]

    def _key(self, table: str) -> tuple[str, ...]:
        found = self.con.execute("SELECT name FROM pragma_table_info(?) WHERE pk > 0 ORDER BY pk", [table])
        return tuple(name for (name,) in found)

    def begin(self, tables: Sequence[SourceTable]) -> None:
        self.con.execute("BEGIN")  # the moment is that of the first read

    def rows(self, table: SourceTable, spool: Path) -> DatabaseRows:
        try:
            cursor = self.con.execute(f"SELECT * FROM {table.sql}")
            held: dict[str, set[type]] = {name: set() for name, *_ in cursor.description}
            rows = spooled(_lines(cursor, held), dict.fromkeys(held, ()), spool)
            described = self.con.execute(f"PRAGMA table_xinfo({quote(table.name)})")
        except sqlite3.Error as error:
            raise UnreadableTable(str(error)) from None
        declared = {name: type_.upper() for _, name, type_, *_ in described}
        return replace(rows, columns={name: _casts(declared.get(name, ""), held[name]) for name in held})


def _lines(cursor: sqlite3.Cursor, held: dict[str, set[type]]) -> Iterator[bytes]:
    """The rows as CSV. `held` gets the kinds of value in each column."""
    while batch := cursor.fetchmany(BATCH):
        columns = []
        for kinds, values in zip(held.values(), zip(*batch, strict=True), strict=True):
            found = set(map(type, values))
            kinds.update(found - {type(None)})
            columns.append(map(repr if found <= {int, float} else _field, values))
        for row in zip(*columns, strict=True):
            yield f"0,{','.join(row)}\n".encode()


def _field(value: object) -> str:
    if isinstance(value, str):
        return f'"{value.replace(_QUOTE, _QUOTE_TWICE)}"'
    if isinstance(value, bytes):  # as DuckDB spells a BLOB
        return '"' + f" {value.hex(' ')}".rstrip().replace(" ", r"\x") + '"'
    return "" if value is None else repr(value)


def _of_doubles(decimal: Cast) -> Cast:
    """SQLite computes decimals as doubles, and itself shows 3.3000000000000003 to 15 digits, as 3.3."""
    shown = "if(regexp_full_match({}, '-?\\d+\\.\\d{3,}'), printf('%.15g', TRY_CAST({} AS DOUBLE)), {})"
    return Cast(decimal.type, decimal.value.replace("{}", shown), decimal.fits.replace("{}", shown))


def _casts(declared: str, held: set[type]) -> list[Cast]:
    """The declared type, then that of the values themselves."""
    if held == {bytes} or (not held and "BLOB" in declared):
        return [_BLOB]
    found = next((found for words, found in _DECLARED.items() if re.search(words, declared)), [])
    if size := re.fullmatch(r"(?:DECIMAL|NUMERIC) *\( *(\d+) *(?:, *(\d+) *)?\)", declared):
        found = casts.decimal(int(size[1]), int(size[2] or 0))
        found += [*map(_of_doubles, found)]
    numbers = [_INTEGER, _DOUBLE] if held and held <= {int, float} else []
    return [*found, *numbers, casts.TEXT]
