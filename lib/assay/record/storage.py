"""Saving a record in its layer's schema `_assay`, and reading those of an output folder."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import duckdb

from assay.core import database, own_database
from assay.core.database import Connection
from assay.core.errors import AssayError
from assay.core.files import read_json
from assay.core.sql_text import literal, quote
from assay.record import format_1
from assay.record.hiding import without_secrets
from assay.record.layer_record import FORMAT_VERSION, LAYERS, Record, staleness
from assay.record.validation import misfit_in, validated

# While it exists, a notebook that leads to a layer has failed. A later run of another notebook replaces
# run.json.
UNMENDED = "failed.json"
BUILDS = ".builds"
RESTORING = f"{BUILDS}/restoring.json"  # while it exists, the build that it names is the published one
_Fields = list[tuple[str, str]]
# Opening a database costs more than all else in reading a record, and a run asks for each one many times.
_last_read: dict[Path, tuple[object, _Fields]] = {}


def save_record(con: Connection, record: Record) -> None:
    """One that could not be read back is refused, or its layer would take the place of a good one."""
    fields = {name: json.dumps(value, default=str) for name, value in without_secrets(record).items()}
    if misfit := misfit_in(Record, {name: json.loads(value) for name, value in fields.items()}):
        raise AssayError(
            f"{record.layer.capitalize()} is not published: a call had a wrong argument. {misfit}."
        )
    values = (f"({literal(name)}, {literal(value)})" for name, value in fields.items())
    con.execute(
        f"CREATE SCHEMA IF NOT EXISTS {quote(record.layer, '_assay')};"
        f"CREATE OR REPLACE TABLE {quote(record.layer, '_assay', 'record')} AS"
        f" SELECT field, CAST(value AS JSON) AS value FROM (VALUES {', '.join(values)}) AS _(field, value)"
    )


def load_record(con: Connection, attached_as: str, file: str) -> Record:
    return _record_in(_fields(con, attached_as, file), file)


def _fields(con: Connection, attached_as: str, file: str) -> _Fields:
    try:
        return con.execute(f"SELECT field, value FROM {quote(attached_as, '_assay', 'record')}").fetchall()
    except duckdb.CatalogException:
        raise AssayError(f"{file} was not written by Assay. Move it, or use another output folder.") from None


def _record_in(fields: _Fields, file: str) -> Record:
    return record_of({name: json.loads(value) for name, value in fields}, file)


def record_of(values: dict[str, Any], file: str) -> Record:
    version = validated(int, values.get("format_version"), file)
    if version > FORMAT_VERSION:
        raise AssayError(f"{file} was written by a newer Assay. Upgrade Assay to open it.")
    return validated(Record, format_1.upgraded(values) if version == 1 else values, file)


def layer_file(out: Path, layer: str) -> Path:
    return out / f"{layer}.duckdb"


def published_folder(out: Path) -> Path:
    """The output folder, or the kept build that a restore is putting in its place."""
    restoring = read_json(out / RESTORING)
    return out / BUILDS / str(restoring["build"]) if restoring else out


def attach_published(con: Connection, out: Path, layer: str, name: str | None = None) -> Record | None:
    """Attach a published layer read-only and return its record; None if there is no such layer."""
    path = layer_file(published_folder(out), layer)
    if not (version := _version_of(path)):
        return None
    database.attach(con, path, name or layer)
    fields = _fields(con, name or layer, path.name)
    if _version_of(path) == version:
        _last_read[path] = version, fields
    return _record_in(fields, path.name)


def _version_of(path: Path) -> object:
    """It changes when the file is replaced or written to."""
    try:
        state = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns


def attach_all(con: Connection, out: Path, layers: tuple[str, ...] = LAYERS) -> dict[str, Record]:
    return {layer: record for layer in layers if (record := attach_published(con, out, layer))}


def published_records(out: Path, layers: tuple[str, ...] = LAYERS) -> dict[str, Record]:
    records = {}
    for layer in layers:
        path = layer_file(published_folder(out), layer)
        version, (known, fields) = _version_of(path), _last_read.get(path, (None, []))
        if version and version == known:
            records[layer] = _record_in(fields, path.name)
        elif version and (record := _read_record(out, layer)):
            records[layer] = record
    return records


def _read_record(out: Path, layer: str) -> Record | None:
    with own_database.borrowed() as con:
        try:
            return attach_published(con, out, layer)
        finally:
            con.execute(f"DETACH DATABASE IF EXISTS {layer}")


def readable_records(out: Path) -> dict[str, Record]:
    """A damaged layer is a reason to restore, so it must not prevent that."""
    records: dict[str, Record] = {}
    for layer in LAYERS:
        with suppress(database.Unreadable):
            records |= published_records(out, (layer,))
    return records


def outdated(out: Path, records: dict[str, Record]) -> list[str]:
    """Why the last of these layers may be behind the source or the notebooks, for what is made from it."""
    sentences, last = staleness(records), [*records.values()][-1]
    if (failed := read_json(out / UNMENDED)) and failed["builds"].get(last.layer) == last.build_id:
        sentences.append(
            f"{last.layer.capitalize()} is older than the run of {failed['started_at']},"
            f" which failed or is still going, in {failed['notebook']}."
        )
    return sentences
