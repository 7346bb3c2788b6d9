"""Which parts of an expression its value depends on.

sqlglot's `lineage` takes a struct as a whole, and every staged view carries its bronze row as one. So each
part comes with the field of it that counts.
"""

from collections.abc import Callable, Sequence

from sqlglot import exp

from assay.record.column_sources.inputs import CONSTANT, Description, Gap, Input, Note, Path
from assay.record.column_sources.marks import DESCRIBED, EITHER, GAP, NOTE
from assay.record.column_sources.parsing import called
from assay.record.sqlglot_parser import DUCKDB

Parts = Sequence[tuple[exp.Expr, Path] | Input]
Rule = Callable[[exp.Expr, Path], Parts]  # one of the two functions below

# These hand on their first argument, or its elements, so a struct's fields stay apart.
_KEEPS_FIRST = (
    exp.Paren, exp.Subquery, exp.Explode, exp.ArrayAgg, exp.List, exp.Order, exp.Ordered, exp.Filter,
    exp.IgnoreNulls, exp.AnyValue, exp.First, exp.Last, exp.FirstValue, exp.LastValue, exp.ArgMax, exp.ArgMin,
    exp.Lag, exp.Lead, exp.Flatten, exp.ArraySort, exp.ArraySlice, exp.ArrayDistinct, exp.Bracket, exp.Window,
    exp.Alias, exp.Lambda, exp.Comprehension,
)  # fmt: skip
_KEEPS_ALL = (exp.Array, exp.Coalesce, exp.Distinct, exp.ArrayConcat)
_TRANSFORMS = {"list_transform", "list_apply", "array_transform", "array_apply", "apply", "transform"}
_FILTERS = {"list_filter", "array_filter", "filter"}


def copied_from(node: exp.Expr, path: Path) -> Parts:
    """What it is an unchanged copy of, in each branch, as far as the nearest description."""
    if called(node) == DESCRIBED:
        return [Description(node.expressions[0].name)]
    if called(node) == EITHER:
        return [(branch, path) for branch in node.expressions]
    if isinstance(node, exp.Alias | exp.Paren | exp.Subquery):
        return [(node.this, path)]
    return [] if isinstance(node, exp.Null) else [Note("computed")]


def computed_from(node: exp.Expr, path: Path) -> Parts:
    if remark := _remark(node):
        return [remark]
    match node:
        case exp.Anonymous() if node.name == DESCRIBED:
            return [(node.expressions[1], path)]
        case (
            exp.Dot(expression=exp.Identifier() as key)
            | exp.Bracket(expressions=[exp.Literal(is_string=True) as key])
            | exp.StructExtract(expression=key)
        ):
            return [(node.this, (key.name.lower(), *path))]
        case exp.Struct() if path:
            for item in node.expressions:
                if isinstance(item, exp.PropertyEQ) and item.name.lower() == path[0]:
                    return [(item.expression, path[1:])]
        case exp.PropertyEQ(this=exp.Identifier()) | exp.Kwarg():  # the key of a MAP is a value
            return [(node.expression, ())]
        case exp.WindowSpec():
            bounds = (
                bound for bound in node.iter_expressions() if not isinstance(bound, exp.Literal | exp.Var)
            )
            return [(bound, ()) for bound in bounds]
        case exp.Anonymous() if called(node).startswith("enum_"):
            return [Gap(f"{called(node)}() reads the values of an enum, which a query may have made")]
        case exp.Identifier() if items := bound_to(node):
            return [(items, path)]
    parts = [*filter(_is_value, node.iter_expressions())]
    variables = parts[-1].find_all(exp.Identifier) if called(node) in _TRANSFORMS else ()
    if any(bound_to(variable) is parts[0] for variable in variables):
        return [(parts[-1], path)]  # of the list, only the fields that the lambda uses count
    if parts:
        return [(part, path if _keeps_fields(node, part) else ()) for part in parts]
    is_call = called(node).isidentifier() and not isinstance(node, exp.Array)
    return [Note(f"{called(node)}()") if is_call else CONSTANT]


def bound_to(name: exp.Expr) -> exp.Expr | None:
    """For a variable of a lambda or a comprehension, the list that it goes through. An index has NULL."""
    node = name
    while outer := node.parent:
        variables, items = [], None
        if isinstance(outer, exp.Lambda) and node is outer.this and outer.parent:
            variables, items = outer.expressions, next(outer.parent.iter_expressions())
        elif isinstance(outer, exp.Comprehension) and node.arg_key in ("this", "condition"):
            variables, items = [outer.expression, outer.args.get("position")], outer.args["iterator"]
        for place, variable in enumerate(variables):
            if variable and variable.name.lower() == name.name.lower():
                return exp.Null() if place else items
        node = outer
    return None


def variable_in(node: exp.Expr) -> str:
    """The one that it reads, named as DuckDB's parser names it."""
    if isinstance(node, exp.Placeholder):
        return node.text("this").lower() or "1"
    if called(node) == "getvariable":
        name = next(node.iter_expressions())
        return name.name.lower() if name.is_string else "*"
    return ""


def _remark(node: exp.Expr) -> Note | Gap | None:
    match node:
        case exp.Anonymous() if node.name in (NOTE, GAP):
            return (Note if node.name == NOTE else Gap)(node.expressions[0].name)
        case exp.Count() if node.this is None or isinstance(node.this, exp.Star | exp.Literal):
            return Note("a count of rows")
        case exp.Exists():
            return Note("whether a row exists")
        case exp.Columns():
            return Gap("COLUMNS() picks its columns as it runs")
        case exp.Star() | exp.Column() | exp.PositionalColumn():
            return Gap(f"{node.sql(DUCKDB)} inside an expression is not followed")
    return Note("a parameter") if variable_in(node) else None


def _is_value(part: exp.Expr) -> bool:
    if isinstance(part.parent, exp.Comprehension) and part.arg_key in ("expression", "position"):
        return False
    if isinstance(part, exp.Identifier):
        return part.arg_key != "alias" and bound_to(part) is not None
    return not isinstance(part, exp.DataType | exp.Var | exp.TableAlias)


def _keeps_fields(node: exp.Expr, part: exp.Expr) -> bool:
    if isinstance(node, exp.Case | exp.If):
        return part is not node.this
    if isinstance(node, _KEEPS_FIRST):
        return part is node.this
    if called(node) in _TRANSFORMS | _FILTERS:
        return isinstance(part, exp.Lambda) == (called(node) in _TRANSFORMS)
    return isinstance(node, _KEEPS_ALL) or called(node) == EITHER
