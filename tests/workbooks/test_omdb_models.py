"""OMDB's tricky models, on a few invented rows."""

from datetime import date

from assay.testing import run_model


def rows(columns, *values):
    return [dict(zip(columns.split(), row, strict=True)) for row in values]


def model(name, given, columns, **options):
    return [tuple(row.values()) for row in run_model("omdb", name, given, columns=columns.split(), **options)]


def test_a_bad_parent_or_date_costs_only_that_value():
    entry = "id parent_id date"
    given = {
        "bronze.all_movies": rows(
            entry, ("1", "404", "2001-02-30"), ("2", "2", "epoch"), ("3", "5", "0201-01-01")
        ),
        "bronze.all_seasons": rows(entry, ("4", "5", "1999-12-31"), ("5", "4", None), ("6", "4", "")),
        "bronze.all_games": rows(entry, ("1", "3", None), ("x", None, None)),
    }
    assert model("gold.content", given, "content_id content_type parent_id release_date") == [
        (1, "movie", None, None),
        (2, "movie", None, None),
        (3, "movie", 5, None),
        (4, "season", None, date(1999, 12, 31)),
        (5, "season", None, None),
        (6, "season", 4, None),
    ]


def test_an_episode_finds_its_series_through_the_hierarchy():
    given = {
        "bronze.all_movieseries": [{"id": "9"}],
        "bronze.all_series": [{"id": "1"}, {"id": "2"}],
        "bronze.all_seasons": [{"id": "3", "parent_id": "1"}],
        "bronze.all_episodes": rows(
            "id parent_id series_id", ("4", "3", None), ("5", "2", "9"), ("6", "9", None), ("7", "3", "2")
        ),
    }
    assert model("gold.episode", given, "content_id season_id series_id") == [
        (4, 3, 1),
        (5, None, 2),
        (6, None, None),
        (7, 3, 2),
    ]


def test_roles_are_listed_once_in_the_order_of_the_credits():
    lines = [
        ("15", "Zed", "2"),
        ("15", "Abe", "10"),
        ("15", "Zed", "11"),
        ("21", None, "1"),
        ("21", "", None),
    ]
    given = {
        "bronze.all_movies": [{"id": "1"}],
        "bronze.all_people": [{"id": "2"}],
        "bronze.all_casts": rows("movie_id person_id job_id role position", *[("1", "2", *x) for x in lines]),
    }
    assert model("gold.credit", given, "job_id roles") == [(15, ["Zed", "Abe"]), (21, [])]
