"""In a staged view, a bare name means bronze's text, even after `… AS price` has typed it.

Whoever writes `order_date < '2024-01-01'` there means the date, which DuckDB spells `alias.order_date`.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

import duckdb

from assay.core import database
from assay.core.errors import AssayError
from assay.core.formatting import counted
from assay.core.sql_text import quote, tokens
from assay.layer.cleansing.staged_columns import StagedColumn
from assay.record.parsing import parse

if TYPE_CHECKING:
    from sqlglot import exp


def _used_bare(sql: str) -> list[str]:
    """The names that it gives with AS, and later uses with no table before them."""
    words, given, found = tokens(sql), set[str](), dict[str, None]()
    for before, token, after in zip(words, words[1:], words[2:], strict=False):
        if before.word == "as" and not token.depth and token.word not in ("select", "from"):
            given.add(token.name)
        elif (
            token.name in given
            and not token.is_string
            and before.word != "."
            and after.word not in (".", "(")
        ):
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
    """Refuse a comparison only where the text and the typed value give different answers."""
    names = _used_bare(sql)
    shadowed = {
        c.name.lower() for c in columns if c.type.id != "varchar" and (c.raw or "").lower() == c.name.lower()
    }
    if shadowed.isdisjoint(names):
        return
    for name, as_text, as_typed in _comparisons(sql, shadowed, {column.name.lower() for column in columns}):
        with suppress(duckdb.Error):  # then only the text can be meant
            (rows,) = database.one(
                con,
                f"SELECT count(*) FROM {quote(f'staged_{table}')} WHERE {quote(name)} IS NOT NULL"
                f" AND ({as_text}) IS TRUE <> ({as_typed}) IS TRUE",
            )
            if rows:
                raise AssayError(
                    f"In staged_{table}, {name} is compared as bronze's text, and in {counted(rows, 'row')}"
                    f" its typed value gives another answer. Write alias.{name} for the typed value, or"
                    f" raw.{name} for the text."
                )


def _comparisons(sql: str, shadowed: set[str], typed: set[str]) -> Iterator[tuple[str, str, str]]:
    """Each with a name that it compares, and as SQL on the view's own rows in both its meanings."""
    from sqlglot import exp

    from assay.record.sqlglot_parser import DUCKDB, parser_knowing, tree_of

    def on_the_view(test: "exp.Expr", as_typed: set[str]) -> str:
        test = test.copy()
        for column in test.find_all(exp.Column):
            is_typed = column.table.lower() == "alias" or (
                not column.table and column.name.lower() in as_typed
            )
            column.set("table", None if is_typed else exp.to_identifier("original"))
        return test.sql(DUCKDB)

    tree = tree_of(sql, parser_knowing(lambda name: name in ("cast", "try_cast")))
    given: set[str] = set()
    for item in tree.selects if isinstance(tree, exp.Create) else ():
        is_marker = item.alias.lower().endswith("_unknown")  # a marker is text
        for test in () if is_marker else item.find_all(exp.Predicate):
            bare = (
                c.name.lower() for c in test.iter_expressions() if isinstance(c, exp.Column) and not c.table
            )
            if name := next((name for name in bare if name in shadowed & given), None):
                only_typed = {name for name in typed - shadowed if name in given}
                yield name, on_the_view(test, only_typed), on_the_view(test, typed)
        given.add(item.alias.lower())
