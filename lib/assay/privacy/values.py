"""Finding private values in text that has no columns, such as what a cell printed.

The tables may be far larger than the text. So each stretch of the text that could be a value is looked up in
the private columns, all in one query.
"""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from threading import RLock
from typing import TypeVar

from assay.core.database import Connection
from assay.core.personal import personal_parts
from assay.core.sql_text import quote
from assay.record.entries import Types

T = TypeVar("T")
MASKED = "[private]"
NO_VALUE = ("", "NULL", "None", "NaN", "NaT", "<NA>")  # that a value is missing stays visible
KEY = 24  # a longer value is looked up by so many characters, since a table may have cut it short
SHORTEST, FEWEST_DIGITS = 3, 4  # anything shorter would be met by chance
_START = re.compile(r"(?<![^\W_])[^\W_]|[+(](?=\d)")
_END = re.compile(r"[^\W_](?![^\W_])|[.)!?]")
_NUMBER = re.compile(r"[\W\d]*")


def values_in(layer: str, table: str, columns: Types) -> list[str]:
    """Queries for these columns' values. A struct's fields are in the columns that it is made from."""
    plain = {quote(name): type_ for name, type_ in columns.items() if "STRUCT" not in type_}
    texts = ", ".join(f"CAST({name} AS VARCHAR)" for name, type_ in plain.items() if not type_.endswith("]"))
    lists = [name for name, type_ in plain.items() if type_.endswith("]")] + [f"[{texts}]"] * bool(texts)
    return [f"SELECT CAST(unnest({each}) AS VARCHAR) AS value FROM {quote(layer, table)}" for each in lists]


@dataclass(frozen=True)
class Lookup:
    """SQL for the values of the private columns and of those that are marked public, each as `value`."""

    connect: Callable[[], Connection]
    private: Sequence[str]
    public: Sequence[str]


@dataclass
class Values:
    lookup: Lookup
    vocabulary: Collection[str]  # the names of tables and columns, which stay readable
    _private: dict[str, list[str]] = field(default_factory=dict)  # the values that start with each stretch
    _public: set[str] = field(default_factory=set)
    _asked: set[str] = field(default_factory=set)
    _wanted: set[str] | None = None
    _lock: RLock = field(default_factory=RLock)  # a run masks in two threads
    _done: dict[tuple[str, bool], str] = field(default_factory=dict)

    def at_once(self, work: Callable[[], T]) -> T:
        """`work` runs once to learn what it will ask, and again if any of that is a known value."""
        with self._lock:
            if self._wanted is not None:
                return work()
            self._wanted = wanted = set[str]()
            try:
                result = work()
                return work() if wanted and self._look_up(wanted) else result
            finally:
                self._wanted = None

    def _look_up(self, stretches: set[str]) -> bool:
        self._asked |= stretches
        parts = [f"SELECT value, true AS is_private FROM ({sql})" for sql in self.lookup.private]
        parts += [f"SELECT value, false AS is_private FROM ({sql})" for sql in self.lookup.public]
        with self.lookup.connect().cursor() as con:
            found = con.execute(
                f"""SELECT DISTINCT stretch, trim(value), is_private
                FROM ({" UNION ALL ".join(parts)}) JOIN unnest(string_split(?, chr(10))) AS _(stretch)
                ON lower(left(trim(value), {KEY})) = lower(stretch)""",
                ["\n".join(stretches).encode(errors="replace").decode()],
            ).fetchall()
        for stretch, value, is_private in found:
            if is_private:
                self._private.setdefault(stretch, []).append(value)
            else:
                self._public.add(value.lower())
        if found:
            self._done.clear()
        return bool(found)

    def _known(self, stretch: str) -> list[str]:
        if stretch not in self._asked and self._wanted is not None and "\n" not in stretch:
            self._wanted.add(stretch)
        return self._private.get(stretch, [])

    def masked(self, text: str, *, numbers: bool = True) -> str:
        """`numbers` is whether bare numbers and dates are looked up."""

        def work() -> str:
            if (text, numbers) not in self._done:
                self._done[text, numbers] = self._masked(text, numbers)
            return self._done[text, numbers]

        return self.at_once(work)

    def _masked(self, text: str, numbers: bool) -> str:
        spans = [*self._occurrences(text, numbers)] if self.lookup.private else []
        for _, found in personal_parts(text):
            if self.lookup.public:
                self._known(found[0][:KEY])
            spans.append(found.span())
        pieces, done = [], 0
        for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
            if text[start:end].lower() in self._public and start >= done:
                pieces.append(text[done:end])
            elif start >= done:
                pieces += [text[done:start], MASKED]
            done = max(done, end)
        return "".join([*pieces, text[done:]])

    def _occurrences(self, text: str, numbers: bool) -> Iterator[tuple[int, int]]:
        for start in (found.start() for found in _START.finditer(text)):
            window = text[start : start + KEY + 1]
            for size in {*(found.end() for found in _END.finditer(window)), KEY}:
                stretch = window[: min(size, KEY)]
                is_shown = stretch in self.vocabulary or text[start - 1 : start + 7] == MASKED[:-1]
                if is_telling(stretch, numbers) and not is_shown:
                    for value in self._known(stretch):
                        if end := _end_of(value, text, start):
                            yield start, end


def is_telling(text: str, numbers: bool = True) -> bool:
    if _NUMBER.fullmatch(text):
        return numbers and sum(map(str.isdigit, text)) >= FEWEST_DIGITS
    return len(text) >= SHORTEST and text.upper() != "NULL"


def _end_of(value: str, text: str, start: int) -> int | None:
    """Where the value ends in the text, if it is there whole or cut short."""
    there = text[start : start + len(value)]
    if value.isalpha():  # one word, as Will is, and `will` is another
        return start + len(value) if there in (value, value.upper(), value.title()) else None
    same = next(
        (n for n, (a, b) in enumerate(zip(value, there, strict=False)) if a.lower() != b.lower()), None
    )
    if same is None or text.startswith(("…", "...", "\\"), start + same):
        return start + (len(there) if same is None else same)
    return None
