"""What a layer knows of privacy: what its notebook says, what is plainly personal, and what was private."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from assay.core import database
from assay.core.database import Connection
from assay.core.errors import AssayError, nearest
from assay.core.files import read_json
from assay.core.personal import kind_of_values
from assay.core.reusable_sql import STANDARDS
from assay.core.sql_text import fold, quote
from assay.layer.history import incremental
from assay.notebook.cell_runs import CellRun
from assay.record import LAYERS, Record, published_records, run_summary
from assay.record.catalog import columns_in, columns_of
from assay.record.entries import Account, Privacy, Types, WasPrivate
from assay.record.kept_builds import build_of, kept_builds
from assay.record.layer_record import HOMES
from assay.sources.csv.header import bind
from assay.sources.history import has_history

FIRST_ROWS = 200
_TELLING_TYPES = ("VARCHAR", "BIGINT", "UBIGINT", "HUGEINT", "JSON", "VARCHAR[]")


@dataclass(frozen=True)
class PrivacyDeclaration:
    """One call of `private` or `public`. Without `columns`, it is about the whole table."""

    table: str  # with its layer, in lower case
    columns: tuple[str, ...]
    is_private: bool
    run: CellRun | None = None


def declaration(
    layer: str, table: str, columns: Sequence[str], is_private: bool, run: CellRun | None = None
) -> PrivacyDeclaration:
    if not all(isinstance(name, str) for name in (table, *columns)):
        raise AssayError(f'Name a table and then each column, as in {layer}.private("customers", "email").')
    has_layer = table.lower().startswith(HOMES)
    return PrivacyDeclaration(
        (table if has_layer else f"{layer}.{table}").lower(), tuple(columns), is_private, run
    )


def of_cells(declarations: list[PrivacyDeclaration], runs: list[CellRun | None]) -> list[PrivacyDeclaration]:
    """Those that the cells make as they now stand, in their order; then those that no cell made."""
    loose = [said for said in declarations if not (said.run and said.run.cell.id)]
    stated = [said for said in declarations if said not in loose and said.run in runs]
    return [*sorted(stated, key=lambda said: runs.index(said.run)), *loose]


def require_known(con: Connection, said: PrivacyDeclaration, accounts: Mapping[str, Account]) -> None:
    """A misspelt name would leave the real column in the open.

    One that silver has dropped or renamed may still be named, which keeps it private in bronze.
    """
    verb = "private" if said.is_private else "public"
    layer, _, table = said.table.partition(".")
    if not (known := columns_of(con, said.table)):
        tables = columns_in(con, "memory", "seeds") if layer == "seeds" else database.relations(con, layer)
        raise AssayError(
            f"{layer.capitalize()} has no table {table!r} to make {verb}. {nearest(table, tables)}"
        )
    source = next((name for name in accounts if accounts[name]["table"].lower() == table), table).lower()
    for column in (column for column in said.columns if column.lower() not in map(str.lower, known)):
        raw = columns_of(con, f"bronze.{source}") if layer == "silver" and said.is_private else {}
        if fold(column) not in map(fold, raw):
            raise AssayError(
                f"{said.table} has no column {column!r} to make {verb}. {nearest(column, known)}"
                + f"\nIf you have dropped it, give its name in bronze: {', '.join(raw)}." * bool(raw)
            )


def recorded(earlier: Privacy, declarations: Iterable[PrivacyDeclaration]) -> Privacy:
    """The last word on each column holds."""
    found = {table: dict(columns) for table, columns in earlier.items()}
    for said in declarations:
        before = found.get(said.table, {}) if said.columns else {}
        found[said.table] = before | dict.fromkeys(map(str.lower, said.columns or [""]), said.is_private)
    return found


def personal(
    con: Connection, layer: str, tables: Mapping[str, Types], rows: Mapping[str, int]
) -> dict[str, dict[str, str]]:
    """Of the tables that have `rows`, the columns whose first values are personal, with their kind."""
    found = {}
    for table, count in rows.items():
        names = [name for name, type_ in tables[table].items() if type_ in _TELLING_TYPES]
        if not names or not count or (layer, table) == ("silver", "quarantine"):
            continue
        first = con.execute(
            f"SELECT {', '.join(map(quote, names))} FROM {quote(layer, table)} LIMIT {FIRST_ROWS}"
        ).fetchall()
        kinds = {}
        for name, values in zip(names, zip(*first, strict=True), strict=True):
            if count > FIRST_ROWS and tables[table][name] == "VARCHAR" and not any(values):
                values = _first_values(con, quote(layer, table), quote(name))
            if kind := kind_of_values(values, name):
                kinds[name] = kind
        if kinds:
            found[table] = kinds
    return found


def personal_seeds(con: Connection, seeds: Mapping[str, Types]) -> dict[str, dict[str, str]]:
    """The same for the workbook's own seeds, under their whole names."""
    own = [seed for seed in seeds if seed not in STANDARDS]
    rows = {seed: database.one(con, f"SELECT count(*) FROM {quote('seeds', seed)}")[0] for seed in own}
    return {f"seeds.{seed}": kinds for seed, kinds in personal(con, "seeds", seeds, rows).items()}


def _first_values(con: Connection, table: str, column: str) -> tuple[str, ...]:
    """Of a column that is empty in the first rows."""
    rows = con.execute(f"SELECT {column} FROM {table} WHERE {column} <> '' LIMIT {FIRST_ROWS}").fetchall()
    return tuple(value for (value,) in rows)


def were_private(
    out: Path, draft: Record, inputs: Mapping[str, Record], previous: Record | None
) -> list[WasPrivate]:
    """See `privacy.carried_rows`. With nothing private, nothing is traced."""
    later = published_records(out, LAYERS[LAYERS.index(draft.layer) + 1 :])
    published = {**inputs, **({draft.layer: previous} if previous else {}), **later}
    # The report of a restored build also masks what was marked only after that build.
    build = build_of(published, kept_builds(out))
    run = read_json(build.folder(out) / run_summary.FILE) if build and build.is_good else None
    reported = run.get("private", {}) if run and run["status"] != "failed" else {}
    if not reported and not any(record.may_have_private for record in published.values()):
        return []
    from assay.privacy import carried_rows

    held: dict[tuple[str, str], tuple[str, str]] = {}
    for table, load in draft.loads.items():
        if previous and table in previous.loads and incremental.continues_files(draft, previous):
            had = previous.loads[table]["columns"] if has_history(load) else []
            names = zip(bind(had, load["columns"], load["options"].get("aliases") or {}), had, strict=True)
            whole = f"{draft.layer}.{table}".lower()
            held |= {(whole, name.lower()): (whole, old.lower()) for name, old in names if name}
    return [*carried_rows.were_private(out, published, reported, draft, incremental.is_lasting, held)]
