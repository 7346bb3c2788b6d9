"""A column's values, reduced to one of each shape, so that a million of them are judged as fast as a few.

Two values have one shape if they differ only in which of the digits 1 to 9 they have. Whether a text is a
number, and of which kind, depends on its shape alone. Whether it is a date does not.
"""

import json
import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

from assay.core import database
from assay.core.database import Connection

# For `Shapes.ask`: a row for each shape, with its `text` and its `rows`.
SHAPES = """(SELECT unnest(from_json($1, '[{"text": "VARCHAR", "rows": "BIGINT"}]'), recursive := true))"""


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
        found = con.execute(
            "SELECT trimmed(min(value)), trimmed(max(value)), sum(n), is_marker(min(value))"
            f" FROM (SELECT {value} AS value, count(*) AS n FROM {relation} GROUP BY 1)"
            " WHERE value IS NOT NULL GROUP BY translate(value, '23456789', '11111111')"
        ).fetchall()
        rows_of, last_of, markers = Counter[str](), dict[str, str](), set[str]()
        for text, last, rows, is_marker in found:
            if is_marker:
                markers.add(text)
            else:
                rows_of[text] += rows
                last_of[text] = max(last, last_of.get(text, ""))
        return cls(con, relation, value, rows_of, last_of, sorted(markers))

    def ask(self, query: str) -> list[tuple[Any, ...]]:
        """The answer to a query that selects from `SHAPES`."""
        shapes = [{"text": text, "rows": rows} for text, rows in self.rows_of.items()]
        return self.con.execute(query, [json.dumps(shapes)]).fetchall()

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
        return self.ask(f"SELECT coalesce(sum(rows), 0) FROM {SHAPES} WHERE {is_lost}")[0][0]

    def misfits_by_value(self, cast: str) -> int:
        """The same for any cast, which is tried on every value."""
        values = f"SELECT {self.value} AS text, count(*) AS rows FROM {self.relation} GROUP BY 1"
        lost = f"SELECT text, rows, {self.is_misfit(cast, 'text')} AS is_lost FROM ({values})"
        return database.one(self.con, f"SELECT coalesce(sum(rows) FILTER (is_lost), 0) FROM ({lost})")[0]

    def is_misfit(self, cast: str, text: str) -> str:
        return f"CASE WHEN {cast.replace('{}', text)} IS NULL THEN NOT is_marker({text}) END"
