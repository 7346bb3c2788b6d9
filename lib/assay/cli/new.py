"""`assay new`."""

import argparse
import shlex
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from assay.cli.arguments import Commands
from assay.core.errors import AssayError
from assay.core.workbook import Workbook

if TYPE_CHECKING:
    from assay.scaffold.choices import Choices

SOURCE: dict[str, Any] = {
    "metavar": "FILE_OR_FOLDER_OR_URL",
    "help": "data files, a database, or the URL of either",
}
_LIST: dict[str, Any] = {
    "action": "extend",
    "default": [],
    "type": lambda text: [name.strip() for name in text.split(",") if name.strip()],
}
_READING = [
    ("--encoding", "encodings", "[FILES=]NAME", "such as cp1252 (default: utf-8)"),
    ("--delimiter", "delimiters", "[FILES=]TEXT", "between fields, such as :: or tab or space"),
    ("--quote", "quotes", "[FILES=]none|double|single", "what encloses a field"),
    ("--header-line", "header_lines", "[FILES=]N", "the line with the columns' names, from 1"),
    ("--columns", "columns", "[FILES=]A,B,C", "the files have no header, and these are their columns"),
    ("--short-rows", "short_rows", "[FILES=]pad", "rows may leave out their last fields"),
    ("--tables", "tables", "[FILES=]one|several", "whether words below a blank row start a new table"),
    ("--sheet", "sheets", "NAME", "read only this sheet of the files that have it"),
    ("--ignore", "ignore", "PATTERN", "leave out these files, folders or sheets"),
]


def choices_of(arguments: argparse.Namespace) -> "Choices":
    from assay.scaffold.choices import Choices

    return Choices(**{field.name: getattr(arguments, field.name) for field in fields(Choices)})


def _new(arguments: argparse.Namespace) -> int:
    from assay.scaffold.choices import Choices

    folder = Path(arguments.folder).expanduser().resolve()
    choices = choices_of(arguments)
    if arguments.like is None:
        from assay.scaffold.creating import create

        create(folder, arguments.source, choices)
    elif choices != Choices():
        raise AssayError("--like copies a workbook as it is. The other options go with --source.")
    else:
        from assay.scaffold.like import copy

        copy(Workbook.find(arguments.like), folder)
    print(f"Wrote {folder}. Build it with: assay run {shlex.quote(arguments.folder)}")
    return 0


def add_commands(commands: Commands) -> None:
    purpose = "Write a workbook for your own files, or copy one to edit."
    new = commands.add_parser("new", help=purpose, description=purpose, allow_abbrev=False)
    new.set_defaults(action=_new)
    new.add_argument("folder", metavar="FOLDER", help="a new or empty folder")
    start = new.add_mutually_exclusive_group(required=True)
    start.add_argument("--source", **SOURCE)
    start.add_argument("--like", metavar="WORKBOOK", help="a workbook to copy, such as imdb")
    add_choices(new)


def add_choices(new: argparse.ArgumentParser) -> None:
    reading = new.add_argument_group("how to read all the files, or with FILES= some files or sheets")
    for option, name, value, purpose in _READING:
        reading.add_argument(option, dest=name, action="append", default=[], metavar=value, help=purpose)
    settle = new.add_argument_group("for what the files leave open").add_argument
    settle("--dates", choices=["day-first", "month-first", "year-first"], help="how to read 01/02/2024")
    settle("--decimal", choices=["point", "comma"], help="the decimal mark, for 1,234 and 1.234")
    settle("--subheaders", choices=["skip", "keep"], help="rows of units or labels below the header")
    settle("--totals", choices=["skip", "keep"], help="rows that are called Total or the like")
    settle(
        "--serial-dates", choices=["1900", "1904", "none"], help="the date system, for a date such as 45304"
    )
    settle(
        "--key", dest="keys", action="append", default=[], metavar="TABLE=[COLUMN,…]",
        help="the columns that identify a row; none after the = keeps every row",
    )  # fmt: skip
    settle("--last-file-wins", action="store_true", help="files that disagree on a key are versions")
    settle("--file-order", metavar="FILE,…", help="the same, for these files from first to last", **_LIST)
    settle("--repeated-lines", choices=["skip", "keep"], help="identical lines: duplicates, or records")
    new.add_argument("--history", action="store_true", help="keep a file's rows when the file is gone")
    new.add_argument("--private", metavar="COLUMN,…", help="columns to mask in all that is shared", **_LIST)
