"""sqlglot's parser, told to leave each function call as it was written."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from sqlglot import exp
from sqlglot.tokens import Token, TokenType

from assay.core.formatting import as_text
from assay.record.sqlglot_parser import DUCKDB, parser_knowing, tree_of
from assay.spark.sql.values import Refusal

_BRACKETS = {TokenType.L_PAREN: 1, TokenType.L_BRACKET: 1, TokenType.R_PAREN: -1, TokenType.R_BRACKET: -1}
# Left to itself, it turns a call into another that is nearly the same.
_PARSER = parser_knowing(lambda name: name in ("cast", "try_cast", "extract"))


@dataclass(frozen=True)
class Macro:
    """`parameters` has each name with the SQL of its default, if any. `body` is None if it is refused."""

    parameters: dict[str, str | None]
    body: str | None


@cache
def parse(sql: str) -> exp.Expr:
    """The tree is shared between callers, which must not change it."""
    if (tree := tree_of(sql, _PARSER)) is None:
        raise Refusal(
            f"SQL that sqlglot cannot parse: {as_text(' '.join(sql.split()), 80)}. Write it plainer"
        )
    return tree


def shown(node: exp.Expr) -> str:
    return f"`{as_text(node.sql('duckdb', comments=False), 80)}`"


def unlisted(node: exp.Expr) -> Refusal:
    if node.find(exp.Pivot):
        return Refusal(
            "PIVOT or UNPIVOT, whose columns come from the slice."
            " Write one aggregate with a FILTER for each column, or a UNION ALL"
        )
    return Refusal(f"{shown(node)}. Write it with the clauses and functions that docs/spark.md lists")


def only(node: exp.Expr, *parts: str) -> None:
    """A clause that the caller does not know must not be dropped."""
    for key, part in node.args.items():
        if part and key not in parts:
            first = part[0] if isinstance(part, list) else part
            raise unlisted(first if isinstance(first, exp.Expr) else node)


def _split(tokens: list[Token], separator: TokenType) -> Iterator[list[Token]]:
    depth, part = 0, list[Token]()
    for token in tokens:
        depth += _BRACKETS.get(token.token_type, 0)
        if token.token_type == separator and not depth:
            yield part
            part = []
        else:
            part.append(token)
    if part:
        yield part


def macros_of(script: str) -> dict[str, Macro]:
    """From the source, since DuckDB's own list of macros lacks their defaults."""

    def text(tokens: list[Token]) -> str:
        return script[tokens[0].start : tokens[-1].end + 1]

    found = {}
    for tokens in _split(DUCKDB.tokenize(script), TokenType.SEMICOLON):
        words = [token.text.lower() for token in tokens]
        if words[:1] != ["create"] or not {"macro", "function"} & set(words[:5]):
            continue
        start = words.index("(")
        signature = next(_split(tokens[start:], TokenType.ALIAS))
        body = tokens[start + len(signature) + 1 :]
        parameters = list(_split(signature[1:-1], TokenType.COMMA))
        is_plain = (
            "exists" not in words[:start]
            and body[0].token_type != TokenType.TABLE
            and all(len(p) == 1 or p[1].token_type == TokenType.COLON_EQ for p in parameters)
            and len(list(_split(body, TokenType.ALIAS))) == 1  # no overloads
        )
        defaults = {p[0].text.lower(): text(p[2:]) if p[2:] else None for p in parameters}
        found[words[start - 1]] = Macro(defaults, text(body) if is_plain else None)
    return found
