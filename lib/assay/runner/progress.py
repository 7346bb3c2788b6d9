"""What a run says in the terminal."""

import sys
import time
from collections.abc import Sequence
from pathlib import Path
from textwrap import indent

from assay.core.formatting import Table, counted
from assay.record.entries import CheckResult

QUIET_SECONDS = 5
MARKS = {"passed": "✓", "warned": "!", "failed": "✗"}


def shown(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


class Progress:
    """In a terminal, one line that is rewritten for each cell. In a log, a line every few seconds."""

    def __init__(self, name: str) -> None:
        self.name, self.cells = name, 0
        self.started = self.last_line = time.monotonic()
        self.is_terminal = sys.stdout.isatty()

    @property
    def seconds(self) -> float:
        return round(time.monotonic() - self.started, 2)

    def cell(self, number: int, total: int) -> None:
        self.cells = number
        line = f"  {self.name:<14} cell {number} of {total}"
        if self.is_terminal:
            print(f"\x1b[K{line}\r", end="", flush=True)
        elif time.monotonic() - self.last_line > QUIET_SECONDS:
            print(line, flush=True)
            self.last_line = time.monotonic()

    def finish(self, status: str, checks: int) -> None:
        clear = "\x1b[K" if self.is_terminal else ""
        done = counted(self.cells, "cell") + (f", {counted(checks, 'check')}" if checks else "")
        print(f"{clear}{MARKS[status]} {self.name:<14} {self.seconds:6.1f} s  {done}", flush=True)


def list_warnings(checks: Sequence[CheckResult]) -> None:
    for check in checks:
        if check["status"] in ("warn", "empty"):
            print(f"! {check['table']}: {check['name']}")
            evidence = check["groups"] or check["sample"]
            shown = repr(Table(**evidence)) if evidence and evidence["rows"] else ""
            print(indent(f"{check['detail']}\n{shown}".rstrip(), "  "))
