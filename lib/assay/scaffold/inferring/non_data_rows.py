"""Rows that are part of a table's presentation, not records: units below the header, and totals."""

import hashlib
import re
from collections.abc import Iterator
from itertools import groupby, product, takewhile
from typing import NamedTuple, NoReturn

from assay.core import database
from assay.core.database import Connection
from assay.core.errors import AssayError
from assay.core.formatting import as_text
from assay.core.sql_text import literal, quote
from assay.profiling import naming
from assay.scaffold import spelling
from assay.scaffold.inferring.columns import SourceColumn
from assay.scaffold.inferring.plan import DATES, Filter, PlannedTable, Totals
from assay.scaffold.inferring.values import UNITS
from assay.sources import Layout, Sheets
from assay.sources.csv.fields import VALUE

DEEPEST = 3  # rows of units or labels; a Qualtrics export has two
_MOST_TEXTS = 4  # columns in which an undated totals row may have its name
_UNIT = re.compile(rf"\(.+\)|\[.+\]|units?|(in )?([%$€£¥]|deg ?[CF]|({UNITS})(/\w+)?)", re.IGNORECASE)
_RULE = re.compile(r"[-=:+ ]{2,}")
_AVERAGE = "(?i)(average|mean|median|count|min|max|mittelwert|durchschnitt) ?:?"
AND = "\n            AND "
TOTALS = "first_totals"  # a temporary table of the rows that were left out as such


def leave_out(con: Connection, table: PlannedTable, found: list[Filter]) -> None:
    """Note the filters for the notebook, and apply them to the trial load, which is then judged without."""
    for each in found:
        marked = f"SELECT rowid, {each.sql} AS is_out FROM {table.bronze}"
        con.execute(f"DELETE FROM {table.bronze} WHERE rowid IN (SELECT rowid FROM ({marked}) WHERE is_out)")
    table.filters += found


def subheaders(con: Connection, table: PlannedTable, choice: str | None) -> list[Filter]:
    """Each is matched by its very words, so that a later file in other units fails its casts."""
    file, texts = (
        quote(table.file),
        ", ".join(f"coalesce(trimmed({table.text(c)}), '')" for c in table.columns),
    )
    opening = con.execute(
        f"SELECT {file}, [{texts}] AS _texts, list_filter(_texts, lambda _text: is_marker(_text))"
        f" FROM {table.bronze}"
        f" QUALIFY row_number() OVER (PARTITION BY {file} ORDER BY rowid) < 50 ORDER BY 1, rowid"
    ).fetchall()
    markers = {marker for *_, own in opening for marker in own}
    found = []
    for name, rows in groupby(opening if choice != "keep" else [], key=lambda row: row[0]):
        for row, is_sure in _subheaders([texts for _, texts, _ in rows], markers):
            if not (is_sure or choice):
                raise AssayError(
                    f"{as_text(name)}: the row {as_text(', '.join(row), 100)!r} has words where those below"
                    " have numbers or dates, so it may be part of the header. Settle it with --subheaders"
                    " skip or --subheaders keep, or with --header-line if it is the header itself."
                )
            found.append(Filter(_is_row(table, row), "second header row"))
    return list(dict.fromkeys(found))


def _subheaders(rows: list[list[str]], markers: set[str]) -> Iterator[tuple[list[str], bool]]:
    """The opening rows that have words above numbers or dates, and whether each is surely no record."""
    top = list(takewhile(lambda row: not any(map(VALUE.fullmatch, row)), rows))
    below = [
        [text for text in column if text not in markers] for column in zip(*rows[len(top) :], strict=True)
    ]
    typed = [p for p, texts in enumerate(below) if texts and all(map(VALUE.fullmatch, texts))]
    if typed and len(top) > DEEPEST:
        # Too many for units. If the last names each column in words that no other has, it is the header.
        last = top[-1]
        if all(name not in markers and name not in above for *above, name in zip(*top, strict=True)):
            yield last, False
        return
    for row in top if typed else []:
        words = [row[place] for place in typed if row[place] not in markers]
        is_rule = all(map(_RULE.fullmatch, row))
        if not (words or is_rule):
            return
        is_nameless = len(row) > 1 and not any(text for place, text in enumerate(row) if place not in typed)
        units = [word for word in words if _UNIT.fullmatch(word)]
        yield row, is_rule or is_nameless or units == words or len(units) > 1


def _is_row(table: PlannedTable, row: list[str]) -> str:
    def equals(column: SourceColumn, text: str) -> str:
        if spelling.is_plain(text) or _RULE.fullmatch(text):
            return f"trimmed({table.text(column)}) = {literal(text)}"
        # The text itself cannot stand in a `%%sql` cell.
        return f"md5(trimmed({table.text(column)})) = '{hashlib.md5(text.encode()).hexdigest()}'"

    return AND.join(equals(c, text) for c, text in zip(table.columns, row, strict=True) if text)


class _Labelled(NamedTuple):
    """A row called Total, Average or the like."""

    rowid: int
    file: str
    label: str
    is_total: bool
    is_subtotal: bool
    is_first: bool
    is_last: bool  # but for other such rows
    is_odd: bool  # it has a gap where no record has one, or its label stands below numbers or dates


def labelled_totals(con: Connection, table: PlannedTable, choice: str | None) -> None:
    """Total is also a company, and a value of `sex`. So a label alone is not enough to leave a row out."""
    for column in table.columns[:3] if choice != "keep" else []:
        text = table.text(column)
        if not holds_for_any(con, table, f"is_total({text})"):
            continue
        is_label = f"is_total({text}) OR regexp_full_match(trimmed({text}), {literal(_AVERAGE)})"
        rows = _labelled(con, table, text, is_label)
        beside = {row.label for row in rows} - {row.label for row in rows if row.is_total or not row.is_last}
        out = {row for row in rows if row.is_total and (choice or row.is_subtotal)}
        if unsure := [row for row in rows if row.is_total and row not in out]:
            is_apart = f"is_subtotal({text}) OR list_contains({literal([*beside])}, trimmed({text}))"
            out |= _totals_among(unsure, *_sums(con, table, unsure, is_label, is_apart))
        for label in sorted({row.label for row in unsure if row not in out}):
            table.remarks.append(f"Records called {label!r} are kept. To leave them out: --totals skip")
        if out:
            table.totals = Totals(column, sorted({row.label for row in out}), sorted(beside))
            rowids = [row.rowid for row in rows if row in out or row.label in beside]
            for action in (f"CREATE OR REPLACE TEMP TABLE {TOTALS} AS", "DELETE"):
                con.execute(f"{action} FROM {table.bronze} WHERE rowid IN (SELECT unnest(?))", [rowids])
            return


def _labelled(con: Connection, table: PlannedTable, text: str, is_label: str) -> list[_Labelled]:
    in_file, of_records = f"OVER (PARTITION BY {table.origin})", f"FILTER (({is_label}) IS NOT TRUE)"
    gaps = [is_gap(table, column) for column in table.columns]
    signs = {rf"regexp_matches({text}, '\pL')": "true"} | {gap: gap for gap in gaps}
    seen = ", ".join(f"bool_or({sign}) {of_records}" for sign in signs)
    are_usual = database.one(con, f"SELECT {seen} FROM {table.bronze}")
    is_odd = " OR ".join(sql for sql, usual in zip(signs.values(), are_usual, strict=True) if usual is False)
    found = con.execute(
        f"SELECT rowid, {table.origin}, trimmed({text}), is_total({text}), is_subtotal({text}),"
        f" rowid = min(rowid) {in_file}, rowid > coalesce(max(rowid) {of_records} {in_file}, -1),"
        f" {is_odd or 'false'} FROM {table.bronze} QUALIFY {is_label} ORDER BY 2, 1"
    )
    return [_Labelled(*row) for row in found.fetchall()]


def _sums(
    con: Connection, table: PlannedTable, rows: list[_Labelled], is_label: str, is_apart: str
) -> tuple[set[_Labelled], set[_Labelled]]:
    """The sums of a file without its other rows called Total, and with them. No column has a type yet."""
    most, by_id = (set[_Labelled](), set[_Labelled]()), {row.rowid: row for row in rows}
    for column, marks in product(table.columns, ("'.', ','", "',', '.'")):
        number = f"nullif(as_double(regexp_replace({table.text(column)}, '[$€£¥%]', ''), {marks}), 0)"
        found = con.execute(
            "SELECT id, is_sum(n, file, is_label) AS is_without, is_sum(n, file, is_apart) AS is_with"
            f" FROM (SELECT rowid, {table.origin}, {number}, {is_label}, {is_apart} FROM {table.bronze})"
            " AS numbers(id, file, n, is_label, is_apart) QUALIFY is_without OR is_with"
        ).fetchall()
        without, among = ({by_id[row[0]] for row in found if row[n] and row[0] in by_id} for n in (1, 2))
        if {row.file for row in without | among} == {row.file for row in rows}:
            return without, among
        most = max(most, (without, among), key=lambda pair: len(pair[0] | pair[1]))
    return most


def _totals_among(rows: list[_Labelled], without: set[_Labelled], among: set[_Labelled]) -> set[_Labelled]:
    """A row that its file's total counts is a record. So is one in mid-file that shows no sign of a total."""
    found, is_in_each = set(), {row.file for row in without | among} == {row.file for row in rows}
    for _, group in groupby(rows, key=lambda row: row.file):
        own = list(group)
        is_counted = len(totals := [row for row in own if row in among]) == 1
        if not is_counted:
            totals = [row for row in own if row in without or (row.is_last and row.is_odd)]
        for row in own:
            if row in totals:
                if not (row.is_last or (is_in_each and (row.is_first or len(own) == 1))):
                    ask(row.file, f"a row called {row.label!r} is the sum of the others, but may be a record")
            elif not is_counted and row.is_last:
                ask(row.file, f"the last row is called {row.label!r}, but is not the sum of the others")
            elif not is_counted and not without.isdisjoint(totals):
                ask(row.file, f"a row called {row.label!r} is no sum, and the file's total does not count it")
        found.update(totals)
    return found


def ask(file: str, cause: str) -> NoReturn:
    raise AssayError(f"{as_text(file)}: {cause}. Settle it with --totals skip or --totals keep.")


def is_among(table: PlannedTable, column: SourceColumn, labels: list[str]) -> str:
    return f"trimmed({table.text(column)}) IN ({', '.join(map(literal, labels))})"


def is_gap(table: PlannedTable, column: SourceColumn) -> str:
    return f"coalesce(trimmed({table.text(column)}), '') = ''"


def bare_totals(con: Connection, table: PlannedTable, choice: str | None) -> list[Filter]:
    """A last row with no label. The filter does the sum, so that a later row with a gap is kept."""
    is_bare = f"{table.text(table.columns[0])} IS NULL"
    in_file = f"OVER (PARTITION BY {table.origin})"
    is_last = f"rowid = max(rowid) {in_file} AND count(*) {in_file} > 2"

    def holds(condition: str) -> bool:
        rows = f"SELECT coalesce({condition}, false) AS holds FROM {table.bronze} QUALIFY {is_bare}"
        return database.one(con, f"SELECT bool_and(holds) FROM ({rows})")[0]

    if choice == "keep" or not holds(is_last):
        return []
    for number in table.numbers:
        if holds(is_sum(table, number)):
            return [Filter(f"{is_bare}{AND}{is_sum(table, number)}", "totals row")]
    return []


def worded_totals(con: Connection, table: PlannedTable, choice: str | None) -> list[Filter]:
    """Total January, or North Total. Total Recall is a film, so the filter does the sum."""
    found = []
    for column, number in product(labels(table), amounts(table)[:1]) if choice != "keep" else ():
        text, is_long = table.text(column), f"count(*) OVER (PARTITION BY {table.origin}) > 2"
        is_worded = f"trimmed({text}) <> '' AND may_be_total({text}) AND NOT is_total({text})"
        if holds_for_any(con, table, is_worded):
            signs = [
                is_sum(table, number, text, "is_group_sum"),
                f"({is_sum(table, number, text, 'is_section_total')})",
                f"{is_worded}{AND}{is_sum(table, number, text)}",
            ]
            found += [sign for sign in signs if holds_for_any(con, table, f"{sign} AND {is_long}")]
    return [Filter(sign, "totals row") for sign in found]


def undated_totals(con: Connection, table: PlannedTable, choice: str | None) -> list[Filter]:
    """Week 1 total, or Closing balance: the only rows that have an amount and no date."""
    if choice == "keep" or not (sign := is_undated_total(con, table)):
        return []
    rows = f"{table.bronze} WHERE {sign} AND {_has_amount(table)}"
    first = f"SELECT {table.origin}, {_words(table)} FROM {rows} ORDER BY rowid LIMIT 1"
    for file, label in con.execute(first).fetchall():
        if not choice:
            ask(file, f"the row {as_text(label, 100)!r} has an amount and no date, so it may be no record")
        return [Filter(sign, "totals row")]
    return []


def is_undated_total(con: Connection, table: PlannedTable) -> str | None:
    """SQL for such a row, if all other rows with an amount have a date. One with an id is a record."""
    date = next((column for column in table.columns if column.reading.type in DATES), None)
    if not (date and amounts(table) and _texts(table) and isinstance(table.layout, Layout | Sheets)):
        return None
    is_undated, is_named = f"{table.text(date)} IS NULL", f"may_be_total({_words(table)})"
    if holds_for_any(con, table, f"{is_undated} AND {_has_amount(table)} AND NOT {is_named}"):
        return None
    own_id = [f"{table.text(c)} IS NULL" for c in table.columns if naming.is_identifier(c.name)][:1]
    return " AND ".join([is_undated, *own_id, is_named])


def _has_amount(table: PlannedTable) -> str:
    return f"concat({', '.join(map(table.text, amounts(table)))}) <> ''"


def _texts(table: PlannedTable) -> list[SourceColumn]:
    return [column for column in table.columns if column.reading.type == "VARCHAR"][:_MOST_TEXTS]


def _words(table: PlannedTable) -> str:
    return f"concat_ws(' ', {', '.join(map(table.text, _texts(table)))})"


def labels(table: PlannedTable) -> list[SourceColumn]:
    """The columns in which a totals row may have its name."""
    return [column for column in table.columns[:3] if column.reading.type == "VARCHAR" and table.numbers]


def amounts(table: PlannedTable) -> list[SourceColumn]:
    return [c for c in table.numbers if c is not table.columns[0] and not naming.is_identifier(c.name)]


def holds_for_any(con: Connection, table: PlannedTable, condition: str, rows: str = "") -> bool:
    marked = f"SELECT {condition} AS holds FROM {rows or table.bronze}"
    return database.one(con, f"SELECT bool_or(holds) FROM ({marked})")[0]


def is_sum(table: PlannedTable, column: SourceColumn, by: str = "", macro: str = "is_file_sum") -> str:
    """A call of a macro that compares a row's number with the others' sum. `by` is its last argument."""
    by = by or table.text(next(iter(labels(table)), table.columns[0]))
    return f"{macro}({table.value(column)}, {table.origin}, {by})"
