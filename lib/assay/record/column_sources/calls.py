"""Putting the bodies of macros and lambdas in the place of their calls."""

from collections.abc import Mapping

from sqlglot import exp

from assay.record.column_sources.inputs import Untraceable
from assay.record.column_sources.marks import (
    COMPUTED,
    GAP,
    mark,
)
from assay.record.column_sources.parsing import DUCKDB, called, parse
from assay.record.layer_record import LAYERS
from assay.record.replay import Macros

_SCHEMAS = {"main", "memory", "temp", "system", *LAYERS}
_TRANSFORMS = {"list_transform", "list_apply", "array_transform", "array_apply", "apply", "transform"}
_FILTERS = {"list_filter", "array_filter", "filter"}


def expanded(tree: exp.Expr, macros: Macros) -> exp.Expr:
    """The innermost calls go first, so that a name means the nearest parameter."""
    root = exp.Paren(this=tree)
    for node in reversed([*tree.find_all(exp.Func, exp.Dot, exp.Comprehension, bfs=False)]):
        is_method = isinstance(node.parent, exp.Dot) and node.arg_key == "expression"
        if not is_method and not isinstance(node.parent, exp.Table):
            node.replace(_expanded_call(node, macros))
    return root.this


def _expanded_call(node: exp.Expr, macros: Macros) -> exp.Expr:
    if isinstance(node, exp.Comprehension):
        items, names = node.args["iterator"], [node.expression, node.args.get("position")]
        bound = {name.name.lower(): v for name, v in zip(names, [items, exp.Null()], strict=True) if name}
        condition = mark(COMPUTED, items, *filter(None, [node.args.get("condition")]))
        return exp.If(this=_bind(condition, bound), true=_bind(node.this, bound))
    call = node.expression if isinstance(node, exp.Dot) else node
    name = called(call)
    arguments = [*(call.expressions if isinstance(call, exp.Anonymous) else call.iter_expressions())]
    if name and call is not node:  # x.f(y) is f(x, y)
        arguments = [*_receiver(node.this), *arguments]
    if name in macros:
        return _macro(name, arguments, macros)
    if function := next((argument for argument in arguments if isinstance(argument, exp.Lambda)), None):
        return _lambda(name, function, [argument for argument in arguments if argument is not function])
    return exp.Anonymous(this=name, expressions=arguments) if name and call is not node else node


def _receiver(node: exp.Expr) -> list[exp.Expr]:
    """What stands before the dot of a call. sqlglot has made bare names of the columns in it."""
    root = exp.Paren(this=node)
    for name in [*filter(_is_value, node.find_all(exp.Identifier))]:
        whole: exp.Expr = name
        while isinstance(whole.parent, exp.Dot) and isinstance(whole.parent.expression, exp.Identifier):
            whole = whole.parent
        parts = whole.find_all(exp.Identifier)
        if whole is node and {part.name.lower() for part in parts} <= _SCHEMAS:
            return []
        whole.replace(exp.to_column(whole.sql(DUCKDB), dialect=DUCKDB))
    return [root.this]


def _bind(body: exp.Expr, values: Mapping[str, exp.Expr]) -> exp.Expr:
    root = exp.Paren(this=body)
    for node in [*body.find_all(exp.Column, exp.Identifier)]:
        if isinstance(node, exp.Column):
            first, *fields = node.parts
        elif _is_value(node):
            first, fields = node, []
        else:
            continue
        if value := values.get(first.name.lower()):
            node.replace(exp.Dot.build([exp.paren(value), *fields]) if fields else value.copy())
    return root.this


def _is_value(name: exp.Expr) -> bool:
    """Whether a bare name is a value, as sqlglot leaves a lambda's parameter, and not a label."""
    if isinstance(
        name.parent, exp.Column | exp.Table | exp.TableAlias | exp.ColumnDef | exp.DataType | exp.Join
    ):
        return False
    is_key = isinstance(name.parent, exp.PropertyEQ | exp.Kwarg) and name.arg_key == "this"
    is_field = isinstance(name.parent, exp.Dot) and name.arg_key == "expression"
    return not (is_key or is_field or name.arg_key == "alias")


def _lambda(name: str, function: exp.Lambda, others: list[exp.Expr]) -> exp.Expr:
    names = [parameter.name.lower() for parameter in function.expressions]
    if name not in _TRANSFORMS | _FILTERS:
        items = mark(COMPUTED, *others)
        return mark(COMPUTED, items, _bind(function.this, dict.fromkeys(names, items)))
    is_used = any(found.name.lower() == names[0] for found in function.this.find_all(exp.Identifier))
    body = _bind(function.this, {**dict.fromkeys(names, exp.Null()), names[0]: others[0]})
    if name in _FILTERS:
        return exp.If(this=body, true=others[0])
    return exp.Array(expressions=[body]) if is_used else exp.If(this=others[0], true=body)


def _macro(name: str, arguments: list[exp.Expr], macros: Macros) -> exp.Expr:
    fitting = [macro for macro in macros[name] if len(macro["parameters"]) >= len(arguments)]
    fitting = [macro for macro in fitting if len(macro["parameters"]) == len(arguments)] or fitting
    if len(fitting) != 1:
        return mark(GAP, f"the macro {name} has several definitions")
    parameters = [parameter.lower() for parameter in fitting[0]["parameters"]]
    bound: dict[str, exp.Expr] = dict.fromkeys(parameters, mark(COMPUTED))  # a default is a constant
    for parameter, argument in zip(parameters, arguments, strict=False):
        if isinstance(argument, exp.PropertyEQ | exp.Kwarg):
            parameter, argument = argument.name.lower(), argument.expression
        bound[parameter] = argument
    others = {other: definitions for other, definitions in macros.items() if other != name}
    try:
        return _bind(expanded(parse(fitting[0]["sql"], others), others), bound)
    except Untraceable as reason:
        return mark(GAP, f"in the macro {name}, {reason}")
