"""What the names in a query stand for. In Spark's SQL each column gets a name that no other has."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import NamedTuple

from sqlglot import exp

from assay.core.sql_text import quote
from assay.record.replay import Macros
from assay.spark.sql.values import HASHED, Refusal, Type, Value, struct, type_of


class TypedColumn(NamedTuple):
    name: str
    type: Type
    caveat: str = ""
    is_present: bool = False  # it is known never to be NULL


class SparkQuery(NamedTuple):
    """A query in Spark's SQL, whose columns go by position."""

    sql: str
    columns: Sequence[TypedColumn]


Named = list[tuple[str, Value]]


@dataclass
class Translation:
    """`relation` finds a table by its dotted name. `looped` makes one of a first query and a repeated one.

    What Assay `is_generated` may compare hashes with each other. Rows that are only `shown` need no care.
    """

    relation: Callable[[tuple[str, ...]], SparkQuery]
    looped: Callable[[SparkQuery, Callable[[SparkQuery], SparkQuery]], SparkQuery]
    macros: Macros
    variables: Mapping[str, Value | Refusal]
    is_generated: bool = False
    is_shown: bool = False

    def __post_init__(self) -> None:
        self._numbers = count(1)

    def new_name(self) -> str:
        return f"`c{next(self._numbers)}`"

    def opened(self, rows: SparkQuery) -> tuple[str, Named]:
        """The query as it stands after FROM, and its columns."""
        values = [
            Value(self.new_name(), c.type, caveat="" if self.is_shown else c.caveat) for c in rows.columns
        ]
        sql = f"({rows.sql}) AS {self.new_name()}({', '.join(value.sql for value in values)})"
        return sql, [(column.name, value) for column, value in zip(rows.columns, values, strict=True)]

    def as_key(self, value: Value) -> Value:
        """For a value that rows are grouped or matched by."""
        return value if value.caveat == HASHED and self.is_generated else plain(value)


def plain(value: Value) -> Value:
    if value.caveat:
        raise Refusal(value.caveat)
    return value


@dataclass
class Stages:
    """What a SELECT works out before its own columns, each as its SQL and its name, in the order of SQL."""

    aliased: dict[str, str] = field(default_factory=dict)
    aggregates: dict[str, str] = field(default_factory=dict)
    windows: dict[str, str] = field(default_factory=dict)
    unnested: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Scope:
    """`bound` has the parameters of lambdas and macros. What is `present` is known not to be NULL."""

    statement: Translation
    query: Callable[[exp.Expr, "Scope"], SparkQuery]
    outer: "Scope | None" = None
    ctes: Mapping[str, SparkQuery] = field(default_factory=dict)
    columns: Named = field(default_factory=list)
    tables: Mapping[str, Named] = field(default_factory=dict)
    aliases: dict[str, Value] = field(default_factory=dict)
    bound: Mapping[str, Value] = field(default_factory=dict)
    windows: Mapping[str, exp.Expr] = field(default_factory=dict)
    stages: Stages = field(default_factory=Stages)
    present: frozenset[str] = frozenset()
    grouped: frozenset[str] | None = None  # in HAVING, where an alias goes before an ungrouped column
    lambdas: int = 0

    def inner(self) -> "Scope":
        return Scope(self.statement, self.query, self, self.ctes, bound=self.bound, lambdas=self.lambdas)

    def knowing(self, condition: Value) -> "Scope":
        return replace(self, present=self.present | condition.implies)

    def hoisted(self, stage: dict[str, str], sql: str) -> str:
        if sql not in stage:
            stage[sql] = self.statement.new_name()
        return stage[sql]

    def find(self, parts: Sequence[str]) -> tuple[Value, Sequence[str]]:
        """The value that a dotted name starts with, and the fields that follow it."""
        first = parts[0].lower()
        if first in self.bound:
            return self.bound[first], parts[1:]
        for size in (2, 1):
            table = self.tables.get(".".join(parts[:size]).lower(), [])
            if len(parts) > size and (value := pick(table, parts[size])):
                return value, parts[size + 1 :]
        if first == "alias" and len(parts) > 1 and (value := self.aliases.get(parts[1].lower())):
            return value, parts[2:]
        column, alias = pick(self.columns, first), self.aliases.get(first)
        if alias and column and self.grouped is not None and column.sql not in self.grouped:
            return alias, parts[1:]
        if value := column or alias:
            return value, parts[1:]
        if first in self.tables:
            return packed(self.tables[first]), parts[1:]
        if self.outer:
            return self.outer.find(parts)
        raise Refusal(
            f"the name {'.'.join(parts)}, which is no column of the query. Select it under an alias"
        )


def pick(columns: Named, name: str) -> Value | None:
    found = [value for own, value in columns if own.lower() == name.lower()]
    if len(found) > 1:
        raise Refusal(f"the name {name}, which two columns have. Give each an alias of its own")
    return found[0] if found else None


def packed(parts: Named) -> Value:
    type_ = type_of("{" + ", ".join(f"{quote(key)}: {value.stand_in}" for key, value in parts) + "}")
    return Value(f"({struct([(key, plain(value).sql) for key, value in parts])})", type_)
