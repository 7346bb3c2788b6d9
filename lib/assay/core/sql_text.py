"""Writing names and values into SQL, and reading from a statement what it writes."""

import datetime as dt
import math
import re
from decimal import Decimal
from itertools import pairwise

import duckdb

_PART = r'"(?:[^"]|"")+"|[^\s."(;]+'
_WRITE = re.compile(
    r"""(?:^(?P<create>create)\s(?:or\sreplace\s)?(?P<temporary>temp\s|temporary\s)?(?:recursive\s)?
          (?:table|view)\s(?:if\snot\sexists\s)?
       | ^(?:alter|drop)\s(?:table|view)\s(?:if\sexists\s)?
       | ^(?:with\s.*?\s)??(?:insert\s(?:or\s\w+\s)?into|update|delete\sfrom|merge\sinto)\s
       | ^truncate\s(?:table\s)?
       | ^copy\s(?=.*\sfrom(?:\s|$))(?!from\s))"""
    rf"(?P<name>(?:{_PART})(?:\s\.\s(?:{_PART}))*)(?:\srename\sto\s(?P<renamed>{_PART}))?",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)


def quote(*parts: str) -> str:
    """A name, or a dotted name, as SQL."""
    return ".".join('"' + part.replace('"', '""') + '"' for part in parts)


def literal(value: object) -> str:
    """A Python value as SQL. Text stays text, whatever it holds."""
    if hasattr(value, "item"):  # NumPy's scalars
        value = value.item()
    match value:
        case None:
            return "NULL"
        case bool():
            return str(value).upper()
        case float() if not math.isfinite(value):
            return f"CAST('{value}' AS DOUBLE)"
        case int() | float() | Decimal():
            return f"({value})" if value < 0 else str(value)
        case dt.datetime():
            return f"{'TIMESTAMPTZ' if value.tzinfo else 'TIMESTAMP'} '{value.isoformat(' ')}'"
        case dt.date():
            return f"DATE '{value}'"
        case dt.timedelta():
            return f"to_seconds({value.total_seconds()})"
        case dict():
            return f"{{{', '.join(f'{literal(key)}: {literal(item)}' for key, item in value.items())}}}"
        case list() | tuple():
            return f"[{', '.join(map(literal, value))}]"
    return "'" + str(value).replace("'", "''") + "'"


def fold(name: str) -> str:
    """A name without what people vary: `Line Name`, `LINENAME` and `line_name` fold alike."""
    return "".join(filter(str.isalnum, name.casefold()))


def outline(sql: str) -> str:
    """A statement's tokens outside brackets, one space apart, without comments or strings."""
    data = sql.encode()
    depth, words = 0, []
    for (start, kind), (end, _) in pairwise([*duckdb.tokenize(sql), (len(data), None)]):
        if kind in (duckdb.token_type.comment, duckdb.token_type.string_const):
            continue
        token = data[start:end].decode().strip()
        if kind == duckdb.token_type.operator and token in "()":
            depth += token.count("(") - token.count(")")
        elif depth == 0:
            words.append(token)
    return " ".join(words)


def written_by(sql: str) -> tuple[str, ...]:
    """The dotted name of the table or view that a statement makes or changes; () if it names none."""
    found = _WRITE.match(outline(sql))
    if not found:
        return ()
    parts = re.findall(_PART, found["name"])
    if found["renamed"]:
        parts[-1] = found["renamed"]
    parts = [part[1:-1].replace('""', '"') if part.startswith('"') else part for part in parts]
    return ("temp", parts[-1]) if found["temporary"] else tuple(parts)
