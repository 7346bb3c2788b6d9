"""Jinja in a `%%sql` cell, as jupysql has it, but strict."""

from typing import Any

import jinja2
import jinja2.meta

# An undefined name is an error, and `{#` is SQL's own text: comments are written with `--`.
_JINJA = jinja2.Environment(undefined=jinja2.StrictUndefined, comment_start_string="\0{#")


def render(cell: str, names: dict[str, Any]) -> str:
    return _JINJA.from_string(cell).render(names)


def names_in(cell: str) -> set[str]:
    try:
        return jinja2.meta.find_undeclared_variables(_JINJA.parse(cell))
    except jinja2.TemplateError:  # running it says what is wrong
        return set()


def is_plain(cell: str) -> bool:
    """Whether Jinja leaves it as it is."""
    return _JINJA.variable_start_string not in cell and _JINJA.block_start_string not in cell
