-- IMDb pads an id to seven digits and no further, so each number has exactly one spelling.
CREATE OR REPLACE MACRO is_id(id, prefix) AS
    starts_with(id, prefix) AND regexp_full_match(id, '..([0-9]{7}|[1-9][0-9]{7,8})');

-- The number in an id: 'tt0000042' gives 42.
CREATE OR REPLACE MACRO number_of(id) AS CAST(substr(id, 3) AS INTEGER);
