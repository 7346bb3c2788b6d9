"""The rows in which two versions of a table differ, from one join or grouping, which can spill."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from assay.core import database
from assay.core.database import Connection
from assay.core.formatting import Table
from assay.core.sql_text import literal

EXAMPLES = 3  # of each kind
MOST_COLUMNS_SHOWN = 8
Texts = tuple[str | None, ...]


@dataclass(frozen=True)
class ComparedRows:
    """Two queries whose columns are `c0`, `c1`, …, and stand for `names`."""

    before: str
    now: str
    names: list[str]
    cast: frozenset[int] = frozenset()  # the places of those whose type has changed


@dataclass(frozen=True)
class RowDiff:
    added: int = 0
    removed: int = 0
    changed: int = 0
    columns: dict[str, int] = field(default_factory=dict)  # the changed rows, by the column that differs
    examples: Table | None = None


def is_unique(con: Connection, rows: str, key: Sequence[int]) -> bool:
    """NULL counts as a value, as it does when rows are matched."""
    repeated = f"SELECT 1 FROM ({rows}) GROUP BY {_listed(key)} HAVING count(*) > 1 LIMIT 1"
    return not con.execute(repeated).fetchall()


def by_key(con: Connection, versions: ComparedRows, key: Sequence[int], with_examples: bool) -> RowDiff:
    """`key` has the places of columns that are unique in both."""
    others = [place for place in range(len(versions.names)) if place not in key]
    counts = ", ".join(f"count_if(_differs{place})" for place in others)
    first_keys = (
        f"list_transform(min(struct_pack({_listed(key)}), {EXAMPLES}), lambda _key: {_as_text(key, '_key.')})"
    )
    groups = con.execute(
        f"SELECT _kind, count(*), CAST([{counts}] AS BIGINT[]), {first_keys}"
        f" FROM ({_matched(versions, key, others)}) WHERE _kind IS NOT NULL GROUP BY _kind"
    ).fetchall()
    totals = {kind: total for kind, total, _, _ in groups}
    by_column: list[int] = next((counts for kind, _, counts, _ in groups if kind == "changed"), [])
    columns = {place: count for place, count in zip(others, by_column, strict=False) if count}
    examples = None
    if with_examples and groups:
        shown = [*dict.fromkeys([*key, *sorted(columns, key=lambda place: -columns[place]), *others])]
        keys = {kind: [*map(tuple, first)] for kind, _, _, first in groups}
        examples = _examples(con, versions, key, keys, shown[: max(MOST_COLUMNS_SHOWN, len(key) + 1)])
    return RowDiff(
        totals.get("added", 0),
        totals.get("removed", 0),
        totals.get("changed", 0),
        {versions.names[place]: count for place, count in columns.items()},
        examples,
    )


def _matched(versions: ComparedRows, key: Sequence[int], others: Sequence[int]) -> str:
    """A row for each key of either version. `_kind` is NULL if it is the same in both."""
    differs = {place: f"_old.c{place} IS DISTINCT FROM _new.c{place}" for place in others}
    columns = [
        *(f"coalesce(_new.c{place}, _old.c{place}) AS c{place}" for place in key),
        *(f"{sql} AS _differs{place}" for place, sql in differs.items()),
        "CASE WHEN _old._is IS NULL THEN 'added' WHEN _new._is IS NULL THEN 'removed'"
        f" WHEN {' OR '.join(differs.values()) or 'FALSE'} THEN 'changed' END AS _kind",
    ]
    return (
        f"SELECT {', '.join(columns)} FROM (SELECT *, TRUE AS _is FROM ({versions.now})) AS _new"
        f" FULL JOIN (SELECT *, TRUE AS _is FROM ({versions.before})) AS _old"
        f" ON {' AND '.join(f'_old.c{place} IS NOT DISTINCT FROM _new.c{place}' for place in key)}"
    )


def _examples(
    con: Connection,
    versions: ComparedRows,
    key: Sequence[int],
    keys: dict[str, list[Texts]],
    shown: Sequence[int],
) -> Table:
    """They are looked up afterwards, so that the join carries no values along."""
    added, removed, changed = (keys.get(kind, []) for kind in ("added", "removed", "changed"))

    def look_up(rows: str, wanted: list[Texts]) -> dict[Texts, Texts]:
        types = con.sql(f"SELECT {_listed(key)} FROM ({rows})").types
        matches = (
            " AND ".join(
                f"c{place} IS NOT DISTINCT FROM TRY_CAST({literal(text)} AS {type_})"
                for place, type_, text in zip(key, types, each, strict=True)
            )
            for each in wanted
        )
        number = " ".join(f"WHEN {match} THEN {n}" for n, match in enumerate(matches))
        sql = f"SELECT CASE {number} END AS _n, {_as_text(shown)} FROM ({rows}) WHERE _n IS NOT NULL"
        return {wanted[n]: values for n, values in con.execute(sql).fetchall()} if wanted else {}

    old, new = look_up(versions.before, removed + changed), look_up(versions.now, added + changed)
    lines = [("added", new.get(each)) for each in added] + [("removed", old.get(each)) for each in removed]
    for each in changed:
        lines += [("was", old.get(each)), ("is now", new.get(each))]
    rows = [[kind, *values] for kind, values in lines if values]
    return Table(["", *(versions.names[place] for place in shown)], rows)


def whole_rows(con: Connection, versions: ComparedRows, with_examples: bool) -> RowDiff:
    """Without a key, a changed row is one removed and one added. Each copy of a row counts."""
    places = range(len(versions.names))
    shown = places[:MOST_COLUMNS_SHOWN]
    added, removed, *samples = database.one(
        con,
        "SELECT sum(_more) FILTER (_more > 0), sum(-_more) FILTER (_more < 0),"
        f" min({_as_text(shown)}, {EXAMPLES}) FILTER (_more > 0),"
        f" min({_as_text(shown)}, {EXAMPLES}) FILTER (_more < 0)"
        f" FROM (SELECT {_listed(places)}, sum(_side) AS _more"
        f" FROM (SELECT *, 1 AS _side FROM ({versions.now})"
        f" UNION ALL SELECT *, -1 FROM ({versions.before})) GROUP BY ALL HAVING _more <> 0)",
    )
    rows = [
        [kind, *row] for kind, some in zip(["added", "removed"], samples, strict=True) for row in some or []
    ]
    table = Table(["", *(versions.names[place] for place in shown)], rows) if rows and with_examples else None
    return RowDiff(added or 0, removed or 0, examples=table)


def _listed(places: Sequence[int]) -> str:
    return ", ".join(f"c{place}" for place in places)


def _as_text(places: Sequence[int], prefix: str = "") -> str:
    return f"[{', '.join(f'CAST({prefix}c{place} AS VARCHAR)' for place in places)}]"
