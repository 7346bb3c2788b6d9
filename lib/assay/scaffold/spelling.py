"""Names for tables and columns, and the user's text as it is written into SQL and markdown."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache

from assay.core import own_database
from assay.core.formatting import as_text
from assay.core.sql_text import quote

# What `cleanse` and the starter gold tables put beside a table's own columns.
TAKEN = ("original", "row_filter", "dropped_for", "is_repeated", "row_count", "rowid")
# A query that names one of these may mean the clock, and so is never skipped.
_CLOCK = ("current_date", "current_time", "current_timestamp", "localtime", "localtimestamp")


@cache
def keywords() -> frozenset[str]:
    with own_database.borrowed() as con:
        found = con.execute(
            "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category <> 'unreserved'"
        )
        return frozenset(word for (word,) in found.fetchall())


def snake(text: str, default: str) -> str:
    """`Côte-Sainte Catherine` is cote_sainte_catherine. Other scripts keep their letters."""
    text = unicodedata.normalize("NFKC", text).replace("%", " percent ").replace("#", " number ")
    text = "".join(base if (base := unicodedata.normalize("NFD", c)[0]).isascii() else c for c in text)
    text = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", text).casefold()
    name = "_".join("".join(c if unicodedata.category(c)[0] in "LNM" else " " for c in text).split())[:60]
    if name in _CLOCK:
        return f"{name}_value"
    if name[:1].isdigit():
        return f"{default}_{name}"
    return re.sub(r"(_fault|_trim|_unknown)$", r"\1_value", name or default)


def unused(name: str, taken: Iterable[str]) -> str:
    folded = {other.casefold() for other in taken}
    options = (name, *(f"{name}_{number}" for number in range(2, len(folded) + 3)))
    return next(option for option in options if option.casefold() not in folded)


def table(text: str, taken: Iterable[str]) -> str:
    name = snake(text, "data")
    return unused(f"{name}_data" if name in (*keywords(), "quarantine", "raw") else name, taken)


def is_plain(name: str) -> bool:
    """Whether a name can stand quoted in a `%%sql` cell, which Jinja and jupysql read too."""
    is_odd = re.search(r'[{}"\\;]|--|/\*', name)
    return bool(name) and name.isprintable() and not is_odd


def sql(name: str) -> str:
    return (
        name
        if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) and name.lower() not in keywords()
        else quote(name)
    )


def markdown(text: str, limit: int = 100) -> str:
    """As a code span, in which nothing is markup. A bar would still end a table's cell."""
    shown = as_text(text, limit).replace("`", "'").replace("|", "¦")
    return f"`{shown}`" if shown.strip() else "(no name)"
