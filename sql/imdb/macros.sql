-- IMDb pads an id to seven digits and no further, so each number has exactly one spelling.
CREATE OR REPLACE MACRO is_id(id, prefix) AS
    starts_with(id, prefix) AND regexp_full_match(id, '..([0-9]{7}|[1-9][0-9]{7,8})');

-- The number in an id: 'tt0000042' gives 42.
CREATE OR REPLACE MACRO number_of(id) AS CAST(substr(id, 3) AS INTEGER);

-- The same for two sets of pairs of ids, in any order, and all but surely different for different sets.
CREATE OR REPLACE MACRO checksum(one, other) AS sum(hash(CAST(one AS BIGINT) * 4294967296 + other) % 1000000007);
