"""What each kind of statement does to the columns of its target."""

from sqlglot import exp

from assay.lineage.model import CONSTANT, Shape, Untraceable, Value, untraced
from assay.lineage.parsing import BY_NAME
from assay.lineage.queries import Queries
from assay.lineage.scope import Scope


def written(tree: exp.Expr, before: Shape, names: list[str], queries: Queries) -> Shape:
    """The target after the statement. `names` are its columns as DuckDB then had them."""
    scope = queries.with_ctes(tree, Scope())
    match tree:
        case exp.Create() if tree.expression:
            return queries.shape(tree.expression, scope).fitted(names)
        case exp.Create():
            computed = {c.name for c in tree.find_all(exp.ColumnDef) if c.find(exp.ComputedColumnConstraint)}
            return Shape(
                tuple((n, untraced("it is a generated column") if n in computed else Value()) for n in names)
            )
        case exp.Insert():
            return _insert(tree, before, scope, queries)
        case exp.Update():
            scope.join(tree.this.alias_or_name, before)
            if clause := tree.args.get("from_"):
                queries.enter(clause.this, scope)
            changes = _assigned(tree.expressions, scope, queries)
            return _with(before, changes, replace=not clause and not tree.args.get("where"))
        case exp.Merge():
            return _merge(tree, before, scope, queries)
        case exp.Delete() if tree.args.get("where") or tree.args.get("using"):
            return before
        case exp.Delete() | exp.TruncateTable():
            return Shape(tuple((name, Value()) for name in names), before.rest)
        case exp.Alter():
            return _alter(tree, before, names, queries)
    raise Untraceable(f"it is filled by {tree.key.upper()}, which is not followed")


def _with(before: Shape, changes: Shape, *, replace: bool = False) -> Shape:
    def changed(name: str, old: Value) -> Value:
        if name.lower() not in changes.by_name and not changes.rest:
            return old
        return changes.get(name) if replace else old | changes.get(name)

    return Shape(tuple((name, changed(name, old)) for name, old in before.columns), before.rest)


def _positional(rows: Shape, names: list[str]) -> Shape:
    if rows.rest or len(rows.columns) != len(names):
        gap = untraced(rows.rest or "an expression expands to several columns")
        return Shape(tuple((name, gap) for name in names))
    return rows.fitted(names)


def _assigned(assignments: list[exp.Expr], scope: Scope, queries: Queries) -> Shape:
    columns = []
    for assignment in assignments:
        left, right = assignment.this, assignment.expression
        targets = left.expressions if isinstance(left, exp.Tuple) else [left.unnest()]
        values = right.expressions if isinstance(left, exp.Tuple) else [right]
        if len(targets) != len(values):
            raise Untraceable("several columns are set from one expression")
        columns += [(t.name, _given(v, scope, queries)) for t, v in zip(targets, values, strict=True)]
    return Shape(tuple(columns))


def _given(node: exp.Expr, scope: Scope, queries: Queries) -> Value:
    is_default = isinstance(node, exp.Column | exp.Var) and node.sql().upper() == "DEFAULT"
    return CONSTANT if is_default else queries.value(node, scope)


def _insert(insert: exp.Insert, before: Shape, scope: Scope, queries: Queries) -> Shape:
    if not insert.expression:  # DEFAULT VALUES
        return before
    table = insert.this.this if isinstance(insert.this, exp.Schema) else insert.this
    listed = [name.name for name in insert.this.expressions] or table.alias_column_names
    rows = queries.shape(insert.expression, scope)
    if not insert.args.get("by_name"):
        rows = _positional(rows, listed or before.names)
    after = _with(before, rows)
    if conflict := insert.args.get("conflict"):
        scope.join(table.alias_or_name, before)
        scope.tables.append(("excluded", rows))
        after = _with(after, _assigned(conflict.expressions, scope, queries))
    return after


def _merge(merge: exp.Merge, before: Shape, scope: Scope, queries: Queries) -> Shape:
    arriving = scope.inner()
    queries.enter(merge.args["using"], arriving)
    both = arriving.inner()
    both.join(merge.this.alias_or_name, before)
    after = before
    for when in merge.args["whens"].expressions:
        action = when.args["then"]
        if not isinstance(action, exp.Update | exp.Insert):
            continue
        items = action.args.get("expressions") or []
        items = items if isinstance(items, list) else [items]
        if any(found.name == BY_NAME for found in action.find_all(exp.Identifier)):
            changes = arriving.star
        elif isinstance(action, exp.Update) and items and not isinstance(items[0], exp.Star):
            changes = _assigned(items, both, queries)
        elif isinstance(action, exp.Insert) and action.expression:
            values = tuple(("", _given(item, arriving, queries)) for item in action.expression.expressions)
            listed = [column.name for column in action.this.expressions] if action.this else []
            changes = _positional(Shape(values), listed or before.names)
        else:
            changes = _positional(arriving.star, before.names)
        after = _with(after, changes)
    return after


def _alter(alter: exp.Alter, before: Shape, names: list[str], queries: Queries) -> Shape:
    # DuckDB's own list of columns tells a rename, an addition and a drop apart.
    if len(names) == len(before.columns):
        after = before.fitted(names)
    else:
        after = Shape(tuple((name, before.by_name.get(name.lower(), Value())) for name in names), before.rest)
    scope = Scope()
    scope.join(alter.this.name, before)
    for action in alter.find_all(exp.AlterColumn):
        if using := action.args.get("using"):
            after = _with(after, Shape(((action.name, queries.value(using, scope)),)), replace=True)
    return after
