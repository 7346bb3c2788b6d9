"""An invoice's total may stand on each of its lines. A sum would count it several times."""

from assay.core import database
from assay.core.database import Connection
from assay.core.sql_text import quote
from assay.profiling import naming
from assay.scaffold.inferring.plan import PlannedTable

_ROWS = 10_000  # the first, which are looked at
_FEWEST_DOCUMENTS = 5  # with several lines
_MOST_IDS = 3


def found(con: Connection, table: PlannedTable) -> set[str]:
    """The lines of one document share an id, a date and these amounts, but not every amount."""
    names = [column.name for column in table.numbers if naming.is_amount(column.name)]
    ids = [c.name for c in table.columns if naming.is_identifier(c.name) and [c.name] != table.identity.key]
    if len(names) < 2 or not table.period:
        return set()
    rows = f"(FROM {quote('silver', table.name)} LIMIT {_ROWS})"
    columns = [*map(quote, (table.period.name, *names))]
    # An amount that only one line has, as a debit or a credit, is not repeated.
    same = ", ".join(f"min([{column}]) IS NOT DISTINCT FROM max([{column}])" for column in columns)
    for id_ in map(quote, ids[:_MOST_IDS]):
        each = f"SELECT {same} FROM {rows} WHERE {id_} IS NOT NULL GROUP BY {id_} HAVING count(*) > 1"
        asked = f"SELECT count(*), bool_and(COLUMNS(*)) FROM ({each})"
        documents, has_one_date, *are_same = database.one(con, asked)
        if documents >= _FEWEST_DOCUMENTS and has_one_date and not all(are_same):
            _, *are_flat = database.one(con, f"SELECT {same} FROM {rows}")  # as a fee for each line is
            verdicts = zip(names, are_same, are_flat, strict=True)
            return {name for name, is_same, is_flat in verdicts if is_same and not is_flat}
    return set()
