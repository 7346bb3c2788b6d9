"""The checks that a new table starts with."""

from dataclasses import replace

from assay.checks.run import evaluate
from assay.core import database
from assay.core.database import Connection
from assay.core.sql_text import quote
from assay.profiling.suggesting import suggestions, uniqueness
from assay.profiling.suggestion import Suggestion
from assay.scaffold import spelling
from assay.scaffold.inferring.plan import PlannedTable, Usual

# The usual days between two dates of a table, up to which it has each of these periods.
_CADENCES = {6: "day", 27: "week", 89: "month", 364: "quarter"}


def suggested(con: Connection, table: PlannedTable, parents: list[str]) -> list[Suggestion]:
    """The key's checks, then those suggested. Another column that happens not to repeat only warns."""
    key = table.identity.key
    found = [*(Suggestion("not_null", (name,)) for name in key), *([uniqueness(key, {})] if key else [])]
    own = [(check.name, check.arguments) for check in found]
    for check in suggestions(table.name, con, layer="silver", parents=parents):
        column = check.arguments[0] if check.arguments else None
        if (check.name, check.arguments) in own or column == table.file:
            continue
        if check.name.startswith("unique"):
            check = replace(check, options={"severity": "warn"})
        elif check.name == "accepted_values":
            if column in table.private or column not in table.content:
                continue
            check = replace(check, options=check.options | {"name": f"no new kind of {column}"})
        found.append(check)
    return found


def usual(con: Connection, table: PlannedTable) -> Usual | None:
    """Warnings on the number of rows and the main amount of a dated table."""
    if not table.period:
        return None
    by, relation = spelling.sql(table.period.name), f"silver.{spelling.sql(table.name)}"
    days = f"SELECT DISTINCT CAST({quote(table.period.name)} AS DATE) AS day FROM {relation}"
    steps = f"SELECT day - lag(day) OVER (ORDER BY day) AS step FROM ({days})"
    step = database.one(con, f"SELECT quantile_disc(step, 0.25) FROM ({steps})")[0] or 1
    datepart = next((name for most, name in _CADENCES.items() if step <= most), "year")
    expressions = ["count(*)", *([f"sum({spelling.sql(table.amount)})"] if table.amount else [])]
    options = {"by": table.period.name, "datepart": datepart, "severity": "warn"}
    checks = [Suggestion("as_usual", (expression,), options) for expression in expressions]
    when = f"SELECT has_past({by}, (SELECT max({by}) FROM {relation}), '{datepart}') FROM {relation}"
    results = evaluate(con, relation, [each.check for each in checks]) if database.one(con, when)[0] else []
    return Usual(checks, datepart, when, any(result.status != "pass" for result in results))
