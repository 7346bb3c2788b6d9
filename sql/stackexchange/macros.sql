-- Tags are <a><b> in older dumps and |a|b| since 2024. Any other text gives NULL.
CREATE OR REPLACE MACRO tags_of(text) AS
    CASE WHEN regexp_matches(text, '^((<[^<>|]+>)+|[|]([^<>|]+[|])+)$')
        THEN without_repeats(string_split(trim(replace(lower(text), '><', '|'), '<>|'), '|'))
    END;

-- A cast alone would also take 'infinity' and '1-2-3'.
CREATE OR REPLACE MACRO moment_of(text) AS
    CASE WHEN regexp_matches(text, '^[0-9]{4}-[0-9]{2}-[0-9]{2}') THEN TRY_CAST(text AS TIMESTAMP) END;

-- The question and the answer that Stack Exchange made up and added to the dumps of mid-2025.
CREATE OR REPLACE MACRO is_planted(id) AS coalesce(id IN (1000000001, 1000000010), false);
