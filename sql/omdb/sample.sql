-- An OMDB look-alike in which everything is invented: every file of omdb.org's dump, in its dialect of CSV and
-- with its flaws. Set the variables `folder` and `seed`. Flaws sit at fixed ids, so no seed misses one.
--
--   ids    1-60  movie series    201-380  seasons    1001-1800  movies      people 1-1500, of whom
--       101-160  series          401-430  games      2001-2900  episodes    1-1200 act
--
-- The id 9999 is nobody's.

SET VARIABLE seed = CAST(coalesce(getvariable('seed'), 1) AS VARCHAR);

-- Dice: a roll depends on a number, a salt and the seed alone.
CREATE MACRO roll(n, salt) AS hash(xor(n::UBIGINT, hash(getvariable('seed') || ' ' || salt)));
CREATE MACRO pick(n, salt, sides) AS (roll(n, salt) % sides::UBIGINT)::BIGINT;  -- 0 to sides - 1
CREATE MACRO fraction(n, salt) AS roll(n, salt)::DOUBLE / 2 ** 64;
CREATE MACRO chance(n, salt, odds) AS fraction(n, salt) < odds;
CREATE MACRO word(n, salt, words) AS string_split(words, ' ')[1 + pick(n, salt, len(string_split(words, ' ')))];

CREATE MACRO noun(n) AS word(n, 'noun', 'Harbour Orchard Lantern Ferry Winter Signal Meadow Cartographer Tide '
    || 'Stairwell Comet Almanac Lighthouse Carousel Glacier Telegram Vineyard Foundry Monsoon Attic');
CREATE MACRO adjective(n) AS word(n, 'adjective', 'Copper Silent Borrowed Crooked Seventh Hollow Amber Distant '
    || 'Paper Sleepless Salted Narrow Velvet Unfinished Northern Patient Tin Drowned Gentle Forgotten');
CREATE MACRO place(n) AS word(n, 'stem', 'Ald Brev Corm Dalv Esk Forv Grell Holv Isk Jorv Kesk Lorv Morn Prask')
    || word(n, 'ending', 'any berg holm ica ington ora ovia stad wick');
CREATE MACRO title(n) AS 'The ' || adjective(n) || ' ' || noun(n) || ' of ' || place(n);
CREATE MACRO full_name(n) AS word(n, 'first name', 'Ada Aiko Amara Basil Chloé Dagny Emil Farah Gideon Hana Idris '
    || 'Jörg Kavya Kofi Lena Łukasz Mei Milo Noor Oskar Paloma Rufus Sanne Tariq Una Wen Yara Zoë')
    || ' ' || chr(65 + pick(n, 'initial', 26)::INTEGER) || '. ' || place(n + 50000);
CREATE MACRO day_in(n, year) AS (make_date(year::INTEGER, 1, 1) + pick(n, 'day', 365)::INTEGER)::VARCHAR;

-- OMDB's dialect: every value quoted, a bare \N for NULL, and a backslash before \, " and a line break.
CREATE MACRO field(value) AS
    coalesce('"' || regexp_replace(value::VARCHAR, '([\\"\n])', '\\\1', 'g') || '"', '\N');
CREATE MACRO dump(name) AS TABLE SELECT field(COLUMNS(*)) FROM (FROM query_table(name) ORDER BY ALL);
CREATE MACRO file(name) AS getvariable('folder') || '/' || name || '.csv';

---------------------------------------------------------------------------------------------------
-- Content

CREATE TABLE all_movieseries AS
SELECT id, place(id) || ' Saga' AS name, CASE WHEN id = 2 THEN 1 END AS parent_id, day_in(id, 1960 + id) AS date
FROM range(1, 61) AS ids(id);

CREATE TABLE all_series AS
SELECT id, adjective(id) || ' ' || place(id) AS name, CASE WHEN id % 6 = 0 THEN id - 100 END AS parent_id,
    CASE WHEN id % 5 > 0 THEN day_in(id, 1860 + id) END AS date
FROM range(101, 161) AS ids(id);

CREATE TABLE all_seasons AS
SELECT id, 'Season ' || (1 + id % 3) AS name,
    CASE id WHEN 210 THEN 209 WHEN 220 THEN 1001 WHEN 230 THEN NULL  -- under a season, a movie, nothing
        WHEN 240 THEN 241 WHEN 241 THEN 240                          -- a loop
        ELSE 101 + (id - 201) // 3 END AS parent_id,
    day_in(id, 1961 + (id - 201) // 3 + id % 3) AS date
FROM range(201, 381) AS ids(id);

CREATE TABLE all_episodes AS
SELECT id, adjective(id) || ' ' || noun(id) AS name,
    CASE WHEN id = 2010 THEN 3 WHEN id = 2020 THEN 2019 WHEN id = 2030 THEN 9999
        WHEN id % 18 = 0 THEN 101 + (id - 2001) // 15 ELSE 201 + (id - 2001) // 5 END AS parent_id,
    CASE id WHEN 2040 THEN '1999-02-30' ELSE day_in(id, 1961 + (id - 2001) // 15 + (id - 2001) // 5 % 3) END AS date,
    CASE id WHEN 2010 THEN NULL WHEN 2050 THEN NULL WHEN 2060 THEN 1001 ELSE 101 + (id - 2001) // 15 END AS series_id
FROM range(2001, 2901) AS ids(id);

CREATE TABLE all_games AS
SELECT id, noun(id) || ' Quest: ' || place(id) AS name, CASE WHEN id % 3 = 0 THEN id - 400 END AS parent_id,
    day_in(id, 1590 + id) AS date
FROM range(401, 431) AS ids(id)
UNION ALL SELECT 1005, 'A game with the id of a movie', NULL, NULL;

CREATE TABLE all_movies AS
SELECT id,
    CASE id WHEN 1010 THEN 'NA' WHEN 1011 THEN 'Say "When"; or, Don''t' WHEN 1012 THEN 'Either\Neither'
        WHEN 1013 THEN '</script><img src=x onerror=alert(1)>' ELSE title(id) END AS name,
    CASE WHEN id = 1021 THEN 1020 WHEN id = 1022 THEN 101 WHEN id = 1023 THEN 1023 WHEN id = 1024 THEN 9999
        WHEN id % 5 = 0 THEN 1 + (id - 1001) // 14 END AS parent_id,
    CASE WHEN id = 1030 THEN '0000-00-00' WHEN id = 1031 THEN '0201-05-01' WHEN id % 70 = 0 THEN NULL
        ELSE day_in(id, 1925 + 96 * sqrt((id - 1001) / 800)) END AS date
FROM range(1001, 1801) AS ids(id);
INSERT INTO all_movies FROM all_movies WHERE id = 1040;

-- `care` is how likely each fact about an entry is to have been filled in.
CREATE TABLE content AS
SELECT id, CASE WHEN id BETWEEN 1001 AND 1800 THEN 0.95 - (id - 1001) / 2500 WHEN id < 201 THEN 0.6 ELSE 0.2 END AS care
FROM (SELECT id FROM all_movies UNION SELECT id FROM all_movieseries UNION SELECT id FROM all_series
    UNION SELECT id FROM all_seasons UNION SELECT id FROM all_episodes UNION SELECT id FROM all_games)
UNION ALL SELECT 9999, 9;

CREATE TABLE movie_details AS
WITH plans AS (
    SELECT id, care, 10 ** (5.3 + 1.2 * fraction(id, 'size') + 1.9 * fraction(id, 'ambition')) AS cost,
        10 ** (1.3 * (fraction(id, 'luck') + fraction(id, 'reviews')) - 0.95) AS multiple
    FROM content WHERE id BETWEEN 1001 AND 1800
)
SELECT id AS movie_id,
    CASE WHEN id = 1050 THEN -90 WHEN chance(id, 'timed', care + 0.1) THEN 75 + pick(id, 'runtime', 70) ELSE 0 END AS runtime,
    CASE WHEN id = 1051 THEN 240000000 WHEN id = 1052 THEN 12
        WHEN chance(id, 'money', care * 0.6) THEN round(cost, -4)::BIGINT ELSE 0 END AS budget,
    CASE WHEN id = 1051 THEN 2500000000 WHEN id = 1052 THEN 30000000
        WHEN chance(id, 'money', care * 0.5) THEN (cost * multiple)::BIGINT ELSE 0 END AS revenue,
    CASE WHEN id % 9 = 0 THEN 'https://example.org/film/' || id ELSE '' END AS homepage
FROM plans;

CREATE TABLE all_votes AS
SELECT id AS movie_id, if(id = 1060, 11, round(3 + 6.5 * fraction(id, 'rating'), 4)) AS vote_average,
    1 + pick(id, 'votes', 40) AS votes_count
FROM content WHERE id = 1060 OR chance(id, 'rated', care * 0.7);

CREATE TABLE movie_content_updates AS
SELECT id AS movie_id, TIMESTAMP '2021-01-01' + to_seconds(pick(id, 'update', 30000000)) AS last_update
FROM content WHERE chance(id, 'updated', care);

CREATE TABLE movie_countries AS
SELECT DISTINCT id AS movie_id, word(id * 2 + n, 'country', 'US US US DE DE FR GB JP IN NA DD') AS country_code
FROM content, range(2) AS slots(n) WHERE chance(id, 'located', care / (1 + 2 * n));

CREATE TABLE movie_languages AS
SELECT DISTINCT id AS movie_id, word(id * 2 + n, 'language', 'en en en de de fr ja hi xx') AS language_iso_639_1
FROM content, range(2) AS slots(n) WHERE chance(id, 'spoken', care / (1 + 3 * n))
UNION ALL SELECT 1001, NULL;

CREATE TABLE all_movie_aliases_iso AS
SELECT id AS movie_id, ['Das Geheimnis von ', 'Le Secret de ', 'Return to '][n] || place(id) AS name,
    ['de', 'fr', 'en'][n] AS language_iso_639_1, (n < 3)::INTEGER AS official_translation
FROM content, range(1, 4) AS slots(n) WHERE id = 1001 OR chance(id * 4 + n, 'alias', care * 0.6);
INSERT INTO all_movie_aliases_iso SELECT movie_id, name, language_iso_639_1, n
FROM all_movie_aliases_iso, range(2) AS flags(n) WHERE movie_id = 1001 AND language_iso_639_1 = 'de';

CREATE MACRO abstracts(language, share, opening) AS TABLE
SELECT id AS movie_id, opening || ' ' || place(id) || '.'
    || CASE WHEN id = 1011 THEN chr(10) || 'A second line; with "quotes", a \ and a \N.' ELSE '' END AS abstract
FROM content WHERE id = 1011 OR (id <> 9999 AND chance(id, language, care * share));
CREATE TABLE movie_abstracts_de AS FROM abstracts('de', 0.8, 'Eine erfundene Geschichte aus')
UNION ALL VALUES (1011, 'Kurz.'), (9999, 'Verwaist.');
CREATE TABLE movie_abstracts_en AS FROM abstracts('en', 0.3, 'An invented story from');
CREATE TABLE movie_abstracts_es AS FROM abstracts('es', 0.05, 'Una historia inventada de');
CREATE TABLE movie_abstracts_fr AS FROM abstracts('fr', 0.03, 'Une histoire inventée de');

CREATE TABLE movie_links AS
SELECT ['imdbmovie', 'wikidata', 'wikipedia'][n] AS source,
    ['tt9' || lpad(id::VARCHAR, 8, '0'), 'Q99999' || id, replace(title(id), ' ', '_')][n] AS key,
    id AS movie_id, ['xx', 'xx', 'en'][n] AS language_iso_639_1
FROM content, range(1, 4) AS slots(n) WHERE chance(id * 4 + n, 'linked', care)
UNION ALL VALUES ('imdbmovie', 'ch0000000', 1002, 'xx'),
    ('imdbmovie', 'tt999999999', 1003, 'xx'), ('imdbmovie', 'tt999999999', 1004, 'xx');

CREATE TABLE trailers AS
SELECT id + 7 AS trailer_id, 'invented-' || id AS key, id AS movie_id, word(id, 'dub', 'en de') AS language_iso_639_1,
    word(id, 'host', 'youtube youtube vimeo') AS source
FROM content WHERE chance(id, 'trailer', care * 0.2);

CREATE TABLE movie_references AS
SELECT id AS movie_id, 1001 + pick(id, 'model', id - 1001) AS referenced_id,
    CASE WHEN id % 4 = 0 THEN word(id, 'kind', 'Remake Parody Homage Influence SpinOff') END AS type
FROM range(1101, 1801, 5) AS ids(id)
UNION ALL VALUES (1070, 9999, 'Remake'), (1071, 1071, 'Remake');

---------------------------------------------------------------------------------------------------
-- People and their work

CREATE TABLE all_people AS
SELECT id, full_name(id) AS name,
    CASE WHEN id = 10 THEN '1950-13-01' WHEN id = 11 OR id % 3 = 0 THEN day_in(id, 1890 + id % 1200 // 12) END AS birthday,
    CASE WHEN id = 11 THEN '1850-01-01' WHEN id % 3 = 0 AND id < 500 THEN day_in(id, 1970 + id // 12) END AS deathday,
    CASE WHEN id = 12 THEN 3 WHEN id = 13 THEN 7 WHEN id % 100 = 14 THEN 2
        WHEN chance(id, 'stated', 0.6) THEN pick(id, 'gender', 2) END AS gender
FROM range(1, 1501) AS ids(id);

CREATE TABLE all_people_aliases AS
SELECT id AS person_id, full_name(id + 2000 * n) AS name
FROM range(1, 1501, 8) AS ids(id), range(1, 3) AS slots(n) WHERE n = 1 OR id % 3 = 1
UNION ALL SELECT 9999, full_name(9999);

CREATE TABLE people_links AS
SELECT ['imdbperson', 'wikipedia'][n] AS source,
    ['nm9' || lpad(id::VARCHAR, 8, '0'), replace(full_name(id), ' ', '_')][n] AS key,
    id AS movie_id, ['xx', 'en'][n] AS language_iso_639_1
FROM range(1, 1501) AS ids(id), range(1, 3) AS slots(n) WHERE chance(id * 3 + n, 'known', 0.3)
UNION ALL SELECT 'imdbperson', 'nm900000002/?ref_=x', 2, 'xx';

CREATE TABLE all_characters AS
SELECT id, word(id, 'rank', 'Captain Doctor Aunt Inspector Professor') || ' ' || place(id + 70000) AS name
FROM range(1, 121) AS ids(id);

-- An actor works only for a stretch of history, so the first and the last are several films apart.
CREATE TABLE all_casts AS
WITH productions AS (
    SELECT id, (id - 1001) * 900 // 800 AS era FROM range(1001, 1801) AS ids(id)
    UNION ALL SELECT id, 450 + (id - 101) * 7 FROM range(101, 161) AS ids(id)
    UNION ALL SELECT id, 450 + (id - 2001) // 2 FROM range(2001, 2901, 10) AS ids(id)
)
SELECT id AS movie_id,
    CASE WHEN seat <= 6 THEN 1 + era + pick(id * 10 + seat, 'actor', 300)
        ELSE 1201 + era * 250 // 900 + pick(id * 10 + seat, 'crew', 50) END AS person_id,
    CASE WHEN seat <= 6 THEN 15 ELSE [21, 13, 16][seat - 6] END AS job_id,
    CASE WHEN seat <= 6 THEN (SELECT name FROM all_characters AS c WHERE c.id = 1 + pick(productions.id * 10 + seat, 'part', 120))
        ELSE '' END AS role,
    seat AS position
FROM productions, range(1, 10) AS seats(seat)
WHERE seat <= 4 OR seat = 7 OR chance(id * 10 + seat, 'filled', 0.6);
INSERT INTO all_casts FROM all_casts WHERE movie_id = 1002 AND position = 1;
INSERT INTO all_casts VALUES
    (1001, 1, 15, 'The twin; "the elder"', 10), (1001, 1, 15, 'A younger twin', 11), (1001, 1, 21, NULL, 12),
    (1003, 9999, 15, 'Nobody', 10), (9999, 1, 15, 'Nowhere', 1), (1004, 1201, 777, '', 10);

CREATE TABLE job_names AS FROM (VALUES
    (13, 'Author', 'en'), (13, 'Writer', 'en'), (13, 'Drehbuch', 'de'), (15, 'Actor', 'en'), (15, 'Darsteller', 'de'),
    (15, 'Acteur', 'fr'), (16, 'Producer', 'en'), (16, 'Produzent', 'de'), (16, 'Produzent', 'de'),
    (21, 'Director', 'en'), (21, 'Regie', 'de'), (21, 'Regisseur', 'de'), (30, 'Tonschnitt', 'de')
) AS names(job_id, name, language_iso_639_1);

---------------------------------------------------------------------------------------------------
-- Categories: genres under the root 1, and keywords, up to five levels deep, under the root 8

CREATE TABLE genres AS FROM (VALUES
    (1, NULL, 'Genre', 'Genre'), (11, 1, 'Drama', 'Drama'), (12, 1, 'Comedy', 'Komödie'), (13, 1, 'Fantasy', 'Fantasy'),
    (14, 1, 'Thriller', 'Thriller'), (15, 13, 'Science Fiction', 'Science-Fiction'), (16, 15, 'Space Opera', 'Weltraumoper'),
    (17, 11, 'Melodrama', 'Melodram'), (18, 12, 'Farce', 'Posse')
) AS genres(id, parent_id, english, german);

CREATE TABLE all_categories AS
SELECT id, parent_id, 1 AS root_id FROM genres
UNION ALL SELECT 8, NULL, 8
UNION ALL SELECT id, CASE WHEN id = 299 THEN 9999 WHEN id = 298 THEN 298 WHEN id < 104 THEN 8 ELSE 100 + (id - 101) // 3 END, 8
FROM range(101, 301) AS ids(id);

CREATE TABLE category_names AS
SELECT id AS category_id, english AS name, 'en' AS language_iso_639_1 FROM genres
UNION ALL SELECT id, german, 'de' FROM genres
UNION ALL SELECT id, adjective(id) || ' ' || noun(id), 'en' FROM range(101, 300) AS ids(id)
UNION ALL VALUES (8, 'Keyword', 'en'), (12, 'Funny', 'en'), (12, 'Comedy', 'en'), (12, 'Comédie', 'fr');

CREATE TABLE movie_categories AS
SELECT DISTINCT id AS movie_id, 11 + pick(id * 3 + n, 'genre', 8) AS category_id
FROM content, range(3) AS slots(n) WHERE chance(id, 'sorted', care / (1 + n))
UNION ALL SELECT 1001, 9999;

CREATE TABLE movie_keywords AS
SELECT DISTINCT id AS movie_id, 101 + pick(id * 5 + n, 'keyword', 200) AS category_id
FROM content, range(5) AS slots(n) WHERE chance(id, 'tagged', care * (0.8 - n / 8));

---------------------------------------------------------------------------------------------------
-- Images. Image 1 has no licence, and licence 500 no image.

CREATE TABLE image_ids AS
SELECT id AS image_id, id AS object_id, 'Movie' AS object_type, nullif(pick(id, 'version', 4), 0) AS image_version
FROM content WHERE id = 1 OR chance(id, 'poster', care * 0.7)
UNION ALL SELECT 3000 + id, id, 'Person', 1 FROM range(1, 1501, 10) AS ids(id)
UNION ALL VALUES (5001, 1, 'Character', 1), (5002, 11, 'Category', 1), (5003, 15, 'Job', 1), (5004, 4, 'Company', 1),
    (5005, NULL, NULL, NULL), (5006, 1, 'Person', 2);

CREATE TABLE image_licenses AS
SELECT image_id, CASE WHEN image_id % 2 = 0 THEN 'https://example.org/image/' || image_id END AS source,
    word(image_id, 'licence', '0 21 44 44 45') AS license_id, CASE WHEN image_id % 3 = 0 THEN full_name(image_id) END AS author
FROM (SELECT image_id FROM image_ids WHERE image_id > 1 UNION ALL SELECT 500);

---------------------------------------------------------------------------------------------------

COPY (FROM dump('all_casts')) TO (file('all_casts')) (QUOTE '', ESCAPE '');
COPY (FROM dump('all_categories')) TO (file('all_categories')) (QUOTE '', ESCAPE '');
COPY (FROM dump('all_characters')) TO (file('all_characters')) (QUOTE '', ESCAPE '');
COPY (FROM dump('all_episodes')) TO (file('all_episodes')) (QUOTE '', ESCAPE '');
COPY (FROM dump('all_games')) TO (file('all_games')) (QUOTE '', ESCAPE '');
COPY (FROM dump('all_movie_aliases_iso')) TO (file('all_movie_aliases_iso')) (QUOTE '', ESCAPE '');
COPY (FROM dump('all_movies')) TO (file('all_movies')) (QUOTE '', ESCAPE '');
COPY (FROM dump('all_movieseries')) TO (file('all_movieseries')) (QUOTE '', ESCAPE '');
COPY (FROM dump('all_people')) TO (file('all_people')) (QUOTE '', ESCAPE '');
COPY (FROM dump('all_people_aliases')) TO (file('all_people_aliases')) (QUOTE '', ESCAPE '');
COPY (FROM dump('all_seasons')) TO (file('all_seasons')) (QUOTE '', ESCAPE '');
COPY (FROM dump('all_series')) TO (file('all_series')) (QUOTE '', ESCAPE '');
COPY (FROM dump('all_votes')) TO (file('all_votes')) (QUOTE '', ESCAPE '');
COPY (FROM dump('category_names')) TO (file('category_names')) (QUOTE '', ESCAPE '');
COPY (FROM dump('image_ids')) TO (file('image_ids')) (QUOTE '', ESCAPE '');
COPY (FROM dump('image_licenses')) TO (file('image_licenses')) (QUOTE '', ESCAPE '');
COPY (FROM dump('job_names')) TO (file('job_names')) (QUOTE '', ESCAPE '');
COPY (FROM dump('movie_abstracts_de')) TO (file('movie_abstracts_de')) (QUOTE '', ESCAPE '');
COPY (FROM dump('movie_abstracts_en')) TO (file('movie_abstracts_en')) (QUOTE '', ESCAPE '');
COPY (FROM dump('movie_abstracts_es')) TO (file('movie_abstracts_es')) (QUOTE '', ESCAPE '');
COPY (FROM dump('movie_abstracts_fr')) TO (file('movie_abstracts_fr')) (QUOTE '', ESCAPE '');
COPY (FROM dump('movie_categories')) TO (file('movie_categories')) (QUOTE '', ESCAPE '');
COPY (FROM dump('movie_content_updates')) TO (file('movie_content_updates')) (QUOTE '', ESCAPE '');
COPY (FROM dump('movie_countries')) TO (file('movie_countries')) (QUOTE '', ESCAPE '');
COPY (FROM dump('movie_details')) TO (file('movie_details')) (QUOTE '', ESCAPE '');
COPY (FROM dump('movie_keywords')) TO (file('movie_keywords')) (QUOTE '', ESCAPE '');
COPY (FROM dump('movie_languages')) TO (file('movie_languages')) (QUOTE '', ESCAPE '');
COPY (FROM dump('movie_links')) TO (file('movie_links')) (QUOTE '', ESCAPE '');
COPY (FROM dump('movie_references')) TO (file('movie_references')) (QUOTE '', ESCAPE '');
COPY (FROM dump('people_links')) TO (file('people_links')) (QUOTE '', ESCAPE '');
COPY (FROM dump('trailers')) TO (file('trailers')) (QUOTE '', ESCAPE '');
