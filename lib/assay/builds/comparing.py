"""`assay diff`: the published layers beside a kept build, or beside another folder's."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from assay.core import database
from assay.core.database import Connection
from assay.core.errors import AssayError
from assay.core.folders import scratch_folder
from assay.layer.diff import Diff, Side, TableDiff, compare, named_table, tables_of
from assay.privacy import MASKED, Mask
from assay.privacy.columns import PrivateColumns
from assay.privacy.names import all_that_is_private
from assay.record import LAYERS, Record
from assay.record.kept_builds import build_before, if_no_different, kept_builds, named_build
from assay.record.seals import seal_of
from assay.record.storage import attach_all, attach_published, layer_file, outdated, published_folder


def diff(
    out: Path,
    against: str | None = None,
    table: str | None = None,
    key: Sequence[str] = (),
    *,
    memory_limit: str | None = None,
    with_examples: bool = True,
) -> tuple[str, Diff]:
    """What the layers in `out` were compared with, and how they differ from it."""
    if key and not table:
        raise AssayError("--key is the key of one table. Name it with --table.")
    with (
        scratch_folder() as spill,
        database.open_connection(spill, memory_limit) as con,
    ):
        con.execute("SET preserve_insertion_order = false")
        if not (records := attach_all(con, out)):
            raise AssayError(f"Nothing is published in {out} yet. Run `assay run` first.")
        label, other = _other(out, records, against)
        earlier = {
            name: record for name in LAYERS if (record := attach_published(con, other, name, f"old {name}"))
        }
        if not earlier:
            raise AssayError(f"Nothing is published in {other}.")
        if len(names := {record.workbook for record in (*records.values(), *earlier.values())}) > 1:
            raise AssayError(f"These are builds of different workbooks: {' and '.join(sorted(names))}.")
        sides = {
            layer: (_side(layer, records.get(layer)), _side(f"old {layer}", earlier.get(layer)))
            for layer in LAYERS
        }
        wanted = _wanted(con, sides, table)
        found: list[TableDiff] = []
        for layer, (now, before) in sides.items():
            if key or not _is_same_file(layer, out, other, records, earlier):
                tables = [name.partition(".")[2] for name in wanted if name.startswith(f"{layer}.")]
                found += compare(con, layer, now, before, tables, key, with_examples=with_examples)
    if any(found):  # a terminal's text ends up in logs
        mask = Mask(out, records)
        private = all_that_is_private(earlier, {}, mask.columns.aliases) | mask.columns
        found = mask.values.at_once(lambda: [_masked(each, private, mask) for each in found])
    label += "".join(f"\n! {sentence}" for sentence in outdated(out, records))
    return label, Diff({each.name: each for each in found})


def _masked(table: TableDiff, private: PrivateColumns, mask: Mask) -> TableDiff:
    def shown(column: str, value: object) -> object:
        if value is not None and (table.name, column) in private:
            return MASKED
        return mask.cell(value) if isinstance(value, str) else value

    def typed(column: str, type_: str) -> str:
        return type_.partition("(")[0] if (table.name, column) in private and "'" in type_ else type_

    name, rows = private.name, table.rows
    if examples := rows.examples:
        lines = [[*map(shown, examples.columns, row)] for row in examples.rows]
        examples = replace(examples, columns=[*map(name, examples.columns)], rows=lines)
    return replace(
        table,
        name=private.aliases.of_tables(table.name),
        rows=replace(rows, examples=examples, columns={name(c): n for c, n in rows.columns.items()}),
        columns_added=[*map(name, table.columns_added)],
        columns_removed=[*map(name, table.columns_removed)],
        types={name(c): [typed(c, each) for each in types] for c, types in table.types.items()},
    )


def _other(out: Path, records: dict[str, Record], against: str | None) -> tuple[str, Path]:
    """A build's number comes before a folder of that name, which `./` tells apart."""
    is_number = against in [str(build.number) for build in kept_builds(out)]
    if against and not is_number and (folder := Path(against).expanduser()).is_dir():
        return against, folder.resolve()
    if against and Path(against).name != against:
        raise AssayError(f"There is no folder {against}.")
    build = named_build(out, against) if against else build_before(out, records)
    altered = "".join(f"; another program has written to its {file}" for file in build.altered(out))
    remarks = [] if against else if_no_different(out, records, build, "--against")
    label = f"build {build.number}, published {build.published_at}{altered}"
    return "\n".join([label, *remarks]), build.folder(out)


def _side(name: str, record: Record | None) -> Side:
    return Side(name, record.checks) if record else Side(None)


def _wanted(con: Connection, sides: dict[str, tuple[Side, Side]], table: str | None) -> list[str]:
    known = [f"{layer}.{name}" for layer, pair in sides.items() for name in tables_of(con, *pair)]
    if table and table.lower() in LAYERS:
        return [name for name in known if name.startswith(f"{table.lower()}.")]
    return [named_table(table, known)] if table else known


def _is_same_file(
    layer: str, out: Path, other: Path, ours: dict[str, Record], theirs: dict[str, Record]
) -> bool:
    if layer not in ours or layer not in theirs or ours[layer].build_id != theirs[layer].build_id:
        return False
    return len({seal_of(layer_file(published_folder(folder), layer)) for folder in (out, other)}) == 1
