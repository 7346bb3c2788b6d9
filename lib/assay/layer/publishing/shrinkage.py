"""Tables that have vanished, emptied or halved since the published layer."""

from collections.abc import Collection
from pathlib import Path

from assay.checks.results import Result
from assay.layer.history import incremental
from assay.record import LAYERS, Record, published_records
from assay.record.kept_builds import build_of, builds_before, kept_builds
from assay.sources.ledger import just_forgotten


def found(
    out: Path, previous: Record | None, now: Record, tables: Collection[str], is_edited: bool
) -> list[Result]:
    """If the notebook `is_edited` and has run whole, a table that it can make again may go.

    Bronze may have published a doubled delivery that silver then refused, and to mend that is no loss.
    If silver took it, its own rows are compared in turn.
    """
    results = since(previous, now, tables, is_edited)
    good = _of_last_good_build(out, now.layer) if results and now.layer == LAYERS[0] else None
    if not good or good.settings != now.settings:
        return results
    had = {f"{now.layer}.{table}" for table, rows in good.rows.items() if rows}
    mended = had - {result.table for result in since(good, now, tables)}
    return [result for result in results if result.table not in mended]


def _of_last_good_build(out: Path, layer: str) -> Record | None:
    """None if that is the one in place."""
    published = published_records(out)
    in_place = build_of(published, kept_builds(out))
    build = None if in_place and in_place.is_good else next(builds_before(out, published), None)
    return published_records(build.folder(out), (layer,)).get(layer) if build else None


def since(
    before: Record | None, now: Record, tables: Collection[str], is_edited: bool = False
) -> list[Result]:
    # Other parameters may well select nothing from the same files, but they do not empty a file.
    if before is None or (before.parameters != now.parameters and now.layer != LAYERS[0]):
        return []
    if before.is_invented != now.is_invented:
        return []
    # Another folder may well hold a smaller excerpt, but an empty file is an accident anywhere.
    share = 0.5 if before.settings == now.settings else 0
    results, renamed = [], incremental.renamed(now, before)
    for published in before.columns:
        table = renamed.get(published, published)
        had, has = before.rows.get(published, 0), now.rows.get(table)
        if table == "quarantine" or (table in tables and (has is None or not had or has > had * share)):
            continue
        if not share and f"{now.layer}.{table}" in now.starved:  # another copy need not have the same files
            continue
        is_forgetting = now.forgettings != before.forgettings and (
            not now.ledger or table in just_forgotten(now)
        )
        if table in tables and is_forgetting:  # the user has asked for these rows to go
            continue
        if (
            table not in tables
            and is_edited
            and (not had or incremental.is_made_each_time(before, published))
        ):
            continue
        detail = (
            f"It has {has:,} rows, down from {had:,}." if table in tables else "It is missing from the draft."
        )
        advice = "If that is right," if table in tables else _where_it_was_made(before, table)
        advice += " run once with --accept-changes, or publish(accept_changes=True)."
        name, counts = f"{now.layer}.{table}", (had, had - (has or 0))
        results.append(
            Result(
                name, "not emptied or halved", "fail", *counts, detail=detail, advice=advice, is_change=True
            )
        )
    return results


def _where_it_was_made(before: Record, table: str) -> str:
    making = [each for each in before.statements if each["target"] == f"{before.layer}.{table.lower()}"]
    cells = ", ".join(dict.fromkeys(f"cell {s['cell']} of {s['notebook']}" for s in making if s["cell"]))
    is_remade = incremental.is_made_each_time(before, table)
    lost = "" if is_remade else ", and with it rows that may not be built again"
    return (
        f"Run the cells that make it{f' ({cells})' if cells else ''}, or if you have"
        f" removed them, save the notebook.\nTo drop it all the same{lost},"
    )
