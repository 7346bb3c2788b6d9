"""Tables of versions: each state that a row has had, with the time in which it was valid."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime

from assay.checks import expression_is_true, no_rows
from assay.checks.model import Check
from assay.checks.results import Result, sample_of
from assay.core import database
from assay.core.database import Connection
from assay.core.errors import AssayError, nearest
from assay.core.formatting import counted
from assay.core.sql_text import as_compared, literal, quote
from assay.layer.history.common_types import changed_values, common_types
from assay.record.catalog import columns_of, sql_name, types_of
from assay.record.entries import Types

Moment = datetime | date | str | None
PERIOD = ("valid_from", "valid_to")


@dataclass(frozen=True)
class Snapshot:
    """`table` and `source` are whole names, as SQL."""

    table: str
    source: str
    key: Sequence[str]
    track: Sequence[str]
    starts: str  # SQL on a row of the source: when its version begins
    as_of: str  # SQL: the time that the source as a whole tells of
    now: str  # SQL: the time to use where those are not after a row's last change
    types: Types  # the source's, by its columns' names in lower case
    dated_by: str  # the column that was given as `at`, in lower case, or nothing

    @property
    def _keys(self) -> str:
        return ", ".join(map(quote, self.key))

    def first(self) -> str:
        return (
            f"CREATE OR REPLACE TABLE {self.table} AS\n"
            f"SELECT *, {self.starts} AS valid_from, CAST(NULL AS TIMESTAMP) AS valid_to FROM {self.source}"
        )

    def following(self, published: str) -> str:
        """The table is made anew from the published one, so that running it twice is running it once."""
        return f"""CREATE OR REPLACE TABLE {self.table} AS
{self._comparison(published)}, versions AS (
    SELECT * EXCLUDE (_is_new) FROM stacked WHERE valid_to IS NOT NULL
    UNION ALL BY NAME
    SELECT held.* FROM held SEMI JOIN arrived ON {self._same("held", "arrived", [*self.key, *self.track])}
    UNION ALL BY NAME
    FROM closed WHERE valid_to IS DISTINCT FROM valid_from
    UNION ALL BY NAME
    FROM opened
)
SELECT * EXCLUDE (valid_from, valid_to), valid_from, valid_to FROM versions"""

    def too_early(self, published: str) -> str:
        """How many rows would change at a time before their last change, and the latest such change."""
        return f"""{self._comparison(published)}, changed AS (
    SELECT {self._keys}, valid_from FROM opened UNION ALL SELECT {self._keys}, valid_to FROM closed
)
SELECT count(DISTINCT row({self._keys})), max(_last)
FROM changed JOIN known USING ({self._keys}) WHERE changed.valid_from < _last"""

    def _comparison(self, published: str) -> str:
        """Stacking the two gives them the same columns, in types that hold the values of both."""
        compared = [*self.key, *self.track]
        return f"""WITH stacked AS (
    SELECT *, {self.starts} AS valid_from, CAST(NULL AS TIMESTAMP) AS valid_to, true AS _is_new
    FROM {self.source}
    UNION ALL BY NAME
    SELECT *, false AS _is_new FROM {published}
), arrived AS (
    SELECT * EXCLUDE (_is_new) FROM stacked WHERE _is_new
), held AS (
    SELECT * EXCLUDE (_is_new) FROM stacked WHERE NOT _is_new AND valid_to IS NULL
), known AS (
    SELECT {self._keys}, max(coalesce(valid_to, valid_from)) AS _last
    FROM stacked WHERE NOT _is_new GROUP BY ALL
), opened AS (
    -- A row may change, or come back, and still carry its old time.
    SELECT arrived.* REPLACE (CASE
        WHEN arrived.valid_from < _last THEN {self.now}
        WHEN arrived.valid_from = _last THEN greatest({self.now}, _last)
        ELSE arrived.valid_from
    END AS valid_from)
    FROM arrived
    ANTI JOIN held ON {self._same("arrived", "held", compared)}
    LEFT JOIN known ON {self._same("arrived", "known", self.key)}
), closed AS (
    SELECT held.* REPLACE (
        coalesce(opened.valid_from, if({self.as_of} > held.valid_from, {self.as_of}, {self.now})) AS valid_to
    )
    FROM held
    ANTI JOIN arrived ON {self._same("held", "arrived", compared)}
    LEFT JOIN opened ON {self._same("held", "opened", self.key)}
)"""

    @staticmethod
    def _same(one: str, other: str, columns: Sequence[str]) -> str:
        return " AND ".join(f"{one}.{quote(c)} IS NOT DISTINCT FROM {other}.{quote(c)}" for c in columns)

    def comments(self) -> list[str]:
        return [
            f"COMMENT ON COLUMN {self.table}.valid_from IS 'When this version of the row began.'",
            f"COMMENT ON COLUMN {self.table}.valid_to IS 'When it ended; NULL for the current version.'",
        ]

    def checks(self) -> list[Check]:
        keys, is_filled = self._keys, " AND ".join(f"{quote(name)} IS NOT NULL" for name in self.key)
        versions = f"PARTITION BY {keys} ORDER BY valid_from, valid_to NULLS LAST"
        return [
            expression_is_true(
                f"{is_filled} AND valid_from IS NOT NULL", name="every version has a key and a start"
            ),
            no_rows(
                f"SELECT {keys}, count(*) AS current_versions FROM {self.table} WHERE valid_to IS NULL"
                f" GROUP BY {keys} HAVING count(*) > 1",
                name="one current version of each key",
            ),
            no_rows(
                f"SELECT {keys}, valid_from, valid_to, lead(valid_from) OVER ({versions}) AS next_from"
                f" FROM {self.table}"
                " QUALIFY valid_to <= valid_from OR next_from < coalesce(valid_to, 'infinity')",
                name="no versions overlap",
            ),
        ]


def planned(
    con: Connection,
    layer: str,
    table: str,
    source: str,
    key: str | Sequence[str],
    track: str | Sequence[str] | None = None,
    at: Moment = None,
) -> Snapshot:
    """`source` is a whole name in lower case, as `silver.customers` is."""
    columns = columns_of(con, source)
    if not columns or source == f"{layer}.{table}".lower():
        raise AssayError(
            f"A snapshot is of another table or view, such as silver.customers, not of {source!r}."
        )
    if taken := [name for name in columns if name.lower() in PERIOD]:
        raise AssayError(
            f"{source} has a column {taken[0]} of its own. Rename it in a view, and snapshot that."
        )
    spelling = {name.lower(): name for name in columns}

    def named(given: str | Sequence[str]) -> list[str]:
        names = [given] if isinstance(given, str) else list(given)
        for name in (name for name in names if name.lower() not in spelling):
            raise AssayError(f"{source} has no column {name!r}. {nearest(name, columns)}")
        return [spelling[name.lower()] for name in names]

    if not (keys := named(key)):
        raise AssayError("A snapshot needs a key: the column or columns that identify a row.")
    dated_by = spelling.get(at.lower()) if isinstance(at, str) else None
    tracked = [name for name in columns if name != dated_by] if track is None else named(track)
    starts = as_of = now = f"TIMESTAMP {literal(_moment(None if dated_by else at).isoformat(' '))}"
    relation = sql_name(con, source)
    if dated_by:
        is_zoned = "TIME ZONE" in columns[dated_by]
        starts = ("timezone('UTC', {})" if is_zoned else "CAST({} AS TIMESTAMP)").format(quote(dated_by))
        starts, as_of = f"coalesce({starts}, {now})", f"(SELECT max({starts}) FROM {relation})"
    compared = [name for name in tracked if name not in keys]
    types = {as_compared(name): type_ for name, type_ in columns.items()}
    return Snapshot(
        quote(layer, table), relation, keys, compared, starts, as_of, now, types, (dated_by or "").lower()
    )


def _moment(at: Moment) -> datetime:
    """In UTC, without a zone."""
    try:
        moment = datetime.now(UTC) if at is None else datetime.fromisoformat(str(at))
    except ValueError:
        raise AssayError(
            f"at is a date or a time, such as '2024-03-01', or a column of the source, not {at!r}."
        ) from None
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def repeated_keys(con: Connection, snapshot: Snapshot, source: str) -> list[Result]:
    """A failure, if the source has several rows for a key."""
    keys = ", ".join(map(quote, snapshot.key))
    sql = f"SELECT {keys}, count(*) AS rows FROM {snapshot.source} GROUP BY {keys} HAVING count(*) > 1"
    (count,) = database.one(con, f"SELECT count(*) FROM ({sql})")
    if not count:
        return []
    (rows,) = database.one(con, f"SELECT count(*) FROM {snapshot.source}")
    name = f"one row per {' and '.join(snapshot.key)}, for its snapshot"
    detail = f"{counted(count, 'key')} with several rows. Make the source unique, or give another key."
    return [Result(source, name, "fail", rows, count, 0, sql, detail, sample_of(con, sql), con=con)]


def statement(con: Connection, snapshot: Snapshot, table: str, *, may_continue: bool) -> str:
    """The one that makes the table, from its published versions if it has any."""
    had = types_of(con, f"previous.{table}".lower()) if may_continue else {}
    if has_versions := set(PERIOD) <= set(had):
        _require_continuable(con, snapshot, table, had)
    return snapshot.following(quote("previous", table)) if has_versions else snapshot.first()


def _require_continuable(con: Connection, snapshot: Snapshot, table: str, had: Types) -> None:
    if lacking := [name for name in snapshot.key if as_compared(name) not in had]:
        raise AssayError(
            f"The published {table} has no column {lacking[0]}, so that cannot be its key."
            " Keep the old key, or give the new snapshot another name."
        )
    _require_common_types(con, table, {quote("previous", table): had, snapshot.source: snapshot.types})
    count, last = database.one(con, snapshot.too_early(quote("previous", table)))
    if count:
        raise AssayError(
            f"{count:,} rows of {table} would change at a time before their last change, which is as late as"
            f" {last}. A snapshot only goes forward: give it newer data, or a later `at`."
        )


def _require_common_types(con: Connection, table: str, sides: dict[str, Types]) -> None:
    common = common_types(con, *sides)
    for side, types in sides.items():
        for name, own in (each for each in types.items() if each[1] != common[each[0]]):
            if count := changed_values(con, side, name, own, common[name]):
                raise AssayError(
                    f"{table}.{name} would become {common[name]}, which changes {counted(count, 'value')} of"
                    f" type {own}. Snapshot a view that casts it to a type which holds both, such as VARCHAR."
                )
