"""Finding a table's key, and telling it from columns that are unique by chance."""

from collections.abc import Sequence

from assay.checks.catalog import Relation
from assay.core import database
from assay.core.database import Connection
from assay.core.sql_text import quote
from assay.profiling import naming
from assay.profiling.facts import Facts, TableFacts

FEW = 20  # rows, below which nothing is inferred from values alone
MANY = 1000  # rows, from which a pattern without exception is taken for a rule
_WIDEST_KEY = 5
_CANDIDATES = 20  # columns, from the left, among which a key is looked for
_SURPRISING = 10  # chance avoids this many expected repeats once in 20,000 times


def is_unique(con: Connection, relation: str, names: Sequence[str]) -> bool:
    """A repeat mostly shows in the first rows, which spares grouping a huge table."""
    return not any(_pairs(con, rows, names) for rows in (f"(FROM {relation} LIMIT 10000)", relation))


def _pairs(con: Connection, relation: str, names: Sequence[str]) -> int:
    """The pairs of rows that agree in these columns."""
    groups = f"SELECT count(*) AS _n FROM {relation} GROUP BY {', '.join(map(quote, names))}"
    return database.one(con, f"SELECT sum(_n * (_n - 1) // 2) FROM ({groups})")[0] or 0


def single_keys(con: Connection, table: Relation, facts: TableFacts) -> list[str]:
    """The columns that identify a row by themselves, the likeliest first."""
    rows, found = facts.rows, []
    for place, column in enumerate(facts.columns):
        if rows < FEW or column.missing or column.distinct < rows / 2:
            continue
        is_own = naming.words(column.name) in (["id"], [*naming.words(table.name), "id"])
        # Further right, an id is more often another table's, which in a few rows need not repeat.
        if (is_own or place == 0 or rows >= MANY) and _may_identify(con, table.sql, column, place == 0):
            found.append((not is_own, place, column.name))
    return [name for *_, name in sorted(found) if is_unique(con, table.sql, [name])]


def _may_identify(con: Connection, relation: str, column: Facts, is_first: bool) -> bool:
    name = column.name
    if column.kind == "text":
        if naming.is_identifier(name) or (is_first and column.low == column.high):
            return True
        code = rf"regexp_full_match(CAST({quote(name)} AS VARCHAR), '\pL[\w-]*\d[\w-]*|[\da-f-]{{32,}}')"
        return not con.execute(f"SELECT 1 FROM {relation} WHERE NOT {code} LIMIT 1").fetchall()
    if column.kind == "date" and is_first:
        # A series has a row for nearly every step. Events merely fail to coincide.
        step = f"{quote(name)} - lag({quote(name)}) OVER (ORDER BY {quote(name)})"
        steps = f"SELECT count(DISTINCT _step) * 5 <= count(*) FROM (SELECT {step} AS _step FROM {relation})"
        return column.is_finite and database.one(con, steps)[0]
    return column.column.is_integer and (naming.is_identifier(name) or (is_first and naming.is_ordinal(name)))


def composite_key(con: Connection, table: Relation, facts: TableFacts) -> tuple[list[str], bool]:
    """The leftmost columns that together identify a row, if chance cannot explain that they do.

    Also whether that is sure. It is not when the last column only breaks a few ties.
    """
    rows = facts.rows
    names = [column.name for column in facts.columns if _may_place(column, rows)][:_CANDIDATES]
    if rows < FEW or len(names) < 2 or not is_unique(con, table.sql, names):
        return [], False
    key = next(names[:n] for n in range(2, len(names) + 1) if is_unique(con, table.sql, names[:n]))
    for name in key[-2::-1]:
        if is_unique(con, table.sql, rest := [other for other in key if other != name]):
            key = rest
    if not 2 <= len(key) <= _WIDEST_KEY:
        return [], False

    def is_surprising(name: str) -> bool:
        """Whether there would be many repeats, were this column's values dealt out at random."""
        chance = _pairs(con, table.sql, [name]) / (rows * (rows - 1) / 2)
        return _pairs(con, table.sql, [other for other in key if other != name]) * chance >= _SURPRISING

    if is_surprising(key[-1]):
        return key, True
    return (key if any(map(is_surprising, key[:-1])) else []), False


def _may_place(column: Facts, rows: int) -> bool:
    name = column.name
    if column.missing or column.distinct < 2:
        return False
    if column.column.is_integer:
        return naming.is_identifier(name) or naming.is_ordinal(name) or naming.is_category(name)
    if column.kind == "text":
        return naming.is_identifier(name) or column.distinct <= rows * 0.8
    return column.kind == "date" or column.column.type.id == "time"


def likeliest(con: Connection, table: Relation, facts: TableFacts) -> tuple[list[str], bool, list[str]]:
    """The key, whether it is sure, and the other columns that happen not to repeat."""
    if singles := single_keys(con, table, facts):
        return singles[:1], True, singles[1:]
    return *composite_key(con, table, facts), []
