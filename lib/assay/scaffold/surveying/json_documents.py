"""JSON files that are one object each. Only side by side do they show what their own fields are.

Such a file is a record, as an order with a few lines is, or it wraps rows, as a station's readings do.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import median

from assay.core.formatting import as_text
from assay.profiling import naming
from assay.scaffold.surveying import json_survey, patterns
from assay.scaffold.surveying.parts import Part, json_part
from assay.sources import Json
from assay.sources.csv.header import folded
from assay.sources.structured.jsonrows import OUTER

_FEW_ROWS = 50  # in a record's array
_FEWEST_FIELDS = 3  # of a record; with fewer, they only say whose rows these are
# These tell how the rows were asked for, and nothing about them.
_BOOKKEEPING = {"page", "paging", "pagination", "offset", "skip", "limit", "cursor", "token", "count", "link"}
_BOOKKEEPING |= {"next", "prev", "previous", "more", "self", "href", "request", "trace", "etag", "took"}
_BOOKKEEPING |= {"generated", "exported", "fetched", "retrieved", "elapsed"}


def settled(parts: list[Part]) -> list[Part]:
    """With records as one row each, and with a part for each array that is empty in some of the files."""
    by_file: dict[str, list[Part]] = defaultdict(list)
    for part in parts:
        by_file[part.file.name].append(part)
    for kind in _kinds([own[0] for own in by_file.values() if own[0].outline.keys]):
        arrays = [part for first in kind for part in by_file[first.file.name] if _under(part)]
        if not arrays or _are_records(kind, arrays):
            columns = json_survey.columns([(part.file, _whole(part)) for part in kind])
            by_file |= {part.file.name: [json_part(part.file, _whole(part), columns)] for part in kind}
            continue
        filled = {(_series(part), _under(part)): part for part in arrays}
        for first in kind:
            alike = filter(None, (filled.get((_series(first), path)) for path in first.outline.empty))
            if empty := [replace(part, file=first.file, outline=first.outline) for part in alike]:
                by_file[first.file.name] = [*filter(_under, by_file[first.file.name]), *empty]
    return [part for own in by_file.values() for part in own]


def _under(part: Part) -> str | None:
    return part.layout.under if isinstance(part.layout, Json) else None


def _series(part: Part) -> str:
    return re.sub(r"\d", "", patterns.table_name([part.file.name]))


def _whole(part: Part) -> Json:
    return Json(encoding=getattr(part.layout, "encoding", "utf-8"))


def _kinds(documents: list[Part]) -> list[list[Part]]:
    """Those with the same keys, or that are named alike and have half of their keys in common."""
    kinds: list[list[Part]] = []
    homes: dict[frozenset[str], list[Part]] = {}
    by_name: dict[str, list[list[Part]]] = defaultdict(list)
    for part in documents:
        if (keys := part.outline.keys) not in homes:
            namesakes = by_name[_series(part)]
            alike = (
                k for k in namesakes if 2 * len(keys & k[0].outline.keys) >= len(keys | k[0].outline.keys)
            )
            homes[keys] = next(alike, [])
            if not homes[keys]:
                kinds.append(homes[keys])
                namesakes.append(homes[keys])
        homes[keys].append(part)
    return kinds


def _are_records(kind: list[Part], arrays: list[Part]) -> bool:
    own = _varying(kind)
    has_id = any(naming.is_identifier(path) for path in own if "." not in path)
    return has_id and len(own) >= _FEWEST_FIELDS and median(part.rows for part in arrays) <= _FEW_ROWS


def _varying(parts: Sequence[Part]) -> list[str]:
    """The fields beside the arrays in which the files differ."""
    files: list[Mapping[str, object]] = [part.outline.values for part in parts]
    paths = dict.fromkeys(path for values in files for path in values)
    differing = (path for path in paths if len({values.get(path) for values in files}) > 1)
    return [path for path in differing if _BOOKKEEPING.isdisjoint(naming.words(path))]


def outer_fields(parts: Sequence[Part]) -> list[str]:
    """Those that go with each row of one table, whose files these are."""
    taken = {folded(name) for part in parts for name in part.fields}
    return [path for path in _varying(parts) if _under(parts[0]) and folded(OUTER + path) not in taken]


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
