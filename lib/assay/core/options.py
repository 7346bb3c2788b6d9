"""What the runner tells the kernels that it starts, and what they tell it back."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

VARIABLE = "ASSAY_RUN"
GC_THRESHOLD = 100_000  # at Python's own, looking for garbage is a fifth of the time that imports take


@dataclass(frozen=True)
class Options:
    """In JupyterLab there is no runner, and the defaults hold."""

    strict: bool = False
    accept_changes: bool = False
    memory_limit: str | None = None
    reuse_downloads: bool = False
    in_terminal: bool = False
    notebook: str | None = None
    parameters: dict[str, Any] = field(default_factory=dict)
    journal: str | None = None
    notes: str | None = None

    @classmethod
    def current(cls) -> "Options":
        return cls(**json.loads(os.environ.get(VARIABLE, "{}")))

    def environment(self) -> dict[str, str]:
        return {VARIABLE: json.dumps(asdict(self))}


def tell_runner(checks: list[dict[str, Any]]) -> None:
    """Hand check results to the runner, which needs them even if their layer is never published."""
    if journal := Options.current().journal:
        with Path(journal).open("a", encoding="utf-8") as file:
            file.writelines(json.dumps(check) + "\n" for check in checks)


def tell_user(line: str) -> None:
    """Hand the runner a line for the terminal, which shows nothing that a cell prints."""
    if notes := Options.current().notes:
        with Path(notes).open("a", encoding="utf-8") as file:
            file.write(line + "\n")
