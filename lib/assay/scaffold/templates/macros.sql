-- Macros for this workbook. They exist while a layer is built, and in assay.connect().
-- Each gives NULL for a text that it cannot convert exactly, and cleanse then quarantines that text.

CREATE OR REPLACE MACRO trimmed(text) AS regexp_replace(text, '^[ \t\n\r\xa0]+|[ \t\n\r\xa0]+$', '', 'g');

-- Among numbers, dates or flags, these mean "no value". .NET and Go write the year 1 for that.
CREATE OR REPLACE MACRO is_marker(text) AS
    CASE WHEN regexp_matches(text, '[1-9]') THEN starts_with(text, '0001-01-01T00:00:00')
    ELSE lower(trimmed(text)) IN (
        '', 'na', 'n/a', 'n.a.', '#n/a', '#div/0!', 'nan', 'nat', 'null', 'none', '<na>', '\n', '0000-00-00',
        '*', '**', '***', '****', '-', '--', '---', '–', '—', '.', '..', '...', '…', '?', ':'
    ) END;

-- The typographic minus, spaces and apostrophe as their plain forms.
CREATE OR REPLACE MACRO plain_signs(text) AS
    translate(trimmed(text), chr(8722) || chr(160) || chr(8239) || chr(8217), '-  ''');

-- An accountant's '(12.50)' and '12.50-' as '-12.50'.
CREATE OR REPLACE MACRO minus_first(text) AS regexp_replace(trimmed(text), '^\((.+)\)$|^(.+)-$', '-\1\2');

CREATE OR REPLACE MACRO currency_pattern() AS '[\s\xa0]*([$€£¥]|EUR|USD|GBP|CHF|CAD|AUD|JPY|SEK|NOK|DKK|PLN|INR)[\s\xa0]*';

-- An accountant's '$ -' is zero. A dash alone is no value.
CREATE OR REPLACE MACRO dash_as_zero(text) AS
    regexp_replace(text, '^[\s\xa0]*(' || currency_pattern() || '[-–—]|[-–—]' || currency_pattern() || ')[\s\xa0]*$', '0');

-- A later file's '12,5' or '1,234.50', spelt as the first files are. '1,250' can mean two numbers, and stays.
CREATE OR REPLACE MACRO respelt(text, point, other) AS
    CASE WHEN NOT contains(text, other) OR regexp_matches(text, '^\D*[1-9]\d{0,2}[.,]\d{3}\D*$') THEN text
    WHEN regexp_matches(text, '^[^.,]*\d+([' || point || ']\d{3})*[' || other || ']\d+[^\d.,]*$')
    THEN replace(replace(text, point, ''), other, point)
    WHEN regexp_matches(text, '^[^.,]*\d+([' || other || ']\d{3})+[' || point || ']\d+[^\d.,]*$')
    THEN replace(text, other, '') ELSE text END;

-- The same only of a number with a fraction, as a later file's first refund is. A bare '(1)' may be a footnote.
CREATE OR REPLACE MACRO plainly_signed(text) AS
    regexp_replace(plain_signs(text), '^\( ?(.*\d[.,]\d+) ?\)$|^(.*\d[.,]\d+)-$', '-\1\2');

-- '1.234,5' or '1 234,5' as '1234.5', given its marks. '007' is a code, and '12,34' has no thousands.
CREATE OR REPLACE MACRO plain_number(text, point := '.', thousands := '') AS
    -- The first case only spares most values the cost of the second.
    CASE WHEN regexp_full_match(text, '-?(0|[1-9]\d*)' || if(point = '.', '(\.\d+)?', '')) THEN text
    WHEN regexp_matches(text, '\d') AND regexp_full_match(
        plainly_signed(text),
        '[-+]?(0|[1-9]\d*|[1-9]\d{0,2}(( \d{3})+|(\Q' || thousands || '\E\d{2,3})*\Q' || thousands || '\E\d{3}))?'
            || '(\Q' || point || '\E\d*)?([eE][-+]?\d{1,3})?'
    ) THEN replace(replace(replace(plainly_signed(text), ' ', ''), thousands, ''), point, '.') END;

-- A spreadsheet's arithmetic leaves '5.55e-17' of 0. It also leaves '6.999999999999999' of 7.
CREATE OR REPLACE MACRO is_residue(text) AS regexp_full_match(text, '\s*[-+]?\d([.,]\d+)?[eE]-0?(9|[1-9]\d)\s*');

-- A cast alone would round '1.5' to 2. '1.000' is left out too, since it may be a thousand.
CREATE OR REPLACE MACRO as_integer(text, point := '.', thousands := '') AS
    TRY_CAST(CASE WHEN regexp_full_match(text, '0|[1-9]\d*') THEN text WHEN is_residue(text) THEN '0'
    ELSE regexp_extract(plain_number(text, point, thousands), '^[-+]?\d+(\.(0{0,2}|(0{8}|9{8})\d*))?$') END AS BIGINT);

CREATE OR REPLACE MACRO if_finite(number) AS CASE WHEN isfinite(number) THEN number END;

CREATE OR REPLACE MACRO as_double(text, point := '.', thousands := '') AS
    if_finite(TRY_CAST(plain_number(text, point, thousands) AS DOUBLE));

-- For a cast to DECIMAL, which would round a number with more places, and takes an empty text for none.
CREATE OR REPLACE MACRO within_places(text, places, point := '.', thousands := '') AS
    CASE WHEN point = '.' AND regexp_full_match(text, '(0|[1-9]\d*)(\.\d{0,' || places || '})?') THEN text
    WHEN places = 2 AND is_residue(text) THEN '0'
    ELSE regexp_extract(
        -- An exponent is written out first.
        CASE WHEN regexp_matches(text, '\d[eE][-+]?[01]?\d\s*$')
        THEN CAST(TRY_CAST(plain_number(text, point, thousands) AS DECIMAL(38, 22)) AS VARCHAR)
        ELSE plain_number(text, point, thousands) END,
        '^[-+]?\d*(\.\d{0,' || places || '}0*|\.\d{' || places || '}(0{6}|9{6})\d*)?$'
    ) END;

-- What all spellings of one number, date or time have in common, and rounding or cutting it would change.
CREATE OR REPLACE MACRO digits_of(text) AS regexp_replace(text, '[eE][-+]?\d+|[^1-9]', '', 'g');

-- The result of a cast, if it still says what its text did. The first test only spares the cost of the second.
CREATE OR REPLACE MACRO unless_changed(typed, text) AS
    CASE WHEN CAST(typed AS VARCHAR) = text THEN typed
    WHEN digits_of(CAST(typed AS VARCHAR)) = digits_of(text) THEN typed END;

CREATE OR REPLACE MACRO unless_items_changed(typed, text) AS
    CASE WHEN '[' || array_to_string(CAST(typed AS VARCHAR[]), ',') || ']' = text THEN typed
    WHEN digits_of(coalesce(array_to_string(CAST(typed AS VARCHAR[]), ','), '')) = digits_of(text) THEN typed END;

-- An entry for each key and value of a JSON text. Neither the order of fields nor an empty one matters.
CREATE OR REPLACE MACRO parts_of(text) AS list_sort(list_transform(
    regexp_extract_all(regexp_replace(text, '("[^"]*":\s*)?null', '', 'g'), '"(\\.|[^"\\])*"|[^\s,:\[\]{}"]+'),
    lambda part: digits_of(part)));

CREATE OR REPLACE MACRO unless_parts_changed(typed, text) AS
    CASE WHEN CAST(to_json(typed) AS VARCHAR) = text THEN typed
    WHEN parts_of(CAST(to_json(typed) AS VARCHAR)) = parts_of(text) THEN typed END;

-- As numbers, section '1.10' and section '1.1' would be one.
CREATE OR REPLACE MACRO ends_like_a_code(text) AS regexp_matches(text, '\.[1-9]0\s*$');

-- A statistical office's '110 e', '110 (p)' or '110*' is the number '110', and a flag.
CREATE OR REPLACE MACRO flag_pattern() AS '([\d:])( [bcdefnprsuz]{1,3}| ?[(\[][A-Za-z]{1,3}[)\]]| ?[*†‡]{1,3})$';

CREATE OR REPLACE MACRO unflagged(text) AS regexp_replace(trimmed(text), flag_pattern(), '\1');

CREATE OR REPLACE MACRO flag_of(text) AS trim(regexp_extract(trimmed(text), flag_pattern(), 2), ' ()[]');

CREATE OR REPLACE MACRO as_flag(text) AS
    CASE lower(trimmed(text))
        WHEN 'true' THEN true WHEN 'yes' THEN true WHEN 'false' THEN false WHEN 'no' THEN false
    END;

-- %Y alone would take '24' for the year 24.
CREATE OR REPLACE MACRO as_timestamp(text, formats) AS
    CASE WHEN year(try_strptime(trimmed(text), formats)) >= 1000 THEN try_strptime(trimmed(text), formats) END;

CREATE OR REPLACE MACRO as_date(text, formats) AS CAST(as_timestamp(text, formats) AS DATE);

-- A spelling that the first files did not have, if it can mean only one day. '01/02/2024' can mean two.
CREATE OR REPLACE MACRO as_evident_date(text) AS
    CAST(CASE
        WHEN NOT regexp_matches(text, '[1-9]\d{3}') THEN NULL
        WHEN regexp_matches(text, '^(1[3-9]|[23]\d)[./-]\d|^\d\d?/(1[3-9]|[23]\d)/')
        THEN try_strptime(text, ['%d.%m.%Y', '%d/%m/%Y', '%d-%m-%Y', '%m/%d/%Y'])
        ELSE try_strptime(text, ['%Y-%m-%d', '%Y/%m/%d', '%d %b %Y', '%d-%b-%Y', '%d %B %Y', '%b %d, %Y', '%B %d, %Y'])
    END AS DATE);

-- A program may leave out the fraction or the seconds where they are zero.
CREATE OR REPLACE MACRO as_evident_timestamp(text) AS
    CASE WHEN regexp_full_match(text, '[1-9]\d{3}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?') THEN try_strptime(
        replace(text, 'T', ' '), ['%Y-%m-%d %H:%M', '%Y-%m-%d %H:%M:%S', '%Y-%m-%d %H:%M:%S.%f']
    ) END;

-- '9:05', '09:05:30' or '9:05 PM'. '25:10' is no time of day.
CREATE OR REPLACE MACRO as_time(text) AS
    CASE WHEN regexp_matches(text, '^\s*\d\d?:\d\d') THEN CAST(try_strptime(
        replace(upper(trimmed(text)), ' ', ''), ['%H:%M', '%H:%M:%S', '%H:%M:%S.%f', '%I:%M%p', '%I:%M:%S%p']
    ) AS TIME) END;

-- An ISO time that states its zone, as the time in UTC.
CREATE OR REPLACE MACRO as_utc(text) AS
    CASE WHEN regexp_full_match(trimmed(text), '\d{4}-\d\d-\d\d[T ][\d:]{5,8}(\.\d{1,6}0*)?(Z| UTC| ?[-+][\d:]{2,5})')
    THEN make_timestamp(epoch_us(TRY_CAST(regexp_replace(trimmed(text), ' ([-+])', '\1') AS TIMESTAMPTZ))) END;

-- The same for another spelling that ends in 'GMT+1', 'UTC' or '-0500', as forms, e-mails and servers' logs have.
CREATE OR REPLACE MACRO zone_of(text) AS regexp_extract(
    trimmed(text), ' ((GMT|UTC)([-+](0?\d|1[0-4])(:?[0-5]\d)?)?|[-+](0\d|1[0-4]):?[0-5]\d)$');

CREATE OR REPLACE MACRO minutes_east(zone) AS CASE WHEN zone <> '' THEN if(contains(zone, '-'), -1, 1) * (
    60 * coalesce(TRY_CAST(regexp_extract(zone, '(\d\d?)(:?\d\d)?$', 1) AS BIGINT), 0)
    + coalesce(TRY_CAST(regexp_extract(zone, '\d:?(\d\d)$', 1) AS BIGINT), 0)) END;

CREATE OR REPLACE MACRO as_zoned(text, formats) AS make_timestamp(
    epoch_us(as_timestamp(replace(text, zone_of(text), ''), formats)) - 60000000 * minutes_east(zone_of(text)));

-- ISO times with up to nine digits of a second, as .NET and Go write them. The type ends at 1677 and 2262.
CREATE OR REPLACE MACRO as_nanoseconds(text) AS TRY_CAST(
    regexp_extract(trimmed(text), '^\d{4}-\d\d-\d\d[T ][\d:]{5,8}(\.\d{1,9})?$') AS TIMESTAMP_NS);

CREATE OR REPLACE MACRO as_utc_nanoseconds(text) AS timezone('UTC', TRY_CAST(regexp_replace(
    regexp_extract(trimmed(text), '^\d{4}-\d\d-\d\d[T ][\d:]{5,8}(\.\d{1,9})?(Z| UTC| ?[-+][\d:]{2,5})$'),
    ' ([-+])', '\1') AS TIMESTAMPTZ_NS));

-- A spreadsheet's count of days, to the second. Only 1927 to 2091 are taken for dates.
CREATE OR REPLACE MACRO as_serial(text, start_of_1970 := 25569) AS
    CASE WHEN regexp_full_match(trimmed(text), '[1-6]\d{4}([.,]\d+)?') THEN make_timestamp(1000000 * CAST(
        round(86400 * (TRY_CAST(replace(trimmed(text), ',', '.') AS DOUBLE) - start_of_1970)) AS BIGINT)) END;

-- The same in a later file. Old Macs count from 1904, which would give a day four years too early.
-- And '51224', which would be in 2040, is rather 5/12/24.
CREATE OR REPLACE MACRO as_recent_timestamp(text, first_year) AS
    CASE WHEN year(as_serial(text)) BETWEEN first_year AND first_year + 10 THEN as_serial(text) END;

CREATE OR REPLACE MACRO as_recent_date(text, first_year) AS
    CASE WHEN length(text) = 5 THEN CAST(as_recent_timestamp(text, first_year) AS DATE) END;

-- The label of a row that adds up the others.
CREATE OR REPLACE MACRO is_total(text) AS regexp_full_match(lower(text),
    '[\s\xa0]*((grand |sub-?)?totals?|sum|(zwischen|gesamt)?summe|gesamt|insgesamt|totaal|totale) ?:?[\s\xa0]*');

CREATE OR REPLACE MACRO is_subtotal(text) AS is_total(text) AND regexp_matches(lower(text), 'grand|sub|zwischen');

-- Whether a number is the sum of the others in its file, less the rows that are apart, such as subtotals.
CREATE OR REPLACE MACRO is_sum(n, file, is_apart := false) AS
    abs(sum(if(is_apart, NULL, n)) OVER (PARTITION BY file) - if(is_apart, 1, 2) * n) <= abs(n) / 1000;

-- A spreadsheet's subtotal 'North Total' is of the group 'North'.
CREATE OR REPLACE MACRO group_of(label) AS regexp_replace(trimmed(label), '(?i) (total|ergebnis|summe)$', '');

CREATE OR REPLACE MACRO is_of_group(label) AS group_of(label) <> trimmed(label);

CREATE OR REPLACE MACRO is_group_sum(n, file, label) AS
    is_of_group(label) AND is_sum(nullif(n, 0), file || '/' || group_of(label));

-- An accounting report ends a section with 'Total for Amy', or with 'Total Rent' below a bare heading 'Rent'.
CREATE OR REPLACE MACRO section_of(label) AS regexp_replace(trimmed(label), '(?i)^total ', '');

CREATE OR REPLACE MACRO is_total_for(label) AS regexp_matches(trimmed(label), '(?i)^total for ');

CREATE OR REPLACE MACRO is_section_total(n, file, label) AS
    is_total_for(label) OR (section_of(label) <> trimmed(label) AND 1 = max(
        if(n IS NULL AND section_of(label) = trimmed(label), 1, 0)) OVER (PARTITION BY file, section_of(label)));

CREATE OR REPLACE MACRO is_file_sum(n, file, label) AS
    is_sum(nullif(n, 0), file, is_subtotal(label) OR is_of_group(label));

-- Whether another row called Total is the sum of the file, with this one among its records.
CREATE OR REPLACE MACRO is_in_total(n, file, label, is_apart) AS
    n < max(if(is_total(label), n, NULL)) OVER (PARTITION BY file) AND abs(
        sum(if(is_apart, NULL, n)) OVER (PARTITION BY file) - 2 * max(if(is_total(label), n, NULL)) OVER (PARTITION BY file)
    ) < abs(n) / 1000;

CREATE OR REPLACE MACRO is_balance(text) AS regexp_matches(lower(trimmed(text)),
    '^((opening|closing|ending|beginning) balance|(balance )?(brought|carried) forward|(balance|saldo):?$)');

CREATE OR REPLACE MACRO may_be_total(text) AS is_balance(text)
    OR regexp_matches(lower(text), '^[\s\xa0]*$|\b((sub)?totals?|sum|summe|gesamt|insgesamt|totaal|totale)\b');
