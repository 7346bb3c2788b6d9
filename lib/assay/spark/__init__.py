"""`assay spark`: the plan of a local run, run on other files by Apache Spark. See docs/spark.md."""
