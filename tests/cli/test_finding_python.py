"""Which Python `make` installs with, in a clone and in a new workbook."""

import shutil
import subprocess
import sys

import pytest

from assay.scaffold import project
from support import ROOT

# It runs `-c` as a Python of the given version would, and notes any other call.
STAND_IN = """#!/bin/sh
[ "$1" = -c ] && exec '{real}' -c "import ensurepip, sys; sys.version_info = {version}; {extra}$2"
echo "${{0##*/}} $*" >> calls
exit 1
"""


@pytest.fixture(params=["clone", "workbook"])
def make(request, tmp_path):
    folder, path = tmp_path / "project", tmp_path / "path"
    path.mkdir()
    project.write_project(folder, "t")
    if request.param == "clone":
        for name in ("Makefile", "pyproject.toml"):
            shutil.copy(ROOT / name, folder)

    def run(pythons, *arguments, without_venv=None):
        for name, version in pythons.items():
            extra = "sys.modules['ensurepip'] = None; " if name == without_venv else ""
            (file := (folder if "/" in name else path) / name).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(STAND_IN.format(real=sys.executable, version=version, extra=extra))
            file.chmod(0o755)
        command = [shutil.which("make"), "all", *arguments]
        done = subprocess.run(command, cwd=folder, env={"PATH": path}, capture_output=True, text=True)
        return (folder / "calls").read_text().strip() if (folder / "calls").exists() else done.stderr

    return run


@pytest.mark.parametrize(
    ("pythons", "chosen"),
    [
        ({"python3": (3, 14), "python3.12": (3, 12)}, "python3"),
        ({"python3": (3, 9), "python3.11": (3, 11), "python3.12": (3, 12)}, "python3.12"),
        ({"python3": (3, 15), "python3.14": (3, 14)}, "python3.14"),
        ({"python3": (3, 13), ".venv/bin/python": (3, 11)}, "python"),
    ],
)
def test_a_supported_python_is_found(make, pythons, chosen):
    assert make(pythons) == f"{chosen} -m venv .venv"


def test_a_python_that_cannot_make_an_environment_is_passed_over(make):
    assert (
        make({"python3": (3, 12), "python3.11": (3, 11)}, without_venv="python3")
        == "python3.11 -m venv .venv"
    )


def test_a_named_python_is_used_or_refused(make):
    pythons = {"python3": (3, 12), "mine": (3, 13), "old": (3, 10)}
    assert "Assay needs Python 3.11 to 3.14" in make(pythons, "PYTHON=old")
    assert make(pythons, "PYTHON=mine") == "mine -m venv .venv"


def test_without_one_it_says_what_is_needed(make):
    assert "with its venv module (on Debian, python3-venv). Put one on the PATH" in make({"python3": (3, 10)})
