"""The notebook as it stands in JupyterLab: the saved file, and what the kernel has been told since."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from assay.core.cells import Cell, code_cells
from assay.core.errors import AssayError
from assay.notebook import variables
from assay.notebook.cell_code import calls, changes_nothing
from assay.notebook.cell_runs import CellRun, CellWatcher


def live_cells(watcher: CellWatcher, notebook: Path | None) -> tuple[list[Cell], list[Cell]]:
    """The cells as far as the one that is publishing, and those below it."""
    saved_at, saved = (
        (notebook.stat().st_mtime, code_cells(notebook)) if notebook and notebook.exists() else (0, [])
    )
    cells = []
    for cell in saved:
        since, until = watcher.deleted.get(cell.id or "", (0, 0))
        # JupyterLab reports a cell that was cut and pasted, or brought back, as deleted too.
        if since < saved_at < until and not changes_nothing(cell):
            raise _save(f"Cell {cell.number} was deleted or moved")
        if saved_at >= until:
            last = watcher.runs.get(cell.id or "", [None])[0]
            cells.append(replace(cell, source=last.cell.source) if last and last.started > saved_at else cell)
    known = {*(cell.id for cell in saved), *watcher.deleted}
    added = [
        runs[0]
        for cell_id, runs in watcher.runs.items()
        if cell_id not in known and runs[0].started > saved_at
    ]
    running = watcher.current.cell.id if watcher.current else None
    own = [place for place, cell in enumerate(cells) if running and cell.id == running]
    end = max(
        own or [place for place, cell in enumerate(cells) if calls(cell.source, "publish")],
        default=len(cells),
    )
    added.sort(key=lambda run: run.cell.id == running)
    above = [*cells[:end], *(run.cell for run in added), *(cells[end : end + 1] if own else [])]
    return _with_added_in_place(watcher, above, added, is_saved=bool(saved)), cells[end + 1 :]


def _save(what: str) -> AssayError:
    return AssayError(
        f"{what}, and the saved notebook does not show it. Save the notebook, then publish again."
    )


def _with_added_in_place(
    watcher: CellWatcher, cells: list[Cell], added: list[CellRun], *, is_saved: bool
) -> list[Cell]:
    """The kernel is not told where a new cell stands. It is taken to be above the first that needs it."""
    last = {cell: watcher.runs[cell.id][0] for cell in cells if cell.id in watcher.runs}
    uses = {
        cell: {key for step in run.steps for key in (*step.reads, *step.needs)} for cell, run in last.items()
    }
    writers = defaultdict(list)
    for cell, run in last.items():
        for key in run.writes:
            writers[key].append(cell)
    for run in added if is_saved else ():
        written = [key for key in run.writes if not key.startswith(variables.PREFIX)]
        read = [key for key in uses[run.cell] if written and not key.startswith(variables.PREFIX)]
        if contested := [key for key in [*written, *read] if len(writers.get(key, ())) > 1]:
            raise _save(
                f"It matters where the new cell [{run.execution}] stands, since several write {contested[0]}"
            )
    movable, ordered = {run.cell for run in added}, dict[Cell, None]()

    def place(cell: Cell) -> None:
        movable.discard(cell)
        for key in sorted(uses.get(cell, ())):
            if key in writers and writers[key][0] in movable and key not in watcher.at_start:
                place(writers[key][0])
        ordered[cell] = None

    for cell in cells:
        place(cell)
    return list(ordered)
