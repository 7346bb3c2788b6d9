"""What one expression is computed from.

sqlglot's own `lineage` takes a struct as a whole, and every staged view carries its bronze row as one.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from sqlglot import exp

from assay.lineage.model import CONSTANT, Shape, Untraceable, Value, merge, noted, untraced
from assay.lineage.parsing import Macros, called, parse
from assay.lineage.scope import Scope
from assay.record import LAYERS

# These hand on their first argument, or its elements, so a struct's fields stay apart.
_KEEPS_FIRST = (
    exp.Paren, exp.Alias, exp.Explode, exp.ArrayAgg, exp.List, exp.Order, exp.Ordered, exp.Filter,
    exp.IgnoreNulls, exp.AnyValue, exp.First, exp.Last, exp.FirstValue, exp.LastValue, exp.ArgMax,
    exp.ArgMin, exp.Lag, exp.Lead, exp.Flatten, exp.ArraySort, exp.ArraySlice, exp.ArrayDistinct, exp.Bracket,
)  # fmt: skip
_KEEPS_ALL = (exp.Array, exp.Coalesce, exp.Distinct, exp.ArrayConcat)
_SCHEMAS = {"main", "memory", "temp", "system", *LAYERS}
_TRANSFORMS = {"list_transform", "list_apply", "array_transform", "array_apply", "apply", "transform"}
_FILTERS = {"list_filter", "array_filter", "filter"}


@dataclass
class Expressions:
    query: Callable[[exp.Expr, Scope], Shape]
    macros: Macros
    expanding: list[str] = field(default_factory=list)

    def value(self, node: exp.Expr, scope: Scope) -> Value:
        match node:
            case exp.Column() if not node.is_star:
                return scope.resolve([part.name.lower() for part in node.parts])
            case exp.Identifier() | exp.Dot() if parts := _dotted(node):
                return scope.resolve(parts)
            case exp.Dot(expression=exp.Func() as call):
                receiver = _dotted(node.this)
                is_schema = receiver and set(receiver) <= _SCHEMAS and scope.resolve(receiver).gaps
                return self._call(call, [*([] if is_schema else [node.this]), *_arguments(call)], scope)
            case exp.Dot() if not node.is_star:
                return self.value(node.this, scope).part(node.name.lower())
            case exp.Bracket(expressions=[exp.Literal(is_string=True) as key]):
                return self.value(node.this, scope).part(key.name.lower())
            case exp.StructExtract():
                return self.value(node.this, scope).part(node.expression.name.lower())
            case exp.Struct() if all(isinstance(item, exp.PropertyEQ) for item in node.expressions):
                return Value(fields={item.name.lower(): self.value(item, scope) for item in node.expressions})
            case exp.PropertyEQ() | exp.Kwarg():
                return self.value(node.expression, scope)
            case exp.Count() if node.this is None or isinstance(node.this, exp.Star | exp.Literal):
                return noted("a count of rows")
            case exp.Exists():
                return noted("whether a row exists")
            case exp.Query() | exp.Values():
                shape = self.query(node, scope)
                return untraced(shape.rest) if shape.rest else merge(value for _, value in shape.columns)
            case exp.Columns():
                return untraced("COLUMNS() picks its columns as it runs")
            case exp.Star() | exp.Column() | exp.Dot() | exp.PositionalColumn():
                return untraced(f"{node.sql('duckdb')} inside an expression is not followed")
            case exp.Placeholder():
                return noted("a parameter")
            case exp.Case():
                tests = [node.this, *(branch.this for branch in node.args["ifs"])]
                results = [*(branch.args["true"] for branch in node.args["ifs"]), node.args.get("default")]
                return self._all(tests, scope).flat | self._all(results, scope)
            case exp.If():
                results = [node.args["true"], node.args.get("false")]
                return self.value(node.this, scope).flat | self._all(results, scope)
            case exp.Window():
                return self.value(node.this, scope) | self._window(node, scope)
            case exp.Comprehension():
                items = self.value(node.args["iterator"], scope)
                names = [node.expression, node.args.get("position")]
                inner = scope.inner(
                    {n.name.lower(): v for n, v in zip(names, [items, CONSTANT], strict=True) if n}
                )
                return items.flat | self._all([node.this, node.args.get("condition")], inner)
            case exp.DataType() | exp.Var():
                return Value()
        return self._call(node, _arguments(node), scope)

    def _all(self, nodes: list[exp.Expr | None], scope: Scope) -> Value:
        return merge(self.value(node, scope) for node in nodes if node)

    def _window(self, window: exp.Expr, scope: Scope) -> Value:
        own = self._all([*window.args.get("partition_by", []), window.args.get("order")], scope).flat
        named = scope.windows.get(window.alias.lower())
        return own | self._window(named, scope) if named and named is not window else own

    def _call(self, node: exp.Expr, arguments: list[exp.Expr], scope: Scope) -> Value:
        name = called(node)
        if name in self.macros and name not in self.expanding:
            return self._macro(name, arguments, scope)
        if name == "getvariable":
            return noted("a parameter")
        if function := next((argument for argument in arguments if isinstance(argument, exp.Lambda)), None):
            return self._lambda(name, function, [a for a in arguments if a is not function], scope)
        if not arguments:
            return noted(f"{name}()") if name and not isinstance(node, exp.Array) else CONSTANT
        values = [self.value(argument, scope) for argument in arguments]
        if isinstance(node, _KEEPS_ALL):
            return merge(values)
        if isinstance(node, exp.Alias):
            return values[0]
        if isinstance(node, _KEEPS_FIRST):
            return values[0] | merge(values[1:]).flat
        return merge(values).flat

    def _lambda(self, name: str, function: exp.Lambda, others: list[exp.Expr], scope: Scope) -> Value:
        items = self._all([*others], scope)
        names = [parameter.name.lower() for parameter in function.expressions]
        if name not in _TRANSFORMS | _FILTERS:
            return (items | self.value(function.this, scope.inner(dict.fromkeys(names, items)))).flat
        body = self.value(function.this, scope.inner({**dict.fromkeys(names, CONSTANT), names[0]: items}))
        if name in _FILTERS:
            return items | body.flat
        is_used = any(found.name.lower() == names[0] for found in function.this.find_all(exp.Identifier))
        return body if is_used else body | items.flat

    def _macro(self, name: str, arguments: list[exp.Expr], scope: Scope) -> Value:
        values = [self.value(argument, scope) for argument in arguments]
        fitting = [macro for macro in self.macros[name] if len(macro.parameters) >= len(arguments)]
        fitting = [macro for macro in fitting if len(macro.parameters) == len(arguments)] or fitting
        if len(fitting) != 1:
            return untraced(f"the macro {name} has several definitions")
        bound = dict.fromkeys(fitting[0].parameters, CONSTANT)
        for parameter, argument, value in zip(fitting[0].parameters, arguments, values, strict=False):
            bound[
                argument.name.lower() if isinstance(argument, exp.PropertyEQ | exp.Kwarg) else parameter
            ] = value
        self.expanding.append(name)
        try:
            return self.value(parse(fitting[0].sql, self.macros), scope.inner(bound))
        except Untraceable as reason:
            return untraced(f"in the macro {name}, {reason}")
        finally:
            self.expanding.pop()


def _arguments(node: exp.Expr) -> list[exp.Expr]:
    if isinstance(node, exp.Anonymous):
        return node.expressions
    if isinstance(node, exp.Alias):
        return [node.this]
    return sorted(node.iter_expressions(), key=lambda argument: argument is not node.this)


def _dotted(node: exp.Expr) -> list[str] | None:
    """The parts of a name that sqlglot did not take for a column: a lambda's parameter, or x in x.f()."""
    if isinstance(node, exp.Identifier):
        return [node.name.lower()]
    if (
        isinstance(node, exp.Dot)
        and isinstance(node.expression, exp.Identifier)
        and (left := _dotted(node.this))
    ):
        return [*left, node.name.lower()]
    return None
