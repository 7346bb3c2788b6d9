"""The ledger of files: copies, files that are gone, history, and forgetting."""

import gzip
import json
import shutil
from contextlib import nullcontext

import duckdb
import pytest

import assay
from assay import AssayError, CheckFailed
from assay.checks import row_count
from assay.record import published_records, seals
from assay.sources import Json, Layout, OneOf, forgetting
from assay.sources.csv import delimited
from support import write_notebook


def forget(inbox, *names):
    return forgetting.request(inbox.out, published_records(inbox.out)["bronze"], names)


@pytest.fixture
def two_days(inbox):
    inbox.deliver("day_1.csv", {1: 10, 2: 20, 3: 30})
    inbox.deliver("day_2.csv", {4: 40})
    return inbox


def test_each_build_says_what_became_of_each_file(two_days, capsys):
    inbox = two_days
    inbox.deliver("day_3.csv", {5: 50})
    inbox.bronze()
    inbox.deliver("day_2.csv", {4: 41, 6: 60})
    inbox.deliver("day_10.csv", {7: 70})
    (inbox.folder / "day_3.csv").rename(inbox.folder / "day_3 done.csv")
    (inbox.folder / "day_1 (1).csv.gz").write_bytes(gzip.compress((inbox.folder / "day_1.csv").read_bytes()))
    capsys.readouterr()
    inbox.bronze()

    assert capsys.readouterr().out.splitlines()[-5:-1] == [
        "New: day_10.csv (1 row).",
        "Changed: day_2.csv (2 rows, in the place of 1 row).",
        "Renamed: day_3 done.csv (1 row, was day_3.csv).",
        "Not read twice: day_1 (1).csv.gz (a copy of day_1.csv).",
    ]
    assert inbox.statuses()["day_1.csv"] == "unchanged"
    assert inbox.rows(columns="count(*), sum(amount::INT)") == [(7, 281)]


def test_a_file_that_is_gone_stops_the_run_until_its_rows_are_kept(two_days):
    two_days.bronze()
    before = two_days.rows()
    two_days.archive("day_2.csv")
    with pytest.raises(
        CheckFailed, match=r"(?s)day_2.csv \(1 row\).*history=True.*assay forget \S+ day_2.csv"
    ):
        two_days.bronze()
    two_days.bronze(history=True)
    assert two_days.rows() == before
    assert two_days.statuses() == {"day_1.csv": "unchanged", "day_2.csv": "kept"}
    with pytest.raises(CheckFailed, match="is still there"):  # nor may history be turned off in silence
        two_days.bronze(fetching={"parameters": {"year": 1}})


def test_history_can_be_turned_on_when_every_file_has_gone(two_days, tmp_path):
    two_days.bronze()
    two_days.archive()
    with pytest.raises(AssayError, match="Missing from"):
        two_days.fetch()
    write_notebook(
        tmp_path / "10_bronze.ipynb", "out = None", 'bronze.load("orders", names, how, history=True)'
    )
    two_days.bronze(history=True)
    assert len(two_days.rows()) == 4


def test_the_next_days_folder_loses_no_rows(two_days, tmp_path):
    two_days.bronze()
    (two_days.folder.with_name("next")).mkdir()
    two_days.folder = tmp_path / "next"
    two_days.deliver("day_3.csv", {5: 50})
    with pytest.raises(CheckFailed, match="2 files that bronze has read"):
        two_days.bronze()
    two_days.bronze(history=True)
    two_days.deliver("day_1.csv", {7: 70, 8: 80, 9: 90})
    with pytest.raises(CheckFailed, match="a file from another folder or URL, and lacks 3 of its 3 rows"):
        two_days.bronze(history=True)
    two_days.deliver("day_1.csv", {1: 10, 2: 20, 3: 31})
    two_days.bronze(history=True)
    assert two_days.rows(columns="count(*), sum(amount::INT)") == [(5, 151)]


@pytest.mark.parametrize("how", ["parameters", "one file is the whole", "invented before", "accepted"])
def test_where_other_files_are_expected_they_simply_take_over(inbox, how):
    fetching = {"files": {"orders": OneOf(["*.csv"])}} if how == "one file is the whole" else {}
    inbox.deliver("old.csv", {1: 10})
    if how == "invented before":
        (inbox.folder / ".invented.json").write_text("{}")
    inbox.bronze(fetching=fetching, history=how == "invented before")
    inbox.archive()
    inbox.deliver("new.csv", {2: 20})
    fetching |= {"parameters": {"year": 2}} if how == "parameters" else {}
    inbox.bronze(fetching=fetching, accept_changes=how == "accepted", history=how == "invented before")
    assert inbox.rows() == [("2", "20", "new.csv")]


def test_history_reads_only_new_files_and_a_file_replaces_its_own_rows(two_days, monkeypatch):
    inbox, read, load = two_days, [], delimited.load
    inbox.bronze(history=True, file_column=None)

    def watched_load(target, layout):
        read.extend(target.files)
        return load(target, layout)

    monkeypatch.setattr(delimited, "load", watched_load)
    inbox.archive("day_1.csv")
    inbox.deliver("day_3.csv", {5: 50})
    inbox.bronze(history=True)
    inbox.archive()
    inbox.deliver("day_1.csv", {1: 11, 2: 20})
    inbox.bronze(history=True)

    assert [file.name for file in read] == ["day_3.csv", "day_1.csv"]
    assert inbox.rows(columns="id, amount") == [("1", "11"), ("2", "20"), ("4", "40"), ("5", "50")]
    record = published_records(inbox.out)["bronze"]
    assert [(file["name"], file["rows"]) for file in record.loads["orders"]["files"]] == [
        ("day_1.csv", 2),
        ("day_2.csv", 1),
        ("day_3.csv", 1),
    ]
    assert list(record.columns) == ["orders"]
    inbox.silver()
    source = published_records(inbox.out)["silver"].source
    assert [file["name"] for file in source["files"]] == ["day_1.csv", "day_2.csv", "day_3.csv"]


def test_two_tables_keep_their_own_history_in_any_format(inbox):
    def build():
        inbox.fetch(files={"orders": "*.csv", "visits": "*.json"})
        bronze = assay.open_layer("bronze", inbox.out)
        for table, layout in (("orders", Layout()), ("visits", Json())):
            bronze.load(table, ["id", "amount"], layout, history=True)
            bronze.check(table, row_count(min_value=1))
        bronze.publish()

    inbox.deliver("day_1.csv", {1: 10})
    (inbox.folder / "day_1.json").write_text('[{"id": 1, "amount": 5}]')
    build()
    (inbox.folder / "day_1.csv.gz").write_bytes(gzip.compress((inbox.folder / "day_1.csv").read_bytes()))
    inbox.archive("day_1.csv", "day_1.json")
    (inbox.folder / "day_2.json").write_text('[{"id": 2, "amount": 6}]')
    build()
    assert inbox.rows() == [("1", "10", "day_1.csv.gz")]
    assert inbox.rows("bronze.visits") == [("1", "5", "day_1.json"), ("2", "6", "day_2.json")]
    assert inbox.statuses() == {"day_1.csv.gz": "unchanged", "day_1.json": "kept", "day_2.json": "new"}


def test_an_empty_inbox_is_a_quiet_day(two_days):
    with pytest.raises(AssayError, match="Missing from"):  # though not on the first day
        two_days.fetch(files={"orders": "*.tsv"})
    two_days.bronze(history=True)
    before, rows = published_records(two_days.out)["bronze"], two_days.rows()
    two_days.archive()
    two_days.bronze(history=True)
    after = published_records(two_days.out)["bronze"]
    assert (two_days.rows(), after.fingerprints) == (rows, before.fingerprints)
    assert after.source["date"] == before.source["date"]
    assert [check["status"] for check in after.checks] == ["pass"]


def test_held_rows_follow_a_new_or_renamed_column_and_lose_none(two_days):
    inbox = two_days
    inbox.bronze(history=True)
    inbox.archive()
    inbox.deliver("day_3.csv", {5: "50,web"}, header="id,total,shop")
    with pytest.raises(CheckFailed, match="4 rows of files that are gone would lose their values of amount"):
        inbox.bronze(history=True, columns=["id", "total", "shop"])
    inbox.bronze(history=True, columns=["id", "total", "shop"], aliases={"amount": "total"})
    assert inbox.rows()[-2:] == [("4", "40", None, "day_2.csv"), ("5", "50", "web", "day_3.csv")]


def test_history_is_not_edited_dropped_or_replaced_by_invented_rows(two_days):
    inbox = two_days
    inbox.bronze(history=True)
    bronze = inbox.draft(history=True)
    bronze.execute("DELETE FROM bronze.orders WHERE id = '1'")
    with pytest.raises(AssayError, match="Make that change in silver"):
        bronze.publish()
    bronze.execute("DROP TABLE bronze.orders; CREATE TABLE bronze.other AS SELECT 1 AS id")
    bronze.check("other", row_count(min_value=1))
    with pytest.raises(CheckFailed, match="no cell loads the table any more"):
        bronze.publish()
    (inbox.folder / ".invented.json").write_text("{}")
    with pytest.raises(CheckFailed, match="the sample would replace them"):
        inbox.bronze(history=True)
    assert len(inbox.rows()) == 4


def test_loading_twice_or_after_a_broken_file_keeps_the_held_rows_once(two_days):
    inbox = two_days
    inbox.bronze(history=True)
    inbox.archive()
    inbox.deliver("day_3.csv", {5: 50})
    bronze = inbox.draft(history=True)
    with pytest.raises(AssayError, match="price"):
        bronze.load("orders", ["id", "price"], Layout(), history=True)
    for _ in range(2):  # the second time, after publishing
        bronze.load("orders", ["id", "amount"], Layout(), history=True)
        bronze.publish()
    assert inbox.rows(columns="id") == [("1",), ("2",), ("3",), ("4",), ("5",)]


@pytest.mark.slow
@pytest.mark.parametrize("history", [False, True])
def test_forgetting_takes_the_rows_out_though_every_table_halves(two_days, history):
    inbox = two_days
    shutil.copy(inbox.folder / "day_1.csv", inbox.folder / "day_1 (1).csv")
    inbox.bronze(history=history)
    inbox.silver()
    with pytest.raises(AssayError, match=r"no file 'day_11.csv'.*day_1.csv"):
        forget(inbox, "day_2.csv", "day_11.csv")
    assert [entry["name"] for entry in forget(inbox, "in box/day_1.csv")] == ["day_1.csv", "day_1 (1).csv"]
    inbox.archive("day_1 (1).csv")
    for _ in range(2):  # it stays forgotten while it lies in the folder
        inbox.bronze(history=history)
        inbox.silver()
        assert inbox.rows("silver.orders") == [(4, 40)]
    assert not (inbox.out / forgetting.FILE).exists()
    inbox.deliver("day_1.csv", {1: 10, 2: 20, 3: 30})
    inbox.bronze(history=history)
    assert inbox.statuses() == {"day_1.csv": "new", "day_2.csv": "unchanged"}


@pytest.mark.slow
@pytest.mark.parametrize("history", [False, True])
def test_a_series_that_returns_to_an_earlier_state_ends_in_it(inbox, history):
    for name, amount in [("s_1.csv", 1), ("s_2.csv", 2), ("s_10.csv", 1), ("s_2 (1).csv", 2)]:
        inbox.deliver(name, {7: amount})
        inbox.bronze(history=history)
        if history:
            inbox.archive()
    inbox.silver()
    assert inbox.rows("silver.orders") == [(7, 1)]
    assert len(inbox.rows()) == 2


def test_a_forgotten_file_that_is_left_lying_comes_back_only_when_it_is_delivered_again(inbox):
    for day in (1, 2):
        inbox.deliver(f"day_{day}.csv", {day: 10})
    inbox.bronze(history=True)
    forget(inbox, "day_2.csv")
    for mode in (0o600, 0o644):
        (inbox.folder / "day_2.csv").chmod(mode)
        inbox.bronze(history=True)
        assert inbox.rows(columns="id") == [("1",)]
    inbox.deliver("day_2.csv", {2: 10})
    inbox.bronze(history=True)
    assert inbox.rows(columns="id") == [("1",), ("2",)]


def test_a_pattern_forgets_only_what_it_matches_whole(two_days):
    two_days.bronze()
    with pytest.raises(AssayError, match="holds no file"):
        forget(two_days, "2023/*.csv")
    assert [entry["name"] for entry in forget(two_days, "DAY_[2-9].*")] == ["day_2.csv"]


def test_sql_that_ranks_files_by_the_alphabet_is_stopped_only_where_that_is_wrong(inbox):
    inbox.deliver("orders_2.csv", {1: 10})
    inbox.deliver("orders_10.csv", {2: 20})
    inbox.bronze()
    inbox.silver(place="raw.file")
    inbox.deliver("orders_10.csv", {1: 11, 2: 20})
    inbox.bronze()
    with pytest.raises(CheckFailed, match=r"(?s)earlier file would win for 1 key.*list_position"):
        inbox.silver(place="raw.file")
    inbox.silver()
    assert inbox.rows("silver.orders") == [(1, 11), (2, 20)]


def test_a_bronze_from_before_the_ledger_is_protected_too(two_days):
    two_days.bronze()
    shutil.copy(two_days.out / "bronze.duckdb", edited := two_days.out / "edited")
    with duckdb.connect(edited) as con:
        con.execute("UPDATE _assay.record SET value = ? WHERE field = 'ledger'", [json.dumps([])])
    edited.replace(two_days.out / "bronze.duckdb")
    (two_days.out / seals.FILE).unlink()
    two_days.archive("day_2.csv")
    with pytest.raises(CheckFailed, match="day_2.csv"):
        two_days.bronze()
    two_days.bronze(history=True)
    assert two_days.statuses() == {"day_1.csv": "unchanged", "day_2.csv": "kept"}
    assert len(two_days.rows()) == 4


def test_rows_that_another_program_wrote_never_pass_for_a_files(two_days):
    def edit():
        copy = shutil.copy(two_days.out / "bronze.duckdb", two_days.out / "copy.duckdb")
        with duckdb.connect(copy) as con:
            con.execute("UPDATE orders SET amount = '999'")
        copy.replace(two_days.out / "bronze.duckdb")

    two_days.bronze(history=True)
    before = two_days.rows()
    edit()
    two_days.bronze(history=True)
    assert two_days.rows() == before

    edit()
    two_days.archive("day_2.csv")
    with pytest.raises(CheckFailed, match="(?s)another program has written.*--accept-changes"):
        two_days.bronze(history=True)


def test_a_kill_just_before_the_rename_does_not_make_the_layer_look_edited(two_days, monkeypatch):
    def killed(*given):
        seals.note_seal(*given)
        raise KeyboardInterrupt

    two_days.bronze(history=True)
    before = two_days.rows()
    two_days.archive("day_2.csv")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("assay.layer.drafts.draft.note_seal", killed)
        two_days.bronze(history=True)
    two_days.bronze(history=True)
    assert two_days.rows() == before


def test_a_file_that_is_put_back_gives_the_column_that_was_added_while_it_was_away(inbox):
    wide = {"rows": {1: "10,web"}, "header": "id,amount,channel"}
    inbox.deliver("orders_1.csv", **wide)
    inbox.bronze(history=True)
    inbox.archive()
    inbox.bronze(columns=("id", "amount", "channel"), history=True)
    inbox.deliver("orders_1.csv", **wide)
    inbox.bronze(columns=("id", "amount", "channel"), history=True)
    assert inbox.rows(columns="id, channel") == [("1", "web")]


def test_next_months_export_under_the_same_name_is_no_correction(inbox):
    for amount in (10, 1000):
        inbox.deliver("orders.csv", dict.fromkeys(range(20), amount))
        inbox.bronze(history=True)
    inbox.deliver("orders.csv", dict.fromkeys(range(20, 40), 10))
    with pytest.raises(CheckFailed, match="the name of an earlier file, and lacks 20 of its 20 rows"):
        inbox.bronze(history=True)


def test_one_that_restates_every_amount_under_a_key_of_two_columns_is(inbox):
    for amount in (10, 100):
        lines = (f"shop {n % 5},{n // 5},{amount + n}\n" for n in range(20))
        (inbox.folder / "orders.csv").write_text("shop,month,amount\n" + "".join(lines))
        inbox.bronze(columns=("shop", "month", "amount"), history=True)
    assert inbox.rows(columns="min(amount), count(*)") == [("100", 20)]


@pytest.mark.parametrize(
    ("column", "first", "second", "is_correction"),
    [
        ("day", "2024-01-01", "2024-02-01", False),
        ("Month", "Jan", "Feb", False),
        ("day", "2024-01-01", "01/01/2024", True),
        ("export_date", "2024-01-01", "2024-02-01", True),
    ],
)
def test_the_same_ids_in_another_period_are_no_correction(inbox, column, first, second, is_correction):
    def load(value):
        lines = (f"shop {n % 5},item {n // 5},{value}\n" for n in range(20))
        (inbox.folder / "orders.csv").write_text(f"shop,product,{column}\n" + "".join(lines))
        inbox.bronze(columns=("shop", "product", column), history=True)

    load(first)
    with nullcontext() if is_correction else pytest.raises(CheckFailed, match="name of an earlier file"):
        load(second)
    assert inbox.rows(columns=f"DISTINCT {column}") == [(second if is_correction else first,)]


def test_next_months_is_none_even_if_its_first_column_repeats(inbox):
    def deliver(first, amount):
        lines = (f"North,{first + n},{amount + n % 3}\n" for n in range(20))
        (inbox.folder / "orders.csv").write_text("shop,id,amount\n" + "".join(lines))
        inbox.bronze(columns=("shop", "id", "amount"), history=True)

    deliver(first=0, amount=10)
    deliver(first=0, amount=1000)
    with pytest.raises(CheckFailed, match="lacks 20 of its 20 rows"):
        deliver(first=20, amount=1000)
