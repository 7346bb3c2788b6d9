"""What bronze costs for one more daily file, with one file kept and with a year of them. All are invented."""

import argparse
import io
import os
import shutil
import tempfile
import time
from contextlib import chdir, redirect_stdout
from datetime import date, timedelta
from pathlib import Path
from statistics import median

import duckdb

import assay
from assay.checks import row_count
from assay.core.sql_text import literal
from assay.sources import Layout, Publisher, fetch

COLUMNS = ["id", "customer", "day", "amount", "status"]


def deliver(inbox: Path, number: int, rows: int) -> None:
    day = date(2024, 1, 1) + timedelta(days=number)
    duckdb.execute(
        f"""COPY (
            SELECT range AS id, 'customer ' || hash(id) % 5000 AS customer, DATE '{day}' AS day,
                hash(id, 1) % 20000 / 100 AS amount, ['open', 'sent', 'paid'][1 + id % 3] AS status
            FROM range({number * rows}, {(number + 1) * rows})
        ) TO {literal(str(inbox / f"orders_{day}.csv"))}"""
    )


def bronze(inbox: Path, out: Path) -> tuple[float, float]:
    """The wall and CPU seconds of all that the two notebooks do, without the start of their kernels."""
    started, used = time.monotonic(), time.process_time()
    with redirect_stdout(io.StringIO()):
        fetch(inbox, out, publisher=Publisher("An invented shop"), files={"orders": "orders_*.csv"})
        layer = assay.open_layer("bronze", out)
        layer.load("orders", COLUMNS, Layout(), history=True)
        layer.check("orders", row_count(min_value=1))
        layer.publish()
    return time.monotonic() - started, time.process_time() - used


def next_day(folder: Path, kept: int, rows: int, rounds: int, *, is_emptied: bool) -> list[float]:
    """The median cost of the file after `kept` others."""
    inbox, out = folder / "inbox", folder / "out"
    inbox.mkdir(parents=True)
    for number in range(kept):
        deliver(inbox, number, rows)
    bronze(inbox, out)
    for path in list(inbox.iterdir()) if is_emptied else ():
        path.unlink()
    deliver(inbox, kept, rows)
    costs = []
    for attempt in range(rounds):
        costs.append(bronze(inbox, shutil.copytree(out, folder / f"copy-{attempt}", copy_function=os.link)))
    shutil.rmtree(folder)
    return [median(clock) for clock in zip(*costs, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000, help="in each file")
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    print(f"{'':20}{'2nd wall':>10}{'2nd CPU':>10}{'next wall':>10}{'next CPU':>10}{'CPU ratio':>10}")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name, is_emptied in (("an emptied inbox", True), ("files left lying", False)):
            second, last = (
                next_day(
                    Path(folder, f"{name} {kept}"), kept, options.rows, options.rounds, is_emptied=is_emptied
                )
                for kept in (1, options.days)
            )
            figures = [*second, *last, last[1] / second[1]]
            print(f"{name:20}" + "".join(f"{figure:10.2f}" for figure in figures), flush=True)


if __name__ == "__main__":
    main()
