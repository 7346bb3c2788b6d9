"""JSON, Parquet and XML."""
