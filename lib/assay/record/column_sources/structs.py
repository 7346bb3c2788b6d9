"""UNNEST makes one column of a list, and one for each field of a struct. Only the type tells which it is."""

import re
from collections.abc import Iterator

from sqlglot import exp
from sqlglot.optimizer.annotate_types import annotate_types
from sqlglot.schema import MappingSchema

from assay.core.sql_text import quote
from assay.record.column_sources.marks import DESCRIBED, GAP, aliased, mark, rest
from assay.record.column_sources.parsing import Namespace, called
from assay.record.column_sources.set_operations import SEVERAL
from assay.record.sqlglot_parser import DUCKDB

_MAKE_STRUCTS = ("struct", "row", "json_transform", "from_json", "regexp_extract", GAP)
# Functions whose type sqlglot may not know.
_MAKES_LIST = re.compile(
    r"(list|array)_(transform|apply|filter|sort|reverse|distinct|concat|append|prepend|slice|zip|value)"
    r"|sort_array|flatten|range|generate_s|.*split|regexp_extract_all|(map|json)_(keys|values|entries)"
)


def unnests(query: exp.Expr) -> Iterator[tuple[exp.Expr, exp.Expr]]:
    """Each item of a SELECT that is an UNNEST, with that call. Deeper in an item, it can take only a list."""
    for item in (item for select in query.find_all(exp.Select) for item in select.expressions):
        call = item.unalias().unnest()
        call = call.expressions[-1].unnest() if called(call) == DESCRIBED else call
        if isinstance(call, exp.Explode):
            yield item, call


def spread_columns(qualified: exp.Expr, namespace: Namespace) -> dict[int, list[exp.Expr]]:
    """By the `place` of each UNNEST that may be of a struct, the columns that it makes."""
    types = dict(namespace.types)
    has_structs = any("STRUCT" in type_ for each in types.values() for type_ in each)
    if not has_structs and not any(map(_may_make_struct, qualified.walk())):
        return {}
    schema = MappingSchema(dialect=DUCKDB)
    for table, columns in namespace.tables:
        if isinstance(columns, tuple) and types.get(table):
            typed = {
                quote(name): exp.DataType.build(
                    type_ if type_.endswith(("]", ")")) else "TEXT", DUCKDB, udt=True
                )
                for name, type_ in zip(columns, types[table], strict=True)
            }
            schema.add_table(exp.Table(this=exp.to_identifier(table, quoted=True)), typed)
    found, query = {}, qualified.copy()
    for listing in [node for node in query.find_all(exp.Func) if _MAKES_LIST.match(called(node))]:
        listing.replace(exp.Cast(to=exp.DataType.build("ARRAY"))).set("this", listing)
    for _, call in unnests(annotate_types(query, schema, dialect=DUCKDB)):
        given = call.this
        if "place" not in call.meta or given.is_type("array", "list"):
            continue
        if given.is_type("struct") and given.type.expressions:
            found[call.meta["place"]] = [aliased(mark(GAP, SEVERAL), f.name) for f in given.type.expressions]
        elif given.is_type("struct", "unknown"):
            found[call.meta["place"]] = [rest(SEVERAL)]
    return found


def _may_make_struct(node: exp.Expr) -> bool:
    is_cast = isinstance(node, exp.DataType) and node.is_type("struct", exp.DType.USERDEFINED)
    return is_cast or called(node).startswith(_MAKE_STRUCTS) or isinstance(node, exp.TableColumn)
