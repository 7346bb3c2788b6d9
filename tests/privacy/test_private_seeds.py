"""A seed's column is private when it is marked, or goes into one that is. The values are invented."""

import pytest

import assay
from assay import AssayError
from assay.checks import row_count
from assay.privacy import Mask

COPY = """CREATE TABLE bronze.pay AS SELECT bonus, name FROM seeds.bonuses, seeds.iso_countries;
    CREATE TABLE bronze.other AS SELECT id, bonus || '0' AS more FROM seeds.bonuses"""


@pytest.fixture
def layer(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sql/seeds").mkdir(parents=True)
    (tmp_path / "sql/seeds/bonuses.csv").write_text("id,bonus\n1,9871\n")
    layer = assay.open_layer("bronze", tmp_path / "out")
    layer.execute(COPY)
    for table in ("pay", "other"):
        layer.check(table, row_count())
    return layer


@pytest.mark.parametrize("marked", [("pay", "bonus"), ("seeds.bonuses", "bonus")])
def test_all_that_is_made_from_it_is_private(layer, marked):
    layer.private(*marked)
    layer.publish()
    mask = Mask(layer.out)
    private = {table: [*names] for table, names in mask.columns.why.items() if "quarantine" not in table}
    assert private == {"seeds.bonuses": ["bonus"], "bronze.pay": ["bonus"], "bronze.other": ["more"]}
    assert mask.queries("bronze").by_place("FROM seeds.bonuses", ["id", "bonus"]) == [False, True]


def test_the_list_of_countries_is_no_secret(layer):
    layer.private("pay", "name")
    layer.publish()
    assert ("seeds.iso_countries", "name") not in Mask(layer.out).columns


def test_a_misspelt_seed_is_refused(layer):
    layer.private("seeds.bonus")
    with pytest.raises(AssayError, match="no table 'bonus' to make private.*bonuses"):
        layer.publish()


@pytest.mark.parametrize("is_public", [False, True])
def test_addresses_in_a_seed_need_no_marking(tmp_path, monkeypatch, is_public):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sql/seeds").mkdir(parents=True)
    (tmp_path / "sql/seeds/staff.csv").write_text("id,email\n1,zebulon@example.org\n")
    layer = assay.open_layer("bronze", tmp_path / "out")
    layer.execute("CREATE TABLE bronze.t AS SELECT split_part(email, '@', 1) AS login FROM seeds.staff")
    layer.check("t", row_count())
    if is_public:
        layer.public("seeds.staff", "email")
    layer.publish()
    assert (("bronze.t", "login") in Mask(layer.out).columns) != is_public
