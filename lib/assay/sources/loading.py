"""What loading a table takes in every format: finding its delivery, and leaving its entry in the record."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from assay.checks.results import Result, Results, verdict
from assay.checks.run import show_and_raise
from assay.core.errors import AssayError, nearest
from assay.core.sql_text import quote
from assay.sources.delivery import Delivery

if TYPE_CHECKING:
    from assay.layer.layer import Layer


def begin(
    layer: "Layer", table: str, columns: Sequence[str], aliases: Mapping[str, str], file_column: str | None
) -> Delivery | None:
    """The delivery to read. None where an optional file is missing, and its empty table has been made."""
    _require_sound_names(columns, aliases, file_column)
    delivery = Delivery.current(layer.out)
    if delivery is None:
        raise AssayError("Nothing has been fetched into this output folder. Run the download notebook first.")
    if delivery.provenance() != layer.record.source:
        raise AssayError(
            "Other files were fetched after this draft was opened. Run this notebook from the top."
        )
    if table not in delivery.missing:
        return delivery
    warnings = Results([missing_file(f"{layer.name}.{table}", table, delivery)])
    show_and_raise(warnings)
    fields = ", ".join(f"{quote(name)} VARCHAR" for name in [*columns, file_column] if name)
    layer.execute(f"CREATE OR REPLACE TABLE {quote(layer.name, table)} ({fields})", quiet=True)
    layer.record.loads[table] = entry([], columns, file_column, warnings) | {
        "missing": delivery.missing[table]
    }
    return None


def missing_file(label: str, table: str, delivery: Delivery) -> Result:
    why = "was left out on request" if table in delivery.left_out else f"is missing from {delivery.label}"
    detail = f"{delivery.missing[table]} {why}, so this table is empty."
    return Result(label, "optional file", verdict("warn"), 1, 1, detail=detail)


def _require_sound_names(columns: Sequence[str], aliases: Mapping[str, str], file_column: str | None) -> None:
    names = [name.lower() for name in [*columns, file_column] if name]
    if isinstance(columns, str) or not columns or len(set(names)) < len(names):
        raise AssayError(
            "Give the columns as a list of names that differ from each other and from file_column."
        )
    for alias, column in aliases.items():
        if column not in columns:
            raise AssayError(
                f"The alias {alias!r} is for {column!r}, not a column. {nearest(column, columns)}"
            )


@contextmanager
def on_trial(layer: "Layer", table: str) -> Iterator[None]:
    """Drop the table just made if the body finds fault with its files."""
    try:
        yield
    except BaseException:
        layer.execute(f"DROP TABLE {quote(layer.name, table)}")
        layer.record.loads.pop(table, None)
        raise


def entry(
    files: list[dict[str, Any]], columns: Sequence[str], file_column: str | None, warnings: Sequence[Result]
) -> dict[str, Any]:
    return {
        "files": files,
        "columns": list(columns),
        "file_column": file_column,
        "warnings": [result.summary() for result in warnings],
    }
