"""Each reader beside plain DuckDB or the fastest library, on invented rows."""

import argparse
import bz2
import gzip
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import time
import zipfile
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.parsers import expat

import duckdb
from python_calamine import CalamineWorkbook

from assay.core import database
from assay.sources import Json, Layout, Parquet, Publisher, Sheets, XmlRows, fetch, loading


@dataclass(frozen=True)
class Size:
    rows: int = 70_000  # in each file
    columns: int = 6
    files: int = 1


SIZES = {
    "usual": Size(),
    "rows": replace(Size(), rows=700_000),
    "columns": replace(Size(), columns=60),
    "files": replace(Size(), files=10),
}
VALUES = [
    "n",
    "'name ' || hash(n) % 50000",
    "DATE '2020-01-01' + CAST(n % 1500 AS INTEGER)",
    "hash(n, 1) % 100000 / 100",
    "'city ' || n % 40",
    "md5(CAST(n AS VARCHAR))",
]
CSV = Layout(footnotes=True)  # as `assay new` writes it
FILES: dict[str, loading.Format] = {
    "plain.csv": CSV,
    "titled.csv": CSV,
    "footnoted.csv": CSV,
    "escaped.csv": Layout(escape="\\", null="\\N"),
    "packed.csv.gz": CSV,
    "packed.csv.bz2": CSV,
    "packed.zip": CSV,
    "array.json": Json(),
    "lines.jsonl": Json(),
    "typed.parquet": Parquet(),
    "tenth.xlsx": Sheets(),
    "rows.xml": XmlRows("rows", "rows.xml"),
    "rows.sqlite": Parquet(),
}


def columns_of(size: Size) -> list[str]:
    return [f"c{place}" for place in range(size.columns)]


def write(file: Path, size: Size) -> None:
    columns, count = columns_of(size), size.rows // 10 if file.suffix == ".xlsx" else size.rows
    values = (f"{VALUES[place % len(VALUES)]} AS {name}" for place, name in enumerate(columns))
    query = f"SELECT {', '.join(values)} FROM range({count}) AS numbers(n)"
    if file.suffix == ".xlsx":
        duckdb.execute(query).df().to_excel(file, index=False)
    elif file.suffix == ".sqlite":
        with closing(sqlite3.connect(file)) as con:
            duckdb.execute(query).df().to_sql("t", con, index=False)
    elif file.suffix == ".xml":
        row = "<row " + " ".join(f'{name}="{{}}"' for name in columns) + "/>\n"
        rows = (row.format(*values) for values in duckdb.execute(query).fetchall())
        file.write_text(f"<rows>{''.join(rows)}</rows>")
    elif file.suffix in (".json", ".jsonl", ".parquet"):
        duckdb.execute(f"COPY ({query}) TO '{file}'" + " (ARRAY true)" * (file.suffix == ".json"))
    else:
        duckdb.execute(f"COPY ({query}) TO '{file}' (FORMAT csv, COMPRESSION none)")
        rewrite(file, file.read_bytes())


def rewrite(file: Path, text: bytes) -> None:
    match file.name:
        case "titled.csv":
            file.write_bytes(b"Invented rows\n" + text)
        case "footnoted.csv":
            file.write_bytes(text + b"Source: invented\n")
        case "packed.csv.gz":
            file.write_bytes(gzip.compress(text, 1))
        case "packed.csv.bz2":
            file.write_bytes(bz2.compress(text, 1))
        case "packed.zip":
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                archive.writestr("plain.csv", text)


def with_assay(con: database.Connection, files: list[Path], size: Size) -> None:
    out, name = Path("out").resolve(), files[0].name
    if name.endswith(".sqlite"):  # a source is one database
        sources, pattern = files, "t.parquet"
    else:
        sources, pattern = [files[0].parents[1]], f"*/{name}" + "/*" * name.endswith(".zip")
    for source in sources:
        delivery = fetch(source, out, publisher=Publisher("Nobody"), files={"t": pattern})
        file_column = None if name.endswith(".xml") else "file"
        loading.load(
            con, "memory", "t", columns_of(size), FILES[name], delivery, out, out, file_column=file_column
        )


def plainly(con: database.Connection, file: Path) -> None:
    """With no check of any kind. What DuckDB cannot read is only parsed, and goes into no table."""
    if file.suffix == ".xlsx":
        CalamineWorkbook.from_path(file).get_sheet_by_index(0, load_merged_cells=False).to_python()
    elif file.suffix == ".sqlite":
        sqlite3.connect(file).execute("SELECT * FROM t").fetchall()
    elif file.suffix == ".xml":
        parser = expat.ParserCreate()
        parser.StartElementHandler = lambda name, attributes: None
        parser.Parse(file.read_bytes(), True)
    elif file.suffix in (".bz2", ".zip"):
        text = bz2.open(file) if file.suffix == ".bz2" else zipfile.ZipFile(file).open("plain.csv")  # noqa: SIM115
        Path("unpacked.csv").write_bytes(text.read())
        plainly(con, Path("unpacked.csv"))
    else:
        options = {"titled.csv": ", skip = 1", "footnoted.csv": ", ignore_errors = true"}.get(file.name, "")
        scan = f"read_csv('{file}', all_varchar = true{options})" if ".csv" in file.name else f"'{file}'"
        con.execute(f"CREATE OR REPLACE TABLE t AS SELECT CAST(COLUMNS(*) AS VARCHAR) FROM {scan}")


def measure(way: str, folder: Path, size: Size) -> None:
    os.chdir(folder)
    files, con, start = sorted(folder.glob("data/*/*")), database.open_connection(), time.process_time()
    if way == "assay":
        with_assay(con, files, size)
    for file in files if way == "plain" else ():
        plainly(con, file)
    # Linux's own figure: getrusage would include the parent's peak.
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    print(time.process_time() - start, int(peak) // 1000)


def compare(size: str, name: str) -> None:
    with TemporaryDirectory() as folder:
        (first := Path(folder, "data", "0")).mkdir(parents=True)
        write(first / name, SIZES[size])
        for number in range(1, SIZES[size].files):
            shutil.copytree(first, first.with_name(str(number)))
        command = [sys.executable, __file__, "--sizes", size, "--measure"]
        (own, peak), (plain, _) = (
            map(float, subprocess.check_output([*command, way, folder]).split()) for way in ("assay", "plain")
        )
        megabytes = SIZES[size].files * (first / name).stat().st_size / 1e6
    print(f"{size:9}{name:16}{megabytes:5.0f}{own:9.2f}{plain:9.2f}{own / plain:7.1f}{peak:9.0f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--sizes", nargs="+", choices=SIZES, default=[*SIZES], help="what is ten times larger"
    )
    parser.add_argument("--files", nargs="+", choices=FILES, default=[*FILES])
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)  # in a process of its own
    options = parser.parse_args()
    if options.measure:
        return measure(options.measure[0], Path(options.measure[1]), SIZES[options.sizes[0]])
    print(f"{'size':9}{'file':16}{'MB':>5}{'CPU s':>9}{'plain':>9}{'ratio':>7}{'peak MB':>9}")
    for name in options.files:
        for size in options.sizes:
            compare(size, name)


if __name__ == "__main__":
    main()
