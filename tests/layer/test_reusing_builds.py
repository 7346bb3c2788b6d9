"""What is unchanged is taken from the published build, and the result is that of --force."""

import json
import random
from pathlib import Path
from unittest.mock import Mock

import duckdb
import pandas as pd
import pytest

import assay
from assay import CheckFailed
from assay.checks import accepted_range, expr, relationships, row_count, unique
from assay.core.options import VARIABLE, Options
from assay.layer import reuse
from assay.record import published_records
from assay.sources import Layout, Publisher, fetch
from support import edit_notebook, query, write_notebook

pytestmark = pytest.mark.slow

# Each thing that can change, with its versions.
CHOICES = {
    "orders": ["1,1,5\n2,2,7\n2,2,7\n3,1,x", "1,1,5\n2,2,8\n3,1,9", "1,2,5\n2,2,7\n3,1,40"],
    "people": ["1,Ann\n2,Bob\n2,Bob", "1,Ann\n2,Ben"],
    "macro": ["n * 2", "n * 3"],
    "seed": ["1", "2"],
    "variable": [0, 1],
    "name": ["name", "upper(name)"],
    "step": ["sum", "max"],
    "column": ["total", "Total"],
    "afterwards": [
        "SELECT 1",
        "UPDATE gold.totals SET total = -total",
        "COMMENT ON TABLE gold.totals IS 'Sums.'",
    ],
    "limit": [100, 30],
    "extra": [False, True],
}


class Project:
    def __init__(self, folder, monkeypatch):
        self.folder, self.monkeypatch, self.severity = folder, monkeypatch, "warn"
        self.now = {name: versions[0] for name, versions in CHOICES.items()}
        (folder / "sql" / "seeds").mkdir(parents=True)
        (folder / "in").mkdir()
        monkeypatch.chdir(folder)

    def build(self, name="out", reuse=True, installed="1"):
        now, out = self.now, self.folder / name
        options = Options(installed=installed, reuse=reuse, accept_changes=True)
        self.monkeypatch.setenv(VARIABLE, options.environment()[VARIABLE])
        (self.folder / "in" / "orders.csv").write_text(f"id,who,price\n{now['orders']}\n")
        (self.folder / "in" / "people.csv").write_text(f"id,name\n{now['people']}\n")
        (self.folder / "sql" / "macros.sql").write_text(f"CREATE MACRO gross(n) AS {now['macro']}")
        (self.folder / "sql" / "seeds" / "fees.csv").write_text(f"fee\n{now['seed']}\n")
        files = {"orders": "orders.csv", "people": "people.csv"}
        shop = Publisher("Shop", licence="CC0", credit="Invented.")
        fetch(str(self.folder / "in"), out, publisher=shop, files=files, downloads={}, sample={})
        self.bronze(assay.open_layer("bronze", out))
        self.silver(assay.open_layer("silver", out, max_rejected=0.9))
        self.gold(assay.open_layer("gold", out, bonus=now["variable"]))
        return {key for record in published_records(out).values() for key in record.reused}

    def bronze(self, bronze):
        for table, columns in ("orders", ["id", "who", "price"]), ("people", ["id", "name"]):
            bronze.load(table, columns, Layout())
            bronze.check(table, row_count(min_value=1))
        bronze.publish()

    def silver(self, silver):
        typed = {
            "orders": "who, TRY_CAST(price AS INTEGER) AS price",
            "people": f"{self.now['name']} AS name",
        }
        for table, columns in typed.items():
            staged = f"SELECT id, {columns}, raw AS original FROM bronze.{table} AS raw"
            silver.execute(f"CREATE OR REPLACE TEMP VIEW staged_{table} AS {staged}")
            silver.cleanse(table, key="id")
            silver.execute(f"CREATE OR REPLACE TABLE silver.{table} AS FROM clean_{table}")
            silver.check(table, unique("id"))
        silver.check("orders", relationships("who", to="people", field="id"))
        silver.publish()

    def gold(self, gold):
        now = self.now
        gold.execute(
            f"""CREATE TEMP TABLE sums AS
            SELECT who, {now["step"]}(gross(price)) AS n FROM silver.orders GROUP BY 1;
            CREATE TABLE gold.totals AS
            SELECT who, n + fee::INTEGER + getvariable('bonus') AS {now["column"]} FROM sums, seeds.fees;
            {now["afterwards"]};
            CREATE VIEW gold.large AS FROM gold.totals WHERE total > 15;
            CREATE TABLE gold.names AS SELECT name FROM silver.people;
            CREATE TABLE gold.best AS SELECT max(total) AS total FROM gold.large"""
        )
        gold.check(
            "totals",
            accepted_range("total", max_value=now["limit"], severity=self.severity, group_by_columns=["who"]),
        )
        for table in ["large", "names", "best"] + ["extra"] * now["extra"]:
            if table == "extra":
                gold.execute("CREATE TABLE gold.extra AS SELECT count(*) AS n FROM gold.names")
            gold.check(table, row_count(min_value=0))
        gold.publish()

    def result(self, name):
        out, found = self.folder / name, {}
        for layer, record in published_records(out).items():
            checks = [
                {**check, "fingerprints": None} for check in record.checks if "halved" not in check["name"]
            ]
            found[layer] = record.columns, record.comments, record.accounts, record.loads, checks
            found |= {(layer, t): query(out, f"FROM {layer}.{t} ORDER BY ALL") for t in record.columns}
        return found


@pytest.fixture
def project(tmp_path, monkeypatch):
    return Project(tmp_path, monkeypatch)


@pytest.mark.parametrize(("seed", "large_file"), [(1, reuse.LARGE_FILE), (2, 0)])
def test_after_any_edits_and_deliveries_the_result_is_that_of_force(project, seed, large_file):
    project.monkeypatch.setattr(reuse, "LARGE_FILE", large_file)
    dice, reused = random.Random(seed), set()
    for _ in range(6):
        reused |= project.build()
        project.build("forced", reuse=False)
        assert project.result("out") == project.result("forced"), project.now
        for name in dice.sample(list(CHOICES), 2):
            project.now[name] = dice.choice([v for v in CHOICES[name] if v != project.now[name]])
    assert {key.partition(".")[0] for key in reused} == {"bronze", "silver", "gold", "temp"}


def test_a_new_delivery_of_one_file_redoes_only_what_descends_from_it(project):
    assert project.build() == set()
    project.now["orders"] = CHOICES["orders"][1]
    of_people = {"bronze.people", "silver.people", "silver.quarantine/people", "gold.names"}
    assert project.build() == {*of_people, "temp.repeated_people", "temp.suspect_people"}
    assert project.build(installed="2") == project.build(installed="2", reuse=False) == set()


def test_chance_is_never_reused_nor_what_descends_from_it(project):
    project.now["macro"] = "random()"
    project.build()
    assert {key for key in project.build() if key.startswith("gold.")} == {"gold.names"}


def test_a_remembered_count_is_judged_by_the_check_as_it_now_is(project):
    project.now["limit"] = 1
    project.build()
    project.severity = "error"
    with pytest.raises(CheckFailed, match="accepted_range"):
        project.build()


def test_a_run_says_what_it_reused_and_force_reuses_nothing(shop):
    cell = "import assay, assay.profiling\nassay.profiling.profile(assay.connect(out), 'silver')"
    write_notebook(shop.notebooks / "40_profiling.ipynb", "out = None", cell)
    assert "Reused" not in shop.run("--source", shop.deliver("1,tea,2"))
    profiles = json.loads((shop.out / "profile.json").read_text())["tables"]
    edit_notebook(shop.notebooks / "20_silver.ipynb", "silver.publish()", "silver.publish()  # at last")
    said = shop.run()
    assert "build: 1 table, 1 cleansing, 3 checks." in said and "build: 2 profiles." in said
    again = json.loads((shop.out / "profile.json").read_text())["tables"]
    assert again["silver.orders"]["columns"] == profiles["silver.orders"]["columns"]
    assert "Reused" not in shop.run("--force")


def test_what_another_program_wrote_to_a_layer_is_not_reused(shop):
    shop.run("--source", shop.deliver("1,tea,2"))
    for layer in ("bronze", "silver"):
        with duckdb.connect(shop.out / f"{layer}.duckdb") as con:
            con.execute("UPDATE orders SET price = 400")
    shop.run()
    assert shop.orders() == [(1, "tea", 2)]
    assert query(shop.out, "SELECT price FROM bronze.orders") == [("2",)]


def test_nor_is_what_it_wrote_to_a_layer_of_a_run_that_failed(shop):
    edit_notebook(shop.notebooks / "20_silver.ipynb", "max_value=100", "max_value=1")
    shop.run("--source", shop.deliver("1,tea,2"), expect=1)
    with duckdb.connect(shop.out / "bronze.duckdb") as con:
        con.execute("UPDATE orders SET price = 1")
    shop.run(expect=1)
    assert query(shop.out, "SELECT price FROM bronze.orders") == [("2",)]


def from_a_file(layer, n):
    Path("n.csv").write_text(f"n\n{n}\n")
    layer.execute("SET VARIABLE file = 'n.csv'")


def from_a_folder(layer, n):
    Path("in/deep").mkdir(parents=True, exist_ok=True)
    duckdb.sql(f"COPY (SELECT {n}) TO 'in/deep/n.parquet'")


def from_the_search_path(layer, n):
    from_a_folder(layer, n)
    layer.execute("SET file_search_path = 'in/deep'")


def from_a_database(layer, n):
    Path("n.duckdb").unlink(missing_ok=True)
    with duckdb.connect("n.duckdb") as con:
        con.execute(f"CREATE TABLE t AS SELECT {n} AS n")
    layer.execute("ATTACH 'n.duckdb' AS other")


WAYS_IN = {
    "FROM frame": lambda layer, n: layer.con.register("frame", pd.DataFrame({"n": [n]})),
    "FROM viewed": lambda layer, n: layer.con.from_df(pd.DataFrame({"n": [n]})).create_view("viewed"),
    "SELECT own() AS n": lambda layer, n: layer.con.create_function("own", lambda: n, [], "BIGINT"),
    "SELECT getvariable('n') AS n": lambda layer, n: layer.con.execute("SET VARIABLE n = ?", [n]),
    "FROM given": lambda layer, n: layer.execute("CREATE TEMP TABLE given AS SELECT ? AS n", [n]),
    "FROM 'n.csv'": from_a_file,
    "FROM read_csv(getvariable('file'))": from_a_file,
    "FROM read_parquet('in')": from_a_folder,
    "FROM 'n.parquet'": from_the_search_path,
    "FROM other.t": from_a_database,
}


@pytest.mark.parametrize("sql", WAYS_IN)
def test_a_value_from_outside_is_never_the_last_builds(tmp_path, monkeypatch, sql):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(VARIABLE, Options(installed="1", reuse=True).environment()[VARIABLE])
    for n in (1, 2):
        layer = assay.open_layer("bronze", tmp_path / "out")
        WAYS_IN[sql](layer, n)
        layer.execute(f"CREATE TABLE bronze.t AS {sql}")
        layer.check("t", row_count(min_value=1))
        layer.publish()
        assert query(tmp_path / "out", "FROM bronze.t") == [(n,)]


def built_twice(folder, monkeypatch, sql):
    """With 1 and then 2 as `@`, `frame`, `own()` and the variable `n`: the last rows, and what was reused."""
    monkeypatch.chdir(folder)
    monkeypatch.setenv(VARIABLE, Options(installed="1", reuse=True).environment()[VARIABLE])
    for n in (1, 2):
        layer, frame = assay.open_layer("bronze", folder / "out", n=n), pd.DataFrame({"n": [n]})  # noqa: F841
        layer.con.create_function("own", lambda: n, [], "BIGINT")  # noqa: B023
        layer.execute(f"SET python_scan_all_frames = true; {sql.replace('@', str(n))}")
        layer.check("t", row_count(min_value=1))
        layer.publish()
    return query(folder / "out", "FROM bronze.t"), layer.record.reused


MAKE = "CREATE TABLE bronze.t AS"


@pytest.mark.parametrize(
    "sql",
    [
        f"{MAKE} PIVOT frame ON n > 0 USING sum(n)",
        f"{MAKE} PIVOT range(1) ON range USING sum(own())",
        f"{MAKE} PIVOT frame ON n IN (@ AS it), n > 0 USING sum(n)",
        f"CREATE TYPE e AS ENUM (SELECT n::TEXT FROM frame); {MAKE} SELECT enum_first(NULL::e)::INTEGER",
        f"CREATE MACRO f(a) AS a, (a, b) AS own(); {MAKE} SELECT f(0, 0)",
        f"CREATE MACRO bronze.f() AS @; CREATE OR REPLACE MACRO f() AS 0; {MAKE} SELECT bronze.main.f()",
        f"CREATE TEMP MACRO f() AS @; CREATE OR REPLACE MACRO f() AS 0; {MAKE} SELECT f()",
        f"{MAKE} SELECT $n",
        f"CREATE MACRO f(x := getvariable('n')) AS x; {MAKE} SELECT f()",
        f"CREATE MACRO g() AS @; CREATE MACRO f(x := g()) AS TABLE SELECT x; {MAKE} FROM f()",
        f"SET TimeZone = 'Etc/GMT-' || getvariable('n'); {MAKE} SELECT hour(to_timestamp(0))",
        f"SET TimeZone = 'Etc/GMT-@'; SET VARIABLE h = hour(to_timestamp(0)); RESET TimeZone;"
        f" {MAKE} SELECT $h",
        f"CREATE TEMP TABLE u@ (a INT); {MAKE} SELECT name[2]::INTEGER FROM (SHOW TABLES)",
        f"CREATE TEMP VIEW u AS SELECT @; {MAKE} WITH RECURSIVE u AS (FROM u UNION FROM u) FROM u",
        f"SET VARIABLE v = (PIVOT (SELECT @ AS n) ON n > 0 USING sum(n)); {MAKE} SELECT getvariable('v')",
    ],
)
def test_a_table_follows_all_that_its_value_is_made_of(tmp_path, monkeypatch, sql):
    assert built_twice(tmp_path, monkeypatch, sql) == ([(2,)], [])


@pytest.mark.parametrize(
    "sql",
    [
        f"{MAKE} PIVOT range(1) AS a JOIN range(1) AS b(k) ON true ON range USING max(getvariable('m'))"
        " GROUP BY k",
        f"{MAKE} WITH c AS (PIVOT (SELECT 'a' AS today) ON today) FROM c JOIN range(1) ON true",
        f"CREATE MACRO f(today) AS today, (a, b) AS a + b; {MAKE} SELECT f(1)",
        f"CREATE MACRO f(a := 1, today := 2) AS today; {MAKE} SELECT f()",
        f"CREATE TYPE bronze.e AS ENUM ('a'); {MAKE} SELECT 'a'::bronze.e",
        f"CREATE MACRO f() AS 1; CREATE TEMP MACRO f() AS @; DROP MACRO f; {MAKE} SELECT f()",
        f"{MAKE} SELECT NULL::TIMESTAMP WITH TIME ZONE, NULL::STRUCT(a INT4)[], NULL::MAP(TEXT, JSON),"
        " NULL::DOUBLE PRECISION[2], NULL::ENUM('a'), NULL::TIME WITH TIME ZONE, INTERVAL 1 DAY",
        f"SET TimeZone = 'UTC'; SET default_null_order TO DEFAULT; {MAKE} SELECT 1",
    ],
)
def test_a_table_is_reused_whatever_form_its_sql_has(tmp_path, monkeypatch, sql):
    assert built_twice(tmp_path, monkeypatch, sql)[1] == ["bronze.t"]


@pytest.mark.parametrize("type_", ["bronze.size", "size"])
def test_a_table_follows_a_type_of_an_earlier_layer(tmp_path, monkeypatch, type_):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(VARIABLE, Options(installed="1", reuse=True).environment()[VARIABLE])
    for size in ("small", "large"):
        for name, sql in {
            "bronze": f"SELECT 1; CREATE TYPE bronze.size AS ENUM ('{size}')",
            "silver": f"SELECT enum_first(NULL::{type_})::TEXT",
        }.items():
            layer = assay.open_layer(name, tmp_path / "out")
            layer.execute(f"SET search_path = 'memory,bronze'; CREATE TABLE {name}.t AS {sql}")
            layer.check("t", row_count(min_value=1))
            layer.publish()
        assert query(tmp_path / "out", "FROM silver.t") == [(size,)]


def test_a_column_that_is_named_as_a_keyword_takes_its_new_case(tmp_path, monkeypatch):
    for name in ("Group", "group"):
        built_twice(tmp_path, monkeypatch, f"{MAKE} SELECT 1 AS {name}")
        assert [*published_records(tmp_path / "out")["bronze"].columns["t"]] == [name]


def test_a_type_that_the_macro_file_makes_of_a_seed_follows_it(project):
    (project.folder / "sql" / "macros.sql").write_text("CREATE TYPE fee AS ENUM (SELECT fee FROM seeds.fees)")
    for fee in ("1", "2"):
        (project.folder / "sql" / "seeds" / "fees.csv").write_text(f"fee\n{fee}\n")
        sql = f"{MAKE} SELECT enum_first(NULL::fee)"
        assert built_twice(project.folder, project.monkeypatch, sql) == ([(fee,)], ["bronze.t"])


def test_a_check_follows_the_macro_that_makes_its_groups(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(VARIABLE, Options(installed="1", reuse=True).environment()[VARIABLE])
    mostly_small = accepted_range(
        "n", max_value=2, tolerance="30%", severity="warn", group_by_columns=[expr("bucket(n)")]
    )
    for size, status in (4, "pass"), (1, "warn"):
        layer = assay.open_layer("bronze", tmp_path / "out")
        layer.execute(f"CREATE MACRO bucket(n) AS n // {size}; {MAKE} FROM range(4) AS _(n)")
        assert [result.status for result in layer.check("t", mostly_small)] == [status]
        layer.publish()


def test_the_cleansing_of_a_wide_table_is_reused_too(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(VARIABLE, Options(installed="1", reuse=True).environment()[VARIABLE])
    bronze = assay.open_layer("bronze", tmp_path / "out")
    bronze.execute(f"{MAKE} SELECT {', '.join(f'{n}::TEXT AS c{n}' for n in range(350))}")
    bronze.check("t", row_count(min_value=1))
    bronze.publish()
    for _ in range(2):
        silver = assay.open_layer("silver", tmp_path / "out")
        silver.execute("CREATE TEMP VIEW staged_t AS SELECT *, raw AS original FROM bronze.t AS raw")
        silver.cleanse("t", key="c0")
        silver.execute("CREATE TABLE silver.t AS FROM clean_t")
        silver.check("t", unique("c0"))
        silver.publish()
    assert "silver.t" in silver.record.reused


def test_a_reused_cleansing_does_not_search_its_rows_for_examples(project):
    project.now["name"] = "CASE WHEN id = '3' THEN 'staff' END AS row_filter, name"
    project.now["people"] += "\n3,Cy"
    project.build()
    examples = published_records(project.folder / "out")["silver"].accounts["people"]["examples"]
    assert [reason for _, _, reason, _ in examples] == ["staff"]

    silver = assay.open_layer("silver", project.folder / "out", max_rejected=0.9)
    silver.con = Mock(wraps=silver.con, description=None)
    project.silver(silver)
    assert not [call for call in silver.con.execute.call_args_list if "FROM (SELECT row_filter" in str(call)]
    assert published_records(project.folder / "out")["silver"].accounts["people"]["examples"] == examples
