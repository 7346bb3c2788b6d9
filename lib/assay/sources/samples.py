"""Running a workbook's sample SQL, which writes the invented files itself."""

import math
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import duckdb
from filelock import FileLock

from assay.core import database
from assay.core.errors import AssayError
from assay.core.files import digest, read_json, write_json
from assay.core.folders import replace_folder
from assay.core.workbook import Workbook

STAMP = ".invented.json"


def is_sample(folder: Path) -> bool:
    """The stamp travels with a copy of the folder, so that the copy is not taken for real data."""
    return (folder / STAMP).exists()


def _require_sound(variables: Mapping[str, Any]) -> None:
    """`scale` and `seed` mean the same in every sample."""
    scale, seed = variables.get("scale", 1), variables.get("seed", 1)
    if type(scale) not in (int, float) or not 0 < scale < math.inf:
        raise AssayError(f"scale must be a number above 0, such as 0.01, not {scale!r}.")
    if not re.fullmatch(r"-?\d+", str(seed)):
        raise AssayError(f"seed must be a whole number, not {seed!r}.")


def generate(workbook: Workbook, out: Path, variables: Mapping[str, Any], memory_limit: str | None) -> Path:
    """The folder of the sample, written anew unless the same SQL and variables wrote the one there."""
    _require_sound(variables)
    main = workbook.sql / "sample.sql"
    if not main.exists():
        raise AssayError(
            f"This workbook has no sample ({main.relative_to(workbook.root)}). Give a folder as its source."
        )
    paths = [*sorted(workbook.sql.glob("sample_*.sql")), main]
    scripts = {path.name: path.read_text(encoding="utf-8-sig") for path in paths}
    inputs = [scripts, dict(variables), duckdb.__version__]  # hash() may differ between versions
    recipe = digest(inputs)
    folder, work = out / "sample", out / ".sample"
    work.mkdir(parents=True, exist_ok=True)
    with FileLock(work / "lock"):
        stamp = read_json(folder / STAMP)
        if not stamp and any(folder.glob("*")):
            raise AssayError(f"{folder} holds files that Assay did not write. Move them out of the way.")
        if stamp and stamp["recipe"] == recipe and all((folder / name).exists() for name in stamp["files"]):
            return folder
        scratch = work / "scratch"
        shutil.rmtree(scratch, ignore_errors=True)  # left by a run that was killed
        new = scratch / "new"
        new.mkdir(parents=True)
        try:
            with database.open_connection(scratch / "spill", memory_limit) as con:
                database.set_variables(con, {**variables, "folder": str(new)})
                for name, sql in scripts.items():
                    database.run_script(con, name, sql)
            write_json(new / STAMP, {"recipe": recipe, "files": sorted(path.name for path in new.iterdir())})
            replace_folder(folder, new, scratch / "old")
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
    return folder
