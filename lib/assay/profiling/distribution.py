"""The costly figures of a column. All come from counting its values, which DuckDB can spill to disk."""

import math
from itertools import pairwise
from typing import Any

from assay.core import database
from assay.core.database import Connection
from assay.profiling.columns import ProfiledColumn
from assay.profiling.totals import Figures, position, shown

QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
BINS, EXTREMES, FREQUENT = 20, 5, 10
_TELLING = 5  # a value seen fewer times in a sample may be there by luck


def distribution(
    con: Connection, relation: str | None, part: str, column: ProfiledColumn, whole: Figures
) -> Figures:
    """`whole` has the totals of `relation`, and `part` is that or a sample. With None, only it is read."""
    if not whole["_count"]:
        return {"distinct": 0, "approximate": []}
    edges = _edges(column, *whole["_span"]) if "_span" in whole else []
    wanted = _aggregates(column, edges)
    is_shown = column.is_ordered or column.kind == "boolean"
    # A digest takes 16 bytes, however wide the list or the BLOB.
    value = column.value if is_shown else f"md5_number(CAST({column.sql} AS VARCHAR))"
    counts = f"SELECT {value} AS _value, count(*) AS _n FROM {part} GROUP BY 1"
    counts = f"SELECT * FROM ({counts}) WHERE _value IS NOT NULL"
    if column.kind == "number":
        running = "sum(_n) OVER (ORDER BY _value ROWS UNBOUNDED PRECEDING)"
        counts = f"SELECT *, CAST({running} AS BIGINT) AS _upto, sum(_n) OVER () - 1 AS _last FROM ({counts})"
    answers = database.one(con, f"SELECT {', '.join(wanted.values())} FROM ({counts})")
    found = dict(zip(wanted, answers, strict=True))
    is_partial = (found["_seen"] or 0) < whole["_count"]
    if is_partial:
        found["distinct"] = _estimate(con, relation, column, found, whole["_count"])
    if not found["_seen"]:  # the sample missed a sparse column altogether
        return {"distinct": found["distinct"], "approximate": ["distinct"] if found["distinct"] else []}
    if "quantiles" in found:
        found["quantiles"] = {
            str(share): _between(low, high, (found["_seen"] - 1) * share % 1)
            for share, (low, high) in zip(QUANTILES, found["quantiles"], strict=True)
        }
    if edges:
        counted = [high - low for low, high in pairwise([0, *found["histogram"], found["_seen"]])]
        labels = _dates(con, column, edges[:-1], whole["max"]) if column.kind == "date" else edges
        found["histogram"] = {"edges": labels, "counts": counted}
    return _scaled_up(found, whole) if is_partial else found | {"approximate": []}


def _aggregates(column: ProfiledColumn, edges: list[Any]) -> dict[str, str]:
    found = {"distinct": "count(*)", "_seen": "sum(_n)", "_once": "count(*) FILTER (_n = 1)"}
    if column.is_ordered:
        for name, end in (("smallest", "min"), ("largest", "max")):
            found[name] = f"list_transform({end}(_value, {EXTREMES}), lambda _v: {shown(column, '_v')})"
    if column.is_ordered or column.kind == "boolean":
        # Ties go to the smaller value, so that the same data gives the same list.
        found["frequent"] = (
            f"list_transform(min({{'n': -_n, 'v': _value}}, {FREQUENT}),"
            f" lambda _v: {{'value': {shown(column, '_v.v')}, 'count': -_v.n}})"
        )
    if column.kind == "number":
        around = (
            [
                f"min(CASE WHEN _upto > {side}(_last * {share}e0) THEN _value END)"
                for side in ("floor", "ceil")
            ]
            for share in QUANTILES
        )
        found["quantiles"] = f"[{', '.join(f'[{low}, {high}]' for low, high in around)}]"
    if edges:
        place = position(column, "_value")
        # As text, an edge takes the type of the column, whatever its width.
        below = (f"sum(CASE WHEN {place} < '{edge!r}' THEN _n ELSE 0 END)" for edge in edges[1:-1])
        found["histogram"] = f"[{', '.join(below)}]"
    return found


def _between(low: Any, high: Any, share: float) -> Any:
    return low if low == high else float(low) * (1 - share) + float(high) * share


def _edges(column: ProfiledColumn, low: Any, high: Any) -> list[Any]:
    """Whole numbers get bins of a whole width: otherwise every few bins would hold one value more.

    The last edge is the greatest value, and belongs to the last bin.
    """
    if column.is_integer or column.kind == "date":
        width = (high - low) // BINS + 1
        return [*range(low, high + 1, width), high]
    # Rounded, so that a rating of 5.5 falls in the bin that starts at 5.5 and not at 5.500000000000001.
    inner = {float(f"{_between(low, high, step / BINS):.14g}") for step in range(1, BINS)}
    return [low, *sorted(edge for edge in inner if low < edge < high), high]


def _dates(con: Connection, column: ProfiledColumn, edges: list[int], last: str) -> list[str]:
    is_day = column.type.id == "date"
    moment = "DATE '1970-01-01' + CAST(_edge AS INTEGER)" if is_day else "make_timestamp(_edge * 1000000)"
    rows = con.execute(
        f"SELECT TRY({shown(column, moment)}) FROM unnest(CAST({edges} AS BIGINT[])) AS _edges(_edge)"
        " ORDER BY _edge"
    ).fetchall()
    return [*(text or last for (text,) in rows), last]


def _scaled_up(found: Figures, whole: Figures) -> Figures:
    scale = whole["_count"] / found["_seen"]
    if "frequent" in found:
        telling = [each for each in found["frequent"] if each["count"] >= _TELLING]
        found["frequent"] = [each | {"count": round(each["count"] * scale)} for each in telling] or None
    if "histogram" in found:
        found["histogram"]["counts"] = [round(count * scale) for count in found["histogram"]["counts"]]
    for name, end in (("smallest", "min"), ("largest", "max")):
        if name in found and found[name][0] != whole[end]:
            found[name] = [whole[end], *found[name]][:EXTREMES]
    return found | {"approximate": [name for name in found if name[0] != "_" and found[name] is not None]}


def _estimate(
    con: Connection, relation: str | None, column: ProfiledColumn, found: Figures, count: int
) -> int | None:
    """DuckDB's sketch costs a scan and is often a tenth off, so the sample speaks where it can."""
    seen, once, met = found["_seen"] or 0, found["_once"], found["distinct"]
    if once == seen and seen > 10 * math.sqrt(count):  # enough draws for repeats to meet: a key
        return count
    if seen and once <= met / 10:  # nearly every value was met again: a vocabulary
        return met + once
    if not relation or column.kind in ("list", "struct"):  # hashing those costs more than all other figures
        return None
    sketch = database.one(con, f"SELECT approx_count_distinct({column.value}) FROM {relation}")[0]
    return max(1, met, min(sketch, count - (seen - met)))
