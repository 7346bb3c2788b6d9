"""What a workbook already has, to which `assay add` adds: its files' patterns, its tables, and their rows."""

import ast
import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path

import duckdb

from assay.checks.model import several
from assay.core.added_sources import AddedSource, added_sources, as_toml
from assay.core.cells import code_cells
from assay.core.errors import AssayError
from assay.core.files import write_text
from assay.core.workbook import Workbook
from assay.layer.notebooks import code_behind
from assay.notebook.cell_code import called, calls_across
from assay.privacy.columns import written_in, yet_to_run
from assay.record import published_records
from assay.record.parsing import parse, split
from assay.scaffold.appending import notebook_of
from assay.sources.delivery import Delivery
from assay.sources.settings import SAMPLE, Settings, with_query


def fetching(workbook: Workbook) -> tuple[Path, ast.Call]:
    """The notebook that calls `fetch`, and the call."""
    for path in workbook.notebooks:
        for call in calls_across([path], "fetch"):
            return path, call
    raise AssayError(f"No notebook of {workbook.name} calls fetch, so it has no source to add to.")


def own_source(workbook: Workbook, out: Path) -> str:
    last = Settings.of(out)
    return with_query(last.source if last else workbook.source or SAMPLE, out, workbook)


def sources(workbook: Workbook, out: Path) -> list[AddedSource]:
    """Each with its patterns, the workbook's own first."""
    path, call = fetching(workbook)
    try:
        given = (k for k in call.keywords if k.arg in ("files", "ignore"))
        asked = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in given}
    except ValueError:  # they are computed, so only a run can tell
        if not (delivery := Delivery.current(out)) or not delivery.asked:
            raise AssayError(f"{path.name} computes its patterns. Run the workbook once, then add.") from None
        asked = {**delivery.asked}
    own = {"files": asked.get("files", {}), "ignore": asked.get("ignore") or []}
    return added_sources([own, *workbook.added])


def table_names(workbook: Workbook, out: Path) -> set[str]:
    """The names that a new table must not have, since its cells would replace something."""
    names = {table for source in sources(workbook, out) for table in source["files"]}
    for record in published_records(out).values():
        names.update(record.columns)
    for cell in (cell for path in workbook.notebooks for cell in code_cells(path)):
        with suppress(duckdb.Error):  # a cell with Jinja in it
            names.update(part for sql in split(cell.sql or "") for part in parse(sql).name[-1:])
    affixes = [("staged_", ""), ("clean_", ""), ("", "_summary")]
    return names | {name.removeprefix(start).removesuffix(end) for name in names for start, end in affixes}


def sheets_read(workbook: Workbook) -> Iterator[tuple[str, str]]:
    """Each table whose `load` names a sheet, with that sheet."""
    for load in calls_across(workbook.notebooks, "load"):
        for layout in (node for node in ast.walk(load) if isinstance(node, ast.Call)):
            names = [*layout.args[:1], *(each.value for each in layout.keywords if each.arg == "names")]
            if called(layout) == "Sheets" and names and load.args:
                with suppress(ValueError):  # it is computed
                    yield from product([ast.literal_eval(load.args[0])], several(ast.literal_eval(names[0])))


def private_columns(workbook: Workbook, built: Path | None) -> dict[str, list[str]]:
    """What the cells mark private, by table, in whichever layer. The names that they compute are `built`."""
    found: dict[str, list[str]] = {}
    records = published_records(built) if built else {}
    written = yet_to_run(written_in(workbook.notebooks), records, None)
    for marks in (written, *(record.private for record in records.values())):
        for table, names in marks.items():
            found.setdefault(table.rpartition(".")[2], []).extend(name for name in names if names[name])
    return found


def current_silver(workbook: Workbook, out: Path, unread: AddedSource, scratch: Path) -> Path | None:
    """An output folder with the silver that the notebooks now give, or None if they fail.

    If `out` has none, a copy of the workbook builds it, with `unread` among its sources.
    """
    last = notebook_of(workbook, "silver")
    if not last or _is_current(workbook, out, last):
        return out if last else None
    print("Building silver in a temporary folder, to look for references to it.", flush=True)
    root = scratch / "trial"
    folder = root / workbook.folder.relative_to(workbook.root)
    left = shutil.ignore_patterns(".*", "build", *(path.name for path in workbook.notebooks if path > last))
    for part in filter(Path.exists, {workbook.folder, workbook.root / "sql"}):
        shutil.copytree(part, root / part.relative_to(workbook.root), ignore=left, dirs_exist_ok=True)
    # The sources are named in full, since the copy lies elsewhere.
    described = [
        f"name = {json.dumps(workbook.name, ensure_ascii=False)}",
        *map(as_toml, [*workbook.added, unread]),
    ]
    write_text(folder / "workbook.toml", "\n".join(described))
    source = own_source(workbook, out)
    command = [
        sys.executable,
        "-m",
        "assay",
        "run",
        str(folder),
        "--out",
        str(root / "out"),
        "--source",
        source,
    ]
    if published_records(out):  # which may hold rows whose files are gone
        command += ["--from", str(out)]
    subprocess.run(command, capture_output=True, check=False)
    return root / "out" if _is_current(Workbook.at(folder), root / "out", last) else None


def _is_current(workbook: Workbook, out: Path, last: Path) -> bool:
    silver = published_records(out, ("silver",)).get("silver")
    return bool(silver and silver.code == code_behind(workbook, last.stem))
