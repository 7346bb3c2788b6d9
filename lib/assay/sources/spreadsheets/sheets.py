"""Loading the sheets of spreadsheets. Each is written out as CSV, and read as any other CSV is."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from assay.core.errors import AssayError, nearest
from assay.core.formatting import as_text
from assay.core.sql_text import fold
from assay.record.entries import LoadedFile, SkippedLine
from assay.sources.csv import delimited, fields, header, skipped
from assay.sources.csv.layout import Layout
from assay.sources.files import text
from assay.sources.files.archives import File
from assay.sources.spreadsheets import cells, regions
from assay.sources.target import Loaded, Target

_NOTES = re.compile(r"notes?|read ?me|about|info|cover|contents|instructions", re.IGNORECASE)
_MAY_LACK = "If a file may lack this table's sheet, give Sheets required=False in the bronze notebook."
_AS_IN_LAYOUT = ("titles", "header", "part", "second_table", "optional")


@dataclass(frozen=True)
class Sheets:
    """The sheets that hold a table: those of `names` that a file has, or else all its visible ones.

    In `names` and `ignore`, `Returns*` is a visible sheet that starts so, in any case.
    """

    names: Sequence[str] = ()
    ignore: Sequence[str] = ()
    titles: int = 0
    header: bool = True
    part: Sequence[int] = ()
    split: bool = False  # whether declared tables, and those side by side, each count as a sheet
    second_table: str = "refuse"
    optional: Sequence[str] = ()
    hidden: bool = False  # whether to read the hidden ones too
    required: bool = True  # whether each file must have such a sheet

    def __post_init__(self) -> None:
        if isinstance(self.ignore, str):
            raise AssayError(f"ignore is a list of sheets, as in ignore=[{self.ignore!r}].")
        object.__setattr__(self, "part", self.of_copy.part)

    @property
    def of_copy(self) -> Layout:
        return Layout(footnotes=True, **{name: getattr(self, name) for name in _AS_IN_LAYOUT})

    def with_copies_as(self, layout: Layout) -> "Sheets":
        return replace(self, **{name: getattr(layout, name) for name in _AS_IN_LAYOUT})


@dataclass(frozen=True)
class Sheet:
    """A sheet, or a table that was cut from one, and its copy as CSV."""

    name: str
    copy: File
    width: int
    is_cut: bool = False
    outside: Sequence[SkippedLine] = ()  # what stood around it

    @property
    def is_named_as_notes(self) -> bool:
        return bool(_NOTES.fullmatch(self.name))


def load(target: Target, layout: Sheets, **options: Any) -> Loaded:
    """A row's file is given with its sheet, as in `sales.xlsx [March]`."""
    wanted, lines, hidden = list[File](), list[SkippedLine](), list[str]()
    lacking: list[LoadedFile] = []
    for file in target.files:
        sheets, unread = as_csv(file, layout, target.scratch)
        hidden += (f"{file.name} [{name}]" for name in unread)
        if not sheets:
            lacking.append({"name": file.name, "rows": 0})
        notes = [sheet for sheet in sheets if not layout.names and _is_notes(sheet, target, layout)]
        for sheet in sheets:
            if sheet in notes and notes != sheets:
                numbered = enumerate(text.lines(sheet.copy, "utf-8"), 1)
                lines += skipped.Skipped(sheet.copy.name).with_all(numbered, skipped.NOTES)
            else:
                wanted.append(sheet.copy)
                lines += sheet.outside
    if not wanted:
        return Loaded(target.create_empty(), lacking, hidden=hidden)
    try:
        loaded = delimited.load(replace(target, files=wanted), layout.of_copy, **options)
    except header.MissingColumns as error:
        raise AssayError(
            f"{error}\nIf that sheet is no part of {target.table}, name it in Sheets(ignore=[…])."
        ) from None
    said = [*loaded.notes, *skipped.sentences(lines)]
    return replace(
        loaded, files=[*loaded.files, *lacking], notes=said, skipped=[*loaded.skipped, *lines], hidden=hidden
    )


def _is_notes(sheet: Sheet, target: Target, layout: Sheets) -> bool:
    """Whether it is named as notes or is too narrow for the table, and lacks the table's header."""
    if not (sheet.is_named_as_notes or sheet.width == 1 < len(target.columns)):
        return False
    try:
        header.find(
            sheet.copy, target.columns, Layout(titles=layout.titles, optional=layout.optional), target.aliases
        )
    except header.MissingColumns:
        return True
    return False


def as_csv(file: File, layout: Sheets, folder: Path) -> tuple[list[Sheet], list[str]]:
    """Write the sheets that are not empty into a new folder in `folder`, with a line for each row.

    Also the names of those that are passed over only because they are hidden.
    """
    names = [layout.names] if isinstance(layout.names, str) else layout.names
    folder = Path(mkdtemp(dir=folder))
    sheets: list[Sheet] = []
    with cells.opened(file) as book:
        named = [name for name in names if name in book.sheets]
        offered = book.sheets if layout.hidden else book.visible
        unnamed = [name for name in book.sheets if name not in named]
        wanted = [name for name in unnamed if not names or is_among(name, names)]
        others = [name for name in (unnamed if layout.split else wanted) if name in offered]
        hidden = [name for name in wanted if name not in offered and not is_among(name, layout.ignore)]
        for name in (name for name in [*named, *others] if layout.split or not is_among(name, layout.ignore)):
            grid = book.grid(name)
            tables, rest = (
                regions.cut(name, grid, book.declared(name)) if layout.split else ({name: grid}, [])
            )
            left = enumerate((",".join(fields.filled(row)) for row in rest), 1)
            around = skipped.Skipped(f"{file.name} [{name}]").with_all(left, skipped.OUTSIDE)
            for own, table in tables.items():
                copy = File(folder / str(len(sheets)), f"{file.name} [{own}]")
                sheets.append(Sheet(own, copy, _write(table, copy.path), table is not grid, around))
    for pattern in (name for name in names if name.endswith("*") and not layout.split):
        _require_named(file, [sheet.name for sheet in sheets if is_among(sheet.name, [pattern])], names)
    is_required = layout.required or not {*map(fold, names)}.isdisjoint(map(fold, book.sheets))  # or misspelt
    if names and not (sheets := [sheet for sheet in sheets if is_among(sheet.name, names)]) and is_required:
        advice = nearest(names[0], book.visible) + f"\n{_MAY_LACK}" * layout.required
        raise AssayError(f"{file.name} has no sheet {names[0]!r}. {advice}")
    sheets = [sheet for sheet in sheets if sheet.width and not is_among(sheet.name, layout.ignore)]
    if not sheets and layout.required:
        if ignored := as_text(", ".join(name for name in book.sheets if is_among(name, layout.ignore))):
            raise AssayError(f"{file.name} has no sheet with a header but {ignored}.\n{_MAY_LACK}")
        raise AssayError(f"{file.name} is empty: it has not even a header.")
    return sheets, hidden


def _require_named(file: File, alike: list[str], names: Sequence[str]) -> None:
    """Of several sheets that one pattern takes, one may be a copy of another."""
    if len(unnamed := [name for name in alike if name not in names]) > 1:
        raise AssayError(
            f"{file.name} has the sheets {as_text(unnamed[0])} and {as_text(unnamed[1])}, and one may be a"
            " copy. In the bronze notebook, give Sheets its name: in names to read it, or in ignore."
        )


def is_among(sheet: str, names: Sequence[str]) -> bool:
    """No sheet can have a star in its own name."""
    starts = tuple(name[:-1].casefold() for name in names if name.endswith("*"))
    return sheet in names or sheet.casefold().startswith(starts)


def _write(grid: cells.Grid, target: Path) -> int:
    """Columns that are empty from top to bottom are the sheet's margins. Returns the number of others."""
    places = regions.used_columns(grid)
    with target.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([row[place] for place in places] if any(row) else [] for row in grid)
    return len(places)
