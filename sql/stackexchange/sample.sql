-- An INVENTED site about home electronics, written as Stack Exchange writes its dumps.
-- Variables: folder, scale (1 is 3,000 questions), seed, and dump. Dump 1 ends with 2023 and spells tags <a><b>.
-- Each later one adds a quarter, spells them |a|b|, and edits, retags and deletes a few old posts.
SELECT CASE
    WHEN NOT getvariable('scale') >= 0.1 THEN error('scale must be at least 0.1.')
    WHEN getvariable('dump') NOT BETWEEN 1 AND 5 THEN error('dump must be from 1 to 5.')
END;

CREATE MACRO chance(n, purpose) AS (hash(concat_ws(' ', purpose, n, getvariable('seed'))) % 1000000) / 1e6;
CREATE MACRO pick(items, share) AS items[1 + CAST(floor(share * len(items)) AS INTEGER)];
CREATE MACRO people() AS CAST(900 * getvariable('scale') AS INTEGER);
CREATE MACRO dumped_at() AS TIMESTAMP '2024-01-01' + to_months(3 * (CAST(getvariable('dump') AS INTEGER) - 1));
-- True for 1% more of the rows with each later dump.
CREATE MACRO has_been(n, purpose) AS chance(n, purpose) < 0.01 * (getvariable('dump') - 1);
CREATE MACRO later(moment, days) AS moment + to_seconds(CAST(days * 86400 AS BIGINT));
CREATE MACRO stamp(moment) AS strftime(moment, '%Y-%m-%dT%H:%M:%S.%g');
CREATE MACRO attribute(name, value) AS ' ' || name || '="' || replace(replace(replace(replace(
    CAST(value AS VARCHAR), '&', '&amp;'), '<', '&lt;'), '>', '&gt;'), '"', '&quot;') || '"';

CREATE TABLE question AS
SELECT
    10 * n AS id,
    later(TIMESTAMP '2020-01-01', 1826 * pow((n - chance(n, 'when')) / count(*) OVER (), 0.7)) AS created,
    CASE WHEN chance(n, 'anonymous') > 0.03 THEN 1 + CAST(floor(people() * chance(n, 'asker')) AS INTEGER) END AS owner,
    list_filter([
        CASE WHEN (chance(n, 'sensors') < 0.4) <> has_been(n, 'retagged') THEN 'sensors' END,
        pick(['wifi', 'battery', 'c++', 'iot', 'mqtt', 'riot-os', 'c', 'iot-hub', 'c#', 'o''scope'],
            pow(chance(n, 'subject'), 1.6)),
        CASE WHEN chance(n, 'more') < 0.5 THEN pick(['wiring', 'calibration', 'noise', 'firmware'],
            pow(chance(n, 'aspect'), 1.5)) END
    ], lambda tag: tag IS NOT NULL) AS tags,
    concat(
        pick(['Why does', 'When will', 'How often should'], chance(n, 'verb')), ' my ',
        pick(['thermostat', 'door bell', '<b>bold</b> lamp', '"smart" kettle', 'café''s $5 & $9 meter'], chance(n, 'noun')),
        ' ', pick(['restart', 'drift', 'go to sleep', 'report'], chance(n, 'act')), '?',
        CASE WHEN has_been(n, 'edited') THEN ' (edited)' END
    ) AS title
FROM range(1, CAST(3000 * getvariable('scale') AS INTEGER) + 1) AS numbers(n);

CREATE TABLE post AS
WITH everything AS (
    SELECT id, 1 AS type, NULL AS parent, created, owner, tags, title FROM question
    UNION ALL
    SELECT id + place, 2, id, later(created, 0.02 * place + 40 * pow(chance(id + place, 'wait'), 5)),
        1 + CAST(floor(people() * pow(chance(id + place, 'answerer'), 5)) AS INTEGER), NULL, NULL
    FROM question, range(1, 4) AS places(place)
    WHERE chance(id, 'answers') < CASE WHEN list_contains(tags, 'battery') THEN 0.6 ELSE 0.85 END / (place * place)
    UNION ALL
    SELECT 1, 5, NULL, TIMESTAMP '2020-01-01', -1, NULL, NULL  -- a tag's wiki page
)
SELECT *, chance(coalesce(parent, id), 'gone') < 0.08 OR has_been(coalesce(parent, id), 'deleted') AS is_deleted
FROM everything
WHERE created < dumped_at();

-- Votes outlive their posts.
CREATE TABLE vote AS
SELECT 10 * id + place AS id, id AS post, CASE WHEN chance(10 * id + place, 'down') < 0.1 THEN 3 ELSE 2 END AS type,
    date_trunc('day', later(created, 300 * pow(chance(10 * id + place, 'day'), 4))) AS day
FROM post, range(1, 10) AS places(place)
WHERE place <= 10 * pow(chance(id, 'votes'), 3) AND day < dumped_at();

CREATE TABLE post_row AS
WITH scores AS (
    SELECT post AS id, sum(CASE type WHEN 2 THEN 1 ELSE -1 END) AS score FROM vote GROUP BY post
), accepted AS (
    SELECT parent AS id, min(id) AS answer FROM post WHERE chance(parent, 'accepts') < 0.55 GROUP BY parent
)
SELECT id, row_number() OVER (PARTITION BY type ORDER BY id) AS place, type, concat(
    attribute('Id', id), attribute('PostTypeId', type), attribute('ParentId', parent),
    attribute('AcceptedAnswerId', answer), attribute('CreationDate', stamp(created)),
    attribute('Score', coalesce(score, 0)),
    -- Planted flaws: a count that is no number, and an owner who is in no file.
    attribute('ViewCount', CASE WHEN type = 1 AND place = 7 THEN 'many'
        WHEN type = 1 THEN CAST(CAST(10 / (0.002 + chance(id, 'views')) AS INTEGER) AS VARCHAR) END),
    attribute('Body', '<p>Invented.</p>'),
    attribute('OwnerUserId', CASE WHEN type = 2 AND place = 5 THEN 99999999 ELSE owner END),
    attribute('LastEditDate', CASE WHEN title LIKE '%(edited)' THEN stamp(greatest(created, TIMESTAMP '2024-01-02')) END),
    attribute('Title', title),
    attribute('Tags', CASE WHEN getvariable('dump') = 1 THEN '<' || array_to_string(tags, '><') || '>'
        ELSE '|' || array_to_string(tags, '|') || '|' END),
    attribute('ContentLicense', 'invented')
) AS attributes
FROM post LEFT JOIN scores USING (id) LEFT JOIN accepted USING (id)
WHERE NOT is_deleted;

CREATE TABLE element AS
SELECT 'posts' AS root, id, attributes FROM post_row
UNION ALL  -- planted: a row twice, and a row with no id
SELECT 'posts', id, attributes FROM post_row WHERE type = 1 AND place = 3
UNION ALL
SELECT 'posts', 2, ' Id="" PostTypeId="2" CreationDate="2020-01-02T00:00:00.000" Score="0"'
UNION ALL
SELECT 'votes', id, concat(attribute('Id', id), attribute('PostId', post), attribute('VoteTypeId', type),
    attribute('CreationDate', stamp(day)))
FROM vote
UNION ALL
SELECT 'users', n, concat(
    attribute('Id', n), attribute('Reputation', CAST(1 / (0.0005 + chance(n, 'fame')) AS INTEGER) + has_been(n, 'praised')::INTEGER),
    attribute('CreationDate', stamp(later(TIMESTAMP '2019-06-01', 200 * chance(n, 'joined')))),
    attribute('DisplayName', CASE n WHEN -1 THEN 'Community' WHEN 2 THEN '<i>Zoë</i> & $co$' ELSE
        pick(['Amber', 'Brisk', 'Copper', 'Dusty', 'Eager', 'Fuzzy', 'Gentle'], chance(n, 'first')) || ' '
        || pick(['Anode', 'Relay', 'Diode', 'Fuse', 'Coil', 'Switch', 'Probe', 'Wire'], chance(n, 'last')) END))
FROM range(-1, people() + 1) AS numbers(n)
WHERE n <> 0;

CREATE MACRO document(name) AS TABLE
SELECT line FROM (
    SELECT 0 AS part, 0 AS id, chr(65279) || '<?xml version="1.0" encoding="utf-8"?>' AS line
    UNION ALL SELECT 1, 0, '<' || name || '>'
    UNION ALL SELECT 2, id, '  <row' || attributes || ' />' FROM element WHERE root = name
    UNION ALL SELECT 3, 0, '</' || name || '>'
) ORDER BY part, id;

COPY (FROM document('posts')) TO (getvariable('folder') || '/Posts.xml') (FORMAT csv, HEADER false, QUOTE '');
COPY (FROM document('users')) TO (getvariable('folder') || '/Users.xml') (FORMAT csv, HEADER false, QUOTE '');
COPY (FROM document('votes')) TO (getvariable('folder') || '/Votes.xml') (FORMAT csv, HEADER false, QUOTE '');
