"""Finding the key that a column refers to. Its name must point there, and all its values be there."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from assay.checks.catalog import Relation
from assay.core import database
from assay.core.database import Connection
from assay.core.sql_text import quote
from assay.profiling import naming
from assay.profiling.columns import columns_of
from assay.profiling.facts import Facts
from assay.profiling.keys import is_unique


class ReferredKey(NamedTuple):
    table: Relation
    column: str
    is_text: bool
    place: int
    width: int
    is_uuid: bool


@dataclass
class Seen:
    """What is known of the tables so far. Otherwise each of them would ask about all the others again."""

    _keys: dict[Relation, list[ReferredKey]] = field(default_factory=dict)
    _rows: dict[Relation, int] = field(default_factory=dict)

    def keys(self, con: Connection, table: Relation) -> list[ReferredKey]:
        """The columns that may be referred to. The table is not read."""
        if table not in self._keys:
            columns = columns_of(con, table.sql)
            self._keys[table] = [
                ReferredKey(
                    table, each.name, each.kind == "text", place, len(columns), each.type.id == "uuid"
                )
                for place, each in enumerate(columns)
                if (each.kind == "text" or each.is_integer)
                and (place == 0 or naming.is_identifier(each.name))
            ]
        return self._keys[table]

    def rows(self, con: Connection, table: Relation) -> int:
        if table not in self._rows:
            self._rows[table] = database.one(con, f"SELECT count(*) FROM {table.sql}")[0]
        return self._rows[table]


def referred_to(
    con: Connection,
    table: Relation,
    name: str,
    values: str,
    column: Facts,
    among: Sequence[Relation],
    seen: Seen,
) -> ReferredKey | None:
    """`values` is a query for the column's values, and `column` has their figures."""
    is_text = column.kind == "text"
    if not (is_text or column.column.is_integer) or not column.distinct:
        return None
    ranked = []
    for target in (key for other in among for key in seen.keys(con, other)):
        is_own = target.table.sql == table.sql
        is_itself = is_own and target.column == name
        # The column competes as well: of two tables with the same keys, only the lesser refers to the other.
        plainness = naming.points_to(
            name, target.table.name, target.column, is_text=is_text, is_own_table=is_own and not is_itself
        )
        if plainness and (target.is_text, target.is_uuid) == (is_text, column.column.type.id == "uuid"):
            rows = seen.rows(con, target.table)
            ranked.append(((-plainness, -rows, -target.width, target.table.label), target))
    # Of keys that the name suits equally, only the fullest is tried: the others are extracts of it.
    for _, equals in groupby(sorted(ranked, key=lambda each: each[0]), key=lambda each: each[0][0]):
        best = next((key for _, key in equals if is_unique(con, key.table.sql, [key.column])), None)
        if best and (best.table.sql, best.column) == (table.sql, name):
            return None
        if best and _holds_all(con, best, values):
            return best
    return None


def _holds_all(con: Connection, target: ReferredKey, values: str) -> bool:
    cast = "::VARCHAR" if target.is_text else ""
    return not database.one(
        con,
        f"SELECT count(_value) FROM ({values}) AS _child(_value) ANTI JOIN"
        f" (SELECT {quote(target.column)} AS _key FROM {target.table.sql}) ON _value{cast} = _key{cast}",
    )[0]
