"""What a check is: a rule of one of three kinds, and the options that every check takes."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction
from numbers import Integral
from typing import Any, Literal

from assay.checks.columns import Expr
from assay.checks.subject import Subject
from assay.core.errors import AssayError

OnEmpty = Literal["empty", "fail", "pass"]


@dataclass(frozen=True)
class RowRule:
    """`holds` is SQL about one row, and NULL skips the row. `shown` adds columns to the failing rows."""

    holds: str
    shown: dict[str, str] = field(default_factory=dict)
    on_empty: OnEmpty = "empty"


@dataclass(frozen=True)
class GroupRule:
    """`holds` is an aggregate: all rows of a group fail if it is false, and are skipped if it is NULL.

    `note` is an aggregate that says what was found. Rows in which `needs` is NULL count as skipped.
    """

    holds: str
    note: str = "NULL"
    needs: str = "*"
    on_empty: OnEmpty = "empty"


@dataclass(frozen=True)
class QueryRule:
    """`counts` selects the subject's `keys`, then examined, failed, skipped and note; `rows`, what fails."""

    counts: str
    rows: str
    unit: str = "row"
    grouped: bool = True
    on_empty: OnEmpty = "empty"
    why_empty: str = ""
    is_all_or_nothing: bool = False  # like a GroupRule, it passes or fails a group as a whole
    shortcut: Callable[[], str | None] | None = None  # may find a cheaper query with the same counts
    key: tuple[str, ...] = ()  # the columns that are unique in the whole table if it passes
    same_as: str = ""  # the table that it must equal, and so be empty with
    compared: "QueryRule | None" = None  # if it looks at `previous`: the rule where that has the table


Rule = RowRule | GroupRule | QueryRule


@dataclass(frozen=True)
class Declaration:
    """A check's function with its arguments. It becomes a rule once the table is known."""

    function: Callable[..., Rule] = field(compare=False, repr=False)
    arguments: dict[str, Any] = field(compare=False, repr=False)
    key: str

    def __call__(self, table: Subject) -> Rule:
        return self.function(table, **self.arguments)


@dataclass(frozen=True)
class Check:
    name: str
    rule: Declaration
    where: str | None = None
    severity: str = "error"
    tolerance: int | str = 0
    group_by_columns: tuple[str | Expr, ...] = ()

    def __post_init__(self) -> None:
        if self.severity not in ("error", "warn"):
            raise AssayError(f'{self.name}: severity is "error" or "warn", not {self.severity!r}.')
        is_count = isinstance(self.tolerance, Integral) and not isinstance(self.tolerance, bool)
        share = share_of(self.tolerance)
        if not (int(self.tolerance) >= 0 if is_count else share is not None and share <= 1):
            raise AssayError(
                f'{self.name}: tolerance is a row count, or a share like "0.1%", not {self.tolerance!r}.'
            )


def share_of(value: object) -> Fraction | None:
    """`"0.1%"` as an exact fraction, so that 1 row in 1,000 is within it; None for anything else."""
    found = re.fullmatch(r"\s*(\d*\.?\d+)\s*%\s*", value) if isinstance(value, str) else None
    return Fraction(found[1]) / 100 if found else None


def several(value: Any) -> tuple[Any, ...]:
    """An argument that may be nothing, one thing or a list of things."""
    return () if value is None else tuple(value) if isinstance(value, list | tuple) else (value,)
