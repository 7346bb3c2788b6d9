"""sqlglot's tree of a statement, for tracing columns and for Spark. Assay's own parsing is DuckDB's."""

import logging
from collections.abc import Callable

import sqlglot
from sqlglot import exp
from sqlglot.parsers.duckdb import DuckDBParser
from sqlglot.tokens import Token, TokenType

DUCKDB = sqlglot.Dialect.get_or_raise("duckdb")
logging.getLogger("sqlglot").setLevel(logging.ERROR)  # it warns of what Assay reports itself


def parser_knowing(knows: Callable[[str], bool]) -> type[DuckDBParser]:
    """A call of any other function is left as it was written. Names are given in lower case."""

    class Parser(DuckDBParser):
        FUNCTIONS = {name: how for name, how in DuckDBParser.FUNCTIONS.items() if knows(name.lower())}
        FUNCTION_PARSERS = {n: how for n, how in DuckDBParser.FUNCTION_PARSERS.items() if knows(n.lower())}
        # To DuckDB, `f(x -> 'key')` looks into JSON.
        LAMBDAS = {token: how for token, how in DuckDBParser.LAMBDAS.items() if token != TokenType.ARROW}

    return Parser


def tree_of(
    sql: str, parser: type[DuckDBParser], mend: Callable[[list[Token]], list[Token]] = list
) -> exp.Expr | None:
    """None if sqlglot cannot parse it."""
    try:
        tree = parser(dialect=DUCKDB).parse(mend(DUCKDB.tokenize(sql)), sql)[0]
    except (sqlglot.errors.SqlglotError, RecursionError):
        return None
    return None if isinstance(tree, exp.Command) else tree
