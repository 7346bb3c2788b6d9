"""`assay new` on long and on wide files of invented rows, beside plain DuckDB reading them."""

import argparse
import random
import shlex
import sys
import tempfile
from pathlib import Path

from small_run import invent_shop, seconds

READ = "import duckdb, sys; duckdb.execute('CREATE TABLE t AS FROM read_csv(?)', [sys.argv[1]])"


def invent_long(folder: Path, rows: int) -> Path:
    pick = random.Random(1)
    folder.mkdir()
    with (folder / "orders.csv").open("w", encoding="utf-8") as file:
        file.write("id,customer,day,status,amount,note\n")
        for number in range(rows):
            day = f"2024-{pick.randint(1, 12):02}-{pick.randint(1, 28):02}"
            status, amount = pick.choice(["open", "sent", "paid"]), pick.randrange(10**6) / 100
            file.write(f"{number},C{pick.randrange(50_000)},{day},{status},{amount:.2f},n{pick.random()}\n")
    return folder


def invent_wide(folder: Path, columns: int) -> Path:
    """A hundred rows, with numbers and words in turn."""
    pick, places = random.Random(1), range(1, columns)
    lines = [["id", *(f"m{place}" for place in places)]]
    for number in range(100):
        values = (str(pick.randrange(1000)) if place % 2 else pick.choice("abcdefg") for place in places)
        lines.append([str(number), *values])
    folder.mkdir()
    (folder / "wide.csv").write_text("".join(",".join(line) + "\n" for line in lines), encoding="utf-8")
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", metavar="COMMAND", help="another Assay, timed on the shop and the rows")
    against = parser.parse_args().against
    print(f"{'CPU seconds':26}{'assay new':>12}{'DuckDB':>12}" + (f"{'the other':>12}" if against else ""))
    with tempfile.TemporaryDirectory() as temporary:
        home = Path(temporary)
        sources = {"three small files": invent_shop(home / "shop")}
        sources |= {f"{n:,} rows, 6 columns": invent_long(home / f"long{n}", n) for n in (10**5, 10**6)}
        sources |= {f"100 rows, {n} columns": invent_wide(home / f"wide{n}", n) for n in (40, 200, 400)}
        for name, source in sources.items():
            commands = [
                [sys.executable, "-m", "assay", "new", f"{source}-book", "--source", str(source)],
                [sys.executable, "-c", READ, str(max(source.iterdir()))],
            ]
            if against and not source.name.startswith("wide"):
                commands.append([*shlex.split(against), "new", f"{source}-other", "--source", str(source)])
            print(f"{name:26}" + "".join(f"{seconds(command)[1]:12.2f}" for command in commands), flush=True)


if __name__ == "__main__":
    main()
