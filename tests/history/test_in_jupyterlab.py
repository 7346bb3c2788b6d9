"""History and snapshots, with cells run by hand, run again, and run from a new kernel."""

import pytest

from live_notebook import LiveNotebook

CELLS = [
    "import assay\nfrom assay.checks import *\nfrom assay.sources import *\n"
    'bronze = assay.open_layer("bronze", "o\'ut")',
    'bronze.load("orders", ["id", "amount"], Layout(), history=True)\nbronze.check("orders", not_null("id"))',
    "%%sql\nCREATE OR REPLACE TEMP VIEW latest AS SELECT id, arg_max(amount, list_position(\n"
    "getvariable('file_names'), file)) AS amount FROM bronze.orders GROUP BY id",
    'bronze.snapshot("versions", "latest", key="id")',
    "bronze.publish()",
]


@pytest.mark.slow
def test_running_cells_again_adds_no_row_and_no_version(inbox, tmp_path):
    inbox.deliver("day_9.csv", {1: 10, 2: 20})
    inbox.fetch()
    lab = LiveNotebook(tmp_path / "10_bronze.ipynb", CELLS)
    try:
        assert lab.run_all() is None
        inbox.archive()
        inbox.deliver("day_10.csv", {2: 21})
        inbox.fetch()
        opening, load, view, snapshot, publish = lab.cells
        assert lab.run(opening, load, view, snapshot, load, snapshot, publish) is None
        rows = inbox.rows(), inbox.rows("bronze.versions")
        assert lab.run(load, snapshot, publish) is None
        lab.restart()
        assert lab.run_all() is None
    finally:
        lab.stop()
    assert (inbox.rows(), inbox.rows("bronze.versions")) == rows
    assert len(rows[0]) == 3
    assert inbox.rows("bronze.versions", "id, amount, valid_to IS NULL") == [
        ("1", "10", True),
        ("2", "20", False),
        ("2", "21", True),
    ]
