"""What a run and its report say of work done in JupyterLab, of plain results, and of what is left out."""

import pytest

from assay.report import analysis
from scaffold.generated import Generated
from support import assay


@pytest.mark.slow
def test_changes_include_what_was_published_by_hand_since_the_last_run(tmp_path):
    book = Generated(tmp_path, {"orders.csv": "id,amount\n1,5\n2,7\n"})
    assay("run", book.folder, "--out", book.out)
    book.deliver({"orders.csv": "id,amount\n1,5\n2,8\n"}).run("[0123]*")
    assay("run", book.folder, "--out", book.out)
    changes = (book.out / "report/index.html").read_text().partition('id="changes"')[2]
    assert "<td>orders.csv</td>" in changes and 'class="rows-changed"' in changes


@pytest.mark.parametrize(
    ("returned", "shown"),
    [
        ("region\nEast    24.5\nName: amount", ["region\nEast    24.5\nName: amount"]),
        ("np.float64(6473.85)", ["6473.85"]),
        ("<Axes: xlabel='region'>", []),
        ("[<matplotlib.lines.Line2D at 0x7f>]", []),
        ("Text(0.5, 1.0, 'Revenue')", []),
    ],
)
def test_a_plain_result_is_shown_and_what_matplotlib_returns_is_not(returned, shown):
    cell = {"cell_type": "code", "outputs": [{"data": {"text/plain": returned}, "metadata": {}}]}
    assert [block.text for block in analysis._blocks([cell], "the source")] == shown


def test_nor_is_any_result_beside_a_chart():
    outputs = [
        {"data": data, "metadata": {}} for data in ({"text/plain": "(0.0, 5.0)"}, {"image/png": "AA=="})
    ]
    assert [block.text for block in analysis._blocks([{"cell_type": "code", "outputs": outputs}], "")] == [""]


@pytest.mark.slow
def test_a_run_says_what_it_leaves_out(tmp_path):
    people = "id,first_name,town,amount\n1,Ann,Hull,5\n2,Bob,York,7\n"
    book = Generated(tmp_path, {"people.csv": people})
    copying = 'frame = gold.con.sql("SELECT town FROM silver.people").df()\n'
    copying += 'gold.execute("CREATE TABLE gold.towns AS FROM frame")\n'
    copying += 'gold.check("towns", assay.checks.row_count())\n'
    book.edit("30_gold", r"gold\.publish\(\)", f"{copying}gold.publish()")
    (book.folder / "tests" / "stray.sql").write_text("FROM gold.towns")
    said = assay("run", book.folder, "--out", book.out)
    assert "stray.sql is not run" in said and "Columns of gold.towns may come from private ones" in said
