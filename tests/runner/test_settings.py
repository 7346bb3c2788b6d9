"""What an output folder remembers, and what is kept out of it."""

import shutil

import pytest

from assay import AssayError
from assay.core.workbook import BUNDLED, Workbook
from assay.runner.parameters import resolve
from assay.runner.redaction import redactor
from assay.sources.settings import Settings
from support import LOAD, Shop, assay, query, write_notebook


@pytest.fixture
def workbook(shop):
    write_notebook(
        shop.notebooks / "30_gold.ipynb",
        "tag = 'a'\nobjects: bool = True\nyear = 2020\nsince = None\nshops = ['a']\nyears = (1,)\nrates = {}",
    )
    return Workbook.at(shop.root)


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("tag", "007", "007"),
        ("objects", "False", False),
        ("year", "2021", 2021),
        ("max_rejected", "10%", 0.1),
        ("since", "2020-01-01", "2020-01-01"),
        ("since", "3", 3),
        ("since", "false", False),
        ("since", "1,000", "1,000"),
        ("since", "{2, 1}", [1, 2]),
        ("shops", "north", ["north"]),
        ("shops", "007, 8", ["007", "8"]),
        ("shops", "[north, south]", ["north", "south"]),
        ("shops", "['a, b']", ["a, b"]),
        ("shops", "[1.10, 2]", ["1.10", "2"]),
        ("shops", "(2022, 2023)", ["2022", "2023"]),
        ("shops", "(none),north,(not set)", ["(none)", "north", "(not set)"]),
        ("shops", "(none)", ["(none)"]),
        ("shops", " [north, south] ", ["north", "south"]),
        ("shops", "", []),
        ("years", "(2020)", [2020]),
        ("years", "2020,2021", [2020, 2021]),
        ("years", "(2020, 2021)", [2020, 2021]),
        ("rates", '{"a": true}', {"a": True}),
    ],
)
def test_a_parameter_takes_the_type_of_its_default(shop, workbook, name, text, value):
    (got,) = resolve(workbook, shop.out, None, [(name, text)]).parameters.values()
    assert (got, type(got)) == (value, type(value))


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [("rates", "{1: 2}", "must be text"), ("rates", "a=1", "takes a dict"), ("years", "1,x", "whole number")],
)
def test_a_value_that_would_arrive_as_something_else_is_refused(shop, workbook, name, text, said):
    with pytest.raises(AssayError, match=said):
        resolve(workbook, shop.out, None, [(name, text)])


def test_an_output_folder_is_not_taken_for_the_workbook_of_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("subway", "other"):
        (tmp_path / name / "notebooks").mkdir(parents=True)
        write_notebook(tmp_path / name / "notebooks" / "10_bronze.ipynb", "out = None")
        (tmp_path / name / "run.json").write_text("{}")
    assert Workbook.find("subway").folder == BUNDLED / "notebooks" / "subway"
    with pytest.raises(AssayError, match="other is an output folder"):
        Workbook.find("other")


def test_parameters_stay_with_their_source(shop, workbook):
    assert resolve(workbook, shop.out, None, []) == Settings("sample", {})
    Settings(str(shop.data), {"year": 1999, "gone": 1}).remember(shop.out, shop.root)

    assert resolve(workbook, shop.out, None, [("tag", "b")]) == Settings(
        str(shop.data), {"year": 1999, "tag": "b"}
    )
    assert resolve(workbook, shop.out, f"{shop.data}/", []).parameters == {"year": 1999}
    assert resolve(workbook, shop.out, "sample", []) == Settings("sample", {})


def test_a_copy_of_a_project_reads_the_data_that_was_copied_with_it(tmp_path):
    shop = Shop(tmp_path / "first")
    shop.run("--source", shop.deliver("1,tea,2"))
    alone = shutil.copytree(shop.root, tmp_path / "alone" / "shop")
    both = shutil.copytree(tmp_path / "first", tmp_path / "second")
    (both / shop.data.name / "orders.csv").write_text("id,item,price\n1,jam,3\n")
    for root, item in ((both / shop.root.name, "jam"), (alone, "tea")):
        assay("run", root, "--out", root / shop.out.name, cwd=root)
        assert query(root / shop.out.name, "SELECT item FROM silver.orders") == [(item,)]


def test_bronze_alone_does_not_read_the_originals_files_in_a_copy(tmp_path):
    shop = Shop(tmp_path / "first")
    shop.run("--source", shop.deliver("1,tea,2"))
    root = shutil.copytree(tmp_path / "first", tmp_path / "second") / shop.root.name
    write_notebook(root / "notebooks" / "10_bronze.ipynb", "out = None", LOAD)
    said = assay("run", root, "--out", root / shop.out.name, "--only", "10_bronze", cwd=root, expect=2)
    assert "moved or copied after its files were fetched" in said


def test_so_does_a_copy_in_which_no_run_has_passed(tmp_path):
    shop = Shop(tmp_path / "first")
    shop.run("--source", shop.deliver("1,tea,2"))
    (shop.out / "settings.json").unlink()
    both = shutil.copytree(tmp_path / "first", tmp_path / "second")
    (both / shop.data.name / "orders.csv").write_text("id,item,price\n1,jam,3\n")
    root = both / shop.root.name
    assert "replaces" not in assay("run", root, "--out", root / shop.out.name, cwd=root)
    assert query(root / shop.out.name, "SELECT item FROM silver.orders") == [("jam",)]


def test_credentials_are_neither_remembered_nor_shared(shop, workbook):
    url = "https://ann:hunter2@data.example/imdb?token=hunter3"
    Settings(url).remember(shop.out, shop.root)

    assert "hunter" not in (shop.out / "settings.json").read_text()
    assert redactor(workbook, shop.out, url)({"cell": [f"source = '{url}'"]}) == {
        "cell": ["source = 'https://data.example/imdb'"]
    }


def test_only_whole_paths_are_redacted(shop, workbook):
    redact = redactor(workbook, shop.out, "/data")
    text = f"{shop.out}/run.json /data/x.tsv /database https://example.org/data/x"
    assert redact(text) == "[out]/run.json [source]/x.tsv /database https://example.org/data/x"


def test_parameters_keep_their_paths_and_tokens_too(shop, workbook):
    given = ["/srv/clients/acme/rates.csv", "https://feed.example/x?token=hunter2", 3]
    assert redactor(workbook, shop.out, "sample", *given)(given) == [
        "[folder]/rates.csv",
        "https://feed.example/x",
        3,
    ]


def test_a_damaged_file_is_named(shop, workbook):
    shop.out.mkdir()
    (shop.out / "settings.json").touch()
    with pytest.raises(AssayError, match="settings.json is damaged. Delete it"):
        resolve(workbook, shop.out, None, [])


@pytest.mark.parametrize(
    "arguments", [("run", "--junit", "s3://b/checks.xml"), ("share", "explore", "--to", "s3://b/page.html")]
)
def test_a_url_is_no_place_to_write_to(tmp_path, arguments):
    assert "not to s3://" in assay(*arguments, cwd=tmp_path, expect=2)
    assert not [*tmp_path.iterdir()]
