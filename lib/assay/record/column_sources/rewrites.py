"""Rewriting a query into one with the same column sources, in the forms that sqlglot follows rightly."""

from collections.abc import Callable, Sequence
from itertools import count

from sqlglot import exp
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.resolver import Resolver
from sqlglot.optimizer.scope import traverse_scope
from sqlglot.schema import MappingSchema

from assay.record.column_sources.calls import expanded
from assay.record.column_sources.inputs import Untraceable
from assay.record.column_sources.parsing import COMPUTED, DUCKDB, EITHER, GAP, NOTE, PIVOT, called, mark
from assay.record.replay import Macros

REST = "<rest>"  # starts the name of a column that stands for any number of unknown ones
SEVERAL = "an expression expands to several columns"
_ONLY_FILTER = ("where", "group", "having", "qualify", "order", "distinct", "limit", "sample")
_numbers = count()

# For a name in FROM, the table's whole name and its columns. It raises `Untraceable` if they are unknown.
Find = Callable[[tuple[str, ...]], tuple[str, Sequence[str]]]


def qualified(query: exp.Expr, find: Find, macros: Macros) -> tuple[exp.Expr, MappingSchema]:
    """The query as nested SELECTs, in which each column has its table and each table its whole name."""
    root = exp.Subquery(this=query)
    for table in [table for table in root.find_all(exp.Table, exp.Subquery) if table.args.get("joins")]:
        _without_brackets(table)
    for select in [*root.find_all(exp.Select)]:
        _keep_to_values(select)
    root.set("this", expanded(root.this, macros))
    schema = MappingSchema(dialect=DUCKDB)
    for source in [*root.find_all(exp.Table, exp.Subquery, exp.UDTF, exp.Pivot)][1:]:
        _rewrite_source(source, find, schema, macros)
    if is_open := bool(reasons(root)):  # then no name or place is certain unless it is spelt out
        for named in [*root.find_all(exp.CTE, exp.Subquery, exp.Lateral)]:
            rows = named.this.unnest()
            if named.alias_column_names and (reasons(rows) or rows.is_star):
                named.args["alias"].set("columns", None)
                rows.replace(_unknown(reasons(root), named))
    for written in root.find_all(exp.Coalesce):
        written.meta["written"] = True
    query, is_renamed = root.this.unnest(), True
    while is_renamed:
        query = qualify(
            query,
            DUCKDB,
            schema=schema,
            expand_alias_refs=not is_open,
            allow_partial_qualification=True,
            validate_qualify_columns=False,
            quote_identifiers=False,
        )
        is_renamed = bool([*filter(_renames_repeats, query.find_all(exp.Select))])
    return _after_qualifying(query, schema), schema


def _renames_repeats(select: exp.Select) -> bool:
    """Call a second `x` `x_1`, as DuckDB does. sqlglot expands no * over two columns of one name."""
    names, seen = select.named_selects, set()
    for item in (item for item in select.expressions if item.alias):
        while item.alias in seen:
            item.set("alias", exp.to_identifier(f"{item.alias}_1"))
        seen.add(item.alias)
    return names != select.named_selects


def reasons(tree: exp.Expr) -> str:
    """Why a tree has columns that are not known."""
    rests = (alias for alias in tree.find_all(exp.Alias) if alias.alias.startswith(REST))
    return "; ".join(sorted({r.this.expressions[0].name for r in rests if called(r.this) == GAP}))


def _rest(reason: str) -> exp.Expr:
    return _named(mark(GAP, reason), f"{REST}{next(_numbers)}")


def _named(value: exp.Expr, name: str) -> exp.Expr:
    return exp.Alias(this=value, alias=exp.to_identifier(name))


def _unknown(reason: str, source: exp.Expr) -> exp.Select:
    """All that is known of its columns is that it has those on which it may be joined."""
    joins = select.args.get("joins") or [] if (select := source.parent_select) else []
    shared = {name.name.lower() for join in joins for name in join.args.get("using") or []}
    return exp.Select(expressions=[_rest(reason), *(_named(mark(GAP, reason), name) for name in shared)])


def _without_brackets(table: exp.Expr) -> None:
    """Give a SELECT the joins that hang on its first table, as they do in `FROM (a JOIN b)`."""
    joins, brackets = table.args.pop("joins"), table.parent
    if isinstance(brackets, exp.Subquery) and isinstance(brackets.parent, exp.From) and not brackets.alias:
        brackets.replace(table)
    elif not isinstance(brackets, exp.From):
        table.replace(exp.Select(expressions=[exp.Star()])).set("from_", exp.From(this=table))
    if select := table.parent_select:
        select.set("joins", [*joins, *(select.args.get("joins") or [])])


def _keep_to_values(select: exp.Select) -> None:
    """Drop what only picks rows, and put each named window where it is used."""
    for clause in _ONLY_FILTER:
        select.set(clause, None)
    for join in [*(select.args.get("joins") or [])]:
        join.set("on", None)
        if join.kind in ("SEMI", "ANTI"):
            join.pop()
    named = {window.name.lower(): window for window in select.args.get("windows") or []}
    select.set("windows", None)
    for window in [w for item in select.expressions for w in item.find_all(exp.Window)]:
        base, unused = window, dict(named)
        while base := unused.pop(base.alias.lower(), None):
            for key in filter(None, [*base.args.get("partition_by", []), base.args.get("order")]):
                window.append("partition_by", key.copy())
    for item in [*select.expressions]:
        if reason := _expands(item):
            item.replace(_rest(reason))


def _expands(item: exp.Expr) -> str | None:
    """Why it is open how many columns an item of a SELECT makes."""
    for node in item.walk(prune=lambda node: isinstance(node, exp.Query)):
        if isinstance(node, exp.Columns) and not node.args.get("unpack"):
            return "COLUMNS() picks its columns as it runs"
        if isinstance(node, exp.Star) and (node.args.get("ilike") or isinstance(node.parent, exp.Predicate)):
            return "a * with a pattern picks its columns as it runs"
        if isinstance(node, exp.Explode) and node.expressions:
            return "a recursive UNNEST makes its columns as it runs"
    if isinstance(item, exp.Column | exp.Dot) and item.is_star and (select := item.parent_select):
        tables = {
            source.alias_or_name.lower()
            for source in select.find_all(exp.Table, exp.TableAlias, exp.Subquery)
        }
        if item.text("table").lower() not in tables - {""}:
            return "struct.* makes its columns as it runs"
    return None


def _rewrite_source(source: exp.Expr, find: Find, schema: MappingSchema, macros: Macros) -> None:
    """Make what gives rows a table that the schema knows, or a SELECT."""
    is_in_from = isinstance(source.parent, exp.From | exp.Join) or isinstance(source, exp.Table)
    function = source.this if isinstance(source, exp.Table | exp.Lateral) else source
    alias = source.args.get("alias") or exp.TableAlias()
    if not alias.name:
        is_named = isinstance(function, exp.Identifier)
        alias.set("this", function.copy() if is_named else exp.to_identifier(f"<source>{next(_numbers)}"))
    try:
        if source.args.get("pivots") or (isinstance(source, exp.Pivot) and source.arg_key != "pivots"):
            raise Untraceable(PIVOT)
        if isinstance(function, exp.Identifier):
            if not _is_cte(source):
                name, columns = find(tuple(part.name.lower() for part in source.parts))  # type: ignore[attr-defined]
                source.set("this", exp.to_identifier(name, quoted=True))
                for key, value in {"db": None, "catalog": None, "alias": alias}.items():
                    source.set(key, value)
                types = {exp.to_identifier(c, quoted=True).sql(DUCKDB): "UNKNOWN" for c in columns}
                schema.add_table(exp.Table(this=source.this.copy()), types)
            return
        if isinstance(source, exp.Subquery) and isinstance(source.parent, exp.Join):  # LATERAL is implied
            source.set("alias", None)
            source.replace(exp.Lateral(alias=alias)).set("this", source)
        if isinstance(function, exp.Subquery | exp.Pivot) or isinstance(source.parent, exp.Lateral):
            return
        if not is_in_from and not isinstance(source, exp.Values):
            return
        rows = exp.Select(expressions=_generated(source, function, macros))
    except Untraceable as reason:
        rows = _unknown(str(reason), source)
        alias.set("columns", None)
    if is_in_from:
        for name, item in zip(alias.columns, rows.expressions, strict=False):
            item.set("alias", name)
        alias.set("columns", None)
        source.replace(exp.Lateral(this=exp.Subquery(this=rows), alias=alias))
    else:
        source.replace(rows)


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


def _generated(source: exp.Expr, function: exp.Expr, macros: Macros) -> list[exp.Expr]:
    """The columns of VALUES, UNNEST or a series."""
    if isinstance(function, exp.Values):
        columns = zip(*(row.expressions for row in function.expressions), strict=True)
        return [_named(mark(EITHER, *values), f"col{place}") for place, values in enumerate(columns)]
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
        return [_named(value, name), _named(mark(COMPUTED, value.copy()), counter)]
    return [_named(value, name)]


def _after_qualifying(query: exp.Expr, schema: MappingSchema) -> exp.Expr:
    root = exp.Paren(this=query)
    for scope in traverse_scope(query):
        for row in [*scope.find_all(exp.TableColumn)]:  # a table's name, which stands for its whole row
            names = Resolver(scope, schema).get_source_columns(row.name)
            fields = [
                exp.PropertyEQ(this=exp.to_identifier(n), expression=exp.column(n, row.name)) for n in names
            ]
            row.replace(exp.Struct(expressions=fields))
    for node in reversed(
        [*root.find_all(exp.Coalesce, exp.Lateral, exp.Select, exp.SetOperation, bfs=False)]
    ):
        if isinstance(node, exp.Coalesce) and not node.meta.get("written"):
            node.replace(_joined(node))
        elif isinstance(node, exp.Lateral):
            alias = node.args.get("alias") or node.this.args["alias"]
            for item, name in zip(node.this.unnest().selects, alias.columns, strict=False):
                item.set("alias", name)
            node.replace(exp.Subquery(this=node.this.unnest(), alias=exp.TableAlias(this=alias.this)))
        elif isinstance(node, exp.Select):
            for star in [item for item in node.expressions if item.is_star and not item.alias]:
                star.replace(_rest("a * stands for columns that are not known"))
        elif isinstance(node, exp.SetOperation) and not _is_continued(node):
            node.replace(_side_by_side(node))
    return root.this


def _joined(shared: exp.Coalesce) -> exp.Expr:
    """sqlglot takes a column of USING from every side, which is so only in a full join."""
    select = shared.parent_select
    sides = {join.alias_or_name: join.side for join in (select.find_all(exp.Join) if select else ())}
    columns = [shared.this]
    for column in shared.expressions:
        columns = {"RIGHT": [column], "FULL": [*columns, column]}.get(sides[column.table], columns)
    return mark(EITHER, *columns)


def _is_continued(operation: exp.Expr) -> bool:
    return isinstance(operation.parent, exp.SetOperation) and operation.arg_key == "this"


def _side_by_side(last: exp.SetOperation) -> exp.Select:
    """A chain of set operations as one SELECT from its branches. sqlglot would pair all by position."""
    chain = [last]
    while isinstance(chain[0].this, exp.SetOperation):
        chain.insert(0, chain[0].this)
    first, columns = _branch(chain[0].this)
    branches, merged = [first], [(name, [column]) for name, column in columns]
    for operation in (each for each in chain if not isinstance(each, exp.Except)):  # which only filters
        branch, columns = _branch(operation.expression)
        branches.append(branch)
        rests = [column for name, column in columns if name.startswith(REST)]
        earlier = [column for name, values in merged if name.startswith(REST) for column in values]
        if operation.args.get("by_name"):
            unmatched = dict(columns)
            for name, values in merged:
                values += [unmatched.pop(name)] if name in unmatched else rests
            merged += [(name, [column, *earlier]) for name, column in unmatched.items()]
        elif rests or earlier or len(columns) != len(merged):
            for _, values in merged:
                values += [*rests, *earlier] or [mark(GAP, SEVERAL)]
        else:
            for (_, values), (_, column) in zip(merged, columns, strict=True):
                values.append(column)
    return exp.Select(
        expressions=[_named(mark(EITHER, *(v.copy() for v in values)), name) for name, values in merged],
        from_=exp.From(this=first),
        joins=[exp.Join(this=branch) for branch in branches[1:]],
        with_=last.args.get("with_"),
    )


def _branch(query: exp.Expr) -> tuple[exp.Expr, list[tuple[str, exp.Expr]]]:
    select, alias = query.unnest(), f"<branch>{next(_numbers)}"
    columns = [(name, exp.column(str(place), alias)) for place, name in enumerate(numbered(select))]
    return exp.Subquery(this=select, alias=exp.TableAlias(this=exp.to_identifier(alias))), [*columns]


def numbered(select: exp.Expr) -> list[str]:
    """Name each column by its place, as two may have one name. Return the names that they had."""
    names = [item.alias_or_name for item in select.expressions]
    select.set("expressions", [_named(item.unalias(), str(n)) for n, item in enumerate(select.expressions)])
    return names
