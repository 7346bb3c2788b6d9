"""A suggested check as data, and the assertion cell that a list of them makes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from assay import checks
from assay.checks.columns import Each
from assay.checks.model import Check

_WIDTH = 110
_INDENT = "    "


@dataclass(frozen=True)
class Suggestion:
    """A call of the function `name` in `assay.checks`."""

    name: str
    arguments: tuple[Any, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def check(self) -> Check:
        return getattr(checks, self.name)(*self.arguments, **self.options)

    @property
    def imports(self) -> set[str]:
        return {self.name, *("each" for argument in self.arguments if isinstance(argument, Each))}

    @property
    def code(self) -> str:
        """The call, laid out to stand one level deep in another."""
        parts = [*(("", value) for value in self.arguments), *((f"{k}=", v) for k, v in self.options.items())]
        line = f"{self.name}({', '.join(label + as_code(value) for label, value in parts)})"
        if len(line) < _WIDTH - len(_INDENT):
            return line
        return _bracketed(f"{self.name}(", [as_argument(*part) for part in parts], ")")


def as_code(value: Any) -> str:
    """A value as Python. Text stays text, whatever it holds."""
    if isinstance(value, Each):
        return f"each({', '.join(as_code(part) for part in (value.column, value.field) if part is not None)})"
    if isinstance(value, list | tuple | dict):
        opening, items, closing = _items(value)
        return opening + ", ".join(items) + closing
    if isinstance(value, str) and '"' not in value:
        return f'"{repr(value)[1:-1]}"'
    return repr(value)


def _items(value: Any) -> tuple[str, list[str], str]:
    if isinstance(value, dict):
        return "{", [f"{as_code(key)}: {as_code(item)}" for key, item in value.items()], "}"
    return "[", [as_code(item) for item in value], "]"


def as_argument(label: str, value: Any) -> str:
    line = label + as_code(value)
    if len(line) < _WIDTH - 2 * len(_INDENT) or not isinstance(value, list | dict):
        return line
    opening, items, closing = _items(value)
    return _bracketed(label + opening, items, closing)


def _bracketed(opening: str, items: Sequence[str], closing: str) -> str:
    lines = (_INDENT + line for item in items for line in f"{item},".split("\n"))
    return "\n".join([opening, *lines, closing])


def assertion(
    call: str, table: str, suggested: Sequence[Suggestion], con: str | None = None, when: str | None = None
) -> str:
    """`call(table, …)` as code. `call`, `table` and `con` are code too: see `as_code`."""
    arguments = [table, *(each.code for each in suggested)]
    if when:
        arguments.append(f"when={as_code(when)}")
    if con:
        arguments.append(f"con={con}")
    return _bracketed(f"{call}(", arguments, ")")


def import_line(suggested: Sequence[Suggestion], *others: str) -> str:
    names = sorted({name for each in suggested for name in each.imports}.union(others))
    line = f"from assay.checks import {', '.join(names)}"
    return line if len(line) <= _WIDTH else _bracketed("from assay.checks import (", names, ")")
