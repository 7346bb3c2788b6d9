"""Rewriting a query into one with the same column sources, in the forms that sqlglot follows rightly."""

from sqlglot import exp
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.resolver import Resolver
from sqlglot.optimizer.scope import traverse_scope
from sqlglot.schema import MappingSchema

from assay.record.column_sources.calls import expanded
from assay.record.column_sources.from_items import Find, rewrite_source, unknown, without_brackets
from assay.record.column_sources.marks import EITHER, mark, reasons, rest
from assay.record.column_sources.parsing import DUCKDB
from assay.record.column_sources.set_operations import is_continued, side_by_side
from assay.record.replay import Macros

_ONLY_FILTER = ("where", "group", "having", "qualify", "order", "distinct", "limit", "sample")
_MOST_ROUNDS = 5  # one for each level of * over columns of one name


def qualified(query: exp.Expr, find: Find, macros: Macros) -> tuple[exp.Expr, MappingSchema]:
    """The query as nested SELECTs, in which each column has its table and each table its whole name."""
    root = exp.Subquery(this=query)
    for node in [*root.find_all(exp.Select, exp.Table, exp.Subquery)][::-1]:
        if isinstance(node, exp.Select):
            _keep_to_values(node)
        elif node.args.get("joins"):
            without_brackets(node)
    root.set("this", expanded(root.this, macros))
    schema = MappingSchema(dialect=DUCKDB)
    for source in [*root.find_all(exp.Table, exp.Subquery, exp.UDTF, exp.Pivot)][1:]:
        rewrite_source(source, find, schema, macros)
    if is_open := bool(reasons(root)):  # then no name or place is certain unless it is spelt out
        for named in [*root.find_all(exp.CTE, exp.Subquery, exp.Lateral)]:
            rows = named.this.unnest()
            if named.alias_column_names and (reasons(rows) or rows.is_star):
                named.args["alias"].set("columns", None)
                rows.replace(unknown(reasons(root), named))
    for written in root.find_all(exp.Coalesce):
        written.meta["written"] = True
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
    return _after_qualifying(query, schema), schema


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
    named = {window.name.lower(): window for window in select.args.get("windows") or []}
    select.set("windows", None)
    for window in [*select.find_all(exp.Window)] if named else []:
        base, unused = window, dict(named)
        while base := unused.pop(base.alias.lower(), None):
            for key in filter(None, [*base.args.get("partition_by", []), base.args.get("order")]):
                window.append("partition_by", key.copy())
    for item in [*select.expressions]:
        if reason := _expands(item):
            item.replace(rest(reason))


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


def _after_qualifying(query: exp.Expr, schema: MappingSchema) -> exp.Expr:
    root = exp.Paren(this=query)
    nodes = [
        *root.find_all(exp.TableColumn, exp.Coalesce, exp.Lateral, exp.Select, exp.SetOperation, bfs=False)
    ]
    for scope in traverse_scope(query) if any(isinstance(node, exp.TableColumn) for node in nodes) else ():
        for row in [*scope.find_all(exp.TableColumn)]:  # a table's name, which stands for its whole row
            names = Resolver(scope, schema).get_source_columns(row.name)
            fields = [
                exp.PropertyEQ(this=exp.to_identifier(n), expression=exp.column(n, row.name)) for n in names
            ]
            row.replace(exp.Struct(expressions=fields))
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
        elif isinstance(node, exp.SetOperation) and not is_continued(node):
            node.replace(side_by_side(node))
    return root.this


def _joined(shared: exp.Coalesce) -> exp.Expr:
    """sqlglot takes a column of USING from every side, which is so only in a full join."""
    select = shared.parent_select
    sides = {join.alias_or_name: join.side for join in (select.find_all(exp.Join) if select else ())}
    columns = [shared.this]
    for column in shared.expressions:
        columns = {"RIGHT": [column], "FULL": [*columns, column]}.get(sides[column.table], columns)
    return mark(EITHER, *columns)
