"""Checks of your own. The catalogue is written with the same `define`."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Set
from functools import partial, wraps
from typing import Any, overload

import duckdb

from assay.checks.catalog import Relation, is_frame
from assay.checks.model import Check, Declaration, QueryRule, Rule, several
from assay.checks.subject import Subject, bracketed, listed
from assay.core import secrets
from assay.core.errors import AssayError, nearest
from assay.core.sql_text import tokens

Definition = Callable[..., Rule]
Factory = Callable[..., Check]

_OPTIONS = {"where": None, "severity": "error", "tolerance": 0, "name": None, "group_by_columns": ()}


@overload
def define(function: Definition) -> Factory: ...
@overload
def define(*, named_by: Iterable[str]) -> Callable[[Definition], Factory]: ...
def define(function: Definition | None = None, *, named_by: Iterable[str] | None = None) -> Any:
    """Turn `function(table, …) -> rule` into a check that takes `…` and the common options.

    The check's default name shows its first argument, or those listed in `named_by`.
    """
    if function is None:
        return partial(define, named_by=named_by)
    own = list(inspect.signature(function).parameters.values())[1:]
    options = [inspect.Parameter(k, inspect.Parameter.KEYWORD_ONLY, default=v) for k, v in _OPTIONS.items()]
    signature = inspect.Signature([*own, *options], return_annotation=Check)
    title, shown = function.__name__, [p.name for p in own[:1]] if named_by is None else list(named_by)

    @wraps(function)
    def declare(*args: Any, **keywords: Any) -> Check:
        for keyword in keywords.keys() - signature.parameters.keys():
            raise TypeError(f"{title}() has no keyword {keyword!r}. {nearest(keyword, signature.parameters)}")
        try:
            given = signature.bind(*args, **keywords).arguments
        except TypeError as error:
            raise TypeError(f"{title}(): {error}") from None
        arguments = {key: _settled(value) for key, value in given.items()}
        where, severity, tolerance, name, groups = (arguments.pop(k, v) for k, v in _OPTIONS.items())
        where, groups = str(where) if where else None, several(groups)
        if not name:
            name = (
                f"{title}({_label(tuple(arguments[key] for key in shown if arguments.get(key) is not None))})"
            )
            name += (f" by {_label(groups)}" if groups else "") + (f" where {_label(where)}" if where else "")
        values = [arguments.get(p.name, p.default) for p in own]
        key = f"{function.__module__}.{function.__qualname__}{[id(v) if is_frame(v) else v for v in values]}"
        return Check(name, Declaration(function, arguments, key), where, severity, tolerance, groups)

    declare.__signature__ = signature  # type: ignore[attr-defined]
    return declare


def _settled(value: Any) -> Any:
    """A copy that can be read twice and in the same order: a check is run again before publishing."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Set):
        return tuple(sorted(value, key=repr))
    if isinstance(value, Iterable) and not isinstance(value, str | bytes) and not is_frame(value):
        return tuple(value)
    return value


def _label(value: Any) -> str:
    if isinstance(value, tuple | dict):
        text = ", ".join(map(_label, value))
    else:
        text = "dataframe" if is_frame(value) else " ".join(secrets.hidden(str(value)).split())
    return text if len(text) <= 60 else text[:59] + "…"


@define
def no_rows(table: Subject, sql: str) -> Rule:
    """The query returns no rows. `where` and the groups apply to its rows as well as to the table's."""
    statements = table.con.extract_statements(sql)
    if len(statements) != 1 or statements[0].type != duckdb.StatementType.SELECT:
        raise AssayError("The SQL must be one query.")
    ends = [token.start for token in tokens(sql) if token.word == ";"]
    query = sql.encode()[: min(ends, default=None)].decode().strip()
    found = table.alike(Relation("the query", bracketed(query), table.relation.name))
    table.sql(query)
    return QueryRule(
        f"SELECT {listed(*table.key_names, 'sum(_own) AS examined')}, sum(1 - _own) AS failed,"
        f" 0 AS skipped, NULL AS note FROM (SELECT {listed(*table.keys, '1 AS _own')} FROM {table.rows}"
        f" UNION ALL SELECT {listed(*found.keys, '0')} FROM {found.rows}){table.by_group}",
        f"SELECT * FROM {found.rows}" if table.where else query,
    )
