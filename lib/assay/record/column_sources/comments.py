"""Giving each column of a parsed statement the comment that stands beside it."""

from bisect import bisect_left
from itertools import pairwise

from sqlglot import exp
from sqlglot.tokens import Token, TokenType

from assay.record.column_sources.marks import DESCRIBED, mark, name_of
from assay.record.comment_text import above, beside, may_have_comments
from assay.record.sqlglot_parser import DUCKDB

_BEFORE_A_COLUMN = (TokenType.COMMA, TokenType.SELECT, TokenType.DISTINCT, TokenType.ALL)


def attach(tree: exp.Expr, sql: str) -> None:
    """sqlglot hangs a comment on whichever node is near, so they are placed by where they stand instead."""
    if not may_have_comments(sql):
        return
    places = _places(tree)
    if not places:
        return
    tokens = DUCKDB.tokenize(sql)
    after: dict[int, str] = {}  # by the place of the last name or value before the comment
    before: dict[int, str] = {}  # by that of the first one after it
    for left, right in pairwise([*tokens, Token(TokenType.SEMICOLON, ";", start=len(sql))]):
        gap, following = sql[left.end + 1 : right.start], bisect_left(places, right.start)
        is_ending = left.token_type == TokenType.COMMA or (
            following and "\n" not in sql[places[following - 1] : left.end]
        )
        if is_ending and left.token_type not in _BEFORE_A_COLUMN[1:] and (text := beside(gap)):
            after.setdefault(places[following - 1], text)
        is_listed = left.token_type in _BEFORE_A_COLUMN or right.token_type == TokenType.COMMA
        opens_table = left.token_type == TokenType.L_PAREN and not tree.expression
        if following < len(places) and (is_listed or opens_table) and (text := above(gap)):
            before[places[following]] = text
    for item in _columns(tree):
        own = _places(item)
        if own and (found := after.get(own[-1]) or before.get(own[0])):
            _describe(item, found)


def _places(node: exp.Expr) -> list[int]:
    """Where its names and values start in the text."""
    return sorted({start for part in node.walk() if (start := part.meta_get("start")) is not None})


def _columns(tree: exp.Expr) -> list[exp.Expr]:
    selected = [item for select in tree.find_all(exp.Select) for item in select.expressions]
    replacing = [item for star in tree.find_all(exp.Star) for item in star.args.get("replace") or []]
    return [item for item in [*selected, *replacing, *tree.find_all(exp.ColumnDef)] if not item.is_star]


def _describe(item: exp.Expr, text: str) -> None:
    if isinstance(item, exp.ColumnDef):
        item.meta["description"] = text
    elif isinstance(item, exp.Alias):
        item.set("this", mark(DESCRIBED, text, item.this))
    else:
        named = item.replace(exp.Alias(alias=exp.to_identifier(name_of(item) or "<unnamed>")))
        named.set("this", mark(DESCRIBED, text, item))
