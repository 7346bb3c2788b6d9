"""The invented IMDb sample: its shape, its seed, its careers, and each flaw of the real files."""

import gzip
from pathlib import Path

import duckdb
import pytest

from assay.core.database import set_variables

SQL = Path(__file__).parents[2] / "sql" / "imdb"
SMALL = 0.0002

# view: (table in these tests, rows at scale 1, header)
FILES = {
    "name.basics": (
        "names",
        15.1e6,
        "nconst primaryName birthYear deathYear primaryProfession knownForTitles",
    ),
    "title.akas": ("akas", 55.3e6, "titleId ordering title region language types attributes isOriginalTitle"),
    "title.basics": (
        "titles",
        12.3e6,
        "tconst titleType primaryTitle originalTitle isAdult startYear endYear runtimeMinutes genres",
    ),
    "title.crew": ("crew", 12.3e6, "tconst directors writers"),
    "title.episode": ("episodes", 9.5e6, "tconst parentTconst seasonNumber episodeNumber"),
    "title.principals": ("principals", 98.1e6, "tconst ordering nconst category job characters"),
    "title.ratings": ("ratings", 1.6e6, "tconst averageRating numVotes"),
}


def generate(folder, scale, seed=1, threads=2):
    """Write the seven files, and return a connection with each read back as a table."""
    db = duckdb.connect(config={"threads": threads})
    set_variables(db, {"scale": scale, "seed": seed, "folder": str(folder)})
    for script in [*sorted(SQL.glob("sample_*.sql")), SQL / "sample.sql"]:
        db.execute(script.read_text(encoding="utf-8"))
    dialect = r"DELIMITER '\t', QUOTE '', ESCAPE '', NULLSTR '\N', HEADER"
    for view, (table, _, header) in FILES.items():
        path = folder / f"{view}.tsv.gz"
        numbers = ("Year", "Number", "ordering", "numVotes")
        columns = ", ".join(f"{c} {'INT' if c.endswith(numbers) else 'TEXT'}" for c in header.split())
        db.execute(f"CREATE TABLE {table} ({columns}); COPY {table} FROM '{path}' ({dialect})")
    return db


def contents(folder):
    return {view: gzip.decompress((folder / f"{view}.tsv.gz").read_bytes()) for view in FILES}


def value(db, query):
    return db.execute(query).fetchone()[0]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return {name: tmp_path_factory.mktemp(name) for name in ("small", "reseeded", "default")}


@pytest.fixture(scope="module")
def small(folders):
    return generate(folders["small"], SMALL)


@pytest.fixture(scope="module")
def reseeded(folders):
    return generate(folders["reseeded"], SMALL, seed=2)


@pytest.fixture(scope="module")
def default(folders):
    return generate(folders["default"], 0.002)


@pytest.mark.parametrize("view", FILES)
def test_file_has_the_real_header_and_size(default, folders, view):
    table, rows, header = FILES[view]
    with gzip.open(folders["default"] / f"{view}.tsv.gz", "rt", encoding="utf-8") as lines:
        assert next(lines) == header.replace(" ", "\t") + "\n"
    assert value(default, f"SELECT count(*) FROM {table}") == pytest.approx(rows * 0.002, rel=0.1)


def test_same_seed_gives_same_bytes_on_any_thread_count(small, folders, tmp_path):
    generate(tmp_path, SMALL, threads=1)
    assert contents(tmp_path) == contents(folders["small"])


def test_another_seed_changes_every_file(small, reseeded, folders):
    first, second = contents(folders["small"]), contents(folders["reseeded"])
    assert all(first[view] != second[view] for view in FILES)


def test_a_tiny_scale_still_fills_every_file(tmp_path):
    db = generate(tmp_path, 1e-9)
    assert all(value(db, f"SELECT count(*) FROM {table}") for table, _, _ in FILES.values())


CAREERS = "principals JOIN titles USING (tconst) JOIN names USING (nconst)"
KNOWN_FOR = "(SELECT nconst, unnest(split(knownForTitles, ',')) AS tconst FROM names)"
DIRECTED = "(SELECT tconst, unnest(split(directors, ',')) AS nconst FROM crew)"
CREDITED = "SELECT avg(((tconst, nconst) IN (SELECT tconst, nconst FROM principals))::INT) FROM"

# name: (query, lowest, highest), at the default scale
MEASURES = {
    "title types": ("SELECT count(DISTINCT titleType) FROM titles", 11, 11),
    "genres": ("SELECT count(DISTINCT g) FROM (SELECT unnest(split(genres, ',')) AS g FROM titles)", 28, 28),
    "categories": ("SELECT count(DISTINCT category) FROM principals", 13, 13),
    "share of episodes": ("SELECT avg((titleType = 'tvEpisode')::INT) FROM titles", 0.76, 0.78),
    "share of movies": ("SELECT avg((titleType = 'movie')::INT) FROM titles", 0.055, 0.065),
    "share of movies rated": (
        "SELECT count(numVotes) / count(*) FROM titles LEFT JOIN ratings USING (tconst) "
        "WHERE titleType = 'movie'",
        0.45,
        0.55,
    ),
    "mean votes over median": ("SELECT avg(numVotes) / median(numVotes) FROM ratings", 20, 2000),
    "unsorted or long genre lists": (
        "SELECT count(*) FROM (SELECT split(genres, ',') AS g FROM titles) WHERE g <> list_sort(g)[:3]",
        0,
        0,
    ),
    "Sci-Fi and Horror decades since 1950 with eight movies": (
        "SELECT count(*) FROM (SELECT g FROM titles, unnest(split(genres, ',')) AS _(g) "
        "WHERE titleType = 'movie' AND g IN ('Sci-Fi', 'Horror') AND startYear BETWEEN 1950 AND 2026 "
        "GROUP BY g, startYear // 10 HAVING count(*) >= 8)",
        16,
        16,
    ),
    "episodes outside the run of a series": (
        "SELECT count(*) FROM episodes JOIN titles e USING (tconst) JOIN titles s ON s.tconst = parentTconst "
        "WHERE s.titleType NOT LIKE 'tv%Series' OR e.startYear < s.startYear "
        "OR (e.startYear > s.endYear AND s.endYear >= s.startYear)",
        0,
        0,
    ),
    "credits outside adult life": (
        f"SELECT count(*) FROM {CAREERS} "
        "WHERE birthYear > 1000 AND (startYear < birthYear + 18 OR startYear > deathYear)",
        0,
        0,
    ),
    "credits that match a profession": (
        f"SELECT avg(contains(primaryProfession, category)::INT) FROM {CAREERS} WHERE category <> 'self'",
        0.97,
        1,
    ),
    "most credits over median": (
        "SELECT max(n) / median(n) FROM (SELECT count(*) AS n FROM principals GROUP BY nconst)",
        20,
        500,
    ),
    "most Sci-Fi and Horror movies by one director": (
        f"SELECT max(n) FROM (SELECT count(*) AS n FROM {CAREERS} WHERE category = 'director' "
        "AND titleType = 'movie' AND regexp_matches(genres, 'Sci-Fi|Horror') GROUP BY nconst)",
        8,
        60,
    ),
    "known-for titles that are credits": (f"{CREDITED} {KNOWN_FOR}", 0.85, 0.99),
    "directors who are principals": (f"{CREDITED} {DIRECTED}", 0.8, 0.99),
    "original rows that are not flagged": (
        "SELECT count(*) FROM akas WHERE (types IS NOT DISTINCT FROM 'original') <> (isOriginalTitle = '1')",
        0,
        0,
    ),
}


@pytest.mark.parametrize("name", MEASURES)
def test_reads_like_a_film_database(default, name):
    query, lowest, highest = MEASURES[name]
    assert lowest <= value(default, query) <= highest


def dangles(table, column, target):
    key = {"titles": "tconst", "names": "nconst"}[target]
    ids = f"unnest(split({column}, ',')) AS _(id)"
    return table, column, f"EXISTS (FROM {ids} ANTI JOIN {target} ON id = {target}.{key})"


def repeats(table, key, versions):
    keys = f"SELECT {key} FROM {table} r GROUP BY ALL HAVING count(*) > 1 AND count(DISTINCT r) = {versions}"
    return table, "*", f"({key}) IN ({keys})"


# name: (table, the column it spoils, condition)
FLAWS = {
    "unbalanced quote": ("titles", "primaryTitle", """regexp_full_match(primaryTitle, '"[^"]+')"""),
    "title NA": ("titles", "primaryTitle", "primaryTitle = 'NA'"),
    "markup": ("titles", "primaryTitle", "primaryTitle = '</script><img src=x onerror=alert(1)>'"),
    "malformed id": ("titles", "tconst", r"NOT regexp_full_match(tconst, 'tt\d{7,8}')"),
    "future year": ("titles", "startYear", "startYear BETWEEN 2027 AND 2032"),
    "ends before it starts": ("titles", "endYear", "endYear < startYear"),
    "text runtime": ("titles", "runtimeMinutes", r"NOT regexp_full_match(runtimeMinutes, '\d+')"),
    "zero runtime": ("titles", "runtimeMinutes", "runtimeMinutes = '0'"),
    "no name": ("names", "primaryName", "primaryName IS NULL"),
    "empty profession": ("names", "primaryProfession", "primaryProfession = ''"),
    "unsigned BC years": ("names", "deathYear", "deathYear < birthYear"),
    "no original flag": ("akas", "isOriginalTitle", "isOriginalTitle IS NULL"),
    "region NA": ("akas", "region", "region = 'NA'"),
    "undocumented type": ("akas", "types", "types = 'festivalCut'"),
    "broken JSON": ("principals", "characters", "NOT json_valid(characters)"),
    "dangling akas": dangles("akas", "titleId", "titles"),
    "dangling crew": dangles("crew", "tconst", "titles"),
    "dangling episode": dangles("episodes", "tconst", "titles"),
    "dangling parent": dangles("episodes", "parentTconst", "titles"),
    "dangling credited title": dangles("principals", "tconst", "titles"),
    "dangling credited person": dangles("principals", "nconst", "names"),
    "dangling rating": dangles("ratings", "tconst", "titles"),
    "dangling known-for": dangles("names", "knownForTitles", "titles"),
    "dangling director": dangles("crew", "directors", "names"),
    "dangling writer": dangles("crew", "writers", "names"),
    "duplicate name": repeats("names", "nconst", 1),
    "duplicate akas": repeats("akas", "titleId, ordering", 1),
    "duplicate title": repeats("titles", "tconst", 1),
    "duplicate crew": repeats("crew", "tconst", 1),
    "duplicate episode": repeats("episodes", "tconst", 1),
    "duplicate credit": repeats("principals", "tconst, ordering", 1),
    "duplicate rating": repeats("ratings", "tconst", 1),
    "repeated name key": repeats("names", "nconst", 2),
    "repeated title key": repeats("titles", "tconst", 2),
}


@pytest.mark.parametrize("name", FLAWS)
def test_flaw_is_present_and_rare(small, reseeded, default, name):
    table, column, condition = FLAWS[name]
    query = f"SELECT count(*) / (SELECT count({column}) FROM {table}) FROM {table} WHERE {condition}"
    for db, limit in [(small, 0.03), (reseeded, 0.03), (default, 0.01)]:
        assert 0 < value(db, query) < limit


REGIONS = ["XWW", "XEU", "XWG", "XYU", "XAS", "XKO", "XKV", "XSA", "XPI", "SUHH", "CSHH", "CSXX", "DDDE"]
TWICE = "FROM principals GROUP BY tconst, nconst HAVING"

# Good data that a careless reader gets wrong.
QUIRKS = {
    "padded seven-digit id": r"FROM titles WHERE regexp_full_match(tconst, 'tt0\d{6}')",
    "eight-digit title id": "FROM titles WHERE len(tconst) = 10",
    "eight-digit person id": "FROM names WHERE len(nconst) = 10",
    "list of types": "FROM akas WHERE contains(types, chr(2))",
    "list of attributes": "FROM akas WHERE contains(attributes, chr(2))",
    "comma in a character": "FROM principals WHERE json_valid(characters) AND contains(characters, ', ')",
    "quote in a character": r"""FROM principals WHERE json_valid(characters) AND '\"' IN characters""",
    "two roles": f"{TWICE} count(DISTINCT characters) = 2 AND min(category) = 'actor'",
    "director and writer": f"{TWICE} min(category) = 'director' AND max(category) = 'writer'",
    "accents": "FROM names WHERE strip_accents(primaryName) <> primaryName",
    "non-Latin text": r"FROM akas WHERE regexp_matches(title, '\p{Han}|\p{Cyrillic}')",
    **{f"region {code}": f"FROM akas WHERE region = '{code}'" for code in REGIONS},
    **{
        f"language {code}": f"FROM akas WHERE language = '{code}'"
        for code in ["cmn", "yue", "gsw", "qbn", "qal"]
    },
}


@pytest.mark.parametrize("name", QUIRKS)
def test_quirk_is_present(small, reseeded, name):
    assert all(value(db, f"SELECT EXISTS (SELECT 1 {QUIRKS[name]})") for db in (small, reseeded))


def test_one_type_is_undocumented(default):
    documented = {"alternative", "dvd", "festival", "tv", "video", "working", "original", "imdbDisplay"}
    types = default.execute("SELECT unnest(split(types, chr(2))) FROM akas").fetchall()
    assert [name for (name,) in types if name not in documented] == ["festivalCut"]
