-- Five weeks of an invented subway, as five files in the MTA's layouts and with the flaws of the real ones.
-- Set the variables `folder`, `scale` (1 is about 5,000 turnstiles) and `seed`.
--
-- There are at least twelve stations. The flaws sit at fixed places among them, so that no seed misses
-- one, and those of single turnstiles come back every 1,000 turnstiles.

SET VARIABLE scale = CAST(coalesce(getvariable('scale'), 0.03) AS DOUBLE);
SET VARIABLE seed = CAST(coalesce(getvariable('seed'), 1) AS VARCHAR);

-- From 0 to 1, and the same for the same arguments and seed.
CREATE MACRO chance(n, topic) AS (md5_number_lower(concat_ws(' ', n, topic, getvariable('seed'))) % 10000) / 10000;

CREATE TABLE turnstile AS
WITH named AS (
    FROM (VALUES
        (0, 'LANTERN SQ', 'LNQ45', 'BMT'),  -- one station, whose lines come in two orders
        (1, 'LANTERN SQ', '45LNQ', 'IRT'),
        (2, 'QUINCE ST', '1', 'IRT'),       -- three stations of one name
        (3, 'QUINCE ST', 'CE', 'IND'),
        (4, 'QUINCE ST', '1', 'PTH')
    ) AS v(s, station, lines, division)
), stations AS (
    SELECT
        s,
        coalesce(station, concat_ws(' ',
            ['THIMBLE', 'OTTER', 'MARZIPAN', 'KESTREL', 'BOBBIN', 'JUNIPER', 'TEASEL'][s % 7 + 1],
            ['AV', 'PARK', 'WHARF', 'HILL', 'YARD'][s % 5 + 1],
            nullif(s // 35, 0))) AS station,
        coalesce(lines, ['NRW', '23', 'AC', 'JZ', '7', 'FG'][s % 6 + 1]) AS lines,
        coalesce(division, if(s % 16 = 15, 'PTH', ['BMT', 'IRT', 'IND'][s % 3 + 1])) AS division
    FROM range(greatest(12, round(getvariable('scale') * 500))::BIGINT) AS numbers(s)
    LEFT JOIN named USING (s)
)
SELECT
    stations.*,
    s * 10 + place AS t,
    t % 1000 AS role,
    printf('Z%03d', s) AS control_area,
    printf('R9%02d', s) AS unit,
    printf('00-%02d-%02d', place // 5, place % 5) AS scp,
    (15 + 110 * chance(s, 'station') ^ 2) * (0.5 + chance(t, 'turnstile')) AS busyness,
    (100_000 + 9_000_000 * chance(t, 'counter'))::BIGINT AS start,
    -- PATH reports every 4 h 12 min, each turnstile by its own clock. The others keep to one of four grids.
    if(division = 'PTH', 15_120, 14_400) AS period,
    if(division = 'PTH', (14_000 * chance(t, 'clock'))::BIGINT, 3600 * [0, 3, 0, 1, 3, 2][s % 6 + 1]) AS phase
FROM stations, range(10) AS places(place);

-- What really happened: the people who had passed each turnstile by each of its reports.
CREATE TABLE truth AS
WITH reports AS (
    SELECT *, TIMESTAMP '2024-02-17' + to_seconds(phase + n * period) AS standard_time
    FROM turnstile, range(210) AS numbers(n)
), traffic AS (
    SELECT
        *,
        -- The turnstiles ignore daylight saving, so their reports move by an hour on the clock.
        standard_time + to_hours((standard_time >= '2024-03-10 02:00')::INTEGER) AS moment,
        standard_time - INTERVAL 2 HOUR AS middle,
        busyness * [0.15, 0.9, 1.6, 1.3, 1.9, 0.7][hour(middle) // 4 + 1]
            * [0.92, 1.03, 1.06, 1.04, 0.97, 0.62, 0.5][isodow(middle)]
            * (0.94 + 0.12 * chance(middle::DATE, 'weather')) AS usual
    FROM reports
)
SELECT
    *,
    sum(round(usual * (0.8 + 0.4 * chance(t * 1000 + n, 'in')))::BIGINT) OVER so_far AS came,
    sum(round(usual * (0.6 + 0.4 * chance(t * 1000 + n, 'out')))::BIGINT) OVER so_far AS went
FROM traffic
WHERE moment < '2024-03-23'
WINDOW so_far AS (PARTITION BY t ORDER BY n);

-- What the counters showed.
CREATE TABLE shown AS
WITH restarts AS (
    SELECT t, came AS came_before, went AS went_before, n AS restart
    FROM truth
    WHERE (role, n) IN ((23, 80), (61, 185))  -- the second is new in the last week
)
SELECT
    t, n, role, control_area, unit, scp, station, lines, division, moment,
    if(chance(t * 1000 + n, 'audit') < 0.008 AND role <> 5, 'RECOVR AUD', 'REGULAR') AS description,
    CASE
        WHEN role IN (12, 74) THEN 1_500_000_000 + start - came         -- backward
        WHEN n >= restart THEN came - came_before                       -- reset
        WHEN role = 35 AND n >= 100 THEN 2_000_000_000 + start + came   -- a jump
        WHEN role = 56 AND n = 60 THEN start + came - 900               -- one reading out of line
        ELSE start + came
    END AS entries,
    CASE
        WHEN role = 12 THEN 900_000_000 + start - went
        WHEN n >= restart THEN went - went_before
        ELSE start // 2 + went
    END AS exits
FROM truth
LEFT JOIN restarts USING (t)
WHERE NOT (role = 87 AND n BETWEEN 50 AND 85)                           -- silent for six days
    AND NOT (role = 98 AND n > 120)                                     -- taken out
    AND NOT (role = 109 AND n < 70)                                     -- put in
    AND NOT (s = 11 AND n BETWEEN 100 AND 112)                          -- a whole station is cut off
    AND (chance(t * 1000 + n, 'lost') > 0.004 OR role IN (5, 56));      -- the odd report is lost

CREATE TABLE delivered AS
WITH reports AS (
    FROM shown
    UNION ALL  -- a recovered audit that contradicts the regular one
    SELECT * REPLACE ('RECOVR AUD' AS description, 7 AS entries) FROM shown WHERE role = 5 AND n % 50 = 20
), weeks AS (
    SELECT *, date_diff('day', DATE '2024-02-17', moment) // 7 AS week FROM reports
    UNION ALL  -- the third file repeats the last day of the second
    SELECT *, 2 FROM reports WHERE moment::DATE = '2024-03-01'
)
SELECT
    * REPLACE (if(t = 70 AND n IN (30, 31), '', scp) AS scp),
    if(t = 71 AND n IN (33, 34), '#####', strftime(moment, '%H:%M:%S')) AS clock
FROM weeks;

-- The MTA's weekly layout: counters of ten digits, lines padded with spaces, CRLF.
CREATE MACRO weekly(wanted) AS TABLE
SELECT rpad(line, 130, ' ') FROM (
    SELECT -1 AS t, NULL AS n, 'C/A,UNIT,SCP,STATION,LINENAME,DIVISION,DATE,TIME,DESC,ENTRIES,EXITS' AS line
    UNION ALL
    SELECT t, n, concat_ws(',', control_area, unit, scp, station, lines, division, strftime(moment, '%m/%d/%Y'),
        clock, description, printf('%010d', entries::BIGINT), printf('%010d', exits::BIGINT))
    FROM delivered WHERE week = wanted)
ORDER BY t, n, line;

COPY (FROM weekly(0)) TO (getvariable('folder') || '/turnstile_240224.txt')
    (FORMAT csv, HEADER false, QUOTE '', NEW_LINE '\r\n');
COPY (FROM weekly(3)) TO (getvariable('folder') || '/turnstile_240316.txt')
    (FORMAT csv, HEADER false, QUOTE '', NEW_LINE '\r\n');
COPY (FROM weekly(4)) TO (getvariable('folder') || '/turnstile_240323.txt')
    (FORMAT csv, HEADER false, QUOTE '', NEW_LINE '\r\n');

-- A copy that went through pandas.
COPY (
    SELECT line FROM (
        SELECT -1 AS place, ',CA,UNIT,SCP,STATION,LINENAME,DIVISION,DATE,TIME,DESC,ENTRIES,EXITS' AS line
        UNION ALL
        SELECT row_number() OVER (ORDER BY t, n, description) - 1 AS place, concat_ws(',', place, control_area,
            unit, scp, station, lines, division, strftime(moment, '%m/%d/%Y'), clock, description, entries, exits)
        FROM delivered WHERE week = 1)
    ORDER BY place
) TO (getvariable('folder') || '/240302.csv.gz') (FORMAT csv, HEADER false, QUOTE '', COMPRESSION gzip);

-- An export from the yearly archive: another header, ISO dates, the latest rows first.
COPY (
    SELECT control_area AS "C/A", unit AS "Unit", scp AS "SCP", station AS "Station", lines AS "Line Name",
        division AS "Division", strftime(moment, '%Y-%m-%dT00:00:00.000') AS "Date", clock AS "Time",
        description AS "Description", entries AS "Entries", exits AS "Exits"
    FROM delivered WHERE week = 2
    ORDER BY moment DESC, t, description
) TO (getvariable('folder') || '/archive_export.csv');
