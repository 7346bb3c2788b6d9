-- How the MTA's files spell things, and one aggregate. What values mean is decided in the notebooks.

CREATE OR REPLACE MACRO tidy(text) AS nullif(upper(trim(text)), '');

-- A date with a four-digit year, without the midnight that some exports append. Anything else gives ''.
CREATE OR REPLACE MACRO bare_date(text) AS regexp_extract(
    tidy(text), '^(\d\d?/\d\d?/\d{4}|\d{4}-\d\d-\d\d)([T ](00:00(:00(\.0+)?)?|12:00:00 AM))?$', 1);

-- An ISO date, or one with slashes in the given format.
CREATE OR REPLACE MACRO date_of(text, format) AS
    CAST(coalesce(try_strptime(bare_date(text), format), try_strptime(bare_date(text), '%Y-%m-%d')) AS DATE);

CREATE OR REPLACE MACRO time_of(text) AS CAST(coalesce(
    try_strptime(tidy(text), '%H:%M:%S'),
    try_strptime(tidy(text), '%H:%M:%S.%g'),
    try_strptime(tidy(text), '%H:%M'),
    try_strptime(tidy(text), '%I:%M:%S %p'),
    try_strptime(tidy(text), '%I:%M %p')) AS TIME);

-- Digits, perhaps grouped by commas. A spreadsheet's 1.23E+09 has lost its last digits, and gives NULL.
CREATE OR REPLACE MACRO counter_of(text) AS CASE
    WHEN regexp_matches(text, '^\s*(\d{1,15}(\.0+)?|\d{1,3}(,\d{3}){1,4})\s*$')
    THEN TRY_CAST(replace(text, ',', '') AS BIGINT) END;

-- LNQR456W and 456LNQRW are the same lines.
CREATE OR REPLACE MACRO sorted_letters(text) AS array_to_string(list_sort(string_split(text, '')), '');

-- Summed as decimals, because a sum of floats depends on the order in which threads finish.
CREATE OR REPLACE MACRO mean_coverage(share) AS round(avg(CAST(share AS DECIMAL(9, 8))), 4);
