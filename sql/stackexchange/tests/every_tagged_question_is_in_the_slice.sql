-- A second route to the slice: the tag between its delimiters, in the text as it arrived.
SELECT posts.post_id, raw.Tags
FROM silver.posts
JOIN bronze.posts AS raw ON raw.Id = CAST(posts.post_id AS VARCHAR)
JOIN gold.topic ON contains(translate(lower(raw.Tags), '<>', '||'), '|' || topic.tag || '|')
WHERE posts.post_type_id = 1
    AND posts.tags IS NOT NULL
    AND (topic.since IS NULL OR posts.created_at >= topic.since)
    AND posts.post_id NOT IN (SELECT question_id FROM gold.questions)
    -- Of two differing rows with one id, silver kept only one.
    AND raw.Id NOT IN (SELECT Id FROM bronze.posts WHERE Id IS NOT NULL GROUP BY Id HAVING count(*) > 1)
