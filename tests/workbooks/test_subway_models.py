"""The subway's tricky models, each on a few invented rows."""

from datetime import date, datetime, timedelta
from functools import partial

import pytest

from assay.testing import run_model

subway = partial(run_model, "subway")
SATURDAY = datetime(2024, 2, 3)
READING = ["turnstile_id", "recorded_at", "entries", "exits", "description", "station", "lines", "division"]
ROW = {
    "C/A": "Z001",
    "UNIT": "R901",
    "SCP": "00-00-00",
    "STATION": "QUINCE ST",
    "LINENAME": "CE",
    "DIVISION": "IND",
    "DATE": "02/03/2024",
    "TIME": "16:00:00",
    "DESC": "REGULAR",
    "ENTRIES": "0000001200",
    "EXITS": "0000000800",
    "file": "a.txt",
}


def values(model, given, *columns, **options):
    return [tuple(row.values()) for row in subway(model, given, columns=columns, **options)]


def bronze(*changes):
    return {"bronze.reading": [ROW | change for change in changes]}


def series(counters, hours=None, name="T", **more):
    """Readings of one turnstile, four hours apart unless `hours` since Saturday's midnight are given."""
    place = {"turnstile_id": name, "unit": "R901", "station": "QUINCE ST", "lines": "CE", "division": "IND"}
    return [
        place | {"recorded_at": SATURDAY + timedelta(hours=hour), "entries": counter, "exits": 0} | more
        for counter, hour in zip(counters, hours or range(0, 4 * len(counters), 4), strict=True)
    ]


def file(name, number, first, last):
    first_day, last_day = ((SATURDAY + timedelta(days)).date() for days in (first, last))
    return {"file": name, "file_number": number, "first_day": first_day, "last_day": last_day}


def test_every_spelling_gives_the_same_reading():
    spellings = [
        {},
        {name: f" {value.lower()}  " for name, value in ROW.items() if name != "file"},
        {"DATE": "2024-02-03", "TIME": "16:00", "ENTRIES": "1200.0"},
        {"DATE": "2024-02-03T00:00:00.000", "TIME": "16:00:00.000", "ENTRIES": "1,200"},
        {"DATE": "2/3/2024 12:00:00 AM", "TIME": "4:00:00 PM"},
    ]
    [reading] = set(values("staged_reading", bronze(*spellings), *READING, "row_fault"))
    turnstile, place = "Z001 R901 00-00-00", ("QUINCE ST", "CE", "IND")
    assert reading == (turnstile, datetime(2024, 2, 3, 16), 1200, 800, "REGULAR", *place, None)


def test_a_bad_key_costs_the_row_and_a_bad_counter_the_value():
    given = bronze(
        *({"TIME": f"{hour}:00"} for hour in range(11)),
        {"SCP": " "},
        {"SCP": "01/03/2001"},
        {"DATE": "2/3/24"},
        {"DATE": "02/03/2042"},
        {"TIME": "25:00:00"},
        {"ENTRIES": "1.23E+09"},
    )
    assert values("silver.quarantine", given, "action", "reason") == [
        ("dropped", "dated far from the rest of its file"),
        ("dropped", "malformed SCP"),
        ("dropped", "no turnstile"),
        ("dropped", "not a month-first or ISO date"),
        ("dropped", "not a time of day"),
        ("nulled", "not a valid whole number"),
    ]


def test_dates_are_day_first_only_if_they_read_better_so():
    files = {
        "early, day first": [f"{day:02}/02/2024" for day in range(3, 10)],
        "late, day first": [f"{day}/02/2024" for day in range(17, 24)],
        "month first": [f"02/{day:02}/2024" for day in range(3, 10)],
        "month first, one slip": ["13/02/2024", *(f"02/{day:02}/2024" for day in range(3, 10))],
        "iso": [f"2024-02-{day:02}" for day in range(3, 10)],
    }
    given = bronze(*({"file": name, "DATE": day} for name, days in files.items() for day in days))
    scores = values("date_spelling", given, "file", "as_stated", "day_first")
    assert [name for name, stated, swapped in scores if swapped > stated] == list(files)[:2]


def test_the_regular_row_wins_and_then_the_file_with_later_dates():
    given = bronze(
        {"TIME": "04:00", "ENTRIES": "1", "file": "z_old"},
        {"TIME": "04:00", "ENTRIES": "2", "DESC": "RECOVR AUD", "file": "a_new"},
        {"TIME": "08:00", "ENTRIES": "3", "file": "z_old"},
        {"TIME": "08:00", "ENTRIES": "4", "file": "a_new"},
        {"TIME": "12:00", "ENTRIES": "5", "file": "z_old"},
        {"TIME": "12:00", "ENTRIES": "5", "STATION": "RENAMED", "file": "a_new"},
        {"DATE": "02/04/2024", "ENTRIES": "6", "DESC": "RECOVR AUD", "file": "a_new"},
    )
    assert values("silver.reading", given, "entries") == [(1,), (4,), (5,), (6,)]
    assert values("silver.quarantine", given, "reason") == [("exact duplicate",), *[("repeated key",)] * 2]
    assert values("silver.file", given, "file", "file_number", "repeated_rows") == [
        ("a_new", 2, 1),
        ("z_old", 1, 2),
    ]


B = 1_000_000
FAULTS = {
    "sound": ([B, B + 10, B + 10], [(None, 10), (None, 0)]),
    "backward": ([B, B - 10, B - 30, B - 60], [("backward", 10), ("backward", 20), ("backward", 30)]),
    "two falls are no trend": ([B, B - 10, B - 30], [("dip", None), ("dip", None)]),
    "reset": ([B, 7, 27], [("reset", None), (None, 20)]),
    "reset of a young counter": ([3000, 7, 27], [("reset", None), (None, 20)]),
    "reset of a backward counter": ([4000, 3990, 3980, 3970, 5], [*[("backward", 10)] * 3, ("reset", None)]),
    "jumps": ([B, 2000 * B, 2000 * B + 5, B], [("jump", None), (None, 5), ("jump", None)]),
    "at the limit": ([B, B + 6000, B + 12001], [(None, 6000), ("jump", None)]),
    "small dip": ([B, B + 50, B + 49, B + 99], [(None, 50), ("dip", None), (None, 50)]),
    "one reading too low": ([B, B - 900, B + 20], [("dip", None), ("blip", None)]),
    "one reading too high": ([B, B + 900, B + 20], [("blip", None), ("dip", None)]),
    "unread": ([B, None, B + 20, B + 25], [("unread", None), ("unread", None), (None, 5)]),
}


@pytest.fixture(scope="module")
def judged():
    """All cases at once, first on the entry counter and then on the exit counter."""
    rows = [row for name, (counters, _) in FAULTS.items() for row in series(counters, name=name)]
    rows += [
        row | {"turnstile_id": f"exit: {row['turnstile_id']}", "entries": 0, "exits": row["entries"]}
        for row in rows
    ]
    return subway("gold.turnstile_interval", {"silver.reading": rows})


@pytest.mark.parametrize("case", FAULTS)
def test_each_fault_has_its_rule(judged, case):
    entries = [(row["entry_fault"], row["entries"]) for row in judged if row["turnstile_id"] == case]
    exits = [(row["exit_fault"], row["exits"]) for row in judged if row["turnstile_id"] == f"exit: {case}"]
    assert entries == exits == FAULTS[case][1]


def test_the_limit_is_a_parameter_and_a_short_interval_gets_a_whole_hour():
    given = {"silver.reading": series([B, B + 100, B + 201], hours=[0, 0.1, 0.2])}
    found = values("gold.turnstile_interval", given, "ended_at", "entries", parameters={"max_per_hour": 100})
    assert [entries for _, entries in found] == [100, None]


def test_midnight_splits_an_interval_and_loses_nobody():
    given = {"silver.reading": series([B, B + 101], hours=[21, 25])}
    assert values("gold.station_day", given, "day", "entries", "coverage") == [
        (date(2024, 2, 3), 76, 0.125),
        (date(2024, 2, 4), 25, 0.0417),
    ]


def test_a_gap_is_placed_on_no_day_and_is_not_forgotten():
    given = {"silver.reading": series([B, B + 10, B + 5010, B + 5030], hours=[0, 12, 60, 66])}
    assert values("gold.station_day", given, "day", "entries", "coverage") == [
        (date(2024, 2, 3), 10, 0.5),
        (date(2024, 2, 4), None, 0),
        (date(2024, 2, 5), 20, 0.25),
    ]
    assert values("gold.turnstile_health", given, "condition", "entries", "unplaced_entries") == [
        ("gap", 30, 5000)
    ]


def test_a_silent_turnstile_lowers_coverage_for_four_weeks():
    hours = range(0, 24 * 31 + 1, 12)
    given = {"silver.reading": series([B] * len(hours), hours) + series([B], name="gone")}
    coverage = [share for _, share in values("gold.station_day", given, "day", "coverage")]
    assert coverage[:31] == [0.5] * 29 + [1, 1]


def test_a_station_is_a_name_and_a_set_of_lines():
    places = [
        ("LANTERN SQ", "LNQ45", "BMT", "R1"),
        ("LANTERN SQ", "45LNQ", "IRT", "R2"),
        ("LANTERN SQ", "45LN", "IRT", "R2"),  # an old list of lines, at the same remote unit
        ("QUINCE ST", "1", "IRT", "R3"),
        ("QUINCE ST", "CE", "IND", "R4"),
        ("QUINCE ST", "1", "PTH", "R5"),
    ]
    rows = [
        row
        for n, (station, lines, division, unit) in enumerate(places)
        for row in series([B], name=f"T{n}", station=station, lines=lines, division=division, unit=unit)
    ]
    rows += series([B], hours=[-4], name="T4", station="OLD NAME", unit="R4")
    assert values("gold.station", {"silver.reading": rows}, "station_id", "division", "turnstiles") == [
        ("LANTERN SQ (45LNQ)", "IRT", 3),
        ("QUINCE ST (1)", "IRT", 1),
        ("QUINCE ST (CE)", "IND", 1),
        ("QUINCE ST (PATH)", "PTH", 1),
    ]


def test_a_weekly_file_owes_its_week_and_a_longer_one_its_span():
    files = [
        file("long", 1, -30, -2),
        file("no Friday", 2, 0, 5),
        file("no Saturday", 3, 1, 6),
        file("overlapping", 4, -1, 7),
    ]
    due = values("file_due", {"silver.file": files}, "file", "due_from", "due_until")
    assert [[(day - SATURDAY.date()).days for day in days] for _, *days in due] == [
        [-30, -2],
        [0, 6],
        [0, 6],
        [-1, 7],
    ]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ([file("z", 1, 0, 6), file("a", 2, 7, 13)], [("a", True, 2, 1, 0.5), ("z", False, 1, None, None)]),
        ([file("year", 1, 0, 13)], [("year", True, 2, 1, 0.5)]),
    ],
    ids=["two weekly files", "one long file"],
)
def test_the_last_week_is_compared_with_earlier_ones(files, expected):
    hours = range(0, 24 * 14 + 1, 12)
    passed = [100 * min(n, 14) + 150 * max(n - 14, 0) for n in range(len(hours))]
    reset_at_the_end = [B] * 27 + [0, 0]
    rows = [
        *series([B - n for n in passed], hours, name="always backward"),
        *series(reset_at_the_end, hours, name="newly reset"),
        *(row for t in range(8) for row in series([B + n for n in passed], hours, name=f"sound {t}")),
    ]
    columns = ["file", "is_newest", "faulty_turnstiles", "new_faults", "entries_change"]
    found = values("gold.delivery", {"silver.reading": rows, "silver.file": files}, *columns)
    assert found == [pytest.approx(row, abs=0.02) for row in expected]


def test_a_swapped_device_brings_nobody():
    before, after = series([80, 82], exits=329), series([2998, 3008], hours=[8, 12], exits=0)
    found = values("gold.turnstile_interval", {"silver.reading": before + after}, "ended_at", "entries")
    assert [entries for _, entries in found] == [2, None, 10]
