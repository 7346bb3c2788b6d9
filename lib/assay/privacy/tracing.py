"""Lineage as privacy needs it: a count gives no value away, and a constant or a variable may.

It brings in sqlglot, which a workbook with nothing private does without. So import it where it is used.
"""

from collections.abc import Callable, Iterator, Mapping

from sqlglot import exp
from sqlglot.parsers.duckdb import DuckDBParser

from assay.core.sql_text import words_in
from assay.lineage import Graph, Origin, trace
from assay.record import Record
from assay.record.column_sources.expressions import Parts, Rule, computed_from, variable_in
from assay.record.column_sources.inputs import CONSTANT, Gap, Note, Path, Untraceable
from assay.record.column_sources.parsing import called, parse
from assay.record.entries import Statement
from assay.record.hidden_inputs import HiddenInputs, Words
from assay.record.sqlglot_parser import DUCKDB


def traced(
    records: Mapping[str, Record], fetched: Words, last: HiddenInputs | None = None, conditions: bool = True
) -> Graph:
    """A column that has a hidden input is untraced in it. Those of the `last` layer may be given.

    `conditions` is whether a CASE is made from what only chooses its branch.
    """
    hidden = {layer: HiddenInputs(record, fetched) for layer, record in records.items()}
    hidden |= {[*records][-1]: last} if last else {}
    layers = {id(entry): layer for layer, record in records.items() for entry in record.statements}

    def rule_of(entry: Statement) -> Rule:
        inputs, gap = hidden[layers[id(entry)]], Gap(f"it has a hidden input in {entry['target']}")
        words = {*fetched.get(entry["sql"], ())}.union(*inputs.in_macros.values())
        functions = inputs.from_python(entry["sql"])
        # sqlglot gives other names and forms to the calls that it knows from other dialects.
        is_hidden = any(name.upper() in DuckDBParser.FUNCTIONS for name in functions)

        def rule(node: exp.Expr, path: Path) -> Parts:
            if isinstance(node, exp.Count | exp.CountIf | exp.ApproxDistinct):
                return [Note("a count")]
            if isinstance(node, exp.Case | exp.If) and not conditions:
                return [(branch, path) for branch in node.iter_expressions() if branch is not node.this]
            parts = computed_from(node, path)
            if called(node) in functions or (is_hidden and not isinstance(node, exp.Alias | exp.Anonymous)):
                return [gap, *parts]
            is_fetched = words and CONSTANT in parts and words & {*words_in(node.sql(DUCKDB))}
            return [gap] if is_fetched or inputs.is_filled(variable_in(node)) else parts

        return rule

    return trace(records, rule_of)


def has_own_gap(origin_of: Callable[[str, str], Origin], column: tuple[str, str]) -> bool:
    """Whether it is untraced, and not just because a parent is."""
    origin = origin_of(*column)
    if not origin.untraced:
        return False
    inherited = "; ".join(origin_of(*parent).untraced or "" for parent in origin.parents)
    return any(gap not in inherited for gap in origin.untraced.split("; "))


def pivot_keys(sql: str) -> Iterator[str | None]:
    """For each PIVOT, a query for the values that name its columns, or None if that cannot be told."""
    try:
        tree = parse(sql, frozenset())
    except Untraceable:
        yield None
        return
    pivots = [*tree.find_all(exp.Pivot)]
    if not pivots:
        yield None
    for pivot in (pivot for pivot in pivots if not pivot.unpivot):
        source, keys = (pivot.this, pivot.expressions) if pivot.this else (pivot.parent, pivot.fields)
        assert source
        (source := source.copy()).set("pivots", None)
        query, outer = f"SELECT {', '.join(key.sql(DUCKDB) for key in keys)} FROM {source.sql(DUCKDB)}", pivot
        while outer:
            query = f"{ctes.sql(DUCKDB)} FROM ({query})" if (ctes := outer.args.get("with_")) else query
            outer = outer.parent  # type: ignore[assignment]
        if keys:
            yield query
