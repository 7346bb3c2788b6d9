"""What tracing computes with: in place of a value, the columns that it would be computed from."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property


class Untraceable(Exception):
    """SQL that cannot be followed. The message is the reason that a reader is given."""


@dataclass(frozen=True)
class Value:
    """A list is traced as its elements are. All but `fields` holds for every field of a struct."""

    cells: frozenset["Cell"] = frozenset()
    notes: frozenset[str] = frozenset()  # what it is made of besides columns, such as "a constant"
    gaps: frozenset[str] = frozenset()  # why a part of it is not traced
    fields: Mapping[str, "Value"] = field(default_factory=dict)

    def __or__(self, other: "Value") -> "Value":
        fields = {**self.fields, **other.fields}
        fields |= {
            name: self.fields[name] | other.fields[name] for name in self.fields if name in other.fields
        }
        return Value(self.cells | other.cells, self.notes | other.notes, self.gaps | other.gaps, fields)

    @property
    def flat(self) -> "Value":
        """The value as a whole, with its fields no longer told apart."""
        if not self.fields:
            return self
        return merge([Value(self.cells, self.notes, self.gaps), *(v.flat for v in self.fields.values())])

    def part(self, name: str) -> "Value":
        if name not in self.fields:
            return self.flat
        return Value(self.cells, self.notes, self.gaps) | self.fields[name]


def merge(values: Iterable[Value]) -> Value:
    merged = Value()
    for value in values:
        merged |= value
    return merged


def noted(note: str) -> Value:
    return Value(notes=frozenset([note]))


def untraced(reason: str) -> Value:
    return Value(gaps=frozenset([reason]))


CONSTANT = noted("a constant")


@dataclass(frozen=True, eq=False)
class Cell:
    """A column, or one field of it, as it was when a statement read it."""

    table: str
    column: str
    value: Value = field(repr=False)
    path: tuple[str, ...] = ()


def reference(table: str, column: str, value: Value, path: tuple[str, ...] = ()) -> Value:
    if value.fields:
        return Value(fields={f: reference(table, column, value.part(f), (*path, f)) for f in value.fields})
    return Value(frozenset([Cell(table, column, value, path)]))


@dataclass(frozen=True)
class Shape:
    """The columns of a table or a query. With `rest` it has more, which are unknown for that reason."""

    columns: tuple[tuple[str, Value], ...] = ()
    rest: str | None = None

    @property
    def names(self) -> list[str]:
        return [name for name, _ in self.columns]

    @cached_property
    def by_name(self) -> dict[str, Value]:
        return {name.lower(): value for name, value in reversed(self.columns)}

    def get(self, name: str) -> Value:
        return self.by_name.get(name.lower()) or untraced(self.rest or f"the column {name} was not found")

    def fitted(self, names: list[str]) -> "Shape":
        """Under the names that DuckDB gave: by position only if every column is accounted for."""
        if not self.rest and len(names) == len(self.columns):
            return Shape(tuple(zip(names, (value for _, value in self.columns), strict=True)))
        partial = Shape(self.columns, self.rest or "an expression expands to several columns")
        return Shape(tuple((name, partial.get(name)) for name in names))

    def renamed(self, names: list[str]) -> "Shape":
        """With a list of aliases, which may name only the first columns."""
        if not names:
            return self
        if self.rest or len(names) > len(self.columns):
            return Shape(rest=self.rest or "an expression expands to several columns")
        return self.fitted([*names, *self.names[len(names) :]])


@dataclass(frozen=True)
class Statement:
    target: str
    sql: str
    generated: bool
    seconds: float = field(default=0, compare=False)


@dataclass(frozen=True, eq=False)
class Step:
    number: int
    statement: Statement
    reads: tuple["Relation", ...] = field(repr=False)


@dataclass(frozen=True, eq=False)
class Relation:
    """One state of a table, view, seed or file. Each write makes a new one, so readers keep the old."""

    name: str
    shape: Shape
    steps: tuple[Step, ...] = ()
    is_view: bool = False

    @property
    def reads(self) -> list["Relation"]:
        return [read for step in self.steps for read in step.reads]

    @cached_property
    def as_read(self) -> Shape:
        columns = tuple((name, reference(self.name, name, value)) for name, value in self.shape.columns)
        return Shape(columns, self.shape.rest)
