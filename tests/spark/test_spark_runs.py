"""`assay spark` leaves what `assay run` leaves on the same files, and stops where that stops."""

import gzip
import json
import shutil

import duckdb
import pytest
from engines import assert_same, on_spark, parquet

from assay.core.workbook import Workbook
from assay.spark import plan as planning
from assay.spark.destination import Destination
from support import as_far_as_gold, assay, last_run, real_data, write_notebook

pytestmark = pytest.mark.slow
SCALES = {"imdb": 0.00005, "subway": 0.003}


@pytest.fixture(scope="module")
def planned(tmp_path_factory):
    """A bundled workbook, and the output folder of its run on a small sample."""
    made = {}

    def plan(name):
        if name not in made:
            home = tmp_path_factory.mktemp(name)
            made[name] = as_far_as_gold(name, home), home / "plan"
            assay("run", made[name][0], "--out", home / "plan", "-p", "scale", SCALES[name])
        return made[name]

    return plan


@pytest.mark.parametrize("name", ["imdb", pytest.param("subway", marks=pytest.mark.lengthy)])
def test_ten_times_the_sample_gives_the_same_rows_and_verdicts(spark, planned, tmp_path, name):
    workbook, plan = planned(name)
    out, to = tmp_path / "out", tmp_path / "to"
    assay("run", workbook, "--out", out, "-p", "scale", f"{SCALES[name] * 10:f}")
    on_spark(workbook, "--out", plan, "--source", out / "sample", "--to", to)
    assert_same(out, to)
    assert duckdb.sql(f"SELECT DISTINCT reason FROM {parquet(to / 'silver/quarantine')}").fetchall()[2:]


def test_nothing_in_the_subway_workbook_is_refused(real_build, tmp_path):
    layers = planning.make(Workbook.find("subway"), real_build("subway"), Destination(tmp_path), "")
    assert [len(layer.published) for layer in layers] == [1, 3, 8]
    assert layers[-1].notes[0].startswith("30_gold.ipynb") and "the last build" in layers[-1].notes[0]


@pytest.mark.lengthy
@pytest.mark.parametrize("name", SCALES)
def test_real_files_give_the_same_rows_and_verdicts(planned, real_build, tmp_path, monkeypatch, name):
    """As a command of its own, with Spark's default settings."""
    monkeypatch.delenv("SPARK_CONF_DIR", raising=False)
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    source, (workbook, plan) = real_data(name), planned(name)
    assay("spark", workbook, "--out", plan, "--source", source, "--to", tmp_path)
    assert_same(real_build(name), tmp_path)


@pytest.fixture
def deliver(spark, planned_shop, tmp_path):
    """Run the shop's plan on these files, into a folder whose name is a glob."""

    def run(files, *options, expect=0):
        source = tmp_path / "de [livery]"
        shutil.rmtree(source, ignore_errors=True)
        source.mkdir()
        for name, content in files.items():
            (source / name).write_bytes(content.encode() if isinstance(content, str) else content)
        place = ("--out", planned_shop.out, "--source", source, "--to", run.to)
        return on_spark(planned_shop.root, *place, *options, expect=expect)

    run.to = tmp_path / "t {o} 50%"
    run.rows = lambda table: duckdb.sql(f"FROM {parquet(run.to / table)} ORDER BY ALL").fetchall()
    return run


def orders(*lines):
    return {"orders.csv": "\n".join(["id,item,price", *lines]) + "\n"}


def test_files_unlike_the_plans_are_read_as_duckdb_reads_them(deliver, planned_shop, tmp_path):
    printed = deliver(
        {
            "_orders: 1.csv": '\ufeffPrice,ID,item\r\n1,1,"a, ""b"""\r\n\r\n,,\r\n'
            "Price,ID,item\r\n2,2, c \r\n",
            "orders2.csv.GZ": gzip.compress(b'id,item,price,note\n3,"",3,x\n') + gzip.compress(b"4,\\N,,y"),
            "orders3.csv": 'id,item,price\n5,"two\r\nlines",5\n6,12" pie,6\n',
            "orders4.csv": "Our shop\n\nid;item;price\n7;é,😀;7\n",
            "orders5.csv": "id,item,price\n",
            "orders7.csv": "id,item,price\n9,tea,9\nID,ITEM,PRICE\n",
            "orders6.csv": "id,item,price\n8,tea,8\n",
            "orders6 (1).csv.gz": gzip.compress(b"id,item,price\n8,tea,8\n"),
        }
    )
    assert "Not loaded from orders2.csv.GZ: note" in printed
    assay("run", planned_shop.root, "--out", tmp_path / "out", "--source", tmp_path / "de [livery]")
    assert_same(tmp_path / "out", deliver.to)
    assert "repeated header (2)" in json.dumps(last_run(deliver.to)["checks"])
    assert [row[0] for row in deliver.rows("silver/orders")] == [1, 2, 3, 4, 5, 6, 7, 8, 9]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (orders("1,tea,1", "2,tea"), "orders.csv, line 3: 2 fields, not 3"),
        ({"orders.csv": b"id,item,price\n1,t\xe9,1\n"}, "orders.csv, line 2: the text is not UTF-8"),
        ({"orders.csv": "id,price\n1,1\n"}, "orders.csv has no column item"),
        (
            {
                "orders.csv.gz": gzip.compress(orders(*["1,tea,1"] * 9000)["orders.csv"].encode())[:-8]
                + bytes(8)
            },
            "orders.csv.gz is damaged",
        ),
    ],
    ids=["short line", "encoding", "column", "checksum"],
)
def test_a_bad_file_is_named(deliver, files, message):
    printed = deliver(files, expect=2)
    assert message in printed and "10_bronze.ipynb, cell 3. Bronze was not published." in printed
    assert sorted(path.name for path in deliver.to.iterdir()) == [".assay-spark", "lineage.jsonl", "run.json"]


def test_what_stops_a_local_run_stops_this_one_and_the_last_good_layer_stays(deliver):
    good = ["1,tea,1", "2,tea,2", "3,tea,3"]
    deliver(orders(*good))
    kept = deliver.rows("silver/orders")
    events = [json.loads(line) for line in (deliver.to / "lineage.jsonl").read_text().splitlines()]
    assert [event["eventType"] for event in events] == ["START", *["START", "COMPLETE"] * 3, "COMPLETE"]
    (table,) = events[-2]["outputs"]
    assert (table["namespace"], table["name"]) == ("file", str(deliver.to / "silver/orders"))
    assert table["outputFacets"]["outputStatistics"]["rowCount"] == 3

    printed = deliver(orders(*good, "4,tea,101"), expect=1)
    assert "✗ silver.orders: accepted_range(price)\n  1 of 4 rows fails" in printed and "101.0" in printed
    assert "20_silver.ipynb, cell 6. Silver was not published; the last good one is still in place" in printed
    run = last_run(deliver.to)
    assert (run["status"], run["failure"]["cell"], run["checks"][-2]["failed"]) == ("failed", 6, 1)
    assert "1 of 4 values of price in orders.csv were rejected" in deliver(orders(*good, "4,tea,x"), expect=1)
    assert "✗ silver.orders: accepted_values" in deliver(orders(*good, "4,pie,1"), "--strict", expect=1)
    assert "It has 1 rows, down from 4" in deliver(orders(good[0]), expect=1)
    assert deliver.rows("silver/orders") == kept


@pytest.mark.lengthy
def test_optional_files_conditions_and_changes_follow_the_files_at_hand(spark, shop, tmp_path):
    (shop.notebooks / "20_silver.ipynb").unlink()
    write_notebook(
        shop.notebooks / "10_bronze.ipynb",
        "out = None\nsource = None",
        """import assay
from assay.checks import at_least_one, changed_at_most, unique
from assay.sources import Layout, Publisher, fetch
files = {"orders": "orders.csv", "gifts": "gifts.csv", "tips": "tips.csv"}
fetch(source, out, publisher=Publisher("Shop"), files=files, optional=["gifts", "tips"])
bronze = assay.open_layer("bronze", out, drink="tea")
for table in files:
    bronze.load(table, ["id", "item", "price"], Layout())
    bronze.check(table, at_least_one("id"))""",
        """%%sql
SET VARIABLE loud = upper(getvariable('drink'));
CREATE TABLE bronze.sold (id INTEGER, item VARCHAR);
CREATE VIEW bronze.total AS SELECT count(*) AS n FROM sold;
INSERT INTO bronze.sold (item, id) SELECT item, id FROM bronze.orders;
INSERT INTO bronze.sold BY NAME SELECT id FROM bronze.gifts;
UPDATE bronze.sold SET item = getvariable('loud') WHERE item = 'tea';
DELETE FROM bronze.sold WHERE item <> 'TEA'""",
        """bronze.check("total", changed_at_most(1, "sum(n)"))
bronze.check("sold", at_least_one("id"))
bronze.check("sold", unique("id"), when="SELECT count(*) > 0 FROM bronze.gifts")
bronze.publish()""",
    )
    source, to = shop.deliver("1,tea,1"), tmp_path / "to"
    (source / "tips.csv").write_text("id,item,price\n9,coin,1\n")
    shop.run("--source", source)
    shop.deliver("1,tea,1", "2,cake,2", "3,tea,3")
    (source / "tips.csv").rename(source / "gifts.csv")
    arguments = [shop.root, "--out", shop.out, "--source", source, "--to", to]
    on_spark(*arguments)
    assay("run", shop.root, "--out", tmp_path / "out", "--source", source)
    assert_same(tmp_path / "out", to)
    assert {"unique(id)", "optional file"} < {check["name"] for check in last_run(to)["checks"]}
    assert "unique(id)" not in {check["name"] for check in last_run(shop.out)["checks"]}
    shop.deliver(*(f"{n},tea,1" for n in range(5)))
    assert "was 3, is 6" in on_spark(*arguments, expect=1)


@pytest.mark.lengthy
def test_a_new_workbook_of_delimited_and_parquet_files(spark, tmp_path):
    def write(folder, count):
        folder.mkdir()
        rows = [
            f'{n};{n % 28 + 1:02}.03.2024;"{n}.234,5{n % 10} €";{n},{n % 7}25;{["yes", "no", "n/a"][n % 3]};'
            f"2024-03-31T0{n % 10}:30:00+02:00;{['Öl', ' tea'][n % 2]}"
            for n in range(1, count)
        ]
        lines = ["sale_id;Day;Price;Weight;Paid;At;Kind", *rows]
        (folder / "sales_1.csv").write_text("\n".join(lines[:20]) + "\n")
        (folder / "sales_2.csv").write_text("\n".join([lines[0], *lines[19:], "", "Source: invented"]) + "\n")
        duckdb.sql(
            "SELECT range AS visit_id, range % 9 + 1 AS sale_id, range / 4 AS hours, [range] AS tags,"
            f" TIMESTAMP '2024-01-01' + INTERVAL (range * 90) HOUR AS seen FROM range({count})"
        ).write_parquet(str(folder / "visits.parquet"))
        for day, held in enumerate((1, 2, 2), 1):  # names and amounts alone, and two equal days
            (folder / f"stock_2024-01-0{day}.csv").write_text(f"sku,qty\nA,{held}\nB,5\n")
        return folder

    book, out, to = tmp_path / "book", tmp_path / "out", tmp_path / "to"
    assay("new", book, "--source", write(tmp_path / "slice", 30))
    for reader in book.glob("notebooks/[45]0_*.ipynb"):  # Spark runs only those that build a layer
        reader.unlink()
    assay("run", book)
    on_spark(book, "--source", write(tmp_path / "all", 300), "--to", to)
    assay("run", book, "--out", out, "--source", tmp_path / "all")
    assert_same(out, to, places=6)


@pytest.mark.lengthy
def test_a_later_file_and_a_private_value_stop_it_and_inserted_values_are_duckdbs(spark, tmp_path):
    def deliver(month, code="007"):
        rows = "".join(f"{n},{n * month},{code}\n" for n in range(25))
        (data / f"stock_2024-0{month}.csv").write_text(f"product_id,held,code\n{rows}")

    book, data, to = tmp_path / "book", tmp_path / "data", tmp_path / "to"
    data.mkdir(), deliver(1), deliver(2)
    assay("new", book, "--source", data, "--last-file-wins", "--private", "code")
    for path in book.glob("notebooks/[345]0_*.ipynb"):
        path.unlink()
    write_notebook(
        book / "notebooks/30_gold.ipynb",
        "out = None",
        'import assay\nfrom assay.checks import row_count\ngold = assay.open_layer("gold", out)',
        "%%sql\nCREATE TABLE gold.t AS SELECT DISTINCT CAST(CAST(code AS INTEGER) AS TEXT) AS a"
        " FROM silver.stock; INSERT INTO gold.t VALUES (1), (2.50), (3.125)",
        'gold.check("t", row_count())\ngold.publish()',
    )
    assay("run", book, "-p", "max_rejected", 0.9)
    on_spark(book, "--source", data, "--to", to)
    texts = duckdb.sql(f"FROM {parquet(to / 'gold/t')} ORDER BY 1").fetchall()
    assert texts == [("1",), ("2.50",), ("3.125",), ("7",)]

    shutil.copytree(data, data := tmp_path / "all")
    deliver(2, "SW1A")
    said = on_spark(book, "--source", data, "--to", to, expect=2)
    assert "SW1A" not in said + (to / "run.json").read_text() + (to / "lineage.jsonl").read_text()
    assert "SW1A" in (book / "build/book/failing_rows/error.txt").read_text()
    deliver(3)
    assert "cannot tell which file is later" in on_spark(book, "--source", data, "--to", to, expect=1)


def test_a_second_table_is_found_anywhere_in_a_large_file(spark, tmp_path, monkeypatch):
    """The driver reads only a file's two ends, which are made small here."""
    monkeypatch.setattr("assay.spark.source_files.END", 1 << 10)
    book, source, to, many = tmp_path / "book", tmp_path / "data", tmp_path / "to", "Cy,Bern\n" * 150_000
    source.mkdir()
    (source / "t_1.csv").write_text("who,town\nAl,Rome\nBo,Oslo\n")
    assay("new", book, "--source", source)
    for reader in book.glob("notebooks/[2-5]0_*.ipynb"):
        reader.unlink()
    assay("run", book)
    for place, above, line in [
        (source, f"{many}\n", 150_003),
        (source, f"{many},\n", 150_003),
        (f"viewfs://test{source}", many[: 8 * 900], 902),
    ]:
        (source / "t_2.csv").write_text(f"who,town\n{above}Sign,Meaning\nA,Active\n{many}")
        printed = on_spark(book, "--source", place, "--to", to, expect=2)
        assert f"t_2.csv, line {line}: this looks like the start of a second table" in printed

    (source / "t_2.csv").write_text(
        f"who,town\n{many},\n\n"
    )  # blank rows at the end need no task of their own
    monkeypatch.setattr("assay.spark.loading.Loader._contents", None)
    on_spark(book, "--source", source, "--to", to)
    assay("run", book)
    assert_same(book / "build/book", to)
