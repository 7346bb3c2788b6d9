"""A column as the profile sees it: its kind, and the SQL for the values that can be measured."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from assay.core.database import Connection
from assay.core.sql_text import quote

_INTEGERS = {
    f"{sign}{size}" for sign in ("", "u") for size in ("tinyint", "smallint", "integer", "bigint", "hugeint")
}
_KINDS = {
    **dict.fromkeys((*_INTEGERS, "float", "double", "decimal"), "number"),
    **dict.fromkeys(("varchar", "enum", "uuid"), "text"),
    **dict.fromkeys(("list", "array"), "list"),
    "boolean": "boolean",
    "date": "date",
    "struct": "struct",
}


@dataclass(frozen=True, eq=False)
class ProfiledColumn:
    name: str
    type: Any  # DuckDB's
    sql: str
    fields: tuple["ProfiledColumn", ...] = ()

    @property
    def kind(self) -> str:
        return "date" if self.type.id.startswith("timestamp") else _KINDS.get(self.type.id, "other")

    @property
    def is_integer(self) -> bool:
        return self.type.id in _INTEGERS

    @property
    def is_float(self) -> bool:
        return self.type.id in ("float", "double")

    @property
    def has_zone(self) -> bool:
        return self.kind == "date" and ("zone" in self.type.id or "tz" in self.type.id)

    @property
    def is_ordered(self) -> bool:
        return self.kind in ("number", "date", "text")

    @property
    def value(self) -> str:
        """NULL in the place of NaN and infinity, and in UTC, so that the machine's zone changes nothing."""
        if self.is_float or self.kind == "date":
            sql = f"CAST({self.sql} AS TIMESTAMPTZ)" if self.has_zone else self.sql  # it may have nanoseconds
            finite = f"make_timestamp(epoch_us({sql}))" if self.has_zone else sql
            return f"CASE WHEN isfinite({sql}) THEN {finite} END"
        return f"CAST({self.sql} AS VARCHAR)" if self.kind == "text" else self.sql

    @property
    def element(self) -> "ProfiledColumn":
        """A list's elements, as the column of `unnested`."""
        return _column("element", self.type.children[0][1], "_element")

    def unnested(self, relation: str) -> str:
        return f"(SELECT unnest({self.sql}) AS _element FROM {relation})"


def _column(name: str, kind: Any, sql: str) -> ProfiledColumn:
    children = kind.children if kind.id == "struct" else ()
    fields = (
        _column(field, child, f"struct_extract_at({sql}, {place})")
        for place, (field, child) in enumerate(children, 1)
    )
    return ProfiledColumn(name, kind, sql, tuple(fields))


def columns_of(con: Connection, relation: str) -> list[ProfiledColumn]:
    shape = con.sql(f"SELECT * FROM {relation}")
    return [_column(name, kind, quote(name)) for name, kind in zip(shape.columns, shape.types, strict=True)]


def with_fields(columns: Sequence[ProfiledColumn]) -> Iterator[ProfiledColumn]:
    """The columns and their structs' fields, which all have one value in each row."""
    for column in columns:
        yield column
        yield from with_fields(column.fields)
