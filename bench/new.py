"""`assay new`, the first run and `assay add` on invented files, beside plain DuckDB reading them."""

import argparse
import shlex
import shutil
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb
from small_run import seconds


@dataclass(frozen=True)
class Size:
    rows: int = 100_000  # of orders, in all their files
    columns: int = 6
    files: int = 10
    tables: int = 2  # beside the orders, of a hundred rows each


SIZES = {
    "usual": Size(),
    "rows": replace(Size(), rows=1_000_000),
    "columns": replace(Size(), columns=60),
    "files": replace(Size(), files=100),
    "tables": replace(Size(), tables=20),
    "wide": Size(rows=100, columns=400, files=1, tables=0),
}
READ = """import duckdb, pathlib, sys
for table in pathlib.Path(sys.argv[1]).iterdir():
    duckdb.execute(f"CREATE TABLE {table.name} AS FROM read_csv(?)", [f"{table}/*.csv"])"""
USUAL_COLUMNS = [
    "n AS id",
    "hash(n) % 100 AS customer_id",
    "DATE '2024-01-01' + CAST(hash(n, 1) % 365 AS INTEGER) AS day",
    "['open', 'sent', 'paid'][CAST(hash(n, 2) % 3 + 1 AS INTEGER)] AS status",
    "CAST(hash(n, 3) % 1000000 / 100 AS DECIMAL(9, 2)) AS amount",
    "'n' || hash(n, 4) AS note",
]


def write(file: Path, columns: list[str], start: int, stop: int) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    duckdb.execute(f"COPY (SELECT {', '.join(columns)} FROM range({start}, {stop}) AS r(n)) TO '{file}'")


def invent(folder: Path, size: Size) -> None:
    """Further columns have numbers and words in turn."""
    more = [
        f"hash(n, {place}) % 1000 AS m{place}"
        if place % 2
        else f"'kind ' || hash(n, {place}) % 7 AS m{place}"
        for place in range(len(USUAL_COLUMNS), size.columns)
    ]
    each = size.rows // size.files
    for n in range(size.files):
        write(folder / "orders" / f"orders_{n}.csv", [*USUAL_COLUMNS, *more], n * each, (n + 1) * each)
    for name in (f"list_{chr(ord('a') + n)}" for n in range(size.tables)):
        write(folder / name / f"{name}.csv", ["n AS id", f"'text ' || n AS {name}_name"], 0, 100)


def measure(home: Path, size: Size, command: list[str], wanted: list[str]) -> list[float]:
    """The plain load, and then each wanted step."""

    def assay(step: str, book: str, source: Path | None = None) -> float:
        return seconds([*command, step, str(home / book), *(["--source", str(source)] if source else [])])[1]

    def add(*, is_built: bool) -> float:
        shutil.rmtree(home / "customers", ignore_errors=True)
        assay("new", "customers", home / "customers.csv")
        if is_built:
            assay("run", "customers")
        return assay("add", "customers", data)

    invent(data := home / "data", size)
    write(home / "customers.csv", ["n AS id", "'town ' || n AS town"], 0, 100)
    new = assay("new", "book", data)
    steps = {
        "new": lambda: new,
        "run": lambda: assay("run", "book"),
        "add": lambda: add(is_built=True),
        "add-unbuilt": lambda: add(is_built=False),
    }
    return [seconds([sys.executable, "-c", READ, str(data)])[1], *(steps[step]() for step in wanted)]


def main() -> None:
    parser, steps = argparse.ArgumentParser(description=__doc__), ["new", "run", "add", "add-unbuilt"]
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=[*SIZES], help="what is larger")
    parser.add_argument("--steps", nargs="+", choices=steps, default=steps)
    parser.add_argument("--assay", metavar="COMMAND", type=shlex.split, help="another Assay to time")
    options = parser.parse_args()
    print(f"{'CPU seconds':12}" + "".join(f"{step:>13}" for step in ["DuckDB", *options.steps]))
    for name in options.sizes:
        with tempfile.TemporaryDirectory() as home:
            command = options.assay or [sys.executable, "-m", "assay"]
            figures = measure(Path(home), SIZES[name], command, options.steps)
        print(f"{name:12}" + "".join(f"{figure:13.2f}" for figure in figures), flush=True)


if __name__ == "__main__":
    main()
