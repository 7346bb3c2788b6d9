"""IMDb's bronze, silver and gold on DuckDB and on Spark, on the sample at each scale."""

import argparse
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from assay.core.workbook import Workbook
from assay.record import published_records


def assay(*arguments: object) -> float:
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", "assay", *map(str, arguments)], capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scales", nargs="+", default=["0.0005", "0.005"], help="the first gives the plan")
    parser.add_argument("--master", help="default: as in Spark's settings, else local[*]")
    arguments, imdb = parser.parse_args(), Workbook.find("imdb")
    master = ["--master", arguments.master] if arguments.master else []
    with TemporaryDirectory(prefix="assay-bench-") as folder:
        home = Path(folder)
        book, plan = home / "book", home / arguments.scales[0]
        shutil.copytree(imdb.root / "sql", book / "sql")
        (book / "notebooks").mkdir()
        for path in [*imdb.folder.glob("[0-3]0_*.ipynb"), imdb.folder / "workbook.toml"]:
            shutil.copy(path, book / "notebooks")
        print(f"{'scale':>8} {'rows':>12} {'DuckDB':>9} {'Spark':>9}")
        for scale in arguments.scales:
            out, to = home / scale, home / f"spark-{scale}"
            assay("run", book, "--out", home / "files", "--only", "download", "-p", "scale", scale)
            files = home / "files" / "sample"
            duckdb = assay("run", book, "--out", out, "--source", files)
            spark = assay("spark", book, "--out", plan, "--source", files, "--to", to, *master)
            rows = sum(published_records(out)["bronze"].rows.values())
            print(f"{scale:>8} {rows:>12,} {duckdb:>7.0f} s {spark:>7.0f} s", flush=True)


if __name__ == "__main__":
    main()
