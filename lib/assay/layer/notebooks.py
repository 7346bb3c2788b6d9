"""Which notebook a kernel is running, which others build the same layer, and the code behind them."""

import os
from dataclasses import dataclass
from pathlib import Path

from assay.core.cells import code_cells, code_digest
from assay.core.errors import AssayError
from assay.core.files import digest
from assay.core.workbook import Workbook
from assay.notebook.cell_code import calls, calls_across, opens
from assay.notebook.cell_runs import CellWatcher
from assay.record import LAYERS
from assay.record.parsing import parse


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
    building = builders_of(workbook, layer)
    publishing = [path for path in building if any(calls_across([path], "publish"))]
    last = max(publishing or building or [notebook])
    if notebook > last:  # it only looks
        return Share(notebook)
    return Share(
        notebook,
        max((path for path in building if path < notebook), default=None),
        tuple(path for path in building if notebook < path <= last),
    )


def builders_of(workbook: Workbook, layer: str) -> list[Path]:
    return [path for path in workbook.notebooks if any(opens(c.source, layer) for c in code_cells(path))]


def code_behind(workbook: Workbook, notebook: str) -> dict[str, str]:
    """Digests of what decides a notebook's tables: the code as far as it, macros, seeds and tests."""
    first = {layer: paths[0].stem for layer in LAYERS if (paths := builders_of(workbook, layer))}
    later = {layer for layer, name in first.items() if name > notebook}
    files = workbook.reusable_sql()
    for test, path in workbook.singular_tests.items():
        named = parse(path.read_text(encoding="utf-8-sig", errors="replace")).uses.tables
        if not any(name[0] in later for name in named if name[1:]):  # a test runs with its last layer
            files[f"tests/{test}"] = path.read_bytes()
    found = {name: digest(content.hex()) for name, content in files.items()}
    return found | {p.name: code_digest(code_cells(p)) for p in workbook.notebooks if p.stem <= notebook}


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
