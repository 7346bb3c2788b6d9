"""Rewriting a query into one with the same column sources, in the forms that sqlglot follows rightly."""

from itertools import dropwhile
from typing import NamedTuple

from sqlglot import exp
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.resolver import Resolver
from sqlglot.optimizer.scope import Scope, traverse_scope
from sqlglot.schema import MappingSchema
from sqlglot.transforms import eliminate_window_clause

from assay.record.column_sources.expressions import bound_to
from assay.record.column_sources.from_items import rewrite_source, unknown, without_brackets
from assay.record.column_sources.marks import EITHER, GAP, REST, aliased, mark, name_of, reasons, rest, unique
from assay.record.column_sources.parsing import Namespace, called
from assay.record.column_sources.set_operations import SEVERAL, is_continued, numbered, side_by_side
from assay.record.column_sources.structs import spread_columns, unnests
from assay.record.layer_record import LAYERS
from assay.record.sqlglot_parser import DUCKDB

_ONLY_FILTER = ("where", "group", "having", "qualify", "order", "distinct", "limit", "sample")
_SCHEMAS = {"main", "memory", "temp", "system", *LAYERS}
_MOST_ROUNDS = 5  # one for each level of * over columns of one name


class Qualified(NamedTuple):
    """A query as nested SELECTs, in which each column has its table and each table its whole name."""

    names: list[str]  # that its columns had; they are now called by their places
    scopes: dict[str, Scope]  # its own under "", and that of each recursive CTE
    schema: MappingSchema
    unknown: str  # why some of the columns in it are not known


def qualified(query: exp.Expr, namespace: Namespace) -> Qualified:
    for place, each in enumerate(calls := [*query.find_all(exp.Explode)]):
        each.meta["place"] = place
    written = query.copy() if calls else query
    query, schema = _with_tables(query, namespace)
    if spread := calls and spread_columns(query, namespace):
        for item, call in [*unnests(written)]:
            if columns := spread.get(call.meta["place"]):
                item.replace(rest(SEVERAL) if item.is_star else columns)
        query, schema = _with_tables(written, namespace)
    query = _as_selects(query)
    why_unknown, names = reasons(query), [name.lower() for name in numbered(query)]
    return Qualified(names, _scopes(query, schema), schema, why_unknown)


def _with_tables(query: exp.Expr, namespace: Namespace) -> tuple[exp.Expr, MappingSchema]:
    root, schema, nodes = exp.Subquery(this=query), MappingSchema(dialect=DUCKDB), []
    for node in query.walk():  # it does not enter what is dropped on the way
        if isinstance(node, exp.Select):
            _keep_to_values(node)
        nodes.append(node)
    for node in reversed(nodes):
        if isinstance(node, exp.Coalesce):
            node.meta["written"] = True
        elif isinstance(node, exp.Dot) and called(node.expression):
            node.replace(_plain_call(node))
        elif isinstance(node, exp.Table | exp.Subquery) and node.args.get("joins"):
            without_brackets(node)
    for source in [*root.find_all(exp.Table, exp.Subquery, exp.UDTF, exp.Pivot)][1:]:
        rewrite_source(source, namespace, schema)
    if is_open := bool(reasons(root)):  # then no name or place is certain unless it is spelt out
        for named in [*root.find_all(exp.CTE, exp.Subquery, exp.Lateral)]:
            rows = named.this.unnest()
            if named.alias_column_names and (reasons(rows) or rows.is_star):
                named.args["alias"].set("columns", None)
                rows.replace(unknown(reasons(root), named))
    query = root.this.unnest()
    for _ in range(_MOST_ROUNDS):
        query = qualify(
            query,
            DUCKDB,
            schema=schema,
            expand_alias_refs=not is_open,
            allow_partial_qualification=True,
            validate_qualify_columns=False,
            quote_identifiers=False,
        )
        if not [*filter(_renames_repeats, query.find_all(exp.Select))]:
            break
    return query, schema


def _renames_repeats(select: exp.Select) -> bool:
    """Call a second `x` `x_1`, as DuckDB does. sqlglot expands no * over two columns of one name."""
    names, seen = select.named_selects, set()
    for item in (item for item in select.expressions if item.alias):
        while item.alias in seen:
            item.set("alias", exp.to_identifier(f"{item.alias}_1"))
        seen.add(item.alias)
    return names != select.named_selects


def _keep_to_values(select: exp.Select) -> None:
    """Drop what only picks rows, and put each named window where it is used."""
    for clause in _ONLY_FILTER:
        select.set(clause, None)
    for join in [*(select.args.get("joins") or [])]:
        join.set("on", None)
        if join.kind in ("SEMI", "ANTI"):
            join.pop()
    eliminate_window_clause(select)
    _spell_out_aliases(select)
    for item in [*select.expressions]:
        if reason := _expands(item):
            item.replace(rest(reason))
        elif item.output_name and not item.is_star and not name_of(item):
            item.replace(aliased(item.copy(), unique("<unnamed>")))


def _spell_out_aliases(select: exp.Select) -> None:
    """DuckDB's `alias.x` is the item called `x`, unless a table is called `alias`."""
    items = {item.alias.lower(): item for item in select.expressions if item.alias}
    named = [column for column in select.find_all(exp.Column, bfs=False) if column.table.lower() == "alias"]
    tables = (table.alias_or_name.lower() for table in select.find_all(exp.Table, exp.Subquery))
    for column in named if named and "alias" not in tables else ():
        if column.parent_select is select and (meant := items.get(column.name.lower())):
            value = exp.paren(meant.this)
            column.replace(aliased(value, column.name) if column.parent is select else value)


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


def _plain_call(method: exp.Dot) -> exp.Expr:
    """`x.f(y)` as `f(x, y)`. sqlglot has made bare names of the columns before the dot."""
    call = method.expression
    arguments = call.expressions if isinstance(call, exp.Anonymous) else [*call.iter_expressions()]
    parts = [*method.this.walk()]
    is_schema = all(isinstance(p, exp.Dot | exp.Identifier) and p.name.lower() in _SCHEMAS for p in parts)
    if not is_schema:
        for name in [name for name in parts if _is_column(name)]:
            while isinstance(name.parent, exp.Dot) and isinstance(name.parent.expression, exp.Identifier):
                name = name.parent
            name.replace(exp.to_column(name.sql(DUCKDB), dialect=DUCKDB))
        arguments = [method.this, *arguments]
    return exp.Anonymous(this=called(call), expressions=arguments)


def _is_column(name: exp.Expr) -> bool:
    """Whether it is a bare name that is neither a label nor a lambda's parameter."""
    labelled = (exp.Column, exp.Table, exp.TableAlias, exp.ColumnDef, exp.DataType, exp.Join)
    if not isinstance(name, exp.Identifier) or isinstance(name.parent, labelled) or name.arg_key == "alias":
        return False
    is_key = isinstance(name.parent, exp.PropertyEQ | exp.Kwarg) and name.arg_key == "this"
    is_field = isinstance(name.parent, exp.Dot) and name.arg_key == "expression"
    is_parameter = isinstance(name.parent, exp.Lambda) and name.arg_key == "expressions"
    return not (is_key or is_field or is_parameter or bound_to(name))


def _as_selects(query: exp.Expr) -> exp.Expr:
    root = exp.Paren(this=query)
    nodes = [*root.find_all(exp.Coalesce, exp.Lateral, exp.Select, exp.SetOperation, bfs=False)]
    for node in reversed(nodes):
        if isinstance(node, exp.Coalesce) and not node.meta.get("written"):
            node.replace(_joined(node))
        elif isinstance(node, exp.Lateral):
            alias = node.args.get("alias") or node.this.args["alias"]
            for item, name in zip(node.this.unnest().selects, alias.columns, strict=False):
                item.set("alias", name)
            node.replace(exp.Subquery(this=node.this.unnest(), alias=exp.TableAlias(this=alias.this)))
        elif isinstance(node, exp.Select):
            for star in [item for item in node.expressions if item.is_star and not item.alias]:
                star.replace(rest("a * stands for columns that are not known"))
            if node is not root.this:
                _doubt_names(node)
        elif isinstance(node, exp.SetOperation) and not is_continued(node):
            node.replace(side_by_side(node))
    return root.this


def _doubt_names(select: exp.Select) -> None:
    """Of two columns with one name the first keeps it, and that may be one that is not known."""
    items = dropwhile(lambda item: not item.alias.startswith(REST), select.expressions)
    for item in (item for item in items if item.alias and not item.alias.startswith(REST)):
        item.set("this", mark(EITHER, item.this, mark(GAP, reasons(select) or SEVERAL)))


def _joined(shared: exp.Coalesce) -> exp.Expr:
    """sqlglot takes a column of USING from every side, which is so only in a full join."""
    select = shared.parent_select
    assert select
    sides = {join.alias_or_name: join.side for join in select.args.get("joins") or []}
    columns = [shared.this]
    for column in shared.expressions:
        columns = {"RIGHT": [column], "FULL": [*columns, column]}.get(sides[column.table], columns)
    return mark(EITHER, *columns)


def _scopes(query: exp.Expr, schema: MappingSchema) -> dict[str, Scope]:
    scopes = traverse_scope(query)
    found = {"": scopes[-1]}
    for scope in reversed(scopes):  # or `lineage` would lose a column of an enclosing query
        scope.sources = {**(scope.parent.sources if scope.parent else {}), **scope.sources}
        for row in scope.table_columns:  # a table's name, which stands for its whole row
            names = Resolver(scope, schema).get_source_columns(row.name)
            fields = [
                exp.PropertyEQ(this=exp.to_identifier(n), expression=exp.column(n, row.name)) for n in names
            ]
            row.replace(exp.Struct(expressions=fields))
        cte = scope.expression.parent
        if isinstance(cte, exp.CTE) and cte.parent and cte.parent.args.get("recursive"):
            found[cte.alias] = scope
    return found
