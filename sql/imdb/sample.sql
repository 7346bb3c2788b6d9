-- An IMDb look-alike in which everything is invented: seven files, named and shaped like IMDb's,
-- with the flaws of the real ones. Set the variables `folder`, `scale` (1 is IMDb's size) and `seed`,
-- and run sample_words.sql first.
--
-- A row is worked out from its number alone, so nothing is joined or sorted and any size streams.
-- The world comes in blocks of 210 titles and 252 people, and later blocks are later in history:
--
--   titles   0-41  films (anything that stands alone)    people    0-125  six film troupes, 7 films each
--           42-47  series                                        126-251  six TV troupes, a series each
--          48-209  the episodes of those series
--
-- A troupe is 21 people who start work in the same year, each in a seat that fixes their craft. A seat
-- in a title goes to the troupe's own member or to a guest from an older troupe. Below, t numbers a
-- title and p a person; film and TV troupes are numbered apart.

SET VARIABLE scale = CAST(coalesce(getvariable('scale'), 0.002) AS DOUBLE);
SET VARIABLE seed = CAST(coalesce(getvariable('seed'), 1) AS VARCHAR);

CREATE OR REPLACE MACRO blocks() AS
    greatest(1, round(getvariable('scale') * 12_300_000 / 210))::BIGINT;

-- Ids rise from seven digits to eight at any scale. Each row owns `gap` numbers and never takes the
-- last, which leaves an id that is sure to dangle.
CREATE OR REPLACE MACRO imdb_id(prefix, n, gap, is_dangling) AS
    printf('%s%07d', prefix, (n + 1) * gap + if(is_dangling, gap - 1, pick(n, prefix, gap - 1)));
CREATE OR REPLACE MACRO title_id(t, dangling := false) AS
    imdb_id('tt', t, greatest(2, 38_000_000 // (210 * blocks())), dangling);
CREATE OR REPLACE MACRO person_id(p, dangling := false) AS
    imdb_id('nm', p, greatest(2, 18_000_000 // (252 * blocks())), dangling);

---------------------------------------------------------------------------------------------------
-- Flaws sit at fixed places in the first 12 blocks (scale 0.0002), so that no seed misses one.
-- All but the first two come back every 60 blocks.

CREATE OR REPLACE MACRO title_flaw(t) AS CASE t WHEN 2110 THEN 'markup' WHEN 2111 THEN 'new type' ELSE
    CASE t % (60 * 210)
        -- films
        WHEN 430 THEN 'open quote'       WHEN 640 THEN 'called NA'          WHEN 850 THEN 'text runtime'
        WHEN 1060 THEN 'zero runtime'    WHEN 1270 THEN 'broken JSON'       WHEN 1480 THEN 'unknown people'
        WHEN 1690 THEN 'duplicate'       WHEN 1900 THEN 'unflagged release'
        -- a series
        WHEN 1094 THEN 'ends before start'
        -- episodes
        WHEN 700 THEN 'not in basics'    WHEN 910 THEN 'unknown series'     WHEN 1120 THEN 'malformed id'
        WHEN 1330 THEN 'repeated key'    WHEN 1540 THEN 'duplicate episode'
    END
END;

CREATE OR REPLACE MACRO person_flaw(p) AS CASE p % (60 * 252)
    WHEN 500 THEN 'no name'      WHEN 900 THEN 'empty profession'    WHEN 1300 THEN 'unknown title'
    WHEN 1700 THEN 'duplicate'   WHEN 2100 THEN 'repeated key'       WHEN 2279 THEN 'ancient'  -- a writer
END;

-- To unnest: one copy of a row, or two.
CREATE OR REPLACE MACRO copies(is_repeated) AS if(is_repeated, [1, 2], [1]);

---------------------------------------------------------------------------------------------------
-- Troupes. More start every year. latest_troupe is the inverse of debut.

CREATE OR REPLACE MACRO debut(is_tv, troupe) AS floor(if(is_tv,
    1950 + 76 * (troupe / (6 * blocks())) ** 0.4,
    1910 + 113 * (troupe / (6 * blocks())) ** 0.5))::BIGINT;
CREATE OR REPLACE MACRO latest_troupe(is_tv, year) AS least(6 * blocks() - 1, floor(6 * blocks() * if(is_tv,
    (greatest(year - 1950, 0) / 76) ** 2.5,
    (greatest(year - 1910, 0) / 113) ** 2))::BIGINT);
CREATE OR REPLACE MACRO member(is_tv, troupe, seat) AS
    troupe // 6 * 252 + if(is_tv, 126, 0) + troupe % 6 * 21 + seat;

-- Where the episodes of a block's six series start and end. The first series is a mini-series.
CREATE OR REPLACE MACRO episode_cuts(block) AS [
    48, 52 + pick(block, 'cut 1', 5), 60 + pick(block, 'cut 2', 6), 72 + pick(block, 'cut 3', 10),
    92 + pick(block, 'cut 4', 16), 124 + pick(block, 'cut 5', 30), 210];

-- The roll is the seat's, so a second part comes only with the first. A greater `reach` adds people.
CREATE OR REPLACE MACRO is_filled(t, part, is_tv, reach := 1) AS
    chance(t * 21 + seat_of(part), 'filled', odds(part) * if(is_tv, 0.9, 1.25)::DOUBLE * reach);
CREATE OR REPLACE MACRO is_guest(t, seat, is_tv) AS chance(t * 21 + seat, 'guest', if(is_tv, 0.2, 0.5));

-- Somebody who started in the five years up to `generation`. The power makes a few of them stars.
CREATE OR REPLACE MACRO guest(n, seat, is_tv, generation, skew) AS member(is_tv,
    latest_troupe(is_tv, generation) - floor(fraction(n, 'fame') ** skew
        * (latest_troupe(is_tv, generation) - latest_troupe(is_tv, generation - 5)))::BIGINT,
    seat);

CREATE OR REPLACE MACRO holder(t, seat, is_tv, troupe, year, genre) AS CASE
    WHEN NOT is_guest(t, seat, is_tv) THEN member(is_tv, troupe, seat)
    -- Sci-Fi and Horror keep calling the same few people, for some twenty years.
    WHEN genre IN ('Sci-Fi', 'Horror') AND NOT is_tv
        THEN guest(t * 21 + seat, seat, false, (year - pick(t * 21 + seat, 'age', 8)) // 20 * 20 - 2, 8)
    -- Television borrows two of its actors from film, which ties the two worlds together.
    ELSE guest(t * 21 + seat, seat, is_tv AND seat NOT IN (5, 6),
               (year - pick(t * 21 + seat, 'age', 22)) // 5 * 5, 3)
END;

---------------------------------------------------------------------------------------------------
-- One row per title, with all that the files say about it.

CREATE OR REPLACE VIEW invented_title AS
WITH numbered AS (
    SELECT t, t // 210 AS block, t % 210 AS slot, slot >= 42 AS is_tv, slot >= 48 AS is_episode,
        coalesce(title_flaw(t), '') AS flaw, episode_cuts(block) AS cuts
    FROM range(210 * blocks()) AS numbers(t)
), placed AS (
    SELECT *,
        CASE WHEN is_episode THEN len(list_filter(cuts, lambda cut: cut <= slot)) - 1
             WHEN is_tv THEN slot - 42 ELSE slot // 7 END AS nth,
        block * 6 + nth AS troupe,
        if(is_tv, block * 210 + 42 + nth, t) AS work  -- an episode rolls as its series does
    FROM numbered
), scheduled AS (
    SELECT *, debut(is_tv, troupe) AS first_year,
        one_of(work, 'season', [8, 10, 12, 13, 22]) AS per_season,
        (cuts[nth + 2] - cuts[nth + 1] - 1) // per_season + 1 AS seasons,
        if(is_episode, (slot - cuts[nth + 1]) // per_season + 1, NULL) AS season,
        if(is_episode, (slot - cuts[nth + 1]) % per_season + 1, NULL) AS episode
    FROM placed
), dated AS (
    SELECT *, least(if(is_tv, seasons, 9), 2027 - first_year) AS years_active,
        CASE WHEN is_episode THEN first_year + (season - 1) * years_active // seasons
             WHEN is_tv THEN first_year
             WHEN block = blocks() - 1 AND slot = 41 THEN 2032  -- announced, as are the next
             WHEN first_year = 2022 AND flaw = '' AND chance(t, 'soon', 0.1) THEN 2027 + pick(t, 'year', 6)
             ELSE first_year + pick(t, 'year', years_active) END AS year,
        (block * 42 + slot) * 37 % 100 AS share  -- dealt, not rolled, so small samples keep the proportions
    FROM scheduled
), typed AS (
    SELECT *, CASE
            WHEN is_tv THEN if(nth = 0, 'tvMiniSeries', 'tvSeries')
            WHEN share < 30 OR flaw <> '' OR year > 2026 THEN 'movie'
            WHEN share < 49 AND year >= 1980 THEN 'video'
            WHEN share BETWEEN 49 AND 51 AND year >= 1980 THEN 'videoGame'
            WHEN share BETWEEN 52 AND 58 AND year >= 1950 THEN 'tvMovie'
            WHEN share BETWEEN 59 AND 61 AND year >= 1960 THEN 'tvSpecial'
            WHEN share = 62 AND year >= 1990 THEN 'tvShort'
            ELSE 'short' END AS dealt_type,
        if(t = 210 * (blocks() - 1), 'tvPilot', dealt_type) AS work_type  -- IMDb, too, has a single pilot
    FROM dated
), themed AS (
    SELECT *, if(is_episode, 'tvEpisode', work_type) AS title_type,
        main_genre(work, work_type, if(is_tv, first_year, year)) AS genre
    FROM typed
), named AS (
    SELECT *, is_episode AND genre IN ('News', 'Talk-Show') AS is_daily,
        is_episode AND NOT is_daily AND chance(work, 'untitled', 0.4) AS is_numbered,
        CASE WHEN flaw = 'markup' THEN '</script><img src=x onerror=alert(1)>'
             WHEN flaw = 'called NA' THEN 'NA'
             WHEN is_daily THEN strftime(make_date(year, 1, 1) + (slot + work % 150)::INTEGER,
                                         'Episode dated %-d %B %Y')
             WHEN is_numbered THEN 'Episode #' || season || '.' || episode
             ELSE if(flaw = 'open quote', '"', '')
                 || english_title(t, if(is_episode AND is_unscripted(genre), 'Documentary', genre))
        END AS title
    FROM themed
)
SELECT t, title_id(t) AS tconst, flaw, is_tv, is_episode, is_daily, is_numbered, troupe, work, work_type,
    title_type, genre, year, years_active, season, episode, title,
    if(NOT is_tv AND flaw = '' AND chance(t, 'foreign', 0.12),
       foreign_title(t, word(t, 'home', 'de fr es it pt')), title) AS original_title,
    fraction(work, 'popularity') AS popularity  -- decides both votes and releases abroad
FROM named;

---------------------------------------------------------------------------------------------------
-- The seven files

CREATE OR REPLACE VIEW "title.basics" AS
WITH timed AS (
    SELECT *, round((0.7 + 0.3 * (fraction(work, 'length') + fraction(work, 'pace'))) * CASE
            WHEN work_type = 'movie' THEN 106 - 48 * exp((1910 - year) / 35)  -- features grew, then settled
            WHEN work_type IN ('short', 'tvShort') THEN 18 - (year - 1910) / 16
            WHEN is_tv THEN if(genre IN ('Animation', 'Comedy'), 22, 38) + (year - 1950) / 8
            WHEN work_type <> 'videoGame' THEN 60 + (year - 1950) / 4
        END)::BIGINT AS minutes,
        year <= 2026 AND chance(t, 'timed', if(is_episode, 0.3, 0.85)) AS is_timed,
        [genre, if(chance(work, 'two', 0.55), side_genre(work, 'second genre', genre), NULL),
         CASE WHEN work_type IN ('short', 'tvShort') THEN 'Short'
              WHEN chance(work, 'three', 0.3) THEN side_genre(work, 'third genre', genre) END] AS genres
    FROM invented_title
    WHERE flaw <> 'not in basics'  -- the other files still have it
), copied AS (
    SELECT *, unnest(copies(flaw IN ('duplicate', 'repeated key'))) AS copy FROM timed
)
SELECT if(flaw = 'malformed id', 'tt' || tconst[3:5] || 'x' || tconst[6:], tconst) AS tconst,
    title_type AS titleType, title AS primaryTitle, original_title AS originalTitle,
    (genre = 'Adult')::INTEGER AS isAdult,
    if(flaw <> '' OR year > 2026 OR chance(t, 'dated', 0.95), year, NULL) AS startYear,
    CASE WHEN flaw = 'ends before start' THEN year - 3
         WHEN is_tv AND NOT is_episode AND year + years_active <= 2026 AND chance(t, 'ended', 0.85)
         THEN year + years_active - 1 END AS endYear,
    CASE WHEN flaw = 'text runtime' THEN minutes || ' min'
         WHEN flaw = 'zero runtime' THEN '0'
         WHEN flaw = 'repeated key' THEN (minutes + copy)::VARCHAR
         WHEN is_timed THEN minutes::VARCHAR END AS runtimeMinutes,
    if(genre = 'Adult' OR chance(work, 'has genres', 0.96), commas(list_sort(list_distinct(genres))), NULL)
        AS genres
FROM copied;

CREATE OR REPLACE VIEW "title.episode" AS
WITH copied AS (
    SELECT *, unnest(copies(flaw = 'duplicate episode')) FROM invented_title WHERE is_episode
)
SELECT tconst, title_id(work, dangling := flaw = 'unknown series') AS parentTconst,
    if(is_daily, NULL, season) AS seasonNumber, if(is_daily, NULL, episode) AS episodeNumber
FROM copied;

CREATE OR REPLACE VIEW "title.ratings" AS
WITH rated AS (
    SELECT *, unnest(copies(flaw = 'duplicate')),
        CASE work_type WHEN 'movie' THEN 0.5 WHEN 'short' THEN 0.15 WHEN 'video' THEN 0.18 ELSE 0.4 END AS top,
        greatest(0, 1 - (1 - popularity) / top) AS fame  -- 0 to 1 among the titles that have a rating
    FROM invented_title
    WHERE CASE WHEN flaw <> '' THEN flaw IN ('duplicate', 'not in basics', 'markup')
               ELSE year <= 2026 AND fame > 0 AND (NOT is_episode OR chance(t, 'rated', 0.23)) END
)
SELECT tconst,
    least(10, CASE WHEN is_episode THEN 7.6 WHEN genre = 'Horror' THEN 5.3 WHEN genre = 'Sci-Fi' THEN 5.8
                   WHEN genre = 'Documentary' THEN 7.2 ELSE 6.5 END
        + fame + 2 * fraction(t, 'charm') - 2 * fraction(work, 'quality')
        - 2.2 * fraction(work, 'flop') ** 2)::DECIMAL(3, 1) AS averageRating,
    floor((5 + pick(t, 'votes', 4)) * exp((0.4 * fame + 0.6 * fame ** 8)
        * CASE title_type WHEN 'movie' THEN 12.8 WHEN 'tvSeries' THEN 11 ELSE 7.5 END))::BIGINT AS numVotes
FROM rated;

CREATE OR REPLACE VIEW "title.akas" AS
WITH releases AS (
    SELECT t, tconst, flaw, year, title, original_title, is_episode, is_numbered, season, episode,
        floor(if(title_type = 'movie', 26 * popularity ** 4, 8.3 * popularity ** 2))::BIGINT AS abroad,
        unnest(range(2 + abroad)) AS nth
    FROM invented_title
), located AS (
    SELECT *, unnest(copies(flaw = 'duplicate' AND nth = 1)),
        if(nth > 0, locale(t, nth, year), NULL) AS locale
    FROM releases
), spoken AS (
    SELECT *, split_part(locale, '/', 1) AS region, split_part(locale, '/', 2) AS language FROM located
)
SELECT tconst AS titleId, nth + 1 AS ordering,
    CASE WHEN nth = 0 THEN original_title
         WHEN is_numbered THEN episode_word(language) || ' #' || season || '.' || episode
         ELSE coalesce(foreign_title(t, language), title) END AS title,
    region, if(chance(t * 64 + nth, 'has language', 0.85), language, NULL) AS language,
    CASE WHEN nth = 0 THEN 'original' WHEN nth = 1 AND flaw = 'new type' THEN 'festivalCut'
         ELSE release_types(t * 64 + nth) END AS types,
    if(nth > 0, release_attributes(t * 64 + nth), NULL) AS attributes,
    if(nth = 1 AND flaw = 'unflagged release', NULL, (nth = 0)::INTEGER) AS isOriginalTitle
FROM spoken;

CREATE OR REPLACE VIEW "title.principals" AS
WITH staffed AS (
    SELECT t, tconst, flaw, is_tv, troupe, year, genre, work,
        list_filter(parts(), lambda part: is_filled(t, part, is_tv)) AS filled
    FROM invented_title
), billed AS (
    SELECT * EXCLUDE (filled), unnest(filled) AS part, generate_subscripts(filled, 1) AS ordering FROM staffed
), credits AS (
    SELECT *, seat_of(part) AS seat, if(ordering = 1, flaw, '') AS credit_flaw,
        if(is_unscripted(genre) AND seat < 7, 'self', craft(part)) AS category,
        holder(t, seat, is_tv, troupe, year, genre) AS p, unnest(copies(credit_flaw = 'duplicate'))
    FROM billed
)
SELECT tconst, ordering, person_id(p, dangling := credit_flaw = 'unknown people') AS nconst, category,
    CASE WHEN category = 'producer' THEN 'producer'
         WHEN category = 'cinematographer' AND chance(t, 'job', 0.2) THEN 'director of photography'
         WHEN category = 'writer' THEN one_of(t + part, 'job', ['screenplay', 'story', 'written by', NULL])
    END AS job,
    CASE WHEN credit_flaw = 'broken JSON' THEN '["The "Colonel"'
         -- The regulars of a series keep their characters.
         WHEN category IN ('actor', 'actress')
             THEN characters(if(is_guest(t, seat, is_tv), t, work) * 23 + part, category = 'actress')
         WHEN part = 21 THEN '["Self - Narrator"]'
         WHEN category IN ('self', 'archive_footage', 'archive_sound') THEN '["Self"]' END AS characters
FROM credits;

CREATE OR REPLACE VIEW "title.crew" AS
WITH staffed AS (  -- this file reaches further down the credits than the principals do
    SELECT *, [part FOR part IN [9, 10, 22, 11, 12] IF is_filled(t, part, is_tv, reach := 1.15)] AS filled
    FROM invented_title
), hired AS (
    SELECT *, [holder(t, seat_of(part), is_tv, troupe, year, genre) FOR part IN filled] AS people FROM staffed
), listed AS (
    SELECT tconst, [person_id(p) FOR p IN people] AS ids,
        len(list_filter(filled, lambda part: craft(part) = 'director')) AS directing,
        if(flaw = 'unknown people', [person_id(t, dangling := true)], []) AS unknown,
        unnest(copies(flaw = 'duplicate'))
    FROM hired
)
SELECT tconst, commas(ids[:directing] || unknown) AS directors,
    commas(ids[directing + 1:] || unknown) AS writers
FROM listed;

CREATE OR REPLACE VIEW "name.basics" AS
WITH seated AS (
    SELECT p, p // 252 AS block, p % 252 >= 126 AS is_tv, p % 126 // 21 AS nth, p % 21 AS seat,
        coalesce(person_flaw(p), '') AS flaw, unnest(copies(flaw IN ('duplicate', 'repeated key'))) AS copy
    FROM range(252 * blocks()) AS numbers(p)
), lives AS (
    -- A career lasts under forty years, so nobody works as a child or after death.
    SELECT *, craft(seat) AS craft, debut(is_tv, block * 6 + nth) AS first_year,
        first_year - 19 - pick(p, 'born', 18) AS born, first_year + 40 + pick(p, 'died', 22) AS died,
        chance(p, 'has dates', 0.3) AS has_dates,
        if(is_tv, [42 + nth] || range(episode_cuts(block)[nth + 1], episode_cuts(block)[nth + 1] + 4),
           range(7 * nth, 7 * nth + 7)) AS troupe_slots
    FROM seated
), careers AS (
    SELECT *, [block * 210 + slot FOR slot IN troupe_slots
               IF is_filled(block * 210 + slot, seat, is_tv)
               AND NOT is_guest(block * 210 + slot, seat, is_tv)] AS credited
    FROM lives
)
SELECT person_id(p) AS nconst,
    CASE flaw WHEN 'no name' THEN NULL WHEN 'ancient' THEN ancient_name(p)
        ELSE person_name(p, craft = 'actress' OR (craft <> 'actor' AND chance(p, 'woman', 0.4)))
    END AS primaryName,
    -- Years BC have no sign.
    CASE WHEN flaw = 'ancient' THEN 480 + p % 40 WHEN flaw = 'repeated key' THEN born - copy
         WHEN has_dates THEN born END AS birthYear,
    CASE WHEN flaw = 'ancient' THEN 410 + p % 40 WHEN has_dates AND died <= 2025 THEN died END AS deathYear,
    CASE WHEN flaw = 'empty profession' THEN '' WHEN craft <> 'self' THEN commas([craft, CASE
        WHEN craft = 'director' AND chance(p, 'second trade', 0.6) THEN 'writer'
        WHEN chance(p, 'second trade', 0.3) THEN nullif(word(p, 'trade', 'producer producer miscellaneous
            soundtrack camera_department art_department music_department assistant_director stunts'), craft)
    END]) END AS primaryProfession,
    -- As in IMDb, some are known for a title whose principals leave them out.
    commas([title_id(t) FOR t IN
            if(credited = [] AND chance(p, 'uncredited', 0.4), [block * 210 + troupe_slots[1]], credited[:4])]
        || if(flaw = 'unknown title', [title_id(block * 210, dangling := true)], [])) AS knownForTitles
FROM careers;

---------------------------------------------------------------------------------------------------
-- Written as IMDb writes them: tabs, no quoting at all, and \N for NULL.

COPY (FROM "name.basics") TO (getvariable('folder') || '/name.basics.tsv.gz')
    (FORMAT csv, COMPRESSION gzip, HEADER, DELIMITER '\t', QUOTE '', ESCAPE '', NULLSTR '\N');
COPY (FROM "title.akas") TO (getvariable('folder') || '/title.akas.tsv.gz')
    (FORMAT csv, COMPRESSION gzip, HEADER, DELIMITER '\t', QUOTE '', ESCAPE '', NULLSTR '\N');
COPY (FROM "title.basics") TO (getvariable('folder') || '/title.basics.tsv.gz')
    (FORMAT csv, COMPRESSION gzip, HEADER, DELIMITER '\t', QUOTE '', ESCAPE '', NULLSTR '\N');
COPY (FROM "title.crew") TO (getvariable('folder') || '/title.crew.tsv.gz')
    (FORMAT csv, COMPRESSION gzip, HEADER, DELIMITER '\t', QUOTE '', ESCAPE '', NULLSTR '\N');
COPY (FROM "title.episode") TO (getvariable('folder') || '/title.episode.tsv.gz')
    (FORMAT csv, COMPRESSION gzip, HEADER, DELIMITER '\t', QUOTE '', ESCAPE '', NULLSTR '\N');
COPY (FROM "title.principals") TO (getvariable('folder') || '/title.principals.tsv.gz')
    (FORMAT csv, COMPRESSION gzip, HEADER, DELIMITER '\t', QUOTE '', ESCAPE '', NULLSTR '\N');
COPY (FROM "title.ratings") TO (getvariable('folder') || '/title.ratings.tsv.gz')
    (FORMAT csv, COMPRESSION gzip, HEADER, DELIMITER '\t', QUOTE '', ESCAPE '', NULLSTR '\N');
