"""What the reasons for dropping a row or a value are made of. Like `tracing`, it brings in sqlglot."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from assay.core.reach import reach
from assay.core.sql_text import tokens, words_in
from assay.privacy.tracing import traced
from assay.record import QUARANTINE, Record
from assay.record.column_sources.inputs import Gap
from assay.record.column_sources.table_states import ColumnState
from assay.record.hidden_inputs import Words

_REASON = re.compile(r"(row_filter|.*_fault)(_\d+)*")  # DuckDB numbers the columns of one name


class ReasonColumn(NamedTuple):
    """One of a staged view. A column that only chooses among its texts is no parent of it."""

    source: str
    is_filter: bool  # then it does not go into the quarantine
    parents: list[tuple[str, str]]
    is_untraced: bool


def reason_columns(records: Mapping[str, Record], fetched: Words) -> Iterator[ReasonColumn]:
    graph, accounts = traced(records, fetched, conditions=False), records["silver"].accounts
    sources = {f"temp.staged_{account['table']}".lower(): name.lower() for name, account in accounts.items()}
    cleansed = graph.relations[QUARANTINE].reads if QUARANTINE in graph.relations else []
    for view in {read for table in cleansed for read in table.reads if read.name in sources}:
        source = sources[view.name]
        data = {*map(str.lower, graph.columns(f"bronze.{source}"))}
        for name in filter(_REASON.fullmatch, view.spellings.keys() - data):
            start = [ColumnState(view, name)]
            cells = [*reach(start, lambda cell: () if cell.table in graph.kinds else graph.cells_of(cell))]
            inputs = (each for cell in cells if cell.table not in graph.kinds for each in graph.inputs(cell))
            parents = [(cell.table, cell.column.lower()) for cell in cells]
            yield ReasonColumn(
                source, name.startswith("row_filter"), parents, any(isinstance(i, Gap) for i in inputs)
            )


def constants(silver: Record, fetched: Words) -> list[str]:
    """The strings that are spelt out in its statements and macros."""
    found = {"marked as unknown"}
    for sql in [*(entry["sql"] for entry in silver.statements), *(macro["sql"] for macro in silver.macros)]:
        texts = (token.text[1:-1].replace("''", "'") for token in tokens(sql) if token.is_string)
        found.update(text for text in texts if {*words_in(text)}.isdisjoint(fetched.get(sql, ())))
    return sorted(found)
