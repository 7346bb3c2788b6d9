"""From a column of a query to the columns that it reads.

sqlglot's `lineage` links each column to those below it. It takes a struct as a whole, and every staged view
carries its bronze row as one, so here it is decided which of those links a field depends on.
"""

from collections.abc import Iterator

from sqlglot import exp
from sqlglot.lineage import Node, lineage
from sqlglot.optimizer.scope import build_scope

from assay.record.column_sources.from_items import Find
from assay.record.column_sources.inputs import CONSTANT, Copied, Description, Gap, Input, Note, Path, Read
from assay.record.column_sources.marks import (
    DESCRIBED,
    EITHER,
    GAP,
    NOTE,
    REST,
    reasons,
)
from assay.record.column_sources.parsing import DUCKDB, called
from assay.record.column_sources.rewrites import qualified
from assay.record.column_sources.set_operations import numbered
from assay.record.replay import Macros

DEEPEST = 8  # fields within fields; a recursive query could add one in each round

# These hand on their first argument, or its elements, so a struct's fields stay apart.
_KEEPS_FIRST = (
    exp.Paren, exp.Subquery, exp.Explode, exp.ArrayAgg, exp.List, exp.Order, exp.Ordered, exp.Filter,
    exp.IgnoreNulls, exp.AnyValue, exp.First, exp.Last, exp.FirstValue, exp.LastValue, exp.ArgMax, exp.ArgMin,
    exp.Lag, exp.Lead, exp.Flatten, exp.ArraySort, exp.ArraySlice, exp.ArrayDistinct, exp.Bracket, exp.Window,
)  # fmt: skip
_KEEPS_ALL = (exp.Array, exp.Coalesce, exp.Distinct, exp.ArrayConcat)
_NO_VALUES = (exp.DataType, exp.Var, exp.Identifier, exp.TableAlias, exp.WindowSpec)


class Query:
    """`names` are those of its columns. With `rest` it has more, which are unknown for that reason."""

    def __init__(self, tree: exp.Expr, find: Find, macros: Macros) -> None:
        select, self._schema = qualified(tree, find, macros)
        self._unknown = reasons(select)
        self.names = [name.lower() for name in numbered(select)]
        self.rest = self._unknown if any(name.startswith(REST) for name in self.names) else ""
        root = build_scope(select)
        assert root
        scopes = [*root.traverse()]
        for scope in reversed(scopes):  # or `lineage` would lose a column of an enclosing query
            scope.sources = {**(scope.parent.sources if scope.parent else {}), **scope.sources}
        recursive = {name: scope for scope in scopes if (name := _recursive_name(scope.expression.parent))}
        self._columns = {
            name: lineage(None, scope.expression, self._schema, scope=scope, trim_selects=False, copy=False)
            for name, scope in {"": root, **recursive}.items()
        }

    def inputs(self, place: int, path: Path = ()) -> Iterator[Input]:
        """What the column at this place, or that field of it, is computed from."""
        waiting, seen = [(self._columns[""][str(place)], path)], set()
        while waiting:
            node, path = waiting.pop()
            if (id(node), path) in seen:
                continue
            seen.add((id(node), path))
            for part, field in _parts(node.expression, path):
                for found in self._below(node, part, field) if isinstance(part, exp.Expr) else [part]:
                    if isinstance(found, Node):
                        waiting.append((found, field[:DEEPEST]))
                    else:
                        yield found

    def copied(self, place: int) -> Iterator[Copied]:
        """What the column at this place is a copy of, in each branch, as far as the nearest description."""
        top = self._columns[""][str(place)]
        waiting, seen = [(top, top.expression)], set()
        while waiting:
            node, value = waiting.pop()
            value = value.unalias().unnest()
            if id(value) in seen or isinstance(value, exp.Null):
                continue
            seen.add(id(value))
            if called(value) == DESCRIBED:
                yield Description(value.expressions[0].name)
            elif called(value) == EITHER:
                waiting += [(node, branch) for branch in reversed(value.expressions)]
            elif isinstance(value, exp.Column | exp.Select):
                for found in self._below(node, value, ()):
                    if isinstance(found, Node):
                        waiting.append((found, found.expression))
                    else:
                        yield found if isinstance(found, Read) else None
            else:
                yield None

    def _below(self, node: Node, part: exp.Expr, path: Path) -> list[Node | Input]:
        """What a column or a subquery in a node's expression stands for."""
        if isinstance(part, exp.Select):
            return [below for below in node.downstream if below.source is part]
        if "by name" not in node.payload:
            node.payload["by name"] = {below.name: below for below in node.downstream}
        links = node.payload["by name"]
        below = links.get(f"{part.text('table')}.{part.name}") or links.get(part.sql(comments=False))
        if below and isinstance(below.expression, exp.Table):
            table = below.expression.name
            if table not in self._columns:
                aliases = below.expression.alias_column_names
                real = dict(zip(aliases, self._schema.column_names(below.expression), strict=False))
                return [Read(table, real.get(part.name, part.name).lower(), path)]
            below = self._columns[table].get(part.name)
        if below and not isinstance(below.expression, exp.Placeholder | exp.Select):
            return [below]
        return [Gap(self._unknown or f"the name {part.name} was not found")]


def _recursive_name(cte: exp.Expr | None) -> str:
    return cte.alias if isinstance(cte, exp.CTE) and cte.parent and cte.parent.args.get("recursive") else ""


def _parts(node: exp.Expr, path: Path) -> Iterator[tuple[exp.Expr | Note | Gap, Path]]:
    """The columns and subqueries that a field of a value depends on, each with the field that counts."""
    waiting = [(node, path)]
    while waiting:
        node, path = waiting.pop()
        if isinstance(node, exp.Column | exp.Select) and not node.is_star:
            yield node, path
        elif remark := _remark(node):
            yield remark, ()
        elif arguments := _arguments(node, path):
            waiting += arguments
        else:
            is_call = called(node).isidentifier() and not isinstance(node, exp.Array)
            yield Note(f"{called(node)}()") if is_call else CONSTANT, ()


def _remark(node: exp.Expr) -> Note | Gap | None:
    match node:
        case exp.Anonymous() if node.name in (NOTE, GAP):
            return (Note if node.name == NOTE else Gap)(node.expressions[0].name)
        case exp.Count() if node.this is None or isinstance(node.this, exp.Star | exp.Literal):
            return Note("a count of rows")
        case exp.Exists():
            return Note("whether a row exists")
        case exp.Columns():
            return Gap("COLUMNS() picks its columns as it runs")
        case exp.Star() | exp.Column() | exp.PositionalColumn():
            return Gap(f"{node.sql(DUCKDB)} inside an expression is not followed")
    return Note("a parameter") if isinstance(node, exp.Placeholder) or called(node) == "getvariable" else None


def _arguments(node: exp.Expr, path: Path) -> list[tuple[exp.Expr, Path]]:
    match node:
        case exp.Alias():
            return [(node.this, path)]
        case exp.Anonymous() if node.name == DESCRIBED:
            return [(node.expressions[1], path)]
        case (
            exp.Dot(expression=exp.Identifier() as key)
            | exp.Bracket(expressions=[exp.Literal(is_string=True) as key])
            | exp.StructExtract(expression=key)
        ):
            return [(node.this, (key.name.lower(), *path))]
        case exp.Struct() if path:
            for item in node.expressions:
                if isinstance(item, exp.PropertyEQ) and item.name.lower() == path[0]:
                    return [(item.expression, path[1:])]
        case exp.PropertyEQ() | exp.Kwarg():
            return [(node.expression, ())]
    parts = [part for part in node.iter_expressions() if not isinstance(part, _NO_VALUES)]
    return [(part, path if _keeps_fields(node, part) else ()) for part in parts]


def _keeps_fields(node: exp.Expr, part: exp.Expr) -> bool:
    if isinstance(node, exp.Case | exp.If):
        return part is not node.this
    if isinstance(node, _KEEPS_FIRST):
        return part is node.this
    return isinstance(node, _KEEPS_ALL) or called(node) == EITHER
