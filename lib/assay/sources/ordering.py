"""Which of a table's files is the later one, as a person reads their names."""

import calendar
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations, groupby, pairwise
from pathlib import Path

from assay.sources.files import archives

Date = tuple[int, ...]  # year, month and day, as far as the name gives them
_FIELD_ORDERS = ("ymd", "dmy", "mdy")
_MONTH_NAMES = [name.lower() for name in calendar.month_name[1:]]
_MONTHS = {name[:size]: n for n, name in enumerate(_MONTH_NAMES, 1) for size in (3, 9)} | {"sept": 9}
MONTH = rf"(?<![a-z])(?P<name>{'|'.join(_MONTHS)})(?![a-z])"
_YEAR, _DAY, _GAP = r"(?P<y>(?:19|20)\d\d)", r"(?P<d>\d\d?)(?:st|nd|rd|th)?", r"[-_., ]"
# The first that matches decides. The day and the month in `a` and `b` may be either way round.
_DATES = [
    re.compile(rf"(?<!\d){pattern}(?!\d)")
    for pattern in (
        rf"{_YEAR}(?P<gap>{_GAP})(?P<m>\d\d?)(?P=gap){_DAY}",
        rf"{_YEAR}(?P<m>\d\d)(?P<d>\d\d)(?P<time>\d{{4}}|\d{{6}})?",
        rf"(?P<a>\d\d?)(?P<gap>{_GAP})(?P<b>\d\d?)(?P=gap){_YEAR}",
        rf"(?P<a>\d\d)(?P<b>\d\d){_YEAR}",
        rf"{MONTH}{_GAP}*{_DAY}{_GAP}+{_YEAR}",
        rf"{_DAY}{_GAP}*{MONTH}{_GAP}*{_YEAR}",
        rf"{_YEAR}{_GAP}*{MONTH}(?:{_GAP}*{_DAY})?",
        rf"{MONTH}{_GAP}*{_YEAR}",
        r"(?P<a>\d\d)(?P<gap>[-.])(?P<b>\d\d)(?P=gap)(?P<c>\d\d)",
        rf"{_YEAR}{_GAP}?(?P<m>\d\d)",
        rf"{_YEAR}{_GAP}?(?:q|h|w|week){_GAP}?(?P<part>\d\d?)",
        rf"(?<![a-z])(?:q|h|w|week){_GAP}?(?P<part>\d\d?){_GAP}{_YEAR}",
        rf"{_YEAR}{_GAP}(?P<part>\d{{1,3}})",
        rf"(?P<m>\d\d?){_GAP}{_YEAR}",
        rf"{MONTH}(?:{_GAP}*{_DAY})?",
    )
]
REVISION_WORDS = "version|rev|revised|corrected|correction|fixed|fix|updated|update|final|copy"
REVISED = rf"v(?=[ .]?\d)|{REVISION_WORDS}"
_REVISION = re.compile(
    rf"{_GAP}*\((\d{{1,3}})\)$|(?:{_GAP}+|(?<=\d))(?:{REVISED}){_GAP}?(\d{{0,3}})$|^copy of "
)
_CLOCK = re.compile(r"(?<!\d)(\d\d?)((?:[-._:h]\d\d){0,2})[-_ ]?([ap])m(?![a-z])")


@dataclass(frozen=True, order=True)
class _Place:
    """What a name says, in the order in which that counts."""

    date: Date
    words: tuple[str, ...]
    numbers: tuple[int, ...]
    revision: tuple[int, ...]

    def tells(self, other: "_Place") -> bool:
        if self.date and other.date and self.date != other.date:
            # With no year, January may follow December.
            return bool(self.date[0] or other.date[0]) or abs(self.date[1] - other.date[1]) <= 6
        return (self.date, self.words) == (other.date, other.words) and self != other


def file_order(names: Iterable[str]) -> list[str]:
    """The names from the earliest to the latest: by date, then by number, then by revision, as in `_v2`.

    Where names do not tell, the alphabet decides. In SQL, a file's place among its table's is
    `list_position(getvariable('file_names'), file)`.
    """
    places = _readings(names)[0]
    return sorted(places, key=lambda name: (places[name], name))


def unordered_pair(names: Iterable[str]) -> tuple[str, str] | None:
    """Two of the names that do not tell which is the later, such as north.csv and south.csv."""
    readings = _readings(names)
    first = readings[0]
    # If each follows from the one before it, all are in order.
    for one, other in pairwise(sorted(first, key=lambda name: (first[name], name))):
        if not first[one].tells(first[other]) or any(places[one] >= places[other] for places in readings):
            return min(one, other), max(one, other)
    return None


def is_next_in_series(earlier: str, later: str) -> bool:
    """Whether the names differ in a date or a number, and not merely as a file and its copy do."""
    places = _readings([earlier, later])[0]
    one, other = places[earlier], places[later]
    return one.words == other.words and (one.date, one.numbers) != (other.date, other.numbers)


def date_in(name: str) -> Date:
    """As far as the name gives it. Empty if it has none."""
    return _readings([name])[0][name].date


def issue_of(name: str) -> str:
    """What sets a file off from the others of its series, and not from its own copies and corrections."""
    place = _readings([name])[0][name]
    partitions = [folder for folder in name.split("/")[:-1] if "=" in folder]
    return str([(place.date, place.numbers) if place.date or place.numbers else place.words, *partitions])


def revisions(names: Iterable[str]) -> list[tuple[str, str]]:
    """Each two files, the earlier first, that are named as one and its correction: `a.csv`, `a (1).csv`."""
    places = _readings(names)[0]
    ordered = sorted(places, key=lambda name: (places[name], name))
    alike = groupby(ordered, key=lambda name: replace(places[name], revision=()))
    pairs = (pair for _, same in alike for pair in combinations(same, 2))
    return [(one, other) for one, other in pairs if places[one].revision != places[other].revision]


def _readings(names: Iterable[str]) -> list[dict[str, _Place]]:
    """Each name's place, once for each order of day, month and year that suits the most names."""
    places = {name: _places(name) for name in names}
    fitting = {order: sum(bool(each[order].date) for each in places.values()) for order in _FIELD_ORDERS}
    best = [order for order in _FIELD_ORDERS if fitting[order] == max(fitting.values())]
    if {"ymd", "dmy"} <= {*best} and any(each["dmy"].date[:1] == (0,) for each in places.values()):
        best = _as_years_or_days([*places.values()], best)
    return [{name: each[order] for name, each in places.items()} for order in best]


def _as_years_or_days(places: list[dict[str, _Place]], orders: list[str]) -> list[str]:
    """`Dec-23` has a year under "ymd", and else a day. The reading that brings the files nearer holds."""
    years = _widest_gap(each["ymd"].date for each in places if each["ymd"].date[1:])
    days = _widest_gap(each["dmy"].date for each in places if each["dmy"].date[:1] == (0,))
    as_days = [order for order in orders if order != "ymd"]
    if years > max(1, days):
        return as_days
    recur = len({each["ymd"].date[:1] for each in places}) < len({each["ymd"].date for each in places})
    return ["ymd"] if years <= 3 or recur else [*as_days, "ymd"]


def _widest_gap(dates: Iterable[Date]) -> int:
    """In months, from one to the next."""
    months = sorted(12 * year + month for year, month, *_ in dates)
    return max((later - earlier for earlier, later in pairwise(months)), default=0)


@cache
def _places(name: str) -> dict[str, _Place]:
    *folders, file = name.lower().removesuffix(archives.compression(name)).split("/")
    parts, revision = [], list[int]()
    for part in [*(folder.removesuffix(".zip") for folder in folders), Path(file).stem]:
        marks = list[int]()
        while mark := _REVISION.search(part):
            marks.insert(0, int(mark[1] or mark[2] or 1))
            part = part[: mark.start()] + part[mark.end() :]
        parts.append(part)
        revision += marks
    stem = "_".join(parts)
    dates, rest = dict.fromkeys(_FIELD_ORDERS, Date()), stem
    for match in (match for pattern in _DATES for match in pattern.finditer(stem)):
        found = {order: _date(match.groupdict(), order) for order in _FIELD_ORDERS}
        if any(found.values()):
            dates, rest = (
                found,
                f"{stem[: match.start()]} {match.groupdict().get('time') or ''} {stem[match.end() :]}",
            )
            break
    # With neither a date nor minutes, the number before PM may be the day's.
    if any(dates.values()) or re.search(r"\d[.:]\d\d ?[ap]m", rest):
        rest = _CLOCK.sub(lambda time: f"{int(time[1]) % 12 + 12 * (time[3] == 'p')}{time[2]}", rest)
    words, numbers = tuple(re.findall(r"[^\W\d_]+", rest)), tuple(map(int, re.findall(r"\d+", rest)))
    return {order: _Place(date, words, numbers, tuple(revision)) for order, date in dates.items()}


def _date(fields: dict[str, str | None], order: str) -> Date:
    """Empty if there is no such date."""
    numbers = {field: int(text) for field, text in fields.items() if text and text.isdigit()}
    if "c" in numbers:
        numbers = dict(zip(order, (numbers["a"], numbers["b"], numbers["c"]), strict=True))
        numbers["y"] += 2000
    elif "a" in numbers:
        if order == "ymd" or (order == "mdy" and fields.get("gap") == "." and numbers["b"] <= 12):
            return ()  # those who write dots put the day first
        numbers |= dict(zip(order, (numbers["a"], numbers["b"]), strict=False))
    if "part" in numbers:
        return numbers["y"], numbers["part"]
    year, month = numbers.get("y", 0), _MONTHS.get(fields.get("name") or "") or numbers["m"]
    if not 1 <= month <= 12:
        return ()
    if order == "ymd" and not year and len(fields.get("d") or "") == 2:
        return numbers["d"] + (1900 if numbers["d"] > 68 else 2000), month
    if "d" not in numbers:
        return year, month
    return (year, month, numbers["d"]) if 1 <= numbers["d"] <= calendar.monthrange(year, month)[1] else ()
