"""The checks that a new table starts with."""

from dataclasses import replace
from itertools import islice

from assay.checks.run import evaluate
from assay.checks.usual import FEWEST_COMPARED
from assay.core import database
from assay.core.database import Connection
from assay.core.sql_text import quote
from assay.profiling import keys, naming
from assay.profiling.references import Seen
from assay.profiling.suggesting import suggestions, uniqueness
from assay.profiling.suggestion import Suggestion
from assay.scaffold import spelling
from assay.scaffold.inferring.plan import PlannedTable, Usual

# The usual days between two dates of a table, up to which it has each of these periods.
_CADENCES = {6: "day", 27: "week", 89: "month", 364: "quarter"}


def suggested(con: Connection, table: PlannedTable, parents: list[str], seen: Seen) -> list[Suggestion]:
    """The key's checks, then those suggested. Another column that happens not to repeat only warns."""
    key = table.identity.key
    found = [*(Suggestion("not_null", (name,)) for name in key), *([uniqueness(key, {})] if key else [])]
    own = [(check.name, check.arguments) for check in found]
    for check in suggestions(table.name, con, layer="silver", parents=parents, seen=seen):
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
    return found if key else [*found, *_possible_key(con, table, found)]


def _possible_key(con: Connection, table: PlannedTable, checks: list[Suggestion]) -> list[Suggestion]:
    """An id that has not repeated so far is no sure key. But if a later export overlaps, it shows there."""
    settled = [check.arguments[:1] for check in checks if check.name in ("unique", "relationships")]
    full = (name for name, rows in table.filled.items() if rows == table.rows >= keys.FEW)
    ids = (name for name in full if naming.is_identifier(name) and (name,) not in settled)
    distinct = (name for name in ids if keys.is_unique(con, quote("silver", table.name), [name]))
    return [
        Suggestion(
            "unique", (name,), {"severity": "warn", "name": f"no {name} repeats, as when files overlap"}
        )
        for name in islice(distinct, 1)
    ]


def usual(con: Connection, table: PlannedTable) -> Usual | None:
    """Warnings on the number of rows and the main amount of a dated table."""
    if not table.period:
        return None
    by, relation = spelling.sql(table.period.name), f"silver.{spelling.sql(table.name)}"
    days = f"SELECT DISTINCT CAST({quote(table.period.name)} AS DATE) AS day FROM {relation}"
    steps = f"SELECT day, day - lag(day) OVER (ORDER BY day) AS step FROM ({days})"
    is_far = "arg_max(step, day) > greatest(21, 3 * quantile_disc(step, 0.75))"
    step, ends_in_stray = database.one(con, f"SELECT quantile_disc(step, 0.25), {is_far} FROM ({steps})")
    datepart = next((name for most, name in _CADENCES.items() if (step or 1) <= most), "year")
    if datepart in ("day", "week") and table.comes_by_month:  # or a bad file would be compared with itself
        datepart = "month"
    expressions = ["count(*)"]
    if table.amount:
        amount = spelling.sql(table.amount)
        expressions.append(
            f"sum({amount})" + f" FILTER (WHERE {table.in_currency})" * bool(table.in_currency)
        )
    options = {"by": table.period.name, "datepart": datepart, "severity": "warn"}
    checks = [Suggestion("as_usual", (expression,), options) for expression in expressions]
    # Once true it stays so, whichever dates arrive. Days are compared with those whole weeks before them.
    earlier = FEWEST_COMPARED * (7 if datepart == "day" else 1)
    when = f"SELECT count(DISTINCT date_trunc('{datepart}', {by})) > {earlier} FROM {relation}"
    # A last date far from the rest may be mistyped. The checks then stay on, so that the run names it.
    is_tried = database.one(con, when)[0] and not ends_in_stray
    results = evaluate(con, relation, [each.check for each in checks]) if is_tried else []
    return Usual(checks, datepart, when, any(result.status != "pass" for result in results))
