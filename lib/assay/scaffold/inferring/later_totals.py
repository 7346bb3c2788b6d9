"""A later file's rows called Total: which are left out, and which stop the run as open questions."""

from assay.core import database
from assay.core.database import Connection
from assay.core.sql_text import quote
from assay.scaffold.inferring import non_data_rows
from assay.scaffold.inferring.columns import SourceColumn
from assay.scaffold.inferring.keying import TYPED
from assay.scaffold.inferring.non_data_rows import AND, TOTALS, holds_for_any, is_among, is_gap, is_sum
from assay.scaffold.inferring.plan import MOST_MEASURES, Filter, PlannedTable, Totals, is_additive
from assay.sources import Layout, Sheets

_OR = "\n        OR "


def allow_for(con: Connection, table: PlannedTable, choice: str | None) -> None:
    """Set the table's filters and `watched`. None of this changes what the first files give."""
    texts, amounts = [*map(table.text, non_data_rows.labels(table))], non_data_rows.amounts(table)
    # The SQL for a totals row that would pass for a record, and double every sum.
    watched = {
        text: f"is_total({text})" for text in texts if not holds_for_any(con, table, f"is_total({text})")
    }
    others, totals = [], table.totals
    if totals and not choice and totals.column.reading.type == "VARCHAR":
        others += [*_like_the_first(con, table, totals, amounts, watched), *_worded(table, amounts)]
    else:
        if totals:
            by_label = is_among(table, totals.column, [*totals.sums, *totals.beside])
            table.filters.append(Filter(by_label, "totals row"))
        if table.numbers and choice != "keep" and isinstance(table.layout, Layout | Sheets):
            others += _unlike_records(con, table, amounts, " OR ".join(watched.values()))
    if amounts and choice != "keep":  # where Total is a record's name, only a sum is in doubt
        others += [f"(is_total({t}) AND {is_sum(table, amounts[0])})" for t in texts if t not in watched]
        undated = non_data_rows.is_undated_total(con, table)
        if undated and not any(sign.startswith(f"({undated.partition(' AND ')[0]}") for sign in others):
            others.append(f"({undated})")
    table.watched = _OR.join(
        [*watched.values(), *(sign for sign in others if not holds_for_any(con, table, sign))]
    )


def _worded(table: PlannedTable, amounts: list[SourceColumn]) -> list[str]:
    """Total May may be a record, as Total Recall is. So may North Total, and a row with no name."""
    if not amounts or not (texts := non_data_rows.labels(table)):
        return []
    named = f"may_be_total(concat_ws(' ', {', '.join(map(table.text, texts))}))"
    label = table.text(texts[0])
    return [f"({named} AND {is_sum(table, amounts[0])})", f"is_of_group({label})", f"is_total_for({label})"]


def _full(con: Connection, columns: list[SourceColumn]) -> list[SourceColumn]:
    """Those in which every record has a value."""
    counts = ", ".join(f"count({quote(column.name)}) = count(*)" for column in columns)
    are_full = database.one(con, f"SELECT {counts} FROM {TYPED}")
    return [column for column, is_full in zip(columns, are_full, strict=True) if is_full]


def _like_the_first(
    con: Connection, table: PlannedTable, totals: Totals, amounts: list[SourceColumn], watched: dict[str, str]
) -> list[str]:
    """Total is also a firm. So a row must have the sums and the gaps that all the first totals rows had."""
    text, out = table.text(totals.column), f"SELECT *, true AS _is_out FROM {TOTALS}"
    rows = f"({out} UNION ALL SELECT *, false FROM {table.bronze}) AS {table.alias}"
    is_beside = [is_among(table, totals.column, totals.beside)] if totals.beside else []
    is_apart = " OR ".join([f"is_subtotal({text})", *is_beside])
    is_named = is_among(table, totals.column, totals.sums)

    def shared(signs: list[str]) -> list[str]:
        """Those that all the totals rows have. A record of the same name does not count."""
        found = f"SELECT {', '.join(signs or ['false'])} FROM {rows}"
        found += f" QUALIFY count(*) OVER () > 0 AND _is_out AND {is_named} AND NOT is_subtotal({text})"
        holds = database.one(con, f"SELECT bool_and(COLUMNS(*) IS TRUE) FROM ({found})")
        return [sign for sign, held in zip(signs, holds, strict=False) if held][:MOST_MEASURES]

    numbers = {is_sum(table, column, is_apart, "is_sum"): column for column in amounts}
    sums, gaps = shared([*numbers]), shared([is_gap(table, column) for column in _full(con, table.columns)])
    is_like = AND.join([f"is_total({text})", *gaps, *sums]) if sums or gaps else is_named
    if holds_for_any(con, table, f"NOT _is_out AND {is_like}", rows):
        cause = f"some rows called {totals.sums[0]!r} are totals, and nothing sets them off from the records"
        non_data_rows.ask(min(table.file_names), cause)
    conditions = [f"is_subtotal({text})", is_like]
    conditions += [f"{each}{AND}bool_or({is_named}) OVER (PARTITION BY {table.origin})" for each in is_beside]
    table.filters += [Filter(condition, "totals row") for condition in conditions]
    if sums:
        is_counted = is_sum(table, numbers[sums[0]], f"{text}, {is_apart}", "is_in_total")
        is_open = f"(is_total({text}) AND {is_counted} IS NOT TRUE)"
        if not holds_for_any(con, table, f"NOT _is_out AND {is_open}", rows):
            watched[text] = is_open
    return is_beside


def _unlike_records(
    con: Connection, table: PlannedTable, amounts: list[SourceColumn], is_total: str
) -> list[str]:
    """A row that says Total and lacks a number or date of every record. Among names, it must add up."""
    labels = [column for column in table.columns if column not in amounts][:4]
    full, names = _full(con, labels), ", ".join(map(table.text, labels))
    is_bare, is_subtotal = f"is_total(concat({names}))", f"is_subtotal(concat({names}))"
    if any(column.reading.type != "VARCHAR" for column in full) or (len(full) > 1 and not amounts):
        table.later_filters = [Filter(is_bare, "totals row")]
        # A row without its key is dropped in any case.
        if amounts and not {*table.identity.key} & {c.name for c in full if c.reading.type != "VARCHAR"}:
            gaps = [f"{table.text(c)} IS NULL" for c in full if c.reading.type != "VARCHAR"]
            return [f"({gap} AND may_be_total(concat_ws(' ', {names})))" for gap in gaps[:1]]
    elif is_total and amounts:
        summed = [amounts[0], *filter(is_additive, amounts[1:])][:MOST_MEASURES]
        first, *rest = (is_sum(table, column, is_subtotal, "is_sum") for column in summed)
        signs = [is_bare if len(full) > 1 else f"({is_total})", first, *(f"{s} IS NOT FALSE" for s in rest)]
        table.later_filters = [Filter(sql, "totals row") for sql in (is_subtotal, AND.join(signs))]
        return _worded(table, amounts)
    return []
