"""The IMDb workbook on the sample at a given scale, against the floor: plain DuckDB loading its files."""

import argparse
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import nbformat
import psutil

from assay.record.storage import layer_file
from assay.sources.samples import is_sample

FLOOR = r"""
import duckdb, pathlib, sys
out = pathlib.Path(sys.argv[1])
with duckdb.connect(out / "floor.duckdb", config={"memory_limit": sys.argv[2]}) as con:
    con.execute("SET enable_progress_bar = false")
    for number, file in enumerate(out.glob("sample/*.tsv.gz")):
        options = r"delim = '\t', quote = '', nullstr = '\N', header = true, all_varchar = true"
        con.execute(f"CREATE TABLE t{number} AS FROM read_csv(?, {options})", [str(file)])
"""

SMALL_TABLE = [
    """%%sql
-- One row per kind of title.
CREATE OR REPLACE TABLE gold.kind AS SELECT title_type, count(*) AS titles FROM gold.title GROUP BY ALL""",
    'gold.check("kind", unique("title_type"))',
]
SAMPLE = "sample"


@dataclass
class Cost:
    name: str = ""
    wall: float = 0
    cpu: float = 0
    memory: int = 0
    disk: int = 0


class Meter:
    """Samples a process with all its descendants, and the output folder, five times a second."""

    def __init__(self, process: psutil.Process, out: Path) -> None:
        self.process, self.out, self.cost = process, out, Cost()
        self.cpu, self.lap_cpu, self.lap_start = 0.0, 0.0, time.monotonic()
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        while self.process.is_running():
            with suppress(psutil.Error, OSError):  # something ended or was removed while it was counted
                family = [self.process, *self.process.children(recursive=True)]
                self.cpu = max(self.cpu, sum(sum(member.cpu_times()[:4]) for member in family))
                self.cost.memory = max(self.cost.memory, sum(member.memory_info().rss for member in family))
                built = (path.stat() for path in self.out.rglob("*") if path.parent.name != SAMPLE)
                sizes = {file.st_ino: file.st_size for file in built}  # a kept build links to the layers
                self.cost.disk = max(self.cost.disk, sum(sizes.values()))
            time.sleep(0.2)

    def lap(self, name: str) -> Cost:
        now, cost, self.cost = time.monotonic(), self.cost, Cost()
        cost.name, cost.wall, cost.cpu = name, now - self.lap_start, self.cpu - self.lap_cpu
        self.lap_start, self.lap_cpu = now, self.cpu
        return cost


def measure(arguments: list[str], out: Path, rest: str) -> Iterator[Cost]:
    """A cost for each notebook that the command finishes, and under `rest` for what follows the last."""
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE, text=True) as process:
        meter, said = Meter(psutil.Process(process.pid), out), ""
        for line in process.stdout or ():
            said += line
            if line[0] in "✓!" and line[2:4].isdigit():
                yield meter.lap(line.split()[1])
    if process.returncode:
        sys.exit(said)
    yield meter.lap(rest)


def start_afresh(out: Path) -> Path:
    """Leave only the sample, so that nothing is reused. Return a copy of the workbook, to edit."""
    if any(out.glob("*")) and not is_sample(out / SAMPLE):
        sys.exit(f"{out} has files but no sample, and would be emptied. Remove it, or give another --out.")
    for path in out.glob("*"):
        if path.is_file():
            path.unlink()
        elif path.name != SAMPLE:
            shutil.rmtree(path)
    list(measure(["-m", "assay", "new", str(out / "workbook"), "--like", "imdb"], out, ""))
    return out / "workbook"


@contextmanager
def with_small_table(path: Path) -> Iterator[None]:
    """Meanwhile, the notebook makes and checks one more table before its last cell publishes."""
    original, notebook = path.read_bytes(), nbformat.read(path, as_version=4)
    notebook.cells[-1:-1] = map(nbformat.v4.new_code_cell, SMALL_TABLE)
    nbformat.write(notebook, path)
    yield
    path.write_bytes(original)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", default="0.02", help="1 is the size of the real dump")
    parser.add_argument("--memory-limit", default="4GB")
    parser.add_argument(
        "--out", type=Path, help="default: build/bench/<scale>. It is emptied, but for the sample"
    )
    options = parser.parse_args()
    out = options.out or Path("build", "bench", options.scale)
    workbook = start_afresh(out)
    command = ["-m", "assay", "run", str(workbook), "--out", str(out), "--memory-limit", options.memory_limit]

    def run(*arguments: str) -> Iterator[Cost]:
        return measure([*command, "-p", "scale", options.scale, *arguments], out, "the report")

    def show(cost: Cost) -> Cost:
        figures = f"{cost.wall:9.1f}{cost.wall / floor.wall:8.2f}{cost.cpu:9.1f}"
        print(f"{cost.name:30}{figures}{cost.memory / 1e9:11.2f}{cost.disk / 1e9:9.2f}", flush=True)
        return cost

    print(f"IMDb's sample at scale {options.scale}, memory limit {options.memory_limit}", flush=True)
    list(run("--only", "download", "--source", SAMPLE))
    print(f"{'':30}{'wall s':>9}{'floors':>8}{'CPU s':>9}{'memory GB':>11}{'disk GB':>9}", flush=True)
    (floor,) = measure(["-c", FLOOR, str(out), options.memory_limit], out, "the floor")
    show(floor)
    layer_file(out, "floor").unlink()

    whole = [show(cost) for cost in run("--source", SAMPLE)]
    show(total("the whole run", whole))

    with with_small_table(workbook / "notebooks" / "30_gold.ipynb"):
        show(total("add a small gold table, run", [show(cost) for cost in run()]))

    layer_file(out, "gold").unlink()
    gold, _ = run("--only", "gold", "--force", "-p", "objects", "false")
    gold.name = "30_gold without objects"
    earlier = [cost for cost in whole if cost.name in ("10_bronze", "20_silver")]
    show(total("bronze to gold without objects", [*earlier, show(gold)]))


def total(name: str, costs: list[Cost]) -> Cost:
    wall, cpu = sum(cost.wall for cost in costs), sum(cost.cpu for cost in costs)
    return Cost(name, wall, cpu, max(cost.memory for cost in costs), max(cost.disk for cost in costs))


if __name__ == "__main__":
    main()
