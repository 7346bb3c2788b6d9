"""`assay new FOLDER --source FILES`: decide what the workbook should say, and write it."""

import json
import shutil
from pathlib import Path

from assay.core import urls
from assay.core.files import write_text
from assay.core.reusable_sql import load_reusable_sql
from assay.core.workbook import Workbook
from assay.scaffold import deciding, spelling, writing
from assay.scaffold.choices import Choices
from assay.scaffold.project import require_empty, write_project
from assay.scaffold.scratch import scratch_near, sweep


def create(folder: Path, source: str | Path, choices: Choices) -> None:
    """Nothing appears in `folder` until all is decided and written."""
    sweep(folder)
    require_empty(folder)
    place = deciding.place_of(source, folder)
    with scratch_near(folder) as scratch:
        project = scratch / "project"
        name = spelling.snake(folder.name, "workbook")
        workbook = Workbook(name, folder.name, project / "notebooks", project)
        write_text(project / "sql" / "macros.sql", writing.MACROS.read_text(encoding="utf-8"))
        with deciding.open_trial(scratch) as con:
            load_reusable_sql(con, workbook)
            decided = deciding.with_checks(con, deciding.read(con, source, choices, scratch))
        writing.write_notebooks(
            workbook.folder, title=workbook.title, history=choices.history, **vars(decided)
        )
        about = {"name": workbook.name, "title": workbook.title, "source": place}
        lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in about.items())
        write_text(workbook.folder / "workbook.toml", "".join(lines))
        write_project(project, workbook.name, extras=urls.extras_for(str(source)))
        folder.mkdir(parents=True, exist_ok=True)
        if any(path != scratch for path in folder.iterdir()):  # filled meanwhile
            require_empty(folder)
        for path in project.iterdir():  # one by one, since a shell may be standing in the empty folder
            shutil.move(path, folder / path.name)
    decided.notes += urls.advice_on_secrets(str(source))
    deciding.tell(decided)
