"""Rows that are part of a table's presentation, not records: units below the header, and totals."""

import hashlib
import re
from collections.abc import Iterator
from itertools import groupby, product, takewhile

from assay.core import database
from assay.core.database import Connection
from assay.core.errors import AssayError
from assay.core.formatting import as_text
from assay.core.sql_text import literal, quote
from assay.profiling import naming
from assay.scaffold import spelling
from assay.scaffold.inferring.columns import SourceColumn
from assay.scaffold.inferring.plan import Filter, PlannedTable, Totals
from assay.scaffold.inferring.values import UNITS
from assay.sources.csv.fields import VALUE

DEEPEST = 3  # rows of units or labels; a Qualtrics export has two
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

    return "\n            AND ".join(
        equals(c, text) for c, text in zip(table.columns, row, strict=True) if text
    )


def labelled_totals(con: Connection, table: PlannedTable, choice: str | None) -> list[Filter]:
    """Total is also a company, and a value of `sex`. So a label alone is not enough to leave a row out."""
    file = quote(table.file)
    for column in table.columns[:3] if choice != "keep" else []:
        text = table.text(column)
        if not database.one(con, f"SELECT bool_or(is_total({text})) FROM {table.bronze}")[0]:
            continue
        is_label = (
            f"coalesce(is_total({text}) OR regexp_full_match(trimmed({text}), {literal(_AVERAGE)}), false)"
        )
        found = con.execute(
            "SELECT label, is_total(label), is_subtotal(label), bool_and(is_last),"
            f" count(*) = count(DISTINCT file), min(file) FROM (SELECT trimmed({text}), {file},"
            f" rowid > max(rowid) FILTER (NOT {is_label}) OVER (PARTITION BY {file})"
            f" FROM {table.bronze} QUALIFY {is_label}) AS found(label, file, is_last)"
            " GROUP BY label ORDER BY 1"
        ).fetchall()
        sums = []
        for label, is_sum, is_subtotal, is_last, is_single, name in found:
            is_it = f"trimmed({text}) = {literal(label)}"
            if not is_sum:
                continue
            if (
                choice
                or is_subtotal
                or (is_last and _stands_out(con, table, column, is_it, is_label))
                or (is_single and _adds_up(con, table, is_it, is_label))
            ):
                sums.append(label)
            elif is_last:
                raise AssayError(
                    f"{as_text(name)}: the last row is called {label!r}, but is not the sum of the others."
                    " Settle it with --totals skip or --totals keep."
                )
            else:
                table.remarks.append(f"Rows called {label!r} are kept. To leave them out: --totals skip")
        if sums:
            beside = [label for label, is_sum, _, is_last, *_ in found if is_last and not is_sum]
            table.totals, is_out = Totals(column, sums, beside), is_among(table, column, [*sums, *beside])
            con.execute(f"CREATE OR REPLACE TEMP TABLE {TOTALS} AS FROM {table.bronze} WHERE {is_out}")
            return [Filter(is_out, "totals row")]
    return []


def is_among(table: PlannedTable, column: SourceColumn, labels: list[str]) -> str:
    return f"trimmed({table.text(column)}) IN ({', '.join(map(literal, labels))})"


def _stands_out(
    con: Connection, table: PlannedTable, labelled: SourceColumn, is_it: str, is_label: str
) -> bool:
    """Whether the row has a gap where no other has one, or its label stands below numbers or dates."""
    signs = [f"bool_and(regexp_full_match({table.text(labelled)}, '\\PL*')) FILTER (NOT {is_label})"]
    for column in table.columns:
        is_gap = f"coalesce(trimmed({table.text(column)}), '') = ''"
        signs.append(f"bool_and(({is_gap}) = ({is_it})) FILTER (NOT {is_label} OR {is_it})")
    return any(database.one(con, f"SELECT {', '.join(signs)} FROM {table.bronze}"))


def _adds_up(con: Connection, table: PlannedTable, is_it: str, is_label: str) -> bool:
    """Whether, in some column, the row is the sum of its file. The columns have no types yet."""
    for column in table.columns:
        text = f"regexp_replace({table.text(column)}, '[$€£¥%]', '')"
        sums = (
            f"SELECT sum(n) FILTER (is_it) AS stated, sum(n) FILTER (NOT is_label) AS found FROM (SELECT"
            f" {quote(table.file)}, {is_it}, {is_label}, as_double({text}, {{}}) FROM {table.bronze})"
            " AS numbers(file, is_it, is_label, n) GROUP BY file"
        )
        for marks in ("'.', ','", "',', '.'"):
            agrees = "bool_and(stated <> 0 AND abs(stated - found) <= abs(stated) / 1000)"
            if database.one(con, f"SELECT {agrees} FROM ({sums.replace('{}', marks)})")[0]:
                return True
    return False


def bare_totals(con: Connection, table: PlannedTable, choice: str | None) -> list[Filter]:
    """A last row with no label. The filter does the sum, so that a later row with a gap is kept."""
    is_bare = f"{table.text(table.columns[0])} IS NULL"
    in_file = f"OVER (PARTITION BY {table.alias}.{table.file})"
    is_last = f"rowid = max(rowid) {in_file} AND count(*) {in_file} > 2"

    def holds(condition: str) -> bool:
        rows = f"SELECT coalesce({condition}, false) AS holds FROM {table.bronze} QUALIFY {is_bare}"
        return database.one(con, f"SELECT bool_and(holds) FROM ({rows})")[0]

    if choice == "keep" or not holds(is_last):
        return []
    for number in table.numbers:
        if holds(is_sum(table, number)):
            return [Filter(f"{is_bare}\n            AND {is_sum(table, number)}", "totals row")]
    return []


def worded_totals(con: Connection, table: PlannedTable, choice: str | None) -> list[Filter]:
    """Total January, or North Total. Total Recall is a film, so the filter does the sum."""
    found = []
    for column, number in product(labels(table), amounts(table)[:1]) if choice != "keep" else ():
        text, is_long = table.text(column), f"count(*) OVER (PARTITION BY {table.alias}.{table.file}) > 2"
        is_worded = f"trimmed({text}) <> '' AND may_be_total({text}) AND NOT is_total({text})"
        if holds_for_any(con, table, is_worded):
            signs = [
                is_sum(table, number, column, "group"),
                f"{is_worded}{AND}{is_sum(table, number, column)}",
            ]
            found += [sign for sign in signs if holds_for_any(con, table, f"{sign} AND {is_long}")]
    return [Filter(sign, "totals row") for sign in found]


def labels(table: PlannedTable) -> list[SourceColumn]:
    """The columns in which a totals row may have its name."""
    return [column for column in table.columns[:3] if column.reading.type == "VARCHAR" and table.numbers]


def amounts(table: PlannedTable) -> list[SourceColumn]:
    return [c for c in table.numbers if c is not table.columns[0] and not naming.is_identifier(c.name)]


def holds_for_any(con: Connection, table: PlannedTable, condition: str) -> bool:
    rows = f"SELECT {condition} AS holds FROM {table.bronze}"
    return database.one(con, f"SELECT bool_or(holds) FROM ({rows})")[0]


def is_sum(
    table: PlannedTable, column: SourceColumn, label: SourceColumn | None = None, of: str = "file"
) -> str:
    """SQL for whether a row's number is the sum of the others in its file or group. A zero shows nothing."""
    label = label or next(iter(labels(table)), table.columns[0])
    return f"is_{of}_sum({table.value(column)}, {table.alias}.{table.file}, {table.text(label)})"
