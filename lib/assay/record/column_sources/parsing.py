"""Parsing DuckDB's SQL with sqlglot."""

import logging
from collections.abc import Collection

import sqlglot
from sqlglot import exp
from sqlglot.tokens import Token, TokenType

from assay.record.column_sources.inputs import Untraceable

DUCKDB = sqlglot.Dialect.get_or_raise("duckdb")
PIVOT = "PIVOT and UNPIVOT make their columns as they run"
BY_NAME = "<by name>"
_MACRO = "<macro>"


def called(node: exp.Expr) -> str:
    """The name of the function, macro or mark that a node calls, or nothing."""
    if isinstance(node, exp.Anonymous):
        return node.name.removesuffix(_MACRO).lower()
    return node.sql_name().lower() if isinstance(node, exp.Func) else ""


def parse(sql: str, macros: Collection[str]) -> exp.Expr:
    logger = logging.getLogger("sqlglot")
    tokens: list[Token] = []
    before, logger.disabled = logger.disabled, True  # it warns of what is reported here as a reason
    try:
        tokens = _mended(DUCKDB.tokenize(sql), macros)
        tree = DUCKDB.parser().parse(tokens, sql)[0]
    except (sqlglot.errors.SqlglotError, RecursionError):
        tree = None
    finally:
        logger.disabled = before
    if tree is None or isinstance(tree, exp.Command):
        pivots = any(token.token_type in (TokenType.PIVOT, TokenType.UNPIVOT) for token in tokens)
        raise Untraceable(PIVOT if pivots else "sqlglot cannot parse the SQL")
    return tree


def _mended(tokens: list[Token], macros: Collection[str]) -> list[Token]:
    """Respell what sqlglot would misread."""
    words = ["" if token.token_type == TokenType.STRING else token.text.lower() for token in tokens]
    spare: set[int] = set()
    for place, token in enumerate(tokens):
        token.comments = []  # it takes some for instructions
        match words[place : place + 4]:
            case [name, "(", *_] if name in macros and not _names_columns(words, place):
                token.text += _MACRO  # or it may be taken for another dialect's function of that name
            case [",", "(", "lambda", _]:  # as DuckDB stores a macro
                spare |= {place + 1, _closing(words, place + 1)}
            case ["then", "insert" | "update", "by", "name"]:  # in MERGE; both move the same columns
                tokens[place + 1].token_type = TokenType.INSERT
                tokens[place + 3].token_type, tokens[place + 3].text = TokenType.IDENTIFIER, BY_NAME
                spare.add(place + 2)
            case ["then", "insert" | "update", "by", "position"]:
                spare |= {place + 2, place + 3}
    return [token for place, token in enumerate(tokens) if place not in spare]


def _closing(words: list[str], place: int) -> int:
    depth = 1
    while depth:
        place += 1
        depth += {"(": 1, ")": -1}.get(words[place], 0)
    return place


def _names_columns(words: list[str], place: int) -> bool:
    """Whether `name(` is a table with its columns, as in INSERT INTO gold.name(…), and not a call."""
    while place > 1 and words[place - 1] == ".":
        place -= 2
    return place > 0 and words[place - 1] in ("table", "view", "into", "exists", "with", "recursive")
