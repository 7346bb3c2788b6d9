"""A column stays private for as long as it holds rows from a build in which it was."""

import pytest

import assay
from assay.builds.comparing import diff
from assay.checks import row_count
from assay.privacy import MASKED, Mask
from assay.record import published_records
from assay.sources import Layout, Publisher, fetch
from support import Shop, write_notebook

PEOPLE = """FROM (VALUES (1, 'Zebulon', 'z@example.org', 'Leeds', 5),
    (2, 'Ysolde', 'y@example.org', 'Hull', 6)) AS _(id, name, mail, town, pay)"""
COLLECT = """CREATE TABLE IF NOT EXISTS gold.kept AS FROM silver.people LIMIT 0;
    INSERT INTO gold.kept BY NAME FROM silver.people ANTI JOIN gold.kept USING (id)"""


@pytest.fixture
def out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "out"


def publish(layer, **options):
    for table in layer.stats.tables(layer.name):
        layer.check(table, row_count(min_value=0))
    layer.publish(**options)


def people(out, columns, *private, layers=("bronze", "silver")):
    for name in layers:
        layer = assay.open_layer(name, out)
        rows = f"SELECT {columns} {PEOPLE}" if name == "bronze" else "FROM bronze.people"
        layer.execute(f"CREATE TABLE {name}.people AS {rows}")
        if private and name == "silver":
            layer.private("people", *private)
        publish(layer)


def gold(out, sql=COLLECT, public=(), keep=True, snapshot=True):
    layer = assay.open_layer("gold", out, keep=keep)
    layer.execute(sql)
    if snapshot:
        layer.snapshot("versions", "silver.people", key="id")
    for table, column in public:
        layer.public(table, column)
    publish(layer, accept_changes=True)


def private(out, layer="gold"):
    why = Mask(out).columns.why
    return {f"{t.partition('.')[2]}.{name}" for t in why if t.startswith(layer) for name in why[t]}


def test_kept_tables_and_snapshots_until_they_are_public_or_rebuilt(out):
    both = {"kept.name", "kept.mail", "versions.name", "versions.mail"}
    people(out, "id, name, mail, town", "name")
    gold(out)
    people(out, "id, town")
    assert private(out) == both  # gold is still the old one
    gold(
        out,
        """ALTER TABLE gold.kept RENAME name TO who;
        CREATE TABLE gold.initials AS SELECT who[1] AS letter, count(mail) AS n FROM gold.kept GROUP BY 1""",
    )
    assert private(out) == both - {"kept.name"} | {"kept.who", "initials.letter"}
    assert Mask(out).text("Zebulon of Leeds") == f"{MASKED} of Leeds"

    rebuild = (
        "DROP TABLE gold.initials; CREATE OR REPLACE TABLE gold.kept AS SELECT *, 'x' AS who, 'y' AS mail"
    )
    gold(out, f"{rebuild} FROM silver.people", public=[("versions", "mail")])
    assert private(out) == {"versions.name"}


@pytest.mark.slow
def test_beside_another_private_column_and_under_a_public_one_of_its_name(out):
    copy = "CREATE TABLE gold.{} AS FROM silver.people"
    people(out, "id, name, pay", "name", "pay")
    gold(out, copy.format("plain"), keep=False)
    people(out, "id, 'anonymous' AS name, pay", "pay")
    gold(
        out,
        f"{copy.format('plain')}; CREATE TABLE gold.old AS SELECT name FROM previous.plain",
        keep=False,
    )
    assert private(out) == {"plain.pay", "versions.pay", "versions.name", "old.name"}
    assert private(out, "silver.people") == {"people.pay"}


def test_a_dropped_column_is_masked_in_what_is_told_of_the_build_before(out):
    people(out, "id, name", "name")
    gold(out, snapshot=False)
    people(out, "id + 2 AS id")
    gold(out, "CREATE OR REPLACE TABLE gold.kept AS FROM silver.people", snapshot=False)
    checks = published_records(out)["gold"].checks
    assert "Zebulon" in str(checks) and "Zebulon" not in str(Mask(out).checks(checks))
    assert private(out) == set()


@pytest.mark.slow
def test_a_diff_of_two_later_builds(out):
    people(out, "id, name, town", "name")
    gold(out)
    people(out, "id, town")
    gold(out)
    gold(out, "UPDATE gold.kept SET name = reverse(name)")
    shown = diff(out, table="gold.kept", key=["id"])[1].tables["gold.kept"].rows.examples
    assert shown.rows and MASKED in str(shown.rows)
    assert "Zebulon" not in str(shown.rows) and "nolubeZ" not in str(shown.rows)


@pytest.mark.slow
def test_a_column_that_is_named_by_a_value_keeps_its_alias(out):
    people(out, "id, name, pay", "name")
    gold(out, "CREATE TABLE gold.wide AS PIVOT silver.people ON name USING sum(pay)", snapshot=False)
    people(out, "id, pay")
    gold(out, "DELETE FROM gold.wide WHERE id = 9", snapshot=False)
    assert [*Mask(out).all_records()["gold"].columns["wide"]] == ["id", "[private 1]", "[private 2]"]


def test_bronze_with_history(out, tmp_path):
    def bronze(column, **options):
        fetch(tmp_path / "in", out, publisher=Publisher("Shop"), files={"people": "*.csv"})
        layer = assay.open_layer("bronze", out)
        layer.load("people", ["id", column], Layout(), file_column="file", history=True, **options)
        publish(layer)

    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "1.csv").write_text("id,name\n1,Zebulon\n")
    bronze("name")
    people(out, "", "name", layers=["silver"])
    people(out, "", layers=["silver"])
    assert private(out, "bronze") == {"people.name"}
    (tmp_path / "in" / "1.csv").unlink()
    (tmp_path / "in" / "2.csv").write_text("id,who\n2,Ysolde\n")
    bronze("who", aliases={"name": "who"})
    people(out, "", layers=["silver"])
    assert "people.who" in private(out, "bronze") & private(out, "silver")


@pytest.mark.slow
def test_a_draft_that_is_not_published(out):
    people(out, "id, name", "name")
    gold(out)
    people(out, "id")
    draft = assay.open_layer("gold", out, keep=True)
    draft.execute("CREATE TABLE gold.parts AS SELECT id, name[2:] AS rest FROM gold.kept")
    assert [*Mask(out, draft=draft.record).columns.why["gold.parts"]] == ["rest"]


@pytest.mark.slow
@pytest.mark.parametrize("keep", [False, True])
def test_old_values_that_pass_through_a_dataframe(tmp_path, keep):
    def build(mark, *cells):
        write_notebook(
            shop.notebooks / "30_gold.ipynb",
            "out = None",
            "import assay\nfrom assay.checks import row_count\n"
            f'gold = assay.open_layer("gold", out, keep={keep})',
            *cells,
            'for table in gold.stats.tables("gold"):\n    gold.check(table, row_count(min_value=1))',
            f"{mark}\ngold.publish(accept_changes=True)",
        )
        shop.run("--source", shop.deliver("1,tea,2"))

    shop, people = Shop(tmp_path), "%%sql\nCREATE OR REPLACE TABLE gold.people AS SELECT 1 AS id"
    build('gold.private("people", "name")', f"{people}, reverse('nolubeZ') AS name")
    build(
        "",
        f'old = gold.con.sql("SELECT name AS who FROM {"gold" if keep else "previous"}.people").df()',
        "%%sql\nCREATE TABLE gold.old AS FROM old",
        people,
    )
    assert private(shop.out) == {"old.who"}


@pytest.mark.parametrize("keep", [False, True])
@pytest.mark.parametrize("way", ["frame", "value"])
def test_old_values_that_pass_through_a_script(out, keep, way):
    people(out, "id, name, town", "name")
    gold(out, "CREATE TABLE gold.staff AS FROM silver.people", keep=keep, snapshot=False)
    people(out, "id, town")
    layer = assay.open_layer("gold", out, keep=keep)
    old = layer.con.sql("SELECT name AS who FROM " + ("gold.staff" if keep else "previous.staff")).df()
    if way == "frame":
        layer.con.register("frame", old)
        layer.execute("CREATE TABLE gold.old AS FROM frame")
    else:
        layer.execute("CREATE TABLE gold.old AS SELECT ? AS who", [old.who[0]])
    layer.execute("CREATE OR REPLACE TABLE gold.staff AS FROM silver.people")
    publish(layer, accept_changes=True)
    assert private(out) == {"old.who"}
