"""What a statement does, from DuckDB's parser: its kind, what it writes and what it uses.

A statement that is not shown to be something else is "unknown", and counts as a write to every table.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import dropwhile, pairwise
from typing import cast

import duckdb

from assay.core.sql_text import Token, tokens
from assay.record.entries import Kind, WrittenMacro
from assay.record.query_uses import Name, Uses, dotted_name, guessed_uses, respelt, statements_in, uses_of

Words = Sequence[Token]
_CHANGE_NO_ROWS = {"ANALYZE", "VACUUM", "PREPARE", "LOAD", "DETACH", "EXPORT", "PRAGMA"}
_TRANSACTION: dict[str, Kind] = {"begin": "begin", "start": "begin", "commit": "commit", "end": "commit"}
_WHOLE_ROWS = re.compile(r"\bthen (update|insert)( set)?( \*)?($| when\b| returning\b| ;)")
_OTHER_OBJECTS = {"index", "unique", "type", "sequence", "schema", "secret", "persistent"}


@dataclass(frozen=True)
class Parsed:
    """`name` is that of the table, view, macro, variable or setting that it writes, in lower case."""

    kind: Kind
    name: Name = ()
    uses: Uses = field(default_factory=Uses)
    is_temporary: bool = False
    replaces: bool = False  # OR REPLACE
    if_absent: bool = False  # IF NOT EXISTS
    part: str = ""  # the new name in a RENAME TO, or the column of a COMMENT
    macro: WrittenMacro | None = None
    query: str = ""  # what a table or view is made AS
    column_list: str = ""  # the names that its columns are given, in their brackets
    by_position: str = ""  # what an INSERT or MERGE writes without regard to names, if that is a query
    spelling: str = ""  # of the table, view or macro that it creates
    error: str = ""  # why DuckDB cannot read it


@lru_cache(maxsize=64)
def split(sql: str) -> Sequence[str]:
    """The statements of a text, each with its comments, except one beside its semicolon."""
    found: list[str] = []
    for statement in statements_in(sql):
        text = statement.query
        if found and text.lstrip(" \t").startswith("--"):
            text = text.partition("\n")[2]
        words = [*tokens(text)] if ";" in text else []
        while words and words[-1].word == ";":
            text = text.encode()[: words.pop().start].decode()
        found.append(text.strip())
    return found


@lru_cache(maxsize=16384)  # a table takes about ten, and privacy goes through them all several times
def parse(sql: str) -> Parsed:
    """One statement. The result is shared, and must not be changed."""
    try:
        (statement,) = statements_in(sql)
    except duckdb.Error as error:
        return Parsed("unknown", error=str(error))
    except ValueError:  # none, or several
        return Parsed("unknown")
    kind, words = statement.type.name, tokens(sql)
    first = words[0].word
    if first in ("create", "drop", "alter", "comment"):
        return _definition(sql, words)
    if kind in ("SET", "VARIABLE_SET") or first == "set":  # with a PIVOT in it, any statement is MULTI
        return _setting(sql, words)
    if kind in ("SELECT", "INSERT", "UPDATE", "DELETE", "MULTI", "MERGE_INTO"):
        return _data(sql, words, kind)
    if kind == "EXPLAIN":
        return _explain(sql, words)
    if kind == "TRANSACTION":
        return Parsed(_TRANSACTION.get(first, "rollback"))
    if kind == "COPY":
        return _copy(sql, words)
    if kind == "CALL" and first == "call" and (uses := uses_of(f"FROM {_text(sql, words[1:])}")):
        return Parsed(
            "unknown" if uses.table_functions - {"checkpoint", "force_checkpoint"} else "query", (), uses
        )
    if kind in ("CALL", "ATTACH", *_CHANGE_NO_ROWS):
        return Parsed("other", (), Uses(is_volatile=kind in ("ATTACH", "LOAD", "EXPORT")))
    return Parsed("unknown")


def _text(sql: str, words: Words, until: Token | None = None) -> str:
    return sql.encode()[words[0].start : until.start if until else None].decode() if words else ""


def _outline(words: Words) -> str:
    """Those outside all brackets."""
    return " ".join(token.word for token in words if not token.depth)


def _place(words: Words, *wanted: str) -> int | None:
    """Of the first of these words that is outside all brackets."""
    return next((n for n, token in enumerate(words) if token.word in wanted and not token.depth), None)


def _skip(words: Words, *expected: str) -> tuple[bool, Words]:
    is_there = tuple(token.word for token in words[: len(expected)]) == expected
    return is_there, words[len(expected) :] if is_there else words


def _query(sql: str, words: Words, prefix: str = "") -> Uses:
    return uses_of(prefix + _text(sql, words)) or _without_tree(words)


def _without_tree(words: Words) -> Uses:
    """Any of its names may be a DataFrame's, or a Python function's."""
    return guessed_uses(words, Uses(reads_any_table=True))


def _has_write(words: Words) -> bool:
    return any(token.word in ("insert", "update", "delete", "merge", "truncate") for token in words)


def _data(sql: str, words: Words, kind: str) -> Parsed:
    """A query, INSERT, UPDATE, DELETE or MERGE. DuckDB has a tree for the middle three only inside a WITH."""
    if kind == "MERGE_INTO":
        return _merge(sql, words)
    uses = uses_of(sql if kind == "SELECT" else f'WITH "the rows" AS ({sql}\n) FROM "the rows"')
    if uses is None:
        return Parsed("unknown") if _has_write(words) else Parsed("query", (), _without_tree(words))
    if not uses.writes:
        return Parsed("query", (), uses)
    action, name = next((write for write in uses.writes if write[0] == kind.lower()), uses.writes[-1])
    return Parsed(cast(Kind, action), name, uses, by_position=_inserted(sql, words))


def _inserted(sql: str, words: Words) -> str:
    """What follows an INSERT's table. That is no query if it begins with BY NAME or a list of columns."""
    if (start := _place(words, "insert")) is None:
        return ""
    rows = dotted_name(words[(_place(words, "into") or 0) + 1 :])[1]
    rows = rows[2:] if rows[0].word == "as" else rows
    ends = (
        token
        for token, after in pairwise(rows)
        if not token.depth and (token.word == "returning" or (token.word, after.word) == ("on", "conflict"))
    )
    return f"{_text(sql, words, words[start])} {_text(sql, rows, next(ends, None))}"


def _merge(sql: str, words: Words) -> Parsed:
    start, using = _place(words, "merge") or 0, _place(words, "using") or 0
    source = words[using + 1 :]
    end = _place(source, "on", "using") or 0
    ctes = _text(sql, words, words[start]) if start else ""
    uses = uses_of(rows := f"{ctes} FROM {_text(sql, source, source[end])}")
    # A join in the source has an ON of its own, and a subquery in an action may read any table.
    rest = source[end:]
    has_tables = any(
        token.word == "join" or (token.depth and token.word in ("select", "from")) for token in rest
    )
    uses = guessed_uses(rest, uses, has_tables=has_tables) if uses else guessed_uses(words, Uses())
    is_whole = _WHOLE_ROWS.search(_outline(rest))
    return Parsed("merge", dotted_name(words[start + 2 :])[0], uses, by_position=rows if is_whole else "")


def _explain(sql: str, words: Words) -> Parsed:
    """With ANALYZE, it runs the statement."""
    analyzing = ("analyze", "analyse")
    if words[1].word in analyzing:
        return parse(_text(sql, _skip(words[2:], "verbose")[1]))
    end = _place(words, ")") or 0
    if words[1].word == "(" and any(token.word in analyzing for token in words[:end]):
        return parse(_text(sql, words[end + 1 :]))
    return Parsed("query")


def _setting(sql: str, words: Words) -> Parsed:
    if words[0].word == "use":
        return Parsed("set", ("search_path",))
    place = _place(words, "=", "to")
    uses = _query(sql, words[place + 1 :], "SELECT ") if place else Uses()
    if words[1].word == "variable":
        return Parsed("set variable", (words[2].name,), uses)
    return Parsed("set", (words[1 + (words[1].word in ("global", "session", "local"))].name,), uses)


def _copy(sql: str, words: Words) -> Parsed:
    way = _place(words, "from", "to") or 0
    file = words[way + 1]
    files = Uses(files={file.text[1:-1].replace("''", "'")}) if file.is_string else Uses(is_volatile=True)
    if words[way].word == "from":
        return Parsed("insert", dotted_name(words[1:])[0], files)
    uses = guessed_uses(words[1:way], files)
    return Parsed("unknown" if _has_write(words) else "other", (), uses)


def _definition(sql: str, words: Words) -> Parsed:
    """CREATE, DROP, ALTER or COMMENT ON."""
    verb = words[0].word
    replaces, rest = _skip(_skip(words[1:], "on")[1], "or", "replace")
    is_temporary = False
    while rest[0].word in ("temp", "temporary", "local", "recursive"):
        is_temporary, rest = is_temporary or rest[0].word != "recursive", rest[1:]
    thing, rest = rest[0].word.replace("function", "macro"), rest[1:]
    if thing == "macro" and verb != "create":
        rest = _skip(rest, "table")[1]
    if_absent, rest = _skip(_skip(rest, "if", "exists")[1], "if", "not", "exists")
    name, after = dotted_name(rest)
    spelling, rest = rest[2 * len(name) - 2].spelling, after
    if verb == "comment":
        if thing == "column":
            return Parsed("comment", name[:-1], part=name[-1])
        return Parsed("comment", name) if thing in ("table", "view") else Parsed("other")
    if thing not in ("table", "view", "macro") or (
        verb == "drop" and rest and rest[0].word in (",", "cascade")
    ):
        if thing == "type" and verb == "create":  # like a setting, it changes what later statements mean
            has_query, values = _skip(rest, "as", "enum", "(")
            has_query = has_query and not values[0].is_string and values[0].word != ")"
            return Parsed("set", ("type", *name), _query(sql, rest[2:], "FROM ") if has_query else Uses())
        if (verb, thing, if_absent) == ("create", "sequence", False):
            return Parsed("other", ("sequence", name[-1]))
        is_harmless = thing in _OTHER_OBJECTS and not (rest and rest[-1].word == "cascade")
        return Parsed("other" if is_harmless else "unknown")
    if verb == "drop":
        return Parsed("drop macro" if thing == "macro" else "drop", name)
    if verb == "alter":
        is_rename, new = _skip(rest, "rename", "to")
        if is_rename:
            return Parsed("rename", name, part=new[0].name)
        return Parsed("alter", name, guessed_uses(rest, Uses(), has_tables=False))
    made = Parsed(
        cast(Kind, f"create {thing}"), name, Uses(), is_temporary, replaces, if_absent, spelling=spelling
    )
    start = _place(rest, "as")
    if start is None:  # a default may read the clock; it has no rows whatever is empty
        return replace(made, uses=guessed_uses(rest, Uses(empty_if=[frozenset()]), has_tables=False))
    if thing == "macro":
        return _macro(sql, made, rest, start)
    ending = next((n for n in (2, 3) if _outline(rest[-n:]) in ("with data", "with no data")), 0)
    query = _text(sql, rest[start + 1 :], rest[-ending] if ending else None)
    uses = uses_of(query) or _without_tree(rest[start + 1 :])
    listed = _text(sql, rest, rest[start]) if rest[0].word == "(" else ""
    return replace(made, uses=uses, query=query, column_list=listed)


def _macro(sql: str, made: Parsed, words: Words, start: int) -> Parsed:
    """`words` begin with its parameters, and have AS at `start`."""
    is_table, body = _skip(words[start + 1 :], "table")
    if is_table:
        uses = _query(sql, body)
    else:  # as a list of expressions: each further definition is `, (parameters) AS body`
        listed = respelt(sql, {token: "," for token in body if token.word == "as" and not token.depth})
        uses = uses_of(f"SELECT {_text(listed, body)}") or _without_tree(body)
    if not is_table and not made.if_absent:
        made = replace(made, macro={"signature": _text(sql, words, words[start]), "body": _text(sql, body)})
    defaults = dropwhile(lambda token: token.word != ":=", words[: start + 1])
    values = [token for token, after in pairwise(defaults) if after.word != ":="]
    return replace(made, uses=guessed_uses(values, uses, has_tables=False))
