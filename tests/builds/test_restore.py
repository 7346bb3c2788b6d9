"""Kept builds, and bringing one back."""

import json
import os
import shutil
from itertools import count
from pathlib import Path

import duckdb
import pytest
from inprocess import Folder

import assay
from assay import AssayError, CheckFailed
from assay.cli import main
from assay.core.options import Options
from assay.layer.drafts import disk_space
from assay.record import published_records
from assay.record.kept_builds import kept_builds


@pytest.fixture(scope="module")
def three_days(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("days"))
    for amounts in ([1], [1, 2], [1, 2, 900]):
        folder.run(*amounts)
    shutil.copytree(folder.root, saved := tmp_path_factory.mktemp("saved") / "copy")
    return folder, saved


@pytest.fixture
def folder(three_days, monkeypatch):
    """Builds 1, 2 and 3, whose totals are 1, 3 and 903."""
    folder, saved = three_days
    shutil.rmtree(folder.root)
    shutil.copytree(saved, folder.root)
    monkeypatch.chdir(folder.root)
    return folder


def numbers(folder):
    return [build.number for build in kept_builds(folder.out)]


def test_restore_goes_back_a_build_at_a_time_and_can_be_undone(folder, capsys):
    assert (folder.command("restore"), folder.shows()) == (0, 3)
    assert "--to 3" in capsys.readouterr().out
    assert (folder.command("restore"), folder.shows()) == (0, 1)
    assert (folder.command("restore"), folder.shows()) == (2, 1)
    assert "No good build from before this one" in capsys.readouterr().err
    assert (folder.command("restore", "--to", 7), folder.shows()) == (2, 1)
    assert "The kept builds are: 1, 2, 3." in capsys.readouterr().err
    assert (folder.command("restore", "--to", 3), folder.shows()) == (0, 903)
    folder.run()  # nothing is held back any more


def test_diff_looks_back_as_far_as_restore_would(folder, capsys):
    def orders(*arguments):
        assert folder.command("diff", "--json", *arguments) == 0
        return json.loads(capsys.readouterr().out)["tables"]["silver.orders"]

    assert orders() == {"added": 1, "removed": 0, "changed": 0, "columns": {}}
    assert orders("--against", 1)["added"] == 2
    folder.command("restore", "--to", 1)
    capsys.readouterr()
    assert orders("--against", 3)["removed"] == 2


@pytest.mark.slow
def test_three_earlier_builds_are_kept_as_links_unless_the_workbook_says_otherwise(folder, capsys):
    folder.run(1, 2, 4)
    folder.run(1, 2, 5)
    assert numbers(folder) == [2, 3, 4, 5]
    assert (folder.out / ".builds/5/gold.duckdb").samefile(folder.out / "gold.duckdb")
    capsys.readouterr()
    folder.command("builds")
    lines = capsys.readouterr().out.splitlines()[1:-1]
    assert [(line.split()[0], "in place" in line) for line in lines] == [(n, n == "5") for n in "5432"]
    (folder.root / "workbook.toml").write_text("keep_builds = 1")
    folder.run(1, 2, 6)
    assert numbers(folder) == [5, 6]
    (folder.root / "workbook.toml").write_text("keep_builds = 'all'")
    assert folder.command("builds") == 2 and "keep_builds" in capsys.readouterr().err


def test_the_delivery_that_was_taken_back_waits_to_be_asked_for(folder):
    folder.command("restore")
    for resent in ([], [1, 2, 900]):
        with pytest.raises(AssayError, match="A restore took back .* orders.csv"):
            folder.run(*resent)
        assert folder.shows() == 3
    folder.run(1, 2, 100)  # of the same size, and corrected
    assert (folder.command("restore"), folder.shows()) == (
        0,
        3,
    )  # and not 903, which is the one before by date
    folder.run(1, 2, 900, accept_changes=True)
    folder.run()
    assert folder.shows() == 903


def test_the_list_has_the_rows_of_silver(folder, capsys):
    folder.command("builds")
    assert [line.split()[4] for line in capsys.readouterr().out.splitlines()[1:4]] == ["3", "2", "1"]


def test_it_says_which_rows_and_requests_it_leaves_behind(folder, capsys):
    assert main(["forget", str(folder.root), "orders.csv", "--out", str(folder.out)]) == 0
    (folder.data / "orders.csv").unlink()
    folder.command("restore")
    said = capsys.readouterr().out
    assert "only build 3 has their rows: orders.csv" in said and "is void" in said
    assert not (folder.out / "forget.json").exists()
    with pytest.raises(AssayError, match="A restore took back"):  # the ledger knew its content
        folder.run(1, 2, 900)


@pytest.mark.slow
def test_the_code_is_held_back_if_no_file_came(folder):
    folder.model("with a mistake")
    folder.run()
    folder.command("restore")
    before = published_records(folder.out)
    with pytest.raises(AssayError, match="the notebooks as they are now"):
        folder.run()
    assert published_records(folder.out) == before
    folder.model("mended")
    folder.run()


@pytest.mark.slow
def test_an_edit_stays_held_back_beside_a_new_file_and_through_a_second_restore(folder, capsys):
    folder.model("with a mistake")
    folder.run(1, 2, 900, 4)
    folder.model("with another")
    folder.run(1, 2, 900, 4, 5)
    for _ in range(2):
        capsys.readouterr()
        folder.command("restore")
        assert "The notebooks are held back" in capsys.readouterr().out
    with pytest.raises(AssayError, match="the notebooks as they are now"):
        folder.run(1, 2, 900)


def test_after_a_failed_run_it_brings_back_the_last_good_build(folder):
    with pytest.raises(CheckFailed):
        folder.run(1, 2, 900, -5)
    (folder.out / "failed.json").write_text("{}")
    assert (folder.command("restore"), folder.shows()) == (0, 903)
    assert not (folder.out / "failed.json").exists()
    assert (folder.command("restore", "--to", 4), folder.totals()) == (0, (898, 903, 903))
    assert (folder.out / "failed.json").exists()


@pytest.mark.slow
def test_what_is_published_by_hand_is_kept_but_pushes_out_no_run(folder):
    (folder.root / "workbook.toml").write_text("keep_builds = 1")
    for amount in (4, 5, 6):
        folder.deliver(1, 2, amount)
        folder.publish(Options())
    assert [(build.number, build.made_by) for build in kept_builds(folder.out)] == [
        (3, "run"),
        (4, "by hand"),
        (5, "by hand"),
    ]
    assert (folder.command("restore"), folder.totals()) == (0, (8, 8, 8))


def test_a_restore_that_dies_at_any_rename_is_all_or_nothing(folder, three_days, monkeypatch):
    real, seen = Path.replace, set()

    def dying_at(last):
        renames = count()

        def replace(path, target):
            if next(renames) == last:
                raise KeyboardInterrupt
            return real(path, target)

        return replace

    for last in count():
        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", dying_at(last))
            if folder.command("restore") == 0:
                break
        with assay.connect(folder.out) as db:
            sums = "SELECT sum(amount::INT) FROM bronze.orders UNION SELECT sum(amount) FROM silver.orders"
            ((total,),) = db.sql(f"{sums} UNION FROM gold.total").fetchall()
        seen.add(total)
        assert (folder.command("restore"), folder.shows()) == (0, 3)
        assert (folder.command("restore", "--to", 3), folder.shows()) == (0, 903)
    assert seen == {3, 903} and last > 5


def test_a_build_that_a_program_has_written_to_is_not_restored_unasked(folder, capsys):
    folder.run(1, 2, 4)
    with duckdb.connect(folder.out / "gold.duckdb") as con:
        con.execute("UPDATE total SET amount = 0")
    folder.run(1, 2, 5)
    assert (folder.command("restore"), folder.shows()) == (2, 8)
    assert "another program has written to its gold.duckdb" in capsys.readouterr().err
    assert (folder.command("restore", "--accept-changes"), folder.totals()) == (0, (7, 7, 0))


def test_a_damaged_or_deleted_layer_can_be_restored(folder):
    (folder.out / "gold.duckdb").unlink()
    (folder.out / "silver.duckdb").unlink()
    (folder.out / "silver.duckdb").write_text("not a database")
    assert folder.command("builds") == 0
    assert (folder.command("restore"), folder.shows()) == (0, 903)


@pytest.mark.slow
def test_without_hard_links_builds_are_copied(folder, monkeypatch):
    def refuse(*arguments):
        raise PermissionError

    monkeypatch.setattr(os, "link", refuse)
    folder.run(1, 2, 4)
    assert (folder.command("restore"), folder.shows()) == (0, 903)
    assert (folder.command("restore", "--to", 4), folder.shows()) == (0, 7)


def test_a_short_disk_drops_the_oldest_and_says_so(folder, monkeypatch, capsys):
    usage = shutil.disk_usage(folder.out)
    monkeypatch.setattr(
        disk_space.shutil, "disk_usage", lambda _: usage._replace(free=9 if 1 in numbers(folder) else 10**9)
    )
    folder.run(1, 2, 4)
    assert numbers(folder) == [2, 3, 4]
    assert "The disk is short, with 9 B free, so build 1 is no longer kept." in capsys.readouterr().out


def test_mending_a_doubled_delivery_that_failed_later_is_no_halving(folder):
    with pytest.raises(CheckFailed, match="accepted_range"):
        folder.run(*[-1] * 8)
    with pytest.raises(CheckFailed, match="down from 8"):
        folder.run(1)
    folder.run(1, 2, 3)
    assert folder.shows() == 6


def test_after_a_run_that_changed_no_table_they_name_the_last_build_that_differs(folder, capsys):
    folder.run()
    capsys.readouterr()
    assert folder.command("diff") == 0
    assert "The last that is not: --against 2" in capsys.readouterr().out
    assert (folder.command("restore"), folder.shows()) == (0, 903)
    assert "The last that is not: --to 2" in capsys.readouterr().out
    assert (folder.command("restore"), folder.shows()) == (0, 3)
    assert "The last that" not in capsys.readouterr().out
