"""Parsing a statement or a macro's body, and the names that it can use."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

from sqlglot import exp
from sqlglot.parsers.duckdb import DuckDBParser
from sqlglot.tokens import Token, TokenType

from assay.core.sql_text import tokens as duckdb_tokens
from assay.record.column_sources.inputs import Gap, Untraceable
from assay.record.layer_record import LAYERS
from assay.record.replay import Macros, whole_name
from assay.record.sqlglot_parser import parser_knowing, tree_of

PIVOT = "PIVOT and UNPIVOT make their columns as they run"
BY_NAME = "<by name>"
# sqlglot takes an argument of these for a keyword, or drops it.
_MISREAD = {"date_diff", "date_trunc", "datediff", "datetrunc", "decode", "reduce", "time_bucket"}


class Definition(NamedTuple):
    """Of a macro, with its names in lower case."""

    name: str
    parameters: tuple[str, ...]
    sql: str


def definitions(macros: Macros) -> frozenset[Definition]:
    return frozenset(
        Definition(name, tuple(map(str.lower, macro["parameters"])), macro["sql"])
        for name, overloads in macros.items()
        for macro in overloads
    )


@dataclass(frozen=True)
class Namespace:
    """Each table that a statement names, with its columns or why they are unknown, and the macros."""

    tables: tuple[tuple[str, tuple[str, ...] | Gap], ...]
    definitions: frozenset[Definition]
    types: tuple[tuple[str, tuple[str, ...]], ...] = ()  # of the tables' columns, where they are known

    @cached_property
    def macros(self) -> frozenset[str]:
        return frozenset(macro.name for macro in self.definitions)

    def without(self, macro: str) -> "Namespace":
        """For its body, where its name means DuckDB's own function."""
        return replace(self, definitions=frozenset(each for each in self.definitions if each.name != macro))

    def find(self, parts: tuple[str, ...]) -> tuple[str, tuple[str, ...]]:
        """For a name in FROM, the table's whole name and its columns."""
        tables = dict(self.tables)
        # A layer's table has a bare name only after USE, or in a view of that layer.
        name = whole_name(parts, tables.__contains__, ("temp", "memory", *LAYERS))
        if (found := tables.get(name)) is not None:
            if isinstance(found, Gap):
                raise Untraceable(found.text)
            return name, found
        if name.startswith("previous."):
            raise Untraceable(f"it is read from {name}, an earlier build")
        if "." in parts[-1]:  # its path stays out of the reason
            raise Untraceable("it is read straight from a file")
        raise Untraceable(f"it is read from {name}, a DataFrame or a table made outside the record")


def called(node: exp.Expr) -> str:
    """The name of the function, macro or mark that a node calls, or nothing."""
    if isinstance(node, exp.Anonymous):
        return node.name.lower()
    return node.sql_name().lower() if isinstance(node, exp.Func) else ""


def parse(sql: str, macros: frozenset[str]) -> exp.Expr:
    if tree := tree_of(sql, _parser(macros), _mended):
        return tree
    pivots = any(token.word in ("pivot", "unpivot") for token in duckdb_tokens(sql))
    raise Untraceable(PIVOT if pivots else "sqlglot cannot parse the SQL")


@cache
def _parser(macros: frozenset[str]) -> type[DuckDBParser]:
    """Or a macro would be taken for another dialect's function of its name."""
    return parser_knowing(lambda name: name not in macros and name not in _MISREAD)


def _mended(tokens: list[Token]) -> list[Token]:
    """Respell what sqlglot would misread."""
    words = ["" if token.token_type == TokenType.STRING else token.text.lower() for token in tokens]
    spare: set[int] = set()
    for place, token in enumerate(tokens):
        token.comments = []  # it takes some for instructions
        if token.token_type in (TokenType.VAR, TokenType.IDENTIFIER) and token.text.isascii():
            token.text = token.text.lower()  # it finds a lambda's variable only in the same case
        match words[place : place + 4]:
            case [",", "(", "lambda", _]:  # as DuckDB stores a macro
                spare |= {place + 1, _closing(words, place + 1)}
            case ["unlist", "(", *_]:
                token.text = "unnest"
            case ["main", ".", "unnest" | "unlist", "("]:
                spare |= {place, place + 1}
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
