"""Making each item of a FROM either a table that the schema knows, or a SELECT."""

from sqlglot import exp
from sqlglot.schema import MappingSchema

from assay.core.sql_text import quote
from assay.record.column_sources.inputs import Untraceable
from assay.record.column_sources.marks import COMPUTED, EITHER, GAP, NOTE, aliased, mark, rest, unique
from assay.record.column_sources.parsing import PIVOT, Namespace, called


def rewrite_source(source: exp.Expr, namespace: Namespace, schema: MappingSchema) -> None:
    is_in_from = isinstance(source.parent, exp.From | exp.Join) or isinstance(source, exp.Table)
    function = source.this if isinstance(source, exp.Table | exp.Lateral) else source
    alias = source.args.get("alias") or exp.TableAlias()
    if not alias.name:
        is_named = isinstance(function, exp.Identifier)
        alias.set("this", function.copy() if is_named else exp.to_identifier(unique("<source>")))
    try:
        if source.args.get("pivots") or (isinstance(source, exp.Pivot) and source.arg_key != "pivots"):
            raise Untraceable(PIVOT)
        if isinstance(function, exp.Identifier):
            if not _is_cte(source):
                _give_whole_name(source, alias, namespace, schema)
            elif alias.columns:  # sqlglot renames the columns of a subquery, but not those of a CTE
                rows = exp.Select(expressions=[exp.Star()], from_=exp.From(this=exp.Table(this=function)))
                source.replace(exp.Subquery(this=rows, alias=alias))
            return
        if isinstance(source, exp.Subquery) and isinstance(source.parent, exp.Join):  # LATERAL is implied
            source.set("alias", None)
            source.replace(exp.Lateral(alias=alias)).set("this", source)
        if isinstance(function, exp.Subquery | exp.Pivot) or isinstance(source.parent, exp.Lateral):
            return
        if not is_in_from and not isinstance(source, exp.Values):
            return
        rows = exp.Select(expressions=_generated(source, function, namespace.macros))
    except Untraceable as reason:
        rows = unknown(str(reason), source)
        alias.set("columns", None)
    if is_in_from:
        for name, item in zip(alias.columns, rows.expressions, strict=False):
            item.set("alias", name)
        alias.set("columns", None)
        source.replace(exp.Lateral(this=exp.Subquery(this=rows), alias=alias))
    else:
        source.replace(rows)


def _give_whole_name(table: exp.Expr, alias: exp.Expr, namespace: Namespace, schema: MappingSchema) -> None:
    parts = filter(None, (table.text(key).lower() for key in ("catalog", "db", "this")))
    name, columns = namespace.find(tuple(parts))
    whole = exp.to_identifier(name, quoted=True)
    for key, value in {"this": whole, "db": None, "catalog": None, "alias": alias}.items():
        table.set(key, value)
    if name not in schema.mapping:
        schema.add_table(exp.Table(this=whole.copy()), dict.fromkeys(map(quote, columns), "UNKNOWN"))


def unknown(reason: str, source: exp.Expr) -> exp.Select:
    """All that is known of its columns is that it has those on which it may be joined."""
    joins = select.args.get("joins") or [] if (select := source.parent_select) else []
    shared = {name.name.lower() for join in joins for name in join.args.get("using") or []}
    return exp.Select(expressions=[rest(reason), *(aliased(mark(GAP, reason), name) for name in shared)])


def without_brackets(table: exp.Expr) -> None:
    """Give a SELECT the joins that hang on its first table, as they do in `FROM (a JOIN b)`."""
    joins, brackets = table.args.pop("joins"), table.parent
    if isinstance(brackets, exp.Subquery) and isinstance(brackets.parent, exp.From) and not brackets.alias:
        brackets.replace(table)
    elif not isinstance(brackets, exp.From):
        table.replace(exp.Select(expressions=[exp.Star()])).set("from_", exp.From(this=table))
    if select := table.parent_select:
        select.set("joins", [*joins, *(select.args.get("joins") or [])])


def _is_cte(table: exp.Expr) -> bool:
    node = table
    while (parent := node.parent) and not table.text("db"):
        if isinstance(parent, exp.With):  # a CTE sees those before it
            visible = parent.expressions[: (node.index or 0) + bool(parent.recursive)]
        else:
            clause = parent.args.get("with_")
            visible = clause.expressions if clause and clause is not node else []
        if any(cte.alias.lower() == table.name.lower() for cte in visible):
            return True
        node = parent
    return False


def _generated(source: exp.Expr, function: exp.Expr, macros: frozenset[str]) -> list[exp.Expr]:
    """The columns of VALUES, UNNEST or a series."""
    if isinstance(function, exp.Values):
        columns = zip(*(row.expressions for row in function.expressions), strict=True)
        return [aliased(mark(EITHER, *values), f"col{place}") for place, values in enumerate(columns)]
    if isinstance(function, exp.GenerateSeries):
        name = "range" if function.args.get("is_end_exclusive") else "generate_series"
        value = mark(COMPUTED, mark(NOTE, "a generated series"), *function.iter_expressions())
    elif isinstance(function, exp.Unnest | exp.Explode):
        items, *options = filter(None, [function.this, *function.expressions])
        if options:
            raise Untraceable("a recursive UNNEST makes its columns as it runs")
        name, value = "unnest", exp.Explode(this=items)
    else:
        kind = "macro" if called(function) in macros else "function"
        raise Untraceable(f"it is read from the table {kind} {called(function)}()")
    if offset := function.args.get("offset") or source.args.get("ordinality"):
        counter = offset.name if isinstance(offset, exp.Expr) else "ordinality"
        return [aliased(value, name), aliased(mark(COMPUTED, value.copy()), counter)]
    return [aliased(value, name)]
