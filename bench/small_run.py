"""A whole run on three small files, where nearly all the time is fixed costs."""

import argparse
import random
import resource
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path
from statistics import median
from string import ascii_lowercase

import dbt_shop

STEPS = ("assay new", "the first run", "a run with nothing to do", "a run with a changed file")


def invent_shops(folder: Path, shops: list[str]) -> Path:
    """For each, a hundred invented customers, orders and payments."""
    pick, ids = random.Random(1), range(1, 101)
    tables = {
        "customers": ["id,name,region", *(f"{n},Customer {n},{pick.choice('NESW')}" for n in ids)],
        "orders": [
            "id,customer_id,order_date,status",
            *(f"{n},{pick.choice(ids)},2024-03-{n % 28 + 1:02},{pick.choice(['open', 'sent'])}" for n in ids),
        ],
        "payments": [
            "id,order_id,method,amount",
            *(f"{n},{pick.choice(ids)},{pick.choice(['card', 'cash'])},{pick.randrange(3000)}" for n in ids),
        ],
    }
    folder.mkdir()
    for shop, (name, (header, *lines)) in product(shops, tables.items()):
        header = ",".join(dbt_shop.own(column, shop) for column in header.split(","))
        (folder / f"{shop}{name}.csv").write_text("\n".join([header, *lines, ""]), encoding="utf-8")
    return folder


def seconds(command: list[str]) -> tuple[float, float]:
    """Wall time, and the CPU time of all its processes."""
    started, used = time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return time.monotonic() - started, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used


def one_round(assay: list[str], source: Path) -> list[tuple[float, float]]:
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as inbox:
        source = shutil.copytree(source, Path(inbox, "files"))
        run = [*assay, "run", folder, "--out", f"{folder}/out"]
        costs = [seconds([*assay, "new", folder, "--source", str(source)]), seconds(run), seconds(run)]
        file = max(source.glob("*.csv"))
        file.write_bytes(b"".join(file.read_bytes().splitlines(keepends=True)[:-1]))
        return [*costs, seconds(run)]


def dbt_round(dbt: list[str], source: Path, shops: list[str]) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        return seconds([*dbt, *dbt_shop.write_project(Path(folder), source, shops)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", metavar="COMMAND", help="another Assay, such as old/.venv/bin/assay")
    other = parser.add_mutually_exclusive_group()
    other.add_argument("--source", type=Path, metavar="FOLDER", help="default: an invented shop")
    other.add_argument("--dbt", metavar="COMMAND", help="dbt with dbt-duckdb, to build the invented shop too")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--shops", type=int, default=1, help="so many invented ones, with three tables each")
    options = parser.parse_args()
    letters = map("".join, product(ascii_lowercase, repeat=2))
    shops = ["", *(f"q{next(letters)}_" for _ in range(options.shops - 1))]
    commands = [[sys.executable, "-m", "assay"], *([shlex.split(options.against)] if options.against else [])]
    with tempfile.TemporaryDirectory() as folder:
        source = options.source or invent_shops(Path(folder, "shop"), shops)
        # They take turns, so that a busy spell slows both. The first round, which may compile, is left out.
        rounds = [[one_round(assay, source) for assay in commands] for _ in range(options.rounds + 1)][1:]
        by_dbt = [dbt_round(shlex.split(options.dbt), source, shops) for _ in rounds] if options.dbt else []

    heads = ["wall s", "CPU s", *(["its wall", "its CPU", "wall share"] if options.against else [])]
    print(f"{f'The median of {options.rounds}':26}" + "".join(f"{head:>12}" for head in heads))
    for step, name in enumerate(STEPS):
        figures = [
            median(costs[which][step][clock] for costs in rounds)
            for which in range(len(commands))
            for clock in (0, 1)
        ]
        figures += [figures[0] / figures[2]] if options.against else []
        print(f"{name:26}" + "".join(f"{figure:12.2f}" for figure in figures))
    if by_dbt:
        print(f"{'dbt build':26}" + "".join(f"{median(clock):12.2f}" for clock in zip(*by_dbt, strict=True)))


if __name__ == "__main__":
    main()
