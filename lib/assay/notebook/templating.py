"""Jinja in a `%%sql` cell, as jupysql has it, but strict, and with filters that quote."""

import re
import sys
from collections.abc import Iterable
from typing import Any

import jinja2
import jinja2.meta

from assay.core.errors import AssayError
from assay.core.sql_text import literal, quote


def _literal(value: Any) -> str:
    """Also for what comes out of a DataFrame, or out of a result."""
    if isinstance(value, jinja2.Undefined):
        return str(value)  # which raises
    if isinstance(value, bytes):
        return f"from_hex('{value.hex()}')"
    if hasattr(type(value), "columns"):
        raise AssayError(
            f"`literal` takes a value or a list, not a {type(value).__name__}. Give it one column, as in"
            " {{ frame['id'] | literal }}, or read the whole with FROM."
        )
    if isinstance(value, Iterable) and not isinstance(value, str | dict):
        items = sorted(value, key=repr) if isinstance(value, set | frozenset) else value
        return f"[{', '.join(map(_literal, items))}]"
    if (numpy := sys.modules.get("numpy")) and isinstance(value, numpy.datetime64):
        value = value.astype("datetime64[us]")  # in nanoseconds it would become an integer
    if (pandas := sys.modules.get("pandas")) and (value is pandas.NA or value is pandas.NaT):
        value = None
    if isinstance(value, float) and re.search(r"\.\d{10,}$", str(value)):
        return f"({value}e0)"  # as a DECIMAL, one as long as 1/3 would overflow in a product
    return literal(value)


# An undefined name is an error, and `{#` is SQL's own text: comments are written with `--`.
NOW = ("now", "today")  # the texts that pandas and NumPy take for the clock
_JINJA = jinja2.Environment(undefined=jinja2.StrictUndefined, comment_start_string="\0{#")
_JINJA.filters |= {"literal": _literal, "identifier": lambda name: quote(str(name))}


def render(cell: str, names: dict[str, Any]) -> str:
    return _JINJA.from_string(cell).render(names)


def advice_on_quotes(cell: str, names: dict[str, Any]) -> str:
    """For a statement that failed, if a value with a quote in it went in as it is."""
    for output in _JINJA.parse(cell).find_all(jinja2.nodes.Output):
        for name in (node.name for node in output.nodes if isinstance(node, jinja2.nodes.Name)):
            if isinstance(value := names.get(name), str) and "'" in value.replace("''", ""):
                return (
                    f"\n\nThe value of {name} has a quote in it. If it is text,"
                    f" write {{{{ {name} | literal }}}}, with no quotes around it."
                )
    return ""


def names_in(cell: str) -> set[str]:
    try:
        return jinja2.meta.find_undeclared_variables(_JINJA.parse(cell))
    except jinja2.TemplateError:  # running it says what is wrong
        return set()


def attributes_in(cell: str) -> set[str]:
    """Such as `now`, in `{{ datetime.now() }}`. Texts count too, as in `{{ pd.Timestamp('now') }}`."""
    try:
        nodes = [] if is_plain(cell) else [*_JINJA.parse(cell).find_all(jinja2.nodes.Expr)]
    except jinja2.TemplateError:
        return set()
    texts = {node.value for node in nodes if isinstance(node, jinja2.nodes.Const)}
    return {node.attr for node in nodes if isinstance(node, jinja2.nodes.Getattr)} | texts & {*NOW}


def is_plain(cell: str) -> bool:
    """Whether Jinja leaves it as it is."""
    return _JINJA.variable_start_string not in cell and _JINJA.block_start_string not in cell
