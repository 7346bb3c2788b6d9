"""The options of a run. The runner hands them to each kernel, where each entry point reads them once."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

VARIABLE = "ASSAY_RUN"
GC_THRESHOLD = 100_000  # at Python's own, looking for garbage is a fifth of the time that imports take


@dataclass(frozen=True)
class Options:
    """In JupyterLab there is no runner, and the defaults hold."""

    strict: bool = False
    accept_changes: bool = False
    memory_limit: str | None = None
    installed: str | None = None  # a digest of the code that runs the notebooks
    reuse: bool = False  # whether to take what is unchanged from the published build
    earlier_pages: str | None = None  # where the charts and profiles of the last run wait
    reuse_downloads: bool = False
    in_terminal: bool = False
    notebook: str | None = None
    parameters: dict[str, Any] = field(default_factory=dict)
    defaults: dict[str, Any] = field(default_factory=dict)  # what the notebook itself says for `parameters`
    named: list[str] = field(default_factory=list)  # those given to this very command, and not remembered
    secrets: list[str] = field(default_factory=list, repr=False)  # the values to hide
    journal: str | None = None

    @classmethod
    def current(cls) -> "Options":
        return cls.of(os.environ)

    @classmethod
    def of(cls, environment: Mapping[str, str]) -> "Options":
        return cls(**json.loads(environment.get(VARIABLE, "{}")))

    def environment(self) -> dict[str, str]:
        return {VARIABLE: json.dumps(asdict(self))}
