"""JSON files that are one object each. Only side by side do they show what their own fields are.

Such a file is a record, as an order with a few lines is, or it wraps rows, as a station's readings do.
"""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import median

from assay.core.errors import AssayError
from assay.core.formatting import as_text
from assay.profiling import naming
from assay.scaffold.surveying import json_survey, patterns
from assay.scaffold.surveying.parts import Part, json_part
from assay.sources import Json
from assay.sources.csv.header import folded
from assay.sources.structured.json_stream import Number
from assay.sources.structured.jsonrows import OUTER
from assay.sources.structured.outer_values import is_about_the_request, is_empty_page, is_moment, is_paging

_FEW_ROWS = 50  # in a record's array
_FEW_LINES = 5  # with more, a file whose array is empty is a quiet day, not a record without lines
_FEWEST_FIELDS = 3  # of a record; with fewer, they only say whose rows these are
_NAMES_OF_ROWS = {"data", "results", "records", "rows", "features"}
_LINK = re.compile(r"_?links\.")  # a record too may have one to the next


def settled(parts: list[Part]) -> list[Part]:
    """With records as one row each, and with a part for each array that is empty in some of the files."""
    by_file: dict[str, list[Part]] = defaultdict(list)
    for part in parts:
        by_file[part.file.name].append(part)
    wrappers: list[Part] = []
    for kind in _kinds([own[0] for own in by_file.values() if own[0].outline.keys]):
        arrays = [part for first in kind for part in by_file[first.file.name] if _under(part)]
        if arrays and _are_records(kind, arrays):
            by_file |= {part.file.name: [_as_record(part)] for part in kind}
        else:
            wrappers += kind
    filled: dict[str, dict[str, Part]] = defaultdict(dict)
    for part in (part for first in wrappers for part in by_file[first.file.name]):
        if path := _under(part):
            filled[patterns.series(part.file.name)][path] = part
    for first in wrappers:
        name, outline = first.file.name, first.outline
        is_bare = not (_under(first) or outline.empty) and is_empty_page(outline.values)
        alike = (
            part for path, part in filled[patterns.series(name)].items() if is_bare or path in outline.empty
        )
        if empty := [replace(part, file=first.file, outline=outline) for part in alike]:
            by_file[name] = [*filter(_under, by_file[name]), *empty]
        elif not _under(first):
            _require_rows(first)
    return [part for own in by_file.values() for part in own]


def _under(part: Part) -> str | None:
    return part.layout.under if isinstance(part.layout, Json) else None


def _as_record(part: Part) -> Part:
    layout = Json(encoding=getattr(part.layout, "encoding", "utf-8"))
    return json_part(part.file, layout, json_survey.columns([(part.file, layout)]))


def _require_rows(part: Part) -> None:
    """Taken for a record, an empty page would make each later one a single row."""
    outline = part.outline
    is_page = any(map(is_paging, outline.values)) or _NAMES_OF_ROWS.intersection(outline.empty)
    if outline.empty and is_page and "id" not in outline.values:
        raise AssayError(
            f"{part.file.name} has no row under {as_text(outline.empty[0])}, so its columns are not known."
            f"\nTo leave the file out: --ignore {shlex.quote(part.file.name)}"
        )


def _kinds(documents: list[Part]) -> list[list[Part]]:
    """Those with the same keys, or that are named alike and have half of their keys in common."""
    kinds: list[list[Part]] = []
    homes: dict[frozenset[str], list[Part]] = {}
    by_name: dict[str, list[list[Part]]] = defaultdict(list)
    for part in documents:
        if (keys := part.outline.keys) not in homes:
            namesakes = by_name[patterns.series(part.file.name)]
            homes[keys] = next((k for k in namesakes if json_survey.are_alike(keys, k[0].outline.keys)), [])
            if not homes[keys]:
                kinds.append(homes[keys])
                namesakes.append(homes[keys])
        homes[keys].append(part)
    return kinds


def _are_records(kind: list[Part], arrays: list[Part]) -> bool:
    """The whole record may lie under one key, as in `{"order": {…}}`."""
    places = {_under(part) or "" for part in arrays}
    paths = {path for part in kind for path in part.outline.values if not _LINK.match(path)}
    rows = median(part.rows for part in arrays)
    if places & _NAMES_OF_ROWS or any(map(is_paging, paths)) or rows > _FEW_ROWS:
        return False
    own = [path for path in _varying(kind) if path == "total" or not is_about_the_request(path)]
    homes = {"", *(place.rpartition(".")[0] for place in places)}
    ids = (path for path in own if naming.is_identifier(path) and path.rpartition(".")[0] in homes)
    has_id = any(2 * len({part.outline.values.get(path) for part in kind}) > len(kind) for path in ids)
    would_lose_one = rows <= _FEW_LINES and any(places.intersection(part.outline.empty) for part in kind)
    return (has_id or would_lose_one) and len(own) >= _FEWEST_FIELDS - ("id" in own and would_lose_one)


def _varying(parts: Sequence[Part]) -> list[str]:
    """The fields beside the arrays in which the files differ."""
    files = [part.outline.values for part in parts]
    paths = dict.fromkeys(path for values in files for path in values)
    return [path for path in paths if len({values.get(path) for values in files}) > 1]


def outer_fields(parts: Sequence[Part]) -> list[str]:
    """Those that go with each row of one table, whose files these are."""
    taken = {folded(name) for part in parts for name in part.fields}
    paths = _varying(parts) if _under(parts[0]) else []
    own = (path for path in paths if not is_about_the_request(path) or _is_amount(parts, path))
    return [path for path in own if folded(OUTER + path) not in taken]


def _is_amount(parts: Sequence[Part], path: str) -> bool:
    """A `total` with a fraction is no count of rows."""
    values = (part.outline.values.get(path) for part in parts)
    return path.endswith("total") and any(isinstance(value, Number) and b"." in value for value in values)


def moments(parts: Sequence[Part], paths: Sequence[str]) -> list[str]:
    """Those of the fields that only say when a file was made."""
    files = [part.outline.values for part in parts]
    return [path for path in paths if all(is_moment(path, own[path]) for own in files if own.get(path))]


def left_out(tables: Sequence[tuple[list[Part], object]]) -> Iterator[str]:
    """Of the tables' parts and layouts, a sentence for the files that have the same fields left out."""
    files: dict[tuple[str, ...], dict[str, None]] = defaultdict(dict)
    for parts, layout in tables:
        outer = layout.outer if isinstance(layout, Json) else ()
        for part in parts:
            files[tuple(path for path in part.outline.beside if path not in outer)][part.file.name] = None
    for paths, names in files.items():
        if paths:
            yield f"Not read from {as_text(', '.join(names), 200)}: {as_text(', '.join(paths))}."
