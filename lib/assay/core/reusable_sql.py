"""A workbook's macros and seeds, loaded into a connection."""

import csv
import io
import json
import re
import sys
from collections.abc import Iterator
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from importlib.resources import files
from pathlib import Path

import pycountry

from assay.core.database import Connection, run_script
from assay.core.errors import AssayError
from assay.core.sql_text import literal, quote
from assay.core.workbook import Workbook

STANDARDS = {"iso_countries": "3166-1", "iso_languages": "639-3"}
_BEFORE_THE_LAYERS = (
    "This file is read before any layer is opened. Make that macro in a cell, or give it the table:"
    "\nCREATE MACRO paid(name) AS TABLE FROM query_table(name) WHERE status = 'paid'"
)


def load_reusable_sql(con: Connection, workbook: Workbook) -> None:
    """Macros from installed packages, then the project's, which win; and the schema `seeds`."""
    con.execute("CREATE SCHEMA seeds")
    for name, standard in STANDARDS.items():
        _create_seed(con, name, ["code", "name"], _iso_codes(standard))
    for path in sorted(workbook.sql.glob("seeds/*.csv")):
        _create_seed(con, path.stem, *_read_seed(path))
    for name, script in macro_scripts(workbook):
        try:
            run_script(con, name, script)
        except AssayError as error:
            if not re.search(r'"(bronze|silver|gold)" does not exist', str(error)):
                raise
            raise AssayError(f"{error}\n{_BEFORE_THE_LAYERS}") from None


def preload() -> None:
    """Read now what every connection will need."""
    for standard in STANDARDS.values():
        _iso_codes(standard)


def macro_packages() -> list[EntryPoint]:
    return _macro_packages_on(tuple(filter(None, sys.path)))  # a kernel adds its own folder, as ""


@cache
def _macro_packages_on(path: tuple[str, ...]) -> list[EntryPoint]:
    """Looking through all that is installed takes as long as a small table's build."""
    return sorted(entry_points(group="assay.macros"), key=lambda entry: entry.name)


def macro_scripts(workbook: Workbook) -> Iterator[tuple[str, str]]:
    for package in macro_packages():
        yield package.value, (files(package.module) / "macros.sql").read_text(encoding="utf-8")
    for path in workbook.macro_files:
        yield str(path.relative_to(workbook.root)), path.read_text(encoding="utf-8-sig")


@cache
def _iso_codes(standard: str) -> list[list[str]]:
    """From pycountry's copy of iso-codes. Making its objects for all 7,900 languages is slow."""
    entries = json.loads(Path(pycountry.DATABASE_DIR, f"iso{standard}.json").read_bytes())[standard]
    return [[entry["alpha_2"], entry["name"]] for entry in entries if "alpha_2" in entry]


def _read_seed(path: Path) -> tuple[list[str], list[list[str]]]:
    lines = _lines_of(path)
    if not lines:
        raise AssayError(f"The seed {path.name} has no header.")
    header = [name.strip() for name in lines[0][1]]
    for number, row in lines:
        if len(row) != len(header):
            raise AssayError(f"The seed {path.name}, line {number}: {len(row)} fields, not {len(header)}.")
    used = [place for place, name in enumerate(header) if name or any(row[place] for _, row in lines[1:])]
    names = [header[place] for place in used]
    if not all(names) or len({*map(str.lower, names)}) < len(names):
        raise AssayError(f"The seed {path.name} needs a name of its own for each column, and has {names}.")
    return names, [[row[place] for place in used] for _, row in lines[1:]]


def _lines_of(path: Path) -> list[tuple[int, list[str]]]:
    """Those that are not empty, each with the number of the line on which it starts."""
    try:
        text = path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise AssayError(f"The seed {path.name} is not UTF-8. Save it as UTF-8.") from None
    delimiter = _delimiter_of(text)
    text = re.sub(rf'("[^"]*")(?: +(?=[{delimiter}\r\n]|$))?', r"\1", text)  # a space after a closing quote
    reader, lines, start = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True), [], 1
    try:
        for row in reader:
            lines += [(start, row)] if any(row) else []
            start = reader.line_num + 1
    except csv.Error as error:
        raise AssayError(f"The seed {path.name}, line {start}: a quote is out of place ({error}).") from None
    return lines


def _delimiter_of(text: str) -> str:
    """The mark that is between the header's names, and that the next line has too."""
    lines = re.sub(r'"[^"]*"|\([^()\n]*\)|\[[^][\n]*\]', "_", text).strip("\r\n ").splitlines()
    header, *below = lines[:2] or [""]
    # Not a tab that only pads, nor a mark that ends the line.
    between = re.sub(r"\t+(?=[,;])|(?<=[,;]) *\t+", "", header).strip("\t;, ")
    is_in_values = ", " in between or re.search(r"\d,\d", "".join(below))  # as prose and decimals have commas
    marks = "\t;," if is_in_values else "\t,;"
    tried = ([between, *below], [between], [header])
    return next((mark for top in tried for mark in marks if all(mark in line for line in top)), ",")


def _create_seed(con: Connection, name: str, header: list[str], rows: list[list[str]]) -> None:
    columns = ", ".join(f"nullif(fields[{n}], '') AS {quote(column)}" for n, column in enumerate(header, 1))
    lists = f"CAST(CAST({literal(json.dumps(rows))} AS JSON) AS VARCHAR[][])"  # one literal parses quickly
    con.execute(
        f"CREATE OR REPLACE TABLE seeds.{quote(name)} AS"
        f" SELECT {columns} FROM (SELECT unnest({lists}) AS fields)"
    )
