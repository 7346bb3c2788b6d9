"""Rows may outlast the mark, the column or the SQL that made them private. The record keeps what was."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from assay.core.reach import reach
from assay.privacy.columns import Column, PrivateColumns, names_in, remembered
from assay.privacy.mask import Mask
from assay.privacy.queries import creation
from assay.privacy.values import MASKED
from assay.record import LAYERS, QUARANTINE, Record
from assay.record.entries import Statement, WasPrivate


def were_private(
    out: Path,
    published: Mapping[str, Record],
    reported: dict[str, dict[str, str]],
    draft: Record,
    is_lasting: Callable[[Record, str], bool],
    held: Mapping[Column, Column],
) -> Iterator[WasPrivate]:
    """What must be remembered of each layer when the draft takes its place among the `published`.

    `reported` is what their report masks. `held` has the columns of bronze's history, each with its old name.
    """
    fresh: dict[str, Record] = {}
    for layer, record in published.items():
        if all(name in fresh and fresh[name].build_id == built for name, built in record.inputs.items()):
            fresh[layer] = record
    mask = Mask(out, fresh)
    for layer, record in published.items():
        is_input = LAYERS.index(layer) < LAYERS.index(draft.layer)
        tables = [table for table in record.columns if not is_input or is_lasting(record, table)]
        if layer in fresh:
            notes = (
                [_noted(mask.columns | PrivateColumns(reported), record, tables, is_input)] if tables else []
            )
        else:  # it cannot be traced against newer inputs, and was noted when its own were replaced
            noted = (was for was in remembered(published) if was["build"] == record.build_id)
            notes = [*{repr(was): was for was in noted}.values()]
        if layer == draft.layer:
            notes = [_carried_over(was, published, draft, held) for was in notes]
        yield from (was for was in notes if was["columns"] or was["fetched"] or was["aliases"])


def _noted(private: PrivateColumns, record: Record, tables: list[str], is_input: bool) -> WasPrivate:
    wanted = {f"{record.layer}.{table}".lower() for table in tables}
    own = names_in({record.layer: record}).items()
    columns = [(t, name) for t, names in own if t in wanted for name in names if (t, name) in private]
    aliases = {name: name in private.aliases.tables for name in private.aliases.by_name}
    everything: WasPrivate = {"build": "", "columns": [], "fetched": private.fetched, "aliases": aliases}
    return _limited(everything, record, columns, [] if is_input else record.statements)


def _limited(
    was: WasPrivate, record: Record, columns: list[Column], statements: list[Statement]
) -> WasPrivate:
    """To the words and the names that these columns and statements have."""
    made = [(entry["target"], name.lower()) for entry in statements for name in entry.get("columns", ())]
    names = {name for table, column in [*columns, *made] for name in (table.partition(".")[2], column)}
    return {
        "build": record.build_id,
        "columns": columns,
        "fetched": {s["sql"]: was["fetched"][s["sql"]] for s in statements if s["sql"] in was["fetched"]},
        "aliases": {name: is_table for name, is_table in was["aliases"].items() if name in names},
    }


def _carried_over(
    was: WasPrivate, published: Mapping[str, Record], draft: Record, held: Mapping[Column, Column]
) -> WasPrivate:
    """What is left in the draft of what `was` private in the build that it replaces."""
    previous, now = published[draft.layer], names_in({draft.layer: draft})
    private = {column for column in was["columns"] if column[0].startswith(f"{draft.layer}.")}
    # Its notebook can still read the build before, and a check may quote the rows that are gone.
    is_quoted = any(check["sample"] and "previous" in check["sql"].lower() for check in draft.checks)
    left = {table.partition(".")[2] for table, name in private if is_quoted or name not in now.get(table, ())}
    gone = [(f"previous.{MASKED if table in was['aliases'] else table}", "") for table in left]
    columns = [column for column, old in held.items() if old in private]
    own = draft.statements_since(previous)
    reads_previous = any(name.startswith("previous.") for entry in own for name in entry["reads"])
    if private and (draft.is_kept or reads_previous or any(_has_fetched(private, draft, s) for s in own)):
        columns += _made_from(private, published, replace(draft, statements=own))
    old = [entry for entry in draft.statements if entry not in own]
    return _limited(was, draft, sorted({*columns, *gone}), old)


def _has_fetched(private: Collection[Column], draft: Record, entry: Statement) -> bool:
    """Whether Python had read a table of the build before that has one of these, as it ran a statement.

    A connection of its own is not watched, so a name in the code behind the statement counts too.
    """
    queried = {table.replace("previous.", f"{draft.layer}.", 1) for table in entry.get("queried", ())}
    if any(table in queried for table, _ in private):
        return True
    code = "\n".join(entry["fetched"]["code"]) if "fetched" in entry else ""
    words = {*re.findall(r"\w+", code.lower())}
    tables = ({*re.findall(r"\w+", table.partition(".")[2])} for table, _ in private)
    return (draft.is_kept or "previous" in words) and any(name <= words for name in tables)


def _made_from(
    private: Collection[Column], published: Mapping[str, Record], draft: Record
) -> Iterator[Column]:
    """The draft's columns with values of these in the build before. It has only this run's statements."""
    from assay.privacy.tracing import traced
    from assay.record.column_sources.inputs import Gap
    from assay.record.column_sources.table_states import ColumnState, TableState

    start = [
        creation(f"{home}.{table}".lower(), "", [], types)
        for table, types in published[draft.layer].columns.items()
        for home in ("previous", draft.layer)
    ]
    inputs = {layer: published[layer] for layer in draft.inputs}
    graph = traced(inputs | {draft.layer: replace(draft, statements=[*start, *draft.statements])}, {})
    tainted = {*private, *((f"previous.{table.partition('.')[2]}", name) for table, name in private)}

    def is_old(table: TableState) -> bool:
        return bool(table.steps) and not table.steps[-1].entry["sql"]

    def is_fed(own: ColumnState) -> bool:
        def is_followed(table: TableState) -> bool:
            """Not another published table: lineage leads on from that, unless it is made public."""
            return not is_old(table) and (
                table is own.relation or table is not graph.relations.get(table.name)
            )

        cells = [*reach([own], lambda cell: graph.cells_of(cell) if is_followed(cell.relation) else ())]
        inputs = (each for cell in cells if is_followed(cell.relation) for each in graph.inputs(cell))
        if any(isinstance(each, Gap) for each in inputs):  # it may have any value that its table has read
            read = [*reach([own.relation], lambda table: table.reads if is_followed(table) else ())]
            steps = (step for table in read if is_followed(table) for step in table.steps)
            if any(_has_fetched(private, draft, step.entry) for step in steps):
                return True
            cells += [ColumnState(table, name) for table in read for name in table.columns]
            if draft.is_kept and (own.table, own.column) in private:  # as through a DataFrame
                return True
        return any(is_old(cell.relation) and (cell.table, cell.column.lower()) in tainted for cell in cells)

    for table in {f"{draft.layer}.{name}".lower() for name in draft.rows} - {QUARANTINE}:
        names = map(str.lower, graph.columns(table))
        yield from ((table, name) for name in names if is_fed(ColumnState(graph.relations[table], name)))
