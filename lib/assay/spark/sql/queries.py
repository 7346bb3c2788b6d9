"""A query. Each clause of a SELECT becomes a subquery, so that no name depends on Spark's rules."""

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from assay.spark.sql import joins
from assay.spark.sql.aggregates import Key, ordering
from assay.spark.sql.casts import cast, common_type
from assay.spark.sql.expressions import condition, is_present, translate
from assay.spark.sql.parsing import only, parse, shown, unlisted
from assay.spark.sql.scope import Named, Scope, SparkQuery, Translation, TypedColumn, pick
from assay.spark.sql.values import Refusal, Type, Value, constant

_ENDING = ("with_", "order", "limit", "offset")
_CLAUSES = ("expressions", "from_", "joins", "where", "group", "having", "windows", "qualify", "distinct")


def translated(sql: str | exp.Expr, statement: Translation) -> SparkQuery:
    return query(parse(sql) if isinstance(sql, str) else sql, Scope(statement, query))


def query(node: exp.Expr, scope: Scope) -> SparkQuery:
    scope = _with(node.args.get("with_"), scope)
    match node:
        case exp.Select():
            only(node, *_CLAUSES, *_ENDING)
            return _select(node, scope)
        case exp.Subquery():
            only(node, "this", "alias", *_ENDING)
            rows = query(node.this, scope)
        case exp.Values():
            only(node, "expressions", "alias")
            rows = joins.values(node, scope)
        case exp.SetOperation():
            only(node, "this", "expression", "distinct", "by_name", *_ENDING)
            rows = _combined(node, scope)
        case _:
            raise unlisted(node)
    if not node.args.get("limit") and not node.args.get("offset"):
        return rows
    source, columns = scope.statement.opened(rows)
    keys = _order(node, columns, replace(scope, columns=columns))
    return SparkQuery(f"SELECT * FROM {source}{_limit(node, keys, scope)}", rows.columns)


def _with(clause: exp.Expr | None, scope: Scope) -> Scope:
    for cte in clause.expressions if clause else []:
        only(cte, "this", "alias", "materialized")
        name = cte.alias.lower()
        reads_itself = any(t.name.lower() == name and not t.db for t in cte.this.find_all(exp.Table))
        if clause and clause.args.get("recursive") and reads_itself:
            rows = _recursive(cte, scope)
        else:
            rows = joins.renamed(query(cte.this, scope), cte)
        scope = replace(scope, ctes={**scope.ctes, name: rows})
    return scope


def _recursive(cte: exp.Expr, scope: Scope) -> SparkQuery:
    union = cte.this
    if not isinstance(union, exp.Union) or union.args.get("distinct"):
        raise Refusal("a recursive query with UNION. Write UNION ALL, with a condition that ends it")
    only(union, "this", "expression")
    first = joins.renamed(query(union.this, scope), cte)

    def following(last: SparkQuery) -> SparkQuery:
        rows = query(union.expression, replace(scope, ctes={**scope.ctes, cte.alias.lower(): last}))
        return retyped(rows, [column.type for column in first.columns], scope.statement)

    return scope.statement.looped(first, following)


def retyped(
    rows: SparkQuery, types: Sequence[Type], statement: Translation, names: Sequence[str] | None = None
) -> SparkQuery:
    """With `names`, the columns go by name, and a missing one is NULL."""
    if names is None and [str(column.type) for column in rows.columns] == list(map(str, types)):
        return rows
    source, columns = statement.opened(rows)
    if names is not None:
        columns = [(name, pick(columns, name) or constant("NULL")) for name in names]
    return _projected(
        [(name, cast(value, to)) for (name, value), to in zip(columns, types, strict=True)], source
    )


def _projected(columns: Named, source: str, start: str = "SELECT") -> SparkQuery:
    listed = ", ".join(f"{value.sql} AS `_{place}`" for place, (_, value) in enumerate(columns))
    return SparkQuery(
        f"{start} {listed} FROM {source}", [TypedColumn(n, v.type, v.caveat) for n, v in columns]
    )


def _combined(node: exp.Expr, scope: Scope) -> SparkQuery:
    nodes, by_name = [node.this, node.expression], node.args.get("by_name")
    is_mixed = isinstance(node, exp.Intersect) and type(node.this) in (exp.Union, exp.Except)
    if is_mixed:
        raise Refusal("INTERSECT after UNION or EXCEPT. Put brackets around the part that goes first")
    sides, names = [query(side, scope) for side in nodes], None
    columns = list(zip(*(side.columns for side in sides), strict=not by_name))
    if by_name:
        every = [column for side in sides for column in side.columns]
        keys = dict.fromkeys(column.name.lower() for column in every)
        columns = [tuple(column for column in every if column.name.lower() == key) for key in keys]
        names = [alike[0].name for alike in columns]
    merged = [
        TypedColumn(
            alike[0].name, common_type([Value("", c.type) for c in alike]), max(c.caveat for c in alike)
        )
        for alike in columns
    ]
    if node.args.get("distinct") or not isinstance(node, exp.Union):
        for column in merged:
            scope.statement.as_key(Value("", column.type, caveat=column.caveat))
    left, right = (retyped(side, [c.type for c in merged], scope.statement, names).sql for side in sides)
    operator = node.key.upper() + ("" if node.args.get("distinct") else " ALL")
    return SparkQuery(f"SELECT * FROM (({left}) {operator} ({right}))", merged)


def _star(star: exp.Expr, table: str, scope: Scope) -> Named:
    only(star, "except_", "replace")
    if table and table.lower() not in scope.tables:
        raise Refusal(f"{table}.*, where {table} is not a table. Name each field")
    left_out = star.args.get("except_") or []
    if any(column.table for column in left_out):
        raise Refusal(f"{shown(star)}. Write table.* EXCLUDE (column)")
    replaced = {item.alias.lower(): translate(item.this, scope) for item in star.args.get("replace") or []}
    return [
        (name, replaced.get(name.lower(), value))
        for name, value in (scope.tables[table.lower()] if table else scope.columns)
        if name.lower() not in {column.name.lower() for column in left_out}
    ]


def _is_reused(select: exp.Expr, item: exp.Expr, value: Value, scope: Scope) -> bool:
    """Whether later columns name this one, and it can be worked out once for each row, ahead of them."""
    stages, name = scope.stages, item.alias.lower()
    later = [*stages.aggregates.values(), *stages.windows.values(), *stages.unnested.values()]
    if len(value.text) < 100 or select.args.get("group") or any(own in value.sql for own in later):
        return False
    others = select.expressions[(item.index or 0) + 1 :]
    return any(column.name.lower() == name for other in others for column in other.find_all(exp.Column))


def _listed(select: exp.Expr, scope: Scope) -> Named:
    columns: Named = []
    for item in select.expressions:
        if isinstance(item, exp.Star):
            columns += _star(item, "", scope)
        elif isinstance(item, exp.Column) and isinstance(item.this, exp.Star):
            columns += _star(item.this, item.table, scope)
        else:
            is_named = isinstance(item, exp.Alias | exp.Column | exp.Dot)
            value = translate(item.unalias(), scope)
            if isinstance(item, exp.Alias) and _is_reused(select, item, value, scope):
                value = replace(value, text=scope.hoisted(scope.stages.aliased, value.sql))
            columns.append((item.output_name if is_named else item.sql("duckdb", comments=False), value))
            if isinstance(item, exp.Alias):
                scope.aliases[item.alias.lower()] = value
    return columns


def _term(node: exp.Expr, columns: Named, scope: Scope) -> Value:
    return columns[int(node.name) - 1][1] if node.is_int else translate(node, scope)


def _groups(select: exp.Expr, columns: Named, scope: Scope) -> list[Value]:
    if not (group := select.args.get("group")):
        return []
    only(group, "expressions", "all")
    keys = [_term(key, columns, scope) for key in group.expressions]
    if group.args.get("all"):
        later = [*scope.stages.aggregates.values(), *scope.stages.windows.values()]
        keys = [v for _, v in columns if not v.constant and not any(name in v.sql for name in later)]
    return list(map(scope.statement.as_key, keys))


def _order(node: exp.Expr, columns: Named, scope: Scope) -> list[Key]:
    """Rows have no order on Spark, so ORDER BY counts only before a LIMIT."""
    keys: list[Key] = []
    for term in node.args["order"].expressions if node.args.get("order") and node.args.get("limit") else []:
        own = term.this
        if isinstance(own, exp.Var) and own.name.upper() == "ALL":
            keys += [(value, term) for _, value in columns]
        else:
            is_bare = isinstance(own, exp.Column) and not own.table
            keys.append(((is_bare and pick(columns, own.name)) or _term(own, columns, scope), term))
    return keys


def _limit(node: exp.Expr, keys: Sequence[Key], scope: Scope) -> str:
    limit, offset = node.args.get("limit"), node.args.get("offset")
    if not limit:
        if offset:
            raise Refusal("OFFSET without LIMIT. Write QUALIFY row_number() OVER (ORDER BY …) > n")
        return ""
    only(limit, "expression")
    most, skipped = (
        int(translate(n.expression, scope).known("a LIMIT")) if n else 0 for n in (limit, offset)
    )
    if most and not keys:
        raise Refusal("a LIMIT that takes whichever rows come first. Put an ORDER BY before it")
    return (
        (f" ORDER BY {ordering(keys)}" if keys else "")
        + f" LIMIT {most}"
        + f" OFFSET {skipped}" * bool(skipped)
    )


def _select(node: exp.Expr, scope: Scope) -> SparkQuery:
    source, scope = joins.joined(node, replace(scope.inner(), outer=scope.outer))
    scope = replace(scope, windows={window.name.lower(): window for window in node.args.get("windows") or []})
    columns = _listed(node, scope)
    groups = _groups(node, columns, scope)
    late = replace(scope, grouped=frozenset(key.sql for key in groups))
    where, having, qualify = (
        condition(node.args[clause].this, own) if node.args.get(clause) else None
        for clause, own in (("where", scope), ("having", late), ("qualify", scope))
    )
    order = _order(node, columns, scope)
    stages, new_name = scope.stages, scope.statement.new_name
    keys = {key.sql: key.sql if key.sql.startswith("`") else new_name() for key in groups}

    def regrouped(sql: str) -> str:
        for key in sorted((key for key in keys if key.startswith("(")), key=len, reverse=True):
            sql = sql.replace(key, f"({keys[key]})")
        return sql

    def adding(names: dict[str, str], source: str) -> str:
        added = [f"{sql} AS {name}" for sql, name in names.items() if sql != name]
        return f"(SELECT *, {', '.join(added)} FROM {source})" if added else source

    def filtered(test: Value | None, source: str) -> str:
        return f"{source} WHERE {regrouped(test.sql)}" if test else source

    test = where.sql if where else ""
    for sql, name in reversed(stages.aliased.items()):  # WHERE goes first: it may shield them from a row
        test = test.replace(name, sql)
    source += f" WHERE {test}" if test else ""
    for sql, name in stages.aliased.items():
        source = adding({sql: name}, source)
    if keys or stages.aggregates or having:
        listed = [*keys.values(), *(f"{sql} AS {name}" for sql, name in stages.aggregates.items())]
        by = f" GROUP BY {', '.join(keys.values())}" if keys else ""
        source = filtered(
            having, f"(SELECT {', '.join(listed or ['count(*)'])} FROM {adding(keys, source)}{by})"
        )
    source = filtered(qualify, adding({regrouped(sql): name for sql, name in stages.windows.items()}, source))
    for items, name in stages.unnested.items():
        listing = new_name()
        source = f"{adding({regrouped(items): listing}, source)} LATERAL VIEW explode({listing}) u AS {name}"

    def final(value: Value) -> Value:
        return value if value.constant else replace(value, text=regrouped(value.text))

    rows = _ended(node, [(n, final(v)) for n, v in columns], [(final(v), t) for v, t in order], source, scope)
    if len(columns) == 1 and is_present(
        columns[0][1], node.expressions[0], scope.knowing(where or constant("1"))
    ):
        return SparkQuery(rows.sql, [rows.columns[0]._replace(is_present=not stages.aggregates)])
    return rows


def _ended(node: exp.Expr, columns: Named, order: list[Key], source: str, scope: Scope) -> SparkQuery:
    distinct = node.args.get("distinct")
    if distinct and distinct.args.get("on"):
        raise Refusal("DISTINCT ON. Write QUALIFY row_number() OVER (PARTITION BY … ORDER BY …) = 1")
    for _, value in columns if distinct else []:
        scope.statement.as_key(value)
    start = "SELECT DISTINCT" if distinct else "SELECT"
    if not order:
        rows = _projected(columns, source, start)
        return SparkQuery(rows.sql + _limit(node, [], scope), rows.columns)
    if distinct and not {value.sql for value, _ in order} <= {value.sql for _, value in columns}:
        raise Refusal("DISTINCT, ordered by what is not selected. Order by selected columns")
    source, opened = scope.statement.opened(
        _projected([*columns, *(("", v) for v, _ in order)], source, start)
    )
    keys = [(value, term) for (_, value), (_, term) in zip(opened[len(columns) :], order, strict=True)]
    rows = _projected(opened[: len(columns)], source)
    return SparkQuery(rows.sql + _limit(node, keys, scope), rows.columns)
