"""What a draft must satisfy before it is published."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from assay.checks.custom import no_rows
from assay.checks.recording import described
from assay.checks.results import Result, Results
from assay.checks.run import show_and_raise
from assay.core import database
from assay.core.errors import AssayError
from assay.core.sql_text import quote
from assay.layer import accounting, missing_files
from assay.layer.table_stats import Build
from assay.record import LAYERS

if TYPE_CHECKING:
    from assay.layer.layer import Layer


def inspect(layer: "Layer", accept_changes: bool) -> list[dict[str, Any]]:
    """Raise unless the draft may be published; return every check result for its record."""
    tables = database.relations(layer.con, layer.name)
    if not tables:
        raise AssayError(
            f"The draft has no tables. Create them by their full name, as in {layer.name}.orders."
        )
    _require_one_schema(layer)
    layer.record.starved = missing_files.starved(layer)
    results = require_no_failure(layer)
    # The row accounting checks the quarantine.
    checked = {*layer.check_state.checked(), "silver.quarantine"}
    if unchecked := [table for table in tables if f"{layer.name}.{table}" not in checked]:
        raise AssayError(
            f"No check has run on {', '.join(unchecked)} since it was last written."
            f' Run its assertion cell, or add one: {layer.name}.check("{unchecked[0]}", …).'
        )
    layer.record.rows = {
        table: database.one(layer.con, f"SELECT count(*) FROM {quote(layer.name, table)}")[0]
        for table, kind in tables.items()
        if kind == "table"
    }
    final = missing_files.without_excused(
        layer, [*_singular_tests(layer), *accounting.audit(layer), *shrinkage(layer, tables, accept_changes)]
    )
    if final:
        show_and_raise(final)
    header_warnings = [check for load in layer.record.loads.values() for check in load["warnings"]]
    everything = [*layer.check_state.inherited, *header_warnings, *(r.summary() for r in [*results, *final])]
    return list({(check["table"], check["name"], check["sql"]): check for check in everything}.values())


def require_no_failure(layer: "Layer") -> Results:
    results = missing_files.without_excused(layer, _current_results(layer))
    if any(result.status == "fail" for result in results):
        show_and_raise(Results(result for result in results if result.status == "fail"))
    return results


def _require_one_schema(layer: "Layer") -> None:
    strays = layer.con.execute(
        "SELECT table_schema || '.' || table_name FROM information_schema.tables"
        " WHERE table_catalog = ? AND table_schema NOT IN ('main', '_assay')",
        [layer.name],
    ).fetchall()
    if strays:
        raise AssayError(f"{strays[0][0]} is in a schema of its own. Keep it directly in {layer.name}.")


def _current_results(layer: "Layer") -> list[Result]:
    existing = {f"{db}.{t}" for db in (layer.name, "temp") for t in database.relations(layer.con, db)}
    check_state = layer.check_state
    check_state.entries = [
        entry for entry in check_state.entries if not entry.stale or entry.result.table in existing
    ]
    for entry in check_state.entries:
        if entry.stale and entry.result.check:
            entry.result, entry.stale = layer.evaluate(entry.result.table, [entry.result.check])[0], False
    return [entry.result for entry in check_state.entries]


def _singular_tests(layer: "Layer") -> list[Result]:
    """Each `tests/*.sql` runs when the last layer that it names is published."""
    results: list[Result] = []
    for path in sorted(layer.workbook.sql.glob("tests/*.sql")):
        sql = path.read_text(encoding="utf-8-sig")
        code = re.sub(r"--.*|/\*(?s:.*?)\*/|'[^']*'", "", sql)
        named = re.findall(rf'\b({"|".join(LAYERS)})"?\.(?:"([^"]+)"|(\w+))', code, re.IGNORECASE)
        if not named:
            raise AssayError(f"tests/{path.name} names no table of a layer, such as silver.orders.")
        home, quoted, bare = max(named, key=lambda name: LAYERS.index(name[0].lower()))
        if home.lower() == layer.name:
            warns = re.search(r"^--\s*severity:\s*warn\b", sql, re.MULTILINE | re.IGNORECASE)
            test = no_rows(sql, name=path.stem, severity="warn" if warns else "error")
            found = layer.evaluate(quoted or bare, [test])
            layer.note_trial(test=path.name, **described(found))
            results += found
    return results


def shrinkage(layer: Build, tables: dict[str, str], accepted: bool) -> list[Result]:
    """Tables that vanished, emptied or halved since the published layer."""
    before, now = layer.previous, layer.record
    # Other parameters may well select nothing from the same files, but they do not empty a file.
    if before is None or (before.parameters != now.parameters and layer.name != LAYERS[0]):
        return []
    if (before.source or {}).get("invented") != (now.source or {}).get("invented"):
        return []
    # Another folder may well hold a smaller excerpt, but an empty file is an accident anywhere.
    share = 0.5 if before.settings == now.settings else 0
    results = []
    for table in layer.stats.tables("previous"):
        had, has = before.rows.get(table, 0), now.rows.get(table)
        if table == "quarantine" or (table in tables and (has is None or not had or has > had * share)):
            continue
        if not share and f"{layer.name}.{table}" in now.starved:  # another copy need not have the same files
            continue
        change = f"has {has:,} rows, down from {had:,}" if table in tables else "is missing from the draft"
        advice = "If that is right, run once with --accept-changes, or publish(accept_changes=True)."
        results.append(
            Result(
                f"{layer.name}.{table}",
                "not emptied or halved",
                "warn" if accepted else "fail",
                examined=had,
                failed=had - (has or 0),
                detail=f"It {change}. {'Accepted.' if accepted else advice}",
            )
        )
    return results


def require_self_contained(file: Path, name: str) -> None:
    """Open the closed draft alone, as a reader would, and try each view."""
    with database.open_connection() as con:
        database.attach(con, file, name)
        for view in database.relations(con, name):
            try:
                con.execute(f"SELECT * FROM {quote(name, view)} LIMIT 0")
            except duckdb.Error as error:
                raise AssayError(
                    f"The view {name}.{view} would break when {file.name} is opened alone: it uses another"
                    f" layer, a macro, a seed or a temporary view. Make it a table."
                    f"\n{str(error).splitlines()[0]}"
                ) from None
