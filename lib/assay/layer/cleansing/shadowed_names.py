"""In a staged view, a bare name means bronze's text, even after `… AS price` has typed it.

Whoever writes `order_date < '2024-01-01'` there means the date, which DuckDB spells `alias.order_date`.
"""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import duckdb

from assay.core import database
from assay.core.database import Connection
from assay.core.errors import AssayError
from assay.core.formatting import counted
from assay.core.sql_text import literal, quote, tokens
from assay.layer.cleansing.staged_columns import StagedColumn
from assay.record.parsing import parse

_REASON = re.compile(r"row_filter|.*_fault")


def _used_bare(sql: str) -> list[str]:
    """The names that it gives with AS, and later uses with no table before them."""
    words, given, found = tokens(sql), set[str](), dict[str, None]()
    for before, token, after in zip(words, words[1:], words[2:], strict=False):
        is_bare = not token.is_string and before.word != "." and after.word not in (".", "(")
        if before.word == "as" and not token.depth and token.word not in ("select", "from", "("):
            given.add(token.name)
        elif is_bare and token.name in given:
            found[token.name] = None
    return [*found]


@contextmanager
def advised(sql: str) -> Iterator[None]:
    """Around a statement. Where it is a staged view that DuckDB refuses over a VARCHAR, say why."""
    try:
        yield
    except duckdb.BinderException as error:
        is_staged = any(part.startswith("staged_") for part in parse(sql).name)
        if not (is_staged and "VARCHAR" in str(error) and (names := _used_bare(sql))):
            raise
        typed = " or ".join(f"alias.{name}" for name in names)
        advice = f"Here a name that bronze has too means its text. For the typed value, write {typed}."
        raise duckdb.BinderException(f"{error}\n{advice}") from None


def require_unambiguous(con: Connection, table: str, sql: str, columns: Sequence[StagedColumn]) -> None:
    """Refuse a rule or a flag only where the typed value would give it another answer."""
    cast = (column for column in columns if column.type.id != "varchar")
    shadowed = {c.name.lower() for c in cast if (c.raw or "").lower() == c.name.lower()}
    if not (names := shadowed.intersection(_used_bare(sql))):
        return
    flags = {column.name.lower() for column in columns if column.type.id == "boolean"}
    for item, name, both in _in_both_meanings(con, parse(sql).query, names, flags):
        written, typed = (
            f"({each} IS {'TRUE' if item in flags else 'NOT NULL'})" for each in ("_as_written", "_as_typed")
        )
        # A rule that catches what no cast can read is about the text.
        differs = f"{written} <> {typed} AND ({quote(name)} IS NOT NULL OR {typed})"
        with suppress(duckdb.Error):  # then only the text can be meant
            if rows := database.one(con, f"SELECT count(*) FROM ({both}) WHERE {differs}")[0]:
                raise AssayError(
                    f"In staged_{table}.{item}, {name} is bronze's text, and in {counted(rows, 'row')} its"
                    f" typed value gives another answer. Write alias.{name} for the typed value, or"
                    f" raw.{name} for the text."
                )


def _in_both_meanings(
    con: Connection, query: str, names: set[str], flags: set[str]
) -> Iterator[tuple[str, str, str]]:
    """Each rule or flag, a name that it has bare, and the query with its value in either meaning beside."""
    tree = json.loads(database.one(con, f"SELECT json_serialize_sql({literal(query)})")[0])
    node, given = {} if tree["error"] else tree["statements"][0]["node"], set[str]()
    for item in (items := node.get("select_list", [])):
        own = item["alias"].lower()
        for name in sorted(names & given) if own in flags or _REASON.fullmatch(own) else ():
            if (typed := _with_alias(item, name)) != item:
                node["select_list"] = [
                    *items,
                    item | {"alias": "_as_written"},
                    typed | {"alias": "_as_typed"},
                ]
                yield (
                    own,
                    name,
                    database.one(con, f"SELECT json_deserialize_sql({literal(json.dumps(tree))})")[0],
                )
        given.add(own)


def _with_alias(part: Any, name: str) -> Any:
    """A part of DuckDB's tree, with `alias.` before that name. In a subquery it may be another table's."""
    if isinstance(part, list):
        return [_with_alias(each, name) for each in part]
    if not isinstance(part, dict):
        return part
    if [*map(str.lower, part.get("column_names", ()))] == [name]:
        return part | {"column_names": ["alias", name]}
    return {key: each if key == "subquery" else _with_alias(each, name) for key, each in part.items()}
