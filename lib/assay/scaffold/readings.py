"""The ways in which all the values of a column can be read. Each is tried with the macro that will run."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from assay.core import database
from assay.core.database import Connection
from assay.core.sql_text import literal
from assay.profiling import naming
from assay.scaffold.values import CURRENCIES, UNITS

VALUES = "column_values"  # the table of a column's distinct values: `text`, and its `rows`
MARKS = {"point": ".", "comma": ","}
# Digits. With more, a whole number is an id, which spreadsheets and JavaScript would round.
LONGEST_NUMBER = 15
_CODES = {"zip", "zipcode", "postcode", "postal", "plz", "phone", "telephone", "tel", "fax", "version"}
_CODES |= {"ean", "gtin", "upc", "barcode"}
_MONEY = {"amount", "price", "cost", "total", "revenue", "fee", "tax", "balance", "salary"}
_MONEY |= set(CURRENCIES.lower().split("|"))
_DATE_WORDS = {"date", "datum", "datetime", "timestamp"}
_SERIAL_OF_1970 = {"1900": 25569, "1904": 24107}
_DAYS = {
    "": [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d"),
        *(
            day.replace("%b", month)
            for day in (
                "%d %b %Y",
                "%d-%b-%Y",
                "%d. %b %Y",
                "%d%b%Y",
                "%b %d, %Y",
                "%b %d %Y",
                "%a, %d %b %Y",
            )
            for month in ("%b", "%B")
        ),
        "%A, %B %d, %Y",
    ],
    "day-first": [*(f"%d{s}%m{s}%{y}" for y in "Yy" for s in "/.-"), "%d-%b-%y", "%d %b %y"],
    "month-first": [f"%m{s}%d{s}%{y}" for y in "Yy" for s in "/.-"],
    "year-first": [f"%y{s}%m{s}%d" for s in "/.-"],
}
_TIME = re.compile(r"^(.*?)(?:(T|,? )\d\d?:\d\d(:\d\d)?([.,]\d{1,6})?( ?[AaPp][Mm])?)?$", re.DOTALL)


@dataclass(frozen=True)
class Reading:
    """`sql` has `{}` for the text. `convention` is the value of --dates or --decimal that this rests on."""

    type: str
    sql: str
    why: str = ""
    convention: str = ""
    misfits: int = 0  # rows

    def of(self, text: str) -> str:
        return self.sql.replace("{}", text)


def any_value(con: Connection, pattern: str, text: str = "text") -> bool:
    return database.one(
        con, f"SELECT EXISTS (FROM {VALUES} WHERE regexp_matches({text}, {literal(pattern)}))"
    )[0]


def _misfits(con: Connection, sql: str) -> int:
    value = sql.replace("{}", "text")
    return database.one(con, f"SELECT coalesce(sum(rows), 0) FROM {VALUES} WHERE {value} IS NULL")[0]


def flags(con: Connection) -> Iterator[Reading]:
    # A column of nothing but NO may be Norway.
    if not any_value(con, "(?i)^no$") or any_value(con, "(?i)^(yes|true)$"):
        yield Reading("BOOLEAN", "as_flag({})", misfits=_misfits(con, "as_flag({})"))


def why_a_code(con: Connection, name: str) -> str:
    """Why digits are no number here, or nothing."""
    words = [word for word in naming.words(name) if not naming.is_identifier(word)]
    if any_value(con, r"^0\d+$"):
        return "codes with leading zeros"
    if any_value(con, rf"^-?\d{{{LONGEST_NUMBER + 1},}}$"):
        return f"ids of more than {LONGEST_NUMBER} digits"
    if any_value(con, r"^\d{12,}$") and any_value(con, r"^\d[.,]\d+E\+1\d$"):
        return "ids, of which a spreadsheet has rounded some"
    if words[-1:] in (["month"], ["period"]) and any_value(con, r"^\d{4}\.\d\d?$"):
        return "months, in which .1 is not .10"
    if any_value(con, r"^\+[\d ]{9,}$") or (words and words[-1] in _CODES):
        return "codes, not quantities"
    return (
        "ids, not quantities"
        if naming.is_identifier(name) and any_value(con, r"\d[eE]\d|^\d+\.\d*[1-9]")
        else ""
    )


def _unit(con: Connection) -> tuple[str, str]:
    """The one sign or unit that stands beside the numbers, and SQL for a text without it."""
    if not any_value(con, "[$€£¥%A-Za-z]"):
        return "", "{}"
    # Without a space, 5m may be five million, and 2t a code.
    pattern = rf"([$€£¥%])|^({CURRENCIES}) ?[-\d]|\d ({UNITS})$|\d\b({UNITS})$|\d({CURRENCIES}|kg|km|cm|mm)$"
    groups = ", ".join(f"regexp_extract(plain_signs(text), {literal(pattern)}, {n})" for n in range(1, 6))
    found = {unit for (unit,) in con.execute(f"SELECT DISTINCT concat({groups}) FROM {VALUES}").fetchall()}
    unit = max(found)
    # A column of 0.5 and 50% is on two scales, and so may one of 500 and 2 kg be.
    if not unit or len(found - {""}) > 1 or ("" in found and not _is_currency(unit)):
        return "", "{}"
    if unit in "$€£¥%":
        return unit, f"replace({{}}, '{unit}', '')"
    return unit, f"regexp_replace(trimmed({{}}), '{f'^{unit}|' * _is_currency(unit)}{unit}$', '')"


def _is_currency(unit: str) -> bool:
    return unit in (*"$€£¥", *CURRENCIES.split("|"))


def numbers(con: Connection, name: str) -> Iterator[Reading]:
    """One reading for each decimal mark, or a single one where the marks play no part."""
    unit, text = _unit(con)
    has_marks = any_value(con, "[.,]")
    # Only amounts are written so: a bare (1) or 1990- is something else.
    if has_marks and any_value(con, r"^\(.*\d[.,]\d.*\)$|\d[.,]\d+-$"):
        text = f"minus_first({text})"
    for convention, point in list(MARKS.items())[: 1 + has_marks]:
        groupers = [mark for mark in ",.' " if mark != point]
        thousands = next(
            (m for m in groupers if any_value(con, rf"\d[{m}]\d{{3}}(\D|$)", "plain_signs(text)")), ""
        )
        marks = f", point := '{point}'" * (point != ".") + f", thousands := {literal(thousands)}" * bool(
            thousands
        )
        why = [f"in {unit}"] * bool(unit) + ["decimal comma"] * (point != ".")
        why += [f"thousands set off by {'a space' if thousands == ' ' else thousands}"] * bool(thousands)
        is_money = _is_currency(unit) or not _MONEY.isdisjoint(naming.words(name))
        kind, sql = _number_type(con, text, marks, is_money, naming.is_identifier(name))
        yield Reading(kind, sql, ", ".join(why), convention * has_marks, _misfits(con, sql))


def _number_type(con: Connection, text: str, marks: str, is_money: bool, is_id: bool) -> tuple[str, str]:
    places, whole, digits, is_plain, has_fraction, is_integer = database.one(
        con,
        rf"""SELECT max(length(regexp_extract(n, '\.(\d*?)0*$', 1))), max(length(regexp_extract(n, '\d+'))),
            max(length(trim(regexp_replace(n, '[eE].*|\D', '', 'g'), '0'))), bool_and(n NOT ILIKE '%e%'),
            bool_or(n LIKE '%.%'), bool_and(regexp_full_match(n, '[-+]?\d+(\.0{{0,2}})?'))
        FROM (SELECT plain_number({text.replace("{}", "text")}{marks}) AS n FROM {VALUES})""",
    )
    if is_integer and (is_id or not has_fraction):  # pandas writes ids as 1.0 once one is missing
        return "BIGINT", f"as_integer({text}{marks})"
    # 17 digits are what a program prints of a double; more, or a large amount to the cent, it cannot hold.
    is_cents, is_long = (
        is_plain and is_money and places <= 2,
        is_plain and digits > (17 if places > 4 else 15),
    )
    if is_cents or is_long:
        places = min(max(places, 2), 38)
        kind = f"DECIMAL({18 if whole + places <= 16 else 38}, {places})"
        return kind, f"TRY_CAST(within_places({text}, {places}{marks}) AS {kind})"
    return "DOUBLE", f"as_double({text}{marks})"


def dates(con: Connection, name: str) -> Iterator[Reading]:
    """One reading for each order of day and month that some value has, or one that needs no order."""
    if any_value(con, r":\d\d.*(Z|UTC|[-+][\d:]{2,5})$"):
        yield Reading("TIMESTAMP", "as_utc({})", "in UTC", misfits=_misfits(con, "as_utc({})"))
        return
    shape = r"regexp_replace(regexp_replace(text, '\d', '9', 'g'), '\pL', 'a', 'g')"
    examples = con.execute(
        f"SELECT unnest([min(text), max(text)]) FROM {VALUES} WHERE length(text) BETWEEN 6 AND 40"
        f" GROUP BY {shape} ORDER BY sum(rows) DESC, {shape} LIMIT 200"
    ).fetchall()
    is_named_so = not {"date", "day", "datum"}.isdisjoint(naming.words(name))
    found: dict[str, set[str]] = {order: set() for order in _DAYS}
    for (text,) in examples:
        if not re.fullmatch(r"[-+]?\d*[.,]?\d+", text) or (is_named_so and len(text) == 8):
            for order, spelling in _spellings(text):
                found[order].add(spelling)
    for order in [order for order in _DAYS if order and found[order]] or [""]:
        # %y goes first: it refuses four digits, where %Y would take two.
        if formats := sorted(found[""] | found[order], key=lambda each: ("%y" not in each, each)):
            is_timed = any(":" in each for each in formats)
            sql = f"as_{'timestamp' if is_timed else 'date'}({{}}, {literal(formats)})"
            why = order.replace("-", " ") + ", years from 1969 to 2068" * ("%y" in sql)
            yield Reading("TIMESTAMP" if is_timed else "DATE", sql, why, order, _misfits(con, sql))


def serial_dates(con: Connection, name: str, spelt: list[Reading], system: str) -> list[Reading]:
    """The readings that fit a column of dates of which some or all have lost their format, as 45304 has."""
    words = naming.words(name)
    is_named_so = _DATE_WORDS & {words[0], words[-1]} or words[-1] == "at" or name == "day"
    if system not in _SERIAL_OF_1970 or not is_named_so or not any_value(con, r"^\d{5}([.,]|$)"):
        return []
    serial, found = f"as_serial({{}}, start_of_1970 := {_SERIAL_OF_1970[system]})", []
    has_times = any_value(con, r"^\d{5}[.,]\d*[1-9]")
    for other in spelt or [Reading("DATE", "")]:
        kind = "TIMESTAMP" if has_times else other.type
        sql = f"CAST({f'coalesce({other.sql}, {serial})' if other.sql else serial} AS {kind})"
        why = ", ".join(filter(None, [other.why, f"serial numbers of the {system} date system"]))
        found.append(Reading(kind, sql, why, other.convention, _misfits(con, sql)))
    return [reading for reading in found if not reading.misfits]


def _spellings(text: str) -> Iterator[tuple[str, str]]:
    day, gap, seconds, fraction, half = _TIME.findall(text)[0]
    time = (
        f"{gap}%{'I' if half else 'H'}:%M{':%S' * bool(seconds)}{(fraction[:1] + '%f') * bool(fraction)}"
        * bool(gap)
    )
    time += half[:-2] + "%p" * bool(half)
    for order, spellings in _DAYS.items():
        for spelling in spellings:
            with suppress(ValueError):
                datetime.strptime(day, spelling)
                yield order, spelling + time
