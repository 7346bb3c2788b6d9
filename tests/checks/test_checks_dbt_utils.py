"""dbt-utils' own integration cases get the verdicts that dbt-utils expects."""

import json
from pathlib import Path

import duckdb
import pytest

from assay import checks
from assay.checks.run import evaluate

DATA = Path(__file__).resolve().parents[3] / "shared/data/dbt_utils"
if not DATA.is_dir():
    pytest.skip("dbt-utils' test data is not in ../shared/data/dbt_utils", allow_module_level=True)
CASES = json.loads((DATA / "cases.json").read_text())


@pytest.fixture(scope="module")
def con():
    with duckdb.connect() as con:
        for path in DATA.glob("*.csv"):
            con.execute(
                f"CREATE TABLE {path.stem} AS FROM read_csv(?, header = true, delim = ',')", [str(path)]
            )
        yield con


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_case(con, case):
    if "view_sql" in case:
        con.execute(f"CREATE OR REPLACE VIEW {case['table']} AS {case['view_sql']}")
    column = {"column_name": case["column"]} if case["column"] else {}
    check = getattr(checks, case["test"])(**column, **case["args"], where=case["where"])
    [result] = evaluate(con, case["table"], [check])
    assert result.status == case["expected"]
    assert result.rows().empty == (case["expected"] == "pass")
