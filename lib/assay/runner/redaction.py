"""The one way out of a run: all that is written to be shared passes through a `Redactor`.

It takes out secrets, private values and this machine's paths.
"""

import ast
import html
import re
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from pathlib import Path
from typing import TYPE_CHECKING, Any

from assay.checks.results import Result
from assay.core import secrets
from assay.core.cells import code_cells
from assay.core.workbook import BUNDLED, Workbook
from assay.notebook.cell_code import calls
from assay.privacy import Mask, errors
from assay.privacy.columns import written_in
from assay.privacy.notebooks import WITHHELD, exposures_of, masked_notebook
from assay.record import Record
from assay.record.entries import CheckResult
from assay.runner.outcome import UNFINISHED

if TYPE_CHECKING:
    from assay.runner.kernels.kernel import Kernel

_USER_INFO = re.compile(r"""(?<=://)[^/\s"<>]+@""")


def redactor(workbook: Workbook, out: Path, source: str, *parameters: object) -> "Redactor":
    return Redactor(workbook, out, source, parameters)


def without_secrets(
    workbook: Workbook, out: Path, source: str, parameters: dict[str, str]
) -> Callable[[Any], Any]:
    """For what holds no data, such as a refusal. It reads no notebook and no layer."""
    secrets.known.update(secrets.within(source), secrets.in_parameters(parameters))
    without_places = _places(workbook, out, source, [source, *parameters.values()])
    return lambda value: secrets.hidden(secrets.in_every_text(value, without_places))


class Redactor:
    """Call it on a notebook, a list of checks, a summary whose checks are masked, or any JSON value."""

    def __init__(self, workbook: Workbook, out: Path, source: str, parameters: tuple[object, ...]) -> None:
        given = [text for text in (source, *parameters) if isinstance(text, str)]
        self.out, self.written = out, written_in(workbook.all_notebooks)
        self._without_places = _places(workbook, out, source, given)
        self._mask: Mask | None = None
        secrets.known.update(*map(secrets.within, given))
        for path in workbook.all_notebooks:
            _learn_secrets([cell.source for cell in code_cells(path)])

    @property
    def mask(self) -> Mask:
        """For the layers that `see` was last given; until then, for those that are published."""
        return self._mask or Mask(self.out, written=self.written)

    def see(self, records: Mapping[str, Record], draft: Record | None = None) -> None:
        if not self._mask or draft or self._mask.draft or self._mask.records != records:
            self._mask = Mask(self.out, records, draft, self.written)
            self._mask.hold_layers()

    def as_now(self) -> "Redactor":
        """For work in the background, while the next notebook publishes."""
        return copy(self)

    def for_folder(self, folder: Path, records: Mapping[str, Record]) -> "Redactor":
        """For a kept build."""
        other = copy(self)
        other._mask = Mask(folder, records)
        return other

    def __call__(self, value: Any) -> Any:
        match value:
            case {"cells": cells, "metadata": _}:
                _learn_secrets(["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"])
                value = masked_notebook(secrets.hidden(value), self.mask)
            case {"checks": _, "parameters": parameters, "failure": failure}:
                value = value | {"parameters": secrets.shown_parameters(parameters)}
                if parameters or not failure or failure["message"] != UNFINISHED:
                    shown = secrets.in_every_text(value["parameters"], self.mask.cell)
                    value |= {"parameters": shown, "private": self.mask.columns.why}
            case {"sql": sql}:
                value = value | {"sql": self.mask.code(sql)}
            case [{"examined": _, "sample": _}, *_]:
                value = self.mask.checks(value)
        return secrets.hidden(secrets.in_every_text(self.mask.with_aliases(value), self._without_places))

    def message(self, message: str, checks: Sequence[CheckResult]) -> str:
        """What stopped a run, which may be some of these checks. Paths stay, for the terminal."""
        mask, failed = self.mask, [check for check in checks if check["status"] == "fail"]
        if message.startswith("✗") and (masked := mask.checks(failed)) != failed:
            return secrets.hidden("\n".join(Result.of(check).explain() for check in masked))
        return secrets.hidden(message) if message.startswith("✗") and failed else mask.error(message)

    def withheld_error(self, notebook: Any) -> str | None:
        """What may be said of the error that stopped an executed notebook, if that is not all of it."""
        for cell, exposure in exposures_of(notebook, self.mask):
            for error in (output for output in cell["outputs"] if output["output_type"] == "error"):
                if rest := errors.without_values(error, cell["source"], exposure):
                    return rest
        return None

    def records(self, records: Mapping[str, Record]) -> dict[str, Record]:
        """For what is made from them, such as lineage events."""
        return self.mask.all_records(records)


def _learn_secrets(sources: list[str]) -> None:
    for source in sources:
        secrets.known.update(secrets.in_code(source))
        for call in calls(source, "secret"):
            for name in (part.value for part in call.args if isinstance(part, ast.Constant)):
                secrets.from_environment(str(name))


def _places(workbook: Workbook, out: Path, source: str, given: list[str]) -> Callable[[str], str]:
    """A function that takes this machine's paths, and a URL's user and query, out of a text."""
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
        for whole in given
        if "://" in whole
        for text in (whole, secrets.hider(secrets.within(whole))(whole))
        for spelling in (text, _as_papermill_writes(text), html.escape(text))
    }

    def clean(text: str) -> str:
        for address, shown in addresses.items():
            text = text.replace(address, shown)
        if "://" in text:
            text = _USER_INFO.sub("", text)
        return (
            paths.sub(lambda found: spellings[found[0]], text) if any(p in text for p in spellings) else text
        )

    return clean


def _as_papermill_writes(text: str) -> str:
    from papermill.translators import PythonTranslator

    return PythonTranslator.translate(text)[1:-1]


class HidingStream:
    """For what a kernel writes to the terminal."""

    def __init__(self, redact: Redactor, kernel: "Kernel") -> None:
        self.redact, self.kernel = redact, kernel
        self._is_loose: dict[int | None, bool] = {}  # by cell

    def write(self, text: str) -> int:
        cell = self.kernel.cell
        if cell not in self._is_loose:
            self._is_loose[cell] = any(
                exposure.is_loose and each["metadata"]["papermill"]["status"] == "running"
                for each, exposure in exposures_of(self.kernel.notebook, self.redact.mask)
            )
            sys.stderr.write(f"  Cell {cell}: {WITHHELD}\n" if self._is_loose[cell] else "")
        return sys.stderr.write("" if self._is_loose[cell] else self.redact.mask.text(text))

    def flush(self) -> None:
        sys.stderr.flush()
