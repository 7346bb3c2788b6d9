-- Merging principals and crew may fold rows together, but it never loses a person's part in a title.
SELECT tconst, nconst, category
FROM silver.title_principals
ANTI JOIN gold.credit
    ON title_id = number_of(tconst)
    AND person_id = number_of(nconst)
    AND credit.job = coalesce(category, 'unknown')
WHERE nconst IS NOT NULL
