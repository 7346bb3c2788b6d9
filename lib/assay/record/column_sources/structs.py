"""UNNEST makes one column of a list, and one for each field of a struct. Only the type tells which it is."""

import re
from collections.abc import Iterator
from functools import lru_cache

from sqlglot import exp
from sqlglot.optimizer.annotate_types import annotate_types
from sqlglot.schema import MappingSchema

from assay.core.sql_text import quote
from assay.record.column_sources.inputs import Untraceable
from assay.record.column_sources.marks import DESCRIBED, GAP, aliased, mark, rest
from assay.record.column_sources.parsing import Namespace, called, parse
from assay.record.column_sources.set_operations import SEVERAL
from assay.record.sqlglot_parser import DUCKDB

# Functions that never give a struct, and whose type sqlglot may not know.
_MAKES_LIST = re.compile(
    r"(list|array)_(transform|apply|filter|(reverse_)?sort|reverse|distinct|concat|append|prepend|slice|zip"
    r"|value|select|where|resize|intersect|agg)|list|sort_array|flatten|range|generate_series|enum_range"
    r"|(str_|string_|regexp_)?split(_regex|_to_array)?|string_to_array|regexp_extract_all"
    r"|(map|json)_(keys|values|entries)|json_extract(_string|_scalar|_path|_path_text)?"
)


def unnests(query: exp.Expr) -> Iterator[tuple[exp.Expr, exp.Expr]]:
    """Each item of a SELECT that is an UNNEST, with that call. Deeper in an item, it can take only a list."""
    for item in (item for select in query.find_all(exp.Select) for item in select.expressions):
        star = item.this if isinstance(item, exp.Column) else item
        for value in star.args.get("replace") or [item]:
            call = value.unalias().unnest()
            call = call.expressions[-1].unnest() if called(call) == DESCRIBED else call
            if isinstance(call, exp.Explode):
                yield item, call


def spread_columns(qualified: exp.Expr, namespace: Namespace) -> dict[int, list[exp.Expr]]:
    """By the `place` of each UNNEST that is not known to be of a list, the columns that it makes."""
    if all(_makes_list(call.this, namespace) for _, call in unnests(qualified)):
        return {}
    found = {}
    for _, call in unnests(_typed(qualified.copy(), namespace)):
        given = call.this
        if "place" in call.meta and not given.is_type("array", "list"):
            fields = given.type.expressions if given.is_type("struct") else []
            columns = [aliased(mark(GAP, SEVERAL), field.name) for field in fields]
            found[call.meta["place"]] = columns or [rest(SEVERAL)]
    return found


def _typed(query: exp.Expr, namespace: Namespace) -> exp.Expr:
    schema, types = MappingSchema(dialect=DUCKDB), dict(namespace.types)
    for table, columns in namespace.tables:
        if isinstance(columns, tuple) and types.get(table):
            typed = {
                quote(name): exp.DataType.build(
                    type_ if type_.endswith(("]", ")")) else "TEXT", DUCKDB, udt=True
                )
                for name, type_ in zip(columns, types[table], strict=True)
            }
            schema.add_table(exp.Table(this=exp.to_identifier(table, quoted=True)), typed)
    for listing in [node for node in query.walk() if _makes_list(node, namespace)]:
        listing.replace(exp.Cast(to=exp.DataType.build("ARRAY"))).set("this", listing)
    return annotate_types(query, schema, dialect=DUCKDB)


def _makes_list(node: exp.Expr, namespace: Namespace) -> bool:
    if called(node) in namespace.macros:
        return _is_list_macro(called(node), Namespace((), namespace.definitions))
    is_slice = isinstance(node, exp.Bracket) and isinstance(node.expressions[0], exp.Slice)
    return is_slice or isinstance(node, exp.DPipe) or bool(_MAKES_LIST.fullmatch(called(node)))


@lru_cache(maxsize=256)
def _is_list_macro(name: str, namespace: Namespace) -> bool:
    """Whatever its arguments are."""
    inside, bodies = namespace.without(name), [m.sql for m in namespace.definitions if m.name == name]
    try:
        query = parse(f"SELECT {', '.join(bodies)}", inside.macros)
    except Untraceable:
        return False
    return all(body.is_type("array", "list") for body in _typed(query, inside).expressions)
