-- Merging the two files must lose neither an image without a licence nor a licence without an image.
SELECT image_id FROM silver.image_ids
UNION
SELECT image_id FROM silver.image_licenses
EXCEPT
SELECT image_id FROM gold.image
