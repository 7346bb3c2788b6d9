"""Which published layers a run has made."""

import pytest

from assay.record import Record
from assay.report.summary import is_from

SECOND = "2024-01-01T05:30:00+00:00"


@pytest.mark.parametrize(
    ("status", "expected"), [("passed", True), ("failed", False), ("skipped", False), ("not run", False)]
)
def test_a_layer_from_a_runs_first_second_is_its_own_only_if_that_notebook_passed(status, expected):
    run = {"started_at": SECOND, "notebooks": [{"name": "20_silver", "status": status}]}
    record = Record("silver", "shop", "1", published_at=SECOND, notebook="20_silver")
    assert is_from(run, record) == expected
