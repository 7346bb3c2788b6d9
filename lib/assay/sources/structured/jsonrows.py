"""The rows of JSON and JSON Lines, with a column for each value of a nested object."""

import json
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from assay.core.errors import AssayError
from assay.core.formatting import as_text, counted
from assay.sources.csv.header import distinct
from assay.sources.files.archives import File
from assay.sources.files.limits import DEEPEST_NESTING
from assay.sources.structured import json_stream
from assay.sources.structured.json_stream import Number, Stream, TooDeep
from assay.sources.structured.outer_values import is_empty_page

Record = dict[str, Any]
OUTER = "file."  # before the name of a column that `Json.outer` gives


@dataclass(frozen=True)
class Json:
    """An array of objects, or one object after another. With `under`, that key of each holds the array.

    A key that no object of a file has is an error, unless it is `optional`. Nested keys are joined by a
    point, as in `reading.depth`.
    """

    under: str | None = None
    optional: Sequence[str] = ()
    encoding: str = "utf-8"
    keyed_by: str | None = None  # the rows are the values of an object, and this column takes their keys
    beside: Sequence[str] | None = None  # the file's other keys; if given, news in any further one warns
    outer: Sequence[str] = ()  # values beside the array, which each row gets as the column `file.<key>`
    required: bool = True  # if not, a file may lack the array, so long as it has one of those `beside`


@dataclass
class Unread:
    """What a file has that is neither read nor known to be `beside` its rows, by path."""

    arrays: dict[str, None] = field(default_factory=dict)  # of objects
    values: Record = field(default_factory=dict)


def records(file: File, layout: Json, unread: Unread | None = None) -> Iterator[Record]:
    """Rows may also be arrays, below a first that has their names."""
    names: list[str] | None = None
    for number, row in enumerate(_rows(file, layout, unread or Unread()), 1):
        if type(row) is dict:
            yield row
        elif number == 1 and type(row) is list and row and all(type(name) is str for name in row):
            names = distinct(row)
        elif names is None or type(row) is not list:
            raise AssayError(f"{file.name}, record {number}: a row must be an object, with named values.")
        elif len(row) != len(names):
            raise AssayError(f"{file.name}, record {number}: {counted(len(row), 'value')}, not {len(names)}.")
        else:
            yield dict(zip(names, row, strict=True))


def _rows(file: File, layout: Json, unread: Unread) -> Iterator[Any]:
    with json_stream.opened(file, layout.encoding) as stream, closing(_outers(file, layout)) as outers:
        while start := stream.peek():
            if layout.under is not None:
                found: list[str] = []
                rows = _below(stream, "", layout, found, unread)
                outer = next(outers) if layout.outer else None
                yield from (outer | row if type(row) is dict else row for row in rows) if outer else rows
                if not found and (unread.arrays or not is_empty_page(unread.values)):
                    advice = " If a file may lack it, give Json required=False." * bool(
                        layout.beside and layout.required
                    )
                    raise AssayError(f"{file.name} has no array under the key {layout.under!r}.{advice}")
            elif start == "[" or layout.keyed_by:
                yield from _held(stream, layout)
            else:
                yield from stream.values()


def _outers(file: File, layout: Json) -> Generator[Record, None, None]:
    """Those of each object in the file. They may stand after its rows, so this reads ahead by itself."""

    def within(prefix: str) -> Iterator[tuple[str, Any]]:
        if stream.peek() != "{" or not any(path.startswith(prefix) for path in layout.outer):
            stream.skip()
            return
        for path in (prefix + key for key in stream.names()):
            yield from [(OUTER + path, stream.value())] if path in layout.outer else within(f"{path}.")

    with json_stream.opened(file, layout.encoding) as stream:
        while True:
            yield dict(within(""))


def _held(stream: Stream, layout: Json) -> Iterator[Any]:
    if not layout.keyed_by:
        yield from stream.items()
        return
    for key in stream.names():
        row = stream.value()
        if type(row) is dict and layout.keyed_by in row:
            raise AssayError(f"{stream.place()}: the row has a {layout.keyed_by!r} too. Change keyed_by.")
        yield {layout.keyed_by: key, **row} if type(row) is dict else None


def _below(stream: Stream, prefix: str, layout: Json, found: list[str], unread: Unread) -> Iterator[Any]:
    """The rows under `layout.under` in the value that starts here, all of which is read."""
    start, path = stream.peek(), prefix.removesuffix(".")
    is_watched = layout.beside is not None and path not in layout.beside and path.count(".") < DEEPEST_NESTING
    if not layout.required and start in "[{" and path in (layout.beside or ()):
        found.append(path)
    if start != "{" or not (is_watched or (layout.under or "").startswith(prefix)):
        if is_watched and start != "[" and path not in layout.outer:
            unread.values[path] = stream.value()
        elif dict in stream.skip() and start == "[" and is_watched:
            unread.arrays[path] = None
        return
    for key in stream.names():
        if prefix + key == layout.under and stream.peek() == ("{" if layout.keyed_by else "["):
            found.append(key)
            yield from _held(stream, layout)
        elif prefix + key == layout.under and not layout.required:
            place = stream.place()
            if stream.value() not in (None, {}):
                raise AssayError(f"{place}: {layout.under} is there, but is no array of rows.")
        else:
            yield from _below(stream, f"{prefix}{key}.", layout, found, unread)


def flat(record: Record, stays_whole: Callable[[str], bool], name: str) -> Record:
    """Each nested value under its path. Arrays, and objects that are to stay whole, are left as they are."""
    if dict not in map(type, record.values()):
        return record
    row: Record = {}

    def add(values: Record, prefix: str, depth: int) -> None:
        if depth > DEEPEST_NESTING:
            raise TooDeep(name)
        for key, value in values.items():
            path = prefix + key
            if type(value) is dict and not stays_whole(path):
                add(value, f"{path}.", depth + 1)
            elif path in row:
                raise AssayError(f"{name} has {as_text(path)} both as a key and as a nested key. Rename one.")
            else:
                row[path] = value

    add(record, "", 1)
    return row


def parents(paths: Iterable[str]) -> set[str]:
    return {path[:place] for path in paths for place, character in enumerate(path) if character == "."}


def unnested(value: Any, name: str) -> Any:
    """An array or an object as JSON, and any other value as it is."""
    return as_json(value, name) if type(value) in (list, dict) else value


def as_json(value: Any, name: str, depth: int = 1) -> str:
    if type(value) is Number:
        return value.decode()
    if type(value) not in (list, dict):
        return json.dumps(value, ensure_ascii=False)
    if depth >= DEEPEST_NESTING:
        raise TooDeep(name)
    if type(value) is list:
        return f"[{','.join(as_json(item, name, depth + 1) for item in value)}]"
    pairs = (f"{as_json(key, name)}:{as_json(item, name, depth + 1)}" for key, item in value.items())
    return f"{{{','.join(pairs)}}}"
