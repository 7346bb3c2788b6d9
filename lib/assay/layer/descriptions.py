"""What each table and column of a layer means: by COMMENT ON, by a comment in a model, or by descent."""

from collections.abc import Mapping
from dataclasses import dataclass

from assay.core import database
from assay.core.database import Connection
from assay.core.sql_text import literal, quote
from assay.record import Record
from assay.record.catalog import columns_in, comments_in
from assay.record.comment_text import may_have_comments
from assay.record.entries import Comments
from assay.record.fingerprints import State


@dataclass(frozen=True)
class Descriptions:
    now: Comments  # in the catalog
    wanted: Comments
    derived: Comments  # those of `wanted` that no COMMENT ON gave


def of_layer(con: Connection, record: Record, inputs: Mapping[str, Record], state: State) -> Descriptions:
    stated = [key for key, fingerprint in state.fingerprints.items() if fingerprint and key[:8] == "comment "]
    given = {key.removeprefix("comment "): "" for key in stated}  # COMMENT ON … IS NULL wins too
    homes = {key.partition(".")[0] for key in given} & {"temp", "memory"}
    now, wanted = comments_in(con, record.layer), Comments()
    for table, comments in now.items():
        for column, text in comments.items():
            is_stated = f"{record.layer}.{table}/{column}".lower() in given
            if is_stated or text != record.descriptions.get(table, {}).get(column):
                wanted.setdefault(table, {})[column] = text
    known = {layer: earlier.comments for layer, earlier in inputs.items()}
    for home, tables in (
        known | {home: comments_in(con, home) for home in homes} | {record.layer: wanted}
    ).items():
        given |= {f"{home}.{t}/{c}".lower(): text for t, own in tables.items() for c, text in own.items()}
    derived = Comments()
    if record.descriptions or record.snapshots or _may_describe(record, given):
        from assay.layer.inherited_descriptions import derive  # it imports sqlglot

        derived = derive(record, columns_in(con, record.layer), inputs, given)
    for table, comments in derived.items():
        wanted.setdefault(table, {}).update(comments)
    return Descriptions(now, wanted, derived)


def _may_describe(record: Record, given: Mapping[str, str]) -> bool:
    described = {key.partition("/")[0] for key in given}
    models = (entry for entry in record.statements if entry["target"] and not entry["generated"])
    return any(may_have_comments(entry["sql"]) or described & set(entry["reads"]) for entry in models)


def write(con: Connection, layer: str, descriptions: Descriptions, state: State) -> None:
    """Make them the catalog's comments. They are no statements of the record, which has their models."""
    statements = []
    for table, kind in database.relations(con, layer).items():
        old, new = descriptions.now.get(table, {}), descriptions.wanted.get(table, {})
        for column in (column for column in old | new if old.get(column) != new.get(column)):
            subject = f"COLUMN {quote(layer, table, column)}" if column else f"{kind} {quote(layer, table)}"
            statements.append(f"COMMENT ON {subject} IS {literal(new.get(column))}")
    if statements:  # each commit waits for the disk
        con.execute(";".join(statements if state.at_begin else ["BEGIN", *statements, "COMMIT"]))
