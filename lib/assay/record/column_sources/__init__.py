"""Where each column that a statement writes comes from, on sqlglot's `qualify` and `lineage`.

| module | job |
|---|---|
| `table_states` | each state of each table in a record. Start here. |
| `writes` | a statement as the queries that fill its target |
| `rewrites`, `from_items`, `set_operations` | a query in the forms that sqlglot follows rightly |
| `query` | from one column of a query to the columns that it reads, through macros too |
| `expressions` | which parts of an expression its value depends on |
| `comments` | which column a comment describes |
| `known` | what earlier runs have traced |
"""
