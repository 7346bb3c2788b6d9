"""A column's values, reduced to one of each shape, so that a million of them are judged as fast as a few.

Two values have one shape if they differ only in which of the digits 1 to 9 they have. Whether a text is a
number, and of which kind, depends on its shape alone. Whether it is a date does not.
"""

import re
from dataclasses import dataclass

from assay.core import database
from assay.core.database import Connection
from assay.core.sql_text import literal
from assay.scaffold.values import MARKERS

SHAPES = "column_shapes"  # a temporary table, for the column in hand: `text`, `last` and `rows`


@dataclass(frozen=True)
class Shapes:
    con: Connection
    relation: str  # SQL for the rows
    value: str  # SQL for the column's text
    rows_of: dict[str, int]  # the first value of each shape, trimmed, and the rows of that shape
    last_of: dict[str, str]  # the last value of the same shape
    markers: list[str]  # for "no value"; they have no shape

    @classmethod
    def of(cls, con: Connection, relation: str, value: str) -> "Shapes":
        con.execute(
            f"CREATE OR REPLACE TEMP TABLE {SHAPES} AS"
            " SELECT trimmed(min(value)) AS text, trimmed(max(value)) AS last, sum(n) AS rows"
            f" FROM (SELECT {value} AS value, count(*) AS n FROM {relation} GROUP BY 1)"
            " WHERE value IS NOT NULL GROUP BY translate(value, '23456789', '11111111')"
        )
        marked = f"DELETE FROM {SHAPES} WHERE list_contains({literal(MARKERS)}, lower(text)) RETURNING text"
        markers = sorted({text for (text,) in con.execute(marked).fetchall()})
        found = con.execute(f"SELECT text, max(last), sum(rows) FROM {SHAPES} GROUP BY 1").fetchall()
        rows_of = {text: rows for text, _, rows in found}
        return cls(con, relation, value, rows_of, {text: last for text, last, _ in found}, markers)

    @property
    def rows(self) -> int:
        return sum(self.rows_of.values())

    def rows_with(self, pattern: str) -> int:
        search = re.compile(pattern, re.ASCII).search
        return sum(rows for text, rows in self.rows_of.items() if search(text))

    def any(self, pattern: str) -> bool:
        return any(map(re.compile(pattern, re.ASCII).search, self.rows_of))

    def all(self, pattern: str) -> bool:
        return all(map(re.compile(pattern, re.ASCII).fullmatch, self.rows_of))

    def misfits(self, cast: str) -> int:
        """The rows that a cast makes NULL. It has `{}` for the text, and must depend on the shape alone."""
        is_lost = f"{cast.replace('{}', 'text')} IS NULL"
        return database.one(self.con, f"SELECT coalesce(sum(rows), 0) FROM {SHAPES} WHERE {is_lost}")[0]

    def misfits_by_value(self, cast: str) -> int:
        """The same for any cast, which is tried on every value."""
        values = f"SELECT {self.value} AS text, count(*) AS rows FROM {self.relation} GROUP BY 1"
        lost = f"SELECT text, rows, {self.is_misfit(cast, 'text')} AS is_lost FROM ({values})"
        return database.one(self.con, f"SELECT coalesce(sum(rows) FILTER (is_lost), 0) FROM ({lost})")[0]

    def is_misfit(self, cast: str, text: str) -> str:
        is_marker = f"list_contains({literal(MARKERS)}, lower(trimmed({text})))"
        return f"CASE WHEN {cast.replace('{}', text)} IS NULL THEN NOT {is_marker} END"
