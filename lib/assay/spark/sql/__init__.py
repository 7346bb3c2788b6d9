"""DuckDB's SQL as Spark's. sqlglot parses it, DuckDB says each expression's type, and only what is listed
here as giving the same answer on both engines is written out. Everything else is a `Refusal`.
"""
