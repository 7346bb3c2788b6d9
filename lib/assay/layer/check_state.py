"""Which check results of a draft still speak for the data, as cells are run, edited and run again."""

from dataclasses import dataclass
from typing import Any

from assay.checks.results import Result, Results
from assay.notebook.shell import request, shell


@dataclass
class Entry:
    result: Result
    cell: str | None
    execution: int | None
    stale: bool = False


class CheckState:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.inherited: list[dict[str, Any]] = []
        if ipython := shell():
            ipython.events.register("pre_run_cell", self._forget_deleted_cells)

    def inherit(self, checks: list[dict[str, Any]]) -> None:
        """Take over a published layer's results, for a draft that starts as its copy."""
        self.inherited = list(checks)

    def add(self, results: Results) -> None:
        """New results replace those of the same checks, and all that an earlier run of their cell gave."""
        cell, execution = request().get("cellId"), getattr(shell(), "execution_count", None)
        same = {result.identity for result in results}
        self.entries = [
            entry
            for entry in self.entries
            if entry.result.identity not in same
            and not (cell and entry.cell == cell and entry.execution != execution)
        ]
        self.entries += [Entry(result, cell, execution) for result in results]
        names = {(result.table, result.name) for result in results}
        self.inherited = [check for check in self.inherited if (check["table"], check["name"]) not in names]

    def _forget_deleted_cells(self, _: object) -> None:
        deleted = request().get("deletedCells", [])
        self.entries = [entry for entry in self.entries if entry.cell not in deleted]

    def written(self, table: str | None) -> None:
        """`table`, or with None any table, is about to change.

        Its own passes lapse. A failure, or a check elsewhere that read it, is run again before publishing.
        """
        for entry in self.entries:
            entry.stale |= table is None or table.split(".")[-1] in entry.result.reads
        self.entries = [
            entry
            for entry in self.entries
            if entry.result.status == "fail" or table not in (None, entry.result.table.lower())
        ]
        self.inherited = [
            check for check in self.inherited if table and table.split(".")[-1] not in check["reads"]
        ]

    def checked(self) -> set[str]:
        """The tables with a check since they were last written."""
        fresh = (e.result.table for e in self.entries if not (e.stale and e.result.status == "fail"))
        return {*fresh, *(check["table"] for check in self.inherited)}
