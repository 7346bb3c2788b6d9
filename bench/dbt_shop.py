"""A dbt-duckdb project that does for three invented files what `assay new` writes for them.

It loads them as text, types them, sums them up, and tests all of it. It has no quarantine or report.
"""

import json
from itertools import product
from pathlib import Path

# For each file, its columns with their types, and those that refer to another file's id.
TYPES = {
    "customers": {"id": "INTEGER", "name": "VARCHAR", "region": "VARCHAR"},
    "orders": {"id": "INTEGER", "customer_id": "INTEGER", "order_date": "DATE", "status": "VARCHAR"},
    "payments": {"id": "INTEGER", "order_id": "INTEGER", "method": "VARCHAR", "amount": "INTEGER"},
}
PARENTS = {"customer_id": "customers", "order_id": "orders"}
SUMMARIES = {
    "orders": "date_trunc('month', {0}order_date) AS month, {0}status, count(*) AS n",
    "payments": "{0}method, count(*) AS n, sum({0}amount) AS amount",
}


def own(column: str, shop: str) -> str:
    """Files with the same columns would be one table."""
    return column if column == "id" else shop + column


def write_project(folder: Path, source: Path, shops: list[str]) -> list[str]:
    """Return the arguments of dbt that build it. Each of the `shops` begins the names of three files."""
    models, tested = {}, []
    for shop, (name, types) in product(shops, TYPES.items()):
        table, types = shop + name, {own(column, shop): type_ for column, type_ in types.items()}
        casts = ", ".join(f"TRY_CAST({column} AS {type_}) AS {column}" for column, type_ in types.items())
        models[f"bronze_{table}"] = f"SELECT * FROM read_csv('{source}/{table}.csv', all_varchar = true)"
        models[f"silver_{table}"] = f"SELECT DISTINCT {casts} FROM {{{{ ref('bronze_{table}') }}}}"
        columns = [{"name": column, "data_tests": _tests(column, shop)} for column in types]
        tested.append({"name": f"silver_{table}", "columns": columns})
    for shop, (name, figures) in product(shops, SUMMARIES.items()):
        table, figures = shop + name, figures.format(shop)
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


def _tests(column: str, shop: str) -> list[object]:
    tests: list[object] = ["not_null", *["unique"] * (column == "id")]
    if parent := PARENTS.get(column.removeprefix(shop)):
        tests.append({"relationships": {"arguments": {"to": f"ref('silver_{shop}{parent}')", "field": "id"}}})
    return tests
