"""`assay run`, on the tiny workbook."""

import json
import os

import pytest

import assay
from support import edit_notebook, last_run, query

GOOD = ("1,tea,2.5", "2,cake,4")
ROWS = [(1, "tea", 2.5), (2, "cake", 4.0)]


def test_a_run_leaves_layers_pages_and_a_summary_and_touches_no_notebook(shop, tmp_path):
    before = {path: path.read_bytes() for path in shop.notebooks.iterdir()}
    # The user's own "python3" kernel is another Python, without Assay.
    other = tmp_path / "jupyter" / "kernels" / "python3"
    other.mkdir(parents=True)
    (other / "kernel.json").write_text(
        json.dumps({"argv": ["false"], "display_name": "x", "language": "python"})
    )

    said = shop.run(env=os.environ | {"JUPYTER_PATH": str(tmp_path / "jupyter")})

    assert "INVENTED" in said
    assert len(shop.orders()) == 3
    run = last_run(shop.out)
    assert run["status"] == "passed"
    assert [(n["name"], n["status"]) for n in run["notebooks"]] == [
        ("10_bronze", "passed"),
        ("20_silver", "passed"),
    ]
    (check,) = [check for check in run["checks"] if check["name"] == "unique(id)"]
    assert [check[key] for key in ("table", "examined", "failed", "skipped")] == ["silver.orders", 3, 0, 0]
    assert {path: path.read_bytes() for path in shop.notebooks.iterdir()} == before
    shared = [shop.out / "run.json", *shop.out.glob("report/*.html"), *shop.out.glob("notebooks/*")]
    assert len(shared) == 6
    assert not [path.name for path in shared if str(tmp_path) in path.read_text()]
    assert not list(shop.out.glob(".drafts/*/"))


def test_a_violation_exits_1_and_leaves_the_published_layer(shop):
    shop.run("--source", shop.deliver(*GOOD))
    published = (shop.out / "silver.duckdb").read_bytes()

    newer = shop.deliver("1,tea,2.5", "2,cake,400").rename(shop.root / "newer")

    said = shop.run("--source", newer, expect=1)

    assert "✗ silver.orders: accepted_range(price)" in said
    assert "1 of 2 rows fail" in said
    assert "20_silver.ipynb, cell 6. Silver was not published; the last good one is still in place." in said
    assert "Traceback" not in said and "name it again: --source" in said
    assert (shop.out / "silver.duckdb").read_bytes() == published
    run = last_run(shop.out)
    assert run["status"] == "failed"
    assert [check["name"] for check in run["checks"] if check["status"] == "fail"] == [
        "accepted_range(price)"
    ]
    with pytest.warns(UserWarning, match="Silver is older than its input"):
        assay.connect(shop.out)


def test_a_bare_run_keeps_real_data_and_an_open_connection_blocks_nothing(shop):
    shop.run("--source", shop.deliver(*GOOD), "-p", "max_rejected", "0.5")
    held = assay.connect(shop.out)
    shop.deliver(*GOOD, "3,tea,free")

    said = shop.run()

    assert "max_rejected=0.5" in said
    assert shop.orders() == [*ROWS, (3, "tea", None)]
    assert held.sql("FROM silver.orders ORDER BY id").fetchall() == ROWS


def test_an_empty_file_does_not_replace_a_good_table_unless_accepted(shop):
    shop.run("--source", shop.deliver(*GOOD), "--only", "bronze")
    shop.deliver()

    said = shop.run("--only", "10", expect=1)

    assert "bronze.orders" in said and "--accept-changes" in said
    assert query(shop.out, "SELECT count(*) FROM bronze.orders") == [(2,)]
    shop.run("--only", "10_bronze.ipynb", "--accept-changes")
    assert query(shop.out, "SELECT count(*) FROM bronze.orders") == [(0,)]


def test_a_warning_passes_unless_strict(shop):
    said = shop.run("--source", shop.deliver("1,jam,3"))
    assert "! silver.orders: accepted_values(item)" in said
    assert last_run(shop.out)["status"] == "warned"
    shop.run("--strict", "--only", "silver", expect=1)


def test_a_broken_model_exits_2_with_the_cause(shop):
    edit_notebook(shop.notebooks / "20_silver.ipynb", "TRY_CAST(price", "TRY_CAST(prise")
    said = shop.run(expect=2)
    assert '"prise"' in said and "20_silver.ipynb, cell 3. Silver was not published." in said
    assert "Traceback" not in said


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-p", "max_rejectd", "1"], "no parameter 'max_rejectd'. Did you mean 'max_rejected'?"),
        (["-p", "max_rejected", "lots"], "takes a number, not 'lots'"),
        (["-p", "out", "x"], "Give out as --out"),
        (["--source", "nowhere"], "'nowhere' is no folder or file"),
        (["--only", "silvre"], "Did you mean '20_silver'?"),
        (["--only", "silver", "--source", "sample"], "--source would have no effect"),
        (["--memory-limit", "4"], "such as 4GB"),
    ],
)
def test_a_wrong_argument_is_refused_before_anything_runs(shop, arguments, message):
    assert message in shop.run(*arguments, expect=2)
    assert not shop.out.exists()


def test_real_data_from_an_unfinished_run_is_not_replaced_by_the_sample(shop):
    shop.run("--source", shop.deliver("1,tea,400"), expect=1)
    shop.run("--only", "bronze")
    assert query(shop.out, "SELECT price FROM bronze.orders") == [("400",)]
