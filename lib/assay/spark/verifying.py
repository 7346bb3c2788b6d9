"""`--verify`: Spark builds the local run's own slice, and must get the same rows and the same verdicts."""

import glob
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from assay.core import database
from assay.core.database import Connection
from assay.core.files import as_file_name
from assay.core.formatting import counted
from assay.core.sql_text import literal, quote
from assay.record import Record
from assay.record.entries import CheckResult
from assay.record.storage import layer_file
from assay.spark.hadoop import Location


def differences(out: Path, local: Record, built: Record, folder: Location) -> list[str]:
    """Between a layer in `out`, and the same as Spark has built it in `folder`. None quotes a value."""
    with TemporaryDirectory(prefix="assay-") as name, database.open_connection(Path(name, "spill")) as con:
        if not isinstance(folder, Path):
            copy = Path(name, "copy")
            folder.copy_to(copy)
            folder = copy
        database.attach(con, layer_file(out, local.layer), local.layer)
        tables = [
            _table_difference(con, local.layer, table, folder / as_file_name(table))
            for table in local.columns
        ]
    return [*filter(None, tables), *_check_differences(local, built)]


def _table_difference(con: Connection, layer: str, table: str, folder: Path) -> str | None:
    files = literal(f"{glob.escape(str(folder))}/*.parquet")
    ours, theirs = quote(layer, table), f"read_parquet({files}, hive_partitioning = false)"
    stored = con.sql(f"FROM {theirs}")
    values = {
        name: _comparable(name, str(type_)) for name, type_ in zip(stored.columns, stored.types, strict=True)
    }

    def only_in(one: str, other: str, columns: str) -> int:
        query = f"SELECT {columns} FROM {one} EXCEPT ALL SELECT {columns} FROM {other}"
        return database.one(con, f"SELECT count(*) FROM ({query})")[0]

    everything = ", ".join(values.values())
    lost, added = only_in(ours, theirs, everything), only_in(theirs, ours, everything)
    if not lost and not added:
        return None
    sentence = f"{layer}.{table}: {counted(lost, 'row')} only on DuckDB, and {added:,} only on Spark."
    if lost == added and (columns := [name for name in values if only_in(ours, theirs, values[name])]):
        sentence += f" They differ in {', '.join(columns)}."
    return sentence


def _comparable(column: str, type_: str) -> str:
    """A sum of doubles depends on the order of adding, so their last digits do not count."""
    if type_ == "DOUBLE":
        return f"printf('%.10g', {quote(column)} + 0.0)"  # the sum turns -0 into 0
    return f"CAST({quote(column)} AS {type_})"


def _check_differences(local: Record, built: Record) -> Iterator[str]:
    """Not of the checks that compare with the build before, which Spark's trial does not have."""
    comparing = {
        (check["terms"]["table"], check["terms"]["name"])
        for trial in local.trials
        for check in (trial["checking"]["checks"] if "checking" in trial else [])
        if check["compares"]
    }
    ours, theirs = _verdicts(local.checks), _verdicts(built.checks)
    for key in sorted(ours.keys() & theirs.keys()):
        table, name, _ = key
        if ours[key] != theirs[key] and (table, name) not in comparing:
            yield f"{table}: {name} has {ours[key]} on DuckDB, and {theirs[key]} on Spark."


def _verdicts(checks: list[CheckResult]) -> Mapping[tuple[str, str, str], str]:
    return {
        (check["table"], check["name"], check["sql"]): f"{check['failed']:,} of {check['examined']:,} failing"
        for check in checks
    }
