"""Peak memory of loading invented XML at one size and ten times it: python bench/xml_memory.py [ROWS]"""

import os
import random
import re
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import py7zr

import assay
from assay.sources import Publisher, XmlRows, fetch


def write(path: Path, rows: int) -> None:
    """Rows of about 1 kB that pack about sixfold."""
    chance = random.Random(1)
    with path.open("w") as file:
        file.write("<posts>\n")
        for number in range(rows):
            text = chance.randbytes(140).hex()
            file.write(f'  <row Id="{number}" Title="{text[:60]}" Body="{text * 3}" />\n')
        file.write("</posts>")


def load(file: Path) -> None:
    os.chdir(file.parent)
    out = file.with_name(f"out{file.suffix}")
    fetch(file, out, publisher=Publisher("Nobody"), files={"posts": "*"})
    bronze = assay.open_layer("bronze", out)
    start = time.process_time()
    bronze.load("posts", ["Id", "Title"], XmlRows("posts", "Posts.xml"))
    # Linux's own figure: getrusage would include the parent's peak.
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    print(f"{time.process_time() - start:11.1f} {int(peak) // 1000:8}")


def measure(rows: int) -> None:
    print("file            rows  XML MB CPU seconds  peak MB")
    with TemporaryDirectory() as folder:
        plain = [Path(folder, str(size), "Posts.xml") for size in (rows, 10 * rows)]
        for path in plain:
            path.parent.mkdir()
            write(path, int(path.parent.name))
            filters = [{"id": py7zr.FILTER_LZMA2, "preset": 0}]
            with py7zr.SevenZipFile(path.with_suffix(".7z"), "w", filters=filters) as archive:
                archive.write(path, path.name)
        for suffix in (".xml", ".7z"):
            for path in plain:
                command = [sys.executable, __file__, str(path.with_suffix(suffix))]
                figures = subprocess.check_output(command, text=True).splitlines()[-1]
                print(
                    f"{suffix:10}{path.parent.name:>10}{path.stat().st_size // 10**6:8} {figures}", flush=True
                )


if __name__ == "__main__":
    argument = sys.argv[1] if sys.argv[1:] else "100000"
    if argument.isdigit():
        measure(int(argument))
    else:
        load(Path(argument))
