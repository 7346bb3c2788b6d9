"""Tables of versions."""

import random
from datetime import UTC, date, datetime

import pytest

import assay
from assay import AssayError, CheckFailed
from assay.checks import row_count
from support import query


def day(number):
    return datetime(2024, 1, number)


def taken(out, rows, columns="id, city", keep=False, **options):
    """A draft with the snapshot. Any layer may have one, and bronze needs no other."""
    layer = assay.open_layer("bronze", out, keep=keep)
    if keep:
        layer.merge_or_rebuild(rows=rows)
    layer.execute(f"CREATE OR REPLACE TEMP VIEW customers AS FROM (VALUES {rows}) AS _({columns})")
    layer.snapshot("history", "customers", **{"key": "id", **options})
    return layer


def versions(out, columns="*"):
    return query(out, f"SELECT {columns} FROM bronze.history ORDER BY id, valid_from")


@pytest.fixture
def out(inbox):
    return inbox.out


@pytest.mark.parametrize("keep", [False, True], ids=["from nothing", "kept and rebuilt"])
def test_changes_deletions_and_returns_each_make_a_version(out, keep):
    taken(out, "(1, 'Leeds'), (2, 'York'), (3, NULL)", keep=keep, at="2024-01-01").publish()
    taken(out, "(1, 'Hull'), (3, NULL)", keep=keep, at=date(2024, 1, 2)).publish()
    taken(out, "(1, 'Hull'), (2, 'York'), (3, 'Bath')", keep=keep, at="2024-01-03T01:00+01:00").publish()
    assert versions(out) == [
        (1, "Leeds", day(1), day(2)),
        (1, "Hull", day(2), None),
        (2, "York", day(1), day(2)),
        (2, "York", day(3), None),
        (3, None, day(1), day(3)),
        (3, "Bath", day(3), None),
    ]


def test_running_it_again_or_on_a_draft_that_is_then_edited_leaves_no_version(out):
    before = datetime.now(UTC).replace(tzinfo=None)
    taken(out, "(1, 'Leeds')").publish()
    first = versions(out)
    taken(out, "(1, 'a slip')")
    layer = taken(out, "(1, 'Leeds')")
    layer.publish()
    layer.snapshot("history", "customers", key="id")
    layer.publish()
    assert versions(out) == first
    assert before <= first[0][2] <= datetime.now(UTC).replace(tzinfo=None)


def test_columns_may_come_go_and_widen(out):
    taken(out, "(1, 'Leeds', 5), (2, 'York', 6)", "id, city, size", at=day(1)).publish()
    taken(out, "(1, 5.0, NULL), (2, 6.0, 'gold')", "id, size, tier", at=day(2)).publish()
    assert versions(out, "id, city, size, tier, valid_to") == [
        (1, "Leeds", 5, None, None),
        (2, "York", 6, None, day(2)),
        (2, None, 6, "gold", None),
    ]


def test_only_tracked_columns_begin_a_version(out):
    for number, rows in enumerate(["(1, 'Leeds', 1)", "(1, 'Leeds', 2)", "(1, 'Hull', 3)"], 1):
        taken(out, rows, "id, city, visits", track="CITY", at=day(number)).publish()
    assert versions(out) == [(1, "Leeds", 1, day(1), day(3)), (1, "Hull", 3, day(3), None)]


def test_a_column_can_date_the_versions(out):
    for rows in (
        "(1, 'Leeds', DATE '2024-01-01')",
        "(1, 'Hull', DATE '2024-01-05')",
        "(1, 'Leeds', DATE '2024-01-01')",
    ):
        taken(out, rows, "id, city, updated", at="updated").publish()
    leeds, hull, back = versions(out, "city, valid_from, valid_to")
    assert (leeds, hull[:2], back) == (("Leeds", day(1), day(5)), ("Hull", day(5)), ("Leeds", hull[2], None))


def test_a_deletion_is_then_dated_by_the_newest_row(out):
    for rows in ("(1, '2024-01-01'), (2, '2024-01-02')", "(2, '2024-01-02'), (3, '2024-01-04')"):
        taken(out, rows, "id, updated", at="updated").publish()
    assert versions(out, "id, valid_to") == [(1, day(4)), (2, None), (3, None)]


def test_a_correction_at_the_same_time_replaces_and_an_earlier_time_is_refused(out):
    for rows, number in [("(1, 'Leeds')", 1), ("(1, 'Hul')", 5), ("(1, 'Hull')", 5)]:
        taken(out, rows, at=day(number)).publish()
    assert versions(out) == [(1, "Leeds", day(1), day(5)), (1, "Hull", day(5), None)]
    with pytest.raises(AssayError, match="only goes forward"):
        taken(out, "(1, 'York')", at=day(3))


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ("(1, 'Leeds'), (1, 'Leeds')", {}, "1 key with several rows"),
        ("(NULL, 'Leeds')", {}, "every version has a key"),
        ("(1, 'Leeds')", {"key": "idd"}, "no column 'idd'"),
        ("(1, 'Leeds')", {"key": []}, "needs a key"),
        ("(1, 'Leeds')", {"at": "yesterday"}, "at is a date or a time"),
        ("(1, 'Leeds')", {"columns": "id, valid_to"}, "column valid_to of its own"),
    ],
)
def test_a_source_that_cannot_be_followed_is_refused(out, rows, options, message):
    with pytest.raises((AssayError, CheckFailed), match=message):
        taken(out, rows, **options)


@pytest.mark.parametrize(
    ("edit", "check"),
    [
        ("valid_to = NULL", "one current version"),
        ("valid_to = valid_to + INTERVAL 1 DAY", "no versions overlap"),
    ],
)
def test_its_checks_stand_against_a_later_edit(out, edit, check):
    taken(out, "(1, 'Leeds')", at=day(1)).publish()
    layer = taken(out, "(1, 'Hull')", at=day(2))
    layer.execute(f"UPDATE bronze.history SET {edit}")
    with pytest.raises(CheckFailed, match=check):
        layer.publish()


def test_its_versions_are_not_dropped_with_its_cell(out):
    taken(out, "(1, 'Leeds')").publish()
    layer = assay.open_layer("bronze", out, other="parameters")
    layer.execute("CREATE TABLE bronze.history AS SELECT 1 AS id")
    layer.check("history", row_count(min_value=1))
    with pytest.raises(CheckFailed, match="no cell takes the snapshot"):
        layer.publish()


def test_the_table_gives_back_each_days_rows(out):
    chance, days = random.Random(15), {}
    for number in range(1, 7):
        days[number] = [(key, chance.choice("ab")) for key in range(8) if chance.random() < 0.7]
        taken(out, ", ".join(map(str, days[number])), at=day(number)).publish()
    for number, rows in days.items():
        is_valid = f"valid_from <= '{day(number)}' AND '{day(number)}' < coalesce(valid_to, 'infinity')"
        assert query(out, f"SELECT id, city FROM bronze.history WHERE {is_valid} ORDER BY id") == rows


@pytest.mark.parametrize("types", [("DECIMAL(18, 2)", "FLOAT"), ("FLOAT", "DECIMAL(18, 2)")])
def test_a_change_of_type_that_would_round_a_value_is_refused(tmp_path, monkeypatch, types):
    monkeypatch.chdir(tmp_path)
    taken(tmp_path, f"(1, 1234567.89::{types[0]})", "id, price").publish()
    with pytest.raises(
        AssayError, match="history.price would become FLOAT, which changes 1 value of type DEC"
    ):
        taken(tmp_path, f"(1, 1234567.89::{types[1]})", "id, price")


def test_a_row_that_changes_under_its_own_old_time_or_has_none_loses_no_version(out):
    for rows in ("(1, 'Leeds', DATE '2024-01-01')", "(1, 'York', DATE '2024-01-01'), (2, 'Bath', NULL)"):
        taken(out, rows, "id, city, day", at="day").publish()
    assert versions(out, "city, valid_from > '2024-01-01', valid_to IS NULL") == [
        ("Leeds", False, False),
        ("York", True, True),
        ("Bath", True, True),
    ]


def test_other_columns_are_no_correction_of_a_version(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for column, value in (("city", "Leeds"), ("country", "UK"), ("country", "GB")):
        taken(tmp_path, f"(1, '{value}', DATE '2024-01-01')", f"id, {column}, day", at="day").publish()
    assert versions(tmp_path, "city, country") == [("Leeds", None), (None, "UK"), (None, "GB")]
