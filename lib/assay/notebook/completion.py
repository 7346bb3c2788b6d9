"""Tab inside `%%sql`: layers, tables, columns, macros and DuckDB's own words."""

import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout, suppress
from functools import cache
from io import StringIO
from typing import Any

import duckdb
from IPython.core.completer import CompletionContext, SimpleCompletion, context_matcher

from assay.core.errors import AssayError
from assay.core.sql_text import quote
from assay.notebook import listing
from assay.notebook.current import connection_of_magic
from assay.notebook.sql_connection import SqlConnection
from assay.record.query_uses import built_in_functions

# Half-written SQL has no parse tree, so its names are told from its text.
_WORD = r'(?:\w+|"[^"\n]*")'
_TYPED = re.compile(rf'((?:{_WORD}\.)*)(\w*|"[^"\n]*)$')
_NAME = re.compile(rf"({_WORD}(?:\.{_WORD})*)(?=(?:\s+AS)?\s+({_WORD})|)", re.IGNORECASE)
_BEFORE_TABLE = re.compile(
    r"(?:\b(?:from|join|into|update|table|describe|summarize)|\s-t)\s+$", re.IGNORECASE
)
_LINE_MAGIC = re.compile(r"(?:^|=)\s*%sql(?:cmd|plot)?\s")
_MACROS = "SELECT DISTINCT function_name FROM duckdb_functions() WHERE NOT internal ORDER BY 1"
Suggestion = tuple[str, str]  # a name, and what it is


def matcher(current_wire: Callable[[], SqlConnection | None]) -> Any:
    @context_matcher(priority=100, identifier="assay.sql")
    def complete_sql(context: CompletionContext) -> Any:
        before = context.text_until_cursor
        is_in_cell = context.full_text.lstrip().startswith("%%sql") and not before.lstrip().startswith("%%")
        is_jinja = before.rfind("{{") > before.rfind("}}")
        if is_jinja or not (is_in_cell or _LINE_MAGIC.search(before)):
            return {"completions": []}
        with suppress(AssayError, duckdb.Error), redirect_stdout(StringIO()):
            if connection_of_magic() and (wire := current_wire()):
                above = context.full_text.split("\n")[: context.cursor_line]
                typed, found = suggestions(wire, "\n".join([*above, before]), context.full_text)
                return {
                    "completions": [SimpleCompletion(name, type=kind) for name, kind in found],
                    "matched_fragment": typed,
                    "suppress": True,
                    "ordered": True,
                }
        return {"completions": []}

    return complete_sql


@context_matcher(priority=100, identifier="assay.names")
def complete_assay(context: CompletionContext) -> Any:
    """Jedi would offer the internals too, and its first answer comes later than JupyterLab waits."""
    typed = re.search(r"(?<![\w.])(?<!from )(?<!import )assay\.(\w*)$", context.text_until_cursor)
    if not typed:
        return {"completions": []}
    names = [name for name in sys.modules["assay"].__all__ if name.startswith(typed[1])]
    found = [SimpleCompletion(name, type="class" if name[0].isupper() else "function") for name in names]
    return {"completions": found, "matched_fragment": typed[1], "suppress": True}


def suggestions(wire: SqlConnection, before: str, cell: str) -> tuple[str, list[Suggestion]]:
    """The part of a name that is typed before the cursor, and what may take its place."""
    line = before.rpartition("\n")[2]
    typed = next(m for m in map(_TYPED.match, _tails(line)) if m)
    owner, start = _plain(typed[1].removesuffix(".")), typed[2].removeprefix('"').lower()
    columns = defaultdict(list)
    for table, column, *_ in wire.ask(listing.COLUMNS):
        columns[table].append(column)
    wants_table = bool(_BEFORE_TABLE.search(before.removesuffix(typed[0])))
    if owner:
        found = _members(owner, columns, cell)
    else:
        found = _anywhere(wire, columns, cell, wants_table=wants_table, has_start=len(start) > 1)
    matching = {
        _as_written(name, kind): kind
        for name, kind in found
        if name.lower().startswith(start)
        or (wants_table and name.lower().partition(".")[2].startswith(start))
    }
    return typed[2], list(matching.items())


def _tails(line: str) -> Iterator[str]:
    """From each place where a name can start, which is not inside quotes, nor inside a word."""
    for part in re.finditer(rf"{_WORD}|.|$", line):
        yield line[part.start() :]


def _plain(name: str) -> str:
    return name.replace('"', "").lower()


def _named_in(cell: str, columns: dict[str, list[str]]) -> dict[str, str]:
    """The tables that the cell names, under each name that it may call them by."""
    tables, found = {table.lower(): table for table in columns}, dict[str, str]()
    for name, following in _NAME.findall(cell):
        if table := tables.get(_plain(name)):
            found |= dict.fromkeys([_plain(name), _plain(name).rpartition(".")[2], _plain(following)], table)
    return found


def _members(owner: str, columns: dict[str, list[str]], cell: str) -> Iterator[Suggestion]:
    """After a dot: a layer's tables, or the columns of a table or its alias."""
    for table in columns:
        if table.lower().startswith(f"{owner}."):
            yield table[len(owner) + 1 :], "table"
        elif table.lower() == owner:
            yield from ((column, "column") for column in columns[table])
    if aliased := _named_in(cell, columns).get(owner):
        yield from ((column, "column") for column in columns[aliased])


def _anywhere(
    wire: SqlConnection, columns: dict[str, list[str]], cell: str, *, wants_table: bool, has_start: bool
) -> Iterator[Suggestion]:
    if not wants_table:
        # SELECT is often written before FROM, and then any column may be meant.
        for table in dict.fromkeys(_named_in(cell, columns).values()) or columns:
            yield from ((column, "column") for column in columns[table])
    yield from ((table.partition(".")[0], "layer") for table in columns if "." in table)
    yield from ((table, "table") for table in columns if wants_table or "." not in table)
    yield from ((name, "macro") for (name,) in wire.ask(_MACROS))
    if has_start and not wants_table:
        yield from ((word.upper(), "keyword") for word in _keywords())
        yield from ((name, "function") for name in _functions())


def _as_written(name: str, kind: str) -> str:
    if kind in ("keyword", "function"):
        return name
    return ".".join(
        part if part.isidentifier() and not _keywords().get(part.lower()) else quote(part)
        for part in (name.split(".") if kind == "table" else [name])
    )


@cache
def _keywords() -> dict[str, bool]:
    """For each, whether it needs quotes to be a name."""
    query = "SELECT keyword_name, keyword_category IN ('reserved', 'type_function') FROM duckdb_keywords()"
    with duckdb.connect() as con:
        return dict(con.execute(query).fetchall())


def _functions() -> list[str]:
    return sorted(name for name in built_in_functions() if name.isidentifier() and not name.startswith("_"))
