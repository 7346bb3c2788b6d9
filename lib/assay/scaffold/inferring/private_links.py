"""The columns of new tables that hold what is private in another table."""

from collections.abc import Mapping, Sequence

from assay.core import personal
from assay.privacy.columns import WHOLE_TABLE
from assay.scaffold.inferring.plan import PlannedTable

Marked = Mapping[str, Sequence[str]]  # each table's private columns, as `written_in` names them


def mark_namesakes(table: PlannedTable, marked: Marked) -> None:
    """Not by a name that means something else in each table, as `id` and `name` do."""
    for other, names in marked.items():
        own = {name for name in names if name != "id" and not personal.kind_of_name(name, other)}
        for column in (column for column in table.columns if column.name in own):
            table.private.setdefault(column.name, "as in another table")


def mark_references(tables: Sequence[PlannedTable], marked: Marked) -> None:
    """A value that refers to no row would be shown as the failure of its check."""
    by_name = {table.name: table for table in tables}

    def is_private(table: str, column: str) -> bool:
        if table in by_name:
            return column in by_name[table].private
        return not {column.lower(), *WHOLE_TABLE}.isdisjoint(marked.get(table.lower(), ()))

    links = [
        (table, check.arguments[0], check.options)
        for table in tables
        for check in table.checks
        if check.name == "relationships" and check.arguments[0] in [column.name for column in table.columns]
    ]
    while found := [(t, c) for t, c, to in links if c not in t.private and is_private(to["to"], to["field"])]:
        for table, column in found:
            table.private[column] = "it refers to a private column"
