"""A kept table outlasts its model, so its columns may differ from the new rows' in order and type."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import duckdb

from assay.core.database import Connection
from assay.core.errors import AssayError
from assay.core.number_types import exact_places
from assay.core.sql_text import as_compared
from assay.layer.history.common_types import changed_values, common_types, described
from assay.record.catalog import sql_name, types_of
from assay.record.entries import Statement, Types
from assay.record.parsing import Parsed, parse
from assay.record.query_uses import syntax_tree
from assay.record.replay import follow


def require_same_order(con: Connection, target: str, rows: str, parameters: Any) -> None:
    """`rows` is the query whose columns go into those of the `target`, from left to right."""
    tree = syntax_tree(rows) or {}
    while tree.get("type") == "SET_OPERATION_NODE":  # the first query names the columns
        tree = tree["children"][0] if "children" in tree else tree["left"]
    is_whole = any(each["class"] == "STAR" for each in tree.get("select_list", ()))
    if not is_whole or tree["from_table"]["type"] == "EXPRESSION_LIST":  # an order that is spelt out stands
        return
    arriving, own = [*_types_given(con, rows, parameters)], [*types_of(con, target)]
    if arriving != own and sorted(arriving) == sorted(own):
        source, column = next(pair for pair in zip(arriving, own, strict=True) if pair[0] != pair[1])
        raise AssayError(
            f"This would put {source} into {target}.{column}, since the columns come in another order."
            " Write BY NAME: after the table of an INSERT, or after each UPDATE and INSERT of a MERGE."
        )


def _types_given(con: Connection, query: str, parameters: Any) -> Types:
    with suppress(duckdb.ProgrammingError, duckdb.IOException):  # the statement itself will say what is wrong
        return described(con, query, parameters)
    return {}


def fitting_types(
    con: Connection, target: str, create: Parsed, parameters: Any, earlier: Sequence[Statement]
) -> tuple[Types, Types]:
    """The types that its query has given the table, and those that it needs so as not to round today's rows.

    A column that has another type than it was given was altered by the user, and stays as it is.
    """
    if not create.query:
        return {}, {}
    now = _types_given(con, f"FROM ({create.query}\n) AS _{create.column_list}", parameters)
    before, own = _last_given(target, earlier), types_of(con, target)
    changed = [name for name in now if own.get(name, now[name]) != now[name] and name in before]
    wider = {n: now[n] for n in changed if own[n] == before[n] and not _holds(con, own[n], now[n])}
    for name, type_ in wider.items():
        if count := changed_values(con, sql_name(con, target), name, own[name], type_):
            raise AssayError(
                f"{target}.{name} is {own[name]}, and its query now gives {type_}, which would change"
                f" {count:,} of the kept values. In the query, cast it to a type that holds both."
            )
    return now | {name: before[name] for name in changed} | wider, wider


def _last_given(target: str, statements: Sequence[Statement]) -> Types:
    """A table that another kind of statement has made was given the types that it had then."""
    given: dict[str, Types] = {}
    for each in statements:
        table = each["target"]
        if "given" in each:
            given[table] = each["given"]
        elif each["kind"] == "create table" and not (table in given and parse(each["sql"]).if_absent):
            given[table] = {as_compared(name): type_ for name, type_ in each.get("columns", {}).items()}
        elif each["kind"] in ("drop", "rename"):
            follow(each, given)
    return given.get(target, {})


@contextmanager
def explained(target: str, column: str, type_: str) -> Iterator[None]:
    try:
        yield
    except (duckdb.DependencyException, duckdb.BinderException, duckdb.CatalogException) as error:
        raise AssayError(
            f"The query of {target} now gives {column} as {type_}, and DuckDB cannot alter the kept table:"
            f" {str(error).splitlines()[0]}\nDrop its indexes before that statement, or cast the column back."
        ) from None


def _holds(con: Connection, own: str, new: str) -> bool:
    """Whether no value is changed in silence. An exact number that is too large is an error."""
    if own == "VARCHAR" or new == '"NULL"':
        return True
    kept, arriving = exact_places(own), exact_places(new)
    if kept is not None and arriving is not None:
        return kept >= arriving
    (common,) = common_types(con, *(f"(SELECT NULL::{each} AS x)" for each in (own, new))).values()
    return common == own != "FLOAT"
