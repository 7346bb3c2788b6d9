"""Parsing with sqlglot, and finding the tables that a statement names."""

import logging
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

import sqlglot
from sqlglot import exp
from sqlglot.tokens import Token, TokenType

from assay.lineage.model import Untraceable

PIVOT = "PIVOT and UNPIVOT make their columns as they run"
BY_NAME = "<by name>"
_CALL = "<macro>"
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


def parse(sql: str, macros: Macros) -> exp.Expr:
    """The tree is shared between callers, which must not change it."""
    return _parse(sql, frozenset(macros))


@lru_cache(maxsize=512)
def _parse(sql: str, macros: frozenset[str]) -> exp.Expr:
    dialect, logger = sqlglot.Dialect.get_or_raise("duckdb"), logging.getLogger("sqlglot")
    tokens: list[Token] = []
    before, logger.disabled = logger.disabled, True  # it warns of what is reported here as a reason
    try:
        tokens = _mended(dialect.tokenize(sql), macros)
        tree = dialect.parser().parse(tokens, sql)[0]
    except (sqlglot.errors.SqlglotError, RecursionError):
        tree = None
    finally:
        logger.disabled = before
    if tree is None or isinstance(tree, exp.Command):
        pivots = any(token.token_type in (TokenType.PIVOT, TokenType.UNPIVOT) for token in tokens)
        raise Untraceable(PIVOT if pivots else "sqlglot cannot parse the SQL")
    return tree


def _mended(tokens: list[Token], macros: frozenset[str]) -> list[Token]:
    """Respell what sqlglot would misread."""
    words = ["" if token.token_type == TokenType.STRING else token.text.lower() for token in tokens]
    spare: set[int] = set()
    for place, token in enumerate(tokens):
        match words[place : place + 4]:
            case [name, "(", *_] if name in macros and not _names_columns(words, place):
                token.text += _CALL  # or it may be taken for another dialect's function of that name
            case ["then", "insert" | "update", "by", "name"]:  # in MERGE; both move the same columns
                tokens[place + 1].token_type = TokenType.INSERT
                tokens[place + 3].token_type, tokens[place + 3].text = TokenType.IDENTIFIER, BY_NAME
                spare.add(place + 2)
            case ["then", "insert" | "update", "by", "position"]:
                spare |= {place + 2, place + 3}
    return [token for place, token in enumerate(tokens) if place not in spare]


def _names_columns(words: list[str], place: int) -> bool:
    """Whether `name(` is a table with its columns, as in INSERT INTO gold.name(…), and not a call."""
    while place > 1 and words[place - 1] == ".":
        place -= 2
    return place > 0 and words[place - 1] in ("table", "view", "into", "exists", "with", "recursive")


def called(node: exp.Expr) -> str:
    """The name of the function or macro that a node calls, or nothing."""
    if isinstance(node, exp.Anonymous):
        return node.name.removesuffix(_CALL).lower()
    return node.sql_name().lower() if isinstance(node, exp.Func) else ""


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
        tree = parse(sql, macros)
    except Untraceable:
        code = _NOT_CODE.sub(lambda found: found[1] or " ", sql)
        for found in _MENTION.finditer(code):
            parts = re.findall(_NAME, found[1] or found[2])
            yield tuple(part.strip('"').replace('""', '"').lower() for part in parts)
        return
    for node in tree.find_all(exp.Table, exp.Anonymous):
        name = called(node)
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
