"""Filling in a table's plan from its rows, one question after the other."""

import re

from assay.core import database, personal
from assay.core.database import Connection
from assay.core.sql_text import quote
from assay.profiling.references import Seen
from assay.profiling.suggestion import Suggestion
from assay.scaffold.choices import Choices
from assay.scaffold.inferring import (
    checking,
    columns,
    keying,
    later_files,
    name_columns,
    non_data_rows,
    own_types,
    people,
    repeated_totals,
)
from assay.scaffold.inferring.keying import TYPED
from assay.scaffold.inferring.plan import PlannedTable
from assay.sources import Layout
from assay.sources.csv import locales


def decide(con: Connection, table: PlannedTable, others: list[str], choices: Choices) -> None:
    """Fill in `table` from its bronze rows, and leave its clean rows in `silver` for `suggest`."""
    non_data_rows.leave_out(con, table, non_data_rows.subheaders(con, table, choices.subheaders))
    non_data_rows.labelled_totals(con, table, choices.totals)
    stated = table.group.types
    for column in (column for column in table.columns if column.header in stated):
        column.reading = own_types.reading(con, table.bronze, column.raw, stated[column.header])
    untyped = [column for column in table.columns if column.header not in stated]
    columns.decide(con, table.bronze, table.file, untyped, table.layout, choices)
    non_data_rows.leave_out(con, table, non_data_rows.bare_totals(con, table, choices.totals))
    non_data_rows.leave_out(con, table, non_data_rows.worded_totals(con, table, choices.totals))
    non_data_rows.leave_out(con, table, non_data_rows.undated_totals(con, table, choices.totals))
    table.by_locale = _by_locale(con, table, choices)
    table.private = _private(con, table, choices.private)
    file = quote(table.file)
    table.file_names = [n for (n,) in con.execute(f"SELECT DISTINCT {file} FROM {table.bronze}").fetchall()]
    typed = ", ".join(f"{value} AS {quote(name)}" for name, value in _silver_values(table).items())
    con.execute(f"CREATE OR REPLACE TEMP TABLE {TYPED} AS SELECT {typed}, {file} FROM {table.bronze}")
    table.identity = keying.identity(con, table, others, choices)
    table.from_names = name_columns.found(con, table, TYPED, choices.dates)
    table.private |= _private_label(con, table, choices.private)
    target = quote("silver", table.name)
    con.execute(f"CREATE OR REPLACE TABLE {target} AS {keying.kept_rows(table)}")
    names = [column.name for column in table.columns]
    counts = ", ".join(f"count({quote(name)})" for name in names)
    table.rows, *filled = database.one(con, f"SELECT count(*), {counts} FROM {target}")
    table.filled = dict(zip(names, filled, strict=True))
    table.comes_by_month = _comes_by_month(con, table)
    table.repeated_totals = repeated_totals.found(con, table)
    if table.currency and table.currency.name not in table.private:
        currency = quote(table.currency.name)
        found = f"SELECT coalesce(min({currency}), '') FROM {target} HAVING count(DISTINCT {currency}) <= 1"
        for (only,) in con.execute(found).fetchall():  # it goes into a cell, where {{ would be Jinja's
            table.only_currency = only if re.fullmatch(r"[^{}\r\n]{0,30}", only) else None
    later_files.allow_for(con, table, choices)


def _comes_by_month(con: Connection, table: PlannedTable) -> bool:
    if not table.period or len(table.file_names) < 2:
        return False
    day = f"CAST({quote(table.period.name)} AS DATE)"
    spans = f"SELECT min({day}) AS first, max({day}) AS last FROM {TYPED} GROUP BY {quote(table.file)}"
    is_month = "date_trunc('month', first) = date_trunc('month', last) AND day(last) - day(first) >= 20"
    return bool(database.one(con, f"SELECT bool_and({is_month}) FROM ({spans})")[0])


def _silver_values(table: PlannedTable) -> dict[str, str]:
    """SQL for each column, as `cleanse` will leave it."""
    values = {}
    for column in table.columns:
        values[column.name] = table.value(column)
        for marker in ("", *column.markers) if column.reading.type == "VARCHAR" else ():
            values[column.name] = f"nullif({values[column.name]}, '{marker}')"
        if column.flag:
            values[column.flag] = f"nullif(flag_of({table.text(column)}), '')"
    return values


def _private(con: Connection, table: PlannedTable, given: list[str]) -> dict[str, str]:
    found, texts = dict[str, str](), dict[str, tuple[str, list[str]]]()
    for column in table.columns:
        names = [name for own in (column.name, column.header) for name in (own, f"{table.name}.{own}")]
        if any(name in given for name in names):
            found[column.name] = "you said so"
            continue
        text = table.text(column)
        first = con.execute(f"SELECT {text} FROM {table.bronze} WHERE {text} IS NOT NULL LIMIT 300")
        values = [value for (value,) in first.fetchall()]
        own = column.name.removeprefix("file_") if column.header in table.group.outer else column.name
        if kind := personal.kind_of_values(values, own):
            found[column.name] = f"holds {kind}"
        elif kind := personal.kind_of_fields(values, own):
            found[column.name] = f"has a field for {kind}"
        elif kind := personal.kind_of_name(own, table.name):
            found[column.name] = f"named like {kind}"
        elif column.reading.type == "VARCHAR":
            texts[column.name] = own, values
    is_of_people = people.is_of_people(table.name, [column.name for column in table.columns], bool(found))
    for name, (own, values) in texts.items():
        if people.holds_names(values, own, is_of_people=is_of_people):
            found[name] = "holds people's names"
    outer = [column.name for column in table.columns if column.header in table.group.outer]
    if "file_name" in outer and found.keys() & {*outer}:  # the file is about a person
        found.setdefault("file_name", f"named like {personal.NAME}")
    return {column.name: found[column.name] for column in table.columns if column.name in found}


def _private_label(con: Connection, table: PlannedTable, given: list[str]) -> dict[str, str]:
    """Files are often named for the person whom they are about."""
    if not (label := table.label):
        return {}
    if {label.name, f"{table.name}.{label.name}"} & {*given}:
        return {label.name: "you said so"}
    found = con.execute(f"SELECT DISTINCT {label.sql.replace('{}', quote(table.file))} FROM {TYPED}")
    names = [re.sub("[_-]", " ", text) for (text,) in found.fetchall() if text]
    return {label.name: "may be a person's name"} if table.private or people.are_given_names(names) else {}


def _by_locale(con: Connection, table: PlannedTable, choices: Choices) -> dict[str, str]:
    """The columns to watch in files from another locale, unless the user has vouched for such files."""
    delimiters = {p.file.name: p.layout.delimiter for p in table.group.parts if isinstance(p.layout, Layout)}
    raws = {c.raw: c.reading.convention for c in table.columns if c.reading.convention}
    if not delimiters or (len(set(delimiters.values())) > 1 and (choices.decimal or choices.dates)):
        return {}
    advice = "Save it as the others are, or say with --decimal or --dates how all of them are spelt."
    locales.require_same(con, table.bronze, table.file, [*raws], delimiters, table.layout.delimiter, advice)
    return raws


def suggest(con: Connection, table: PlannedTable, parents: list[str], seen: Seen) -> None:
    table.checks = checking.suggested(con, table, parents, seen)
    table.checks += [Suggestion("not_null", (c.name,), {"severity": "warn"}) for c in table.from_names]
    table.usual = checking.usual(con, table)
