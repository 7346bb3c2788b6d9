"""What a kernel tells the runner, a line at a time, so that it is there even if the kernel dies."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NotRequired, TypedDict

from assay.core import secrets
from assay.core.formatting import as_text
from assay.core.options import Options
from assay.record.entries import each_once
from assay.record.hiding import without_secrets
from assay.record.layer_record import Record
from assay.record.run_summary import RunCheck
from assay.record.validation import validated


class Attempt(TypedDict):
    """A statement that did not come to its end."""

    sql: str
    target: str
    started: float


class Inputs(TypedDict):
    """What a notebook was seen to use, besides the source, the layers and the workbook's SQL."""

    files: dict[str, str]  # each path or pattern with its `state_of`
    unseen: list[str]  # what it used that cannot be compared with the next run's, such as "the clock"


class Line(TypedDict):
    checks: NotRequired[list[RunCheck]]
    final: NotRequired[str]  # a layer: `checks` are all that hold for it, whatever was told before
    note: NotRequired[str]  # for the terminal, which shows nothing that a cell prints
    draft: NotRequired[Record]  # one that a failure left unpublished
    attempt: NotRequired[Attempt | None]
    inputs: NotRequired[Inputs]
    secret: NotRequired[str]  # the name of an environment variable that has one


def _plain(value: object) -> object:
    return without_secrets(value) if isinstance(value, Record) else str(value)


def tell(journal: str | None, line: Line) -> None:
    """In JupyterLab there is no journal."""
    if journal:
        with Path(journal).open("a", encoding="utf-8") as file:
            file.write(json.dumps(line, default=_plain) + "\n")


def note(line: str) -> None:
    """In the terminal, which shows nothing that a cell prints."""
    tell(Options.current().journal, {"note": line})


def say(line: str) -> None:
    """In the cell, and in the terminal."""
    print(line := as_text(line, 400))
    note(line)


@dataclass
class Told:
    checks: list[RunCheck] = field(default_factory=list)
    final: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    draft: Record | None = None
    attempt: Attempt | None = None
    inputs: Inputs | None = None

    @classmethod
    def read(cls, journal: Path) -> "Told":
        told = cls()
        with suppress(FileNotFoundError):
            for text in journal.read_text(encoding="utf-8").split("\n")[:-1]:  # a kill may cut the last short
                told._add(validated(Line, json.loads(text), journal.name))
        return told

    def _add(self, line: Line) -> None:
        final = {line["final"]} if "final" in line else set()
        self.checks, self.final = latest(self.checks, line.get("checks", []), final), self.final | final
        self.notes += [line["note"]] if "note" in line else []
        self.draft, self.attempt = line.get("draft", self.draft), line.get("attempt", self.attempt)
        if "secret" in line:
            secrets.from_environment(line["secret"])
        self.inputs = line.get("inputs", self.inputs)


def latest(earlier: list[RunCheck], later: list[RunCheck], final: set[str]) -> list[RunCheck]:
    """Each check once, with its last result. Of the `final` layers, only the later ones."""
    kept = [check for check in earlier if check.get("layer") not in final]
    return each_once([*kept, *later])
