-- Macros for every workbook. They exist while a layer is built, and in assay.connect().

-- TRY_CAST alone would round '1.5' to 2, take '2.000' for 2 where it may mean two thousand, and trust a
-- spreadsheet's '1.23E+07', which has lost digits.
CREATE OR REPLACE MACRO whole_number(text) AS
    CASE WHEN TRY_CAST(text AS BIGINT) = TRY_CAST(text AS DOUBLE)
        AND CAST(text AS VARCHAR) NOT LIKE '%.___%' AND NOT contains(lower(CAST(text AS VARCHAR)), 'e')
    THEN TRY_CAST(text AS BIGINT) END;

-- The same, where 32 bits are enough: a larger number gives NULL.
CREATE OR REPLACE MACRO small_number(text) AS TRY_CAST(whole_number(text) AS INTEGER);

-- An empty text is no list, where string_split would make it a list of one empty text.
CREATE OR REPLACE MACRO list_of(text, separator) AS string_split(nullif(text, ''), separator);

-- list_distinct does not keep the order.
CREATE OR REPLACE MACRO without_repeats(items) AS
    list_filter(items, lambda item, place: list_position(items, item) = place);
