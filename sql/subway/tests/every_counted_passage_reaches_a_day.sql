-- Splitting at midnight and summing by station neither loses anyone nor counts anyone twice.
WITH counted AS (
    SELECT sum(entries) AS entries, sum(exits) AS exits FROM gold.turnstile_interval WHERE NOT is_gap
), placed AS (
    SELECT sum(entries) AS entries, sum(exits) AS exits FROM gold.station_day
)
SELECT counted.entries, placed.entries AS placed_entries, counted.exits, placed.exits AS placed_exits
FROM counted, placed
WHERE counted.entries IS DISTINCT FROM placed.entries OR counted.exits IS DISTINCT FROM placed.exits
