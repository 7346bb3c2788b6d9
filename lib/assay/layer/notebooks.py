"""Which notebook a kernel is running, and which others build the same layer."""

import os
from dataclasses import dataclass
from pathlib import Path

from assay.core.cells import code_cells
from assay.core.errors import AssayError
from assay.core.workbook import Workbook
from assay.notebook.cell_code import calls, opens
from assay.notebook.cell_runs import CellWatcher


@dataclass(frozen=True)
class Share:
    """A notebook's place among those that share a draft. Without a notebook, it has the layer alone."""

    notebook: Path | None = None
    earlier: Path | None = None  # the one whose draft it goes on with
    later: tuple[Path, ...] = ()  # the last of these publishes

    @property
    def name(self) -> str | None:
        return self.notebook.stem if self.notebook else None


def share_of(workbook: Workbook, layer: str, notebook: Path | None) -> Share:
    if notebook not in workbook.notebooks:
        return Share(notebook)
    code = {path: [cell.source for cell in code_cells(path)] for path in workbook.notebooks}
    building = [path for path, cells in code.items() if any(opens(source, layer) for source in cells)]
    publishing = [path for path in building if any(calls(source, "publish") for source in code[path])]
    last = max(publishing or building or [notebook])
    if notebook > last:  # it only looks
        return Share(notebook)
    return Share(
        notebook,
        max((path for path in building if path < notebook), default=None),
        tuple(path for path in building if notebook < path <= last),
    )


def part_folder(out: Path, notebook: Path) -> Path:
    """Where a notebook leaves the draft that a later one goes on with."""
    return out / "parts" / notebook.stem


def running_notebook(cells: CellWatcher) -> Path | None:
    """The saved notebook that has most of the cells which this kernel has run.

    Jupyter names the notebook that a kernel was started for, and so does nbval, but it may have been
    renamed since.
    """
    told = os.environ.get("JPY_SESSION_NAME") or os.environ.get("PYTEST_CURRENT_TEST", "").partition("::")[0]
    sources = {*cells.earlier, *(run.cell.source.strip() for runs in cells.runs.values() for run in runs)}

    def likeness(path: Path) -> tuple[bool, int]:
        try:
            known = [cell for cell in code_cells(path) if cell.id in cells.runs or not cells.runs]
        except AssayError:  # another notebook's damage is no concern of this one
            return False, 0
        is_told = path.name == Path(told).name and bool(known)
        opening = [cell for cell in known if calls(cell.source, "open_layer")]
        if not is_told and not any(cell.source.strip() in sources or cells.runs for cell in opening):
            return False, 0
        return is_told, len(opening) + 2 * sum(cell.source.strip() in sources for cell in known)

    scores = {
        path: likeness(path) for path in sorted(Path.cwd().glob("*.ipynb"), key=lambda p: (len(p.name), p))
    }
    return max((path for path in scores if any(scores[path])), key=scores.__getitem__, default=None)
