"""`assay add WORKBOOK --source FILES`: more tables for a workbook, whose own cells stay as they are."""

import os
from dataclasses import replace
from itertools import chain
from pathlib import Path

from assay.core import database, urls
from assay.core.added_sources import AddedSource, as_toml
from assay.core.errors import AssayError
from assay.core.files import write_text
from assay.core.formatting import as_text
from assay.core.reusable_sql import load_reusable_sql, macro_scripts
from assay.core.sql_text import tokens
from assay.core.workbook import Workbook
from assay.record import LAYERS, published_records
from assay.record.parsing import parse, split
from assay.scaffold import appending, deciding, existing, spelling, writing
from assay.scaffold.choices import Choices
from assay.scaffold.deciding import Decided
from assay.scaffold.overlap import Overlap, is_one_file, name_of, overlap, read_inside
from assay.scaffold.scratch import scratch_near, sweep
from assay.scaffold.writing import NewCell
from assay.sources import Sheets, history
from assay.sources.files import listing
from assay.sources.settings import location_of

_TEMPLATES = dict(zip(LAYERS, ("10_bronze", "20_silver", "30_gold"), strict=True))


def add(workbook: Workbook, out: Path, source: str | Path, choices: Choices) -> None:
    """No file of the workbook is written until all is decided."""
    workbook.require_editable()
    sweep(workbook.root)
    place, taken = deciding.place_of(source, workbook.root), existing.table_names(workbook, out)
    found = overlap(workbook, out, source, choices.sheets)
    home, claimed = found.home, found.claimed
    if home is not None:
        if not urls.is_url(str(source)):  # which may have a password that is not stored
            source = name_of(workbook, out, home)
        if not choices.history and home["files"].keys() <= history.tables_with_history(workbook):
            print("The other tables of this source have history, so the new ones have it too.")
            choices = replace(choices, history=True)
    choices = replace(choices, ignore=[*choices.ignore, *claimed, *read_inside(workbook, out, source)])
    with scratch_near(workbook.root) as scratch, deciding.open_trial(scratch) as con:
        database.run_script(con, "Assay's macros", writing.MACROS.read_text(encoding="utf-8"))
        load_reusable_sql(con, workbook)
        decided = deciding.read(con, source, choices, scratch, taken)
        _follow_shared_files(decided, found)
        added: AddedSource = {
            "source": place,
            "files": {table.name: table.group.patterns for table in decided.tables},
            "ignore": [pattern for pattern in decided.ignore if pattern not in claimed],
        }
        if home is not None:
            added["source"] = home["source"] and deciding.place_of(home["source"], workbook.root)
            decided.notes[:] = [note for note in decided.notes if not note.startswith("Not read: ")]
        unread: AddedSource = {"source": home["source"] if home else "", "files": {}, "ignore": []}
        if home:  # or the new files would stop a trial run
            unread["ignore"] = [*added["ignore"], *chain(*added["files"].values())]
        built = existing.current_silver(workbook, out, unread, scratch)
        last = built or (out if published_records(out, ("silver",)) else None)
        decided = deciding.with_checks(con, decided, last, existing.private_columns(workbook, last))
    for path, text in _edits(workbook, added, decided, choices).items():
        _write_as_before(path, text)
    if not built:
        instead = "references were looked for in the last run's" if last else "no references were looked for"
        decided.notes.append(f"Silver does not build in a temporary folder, so {instead}.")
    if home is None and is_one_file(location_of(source)):
        decided.notes.append(
            f"Only {as_text(Path(source).name)} is read. To have later files beside it read too,"
            " make its folder the source in workbook.toml."
        )
    if extras := urls.extras_for(place):
        decided.notes.append(f"This source needs Assay's extra {extras[0]}: add it in requirements.txt.")
    decided.notes += urls.advice_on_secrets(str(source))
    deciding.tell(decided)


def _follow_shared_files(decided: Decided, found: Overlap) -> None:
    """A sheet of the files that a table reads is looked for in each that it will read."""
    for group in (table.group for table in decided.tables):
        if isinstance(group.layout, Sheets) and listing.matches(group.files[0], found.shared):
            group.patterns, group.layout = [*found.shared], replace(group.layout, required=found.is_in_all)
            sheets = as_text(repr([*group.layout.names]))
            decided.notes.append(
                f"In bronze, the other tables of those files must pass over {sheets}: see Sheets(ignore=…)."
            )


def _edits(workbook: Workbook, added: AddedSource, decided: Decided, choices: Choices) -> dict[Path, str]:
    """The new text of each file that changes."""
    edits: dict[Path, str] = {}
    everything: list[NewCell] = []
    for layer, template in _TEMPLATES.items():
        whole = writing.cells_of(template, is_addition=True, history=choices.history, **vars(decided))
        notebook, cells = appending.notebook_of(workbook, layer), appending.tables_cells(whole)
        if not notebook and layer != "gold":
            raise AssayError(f"No notebook of {workbook.name} opens {layer}, so there is nothing to add to.")
        if notebook and cells:
            text = edits.get(notebook) or _text(notebook)
            edits[notebook] = appending.before_publishing(notebook, text, layer, cells)
            everything += cells
    download, _ = existing.fetching(workbook)
    names = " and ".join(map(spelling.markdown, added["files"]))
    note = NewCell("markdown", f"`fetch` also gets the files of {names}: see `[[added]]` in `workbook.toml`.")
    edits[download] = appending.with_cells(edits.get(download) or _text(download), [note])
    defined = {parse(sql).name[-1:] for _, script in macro_scripts(workbook) for sql in split(script)}
    if macros := appending.missing_macros(everything, {name for found in defined for name in found}):
        path = workbook.sql / "macros.sql"
        edits[path] = f"{_ended(_text(path))}\n{macros}\n"
    described = workbook.folder / "workbook.toml"
    return edits | {described: f"{_text(described)}\n{as_toml(added)}"}


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig") if path.exists() else ""


def _write_as_before(path: Path, text: str) -> None:
    """With the line ends that the file has, so that a diff shows only what is new."""
    has_crlf = path.exists() and b"\r\n" in path.read_bytes()
    write_text(path, text.replace("\n", "\r\n") if has_crlf and os.linesep == "\n" else text)


def _ended(script: str) -> str:
    """The last statement of a file needs no semicolon, until another follows."""
    words = tokens(script)
    return f"{script}\n;\n" if words and words[-1].word != ";" else script
