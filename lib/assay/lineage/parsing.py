"""Parsing with sqlglot, and finding the tables that a statement names."""

import logging
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

import sqlglot
from sqlglot import exp

from assay.lineage.model import Untraceable

_NAME = r'(?:"(?:[^"]|"")+"|\w+)'
_NOT_CODE = re.compile(rf"""({_NAME})|'[^']*'|--[^\n]*|/\*.*?\*/""", re.DOTALL)
_MENTION = re.compile(
    rf"\b(?:from|join|using|pivot|unpivot)\s+({_NAME}(?:\.{_NAME})*)|({_NAME}(?:\.{_NAME})+)", re.IGNORECASE
)
Name = tuple[str, ...]


@dataclass(frozen=True)
class Macro:
    parameters: list[str]
    sql: str


Macros = Mapping[str, list[Macro]]


@lru_cache(maxsize=512)
def parse(sql: str) -> exp.Expr:
    """The tree is shared between callers, which must not change it."""
    logger = logging.getLogger("sqlglot")
    before, logger.disabled = logger.disabled, True  # it warns of what is reported here as a reason
    try:
        tree = sqlglot.parse_one(sql, "duckdb")
    except (sqlglot.errors.SqlglotError, RecursionError):
        tree = None
    finally:
        logger.disabled = before
    if tree is None or isinstance(tree, exp.Command):
        raise Untraceable("sqlglot cannot parse the SQL")
    return tree


def as_written(definition: str) -> str:
    """A macro's body without the brackets that DuckDB puts around a lambda, which sqlglot misreads."""
    opened: list[int | None] = []
    spare: set[int] = set()
    for found in re.finditer(r"""'[^']*'|"[^"]*"|(, )?\((lambda )?|\)""", definition):
        if found[0] == ")":
            if (start := opened.pop()) is not None:
                spare |= {start, found.start()}
        elif found[0][0] not in "'\"":
            opened.append(found.end(1) if found[1] and found[2] else None)
    return "".join(letter for place, letter in enumerate(definition) if place not in spare)


def name_of(table: exp.Table) -> Name:
    return tuple(part.name.lower() for part in table.parts)


def tables_in(sql: str, macros: Macros, seen: frozenset[str] = frozenset()) -> Iterator[Name]:
    """What may be the name of a table that the SQL reads, in its macros too."""
    try:
        tree = parse(sql)
    except Untraceable:
        code = _NOT_CODE.sub(lambda found: found[1] or " ", sql)
        for found in _MENTION.finditer(code):
            parts = re.findall(_NAME, found[1] or found[2])
            yield tuple(part.strip('"').replace('""', '"').lower() for part in parts)
        return
    for node in tree.find_all(exp.Table, exp.Anonymous):
        name = node.name.lower()
        if isinstance(node, exp.Table):
            if isinstance(node.this, exp.Identifier) and not _is_cte(node):
                yield name_of(node)
        elif name not in seen and (name in macros or name == "query_table"):
            for macro in macros.get(name, []):
                yield from tables_in(macro.sql, macros, seen | {name})
            if isinstance(node.parent, exp.Table):  # a table macro is given a table by its name
                for given in node.find_all(exp.Literal, exp.Column):
                    text = given.name if isinstance(given, exp.Literal) else given.sql("duckdb")
                    yield tuple(text.lower().replace('"', "").split("."))


def _is_cte(table: exp.Table) -> bool:
    if table.db:
        return False
    node: exp.Expr = table
    while parent := node.parent:
        if isinstance(parent, exp.With):  # a CTE sees those before it
            visible = parent.expressions[: (node.index or 0) + bool(parent.recursive)]
        else:
            clause = parent.args.get("with_")
            visible = clause.expressions if clause and clause is not node else []
        if any(cte.alias.lower() == table.name.lower() for cte in visible):
            return True
        node = parent
    return False
