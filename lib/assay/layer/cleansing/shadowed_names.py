"""In a staged view, a bare name means bronze's text, even after `… AS price` has typed it.

Whoever writes `order_date < '2024-01-01'` there means the date, which DuckDB spells `alias.order_date`.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import duckdb

from assay.core import database
from assay.core.errors import AssayError
from assay.core.formatting import counted
from assay.core.sql_text import quote, tokens
from assay.layer.cleansing.staged_columns import StagedColumn
from assay.record.parsing import parse

_REASON = re.compile(r"row_filter|.*_fault")


def _used_bare(sql: str) -> list[str]:
    """The names that it gives with AS, and later uses with no table before them."""
    words, given, found = tokens(sql), set[str](), dict[str, None]()
    for before, token, after in zip(words, words[1:], words[2:], strict=False):
        is_bare = not token.is_string and before.word != "." and after.word not in (".", "(")
        if before.word == "as" and not token.depth and token.word not in ("select", "from"):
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


def require_unambiguous(
    con: database.Connection, table: str, sql: str, columns: Sequence[StagedColumn]
) -> None:
    """Refuse a rule or a flag only where the typed value would give it another answer."""
    typed = (column for column in columns if column.type.id != "varchar")
    shadowed = {c.name.lower() for c in typed if (c.raw or "").lower() == c.name.lower()}
    if not (names := shadowed.intersection(_used_bare(sql))):
        return
    flags = {column.name.lower() for column in columns if column.type.id == "boolean"}
    for item, name, both in _in_both_meanings(sql, names, flags):
        # A rule that catches what no cast can read is about the text.
        differs = f"_as_written <> _as_typed AND ({quote(name)} IS NOT NULL OR _as_typed)"
        with suppress(duckdb.Error):  # then only the text can be meant
            if rows := database.one(con, f"SELECT count(*) FROM ({both}) WHERE {differs}")[0]:
                raise AssayError(
                    f"In staged_{table}.{item}, {name} is bronze's text, and in {counted(rows, 'row')} its"
                    f" typed value gives another answer. Write alias.{name} for the typed value, or"
                    f" raw.{name} for the text."
                )


def _in_both_meanings(sql: str, names: set[str], flags: set[str]) -> Iterator[tuple[str, str, str]]:
    """Each rule or flag, a name that it has bare, and the view's query with whether it applies either way."""
    from sqlglot import exp

    from assay.record.sqlglot_parser import DUCKDB, parser_knowing, tree_of

    def bare(value: exp.Expr) -> list[exp.Column]:
        own = value.walk(prune=lambda node: isinstance(node, exp.Query))
        return [node for node in own if isinstance(node, exp.Column) and not node.table]

    tree = tree_of(sql, parser_knowing(lambda name: False))
    query, given = tree and tree.expression, set[str]()
    for item in query.expressions if isinstance(query, exp.Select) else ():
        own = item.alias.lower()
        applies = "IS TRUE" if own in flags else "IS NOT NULL" if _REASON.fullmatch(own) else ""
        used = {column.name.lower() for column in bare(item)} if applies else set()
        for name in sorted(used & names & given):
            typed = item.this.copy()
            for column in (column for column in bare(typed) if column.name.lower() == name):
                column.set("table", exp.to_identifier("alias"))
            meanings = {"_as_written": item.this, "_as_typed": typed}
            added = (f"({value.sql(DUCKDB)}) {applies} AS {label}" for label, value in meanings.items())
            yield own, name, query.select(*added, dialect=DUCKDB).sql(DUCKDB)
        given.add(own)
