"""`assay new FOLDER --source FILES`: load the files as the workbook will, look at them, and write it."""

import json
import shutil
from pathlib import Path

from assay.core import database, urls
from assay.core.errors import AssayError, nearest
from assay.core.files import write_text
from assay.core.formatting import as_text, counted
from assay.core.reusable_sql import load_reusable_sql
from assay.core.workbook import Workbook
from assay.scaffold import spelling, starter, tables, writing
from assay.scaffold.choices import Choices
from assay.scaffold.database_tables import survey_tables
from assay.scaffold.file_options import naming_the_option
from assay.scaffold.project import require_empty, write_project
from assay.scaffold.scratch import scratch_near, sweep
from assay.scaffold.survey import survey, unread
from assay.scaffold.tables import Table
from assay.sources import Publisher, fetch, listing, loading
from assay.sources.copies import Copy, copy_of


def create(folder: Path, source: str | Path, choices: Choices) -> None:
    """Nothing appears in `folder` until all is decided and written."""
    sweep(folder)
    require_empty(folder)
    source = urls.as_path(str(source))
    files = Path(source).expanduser().resolve()
    if not source or not (urls.is_url(source) or files.exists()):
        raise AssayError(f"The source {source!r} is no file or folder.")
    with scratch_near(folder) as scratch:
        project = scratch / "project"
        workbook = Workbook(
            spelling.snake(folder.name, "workbook"), folder.name, project / "notebooks", project
        )
        write_text(
            project / "sql" / "macros.sql", (writing.TEMPLATES / "macros.sql").read_text(encoding="utf-8")
        )
        place = urls.storable(source) if urls.is_url(source) else _place(files, folder)
        if copy := copy_of(source if urls.is_url(source) else files, scratch / "out", files=_is_data):
            files = copy.path
        with naming_the_option():
            found, charts, notes = _decide(workbook, files, copy, choices, scratch)
        ignore = unread(files, [table.group for table in found], choices)
        writing.write_notebooks(
            workbook.folder,
            title=workbook.title,
            tables=found,
            charts=charts,
            notes=notes,
            ignore=ignore,
            history=choices.history,
        )
        about = {"name": workbook.name, "title": workbook.title, "source": place}
        lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in about.items())
        write_text(workbook.folder / "workbook.toml", "".join(lines))
        write_project(project, workbook.name, extras=urls.extras_for(source))
        folder.mkdir(parents=True, exist_ok=True)
        if any(path != scratch for path in folder.iterdir()):  # filled meanwhile
            require_empty(folder)
        for path in project.iterdir():  # one by one, since a shell may be standing in the empty folder
            shutil.move(path, folder / path.name)
    _tell(found, [*notes, *urls.advice_on_secrets(source)])


def _is_data(path: Path) -> bool:
    return listing.is_data(path.name)


def _place(files: Path, folder: Path) -> str:
    """Data beside the project is named from it, so that the two can move together."""
    is_beside = files.is_relative_to(folder.parent) and folder.parent.name
    return (Path("..") / files.relative_to(folder.parent) if is_beside else files).as_posix()


def _decide(
    workbook: Workbook, source: Path, copy: Copy | None, choices: Choices, scratch: Path
) -> tuple[list[Table], list[starter.Chart], list[str]]:
    notes: list[str] = []
    if copy and copy.tables is not None:
        groups, choices = survey_tables(copy, choices, scratch)
    else:
        groups, notes = survey(source, choices, scratch)
    found, out = [Table.of(group) for group in groups], scratch / "out"
    names = [table.name for table in found]
    if unknown := [name for name in choices.key_of if name not in names]:
        raise AssayError(f"--key: there is no table {unknown[0]!r}. {nearest(unknown[0], names)}")
    patterns, ignore = {group.name: group.patterns for group in groups}, unread(source, groups, choices)
    delivery = fetch(source, out, publisher=Publisher(workbook.title), files=patterns, ignore=ignore)
    with database.open_connection(scratch / "spill") as con:
        load_reusable_sql(con, workbook)
        for layer in ("bronze", "silver"):
            con.execute(f"ATTACH ':memory:' AS {layer}")  # what does not fit spills, uncompressed
        for table in found:
            raws = [column.raw for column in table.columns]
            loaded = loading.load(
                con,
                "bronze",
                table.name,
                raws,
                table.layout,
                delivery,
                out,
                scratch,
                aliases=table.aliases,
                file_column=table.file,
            )
            notes += [*loaded.notes[:4], *(warning.detail for warning in loaded.warnings)]
            tables.decide(con, table, [name for name in names if name != table.name], choices)
        for table in found:
            tables.suggest(con, table, names)
        _require_used(found, choices)
        return found, starter.charts(con, found), notes


def _require_used(found: list[Table], choices: Choices) -> None:
    """A slip in one of these would leave a column public, or a file out of order."""
    columns = [
        f"{prefix}{name}"
        for table in found
        for prefix in ("", f"{table.name}.")
        for column in table.columns
        for name in (column.name, column.header)
    ]
    files = [name for table in found for name in table.file_names]
    for option, kind, given, known in [
        ("--private", "column", choices.private, columns),
        ("--file-order", "file", choices.file_order, files),
    ]:
        if unknown := [name for name in given if name not in known]:
            raise AssayError(f"{option}: there is no {kind} {unknown[0]!r}. {nearest(unknown[0], known)}")


def _tell(found: list[Table], notes: list[str]) -> None:
    for table in found:
        key = ", ".join(table.identity.key)
        print(
            f"{table.name}: {counted(table.rows, 'row')} of {counted(len(table.columns), 'column')} from"
            f" {as_text(', '.join(table.group.patterns))}; "
            + (
                f"key {key}."
                if key
                else "no key" + ("." if table.identity.drops_repeated_lines else ", so every row is kept.")
            )
        )
        remarks = [f"{column.name} {column.doubt}" for column in table.columns if column.doubt]
        remarks += dict.fromkeys(f"A {each.reason} is left out." for each in table.filters)
        remarks += [
            f"{c.name} has flags beside its numbers, which go to {c.flag}." for c in table.columns if c.flag
        ]
        remarks += [f"{column.name} is taken from the names of the files." for column in table.from_names]
        if table.private:
            remarks.append(f"Private, so masked in the report: {', '.join(table.private)}.")
        if table.identity.last_file_wins:
            remarks.append("Where files share a key, the later wins. Its earlier rows go to the quarantine.")
        for remark in [*remarks, *table.remarks]:
            print(f"  {remark}")
    for note in notes:
        print(note)
