-- Where nothing went wrong, the days must add up to the distance between the first and the last reading.
WITH travelled AS (
    SELECT turnstile_id, max(entries) - min(entries) AS distance FROM silver.reading GROUP BY turnstile_id
)
SELECT turnstile_id, distance, entries
FROM gold.turnstile_health
JOIN travelled USING (turnstile_id)
WHERE condition = 'sound' AND coalesce(entries, 0) <> distance
