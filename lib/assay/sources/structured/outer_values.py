"""The values that a JSON file has beside its rows. Some say whose rows these are, and some how they came."""

import re
from collections.abc import Mapping
from dataclasses import replace

from assay.checks.results import Result
from assay.core.files import digest
from assay.core.formatting import as_text
from assay.sources.target import Loaded

_PAGING = {"page", "offset", "skip", "cursor", "next", "prev", "previous", "more", "continuation"}
_REQUEST = {
    "limit",
    "count",
    "total",
    "link",
    "links",
    "self",
    "href",
    "url",
    "uri",
    "etag",
    "token",
    "request",
}
_REQUEST |= {"trace", "took", "elapsed", "generated", "exported", "fetched", "retrieved", "start", "pages"}
# These only go with one of the above, as in `has_more` and `request_id`.
_BESIDE = {"has", "is", "per", "size", "at", "on", "id", "ms", "max", "last", "first", "current", "odata"}
_BESIDE |= {"number", "num", "index", "result", "results", "items", "records", "rows", "time", "link"}
_PAGING_OBJECTS = {"paging", "pagination", "links", "cursors", "pageinfo"}
_NAME = "the files say the same beside their rows"


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())


def is_about_the_request(path: str) -> bool:
    """As `next_page_token` is, and `page_name` is not."""
    *parents, own = map(_words, path.split("."))
    is_named_so = bool({*own} & (_PAGING | _REQUEST)) and {*own} <= _PAGING | _REQUEST | _BESIDE
    return is_named_so or any("".join(parent) in _PAGING_OBJECTS for parent in parents)


def is_paging(path: str) -> bool:
    return is_about_the_request(path) and not _PAGING.isdisjoint(_words(path))


def labels(values: Mapping[str, object]) -> dict[str, str]:
    """A digest of each that may say whose rows these are: a text that is no time, or an id."""
    texts = {path for path, v in values.items() if isinstance(v, str) and not re.search(r"\d:\d\d|\d{10}", v)}
    ids = {path for path in values if _words(path)[-1:] == ["id"] and values[path] is not None}
    return {path: digest(repr(values[path]))[:12] for path in texts | ids if not is_about_the_request(path)}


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
