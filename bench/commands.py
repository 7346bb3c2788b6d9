"""The commands and Python entries, each beside a plain program that does the least of its job.

Of the commands, only `new`, `add` and a run of their workbook read files. `new.py` times those.
"""

import argparse
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import nbformat
from nbformat import v4
from small_run import seconds


@dataclass(frozen=True)
class Size:
    rows: int = 200_000  # of invented orders
    columns: int = 8
    tables: int = 5  # in each layer; all but two have a thousand rows


SIZES = {
    "usual": Size(),
    "rows": replace(Size(), rows=2_000_000),
    "columns": replace(Size(), columns=80),
    "tables": replace(Size(), tables=50),
}
ASSAY = [sys.executable, "-m", "assay"]
PLAIN = """
import duckdb, pathlib, shutil, sys
out, work = map(pathlib.Path, sys.argv[1:])
con = duckdb.connect()
layers = ["bronze", "silver", "gold"]
for layer in layers:
    con.execute(f"ATTACH '{out}/{layer}.duckdb' AS {layer} (READ_ONLY)")
listing = "SELECT database_name, table_name FROM duckdb_tables() WHERE schema_name = 'main'"
tables = con.sql(listing).fetchall()
"""
FLOORS = {
    "run": """
for layer, table in tables:
    con.execute(f"ATTACH IF NOT EXISTS '{work}/{layer}.duckdb' AS new_{layer}")
    con.execute(f"CREATE TABLE new_{layer}.{table} AS FROM {layer}.{table}")
    con.sql(f"SELECT count(*) - count(DISTINCT id) FROM new_{layer}.{table}").fetchall()
""",
    "check": """con.sql("SELECT count(*) - count(DISTINCT id), min(amount) FROM gold.orders").fetchall()""",
    "profile": """
for table in (table for layer, table in tables if layer == "gold"):
    con.sql(f"SUMMARIZE gold.{table}").fetchall()
""",
    "suggest": """con.sql("SUMMARIZE gold.orders").fetchall()""",
    "share": """con.sql("FROM gold.orders ORDER BY amount, id LIMIT 300").df().to_html(work / "page.html")""",
    "diff": """
for layer in layers:
    con.execute(f"ATTACH '{out}/.builds/1/{layer}.duckdb' AS old_{layer} (READ_ONLY)")
for layer, table in tables:
    both = f"{layer}.{table} AS new FULL JOIN old_{layer}.{table} AS old ON new.id = old.id"
    con.sql(f"SELECT count_if(new IS DISTINCT FROM old) FROM {both}").fetchall()
""",
    "export": """
for table in (table for layer, table in tables if layer == "gold"):
    con.execute(f"COPY gold.{table} TO '{work}/{table}.parquet'")
""",
    "lineage": """con.sql("FROM duckdb_columns()").fetchall()""",
    "graph": """
import ladybug
graph = ladybug.Connection(ladybug.Database(work / "plain.lbdb"))
for name, rows in [("C", "FROM gold.customers"), ("O", "FROM gold.orders")]:
    con.execute(f"COPY ({rows}) TO '{work}/{name}.parquet'; COPY ({rows}) TO '{work}/{name}.csv'")
    graph.execute(f"CREATE NODE TABLE {name} AS LOAD FROM '{work}/{name}.parquet' RETURN *")
rows = "SELECT customer_id, id FROM gold.orders"
con.execute(f"COPY ({rows}) TO '{work}/E.parquet'; COPY ({rows}) TO '{work}/E.csv'")
graph.execute(f"CREATE REL TABLE E (FROM C TO O); COPY E FROM '{work}/E.parquet'")
""",
    "restore": """
for layer in layers:
    shutil.copyfile(out / f".builds/1/{layer}.duckdb", work / layer)
""",
}
ENTRIES = {
    "check": "assay.check('gold.orders', unique('id'), accepted_range('amount', 0), con=db)",
    "profile": "import assay.profiling; assay.profiling.profile(db, 'gold')",
    "suggest": "assay.suggest('gold.orders', con=db)",
}
CONNECT = (
    "import sys, assay; from assay.checks import accepted_range, unique; db = assay.connect(sys.argv[1])"
)
LOOK = ["import assay\ndb = assay.connect(out)", "%%sql\nFROM gold.orders ORDER BY amount, id LIMIT 300"]
GRAPH = """from assay.graph import open_graph
graph = open_graph(out)
graph.con.execute("CREATE TEMP VIEW placed AS SELECT customer_id, id FROM gold.orders")
graph.node("Customer", "gold.customers", key="id")
graph.node("Sale", "gold.orders", key="id")
graph.edge("Customer", "PLACED", "Sale", "placed")
graph.build()
graph.publish()"""


def write_workbook(folder: Path, size: Size) -> None:
    """With another `day`, one order in a hundred has another amount."""
    columns = [
        "range AS id",
        "range % 1000 AS customer_id",
        "range % 97 + if(range % 100 = 0, getvariable('day'), 0) AS amount",
        *(f"'text ' || hash(range, {n}) % 5000 AS note_{n}" for n in range(size.columns - 3)),
    ]
    tables = ["orders", "customers", *(f"other_{n}" for n in range(size.tables - 2))]
    cells = ["import assay\nfrom assay.checks import unique"]
    for layer, earlier in [("bronze", None), ("silver", "bronze"), ("gold", "silver")]:
        lines = [f"{layer} = assay.open_layer('{layer}', out, day=day)"]
        for table in tables:
            invented = f"SELECT {', '.join(columns)} FROM range({size.rows if table == 'orders' else 1000})"
            sql = f"CREATE TABLE {layer}.{table} AS {f'FROM {earlier}.{table}' if earlier else invented}"
            lines += [f"{layer}.execute({sql!r})", f"{layer}.check('{table}', unique('id'))"]
        cells.append("\n".join([*lines, f"{layer}.publish()"]))
    for name, sources in [("10_layers", cells), ("graph", [GRAPH]), ("look", LOOK)]:
        first = v4.new_code_cell("out = None\nday = 1", metadata={"tags": ["parameters"]})
        spec = {"name": "python3", "display_name": "Python 3", "language": "python"}
        notebook = v4.new_notebook(
            cells=[first, *map(v4.new_code_cell, sources)], metadata={"kernelspec": spec}
        )
        nbformat.write(notebook, folder / f"{name}.ipynb")


def measure(folder: Path, name: str, wanted: list[str]) -> None:
    out, work = folder / "out", folder / "plain"

    def assay(command: str, *arguments: str, on: Path = folder) -> float:
        return seconds([*ASSAY, command, str(on), "--out", str(out), *arguments])[1]

    if not out.exists():
        work.mkdir(parents=True)
        write_workbook(folder, SIZES[name])
        for day in "12":
            assay("run", "-p", "day", day)
    commands = {
        "run": ["run", "--force", "--out", str(work / "again")],
        "diff": ["diff"],
        "export": ["export", "--to", str(folder / "export")],
        "lineage": ["lineage", "gold.orders.amount"],
        "graph": ["run", "--only", "graph"],
        "restore": ["restore"],
    }
    for command in wanted:
        with tempfile.TemporaryDirectory(dir=work) as scratch:
            plain = seconds([sys.executable, "-c", PLAIN + FLOORS[command], str(out), scratch])[1]
        if command in ENTRIES:
            own = seconds([sys.executable, "-c", f"{CONNECT}; {ENTRIES[command]}", str(out)])[1]
        elif command == "share":
            own = assay("share", "--to", str(work / "page.html"), on=folder / "look.ipynb")
        else:
            own = assay(*commands[command])
        print(f"{name:10}{command:10}{own:10.2f}{plain:10.2f}{own / plain:8.1f}", flush=True)
        if command == "restore":
            assay("restore", "--to", "2")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--sizes", nargs="+", choices=SIZES, default=[*SIZES], help="what is ten times larger"
    )
    parser.add_argument("--commands", nargs="+", choices=FLOORS, default=[*FLOORS])
    parser.add_argument(
        "--keep", type=Path, metavar="FOLDER", help="keep the builds there, for the next time"
    )
    options = parser.parse_args()
    print(f"{'size':10}{'command':10}{'CPU s':>10}{'plain':>10}{'ratio':>8}")
    with tempfile.TemporaryDirectory() as folder:
        for name in options.sizes:
            measure((options.keep or Path(folder)).resolve() / name, name, options.commands)


if __name__ == "__main__":
    main()
