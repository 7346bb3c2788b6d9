"""Writing names and values into SQL, and reading it as tokens."""

import datetime as dt
import math
import re
from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import duckdb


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


def as_compared(name: str) -> str:
    """In lower case, and still the same name to DuckDB, which tells `Ö` from `ö`."""
    return name.encode().lower().decode()


def fold(name: str) -> str:
    """A name without what people vary: `Line Name`, `LINENAME` and `line_name` fold alike."""
    return "".join(filter(str.isalnum, name.casefold()))


WORD = re.compile(r"[^\W_]+")


def words_in(text: str) -> list[str]:
    """Its runs of letters and digits, in lower case."""
    return [word.lower() for word in WORD.findall(text)]


class Token(NamedTuple):
    """`word` is a keyword or bare name in lower case, an operator, or nothing for what is in quotes."""

    text: str
    word: str
    is_string: bool
    start: int  # in bytes
    depth: int  # of brackets, which themselves count as outside

    @property
    def spelling(self) -> str:
        """The name that it would be."""
        mark = self.text[0]
        return self.text if self.word else self.text[1:-1].replace(mark * 2, mark)

    @property
    def name(self) -> str:
        """The same in lower case."""
        return self.word or self.spelling.lower()


@lru_cache(maxsize=256)
def tokens(sql: str) -> Sequence[Token]:
    """As DuckDB reads them, without the comments."""
    data, found, depth = sql.encode(), [], 0
    for (start, kind), (end, _) in pairwise([*duckdb.tokenize(sql), (len(data), None)]):
        text, is_string = data[start:end].decode().strip(), kind == duckdb.token_type.string_const
        if text and kind != duckdb.token_type.comment:
            depth -= text == ")"
            found.append(
                Token(text, "" if is_string or text[0] == '"' else text.lower(), is_string, start, depth)
            )
            depth += text == "("
    return found


def without_layout(sql: str) -> str:
    """The same for two texts that differ only in comments and spacing. Even a keyword can name a column."""
    return " ".join(token.text for token in tokens(sql))
