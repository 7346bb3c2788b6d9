"""Reading JSON and JSON Lines with every value as it was written: no number passes through a float."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from assay.core.errors import AssayError
from assay.core.formatting import as_text
from assay.sources import archives
from assay.sources.layout import Layout

_FILLED = re.compile(r"\S")
_UNDECODED = re.compile("[\0\udc80-\udcff]")


@dataclass(frozen=True)
class Json:
    """An array of objects, or one object after another. With `under`, that key of each holds the array.

    A key that no object of a file has is an error, unless it is `optional`.
    """

    under: str | None = None
    optional: Sequence[str] = ()
    encoding: str = "utf-8"


class _Number(str):
    """A number's own digits."""


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        keys = [key for key, _ in pairs]
        raise ValueError(f"an object has the key {as_text(max(keys, key=keys.count))} more than once")
    return found


_DECODER = json.JSONDecoder(
    parse_int=_Number, parse_float=_Number, parse_constant=_Number, object_pairs_hook=_object, strict=False
)


def documents(path: Path, encoding: str) -> Iterator[Any]:
    """The values at the top of a file. JSON Lines are read a line at a time, and anything else whole."""
    encoding = Layout(encoding=encoding).encoding
    with archives.open_text(path, encoding) as file:
        for number, line in enumerate(file, 1):
            try:
                yield from list(_values(line, path.name, number, encoding))
            except json.JSONDecodeError as error:
                rest = file.read() if error.pos >= len(line.rstrip()) else ""
                try:
                    yield from _values(line + rest, path.name, number, encoding)
                except json.JSONDecodeError as fault:
                    place = f"{path.name}, line {number + fault.lineno - 1}"
                    raise AssayError(f"{place}: this is not JSON, or is cut short ({fault.msg}).") from None


def _values(text: str, name: str, line: int, encoding: str) -> Iterator[Any]:
    if found := _UNDECODED.search(text):
        line += text.count("\n", 0, found.start())
        raise archives.WrongEncoding(f"{name}, line {line}", encoding, "Json")
    end = 0
    while start := _FILLED.search(text, end):
        try:
            value, end = _DECODER.raw_decode(text, start.start())
        except json.JSONDecodeError:
            raise
        except (ValueError, RecursionError) as error:
            raise AssayError(f"{name}, from line {line}: {error}.") from None
        yield value


def records(path: Path, layout: Json) -> Iterator[dict[str, Any]]:
    def rows(document: Any) -> list[Any]:
        if layout.under is None:
            return document if isinstance(document, list) else [document]
        if not isinstance(document, dict) or not isinstance(document.get(layout.under), list):
            raise AssayError(f"{path.name} has no array under the key {layout.under!r}.")
        return document[layout.under]

    found = documents(path, layout.encoding)
    for first in found:
        for number, record in enumerate(chain.from_iterable(map(rows, chain([first], found))), 1):
            if not isinstance(record, dict):
                raise AssayError(f"{path.name}, record {number}: a row must be an object, with named values.")
            yield record
        return
    raise AssayError(f"{path.name} is empty.")


def text_of(value: Any) -> str | None:
    """A string without its quotes, and anything else as JSON."""
    return value if value is None or isinstance(value, str) else _as_json(value)


def _as_json(value: Any) -> str:
    match value:
        case _Number():
            return value
        case list():
            return f"[{','.join(map(_as_json, value))}]"
        case dict():
            return f"{{{','.join(f'{_as_json(key)}:{_as_json(item)}' for key, item in value.items())}}}"
    return json.dumps(value, ensure_ascii=False)
