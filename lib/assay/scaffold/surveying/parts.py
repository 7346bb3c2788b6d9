"""The tables that one file holds, in whichever format."""

import mimetypes
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from assay.core import own_database
from assay.core.formatting import as_text
from assay.scaffold.choices import Choices
from assay.scaffold.surveying import json_survey
from assay.scaffold.surveying.file_options import FileOptions, is_named
from assay.scaffold.surveying.json_survey import Columns, Outline
from assay.scaffold.surveying.sniffing import sniff
from assay.sources import Json, Layout, Parquet, Sheets
from assay.sources.files import archives, listing, text
from assay.sources.files.archives import File
from assay.sources.spreadsheets import cells, sheets
from assay.sources.structured import parquet

AnyLayout = Layout | Json | Parquet | Sheets
LIST = "JSON[]"  # the type of a JSON array, until its items have been looked at
_OPENS_AS_JSON = re.compile(r'\s*(?:\[\s*)?\{\s*"')
_NO_TABLES = (".md", ".rst", ".sql", ".ipynb", ".toml", ".yaml", ".yml", ".ini", ".cfg", ".r", ".bak", ".tmp")


@dataclass(frozen=True)
class Part:
    """A file, or one sheet or table of it. `sparse` has the keys that some of a JSON file's objects lack."""

    file: File
    layout: AnyLayout
    fields: list[str]
    sheet: str = ""  # or the key of an array
    title: str = ""  # of a table below another
    unread: tuple[str, ...] = ()  # the sheets of its file that are not read
    sparse: frozenset[str] = frozenset()
    types: Mapping[str, str] = field(default_factory=dict)  # those that the file itself gives its fields
    outline: Outline = field(default_factory=Outline)  # of a JSON file
    rows: int = 0  # counted only in JSON


def ending(name: str) -> str:
    return PurePosixPath(listing.plain_name(name)).suffix


def may_be_text(name: str) -> bool:
    """Whether a file's ending says nothing of what it holds."""
    kind, packing = mimetypes.MimeTypes().guess_type(listing.plain_name(name))
    return not (kind or packing or listing.is_data(name) or ending(name) in _NO_TABLES)


def looks_like_rows(file: File) -> bool:
    """Whether it opens as JSON or Parquet does, or with lines that each have as many separators."""
    with archives.open_bytes(*file) as data:
        start = data.read(1 << 16)
    opening = start.decode("latin-1")
    if start.startswith(b"PAR1") or _OPENS_AS_JSON.match(opening):
        return True
    lines = [re.sub(r'"[^"]*"', "", line) for line in opening.splitlines()[:20] if line.strip()]
    counts = [{line.count(delimiter) for line in lines} for delimiter in (*",;|\t", "::")]
    return "\0" not in opening and len(lines) > 1 and any(len(each) == 1 and min(each) for each in counts)


def parts_of(file: File, choices: Choices, scratch: Path, notes: list[str]) -> list[Part]:
    """The ending tells the format, unless the file's first characters tell another."""
    options, suffix = FileOptions.of(choices, file.name), ending(file.name)
    with archives.open_bytes(*file) as data:
        start = data.read(4)
    if suffix == ".parquet" or start == b"PAR1":
        with own_database.borrowed() as con:
            types = parquet.opened(con, file, scratch / "unpacked").types
        stated = {name.strip(): str(kind) for name, kind in types.items()}
        return [Part(file, Parquet(), [*map(str.strip, types)], types=stated)]
    # Web sites often call a file of tabs .xls, so that Excel opens it.
    is_text = suffix == ".xls" and start and not start.startswith((b"\xd0\xcf", b"PK", b"<"))
    if suffix in listing.SPREADSHEETS and not is_text:
        return _sheet_parts(file, choices, scratch, notes)
    with text.open_text(file, text.encoding_of(file, options.encoding)) as source:
        is_json = _OPENS_AS_JSON.match(source.read(1000)) and not (options.delimiter or options.columns)
    if is_json or suffix in listing.JSON:
        return _json_parts(file, options.encoding)
    return [Part(file, t.layout, t.names, title=t.title) for t in sniff(file, options, notes)]


def _sheet_parts(file: File, choices: Choices, scratch: Path, notes: list[str]) -> list[Part]:
    """A sheet that is named as notes, or is one column under a sentence, is no table."""
    with cells.opened(file) as book:
        asked, unwanted = (
            [name for name in book.sheets if any(is_named(each, file.name, name) for each in patterns)]
            for patterns in (choices.sheets, choices.ignore)
        )
        if hidden := [name for name in book.sheets if name not in (*book.visible, *asked)]:
            notes.append(f"Not read from {as_text(file.name)}, as hidden: {as_text(', '.join(hidden))}.")
    copies, _ = sheets.as_csv(file, Sheets(asked, unwanted, split=not asked), scratch)
    data = [sheet for sheet in copies if asked or not (sheet.is_named_as_notes or _is_prose(sheet))] or copies
    if left := tuple(sheet.name for sheet in copies if sheet not in data):
        notes.append(f"Not read from {as_text(file.name)}, as notes: {as_text(', '.join(left))}.")
    layout, unread = Sheets(asked, split=any(sheet.is_cut for sheet in copies)), (*left, *unwanted)
    return [
        Part(file, layout.with_copies_as(table.layout), table.names, sheet.name, table.title, unread)
        for sheet in data
        for table in sniff(sheet.copy, FileOptions.of(choices, file.name, sheet.name), notes, layout.of_copy)
    ]


def _is_prose(sheet: sheets.Sheet) -> bool:
    first = next((line for line in text.lines(sheet.copy, "utf-8") if line.strip()), "")
    return sheet.width == 1 and len(first.split()) > 2


def _json_parts(file: File, encoding: str) -> list[Part]:
    found = json_survey.outline(file, encoding, is_lines=ending(file.name) in (".jsonl", ".ndjson"))
    parts = (json_part(file, layout, json_survey.columns([(file, layout)])) for layout in found.tables)
    keys = ((layout.under or "") * (len(found.tables) > 1) for layout in found.tables)
    return [replace(part, sheet=key, outline=found) for part, key in zip(parts, keys, strict=True)]


def json_part(file: File, layout: Json, columns: Columns) -> Part:
    lists = dict.fromkeys(columns.lists, LIST)
    return Part(file, layout, columns.names, sparse=columns.sparse, types=lists, rows=columns.rows)
