"""A check finds the table that is there now, whatever the draft made before."""

import pytest

import assay
from assay import AssayError
from assay.checks import row_count


@pytest.fixture
def layer(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    layer = assay.open_layer("bronze", tmp_path)
    layer.execute('CREATE TABLE bronze."My ""T" AS FROM range(1); CREATE TABLE bronze.T AS FROM range(2)')
    return layer


def found(layer, name="t"):
    (result,) = layer.evaluate(name, [row_count(min_value=0)])
    return result.table, result.examined


def test_by_its_own_spelling(layer):
    assert [found(layer, 'my "t'), found(layer, "BRONZE.t")] == [('bronze.My "T', 1), ("bronze.T", 2)]
    layer.execute("CREATE TABLE IF NOT EXISTS bronze.t (a INT)")
    assert found(layer) == ("bronze.T", 2)
    layer.con.execute("CREATE OR REPLACE TABLE bronze.t AS FROM range(3)")
    assert found(layer) == ("bronze.t", 3)


def test_a_temporary_namesake_is_asked_about(layer):
    layer.con.execute("CREATE TEMP VIEW t AS FROM range(5)")
    with pytest.raises(AssayError, match="Write bronze.t or temp.t"):
        found(layer)
    assert [found(layer, "temp.t"), found(layer, "bronze.t")] == [("temp.t", 5), ("bronze.T", 2)]


@pytest.mark.parametrize("through_con", [False, True])
@pytest.mark.parametrize(
    "sql", ["DROP TABLE bronze.t", "ALTER TABLE bronze.t RENAME TO u", "DROP TABLE bronze.t CASCADE"]
)
def test_not_one_that_is_gone(layer, sql, through_con):
    (layer.con if through_con else layer).execute(sql)
    with pytest.raises(AssayError, match="There is no table or view 't'"):
        found(layer)


def test_nor_one_that_was_rolled_back(layer):
    layer.execute("BEGIN; CREATE TABLE bronze.u (a INT); ROLLBACK")
    with pytest.raises(AssayError, match="There is no table or view 'u'"):
        found(layer, "u")
