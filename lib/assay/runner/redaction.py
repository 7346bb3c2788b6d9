"""Keeps this machine's paths, and the credentials in a URL, out of what is written to be shared."""

import html
import re
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import nbformat
from papermill.translators import PythonTranslator

from assay.core.workbook import BUNDLED, Workbook

_USER_INFO = re.compile(r"""(?<=://)[^/\s"<>]+@""")


def redactor(workbook: Workbook, out: Path, source: str, *parameters: object) -> Callable[[Any], Any]:
    """A function that cleans every text inside a notebook, or any other JSON value."""
    given = [text for text in (source, *parameters) if isinstance(text, str)]
    names = {
        **{Path(text): f"[folder]/{Path(text).name}" for text in given},
        Path.home(): "~",
        Path(tempfile.gettempdir()): "[temp]",
        Path(sys.base_prefix): "[python]",
        Path(sys.prefix): "[python]",
        BUNDLED: "[assay]",
        workbook.root: ".",
        Path(source): "[source]",
        out: "[out]",
    }
    spellings = {
        spell(str(path)): spell(name)
        for path, name in names.items()
        if path.is_absolute() and path.name
        for spell in (str, lambda text: repr(text)[1:-1], html.escape)
    }
    longest_first = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
    paths = re.compile(rf"(?:(?<![\w./<])|(?<=\dm))(?:{longest_first})(?![\w-])")  # \dm ends a colour code
    addresses = {
        spelling: _USER_INFO.sub("", text.partition("?")[0])
        for text in given
        if "://" in text
        # The second is how papermill writes it into a cell.
        for spelling in (text, PythonTranslator.translate(text)[1:-1], html.escape(text))
    }

    def clean(value: Any) -> Any:
        if isinstance(value, str):
            for address, shown in addresses.items():
                value = value.replace(address, shown)
            return paths.sub(lambda found: spellings[found[0]], _USER_INFO.sub("", value))
        if isinstance(value, dict):
            cleaned = {
                key: item if key in ("image/png", "image/jpeg") else clean(item)
                for key, item in value.items()
            }
            return nbformat.from_dict(cleaned) if isinstance(value, nbformat.NotebookNode) else cleaned
        return [clean(item) for item in value] if isinstance(value, list) else value

    return clean
