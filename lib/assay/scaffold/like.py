"""`assay new FOLDER --like WORKBOOK`: a copy to edit."""

import shutil
from pathlib import Path

from assay.core.files import write_text
from assay.core.workbook import Workbook
from assay.scaffold.project import require_empty, write_project


def copy(workbook: Workbook, folder: Path) -> None:
    require_empty(folder)
    has_graph = (workbook.folder / "graph.ipynb").exists()
    write_project(
        folder, workbook.name, extras=["graph"] * has_graph, has_sample=(workbook.sql / "sample.sql").exists()
    )
    own = [*workbook.all_notebooks, *workbook.folder.glob("*.toml"), *workbook.folder.glob("*.py")]
    for path in own:
        write_text(folder / "notebooks" / path.name, path.read_text(encoding="utf-8"))
    for path in {*workbook.macro_files, *workbook.sql.rglob("*.*")}:
        # The content alone: an installed file may be read-only.
        (target := folder / path.relative_to(workbook.root)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, target)
