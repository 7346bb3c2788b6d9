"""A dbt-duckdb project that does for three invented files what `assay new` writes for them.

It loads them as text, types them, sums them up, and tests all of it. It has no quarantine or report.
"""

import json
from pathlib import Path

# For each file, its columns with their types, and those that refer to another file's id.
TYPES = {
    "customers": {"id": "INTEGER", "name": "VARCHAR", "region": "VARCHAR"},
    "orders": {"id": "INTEGER", "customer_id": "INTEGER", "order_date": "DATE", "status": "VARCHAR"},
    "payments": {"id": "INTEGER", "order_id": "INTEGER", "method": "VARCHAR", "amount": "INTEGER"},
}
PARENTS = {"customer_id": "customers", "order_id": "orders"}
SUMMARIES = {
    "orders": "date_trunc('month', order_date) AS month, status, count(*) AS n",
    "payments": "method, count(*) AS n, sum(amount) AS amount",
}


def write_project(folder: Path, source: Path) -> list[str]:
    """Return the arguments of dbt that build it."""
    models, tested = {}, []
    for table, types in TYPES.items():
        casts = ", ".join(f"TRY_CAST({column} AS {type_}) AS {column}" for column, type_ in types.items())
        models[f"bronze_{table}"] = f"SELECT * FROM read_csv('{source}/{table}.csv', all_varchar = true)"
        models[f"silver_{table}"] = f"SELECT DISTINCT {casts} FROM {{{{ ref('bronze_{table}') }}}}"
        columns = [{"name": column, "data_tests": _tests(column)} for column in types]
        tested.append({"name": f"silver_{table}", "columns": columns})
    for table, figures in SUMMARIES.items():
        models[f"gold_{table}"] = f"SELECT {figures} FROM {{{{ ref('silver_{table}') }}}} GROUP BY ALL"
        tested.append({"name": f"gold_{table}", "columns": [{"name": "n", "data_tests": ["not_null"]}]})
    target = {"type": "duckdb", "path": str(folder / "shop.duckdb"), "threads": 2}
    settings = {  # JSON is YAML too
        "dbt_project.yml": {"name": "shop", "profile": "shop", "models": {"+materialized": "table"}},
        "profiles.yml": {"shop": {"target": "local", "outputs": {"local": target}}},
        "models/tests.yml": {"version": 2, "models": tested},
    }
    (folder / "models").mkdir(parents=True)
    for name, value in settings.items():
        (folder / name).write_text(json.dumps(value), encoding="utf-8")
    for name, sql in models.items():
        (folder / "models" / f"{name}.sql").write_text(sql, encoding="utf-8")
    places = ["--project-dir", str(folder), "--profiles-dir", str(folder)]
    return ["--no-send-anonymous-usage-stats", "build", *places]


def _tests(column: str) -> list[object]:
    tests: list[object] = ["not_null", *["unique"] * (column == "id")]
    if parent := PARENTS.get(column):
        tests.append({"relationships": {"arguments": {"to": f"ref('silver_{parent}')", "field": "id"}}})
    return tests
