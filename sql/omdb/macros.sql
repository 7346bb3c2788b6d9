-- Ids are whole numbers from 1 up.
CREATE OR REPLACE MACRO id_of(text) AS CASE WHEN small_number(text) > 0 THEN small_number(text) END;

-- TRY_CAST alone would take 'epoch' and 'infinity' for dates, and '99-1-2' for one in the first century.
CREATE OR REPLACE MACRO date_of(text) AS
    CASE WHEN regexp_matches(text, '^[0-9]{4}-[0-9]{2}-[0-9]{2}$') THEN TRY_CAST(text AS DATE) END;

-- A gathered list in one order, whatever the order of its rows; empty where there were none.
CREATE OR REPLACE MACRO in_order(items) AS coalesce(list_sort(items), []);
