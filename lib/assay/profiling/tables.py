"""Profiles of whole tables, and `profile.json`."""

import math
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import duckdb

from assay.checks.catalog import Catalog
from assay.core import database
from assay.core.database import Connection
from assay.core.errors import AssayError
from assay.core.files import digest
from assay.core.formatting import counted
from assay.core.options import Options
from assay.core.sql_text import quote
from assay.notebook.looking import Look, Place, look_at
from assay.privacy import Mask
from assay.profiling.columns import ProfiledColumn, columns_of, with_fields
from assay.profiling.distribution import distribution
from assay.profiling.sampling import is_table
from assay.profiling.summary import Profile
from assay.profiling.totals import plain, scaled, totals
from assay.record import LAYERS, Record
from assay.record.journal import note
from assay.record.profiles import ColumnProfile, TableProfile, read_profiles, write_profiles

EXACT_UP_TO = 2_000_000
SAMPLE_ROWS, FEWEST_ROWS = 100_000, 10_000


def profile(db: Place = None, *names: str, exact_up_to: int = EXACT_UP_TO) -> Profile:
    """Profile layers or tables, by default silver and gold, or a draft. A run keeps this in `profile.json`.

    In a table of more than `exact_up_to` rows, the costly figures come from a sample and are marked.
    """
    if isinstance(db, str):
        names = (db, *names)
    with look_at(db) as look:
        con, options = look.con, Options.current()
        earlier = read_profiles(look.out) if options.reuse else {}
        wanted = [*map(look.whole_name, names)] or ([look.draft.layer] if look.draft else [])
        records = {f"{layer}.{name}": look.records[layer] for layer, name in _tables(con, wanted)}
        recipes = {
            table: digest([options.installed, stamps, exact_up_to])
            for table, record in records.items()
            if options.installed and not look.draft and (stamps := stamps_of(record, table))
        }
        reused = {t: earlier[t] for t in recipes if t in earlier and earlier[t].get("recipe") == recipes[t]}
        new = [table for table in records if table not in reused]
        kinds = {layer: database.relations(con, layer) for layer in {t.partition(".")[0] for t in new}}

        def job(cursor: Connection, table: str) -> TableProfile:
            layer, _, name = table.partition(".")
            is_view = kinds[layer][name] == "view"
            return profile_table(cursor, quote(layer, "main", name), exact_up_to, is_view=is_view)

        # Only the notebook's own connection has all of a draft, and the variables that a view may read.
        stored = [t for t in new if not look.draft and t.partition(".")[2] in records[t].rows]
        figures = reused | dict(zip(stored, database.concurrently(con, job, stored), strict=True))
        figures |= {table: job(con, table) for table in new if table not in stored}
        tables = {
            t: TableProfile(build_id=record.build_id, rows=figures[t]["rows"], columns=figures[t]["columns"])
            for t, record in records.items()
        }
        mask = Mask(look.out, look.published) if look.draft else Mask.of(con)
        shared = _masked(tables, mask, look)
    for table, recipe in recipes.items():
        if shared[table] == tables[table]:  # a masked profile cannot stand for the real one
            shared[table]["recipe"] = recipe
    if reused:
        note(f"Reused from the last build: {counted(len(reused), 'profile')}.")
    if look.is_for_the_report:
        is_whole = not names or any(name in LAYERS for name in names)
        _save(look.out, mask.with_aliases(shared), is_whole=is_whole)
    return Profile(tables, shared)


def stamps_of(record: Record, table: str) -> dict[str, str]:
    """While these are the same, so are the table's rows. A view has none."""
    return {key: made["stamp"] for key, made in record.made.items() if key.split("/")[0] == table.lower()}


def _masked(tables: dict[str, TableProfile], mask: Mask, look: Look) -> dict[str, TableProfile]:
    """A draft has yet to say what is private, so only its counts are shared."""
    return mask.values.at_once(
        lambda: {
            name: mask.profile(name, table, only_counts=bool(look.draft)) for name, table in tables.items()
        }
    )


def _save(out: Path, tables: dict[str, TableProfile], *, is_whole: bool) -> None:
    """Single tables take no other's profile away, and only a run's notebook adds them."""
    if is_whole:
        write_profiles(out, tables)
    elif Options.current().notebook:
        write_profiles(out, read_profiles(out) | tables)


def _tables(db: Connection, names: Sequence[str]) -> list[tuple[str, str]]:
    attached = {name for (name,) in db.execute("SELECT database_name FROM duckdb_databases()").fetchall()}
    found = []
    for name in names or [layer for layer in ("silver", "gold") if layer in attached]:
        if name in LAYERS:
            if name not in attached:
                raise AssayError(f"{name.capitalize()} is not published yet. Run `make all` first.")
            found += [(name, table) for table in database.relations(db, name)]
            continue
        layer, _, table = Catalog(db, None, False).find(name).label.partition(".")
        if layer.lower() not in LAYERS or table not in database.relations(db, layer.lower()):
            raise AssayError(f"{name!r} is not a layer, nor a table of one such as 'silver.orders'.")
        found.append((layer.lower(), table))
    return list(dict.fromkeys(found))


def profile_table(
    con: Connection, relation: str, exact_up_to: int = EXACT_UP_TO, *, is_view: bool = False
) -> TableProfile:
    """The `rows` and `columns` of a relation, given as SQL, on any connection."""
    columns = columns_of(con, relation)
    rows = database.one(con, f"SELECT count(*) FROM {relation}")[0]
    weight = _weight(con, relation, columns) if rows > FEWEST_ROWS else 1
    if rows * weight <= exact_up_to:
        # A view is computed once, not once for each column.
        with _stored(con, relation) if is_view else nullcontext(relation) as whole:
            return {"rows": rows, "columns": _profiles(con, whole, whole, columns, rows, math.inf)}
    share = min(max(FEWEST_ROWS, SAMPLE_ROWS / weight), max(exact_up_to, 1)) / rows
    if is_view or not is_table(con, relation) or any(column.name.lower() == "rowid" for column in columns):
        drawn = f"USING SAMPLE {100 * share:.12f} PERCENT (bernoulli, 1)"
    else:  # unlike DuckDB's own sample, this does not depend on the threads
        drawn = f"WHERE hash(rowid) < {int(share * 2**64)}"
    with _stored(con, f"{relation} {drawn}") as sample:
        return {"rows": rows, "columns": _profiles(con, relation, sample, columns, rows, exact_up_to)}


def _weight(con: Connection, relation: str, columns: list[ProfiledColumn]) -> float:
    """How many rows each one counts for. Three elements of a list cost about as much as a row."""
    sizes = [f"coalesce(length({column.sql}), 0)" for column in with_fields(columns) if column.kind == "list"]
    query = f"SELECT avg({' + '.join(sizes)}) FROM (FROM {relation} LIMIT {FEWEST_ROWS})"
    return max(1, database.one(con, query)[0] / 3) if sizes else 1


@contextmanager
def _stored(con: Connection, relation: str) -> Iterator[str]:
    name = f"_profile_{uuid.uuid4().hex}"
    con.execute(f"CREATE TEMP TABLE {name} AS SELECT * FROM {relation}")
    try:
        yield name
    finally:
        with suppress(duckdb.Error):  # in an aborted transaction, the rollback removes it
            con.execute(f"DROP TABLE {name}")


def _profiles(
    con: Connection,
    whole: str | None,
    part: str,
    columns: list[ProfiledColumn],
    rows: int,
    most_elements: float,
) -> list[ColumnProfile]:
    """`part` is `whole` itself, or a sample of it. Without `whole`, the sample stands for all `rows`."""
    seen, cheap = totals(con, whole or part, list(with_fields(columns)))

    def describe(column: ProfiledColumn) -> ColumnProfile:
        figures = cheap[column] if whole else scaled(cheap[column], rows / seen)
        costly = distribution(con, whole, part, column, figures)
        if not whole:
            costly["approximate"] = sorted(plain(figures | costly).keys() - {"approximate"})
        named = {"name": column.name, "type": str(column.type), "kind": column.kind}
        found: ColumnProfile = named | plain(figures | costly)
        if column.fields:
            found["fields"] = [describe(field) for field in column.fields]
        if count := figures.get("_elements"):
            drawn = column.unnested(part)
            is_scanned = count <= most_elements or not database.one(con, f"SELECT EXISTS {drawn}")[0]
            every = column.unnested(whole) if whole and is_scanned else None
            [elements] = _profiles(con, every, drawn, [column.element], count, most_elements)
            found["elements"] = elements | {"rows": count}
        return found

    return [describe(column) for column in columns]
