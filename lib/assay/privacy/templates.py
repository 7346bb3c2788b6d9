"""What SQL a cell's Jinja may give, told without its variables."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

import duckdb

from assay.record.parsing import split

_JINJA = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)
_INNERMOST_IF = re.compile(r"\{%-?\s*if\b(?:(?!%\}).)*%\}((?:(?!\{%-?\s*if\b).)*?)\{%-?\s*endif.*?%\}", re.S)
_OTHERWISE = re.compile(r"\{%-?\s*el(?:if|se)\b.*?%\}", re.DOTALL)
_MOST_BRANCHES = 32
UNKNOWN = "_from_jinja_"
_BEFORE_VALUE = re.compile(r"([=<>]|\b(limit|offset|like|in\s*\(|between(\s+\S+\s+and)?))\s*$", re.IGNORECASE)


def _branches(sql: str) -> Iterator[str]:
    """The SQL for each way through its `{% if %}`s."""
    if not (block := _INNERMOST_IF.search(sql)):
        yield sql
        return
    for branch in [*_OTHERWISE.split(block[1]), *([] if re.search(r"\{%-?\s*else\b", block[1]) else [""])]:
        yield from _branches(sql[: block.start()] + branch + sql[block.end() :])


def either(queries: Iterable[str]) -> str:
    """A query that gives all that any of them does."""
    first, *others = dict.fromkeys(queries)
    return " UNION ALL ".join(f"({query}\n)" for query in (first, *others)) if others else first


def _filled(sql: str, word: str = UNKNOWN) -> str:
    """With `word` for what Jinja puts in. That may be any column's name, which lineage cannot follow."""

    def filling(jinja: re.Match[str]) -> str:
        if jinja[0].startswith("{%"):
            return ""
        is_value = re.search(r"\|\s*literal\s*}}", jinja[0]) or _BEFORE_VALUE.search(sql[: jinja.start()])
        return f"'{word}'" if is_value and not sql.count("'", 0, jinja.start()) % 2 else word

    return _JINJA.sub(filling, sql)


def possible_statements(sql: str, word: str = UNKNOWN) -> list[list[str]]:
    """Those of each way through its Jinja that gives valid SQL. There is none if the ways are too many."""
    ways, branches = [], [*islice(_branches(sql), _MOST_BRANCHES + 1)]
    for branch in branches if len(branches) <= _MOST_BRANCHES else ():
        with suppress(duckdb.Error):
            ways.append([*split(_filled(branch, word))])
    return ways
