"""Tables that are empty because an optional file is missing.

The file has one warning, in bronze. A check that finds nothing to examine for the same reason is left out of
the results: it has not passed, and it is no news.
"""

import re
from collections.abc import Iterable

from assay.checks.results import Result, Results
from assay.core.formatting import counted
from assay.layer.table_stats import Build

# A table after FROM or an inner join. An empty one on the optional side of a join empties nothing.
_REQUIRED = re.compile(r'\b(?:from|(?<!left )(?<!anti )(?<!full )(?<!outer )join)\s+(?:"?\w+"?\.)*"?(\w+)')


def cause(layer: Build, table: str, seen: frozenset[str] = frozenset()) -> str | None:
    """The missing file from which `table`, as in `gold.credit`, descends through empty tables alone."""
    catalog, _, name = table.lower().partition(".")
    if catalog not in (layer.name, "temp"):
        return layer.record.starved.get(f"{catalog}.{name}")
    if table in seen or name not in map(str.lower, layer.stats.tables(catalog)):
        return None
    if not layer.stats.is_empty(catalog, name):
        return None
    if file := layer.record.loads.get(name, {}).get("missing"):
        return str(file)
    sql = " ".join(entry["sql"] for entry in layer.record.statements if entry["target"] == table.lower())
    return _first_cause(layer, _REQUIRED.findall(sql.lower()), seen | {table})


def _first_cause(layer: Build, names: Iterable[str], seen: frozenset[str] = frozenset()) -> str | None:
    wanted = set(names)
    known = dict.fromkeys([*layer.record.starved, *(entry["target"] for entry in layer.record.statements)])
    causes = (cause(layer, table, seen) for table in known if table.partition(".")[2] in wanted)
    return next(filter(None, causes), None)


def _excuse(layer: Build, result: Result) -> str | None:
    is_idle = result.status != "pass" and not result.examined and not result.failed
    if not is_idle or not (layer.record.source or {}).get("missing"):
        return None
    return cause(layer, result.table) or _first_cause(layer, result.reads - {result.table.partition(".")[2]})


def without_excused(layer: Build, results: Iterable[Result], *, say: bool = False) -> Results:
    """The results, less those that examined nothing and read a table which a missing file left empty."""
    excuses = {result: _excuse(layer, result) for result in results}
    excused = [result for result, file in excuses.items() if file]
    if say and excused:
        files = ", ".join(dict.fromkeys(filter(None, excuses.values())))
        print(f"{excused[0].table}: {counted(len(excused), 'check')} left out, for want of {files}.")
    return Results(result for result, file in excuses.items() if not file)


def starved(layer: Build) -> dict[str, str]:
    """For the record: each such table of this layer and the earlier ones, with its file."""
    if not (layer.record.source or {}).get("missing"):
        return {}
    tables = layer.stats.tables(layer.name)
    own = [f"{layer.name}.{table}".lower() for table in tables if table != "quarantine"]
    return {table: file for table in [*layer.record.starved, *own] if (file := cause(layer, table))}
