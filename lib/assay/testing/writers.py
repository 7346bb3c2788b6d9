"""Which Python of a notebook writes to its layer."""

import ast
from collections.abc import Mapping, Sequence

from assay.core.reach import reach
from assay.core.sql_text import tokens
from assay.notebook.cell_code import called
from assay.notebook.fetched import bindings_in
from assay.testing.own_modules import Definition
from assay.testing.sql_magic import has_options
from assay.testing.stand_in_files import is_export

_WRITING = {"load", "cleanse", "store", "snapshot", "execute", "executemany", "create_function", "register"}
_WRITING |= {"append", "insert", "insert_into", "update", "create", "create_view", "to_table", "to_view"}
# These give a connection, or a relation on it. Any other call gives values.
_HANDLES = {"con", "cursor", "sql", "query", "table", "view", "values", "from_df", "from_query", "read_csv"}
_HANDLES |= {"filter", "project", "select", "order", "limit", "join", "aggregate", "union", "distinct"}
_LOOKING = ("select", "from", "with", "describe", "summarize", "show", "explain")
_CHANGING = {"create", "insert", "update", "delete", "merge", "alter", "drop", "set"}


class Writers:
    """The variables and arguments that hold a layer or its connection, and what is done with them."""

    def __init__(self, lines: Sequence[ast.stmt], own: Mapping[str, Definition], layers: set[str]) -> None:
        nodes = [node for line in lines for node in ast.walk(line)]
        bindings = [binding for node in nodes if not called(node) for binding in bindings_in(node)]
        for call in (node for node in nodes if isinstance(node, ast.Call) and called(node) in own):
            names = _parameters(own[called(call)])
            bindings += [({name}, value) for name, value in zip(names, call.args, strict=False)]
            bindings += [({keyword.arg}, keyword.value) for keyword in call.keywords if keyword.arg]

        def bound_to(holder: str) -> set[str]:
            return {name for names, value in bindings if _holder(value) == holder for name in names}

        self._holders = set(reach(layers, bound_to))

    def writes(self, nodes: list[ast.AST]) -> bool:
        """A call of `execute` does, unless its text says otherwise."""
        looking = [
            n.func
            for n in nodes
            if isinstance(n, ast.Call) and n.args and called(n) == "execute" and not _may_write(n.args[0])
        ]
        return any(self._is_write(node) for node in nodes if node not in looking)

    def fetches(self, nodes: list[ast.AST]) -> bool:
        """Whether they take the result that an earlier `execute` has left on its connection."""
        calls = (n.func for n in nodes if isinstance(n, ast.Call) and called(n).startswith(("fetch", "df")))
        owners = (call.value for call in calls if isinstance(call, ast.Attribute))
        return any(not called(owner) and _holder(owner) in self._holders for owner in owners)

    def _is_write(self, node: ast.AST) -> bool:
        match node:
            case ast.Expr(ast.Call(ast.Attribute(owner, "sql" | "query"), [sql, *_])):
                return _holder(owner) in self._holders and _may_write(sql)
            case ast.Call(ast.Attribute(_, "run_line_magic"), [ast.Constant("sql"), ast.Constant(str(line))]):
                return not has_options(line) and _may_write(ast.Constant(line))
            case ast.Attribute(owner, method):
                return _holder(owner) in self._holders and method in _WRITING
        return False


def _parameters(definition: Definition) -> list[str]:
    if isinstance(definition, ast.FunctionDef):
        return [argument.arg for argument in definition.args.args]
    makers = (
        line for line in definition.body if isinstance(line, ast.FunctionDef) and line.name == "__init__"
    )
    return next((_parameters(maker)[1:] for maker in makers), [])


def _holder(node: ast.expr) -> str:
    """`gold`, of `gold`, `gold.con` and `gold.con.cursor()`; and `self`, of `self.layer`."""
    match node:
        case ast.Name(name) | ast.Attribute(ast.Name("self" as name)):
            return name
        case ast.Attribute(owner, method) | ast.Call(ast.Attribute(owner, method)) if method in _HANDLES:
            return _holder(owner)
    return ""


def _may_write(sql: ast.expr) -> bool:
    """Unless its text shows that it only looks or exports."""
    parts = sql.values if isinstance(sql, ast.JoinedStr) else [sql]
    text = "".join(str(part.value) if isinstance(part, ast.Constant) else "_" for part in parts)
    words = [token.word for token in tokens(text)] or [""]
    return not ((words[0] in _LOOKING or is_export(text)) and _CHANGING.isdisjoint(words))
