-- Each director and writer of the crew file has that credit, whether or not they are a principal.
WITH crew AS (
    SELECT tconst, unnest(directors) AS nconst, 'director' AS job FROM silver.title_crew
    UNION ALL
    SELECT tconst, unnest(writers), 'writer' FROM silver.title_crew
)
SELECT crew.*
FROM crew
ANTI JOIN (SELECT * FROM gold.credit WHERE job IN ('director', 'writer')) AS credit
    ON title_id = number_of(tconst) AND person_id = number_of(nconst) AND credit.job = crew.job
