"""The cheap figures: one scan for all columns, in constant memory, and exact at any size."""

import math
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from assay.core import database
from assay.core.database import Connection
from assay.profiling.columns import ProfiledColumn

Figures = dict[str, Any]  # DuckDB's answers by name, until `plain` makes a `ColumnProfile` of them
LONGEST = 200
_SQUARABLE = 1e140  # past this a sum of squares may overflow, which to DuckDB is an error
_SHRINK = 2.0**600  # a power of two, so that dividing by it loses no digit


def shown(column: ProfiledColumn, value: str) -> str:
    """SQL for a value on its way to Python, whose dates end in the year 9999."""
    if column.kind == "date":
        return f"CAST({value} AS VARCHAR)" + (" || '+00'" if column.has_zone else "")
    return f"left({value}, {LONGEST + 1})" if column.kind == "text" else value


def position(column: ProfiledColumn, value: str) -> str:
    """SQL for a value's place on a histogram's axis: days, seconds or the number itself."""
    if column.type.id == "date":
        return f"({value} - DATE '1970-01-01')"
    if column.kind == "date":
        return f"CAST(floor(epoch({value})) AS BIGINT)"
    return value if column.is_integer else f"CAST({value} AS DOUBLE)"


def totals(
    con: Connection, relation: str, columns: Sequence[ProfiledColumn]
) -> tuple[int, dict[ProfiledColumn, Figures]]:
    """The number of rows, and each column's figures. Those named with `_` are for the next steps only."""
    wanted = {column: _aggregates(column) for column in columns}
    listed = ", ".join(sql for aggregates in wanted.values() for sql in aggregates.values())
    rows, *values = database.one(con, f"SELECT count(*), {listed} FROM {relation}")
    answers = iter(values)
    found = {column: {name: next(answers) for name in aggregates} for column, aggregates in wanted.items()}
    for column, figures in found.items():
        figures["missing"] = rows - figures["_count"]
        figures["_count"] -= figures.get("nan", 0) + figures.get("infinite", 0)
        if column.kind == "number" and figures["_count"]:
            figures |= _moments(con, relation, column, figures)
        if figures.get("length") and figures["length"]["min"] is None:
            del figures["length"]
    return rows, found


def scaled(figures: Figures, factor: float) -> Figures:
    """A sample's totals as estimates for the whole."""
    counts = {"_count", "_elements", "missing", "nan", "infinite"}
    found = {name: round(figures[name] * factor) for name in counts if figures.get(name)}
    return figures | found | ({"sum": float(figures["sum"]) * factor} if figures.get("sum") else {})


def _aggregates(column: ProfiledColumn) -> dict[str, str]:
    value = column.value
    found = {"_count": f"count({column.sql})"}
    if column.is_ordered:
        found |= {end: shown(column, f"{end}({value})") for end in ("min", "max")}
    if column.kind in ("number", "date"):
        found["_span"] = f"[{position(column, f'min({value})')}, {position(column, f'max({value})')}]"
    if column.is_float:
        found["nan"] = f"count(CASE WHEN isnan({column.sql}) THEN 1 END)"
    if column.is_float or column.kind == "date":
        found["infinite"] = f"count({column.sql}) - count({value}) - {found.get('nan', 0)}"
    if column.kind == "number":
        double = f"CAST({value} AS DOUBLE)"
        if column.is_float:
            double = f"CASE WHEN abs({double}) < {_SQUARABLE} THEN {double} END"
        found["sum"] = f"sum({value})" if _sums_exactly(column) else f"fsum({double})"
        found["variance"] = f"var_samp({double})"
    if column.kind in ("text", "list"):
        size = f"length({value})"
        found["length"] = f"{{'min': min({size}), 'max': max({size}), 'mean': avg({size})}}"
    if column.kind == "list":
        found["_elements"] = f"sum(length({value}))"
    return found


def _sums_exactly(column: ProfiledColumn) -> bool:
    """Whether 128 bits hold the sum of any table that fits on a disk."""
    if column.type.id == "decimal":
        return dict(column.type.children)["precision"] <= 26
    return column.is_integer and "huge" not in column.type.id


def _moments(con: Connection, relation: str, column: ProfiledColumn, figures: Figures) -> Figures:
    total, variance, scale = figures["sum"], figures["variance"], 1.0
    if max(map(abs, figures["_span"])) >= _SQUARABLE:
        scale, small = _SHRINK, f"{column.value} / {_SHRINK!r}"
        total, variance = database.one(con, f"SELECT fsum({small}), var_samp({small}) FROM {relation}")
    found = {"sum": total if scale == 1 else total * scale, "mean": float(total / figures["_count"]) * scale}
    if variance is not None:
        found |= {"variance": variance * scale * scale, "stddev": math.sqrt(variance) * scale}
    return found


def plain(value: Any) -> Any:
    """A figure as strict JSON holds it, without working fields and those that have no value."""
    match value:
        case dict():
            pairs = ((name, plain(item)) for name, item in value.items() if not name.startswith("_"))
            return {name: item for name, item in pairs if item is not None}
        case list():
            return [plain(item) for item in value]
        case Decimal():
            return float(value)
        case float() if not math.isfinite(value):
            return None
        case str() if len(value) > LONGEST:
            return value[: LONGEST - 1] + "…"
    return value
