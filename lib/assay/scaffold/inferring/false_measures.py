"""Numbers that are named like measures, or not at all, but whose sum would be wrong or mean nothing."""

from assay.core import database
from assay.core.database import Connection
from assay.core.sql_text import quote
from assay.profiling import naming
from assay.scaffold.inferring import readings
from assay.scaffold.inferring.plan import PlannedTable

_ROWS = 10_000  # the first, which are looked at
_FEWEST_DOCUMENTS = 5  # with several lines
_MOST_IDS = 3
_DIGITS_OF_AN_ID = 6


def found(con: Connection, table: PlannedTable) -> set[str]:
    rows = f"(FROM {quote('silver', table.name)} LIMIT {_ROWS})"
    return _ids(con, table, rows) | _repeated_on_lines(con, table, rows)


def _ids(con: Connection, table: PlannedTable, rows: str) -> set[str]:
    """Long whole numbers that are all of one length."""
    whole = (column.name for column in table.numbers if column.reading.type == "BIGINT")
    names = [name for name in whole if not (naming.is_quantity(name) or readings.is_money(name))]
    lengths = [f"length(CAST({quote(name)} AS VARCHAR))" for name in names]
    tests = [f"min({length}) = max({length}) AND min({length}) >= {_DIGITS_OF_AN_ID}" for length in lengths]
    answers = database.one(con, f"SELECT {', '.join(tests)} FROM {rows}") if names else ()
    return {name for name, is_id in zip(names, answers, strict=True) if is_id}


def _repeated_on_lines(con: Connection, table: PlannedTable, rows: str) -> set[str]:
    """An invoice's total may stand on each of its lines, which share its date but not every amount."""
    names = [column.name for column in table.numbers if naming.is_amount(column.name)]
    ids = [c.name for c in table.columns if naming.is_identifier(c.name) and [c.name] != table.identity.key]
    if len(names) < 2 or not table.period:
        return set()
    same = [
        f"min({quote(name)}) IS NOT DISTINCT FROM max({quote(name)})" for name in (table.period.name, *names)
    ]
    for id_ in map(quote, ids[:_MOST_IDS]):
        each = (
            f"SELECT {', '.join(same)} FROM {rows} WHERE {id_} IS NOT NULL GROUP BY {id_} HAVING count(*) > 1"
        )
        documents, has_one_date, *are_same = database.one(
            con, f"SELECT count(*), bool_and(COLUMNS(*)) FROM ({each})"
        )
        if documents >= _FEWEST_DOCUMENTS and has_one_date and not all(are_same):
            return {name for name, is_same in zip(names, are_same, strict=True) if is_same}
    return set()
