"""What each column of a query is computed from."""

from collections.abc import Callable

from sqlglot import exp

from assay.lineage.expressions import Expressions
from assay.lineage.model import CONSTANT, Shape, Value, merge, noted, untraced
from assay.lineage.parsing import PIVOT, Macros, Name, called, name_of
from assay.lineage.scope import Scope

_PIVOT = Shape(rest=PIVOT)


class Queries:
    def __init__(self, table: Callable[[Name], Shape], macros: Macros) -> None:
        self.table, self.macros = table, macros
        self.value = Expressions(self.shape, macros).value

    def shape(self, node: exp.Expr, outer: Scope) -> Shape:
        scope = self.with_ctes(node, outer)
        match node:
            case exp.Pivot():
                return _PIVOT
            case exp.Select():
                return self._select(node, scope)
            case exp.SetOperation():
                return _combined(node, self.shape(node.left, scope), self.shape(node.right, scope))
            case exp.Subquery() | exp.Paren():
                return self.shape(node.this, scope)
            case exp.Table():
                self.enter(node, scope)
                return scope.star
            case exp.Values():
                rows = [[self.value(item, scope) for item in row.expressions] for row in node.expressions]
                return Shape(tuple((f"col{n}", merge(v)) for n, v in enumerate(zip(*rows, strict=False))))
        return Shape(rest=f"{node.key.upper()} is not followed")

    def with_ctes(self, node: exp.Expr, outer: Scope) -> Scope:
        scope = outer.inner()
        clause = node.args.get("with_")
        for cte in clause.expressions if clause else []:
            name, names = cte.alias.lower(), cte.alias_column_names
            is_recursive = clause and clause.recursive and isinstance(cte.this, exp.Union)
            shape = self.shape(cte.this.left if is_recursive else cte.this, scope).renamed(names)
            # Each round of a recursion can carry a value one column further.
            for _ in shape.columns if is_recursive else ():
                shape = self.shape(cte.this, Scope(outer, {**scope.ctes, name: shape})).renamed(names)
            scope.ctes = {**scope.ctes, name: shape}
        return scope

    def enter(self, source: exp.Expr, scope: Scope, join: exp.Join | None = None) -> None:
        """Put an item of FROM in scope, with whatever is joined to it."""
        shape = _PIVOT if source.args.get("pivots") else self._source(source, scope)
        is_bare_join = (
            isinstance(source, exp.Subquery) and isinstance(source.this, exp.Table) and not source.alias
        )
        if is_bare_join and not join:
            self.enter(source.this, scope)
        else:
            scope.join(source.alias or (source.name if isinstance(source, exp.Table) else ""), shape, join)
        for joined in source.args.get("joins") or []:
            self.enter(joined.this, scope, joined)

    def _source(self, source: exp.Expr, scope: Scope) -> Shape:
        function = source.this if isinstance(source, exp.Table | exp.Lateral) else source
        if isinstance(function, exp.Unnest | exp.Explode | exp.GenerateSeries):
            return self._generated(source, function, scope)
        if not isinstance(source, exp.Table):
            shape = self.shape(function, scope)
        elif isinstance(function, exp.Identifier):
            is_cte = not source.db and source.name.lower() in scope.ctes
            shape = scope.ctes[source.name.lower()] if is_cte else self.table(name_of(source))
        else:
            name = called(function)
            kind = "macro" if name in self.macros else "function"
            shape = Shape(rest=f"it is read from the table {kind} {name}()")
        return shape.renamed(source.alias_column_names)

    def _generated(self, source: exp.Expr, function: exp.Expr, scope: Scope) -> Shape:
        if isinstance(function, exp.GenerateSeries):
            name = "range" if function.args.get("is_end_exclusive") else "generate_series"
            value = self.value(function, scope) | noted("a generated series")
        else:
            arguments = [function.this] if isinstance(function, exp.Explode) else []
            first, *options = [*arguments, *function.expressions]
            if options:
                return Shape(rest="a recursive UNNEST makes its columns as it runs")
            name, value = "unnest", self.value(first, scope)
        columns = [(name, value)]
        if offset := function.args.get("offset") or source.args.get("ordinality"):
            columns.append((offset.name if isinstance(offset, exp.Expr) else "ordinality", value.flat))
        return Shape(tuple(columns)).renamed(source.alias_column_names)

    def _select(self, select: exp.Select, scope: Scope) -> Shape:
        scope.windows = {window.name.lower(): window for window in select.args.get("windows") or []}
        if clause := select.args.get("from_"):
            self.enter(clause.this, scope)
        for join in select.args.get("joins") or []:
            self.enter(join.this, scope, join)
        columns: list[tuple[str, Value]] = []
        rest = None
        for item in select.expressions:
            part = self._projection(item, scope)
            columns += part.columns
            rest = rest or part.rest
        return Shape(tuple(columns), rest)

    def _projection(self, item: exp.Expr, scope: Scope) -> Shape:
        if isinstance(item, exp.Star):
            return self._starred(item, scope.star, scope)
        if isinstance(item, exp.Column | exp.Dot) and item.is_star:
            if isinstance(item, exp.Column) and (table := scope.table(item.table)):
                return self._starred(item.this, table, scope)
            return Shape(rest="struct.* makes its columns as it runs")
        for node in item.walk(prune=lambda node: isinstance(node, exp.Query)):
            if isinstance(node, exp.Columns) and not node.args.get("unpack"):
                return Shape(rest="COLUMNS() picks its columns as it runs")
            if isinstance(node, exp.Star) and isinstance(node.parent, exp.Binary):
                return Shape(rest="a * with a pattern picks its columns as it runs")
            if isinstance(node, exp.Explode) and node.expressions:
                return Shape(rest="a recursive UNNEST makes its columns as it runs")
        value = self.value(item, scope)
        if item.alias:
            scope.aliases[item.alias.lower()] = value
        is_named = isinstance(item, exp.Alias | exp.Column | exp.Dot | exp.Subquery)
        return Shape((((is_named and item.output_name) or "", value if value != Value() else CONSTANT),))

    def _starred(self, star: exp.Star, shape: Shape, scope: Scope) -> Shape:
        if star.args.get("ilike"):
            return Shape(rest="a * with a pattern picks its columns as it runs")
        columns = list(shape.columns)
        for left_out in star.args.get("except_") or []:
            # Of two columns with one name, EXCLUDE (b.id) takes only b's.
            table = scope.table(left_out.table) if left_out.text("table") else None
            name = left_out.name.lower()
            columns = [
                (n, v) for n, v in columns if n.lower() != name or (table and v is not table.get(name))
            ]
        replaced = {item.alias.lower(): self.value(item, scope) for item in star.args.get("replace") or []}
        renamed = {item.this.name.lower(): item.alias for item in star.args.get("rename") or []}
        return Shape(
            tuple((renamed.get(n.lower(), n), replaced.get(n.lower(), v)) for n, v in columns), shape.rest
        )


def _combined(operation: exp.SetOperation, left: Shape, right: Shape) -> Shape:
    if isinstance(operation, exp.Except):  # its right side only filters
        return left
    rest = left.rest or right.rest
    if operation.args.get("by_name"):
        names = [*left.names, *(name for name in right.names if name.lower() not in left.by_name)]
        columns = [
            (
                name,
                merge(side.get(name) for side in (left, right) if side.rest or name.lower() in side.by_name),
            )
            for name in names
        ]
        return Shape(tuple(columns), rest)
    if rest or len(left.columns) != len(right.columns):
        gap = untraced(rest or "an expression expands to several columns")
        return Shape(tuple((name, value | gap) for name, value in left.columns), rest)
    return Shape(tuple((n, a | b) for (n, a), (_, b) in zip(left.columns, right.columns, strict=True)))
