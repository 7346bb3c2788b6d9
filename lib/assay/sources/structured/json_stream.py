"""Walking a JSON file of any size a value at a time. No number passes through a float."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from assay.core.errors import AssayError
from assay.core.formatting import as_text
from assay.sources.csv.layout import Layout
from assay.sources.files import text
from assay.sources.files.archives import File, WrongEncoding
from assay.sources.files.limits import DEEPEST_NESTING, LONGEST_RECORD

_SPACE = re.compile(r"\s*")
_COMMA, _BEFORE_OBJECT = re.compile(r"\s*,\s*"), re.compile(r"\s*(?=\{)")
_UNDECODED = re.compile("[\0\udc80-\udcff]")
_LONGEST_TOKEN = 20  # an error this near the buffer's end may only mean that the rest is not read yet
Number = bytes  # its own digits; a subclass of str takes three times as long to decode


class TooDeep(AssayError):
    def __init__(self, place: str) -> None:
        super().__init__(
            f"{place}: objects and arrays are nested more than {DEEPEST_NESTING} deep, the limit."
        )


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"an object has the key {as_text(key)} more than once")
    return found


_decode = json.JSONDecoder(
    parse_int=str.encode,
    parse_float=str.encode,
    parse_constant=str.encode,
    object_pairs_hook=_object,
    strict=False,
).raw_decode


class Stream:
    """The standard decoder reads each value. This only steps over what stands between values."""

    def __init__(self, source: TextIO, name: str, encoding: str) -> None:
        self.source, self.name, self.encoding = source, name, encoding
        self.buffer, self.position, self.lines_done = "", 0, 0

    def peek(self) -> str:
        """The next character that is not a space; nothing at the end of the file."""
        while True:
            self.position = _SPACE.match(self.buffer, self.position).end()  # type: ignore[union-attr]
            if self.position < len(self.buffer) or not self._read_more():
                return self.buffer[self.position : self.position + 1]

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _decode(self.buffer, self.position)
            except json.JSONDecodeError as error:
                is_at_end = len(self.buffer) - error.pos < _LONGEST_TOKEN or "Unterminated" in error.msg
                if is_at_end and self._read_more():
                    continue
                raise self._not_json(error.msg, error.pos) from None
            except ValueError as error:
                raise AssayError(f"{self.place()}: {error}.") from None
            except RecursionError:
                raise TooDeep(self.place()) from None
            if len(self.buffer) - end >= _LONGEST_TOKEN or not self._read_more():
                self.position = end
                return value

    def items(self) -> Iterator[Any]:
        """The values of the array that starts here."""
        for _ in self._members("[", "]"):
            yield from self.values(_COMMA)

    def values(self, between: re.Pattern[str] = _BEFORE_OBJECT) -> Iterator[Any]:
        """The next value, and as many more as the buffer holds whole. A fault is left to the next call."""
        yield self.value()
        buffer, limit = self.buffer, len(self.buffer) - _LONGEST_TOKEN
        while gap := between.match(buffer, self.position):
            try:
                value, end = _decode(buffer, gap.end())
            except (ValueError, RecursionError):
                return
            if end > limit:
                return
            self.position = end
            yield value

    def skip(self) -> set[type]:
        """Pass over a value, and return its type or its items'. An array may be a large table."""
        return set(map(type, self.items() if self.peek() == "[" else [self.value()]))

    def names(self) -> Iterator[str]:
        """The keys of the object that starts here. The caller reads each one's value."""
        for _ in self._members("{", "}"):
            if self.peek() != '"':
                raise self._not_json("Expecting a key in double quotes", self.position)
            key = self.value()
            self._take(":")
            yield key

    def place(self, position: int | None = None) -> str:
        lines = self.buffer.count("\n", 0, self.position if position is None else position)
        return f"{self.name}, line {self.lines_done + lines + 1}"

    def _members(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        if self.peek() != closing:
            yield
            while self.peek() == ",":
                self.position += 1
                yield
        self._take(closing)

    def _take(self, character: str) -> None:
        if self.peek() != character:
            raise self._not_json(f"Expecting {character!r}", self.position)
        self.position += 1

    def _read_more(self) -> bool:
        held = len(self.buffer) - self.position
        if held >= LONGEST_RECORD:
            raise AssayError(
                f"{self.place()}: the record is too long. The limit is {LONGEST_RECORD // 10**6} MB."
            )
        more = self.source.read(min(max(text.PIECE, held), LONGEST_RECORD - held))
        if not more:
            return False
        self.lines_done += self.buffer.count("\n", 0, self.position)
        self.buffer, self.position = self.buffer[self.position :] + more, 0
        if ("\0" in more or not more.isascii()) and (found := _UNDECODED.search(self.buffer)):
            raise WrongEncoding(self.place(found.start()), self.encoding, "Json")
        return True

    def _not_json(self, reason: str, position: int) -> AssayError:
        return AssayError(f"{self.place(position)}: this is not JSON, or is cut short ({reason}).")


@contextmanager
def opened(file: File, encoding: str) -> Iterator[Stream]:
    encoding = text.encoding_of(file, Layout(encoding=encoding).encoding)
    with text.open_text(file, encoding) as source:
        stream = Stream(source, file.name, encoding)
        if not stream.peek():
            raise AssayError(f"{file.name} is empty.")
        yield stream
