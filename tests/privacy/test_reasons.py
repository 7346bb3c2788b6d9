"""A reason for dropping a row or a value is masked if its text is made from private values."""

import pytest
from nbformat import v4

import assay
from assay.checks import row_count
from assay.privacy import MASKED, Mask
from assay.privacy.notebooks import masked_notebook
from assay.report.row_flow import flows

PEOPLE = """FROM (VALUES ('1', 'Ann Lee', '5', 'Leeds'), ('2', 'Bo Day', '-1', 'York'),
    ('3', 'Zebulon Quartz', '987654', 'Hull')) AS _(id, name, pay, town)"""
TELLING = "format('{} ({:,}), at least', split_part(name, ' ', 1), raw.pay::INT)"


def cleansed(out, mark, reason, max_rejected=1):
    bronze = assay.open_layer("bronze", out)
    bronze.execute(f"CREATE TABLE bronze.people AS {PEOPLE}")
    bronze.check("people", row_count())
    bronze.publish()
    silver = assay.open_layer("silver", out, max_rejected=max_rejected)
    silver.private("people", "name", "pay")
    silver.execute(
        f"""CREATE TEMP VIEW staged_people AS SELECT id, name, raw.pay::INT AS pay, town, raw AS original,
        CASE WHEN raw.pay::INT < 0 THEN 'it''s negative' WHEN raw.pay::INT > 9 THEN {reason} END AS {mark}
        FROM bronze.people AS raw"""
    )
    return silver


@pytest.fixture
def out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("mark", "reason", "shown"),
    [
        ("row_fault", TELLING, MASKED),
        ("row_filter", TELLING, MASKED),
        ("pay_fault", TELLING, MASKED),
        ("row_fault", "if(name > 'Z', 'too much', 'much') || ' for ' || town", "too much for Hull"),
    ],
    ids=["row_fault", "row_filter", "pay_fault", "only chosen"],
)
def test_in_the_report_the_quarantine_and_what_cleanse_shows(out, mark, reason, shown):
    silver = cleansed(out, mark, reason)
    losses = silver.cleanse("people", key="id")
    silver.execute("CREATE TABLE silver.people AS FROM clean_people")
    silver.execute("CREATE TABLE silver.why AS SELECT action, reason[2:] AS said FROM silver.quarantine")
    for table in ("people", "why"):
        silver.check(table, row_count(), when=f"EXISTS (FROM silver.{table})")
    silver.publish()
    mask = Mask(out)
    (flow,) = flows(assay.connect(out), mask.all_records(), mask)
    assert {reason.text for reason in flow.reasons} == {"it's negative", shown}
    in_tables = [("silver.quarantine", "reason") in mask.columns, ("silver.why", "said") in mask.columns]
    assert in_tables == [shown == MASKED and mark != "row_filter"] * 2

    output = v4.new_output("display_data", {"text/plain": repr(losses), "text/html": losses._repr_html_()})
    cell = v4.new_code_cell('silver.cleanse("people", key="id")', outputs=[output])
    data = masked_notebook(v4.new_notebook(cells=[cell]), mask).cells[0].outputs[0].data
    assert "it's negative" in data["text/plain"] and shown in data["text/plain"]
    assert "Zebulon" not in str(data) and "987" not in str(data)


def test_in_the_check_that_stops_a_draft(out):
    silver = cleansed(out, "row_fault", TELLING, max_rejected=0)
    with pytest.raises(assay.CheckFailed) as stopped:
        silver.cleanse("people", key="id")
    mask = Mask(out, draft=silver.record)
    (check,) = mask.checks([result.summary() for result in stopped.value.results])
    assert f"): it's negative (1), {MASKED}.\nTo allow it" in check["detail"]
    assert {row[0] for row in check["sample"]["rows"]} == {"it's negative", MASKED}
    assert "Zebulon" not in str(check) and "987" not in str(check)
    assert mask.checks([check])[0]["detail"] == check["detail"]
