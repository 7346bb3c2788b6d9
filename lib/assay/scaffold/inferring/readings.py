"""The ways in which all the values of a column can be read. Each is tried with the macro that will run."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

from assay.core import database
from assay.core.sql_text import literal
from assay.profiling import naming
from assay.scaffold.inferring.shapes import SHAPES, Shapes
from assay.scaffold.inferring.values import CURRENCIES, FLAG, UNITS
from assay.sources.csv.locales import MARKS

# Each as `plain_signs` finds it spelt. Any reading takes a space, so where there is one, it is the only mark.
_GROUPERS = {" ": " \u00a0\u202f", ",": ",", ".": ".", "'": "'’"}
# Digits. With more, a whole number is an id, which spreadsheets and JavaScript would round.
LONGEST_NUMBER = 15
_CODES = {"zip", "zipcode", "postcode", "postal", "plz", "phone", "telephone", "tel", "fax", "version"}
_CODES |= {"ean", "gtin", "upc", "barcode", "last4", "digit", "suffix", "ssn", "mrn", "mcc", "naics", "fips"}
_NUMBERED = {"section", "subsection", "clause", "chapter", "paragraph", "release", "wbs", "icd"}
_MONEY = {"amount", "price", "cost", "total", "revenue", "fee", "tax", "balance", "salary", "gross", "betrag"}
_MONEY |= {"debit", "credit", "deposit", "withdrawal", "paid", "money"}
_MONEY |= set(CURRENCIES.lower().split("|"))
_DATE_WORDS = {"date", "datum", "datetime", "timestamp"}
_CLOCK_WORDS = {"at", "start", "end", "from", "to", "open", "close", "arrival", "departure", "clock"}
_SPAN_WORDS = {"duration", "length", "elapsed", "runtime", "pace", "lap", "split", "score", "ratio", "verse"}
_SPAN_WORDS |= {"talk", "hold", "wait", "handle", "dwell", "spent", "taken", "avg", "average", "total"}
_SERIAL_OF_1970 = {"1900": 25569, "1904": 24107}
_DAYS = {
    "": [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d"),
        *(
            day.replace("%b", month)
            for day in (
                "%d %b %Y",
                "%d-%b-%Y",
                "%d/%b/%Y",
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
    "day-first": [*(f"%d{s}%m{s}%{y}" for y in "Yy" for s in "/.-"), *(f"%d{s}%b{s}%y" for s in "- /")],
    "month-first": [f"%m{s}%d{s}%{y}" for y in "Yy" for s in "/.-"],
    "year-first": [f"%y{s}%m{s}%d" for s in "/.-"],
}
_TIME = re.compile(
    r"^(.*?)(?:(T|(?<=[a-z]/\d{4}):|,? )\d\d?:\d\d(:\d\d)?([.,]\d{1,6})?( ?[AaPp][Mm])?)?$", re.DOTALL
)
_ZONE = r"(?<=[\dMm]) (GMT|UTC|[-+]\d\d)[-+\d:]*$"  # `zone_of` decides whether it is one


@dataclass(frozen=True)
class ValueReading:
    """`sql` has `{}` for the text. `convention` is the value of --dates or --decimal that this rests on."""

    type: str
    sql: str
    why: str = ""
    convention: str = ""
    misfits: int = 0  # rows
    unit: str = ""

    def of(self, text: str) -> str:
        return self.sql.replace("{}", text)


def booleans(values: Shapes) -> Iterator[ValueReading]:
    # A column of nothing but NO may be Norway.
    if values.any("(?i)^(yes|true)$") or (values.any("(?i)^false$") and not values.any("(?i)^no$")):
        yield ValueReading("BOOLEAN", "as_flag({})", misfits=values.misfits("as_flag({})"))


def has_flags(values: Shapes, name: str) -> bool:
    """Whether numbers are marked as estimated, provisional or the like, as `110 e` and `7.5*` are."""
    if naming.is_identifier(name) or not {"house", "address", "flat", "room"}.isdisjoint(naming.words(name)):
        return False
    flags = {found[1] if (found := re.search(FLAG, text)) else "" for text in values.rows_of}
    is_unit = len(flags) == 1 and re.fullmatch(UNITS, min(flags).strip())
    return any(flags) and not is_unit and values.all(rf"[-+−]?[\d.,' ]+|[-+−]?[\d.,' ]*{FLAG}")


def why_a_code(values: Shapes, name: str) -> str:
    """Why digits are no number here, or nothing."""
    words = [word for word in naming.words(name) if not naming.is_identifier(word)]
    last = "last4" if words[-2:] == ["last", "4"] else "".join(words[-1:])
    if values.any(r"^0\d+$"):
        return "codes with leading zeros"
    if values.all(r"((25[0-5]|(2[0-4]|1\d|[1-9])?\d)(\.|$)){4}"):
        return "network addresses"
    if values.any(rf"^-?\d{{{LONGEST_NUMBER + 1},}}$"):
        return f"ids of more than {LONGEST_NUMBER} digits"
    if values.any(r"^\d{12,}$") and values.any(r"^\d[.,]\d+E\+1\d$"):
        return "ids, of which a spreadsheet has rounded some"
    if last in ("month", "period") and values.any(r"^\d{4}\.\d\d?$"):
        return "months, in which .1 is not .10"
    if values.any(r"^\+[\d ]{9,}$") or last in _CODES or (last in _NUMBERED and values.any(r"\d\.\d")):
        return "codes, not quantities"
    # A program puts one digit before the exponent, and sooner or later a point or a sign.
    if values.any(r"^\d\d+[eE]\d+$|^\dE\d+$") and not values.any(r"[-+.,]"):
        return "codes, in which E is a letter"
    if naming.is_identifier(name) and values.any(r"\d[eE]\d|^\d+\.\d*[1-9]"):
        return "ids, not quantities"
    return ""


def is_numbering(values: Shapes, name: str, file: str) -> bool:
    """Whether .10 is not .1 here: one file has both 1.1 and 1.10, or counts on from 1.9 to 1.10."""
    if naming.is_quantity(name) or is_money(name):
        return False
    if not (values.all(r"\d+(\.\d+)?") and values.any(r"\.\d*[1-9]0$") and values.any(r"\.\d$")):
        return False
    twins = ["left(text, -1)"]
    if not values.any(r"\.0\d"):
        twins.append(r"regexp_replace(text, '\.10$', '.9')")
    return database.one(
        values.con,
        f"WITH spelt AS (SELECT DISTINCT {file} AS file, trimmed({values.value}) AS text"
        f" FROM {values.relation}) SELECT EXISTS (FROM (SELECT file, text, unnest([{', '.join(twins)}])"
        r" AS twin FROM spelt WHERE regexp_matches(text, '\.\d*[1-9]0$')) AS long"
        " JOIN spelt ON spelt.file = long.file AND spelt.text = twin AND twin <> long.text)",
    )[0]


def is_money(name: str) -> bool:
    return not _MONEY.isdisjoint(naming.words(name))


def _unit(values: Shapes) -> tuple[str, str]:
    """The one sign or unit that stands beside the numbers, and SQL for a text without it."""
    if not values.any("[$€£¥%A-Za-z]"):
        return "", "{}"
    # Without a space, 5m may be five million, and 2t a code.
    pattern = rf"([$€£¥%])|^({CURRENCIES}) ?[-\d]|\d ({UNITS})$|\d\b({UNITS})$|\d({CURRENCIES}|kg|km|cm|mm)$"
    groups = ", ".join(f"regexp_extract(plain_signs(text), {literal(pattern)}, {n})" for n in range(1, 6))
    units = values.ask(f"SELECT DISTINCT concat({groups}) FROM {SHAPES}")
    found = {unit for (unit,) in units}
    unit = max(found)
    # A column of 0.5 and 50% is on two scales, and so may one of 500 and 2 kg be.
    if not unit or len(found - {""}) > 1 or ("" in found and not _is_currency(unit)):
        return "", "{}"
    if unit == "%":  # a later 0.12 may be 12%
        return unit, "if(contains({}, '%'), replace({}, '%', ''), NULL)"
    if unit in "$€£¥":
        return unit, f"replace({{}}, '{unit}', '')"
    return unit, f"regexp_replace(trimmed({{}}), '{f'^{unit}|' * _is_currency(unit)}{unit}$', '')"


def _is_currency(unit: str) -> bool:
    return unit in (*"$€£¥", *CURRENCIES.split("|"))


def numbers(values: Shapes, name: str) -> Iterator[ValueReading]:
    """One reading for each decimal mark, or a single one where the marks play no part."""
    unit, text = _unit(values)
    has_marks = values.any("[.,]")
    # Only amounts are written so: a bare (1) or 1990- is something else.
    if has_marks and values.any(r"^[$€£¥]? *\(.*\d[.,]\d.*\)$|\d[.,]\d+-$"):
        text = f"minus_first({text})"
    is_amount = _is_currency(unit) or is_money(name)
    if is_amount:
        text = text.replace("{}", "dash_as_zero({})")
    for convention, point in list(MARKS.items())[: 1 + has_marks]:
        seen = (mark for mark, spelt in _GROUPERS.items() if values.any(rf"\d[{spelt}]\d{{3}}(\D|$)"))
        thousands = next((mark for mark in seen if mark != point), "")
        marks, why = "", [f"in {unit}"] if unit else []
        if point != ".":
            marks += f", point := '{point}'"
            why.append("decimal comma")
        if thousands:
            marks += f", thousands := {literal(thousands)}"
            why.append(f"thousands set off by {'a space' if thousands == ' ' else thousands}")
        kind, sql = _number_type(values, text, marks, is_amount, naming.is_identifier(name), unit)
        yield ValueReading(kind, sql, ", ".join(why), convention * has_marks, values.misfits(sql), unit)


def _number_type(
    values: Shapes, text: str, marks: str, is_amount: bool, is_id: bool, unit: str
) -> tuple[str, str]:
    places, whole, digits, is_plain, has_fraction, is_integer = values.ask(
        rf"""SELECT max(length(regexp_extract(n, '\.(\d*?)0*$', 1))), max(length(regexp_extract(n, '\d+'))),
            max(length(trim(regexp_replace(n, '[eE].*|\D', '', 'g'), '0'))), bool_and(n NOT ILIKE '%e%'),
            bool_or(n LIKE '%.%'), bool_and(regexp_full_match(n, '[-+]?\d+(\.0{{0,2}})?'))
        FROM (SELECT plain_number({text.replace("{}", "text")}{marks}) AS n FROM {SHAPES})""",
    )[0]
    if is_integer and (is_id or not (has_fraction or _is_currency(unit))):  # pandas writes ids as 1.0
        return "BIGINT", f"as_integer({text}{marks})"
    # 17 digits are what a program prints of a double; more, or a large amount to the cent, it cannot hold.
    is_cents, is_long = (
        is_plain and is_amount and places <= 2,
        is_plain and digits > (17 if places > 4 else 15),
    )
    if is_cents or is_long:
        places = min(max(places, 2), 38)
        kind = f"DECIMAL({18 if whole + places <= 16 else 38}, {places})"
        return kind, f"TRY_CAST(within_places({text}, {places}{marks}) AS {kind})"
    return "DOUBLE", f"as_double({text}{marks})"


def times_of_day(values: Shapes, name: str) -> Iterator[ValueReading]:
    """`3:45` may be the length of a song, so it takes seconds, two digits, AM or PM, or a telling name."""
    words = set(naming.words(name))
    if values.rows_with(r"^\d\d?:\d\d") * 2 < values.rows or words & _SPAN_WORDS:
        return
    if words & _CLOCK_WORDS or not values.any(r"^\d:\d\d$") or values.any("(?i)[ap]m$"):
        yield ValueReading("TIME", "as_time({})", misfits=values.misfits_by_value("as_time({})"))


def _examples(values: Shapes) -> Iterator[str]:
    """The first and last value of each of the commonest spellings that are as long as a date."""
    spellings = defaultdict(list)
    for text in values.rows_of:
        if 6 <= len(text) <= 40:
            spellings[re.sub(r"\d", "9", re.sub(r"[^\W\d]", "a", text))].append(text)
    by_rows = sorted(
        spellings.values(), key=lambda texts: (-sum(map(values.rows_of.__getitem__, texts)), min(texts))
    )
    for texts in by_rows[:100]:
        yield from (min(texts), max(map(values.last_of.__getitem__, texts)))


def _iso_times(values: Shapes) -> ValueReading | None:
    """Those that no format reads: with a zone, or finer than a microsecond."""
    fine = "as_utc_nanoseconds({})"
    if not values.any(r":\d\d.*(Z|UTC|[-+][\d:]{2,5})$"):
        return ValueReading("TIMESTAMP_NS", "as_nanoseconds({})") if values.any(r"-.*:\d\d\.\d{7}") else None
    # Zeros may be all that the first files have there. A year such as 9999 fits only in the coarser type.
    if values.any(r":\d\d\.\d{7}") and (values.any(r"\.\d{6}0*[1-9]") or not values.misfits_by_value(fine)):
        return ValueReading("TIMESTAMP_NS", fine, "in UTC")
    return ValueReading("TIMESTAMP", "as_utc({})", "in UTC")


def dates(values: Shapes, name: str) -> Iterator[ValueReading]:
    """One reading for each order of day and month that some value has, or one that needs no order."""
    is_zoned = values.any(f":.*{_ZONE}") and not values.any(r" \d\d?:\d\d -\d\d:\d\d$")  # or from and to
    if iso := _iso_times(values):
        yield (iso := replace(iso, misfits=values.misfits_by_value(iso.sql)))
        if not (iso.misfits and is_zoned):
            return
    is_named_so = not {"date", "day", "datum"}.isdisjoint(naming.words(name))
    found: dict[str, set[str]] = {order: set() for order in _DAYS}
    for text in _examples(values):
        if not re.fullmatch(r"[-+]?\d*[.,]?\d+", text) or (is_named_so and len(text) == 8):
            for order, spelling in _spellings(re.sub(_ZONE, "", text)):
                found[order].add(spelling)
    for order in [order for order in _DAYS if order and found[order]] or [""]:
        # %y goes first: it refuses four digits, where %Y would take two.
        if formats := sorted(found[""] | found[order], key=lambda each: ("%y" not in each, each)):
            is_timed = any(":" in each for each in formats)
            macro = "as_zoned" if is_zoned else "as_timestamp" if is_timed else "as_date"
            sql = f"{macro}({{}}, {literal(formats)})"
            remarks = [
                order.replace("-", " "),
                "years from 1969 to 2068" * ("%y" in sql),
                "in UTC" * is_zoned,
            ]
            why = ", ".join(filter(None, remarks))
            misfits = values.misfits_by_value(sql)
            yield ValueReading("TIMESTAMP" if is_timed else "DATE", sql, why, order, misfits)


def serial_dates(values: Shapes, name: str, spelt: list[ValueReading], system: str) -> list[ValueReading]:
    """The readings that fit a column of dates of which some or all have lost their format, as 45304 has."""
    words = naming.words(name)
    is_named_so = _DATE_WORDS & {words[0], words[-1]} or words[-1] == "at" or name == "day"
    if system not in _SERIAL_OF_1970 or not is_named_so or not values.any(r"^\d{5}([.,]|$)"):
        return []
    serial, found = f"as_serial({{}}, start_of_1970 := {_SERIAL_OF_1970[system]})", []
    has_times = values.any(r"^\d{5}[.,]\d*[1-9]")
    for other in spelt or [ValueReading("DATE", "")]:
        kind = "TIMESTAMP" if has_times else other.type
        sql = f"CAST({f'coalesce({other.sql}, {serial})' if other.sql else serial} AS {kind})"
        why = ", ".join(filter(None, [other.why, f"serial numbers of the {system} date system"]))
        found.append(ValueReading(kind, sql, why, other.convention, values.misfits_by_value(sql)))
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
