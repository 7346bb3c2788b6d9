"""sqlglot's parser, told to leave each function call as it was written."""

from functools import cache

from sqlglot import exp

from assay.core.formatting import as_text
from assay.record.sqlglot_parser import parser_knowing, tree_of
from assay.spark.sql.values import Refusal

# Left to itself, it turns a call into another that is nearly the same.
_PARSER = parser_knowing(lambda name: name in ("cast", "try_cast", "extract"))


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
