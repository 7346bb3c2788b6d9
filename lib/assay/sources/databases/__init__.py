"""A database's tables as Parquet files, from one consistent read. See docs/databases.md."""
