"""Assay away from its checkout."""

import json
import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

from assay import AssayError
from assay.core.workbook import Workbook
from assay.scaffold import like, project
from support import ROOT, query


def test_a_copy_is_whole_and_wins_over_the_bundled_workbook_of_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    original = Workbook.find("subway")
    like.copy(original, tmp_path / "subway")

    copy = Workbook.find("subway")
    assert (copy.root, copy.name) == (tmp_path / "subway", "subway")
    assert [path.read_bytes() for path in copy.all_notebooks] == [
        p.read_bytes() for p in original.all_notebooks
    ]
    assert [path.read_bytes() for path in copy.macro_files] == [p.read_bytes() for p in original.macro_files]
    assert (copy.sql / "sample.sql").exists()
    assert f"assay-workbook @ {ROOT.as_uri()}" in (copy.root / "requirements.txt").read_text()
    with pytest.raises(AssayError, match="nothing is ever overwritten"):
        like.copy(original, copy.root)


def test_a_project_installs_assay_from_the_same_commit_by_a_url_that_any_pip_takes(tmp_path, monkeypatch):
    noted = json.dumps({"url": "file:///src/my%20assay", "vcs_info": {"vcs": "git", "commit_id": "abc"}})
    monkeypatch.setattr(project, "distribution", lambda name: SimpleNamespace(read_text=lambda file: noted))
    project.write_project(tmp_path, "t", extras=["xlsx"])
    wanted = (tmp_path / "requirements.txt").read_text().splitlines()[-1]
    assert wanted == "assay-workbook[xlsx] @ git+file://localhost/src/my%20assay@abc"


def test_a_projects_makefile_needs_no_script_of_pips_and_passes_paths_as_text(tmp_path):
    project.write_project(root := tmp_path / 'a "b" $c', "t")
    (python := root / ".venv" / "bin" / "python").parent.mkdir(parents=True)
    python.write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    python.chmod(0o755)
    (root / ".venv" / ".installed").touch()
    source = 'Zoë\'s "new" files'
    make = ["make", "--silent", "all", f"SOURCE={source}"]
    done = subprocess.run(make, cwd=root, env={"PATH": os.environ["PATH"]}, capture_output=True, text=True)
    assert done.stdout.splitlines() == ["-m", "assay", "run", ".", "--source", source]


@pytest.mark.slow
def test_the_wheel_runs_in_a_new_environment_outside_the_checkout(tmp_path):
    def uv(*arguments):
        subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], check=True, cwd=tmp_path)

    def installed(*arguments, expect=0):
        command = shutil.which("assay", path=tmp_path / "env" / "bin")
        done = subprocess.run([command, *arguments], cwd=folder, capture_output=True, text=True)
        assert done.returncode == expect, done.stdout + done.stderr
        return done.stdout + done.stderr

    uv("build", "--wheel", "--out-dir", tmp_path, ROOT)
    uv("venv", "--python", sys.executable, "env")
    (wheel,) = tmp_path.glob("*.whl")
    uv("pip", "install", "--python", "env", "--constraint", ROOT / "requirements.txt", wheel)
    (folder := tmp_path / 'Zoë\'s "work" folder').mkdir()

    installed("run", "-p", "scale", "0.0002", "-p", "files", "basics,ratings")

    out = folder / "build" / "imdb"
    assert query(out, "SELECT count(*) > 2000, count(num_votes) > 200 FROM gold.title") == [(True, True)]
    assert query(out, "SELECT count(*) FROM gold.credit") == [(0,)]
    assert "title.principals.tsv was left out" in (out / "report" / "index.html").read_text()
    assert "--like imdb" in installed("lab", expect=2)
    assert "pip install ladybug" in installed("run", "--only", "graph", expect=2)
    installed("new", "mine", "--like", "stackexchange")
    assert wheel.as_uri() in (folder / "mine" / "requirements.txt").read_text()
    installed("run", "mine", "--only", "download")
    assert (folder / "mine" / "build" / "stackexchange" / "source.json").exists()
