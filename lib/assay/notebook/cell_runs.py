"""Each run of a cell in this kernel, with what it read and wrote."""

import ast
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import duckdb

from assay.core.cells import Cell, code_cells
from assay.notebook import variables
from assay.notebook.cell_code import called, calls, names_of, python_of
from assay.notebook.fetched import fetched
from assay.notebook.inputs import InputWatcher
from assay.notebook.settings_by_python import SettingsByPython
from assay.notebook.shell import request, shell
from assay.record.entries import Fetched, Fingerprints

KEPT_RUNS = 10  # of each cell
_watchers: "WeakKeyDictionary[Any, CellWatcher]" = WeakKeyDictionary()


@dataclass(frozen=True)
class CellStep:
    """A statement or a check in the `draft` with this id; without one, the cell's use of Python and files."""

    draft: str | None
    reads: Fingerprints = field(default_factory=dict)
    writes: Fingerprints = field(default_factory=dict)
    needs: frozenset[str] = frozenset()  # tables that must exist, whatever they hold


@dataclass(eq=False)
class CellRun:
    """Only JupyterLab gives its cell an id, and only there are its `steps` followed."""

    cell: Cell
    execution: int | None
    started: float = field(default_factory=time.time)
    steps: list[CellStep] = field(default_factory=list)
    is_complete: bool = False

    @property
    def writes(self) -> Fingerprints:
        return {key: value for step in self.steps for key, value in step.writes.items()}


def watcher() -> "CellWatcher | None":
    """That of this kernel, which starts when it is first asked for."""
    if (ipython := shell()) is None:
        return None
    if ipython not in _watchers:
        _watchers[ipython] = CellWatcher(ipython)
    return _watchers[ipython]


class CellWatcher:
    def __init__(self, ipython: Any) -> None:
        self.namespace, self.hidden = ipython.user_ns, ipython.user_ns_hidden
        self.runs: dict[str, list[CellRun]] = {}  # by the cell's id, the newest first
        self.deleted: dict[str, tuple[float, float]] = {}  # the times between which each cell went
        self.on_cell_end: list[Callable[[bool], None]] = []
        self.inputs, self._settings = InputWatcher(), SettingsByPython()
        self._sources: list[str] = ipython.history_manager.input_hist_raw[:-1]  # of all cells, in order
        self.current: CellRun | None = None
        self._to_come: list[Cell] = []
        self._last_start, self._last_told = 0.0, set[str]()
        # The cells before the one that starts this are known by their text, and by the values that they left.
        self.earlier = {text.strip() for text in ipython.history_manager.input_hist_raw}
        self.at_start: Fingerprints = {}
        if running := getattr(ipython.displayhook, "exec_result", None):
            if running.info.cell_id:
                self.at_start = variables.fingerprints(self.namespace, self._own(self.namespace))
            self._begin(running.info)
        ipython.events.register("pre_run_cell", self._begin)
        ipython.events.register("post_run_cell", self._end)

    def follow(self, notebook: Path) -> None:
        """This notebook is about to run from top to bottom."""
        self._to_come = [*code_cells(notebook)]

    def note(self, step: CellStep, frames: Collection[str] = (), functions: Collection[str] = ()) -> None:
        """`frames` are variables that it read as tables, and `functions` are Python's that it called."""
        if self.current and self.current.cell.id:
            source = self.current.cell.source
            functions = () if calls(source, "create_function") else functions
            set_here = names_of(source).set
            names = {name for name in self.namespace if name.lower() in frames and name not in set_here}
            read = variables.with_globals(self.namespace, names | self._settings.behind(functions), self._own)
            for name in set_here:
                read.pop(variables.PREFIX + name, None)
            read |= self._settings.of_functions(functions)
            self.current.steps += [CellStep(None, read), step] if read else [step]

    def fetched(self, sql: str, reads: Collection[str] = (), columns: Iterable[str] = ()) -> Fetched | None:
        """What Python has put into a statement of the running cell."""
        frames = [name for name in self.namespace if name.lower() in reads]
        return fetched(sql, self._sources, frames, reads, columns) if self.current else None

    def relations(self) -> Iterator[str]:
        """The SQL of each of DuckDB's relations that a variable holds. It runs when a statement reads it."""
        for value in map(self.namespace.get, self._own(self.namespace)):
            with suppress(duckdb.Error):  # its connection is closed
                yield from [value.sql_query()] if isinstance(value, duckdb.DuckDBPyRelation) else []

    def _own(self, names: Any) -> list[str]:
        return [name for name in names if name not in self.hidden and not name.startswith("__")]

    def _begin(self, info: Any) -> None:
        source, running = info.raw_cell, getattr(shell().displayhook, "exec_result", None)
        number = next((cell.number for cell in self._to_come if cell.source == source), None)
        self._to_come = [cell for cell in self._to_come if (cell.number or 0) > (number or 0)]
        execution = running.execution_count if running else shell().execution_count - 1
        run = self.current = CellRun(Cell(source, number, info.cell_id), execution)
        self._sources.append(source)
        self.inputs.note_code(python_of(source))
        # Cells that are sent together all tell of the same deletions. After them, it is one more.
        told = {*request().get("deletedCells", [])}
        self.deleted |= dict.fromkeys(told - self._last_told, (self._last_start, run.started))
        self._last_start, self._last_told = run.started, told
        if info.cell_id:
            self.deleted.pop(info.cell_id, None)
            self._last_told.discard(info.cell_id)
            self.runs[info.cell_id] = [run, *self.runs.get(info.cell_id, [])][:KEPT_RUNS]
            self._identities = {name: id(value) for name, value in self.namespace.items()}
            read = variables.with_globals(self.namespace, names_of(source).read, self._own)
            run.steps.append(CellStep(None, read))
            self.inputs.take_files()
            self.inputs.assigned.clear()

    def _end(self, result: Any) -> None:
        run = self.current
        if not run or not result:
            return
        for listener in list(self.on_cell_end):
            listener(result.success)
        self.current = None
        run.is_complete = result.success or _only_its_last_check_failed(run.cell, result.error_in_exec)
        if run.cell.id:
            before, namespace = run.steps[0].reads, self.namespace
            replaced = [name for name, value in namespace.items() if self._identities.get(name) != id(value)]
            assigned = variables.fingerprints(
                namespace, self._own({*replaced, *names_of(run.cell.source).set})
            )
            now = variables.fingerprints(namespace, (key.removeprefix(variables.PREFIX) for key in before))
            files: Fingerprints = {f"file {path}": state for path, state in self.inputs.take_files().items()}
            read = files | self._settings.named_in(run.cell.source, self.inputs.assigned)
            assigned |= self._settings.written(run.cell.source, self.inputs.assigned)
            run.steps.append(
                CellStep(None, read, {k: v for k, v in now.items() if v != before[k]} | assigned)
            )


def _only_its_last_check_failed(cell: Cell, error: BaseException | None) -> bool:
    """Then all of it has run, and the gate tries that check again."""
    tree, trace = python_of(cell.source), error and error.__traceback__
    if not tree or not tree.body or not hasattr(error, "results"):
        return False
    while trace and trace.tb_frame.f_code.co_name != "<module>":
        trace = trace.tb_next
    last = tree.body[-1]
    is_call = isinstance(last, ast.Expr) and called(last.value) in ("check", "cleanse")
    return bool(is_call and trace and trace.tb_lineno >= last.lineno)
