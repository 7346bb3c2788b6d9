-- Folding the lines of the credits into lists must lose no line and no role.
SELECT line.*
FROM silver.all_casts AS line
LEFT JOIN gold.credit
    ON credit.content_id = line.movie_id AND credit.person_id = line.person_id AND credit.job_id = line.job_id
WHERE credit.content_id IS NULL OR (line.role IS NOT NULL AND NOT list_contains(credit.roles, line.role))
