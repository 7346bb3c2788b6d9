"""Each reader beside plain DuckDB or the fastest library, on invented rows: python bench/readers.py [ROWS]"""

import bz2
import gzip
import os
import re
import subprocess
import sys
import time
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
from python_calamine import CalamineWorkbook

from assay.core import database
from assay.sources import Json, Layout, Parquet, Publisher, Sheets, fetch, loading

COLUMNS = ["id", "name", "day", "amount", "city", "note"]
ROWS = """SELECT n AS id, 'name ' || hash(n) % 50000 AS name,
    DATE '2020-01-01' + CAST(n % 1500 AS INTEGER) AS day,
    hash(n, 1) % 100000 / 100 AS amount, 'city ' || n % 40 AS city, md5(CAST(n AS VARCHAR)) AS note
FROM range({}) AS numbers(n)"""
CSV = Layout(footnotes=True)  # as `assay new` writes it
FILES: dict[str, loading.Format] = {
    "plain.csv": CSV,
    "titled.csv": CSV,
    "footnoted.csv": CSV,
    "packed.csv.gz": CSV,
    "packed.csv.bz2": CSV,
    "packed.zip": CSV,
    "array.json": Json(),
    "lines.jsonl": Json(),
    "typed.parquet": Parquet(),
    "tenth.xlsx": Sheets(),
}


def write(folder: Path, rows: int) -> None:
    for name, options in [
        ("plain.csv", "FORMAT csv"),
        ("array.json", "FORMAT json, ARRAY true"),
        ("lines.jsonl", "FORMAT json"),
        ("typed.parquet", "FORMAT parquet"),
    ]:
        duckdb.execute(f"COPY ({ROWS.format(rows)}) TO '{folder / name}' ({options})")
    text = (folder / "plain.csv").read_bytes()
    (folder / "titled.csv").write_bytes(b"Invented rows\n" + text)
    (folder / "footnoted.csv").write_bytes(text + b"Source: invented\n")
    (folder / "packed.csv.gz").write_bytes(gzip.compress(text, 1))
    (folder / "packed.csv.bz2").write_bytes(bz2.compress(text, 1))
    with zipfile.ZipFile(folder / "packed.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("plain.csv", text)
    duckdb.execute(ROWS.format(rows // 10)).df().to_excel(folder / "tenth.xlsx", index=False)


def with_assay(con: database.Connection, file: Path) -> None:
    out = file.parent / "out"
    delivery = fetch(file, out, publisher=Publisher("Nobody"), files={"t": "*"})
    loading.load(con, "memory", "t", COLUMNS, FILES[file.name], delivery, out, out, file_column="file")


def plainly(con: database.Connection, file: Path) -> None:
    """With no check of any kind. A spreadsheet's cells are only read, and go into no table."""
    if file.suffix == ".xlsx":
        CalamineWorkbook.from_path(file).get_sheet_by_index(0, load_merged_cells=False).to_python()
        return
    if file.suffix in (".bz2", ".zip"):
        text = bz2.open(file) if file.suffix == ".bz2" else zipfile.ZipFile(file).open("plain.csv")  # noqa: SIM115
        (file := file.with_name("unpacked.csv")).write_bytes(text.read())
    options = {"titled.csv": ", skip = 1", "footnoted.csv": ", ignore_errors = true"}.get(file.name, "")
    scan = f"read_csv('{file}', all_varchar = true{options})" if ".csv" in file.name else f"'{file}'"
    con.execute(f"CREATE TABLE t AS SELECT CAST(COLUMNS(*) AS VARCHAR) FROM {scan}")


def measure(way: str, file: Path) -> None:
    os.chdir(file.parent)
    con, start = database.open_connection(), time.process_time()
    (with_assay if way == "assay" else plainly)(con, file)
    # Linux's own figure: getrusage would include the parent's peak.
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    print(time.process_time() - start, int(peak) // 1000)


def compare(rows: int) -> None:
    print(f"{rows:,} rows          MB  Assay CPU s  plain CPU s  ratio  Assay peak MB")
    with TemporaryDirectory() as folder:
        write(Path(folder), rows)
        for file in (Path(folder, name) for name in FILES):
            (own, peak), (plain, _) = (
                map(float, subprocess.check_output([sys.executable, __file__, way, file]).split())
                for way in ("assay", "plain")
            )
            size = file.stat().st_size / 1e6
            print(f"{file.name:18} {size:5.0f} {own:12.2f} {plain:12.2f} {own / plain:6.1f} {peak:14.0f}")


if __name__ == "__main__":
    if len(sys.argv) > 2:
        measure(sys.argv[1], Path(sys.argv[2]))
    else:
        compare(int(sys.argv[1]) if sys.argv[1:] else 700_000)
