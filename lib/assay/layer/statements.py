"""Running a layer's SQL, and keeping track of what each statement writes."""

import re
import time
from typing import TYPE_CHECKING, Any

from duckdb import StatementType

from assay.core import database
from assay.core.formatting import counted
from assay.core.sql_text import outline, quote, written_by
from assay.notebook.progress import watched
from assay.notebook.shell import execution
from assay.record import columns_of, macros_in

if TYPE_CHECKING:
    from assay.layer.layer import Layer

_READS = (StatementType.SELECT, StatementType.SET, StatementType.CALL, StatementType.PRAGMA)
_MACRO = re.compile(r"(create|drop)( or replace)?( temp| temporary)? (macro|function) ")
_CREATE = re.compile(r"create (?!table if not exists )")
# Statements that may change rows. If one's target is not known, it could be any table.
_CHANGES_ROWS = re.compile(
    r"execute|explain analyze|rollback|abort|import|copy from|insert|update|delete|merge|with"
)


def execute(layer: "Layer", sql: str, parameters: Any, quiet: bool) -> None:
    for statement in layer.con.extract_statements(sql):
        text = statement.query.strip().removesuffix(";")
        if statement.type in _READS:
            with watched(layer.con, "query"):
                layer.con.execute(text, parameters)
            if statement.type == StatementType.SET:  # it may change what later statements mean
                layer.note_trial(setting=text)
        else:
            _write(layer, text, parameters, quiet)


def _write(layer: "Layer", sql: str, parameters: Any, quiet: bool) -> None:
    target, words = _qualified(layer.con, written_by(sql)), outline(sql).lower()
    is_own = target.startswith(f"{layer.name}.")
    if layer.is_published and (is_own or (not target and f" {layer.name} . " in words)):
        layer.reopen()
    if target or (_CHANGES_ROWS.match(words) and " pivot " not in words):
        layer.check_state.written(target or None)
    _outdate_cleansing(layer, target, sql)
    entry: dict[str, Any] = {"sql": sql, "target": target, "generated": layer.is_generating}
    entry["execution"] = execution()
    entry["started"], layer.unfinished = round(time.time(), 3), entry
    with watched(layer.con, target):
        layer.con.execute(sql, parameters)
    entry["seconds"], layer.unfinished = round(max(0, time.time() - entry["started"]), 3), None
    layer.record.statements.append(entry)
    # The count of a table made IF NOT EXISTS says nothing of what it holds.
    if is_own and _CREATE.match(words) and not quiet and (count := layer.con.fetchall()):
        print(f"{target}: {counted(count[0][0], 'row')}")
    _note_definitions(layer.con, entry, words)


def _outdate_cleansing(layer: "Layer", target: str, sql: str) -> None:
    """`clean_x` would follow an edited `staged_x` at once, while the quarantine would not."""
    earlier = [entry["sql"] for entry in layer.record.statements if entry["target"] == target]
    if target.startswith("temp.staged_") and earlier and earlier[-1] != sql:
        layer.con.execute(f"DROP VIEW IF EXISTS temp.{quote('clean_' + target.removeprefix('temp.staged_'))}")


def _note_definitions(con: database.Connection, entry: dict[str, Any], words: str) -> None:
    """What lineage cannot read from the text. Only for statements that return no rows of their own."""
    if _MACRO.match(words):
        entry["macros"] = macros_in(con)
    elif entry["target"] and words.startswith(("create", "alter")):
        entry["columns"] = columns_of(con, entry["target"])
    else:
        return
    con.execute('SELECT true AS "Success" LIMIT 0')  # a cell shows the connection's last result


def _qualified(con: database.Connection, name: tuple[str, ...]) -> str:
    if len(name) == 1 or name[:1] == ("main",):
        temporary = name[-1].lower() in map(str.lower, database.relations(con, "temp"))
        name = ("temp" if temporary else database.one(con, "SELECT current_database()")[0], name[-1])
    return ".".join(part for part in name if part != "main").lower()
