"""What follows FROM."""

from dataclasses import replace

from sqlglot import exp

from assay.spark.sql import calls
from assay.spark.sql.casts import cast, common_type
from assay.spark.sql.expressions import compared, condition, translate
from assay.spark.sql.parsing import only, shown, unlisted
from assay.spark.sql.scope import Named, Scope, SparkQuery, TypedColumn, pick, plain
from assay.spark.sql.values import Refusal, element


def renamed(rows: SparkQuery, node: exp.Expr) -> SparkQuery:
    """By the list of names in `AS t(a, b)`."""
    names = node.alias_column_names
    columns = [column._replace(name=name) for column, name in zip(rows.columns, names, strict=False)]
    return SparkQuery(rows.sql, [*columns, *rows.columns[len(columns) :]])


def values(node: exp.Expr, scope: Scope) -> SparkQuery:
    table = [[plain(translate(item, scope)) for item in row.expressions] for row in node.expressions]
    types = [common_type(column) for column in zip(*table, strict=True)]
    rows = (", ".join(cast(value, to).sql for value, to in zip(row, types, strict=True)) for row in table)
    sql = " UNION ALL ".join(f"SELECT {row}" for row in rows)
    return SparkQuery(sql, [TypedColumn(f"col{place}", to) for place, to in enumerate(types)])


def _source(node: exp.Expr, scope: Scope) -> tuple[str, list[str], Named]:
    """Its SQL, the names that it goes by, and its columns."""
    names, lateral = [node.alias.lower()], ""
    if isinstance(node, exp.Unnest):
        if node.args.get("offset") or len(node.expressions) > 1 or not node.alias_column_names:
            raise Refusal(
                f"{shown(node)}. Write unnest(items) AS t(item); for each item's place, unnest"
                " list_transform(items, lambda item, place: {'item': item, 'place': place})"
            )
        items = translate(node.expressions[0], scope)
        if items.kind != "list":
            raise unlisted(node)
        rows, lateral = (
            SparkQuery(f"SELECT explode({items.sql})", [TypedColumn("", element(items.type))]),
            "LATERAL ",
        )
    elif isinstance(node, exp.Table):
        only(node, "this", "db", "catalog", "alias")
        if not isinstance(node.this, exp.Identifier):
            raise Refusal(f"{shown(node)} after FROM. Load files in bronze, and make a table macro a view")
        parts = tuple(part.name.lower() for part in node.parts)
        rows = scope.ctes.get(parts[0]) if len(parts) == 1 else None  # type: ignore[assignment]
        rows = rows or scope.statement.relation(parts)
        names = names if node.alias else [parts[-1], ".".join(parts[-2:])]
    else:
        rows = scope.query(node, replace(scope.inner(), outer=scope.outer))
    sql, columns = scope.statement.opened(renamed(rows, node))
    return lateral + sql, names, columns


def joined(select: exp.Expr, scope: Scope) -> tuple[str, Scope]:
    """The FROM clause, and the scope that has its columns."""
    if not select.args.get("from_"):
        return "(SELECT 1)", scope
    first = select.args["from_"].this
    alone = first.copy() if first.args.get("joins") else first
    alone.args.pop("joins", None)
    sql, names, columns = _source(alone, scope)
    scope, has_comma = replace(scope, columns=columns, tables=dict.fromkeys(names, columns)), False
    # In a query that starts with FROM, sqlglot hangs the joins on the first table.
    for join in [*(first.args.get("joins") or []), *(select.args.get("joins") or [])]:
        only(join, "this", "on", "using", "side", "kind")
        side, kind = join.side, join.kind
        if has_comma and side in ("RIGHT", "FULL"):
            raise Refusal("a RIGHT or FULL JOIN after a comma. Write CROSS JOIN, in a subquery")
        right, names, theirs = _source(join.this, scope)
        tables = {**scope.tables, **dict.fromkeys(names, theirs)}
        both = replace(scope, columns=[*scope.columns, *theirs], tables=tables)
        tests = [condition(join.args["on"], both).sql] if join.args.get("on") else []
        for key in join.args.get("using") or []:
            test, both = _using(key.name, scope.columns, theirs, side, both)
            tests.append(test)
        has_comma |= not tests
        if kind in ("SEMI", "ANTI"):
            how = f"LEFT {kind}"
        else:
            how, scope = side or "INNER", both
        sql += f" {how} JOIN {right} ON {' AND '.join(tests) or 'true'}"
    return sql, scope


def _using(name: str, ours: Named, theirs: Named, side: str, both: Scope) -> tuple[str, Scope]:
    """The test, and the scope with one column of that name, in the left one's place."""
    left, right = pick(ours, name), pick(theirs, name)
    if not left or not right:
        raise Refusal(f"USING ({name}). Write the condition with ON")
    merged = calls.coalesced([left, right]) if side == "FULL" else right if side == "RIGHT" else left
    columns = [(own, merged if value is left else value) for own, value in both.columns if value is not right]
    return compared("=", left, right, both).sql, replace(both, columns=columns)
