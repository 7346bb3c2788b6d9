"""Dates and times. Both engines count days by the Gregorian calendar, and these times have no zone."""

import calendar
import re

from assay.spark.sql import regexes
from assay.spark.sql.casts import DAY, MICROS, cast, read
from assay.spark.sql.values import Refusal, Value, evaluated, let, named, string, unsure

_MICROS_IN = {"microsecond": 1, "millisecond": 10**3, "second": 10**6, "minute": 60 * 10**6}
_MICROS_IN |= {"hour": 3600 * 10**6, "day": DAY}
_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
PARTS = {
    **{part: part + "({})" for part in ("year", "quarter", "month", "day", "hour", "minute", "second")},
    "isodow": "weekday({}) + 1",
    "dayofweek": "dayofweek({}) - 1",
    "dayofyear": "dayofyear({})",
    "week": "weekofyear({})",
}
# Not `calendar.month_name`, which follows the machine's language.
_MONTHS = [
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
]
_WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_TWO = r"(\d{1,2}+)"
# For each of strptime's fields: its pattern, the part that it gives, and its number from its text `¶`.
_NUMBER = "CAST(¶ AS INT)"
_MONTH = f"CAST(array_position(array({', '.join(repr(m[:3]) for m in _MONTHS)}), lower(left(¶, 3))) AS INT)"
_FIELDS = {
    "Y": (r"(\d{1,4}+)", "year", _NUMBER),
    "y": (_TWO, "year", f"{_NUMBER} + if({_NUMBER} < 69, 2000, 1900)"),
    "m": (_TWO, "month", _NUMBER),
    "b": (f"((?i:{'|'.join(month[:3] for month in _MONTHS)}))", "month", _MONTH),
    "B": (f"((?i:{'|'.join(_MONTHS)}))", "month", _MONTH),
    "d": (_TWO, "day", _NUMBER),
    "a": (f"((?i:{'|'.join(day[:3] for day in _WEEKDAYS)}))", "weekday", ""),
    "A": (f"((?i:{'|'.join(_WEEKDAYS)}))", "weekday", ""),
    "H": (_TWO, "hour", _NUMBER),
    "I": (r"((?>1\d|0?[1-9](?!\d)|0[1-9]))", "hour", f"if({_NUMBER} > 12, NULL, {_NUMBER} % 12)"),
    "p": ("((?i:[ap]m))", "half", "if(lower(¶) = 'pm', 12, 0)"),
    "M": (_TWO, "minute", _NUMBER),
    "S": (_TWO, "second", f"if({_NUMBER} > 59, NULL, {_NUMBER})"),
    "f": (r"(\d{1,6}+)", "fraction", "CAST(concat('0.', ¶) AS DECIMAL(6, 6))"),
    "g": (r"(\d{1,3}+)", "fraction", "CAST(concat('0.', ¶) AS DECIMAL(6, 6))"),
}
_WRITTEN = {"Y": "yyyy", "m": "MM", "d": "dd", "H": "HH", "M": "mm", "S": "ss"}


def moment(value: Value) -> str:
    return cast(value, named("TIMESTAMP")).sql


def micros(value: Value) -> str:
    return MICROS.format(moment(value))


def from_micros(sql: str) -> str:
    return f"CAST(timestamp_micros({sql}) AS TIMESTAMP_NTZ)"


def _floor(sql: str, step: int) -> str:
    return let(sql, f"(§ - pmod(§, {step}L))")


def _month_number(sql: str) -> str:
    return let(sql, "(year(§) * 12L + month(§) - 1)")


def length(interval: Value) -> tuple[int, int]:
    """In months and microseconds."""
    if not interval.constant:
        raise Refusal("an INTERVAL that varies by row. Add a number of days to a DATE, or use date_diff")
    part = f"date_part('{{}}', {interval.constant})".format
    months = evaluated(f"{part('year')} * 12 + {part('month')}")
    return months, evaluated(f"epoch_us({interval.constant} - to_months({months}))")


def shifted(value: Value, interval: Value, sign: int) -> str:
    months, rest = length(interval)
    sql = f"timestampadd(MONTH, {sign * months}, {moment(value)})" if months else moment(value)
    return from_micros(f"{MICROS.format(sql)} + {sign * rest}L") if rest else sql


def _unit(part: Value, known: list[str]) -> str:
    unit = part.known("a date part").lower().removesuffix("s")
    if unit not in known:
        raise Refusal(f"the date part {unit!r} here. Use one of {', '.join(known)}")
    return unit


def date_part(part: Value, value: Value) -> str:
    return PARTS[_unit(part, [*PARTS])].format(moment(value))


def date_diff(part: Value, start: Value, end: Value) -> str:
    """The boundaries crossed, where Spark counts whole units."""
    unit = _unit(part, [*_MICROS_IN, *_MONTHS_IN])
    step = _MICROS_IN.get(unit) or _MONTHS_IN[unit]
    first, last = (micros(v) if unit in _MICROS_IN else _month_number(moment(v)) for v in (start, end))
    return f"({_floor(last, step)} - {_floor(first, step)}) DIV {step}L"


def date_trunc(part: Value, value: Value) -> str:
    unit = _unit(part, [*_MICROS_IN, "week", *_MONTHS_IN])
    if unit in _MICROS_IN:
        return from_micros(_floor(micros(value), _MICROS_IN[unit]))
    return f"trunc(CAST({moment(value)} AS DATE), '{unit}')"


def _step(interval: Value) -> tuple[int, int]:
    months, rest = length(interval)
    if min(months, rest) != 0 or not months + rest:
        raise Refusal("a step that is not positive, or mixes months and days. Give one unit")
    return months, rest


def time_bucket(interval: Value, value: Value, origin: Value | None = None) -> str:
    months, rest = _step(interval)
    if months:
        start = _month_number(moment(origin)) if origin else str(2000 * 12)
        number = f"{_floor(f'({_month_number(moment(value))} - {start})', months)} + {start}"
        return f"timestampadd(MONTH, {number} - 24000, TIMESTAMP_NTZ '2000-01-01')"
    start = micros(origin) if origin else f"{calendar.timegm((2000, 1, 3, 0, 0, 0))}000000L"
    return from_micros(f"{_floor(f'({micros(value)} - {start})', rest)} + {start}")


def series(first: Value, last: Value, interval: Value) -> str:
    (months, rest), start, end = _step(interval), moment(first), moment(last)
    step = f"INTERVAL {months} MONTH" if months else f"INTERVAL {rest} MICROSECOND"
    # DuckDB goes on from the 28th once it has passed February.
    late = f" WHEN day({start}) > 28 THEN {unsure('a monthly series from', start)}" if months else ""
    return f"CASE WHEN {start} > {end} THEN array(){late} ELSE sequence({start}, {end}, {step}) END"


def _parsed(form: str) -> str:
    pattern, parts = r"^\s*+", dict[str, str]()
    for token in re.findall(r"%.|\s+|.", form.strip(), re.DOTALL):
        if token[0] != "%":
            pattern += r"\s++" if token.isspace() else regexes.escaped(token)
            continue
        if token[1:] not in _FIELDS or _FIELDS[token[1]][1] in parts or ("%I" in form) != ("%p" in form):
            known = " ".join(f"%{letter}" for letter in _FIELDS)
            raise Refusal(f"{token} in the format {form!r}. Use each of {known} once, and %I with %p")
        piece, part, sql = _FIELDS[token[1]]
        pattern += piece
        parts[part] = sql.replace("¶", f"§[{len(parts)}]")
    number = {"year": "1900", "month": "1", "day": "1", **parts}.get
    moment = (
        f"try_make_timestamp_ntz({number('year')}, {number('month')}, {number('day')},"
        f" {number('hour', '0')} + {number('half', '0')}, {number('minute', '0')},"
        f" {number('second', '0')} + {number('fraction', '0')})"
    )
    whole, groups = string(pattern + r"\s*+\z"), "|".join(f"${n + 1}" for n in range(len(parts)))
    texts = f"split(regexp_replace(§, {whole}, '{groups}'), '[|]')"
    return f"if(§ RLIKE {whole}, {let(texts, moment)}, NULL)"


def strptime(text: Value, formats: Value, *, lenient: bool = False) -> str:
    """Spark's own parser is stricter about widths and spaces."""
    given = formats.known("a format")
    tries = [_parsed(form) for form in ([given] if isinstance(given, str) else given)]
    words = string(r"(?i)^\s*(?:-?infinity|epoch)\s*$")
    special = f"if(§ RLIKE {words}, {unsure('this word as a time', '§')}, NULL)"
    return let(text.sql, read(f"coalesce({', '.join([*tries, special])})", "a time", lenient))


def strftime(value: Value, form: Value) -> str:
    pieces = []
    for token in re.findall(r"%.?|[^%]+", form.known("a format"), re.DOTALL):
        if token[0] == "%" and token[1:] not in _WRITTEN:
            raise Refusal(f"{token} in strftime. Use {' '.join(f'%{letter}' for letter in _WRITTEN)}")
        pieces.append(f"date_format(§, '{_WRITTEN[token[1]]}')" if token[0] == "%" else string(token))
    return let(moment(value), f"concat({', '.join(pieces)})")
