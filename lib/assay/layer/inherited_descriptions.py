"""The descriptions that the comments in a layer's models give, and those that pass through its models."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache

from assay.core.sql_text import tokens, without_layout
from assay.record import Record, comment_text
from assay.record.column_sources.expressions import copied_from
from assay.record.column_sources.inputs import Description
from assay.record.column_sources.table_states import ColumnState, TableState, TableStates
from assay.record.entries import Comments, Statement, Types
from assay.record.parsing import parse


def derive(
    record: Record, tables: Mapping[str, Types], inputs: Mapping[str, Record], given: Mapping[str, str]
) -> Comments:
    """For each of `tables` and its columns, unless it is among those `given`, as `gold.orders/id`."""
    earlier = [
        TableState(f"{layer}.{table}".lower(), [*columns])
        for layer, published in inputs.items()
        for table, columns in published.columns.items()
    ]
    relations = TableStates(
        replace(record, statements=_as_last_written(record.statements)), {r.name: r for r in earlier}
    )

    @cache
    def meaning(relation: TableState, column: str) -> str:
        now = relations.now.get(relation.name, relation)
        is_replaced = bool(now.steps and relation.steps) and now.steps[0].number != relation.steps[0].number
        if (key := f"{relation.name}/{column}") in given and not is_replaced:
            return given[key]
        inherited = set()
        for found in _sources(relation, column):
            if isinstance(found, str):
                return found
            inherited.add(meaning(*found) if found else "")
        return inherited.pop() if len(inherited) == 1 else ""

    derived: Comments = {}
    for table, columns in tables.items():
        relation = relations.current(name := f"{record.layer}.{table}".lower())
        for column in (c for c in ["", *columns] if f"{name}/{c.lower()}" not in given):
            if relation and relation.steps[0].entry["kind"].startswith("create"):
                text = meaning(relation, column.lower())
            else:  # it is kept from a run whose statements are gone
                text = record.descriptions.get(table, {}).get(column, "")
            if text:
                derived.setdefault(table, {})[column] = text
    return derived


def _sources(relation: TableState, column: str) -> Iterator[str | tuple[TableState, str] | None]:
    """Its own comments, the columns or tables of which it is a copy, and None for whatever is computed."""
    if not relation.steps or relation.in_files or (column and column not in relation.spellings):
        yield None
        return
    first = relation.steps[0]
    if first.entry["generated"] and relation.name.startswith("temp.clean_"):  # it only discards values
        staged = relation.name.replace("clean_", "staged_", 1)
        yield next(((read, column) for read in first.reads if read.name == staged), None)
    elif relation.is_snapshot:
        yield (first.reads[0], column) if column and first.reads else None
    elif not column:
        is_whole = len(relation.steps) == len(first.reads) == 1 and _is_copy(first.entry["sql"])
        yield comment_text.of_table(first.entry["sql"]) or ((first.reads[0], "") if is_whole else None)
    else:
        states = [(relation, column)]
        for state, name in states:  # the list grows by the table's own earlier states
            for found in state.written_from(name, copied_from):
                if not isinstance(found, ColumnState):
                    yield found.text if isinstance(found, Description) else None
                    continue
                read = found.relation, found.column.lower()
                if found.relation is not state.before:
                    yield read
                elif found.relation.steps and read not in states:
                    states.append(read)


def _is_copy(create: str) -> bool:
    """Whether it ends in `AS FROM name` or `AS SELECT * FROM name`, perhaps sorted."""
    query = [token.word for token in tokens(parse(create).query)]
    query = query[2:] if query[:2] == ["select", "*"] else query
    name = query[1 : query.index("order") if "order" in query else None]
    return query[:1] == ["from"] and len(name) % 2 == 1 and set(name[1::2]) <= {"."}


def _as_last_written(statements: list[Statement]) -> list[Statement]:
    """A cell that is run again with other comments outdates nothing, so its last text counts throughout."""
    writes = Counter(entry["target"] for entry in statements if entry["target"] and not entry["generated"])
    keys = [(e["target"], without_layout(e["sql"])) if writes[e["target"]] > 1 else None for e in statements]
    last = {key: entry["sql"] for key, entry in zip(keys, statements, strict=True) if key}
    return [
        {**entry, "sql": last[key]} if key else entry for key, entry in zip(keys, statements, strict=True)
    ]
