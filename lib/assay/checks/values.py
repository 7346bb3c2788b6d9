"""Checks that look at one value at a time."""

from typing import Any

from assay.checks.columns import Column, Each, Expr
from assay.checks.custom import define
from assay.checks.model import RowRule, Rule
from assay.checks.subject import Subject, as_instant, has_offset, listed
from assay.core.errors import AssayError
from assay.core.number_types import FLOATS, exact_places
from assay.core.sql_text import literal, tokens


def within(table: Subject, value: str, low: Any, high: Any, inclusive: bool, kind: str) -> str:
    if low is None and high is None:
        raise AssayError("Give min_value, max_value or both.")
    equal = "=" if inclusive else ""
    bounds = ((">", low), ("<", high))
    tests = [f"{value} {sign}{equal} {table.value(v, kind)}" for sign, v in bounds if v is not None]
    # To DuckDB, NaN is greater than every number.
    return " AND ".join([*tests, f"NOT isnan({value})"] if kind in FLOATS else tests)


def _among(table: Subject, column: Column, values: Any, quote: bool, wanted: bool) -> Rule:
    if not isinstance(values, tuple | dict):
        raise AssayError(f"values is a list, not {values!r}.")
    kind = table.type_of(column)
    # A NULL in the list would turn every miss into NULL, and a number would have DuckDB cast the column.
    known = [v if quote else Expr(str(v)) for v in values if not _is_missing(v)]
    if kind.startswith(("VARCHAR", "ENUM")):
        known = [text for v in known for text in _as_texts(v)]
    members = [table.value(v, kind) for v in known]

    def holds(value: str) -> str:
        found = f"{value} IN ({listed(*members)})" if members else f"{value} <> {value}"
        if any(isinstance(v, Expr) for v in values) or not quote:  # SQL may turn out to be NULL too
            found = f"CASE WHEN {value} IS NOT NULL THEN coalesce({found}, FALSE) END"
        return found if wanted else f"NOT ({found})"

    return RowRule(table.every(column, holds))


def _as_texts(value: Any) -> list[str | Expr]:
    if literal(value) in ("TRUE", "FALSE"):  # as DuckDB, Python and spreadsheets write it
        return [str(value).lower(), str(value), str(value).upper()]
    return [value if isinstance(value, Expr) else str(value)]


def _is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def _text(table: Subject, column: Column, value: str) -> str:
    return value if table.type_of(column) == "VARCHAR" else f"CAST({value} AS VARCHAR)"


@define
def not_null(table: Subject, column_name: Column) -> Rule:
    """No value is NULL."""
    return RowRule(table.every(column_name, lambda value: f"{value} IS NOT NULL"))


@define
def accepted_values(table: Subject, column_name: Column, values: Any, quote: bool = True) -> Rule:
    """Every value is one of `values`, which with `quote=False` are SQL."""
    return _among(table, column_name, values, quote, wanted=True)


@define
def not_accepted_values(table: Subject, column_name: Column, values: Any, quote: bool = True) -> Rule:
    """No value is one of `values`, which with `quote=False` are SQL."""
    return _among(table, column_name, values, quote, wanted=False)


@define
def accepted_range(
    table: Subject, column_name: Column, min_value: Any = None, max_value: Any = None, inclusive: bool = True
) -> Rule:
    """Every value lies within the bounds. NaN lies within none."""
    kind, bounds = table.type_of(column_name), (min_value, max_value)
    if kind.startswith("ENUM"):  # beside text, DuckDB would go by the alphabet
        min_value, max_value = (
            Expr(f"CAST({literal(b)} AS {kind})") if isinstance(b, str) else b for b in bounds
        )

    def holds(value: str) -> str:
        if kind != "VARCHAR" or not any(map(has_offset, bounds)):
            return within(table, value, min_value, max_value, inclusive, kind)
        is_within = within(table, f"TRY_{as_instant(value)}", min_value, max_value, inclusive, "TIMESTAMPTZ")
        return f"CASE WHEN {value} IS NOT NULL THEN coalesce({is_within}, FALSE) END"

    return RowRule(table.every(column_name, holds))


@define
def not_empty_string(table: Subject, column_name: Column, trim_whitespace: bool = True) -> Rule:
    """No value is empty or, unless `trim_whitespace` is off, only white space."""
    test = r"regexp_matches({}, '[^\s\p{{Z}}]')" if trim_whitespace else "{} <> ''"
    return RowRule(table.every(column_name, lambda value: test.format(_text(table, column_name, value))))


@define
def not_empty_list(table: Subject, column_name: Column) -> Rule:
    """Every list has an element."""
    if not (found := table.type_of(column_name)).endswith("]"):
        raise AssayError(f"{column_name} is {found}, not a list.")
    return RowRule(table.every(column_name, lambda value: f"len({value}) > 0"))


@define
def matches(table: Subject, column_name: Column, pattern: str) -> Rule:
    """The whole of every value matches a regular expression."""
    if not isinstance(pattern, str):
        raise AssayError(f"pattern is a regular expression as text, not {pattern!r}.")
    return RowRule(
        table.every(
            column_name, lambda v: f"regexp_full_match({_text(table, column_name, v)}, {literal(pattern)})"
        )
    )


@define(named_by=["column_name", "expression"])
def expression_is_true(
    table: Subject, column_name: Column | None = None, expression: str | None = None
) -> Rule:
    """SQL is true of every row: `("a + b = 1")`, or a column and what follows it, `("a", "> 0")`."""
    if column_name is not None and expression is not None:
        if not isinstance(column_name, Each):
            _require_truth(table, f"{table.column(column_name)} {expression}")
        return RowRule(table.every(column_name, lambda value: table.sql(f"{value} {expression}")))
    if not (whole := expression or column_name):
        raise AssayError("Give an expression.")
    _require_truth(table, str(whole))
    return RowRule(table.sql(str(whole)))


def _require_truth(table: Subject, sql: str) -> None:
    """DuckDB takes any number but 0 for true. That is meant only of a column that is a flag."""
    words = tokens(sql)
    is_column = table.spelling(sql) or (len(words) % 2 and all(token.word == "." for token in words[1::2]))
    if not is_column and ((kind := table.type_of(Expr(sql))) in FLOATS or exact_places(kind) is not None):
        raise AssayError("It gives a number, not true or false. Compare that with something, as in = 0.")
