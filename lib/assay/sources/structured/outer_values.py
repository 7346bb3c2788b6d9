"""The values that a JSON file has beside its rows. Some say whose rows these are, and some how they came."""

import re
from collections.abc import Mapping
from dataclasses import replace

from assay.checks.results import Result
from assay.core.files import digest
from assay.core.formatting import as_text
from assay.core.personal import as_words
from assay.sources.structured.json_stream import Number
from assay.sources.target import Loaded

_PAGING = {"page", "offset", "skip", "cursor", "next", "prev", "previous", "more", "continuation"}
_REQUEST = {"limit", "count", "total", "link", "links", "self", "href", "url", "uri", "etag", "token"}
_REQUEST |= {"request", "trace", "correlation", "took", "elapsed", "generated", "exported", "fetched"}
_REQUEST |= {"retrieved", "start", "pages", "estimate", "quota", "backoff"}
# These only go with one of the above, as in `has_more` and `request_id`.
_BESIDE = {"has", "is", "per", "size", "at", "on", "id", "ms", "max", "last", "first", "current", "odata"}
_BESIDE |= {"number", "num", "index", "result", "results", "items", "records", "rows", "time", "link"}
_BESIDE |= {"rate", "remaining"}
_PAGING_OBJECTS = {"paging", "pagination", "links", "cursors", "pageinfo"}
_OF_THINGS = {"id", "account", "number", "no"}  # however much their digits look like a time
_NAME = "the files say the same beside their rows"


def _words(text: str) -> list[str]:
    return as_words(text).split("_")


def is_about_the_request(path: str) -> bool:
    """As `next_page_token` is, and `page_name` is not."""
    *parents, own = map(_words, path.split("."))
    is_named_so = bool({*own} & (_PAGING | _REQUEST)) and {*own} <= _PAGING | _REQUEST | _BESIDE
    return is_named_so or own[-1:] == ["ms"] or any("".join(parent) in _PAGING_OBJECTS for parent in parents)


def is_paging(path: str) -> bool:
    return is_about_the_request(path) and not _PAGING.isdisjoint(_words(path))


def is_empty_page(values: Mapping[str, object]) -> bool:
    """Of one with no array. Some services leave an empty array out, but others send an error in its place."""
    return bool(values) and all(value is None or is_about_the_request(path) for path, value in values.items())


def is_moment(path: str, value: object) -> bool:
    """A time of day, or the seconds or milliseconds since 1970."""
    text = value.decode() if isinstance(value, Number) else str(value)
    is_since_1970 = re.fullmatch(r"1\d{9}(\d{3}|\.\d+)?", text) and not _OF_THINGS & {*_words(path)}
    return bool(is_since_1970 or re.search(r"\d:\d\d", text))


def labels(values: Mapping[str, object]) -> dict[str, str]:
    """A digest of each that may say whose rows these are: a text or a number, but no time."""
    return {
        path: digest(repr(value))[:12]
        for path, value in values.items()
        if isinstance(value, str | Number) and not (is_moment(path, value) or is_about_the_request(path))
    }


def with_differences(table: str, loaded: Loaded) -> Loaded:
    """With a warning, if files differ in a label that is not loaded."""
    first: dict[str, tuple[str, str]] = {}
    differing: dict[str, str] = {}
    for file in loaded.files:
        for path, value in file.get("labels", {}).items():
            if first.setdefault(path, (value, file["name"]))[0] != value:
                differing.setdefault(path, file["name"])
    warnings = [warning for warning in loaded.warnings if warning.name != _NAME]
    for path, name in sorted(differing.items())[:1]:
        detail = (
            f"{first[path][1]} and {name} differ in {as_text(', '.join(sorted(differing)))}, and their rows"
            f" do not say so. To load it, add file.{path} to the columns and {path} to Json(outer=[…])."
            " If it does not matter, add it to beside."
        )
        warnings.append(Result(table, _NAME, "warn", len(first), len(differing), detail=detail))
    return replace(loaded, warnings=warnings)
