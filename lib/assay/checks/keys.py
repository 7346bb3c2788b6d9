"""Checks of keys and of the references between them."""

from collections.abc import Sequence
from typing import Any

from assay.checks import duplicate_keys
from assay.checks.columns import Column, Each
from assay.checks.custom import define
from assay.checks.model import QueryRule, RowRule, Rule, several
from assay.checks.subject import Subject, listed, numbered, unrounded
from assay.core import database
from assay.core.errors import AssayError

Columns = Column | Sequence[Column]


def _columns(table: Subject, columns: Columns) -> list[str]:
    if not several(columns):
        raise AssayError("Give at least one column.")
    return [table.column(column) for column in several(columns)]


def _present(values: Sequence[str]) -> str:
    return " AND ".join(f"{value} IS NOT NULL" for value in values)


def _packed(values: Sequence[str]) -> str:
    """Several values as one struct, which hashes as one key even if a part is NULL."""
    fields = listed(*(f"'k{number}': {value}" for number, value in enumerate(values)))
    return values[0] if len(values) == 1 else f"{{{fields}}}"


def _no_repeats(table: Subject, columns: Columns, skip_null: bool) -> Rule:
    key = _columns(table, columns)
    names = [f"_key{number}" for number in range(len(key))]
    counts = "_key0 IS NOT NULL" if skip_null else "TRUE"
    is_of_whole_columns = (
        all(isinstance(c, str) for c in several(columns)) and not table.where and not table.groups
    )

    def if_all_differ() -> str | None:
        rows = f"{table.rows} WHERE {key[0]} IS NOT NULL" if skip_null else table.rows
        query = f"SELECT count(*), (SELECT count(*) FROM {table.rows}) FROM {rows}"
        examined, total = database.one(table.con, query)
        shared = duplicate_keys.shared_hashes(table.con, listed(*key), rows, examined)
        if shared is None or len(shared):
            return None
        return f"SELECT {examined} AS examined, 0 AS failed, {total - examined} AS skipped, NULL AS note"

    return QueryRule(
        f"SELECT {listed(*table.key_names, f'sum(CASE WHEN {counts} THEN _rows END) AS examined')},"
        f" sum(CASE WHEN {counts} AND _rows > 1 THEN _rows END) AS failed,"
        f" sum(CASE WHEN NOT ({counts}) THEN _rows END) AS skipped, NULL AS note"
        f" FROM (SELECT {listed(*table.keys, *numbered('_key', key))}, count(*) AS _rows"
        f" FROM {table.rows} GROUP BY {listed(*table.key_names, *names)}){table.by_group}",
        table.rows_of_groups([*table.groups, *key], f"count({key[0] if skip_null else '*'}) > 1"),
        key=tuple(table.used) if is_of_whole_columns else (),
        # It reads the rows several times, which a view may make costly.
        shortcut=if_all_differ if table.relation.is_table and not table.groups else None,
    )


@define
def unique(table: Subject, column_name: Columns) -> Rule:
    """No value occurs twice. With `each(…)`, no element occurs twice within its list."""
    if isinstance(column_name, Each):
        elements = table.elements(column_name)
        return RowRule(f"list_unique({elements}) = nullif(list_count({elements}), 0)")
    return _no_repeats(table, column_name, skip_null=len(several(column_name)) == 1)


@define
def unique_combination_of_columns(
    table: Subject, combination_of_columns: Columns, quote_columns: bool = True
) -> Rule:
    """No combination occurs twice, and NULL is a value in it. Names are always quoted."""
    return _no_repeats(table, combination_of_columns, skip_null=False)


def _references(table: Subject, columns: Columns, parent: Subject, field: Columns | None) -> str:
    own = several(columns)
    if field is None:
        field = [column.field or column.column if isinstance(column, Each) else column for column in own]
    target = _columns(parent, field)
    if len(own) != len(target):
        raise AssayError(f"The key has {len(own)} columns here and {len(target)} in {parent.label}.")
    is_of_list = len(own) == 1 and isinstance(own[0], Each)
    key = [] if is_of_list else _columns(table, own)
    for place, (ours, theirs) in enumerate(zip(own, several(field), strict=True) if key else ()):
        key[place], target[place] = unrounded(
            key[place], target[place], table.type_of(ours), parent.type_of(theirs)
        )
    keys = f"SELECT {_packed(target)} FROM {parent.rows} WHERE {_present(target)}"
    table.catalog.types(f"({keys})")  # alone first, so that it cannot borrow a column of the child
    if is_of_list:
        # A lambda cannot hold a subquery, so find the few lists with an orphan and look each row up in them.
        elements = table.elements(own[0])
        broken = (
            f"SELECT _list FROM (SELECT {elements} AS _list, unnest({elements}) AS _value FROM {table.rows})"
            f" WHERE _value IS NOT NULL AND _value NOT IN ({keys})"
        )
        return f"CASE WHEN list_count({elements}) > 0 THEN {elements} NOT IN ({broken}) END"
    return f"CASE WHEN {_present(key)} THEN {_packed(key)} IN ({keys}) END"


@define(named_by=["column_name", "to"])
def relationships(table: Subject, column_name: Columns, to: Any, field: Columns | None = None) -> Rule:
    """Every value is in column `field` of table `to`; by default, in the column of the same name."""
    return RowRule(_references(table, column_name, table.other(to), field))


@define(named_by=["column_name", "to"])
def relationships_where(
    table: Subject,
    column_name: Columns,
    to: Any,
    field: Columns | None = None,
    from_condition: str | None = None,
    to_condition: str | None = None,
) -> Rule:
    """`relationships` between the rows that meet a condition on each side. The other rows are skipped."""
    holds = _references(table, column_name, table.other(to, to_condition), field)
    return RowRule(f"CASE WHEN {table.sql(from_condition)} THEN {holds} END" if from_condition else holds)


@define
def acyclic(table: Subject, column_name: Column, field: Column) -> Rule:
    """Following `column_name` to the row with that `field`, again and again, never comes back."""
    own, parent = table.column(field), table.column(column_name)
    start, end = _packed([*table.groups, own]), _packed([*table.groups, parent])
    # Each round drops the links at either end of a chain. What is left when a round drops nothing is loops.
    loops = (
        "WITH RECURSIVE _links(_start, _end, _now, _before) AS ("
        f"SELECT {start}, {end}, CAST(-1 AS BIGINT), CAST(-2 AS BIGINT) FROM {table.rows}"
        f" WHERE {_present([own, parent])}"
        " UNION ALL SELECT _start, _end, count(*) OVER (), _now FROM _links WHERE _now <> _before"
        " AND _end IN (SELECT _start FROM _links) AND _start IN (SELECT _end FROM _links))"
        f" SELECT {_packed(['_start', '_end'])} FROM _links WHERE _now = _before"
    )
    return RowRule(f"CASE WHEN {_present([own, parent])} THEN {_packed([start, end])} NOT IN ({loops}) END")
