"""Functions of lists. The engines differ mostly on a NULL in a list, and on a place past its end."""

from assay.spark.sql.casts import cast
from assay.spark.sql.values import Value, each, element, fresh, let, named, nulls_last, struct, type_of


def item_at(items: str, place: Value) -> str:
    return f"try_element_at({items}, nullif(CAST({place.sql} AS INT), 0))"


def _with_item(items: Value, item: Value) -> tuple[str, str]:
    one = type_of(f"coalesce(CAST(NULL AS {element(items.type)}), {item.stand_in})")
    return cast(items, named(f"{one}[]")).sql, cast(item, one).sql


def contains(items: Value, item: Value) -> str:
    own, wanted = _with_item(items, item)
    found = f"array_position(§, {wanted}) > 0"
    return let(own, found if item.constant else f"if(size(§) = 0, false, {found})")


def position(items: Value, item: Value) -> str:
    own, wanted = _with_item(items, item)
    return f"nullif(array_position({each(own, f'§ <=> {wanted}')}, true), 0)"


def in_order(items: Value) -> str:
    item = fresh(items.sql)
    pair = struct([("rank", nulls_last(item, element(items.type))), ("item", item)])
    return f"sort_array(transform({items.sql}, {item} -> {pair})).item"


def present(items: Value) -> str:
    return each(items.sql, "§ IS NOT NULL", "filter")


def joined(items: Value, separator: Value) -> str:
    separator.known("a separator")
    joined = f"if(size(§) > 0 AND size(array_compact(§)) = 0, NULL, array_join(§, {separator.sql}))"
    return let(cast(items, named("VARCHAR[]")).sql, joined)
