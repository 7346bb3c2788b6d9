"""What a name means at one place in a query, in DuckDB's order of precedence."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import reduce

from sqlglot import exp

from assay.lineage.model import Shape, Value, merge, untraced


@dataclass
class Scope:
    outer: "Scope | None" = None
    ctes: Mapping[str, Shape] = field(default_factory=dict)
    parameters: Mapping[str, Value] = field(default_factory=dict)  # of a lambda or a macro
    tables: list[tuple[str, Shape]] = field(default_factory=list)
    star: Shape = Shape()  # the tables side by side, with the columns of USING only once
    aliases: dict[str, Value] = field(default_factory=dict)
    windows: Mapping[str, exp.Window] = field(default_factory=dict)

    def inner(self, parameters: Mapping[str, Value] | None = None) -> "Scope":
        return Scope(self, self.ctes, parameters or {}, windows=self.windows)

    def table(self, name: str) -> Shape | None:
        return next((shape for alias, shape in self.tables if alias == name.lower()), None)

    def join(self, alias: str, shape: Shape, join: exp.Join | None = None) -> None:
        if join and join.kind in ("SEMI", "ANTI"):
            return
        self.tables.append((alias.lower(), shape))
        shared = {name.name.lower() for name in (join and join.args.get("using")) or []}
        if join and join.method == "NATURAL":
            shared = self.star.by_name.keys() & shape.by_name.keys()

        def joined(name: str, left: Value) -> Value:
            if join and name.lower() in shared and join.side in ("RIGHT", "FULL"):
                return shape.get(name) if join.side == "RIGHT" else left | shape.get(name)
            return left

        columns = [(name, joined(name, value)) for name, value in self.star.columns]
        columns += [(name, value) for name, value in shape.columns if name.lower() not in shared]
        self.star = Shape(tuple(columns), self.star.rest or shape.rest)

    def resolve(self, parts: list[str]) -> Value:
        """A dotted name: a column, with its table before it and its fields after it."""
        first = parts[0]
        if first in self.parameters:
            return _fields(self.parameters[first], parts[1:])
        if len(parts) > 1:
            # A table's name may follow those of its database and schema, but a column's may not.
            for place in range(1 if first in self.star.by_name else min(3, len(parts) - 1)):
                shape = self.table(parts[place])
                if shape and (shape.rest or parts[place + 1] in shape.by_name):
                    return _fields(shape.get(parts[place + 1]), parts[place + 2 :])
        if first in self.star.by_name:
            return _fields(self.star.by_name[first], parts[1:])
        if self.star.rest:
            return untraced(self.star.rest)
        if (row := self.table(first)) and len(parts) == 1:
            return merge(Value(fields={name.lower(): value}) for name, value in row.columns)
        if first in self.aliases:
            return _fields(self.aliases[first], parts[1:])
        if self.outer:
            return self.outer.resolve(parts)
        return untraced(f"the name {'.'.join(parts)} was not found")


def _fields(value: Value, names: list[str]) -> Value:
    return reduce(Value.part, names, value)
