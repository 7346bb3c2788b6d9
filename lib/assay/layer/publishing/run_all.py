"""Whether Restart and Run All would give the draft that a live kernel holds, and if not, which cells to run.

The cells are gone through from the top, on fingerprints alone. Where a run of a cell read just what the cells
above it give, it would write the same again.
"""

import ast
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from assay.core import database
from assay.core.cells import Cell
from assay.core.database import Connection
from assay.core.formatting import as_text
from assay.core.sql_text import quote
from assay.notebook import variables
from assay.notebook.cell_code import called, changes_nothing, python_of
from assay.notebook.cell_runs import CellRun, CellStep, CellWatcher
from assay.record.catalog import columns_of
from assay.record.entries import Fingerprints
from assay.record.fingerprints import fingerprint_in, is_relation

UNKNOWN = "unknown"
_ACTIONS = {
    "open_layer",
    "execute",
    "load",
    "cleanse",
    "store",
    "snapshot",
    "check",
    "merge_or_rebuild",
    "run_cell_magic",
}


@dataclass
class Visit:
    """A cell on the way. Without a `problem`, `run` is what it would do again; with one, a guess at that."""

    cell: Cell
    run: CellRun | None
    problem: str | None = None
    must_run: bool = False  # whatever comes of it
    is_new_code: bool = False
    # Each fingerprint and writer.
    inputs: dict[str, tuple[str | None, int | None]] = field(default_factory=dict)
    lacks: list[str] = field(default_factory=list)  # what it uses, and no cell above it makes

    def __str__(self) -> str:
        lines = (line.strip() for line in (self.cell.sql or self.cell.source).splitlines())
        first = next((line for line in lines if line and not line.startswith(("#", "--"))), "")
        name = (
            f"cell {self.cell.number}"
            if self.cell.number
            else f"the cell [{self.run and self.run.execution}]"
        )
        return f"{name}, `{as_text(first, 50)}`"


class RunAll:
    def __init__(
        self,
        watcher: CellWatcher,
        cells: Sequence[Cell],
        below: Sequence[Cell],
        draft: str,
        initial: Fingerprints,
    ) -> None:
        """`cells` go as far as the one that publishes. `initial` is what the draft was opened with."""
        last = {cell: watcher.runs[cell.id][0] for cell in below if cell.id in watcher.runs}
        self.below = {cell: run for cell, run in last.items() if run.cell.source == cell.source}
        self.watcher, self.draft = watcher, draft
        self.expected = {**initial, **watcher.at_start}
        self.writers: dict[str, int] = {}
        self.visits: list[Visit] = []
        watched = next(
            (n for n, cell in enumerate(cells) if watcher.runs and cell.id == next(iter(watcher.runs))), 0
        )
        for place, cell in enumerate(cells):
            ran_unwatched = (
                place < watched and cell.id not in watcher.runs and cell.source.strip() in watcher.earlier
            )
            if not ran_unwatched and not changes_nothing(cell):
                self._take(self._visit(cell))

    def _steps(self, run: CellRun) -> list[CellStep]:
        return [step for step in run.steps if step.draft in (None, self.draft)]

    def _visit(self, cell: Cell) -> Visit:
        runs = self.watcher.runs.get(cell.id or "", [])
        same = [run for run in runs if run.cell.source.strip() == cell.source.strip()]
        if not same:
            problem = "it has been edited since it ran" if runs else "it has not been run"
            return Visit(cell, runs[0] if runs else None, problem, must_run=True, is_new_code=True)
        layer = self.draft.split()[0]
        whole = [run for run in same if run.is_complete or run is self.watcher.current]
        usable = [
            run for run in whole if not any(_is_other_draft(step, layer, self.draft) for step in run.steps)
        ]
        if not usable:
            problem = "it ran in an earlier draft" if whole else "it did not run to its end"
            return Visit(cell, same[0], problem, must_run=True, is_new_code=True)
        if run := next((run for run in usable if not self._changed(run)), None):
            return Visit(cell, run)
        changed = self._changed(usable[0])
        problem = f"{_named(changed[0])} is not as it was when it ran"
        return Visit(cell, usable[0], problem, must_run=_may_act_otherwise(cell, usable[0], changed))

    def _changed(self, run: CellRun) -> list[str]:
        known, changed = dict(self.expected), []
        for step in self._steps(run):
            changed += [key for key, was in step.reads.items() if fingerprint_in(known, key) != was]
            known |= step.writes
        return changed

    def _take(self, visit: Visit) -> None:
        place, own = len(self.visits), set[str]()
        self.visits.append(visit)
        for step in self._steps(visit.run) if visit.run else ():
            for read, was in (step.reads | dict.fromkeys(step.needs, UNKNOWN)).items():
                members = (
                    [key for key in self.expected if key.startswith(read[:-1])]
                    if read.endswith("*")
                    else [read]
                )
                for key in (key for key in members if key not in own and not key.startswith("file ")):
                    if read in step.reads:
                        visit.inputs.setdefault(key, (self.expected.get(key), self.writers.get(key)))
                    if was and key == read and not self.expected.get(key):
                        visit.lacks.append(key)
            self.expected |= {
                key: value and UNKNOWN if visit.problem else value for key, value in step.writes.items()
            }
            self.writers |= dict.fromkeys(step.writes, place)
            own.update(step.writes)

    @property
    def runs(self) -> list[CellRun | None]:
        """Of each visit, and then of the cells below."""
        return [*(visit.run for visit in self.visits), *self.below.values()]

    def _published(self, actual: Mapping[str, str | None]) -> list[str]:
        layer = self.draft.split()[0]
        return [
            key
            for key in {**actual, **self.expected}
            if key.startswith((f"{layer}.", f"comment {layer}.", "memory."))
        ]

    def ghosts(self, actual: Mapping[str, str | None]) -> list[str]:
        """What the draft holds, though no cell makes it. Comments come before their tables."""
        unmade = (
            key for key in self._published(actual) if not self.expected.get(key) and key not in self.writers
        )
        return sorted(filter(actual.get, unmade), key=is_relation)

    def objection(self, actual: Mapping[str, str | None], checked: Collection[str]) -> str | None:
        """What to do until the draft, and what its checks read, is as Run All would leave it."""
        ghosts = self.ghosts(actual)
        for cell, run in self.below.items():
            for key in filter(run.writes.get, ghosts):
                return (
                    f"{Visit(cell, run)}, makes {_named(key)} below this cell. Move it up and save,"
                    f" or delete it."
                )
        goals = [
            key
            for key in [*self._published(actual), *sorted(self.writers.keys() & checked)]
            if key not in ghosts
        ]
        found = self._cells_to_run(actual, goals)
        is_unsaved = any(not visit.cell.number for visit in self.visits)
        return found and found + "\nIf you have added or moved cells, save the notebook first." * is_unsaved

    def _cells_to_run(self, actual: Mapping[str, str | None], goals: Collection[str]) -> str | None:
        reasons = {
            place: visit.problem or "".join(f"it needs {_named(key)}" for key in visit.lacks[:1])
            for place, visit in enumerate(self.visits)
            if visit.must_run or _lacks_table(visit)
        }
        for key in (key for key in goals if self.expected.get(key) != actual.get(key)):
            if key not in self.writers:
                return _restart(key)
            reasons.setdefault(self.writers[key], f"{_named(key)} was changed after it")
        if reasons:
            read = {key for visit in self.visits for key in visit.inputs if key.startswith(variables.PREFIX)}
            names = (key.removeprefix(variables.PREFIX) for key in read)
            actual = {**actual, **variables.fingerprints(self.watcher.namespace, names)}
        while more := {
            p: why for p, why in self._prerequisites(reasons, actual, goals).items() if p not in reasons
        }:
            reasons |= more
        for place in sorted(reasons):
            visit = self.visits[place]
            if visit.is_new_code:  # until it has run, it is open what it makes
                break
            if visit.lacks:
                return (
                    f"No cell above {visit}, makes {_named(visit.lacks[0])}. Edit, move or delete that cell."
                )
            for key, (wanted, writer) in visit.inputs.items():
                if writer is None and wanted != actual.get(key):
                    return _restart(key)
            for key in _later_settings(visit, actual):
                return _restart(key)
        lines = [
            f"  {self.visits[place]}: {self.visits[place].problem or reasons[place]}"
            for place in sorted(reasons)
        ]
        return "\n".join(["Run these cells, in this order, then publish again:", *lines]) if lines else None

    def _prerequisites(
        self, places: Collection[int], actual: Mapping[str, str | None], goals: Collection[str]
    ) -> dict[int, str]:
        """The cells to run before these, to put back their inputs, and after, to redo what they undo."""
        written = {place: run.writes if (run := self.visits[place].run) else {} for place in places}
        found = {}
        for place in places:
            for key, (wanted, writer) in self.visits[place].inputs.items():
                is_undone = any(other < place and key in written[other] for other in places)
                if writer is not None and (wanted != actual.get(key) or is_undone):
                    found[writer] = f"a later cell needs {_named(key)} as this one leaves it"
            for key in (key for key in written[place] if key in goals and key in self.writers):
                found[self.writers[key]] = f"it goes on with {_named(key)}"
        return found


def removal(con: Connection, ghost: str) -> str | None:
    """The statement that takes away a table, a view or a comment, if that is still there."""
    relation, _, column = ghost.removeprefix("comment ").partition("/")
    catalog, _, table = relation.partition(".")
    table, kind = next(iter(database.relations(con, catalog, table).items()), ("", ""))
    spelt = {"": "", **{name.lower(): name for name in columns_of(con, relation)}}
    if not kind or column not in spelt:
        return None
    column = spelt[column]
    if is_relation(ghost):
        return f"DROP {kind} {quote(catalog, table)}"
    subject = f"COLUMN {quote(catalog, table, column)}" if column else f"{kind} {quote(catalog, table)}"
    return f"COMMENT ON {subject} IS NULL"


def _is_other_draft(step: CellStep, layer: str, draft: str) -> bool:
    return bool(
        step.draft and step.draft != draft and step.draft.split()[0] == layer and (step.writes or step.needs)
    )


def _lacks_table(visit: Visit) -> bool:
    """Whether it checks or writes, and Run All would stop at it."""
    steps = visit.run.steps if visit.run else []
    return bool(visit.lacks) and any(step.needs or (step.draft and step.writes) for step in steps)


def _later_settings(visit: Visit, actual: Mapping[str, str | None]) -> list[str]:
    """Those that it would run under now, though no cell above it sets them."""
    if not visit.run or not any("setting *" in step.reads for step in visit.run.steps):
        return []
    known = {*visit.inputs, *visit.run.writes}
    return [key for key, value in actual.items() if value and key.startswith("setting ") and key not in known]


def _may_act_otherwise(cell: Cell, run: CellRun, changed: list[str]) -> bool:
    """Whether it might now state another check, stop the notebook, or write what it did not write before."""
    tree = python_of(cell.source)
    nodes = list(ast.walk(tree)) if tree else []
    if any(step.needs for step in run.steps) or any(
        isinstance(node, ast.Assert | ast.Raise) for node in nodes
    ):
        return True
    is_in_python = any(key.startswith((variables.PREFIX, "file ")) for key in changed)
    return is_in_python and any(called(node) in _ACTIONS for node in nodes)


def _named(key: str) -> str:
    kind, _, name = key.partition(" ")
    if kind == "comment":
        return f"the comment on {name.replace('/', '.').rstrip('.')}"
    if key.endswith("*") and kind != "file":
        return f"a {kind}" if name else key.removesuffix("/*")
    if kind == "python":
        return f"`{name}`"
    if name:
        return f"the {kind} {name.removeprefix('memory.').removeprefix('temp.')}"
    return key.removeprefix("temp.").partition("/")[0]


def _restart(key: str) -> str:
    return (
        f"No cell can put {_named(key)} back as it was at the start. Restart the kernel, and run all cells."
    )
