"""The `[[added]]` entries of `workbook.toml`: tables that `assay add` put beside those that `fetch` names."""

import json
from typing import Any, TypedDict

from assay.core.errors import AssayError


class AddedSource(TypedDict):
    source: str  # empty for the workbook's own
    files: dict[str, list[str]]
    ignore: list[str]


def added_sources(entries: Any) -> list[AddedSource]:
    """One for each source, however many entries name it."""
    found: dict[str, AddedSource] = {}
    try:
        for entry in entries:
            source = str(entry.get("source", ""))
            added = found.setdefault(source, {"source": source, "files": {}, "ignore": []})
            added["files"] |= {table: _listed(each) for table, each in entry.get("files", {}).items()}
            added["ignore"] += _listed(entry.get("ignore", []))
    except (AttributeError, TypeError):
        raise AssayError(
            "In workbook.toml, each [[added]] has `files`, with a list of patterns for each table,"
            " and may have a `source` and a list `ignore`."
        ) from None
    return list(found.values())


def _listed(patterns: Any) -> list[str]:
    return [patterns] if isinstance(patterns, str) else [str(pattern) for pattern in patterns]


def as_toml(added: AddedSource) -> str:
    def written(value: str | list[str]) -> str:
        return json.dumps(value, ensure_ascii=False)

    return "\n".join(
        [
            "[[added]]",
            *([f"source = {written(added['source'])}"] if added["source"] else []),
            f"ignore = {written(added['ignore'])}",
            "[added.files]",
            *(f"{written(table)} = {written(patterns)}" for table, patterns in added["files"].items()),
            "",
        ]
    )
