"""From a column of a query to the columns that it reads, along the links of sqlglot's `lineage`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

from sqlglot import exp
from sqlglot.lineage import Node, lineage

from assay.core.sql_text import quote
from assay.record.column_sources.expressions import Parts, Rule
from assay.record.column_sources.inputs import CONSTANT, Gap, Input, Path, Read, Untraceable
from assay.record.column_sources.marks import REST
from assay.record.column_sources.parsing import Definition, Namespace, called, parse
from assay.record.column_sources.rewrites import qualified

DEEPEST = 8  # fields within fields; a recursive query could add one in each round
_ARGUMENTS = "<arguments>"


class Query:
    """`names` are those of its columns. `unknown` says why some of its tables' columns are not known."""

    def __init__(self, tree: exp.Expr, namespace: Namespace) -> None:
        self.names, scopes, self._schema, self.unknown = qualified(tree, namespace)
        self.rest = self.unknown if any(name.startswith(REST) for name in self.names) else ""
        self.columns = {
            name: lineage(None, scope.expression, self._schema, scope=scope, trim_selects=False, copy=False)
            for name, scope in scopes.items()
        }

    def below(self, node: Node, part: exp.Expr, path: Path) -> list[Node | Input]:
        """What a column or a subquery in a node's expression stands for."""
        if isinstance(part, exp.Select):
            return [below for below in node.downstream if below.source is part]
        if "by name" not in node.payload:
            node.payload["by name"] = {below.name: below for below in node.downstream}
        links = node.payload["by name"]
        below = next(filter(None, map(links.get, _spellings(part))), None)
        if below and isinstance(below.expression, exp.Table):
            table = below.expression.name
            if table not in self.columns:
                aliases = below.expression.alias_column_names
                real = dict(zip(aliases, self._schema.column_names(below.expression), strict=False))
                return [Read(table, real.get(part.name, part.name).lower(), path)]
            below = self.columns[table].get(part.name)
        if below and not isinstance(below.expression, exp.Placeholder | exp.Select):
            return [below]
        return [Gap(self.unknown or f"the name {part.name} was not found")]


def _spellings(column: exp.Expr) -> Iterator[str]:
    """How `lineage` may have named it. Only the last is certain, but that one is slow to write."""
    yield f"{column.text('table')}.{column.name}"
    yield ".".join(quote(p.name) if p.args.get("quoted") else p.name for p in getattr(column, "parts", ()))
    yield column.sql(comments=False)


@dataclass(frozen=True)
class Tracer:
    """It follows columns, subqueries and macros. `rule` says which parts of any other expression count."""

    rule: Rule
    namespace: Namespace

    def inputs(self, query: Query, place: int, path: Path) -> Iterator[Input]:
        """Of the column at this place, or that field of it, from left to right."""
        top = query.columns[""][str(place)]
        waiting: list[tuple[Node, tuple[exp.Expr, Path] | Input]] = [(top, (top.expression, path))]
        seen = set()
        while waiting:
            node, part = waiting.pop()
            if not isinstance(part, tuple):
                yield part
                continue
            value, path = part[0], part[1][:DEEPEST]
            if (id(value), path) in seen:
                continue
            seen.add((id(value), path))
            if isinstance(value, exp.Column | exp.Select) and not value.is_star:
                for below in query.below(node, value, path):
                    if isinstance(below, Node):
                        waiting.append((below, (below.expression, path)))
                    else:
                        yield below
            else:
                follow = self._macro if called(value) in self.namespace.macros else self.rule
                waiting += [(node, each) for each in reversed(follow(value, path))]

    def _macro(self, call: exp.Expr, path: Path) -> Parts:
        name, arguments, macros = called(call), call.expressions, self.namespace.definitions
        fitting = [m for m in macros if m.name == name and len(m.parameters) >= len(arguments)]
        fitting = [macro for macro in fitting if len(macro.parameters) == len(arguments)] or fitting
        if len(fitting) != 1:
            return [Gap(f"the macro {name} has several definitions")]
        given = {}
        for parameter, argument in zip(fitting[0].parameters, arguments, strict=False):
            if isinstance(argument, exp.PropertyEQ | exp.Kwarg):
                parameter, argument = argument.name.lower(), argument.expression
            given[parameter] = argument
        # Most read no table, and are traced once for all statements.
        inputs = _inputs_of(fitting[0], path, replace(self, namespace=Namespace((), macros)))
        if any(isinstance(each, Gap) for each in inputs):
            inputs = _inputs_of(fitting[0], path, self)

        def outside(found: Input) -> tuple[exp.Expr, Path] | Input:
            if not isinstance(found, Read) or found.table != _ARGUMENTS:
                return found
            return (given[found.column], found.path) if found.column in given else CONSTANT  # its default

        return [*map(outside, inputs)]


@lru_cache(maxsize=1024)
def _inputs_of(macro: Definition, path: Path, caller: Tracer) -> list[Input]:
    """Its body is traced as a query of one table, whose columns are the arguments."""
    namespace = caller.namespace.without(macro.name)
    try:
        body = _body(macro, namespace)
    except Untraceable as reason:
        return [Gap(f"in the macro {macro.name}, {reason}")]
    return [*dict.fromkeys(replace(caller, namespace=namespace).inputs(body, 0, path))]


@lru_cache(maxsize=256)
def _body(macro: Definition, namespace: Namespace) -> Query:
    query = f"SELECT {macro.sql}" + (f" FROM {quote(_ARGUMENTS)}" if macro.parameters else "")
    tables = (*namespace.tables, (_ARGUMENTS, macro.parameters))
    return Query(parse(query, namespace.macros), replace(namespace, tables=tables))
