"""IMDb's tricky models, each on a few invented rows."""

from functools import partial

import pytest

from assay import AssayError
from assay.testing import run_model

imdb = partial(run_model, "imdb")
FILM, ANN, BOB = "tt0000001", "nm0000001", "nm0000002"
KNOWN = {"silver.title_basics": [{"tconst": FILM}], "silver.name_basics": [{"nconst": ANN}]}


def values(rows):
    return [tuple(row.values()) for row in rows]


def test_a_number_that_a_spreadsheet_made_doubtful_is_not_guessed():
    votes = {"12": 12, " +12.0 ": 12, "1.5": None, "2.000": None, "1.23E+07": None, "0x10": None}
    given = [{"tconst": f"tt{n:07}", "numVotes": text} for n, text in enumerate(votes)]
    staged = run_model("imdb", "staged_title_ratings", {"bronze.title_ratings": given})
    assert [row["num_votes"] for row in staged] == list(votes.values())


def test_a_bad_value_costs_the_value_and_a_bad_id_the_row():
    rows = [
        {"tconst": "tt0000001", "startYear": "2000", "endYear": "1999", "runtimeMinutes": "1.5"},
        {"tconst": "tt0000002", "startYear": "2115", "runtimeMinutes": "90.0"},
        {"tconst": "tt0000003", "startYear": "19999", "endYear": "2001", "runtimeMinutes": "0"},
        {"tconst": "tt00000003"},  # would be a second title number 3
        {"tconst": "nm0000004"},
    ]
    columns = ["tconst", "start_year", "end_year", "runtime_minutes"]
    assert values(imdb("silver.title_basics", {"bronze.title_basics": rows}, columns=columns)) == [
        ("tt0000001", 2000, None, None),
        ("tt0000002", 2115, None, 90),
        ("tt0000003", None, 2001, None),
    ]


def test_years_bc_lose_both_dates_and_a_modern_slip_only_the_death():
    rows = [
        {"nconst": ANN, "birthYear": "496", "deathYear": "406"},
        {"nconst": BOB, "birthYear": "1950", "deathYear": "1905"},
    ]
    people = imdb(
        "silver.name_basics", {"bronze.name_basics": rows}, columns=["nconst", "birth_year", "death_year"]
    )
    assert values(people) == [(ANN, None, None), (BOB, 1950, None)]


def test_only_the_unknown_element_of_a_list_is_trimmed():
    given = KNOWN | {"bronze.title_crew": [{"tconst": FILM, "directors": f"{BOB},{ANN}", "writers": ANN}]}
    assert values(imdb("silver.title_crew", given)) == [(FILM, [ANN], [ANN])]
    assert values(imdb("silver.quarantine", given, columns=["action", "column_name", "value"])) == [
        ("trimmed", "directors", BOB)
    ]


def test_characters_are_json_and_an_unknown_person_costs_only_the_link():
    rows = [
        {"tconst": FILM, "ordering": 1, "nconst": ANN, "characters": r'["Smith, \"Doc\"","Self"]'},
        {"tconst": FILM, "ordering": 2, "nconst": BOB, "characters": '["cut'},
        {"tconst": "tt0000404", "ordering": 1, "nconst": ANN},
    ]
    given = KNOWN | {"bronze.title_principals": rows}
    assert values(imdb("silver.title_principals", given, columns=["ordering", "nconst", "characters"])) == [
        (1, ANN, ['Smith, "Doc"', "Self"]),
        (2, None, None),
    ]


def test_credits_merge_by_title_person_and_job():
    ann = {"tconst": FILM, "nconst": ANN}
    given = {
        "silver.title_principals": [
            ann | {"ordering": 10, "category": "actress", "characters": ["Abby", "Zoe"]},
            ann | {"ordering": 2, "category": "actress", "characters": ["Zoe"]},
            ann | {"ordering": 3, "category": "writer", "job": "story"},
            {"tconst": FILM, "ordering": 4, "category": "editor"},
        ],
        "silver.title_crew": [{"tconst": FILM, "directors": [ANN], "writers": [ANN, BOB, BOB]}],
    }
    assert values(imdb("gold.credit", given)) == [
        (1, 1, "actress", 2, ["Zoe", "Abby"], []),
        (1, 1, "director", None, [], []),
        (1, 1, "writer", 3, [], ["story"]),
        (1, 2, "writer", None, [], []),
    ]


def test_a_temporary_view_can_be_given():
    given = {"crew": [{"title_id": 1, "person_id": 2, "job": "director"}]}
    assert imdb("gold.credit", given, columns=["job"]) == [{"job": "director"}]


@pytest.mark.parametrize(
    ("model", "given", "message"),
    [
        ("gold.credits", {}, "Did you mean 'gold.credit'"),
        ("bronze.title_crew", {"bronze.title_crw": []}, "Did you mean 'bronze.title_crew'"),
        ("bronze.title_crew", {"bronze.title_crew": [{"director": "x"}]}, "Did you mean 'directors'"),
    ],
)
def test_a_misspelt_name_is_an_error_and_never_an_empty_result(model, given, message):
    with pytest.raises(AssayError, match=message):
        imdb(model, given)


def test_objects_nest_in_a_fixed_order_and_keep_those_with_nothing_to_nest():
    given = {
        "gold.title": [
            {"title_id": 1, "primary_title": "Show", "start_year": 2001},
            {"title_id": 2, "start_year": 1999, "series_id": 1, "season_number": 3},
        ],
        "gold.person": [
            {"person_id": n, "primary_name": name} for n, name in enumerate(["Zed", "Ann", "Idle"])
        ],
        "gold.credit": [
            {"title_id": 1, "person_id": 1, "job": "actress", "billing": 10, "roles": ["A", "B"]},
            {"title_id": 1, "person_id": 0, "job": "self", "billing": 9, "roles": []},
            {"title_id": 2, "person_id": 0, "job": "director"},
            {"title_id": 2, "person_id": 1, "job": "director", "billing": 4},
        ],
    }
    show, episode = imdb("gold.business_title", given)
    assert values(show["cast"]) == [(9, 0, "Zed", None), (10, 1, "Ann", "A / B")]
    assert (show["directors"], show["rating"], show["series"]) == ([], None, None)
    assert [director["name"] for director in episode["directors"]] == ["Ann", "Zed"]
    assert list(episode["series"].values()) == [1, "Show", 3, None]
    people = imdb("gold.business_person", given)
    assert [[work["title_id"] for work in person["filmography"]] for person in people] == [[2, 1], [2, 1], []]


def test_objects_can_be_left_out():
    with pytest.raises(AssayError, match="makes gold.business_title"):
        imdb("gold.business_title", {}, parameters={"objects": False})
