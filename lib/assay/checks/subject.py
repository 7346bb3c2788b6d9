"""The table as one check sees it: its columns, the rows that `where` leaves, and its groups."""

import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

from assay.checks.catalog import Catalog, Relation
from assay.checks.columns import Column, Each, Expr
from assay.core import database
from assay.core.errors import AssayError, nearest
from assay.core.number_types import FLOATS, exact_places
from assay.core.sql_text import literal, quote, tokens

# A time of day that an offset or the name of a zone follows.
_ZONED = r":\d\d(\.\d+)?\s*([-+]\d|[A-Za-z])"


def bracketed(sql: str) -> str:
    return f"({sql}\n)" if "--" in sql else f"({sql})"


def numbered(prefix: str, expressions: Sequence[str]) -> list[str]:
    return [f"{sql} AS {prefix}{number}" for number, sql in enumerate(expressions)]


def listed(*parts: str) -> str:
    return ", ".join(parts)


def unrounded(one: str, other: str, *types: str) -> tuple[str, str]:
    """Two values to compare. Of wide decimals, as sums are, DuckDB would round one to the other's places."""
    here, there = map(exact_places, types)
    if here is None or there is None or here == there:
        return one, other
    common = f"DECIMAL(38, {max(here, there)})"
    return f"CAST({one} AS {common})", f"CAST({other} AS {common})"


def has_offset(value: object) -> bool:
    """Whether it is text for a date and time, with an offset or the name of a zone."""
    return isinstance(value, str) and bool(re.match(rf"\d{{4}}\W.*{_ZONED}", value))


def as_instant(text: str) -> str:
    """Of SQL for such text. DuckDB allows no space before the offset."""
    return f"CAST(regexp_replace({text}, ' ([-+])', '\\1') AS TIMESTAMPTZ)"


def _is_zoned(kind: str) -> bool:
    return kind.startswith(("TIMESTAMP WITH", "TIMESTAMPTZ"))


class Subject:
    """The first argument of a check's function. Its methods return SQL, and refuse a misspelt name."""

    def __init__(
        self,
        catalog: Catalog,
        relation: Relation,
        where: str | None = None,
        groups: Sequence[str | Expr] = (),
    ) -> None:
        self.catalog, self.con, self.relation = catalog, catalog.con, relation
        self.label, self.alias = relation.label, quote(relation.name)
        self.whole = f"{relation.sql} AS {self.alias}" if relation.sql.startswith("(") else relation.sql
        self.types = catalog.types(self.whole)
        self.used: list[str] = []
        self.given_where, self.given_groups = where, groups
        self.where = self.sql(where) if where else None
        # For use after FROM.
        self.rows = (
            f"(SELECT * FROM {self.whole} WHERE {self.where}) AS {self.alias}" if where else self.whole
        )
        self.groups = [self.column(group) for group in groups]
        # A query selects the groups as `keys`, and the query around it knows them as `key_names`.
        self.keys = numbered("_group", self.groups)
        self.key_names = [f"_group{number}" for number in range(len(groups))]
        self.by_group = f" GROUP BY {listed(*self.key_names)}" if groups else ""
        self.group_labels = [self.spelling(group) or str(group) for group in groups]
        self.named_keys = [f"_group{n} AS {quote(label)}" for n, label in enumerate(self.group_labels)]
        self.used = []

    def spelling(self, name: object) -> str | None:
        """The table's own spelling of a column name, or None if it has no such column."""
        if not isinstance(name, str):
            return None
        return (
            name if name in self.types else next((c for c in self.types if c.lower() == name.lower()), None)
        )

    def column(self, column: Column) -> str:
        if isinstance(column, Expr):
            return self.sql(column.sql)
        if isinstance(column, Each):
            raise AssayError("each() cannot stand here: it is for checks that look at one value at a time.")
        if not isinstance(column, str):
            raise AssayError(f"A column is given by its name or as expr(…), not as {column!r}.")
        if not (name := self.spelling(column)):
            raise AssayError(f"There is no column {column!r} in {self.label}. {nearest(column, self.types)}")
        self.used.append(name)
        return quote(name)

    def sql(self, text: str | Expr) -> str:
        """SQL that the user wrote, safe to put inside more SQL. A bare column name needs no quotes."""
        if self.spelling(text):
            return self.column(text)
        words = tokens(str(text))
        for token, following in zip(words, [*words[1:], None], strict=False):
            is_call = following and following.word == "("
            if not token.is_string and not is_call and (name := self.spelling(token.name)):
                self.used.append(name)
        return bracketed(str(text))

    def value(self, value: Any, beside: str = "") -> str:
        """`beside` is the type that it is compared with. DuckDB's cast would drop an offset, or round."""
        if beside.startswith(("DATE", "TIMESTAMP")) and has_offset(value):
            instant = "TIMESTAMPTZ " + literal(re.sub(" ([-+])", r"\1", value))
            return instant if _is_zoned(beside) else f"CAST({instant} AS TIMESTAMP)"
        if isinstance(value, str) and beside == "DATE" and ":" in value:
            return f"TIMESTAMP {literal(value)}"
        if isinstance(value, str) and exact_places(beside) is not None and re.fullmatch(r"-?\d+\.\d+", value):
            return literal(Decimal(value))
        return self.sql(value) if isinstance(value, Expr) else literal(value)

    def elements(self, column: Each) -> str:
        """The list that `each(…)` stands for."""
        name = self.column(column.column)
        if not self.type_of(column.column).endswith("]"):
            raise AssayError(f"each() needs a list, and {column.column} is {self.type_of(column.column)}.")
        if column.field is None:
            return name
        element = self.con.sql(f"SELECT {name}[1] FROM {self.whole}").types[0]
        fields = [str(field) for field, _ in element.children] if element.id == "struct" else []
        if column.field.lower() not in map(str.lower, fields):
            raise AssayError(
                f"{column.column} has no field {column.field!r}. {nearest(column.field, fields)}"
            )
        return f"list_transform({name}, lambda _element: _element.{quote(column.field)})"

    def every(self, column: Column, holds: Callable[[str], str]) -> str:
        """`holds(value)` for a column, or for all the elements of `each(…)`."""
        if isinstance(column, Each):
            return f"list_bool_and(list_transform({self.elements(column)}, lambda _value: {holds('_value')}))"
        return holds(self.column(column))

    def type_of(self, column: Column) -> str:
        if name := self.spelling(column):
            return self.types[name]
        sql = f"{self.elements(column)}[1]" if isinstance(column, Each) else self.column(column)
        return database.type_of(self.con, f"SELECT {sql} FROM {self.whole}")

    def is_float(self, column: Column) -> bool:
        return self.type_of(column) in FLOATS

    def instant(self, column: Column) -> str | None:
        """It as a TIMESTAMPTZ, or None if its times have no zone. Text has one if any value has an offset."""
        value, kind = self.column(column), self.type_of(column)
        if kind != "VARCHAR":
            return f"CAST({value} AS TIMESTAMPTZ)" if _is_zoned(kind) else None
        zoned = f"SELECT regexp_matches({value}, {literal(_ZONED)}) AS _zoned FROM {self.rows}"
        if not self.con.execute(f"FROM ({zoned}) WHERE _zoned LIMIT 1").fetchall():
            return None
        return as_instant(value)

    def other(self, table: Any, where: str | None = None, *, grouped: bool = False) -> "Subject":
        """Another table, found by the same rules as this one."""
        other = Subject(self.catalog, self.catalog.find(table), where, self.given_groups if grouped else ())
        if where:  # alone first: inside a subquery, a column that it lacks would be taken from this table
            self.catalog.types(other.rows)
        return other

    def alike(self, relation: Relation) -> "Subject":
        """Another relation under this one's `where` and groups."""
        return Subject(self.catalog, relation, self.given_where, self.given_groups)

    def over(self, order: Sequence[str], within: Sequence[str] = ()) -> str:
        """A window that stays inside the group."""
        partition = f"PARTITION BY {listed(*self.groups, *within)} " if self.groups or within else ""
        return f"OVER ({partition}ORDER BY {listed(*(f'{sql} ASC NULLS LAST' for sql in order))})"

    def rows_of_groups(self, keys: Sequence[str], having: str) -> str:
        """The rows of the groups by `keys` that meet an aggregate condition. NULL is a key too."""
        names = [f"_key{number}" for number in range(len(keys))]
        same = " AND ".join(
            f"{key} IS NOT DISTINCT FROM {name}" for key, name in zip(keys, names, strict=True)
        )
        columns = listed(*numbered("_key", keys), "count(*) AS _rows")
        return (
            f"SELECT * FROM {self.rows} SEMI JOIN (SELECT {columns}"
            f" FROM {self.rows}{f' GROUP BY {listed(*names)}' if keys else ''} HAVING {having}) AS _failing"
            f" ON {same or 'TRUE'}"
        )
