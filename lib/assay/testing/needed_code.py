"""The part of a notebook that makes its tables: no download, check or chart that they can do without."""

import ast
import builtins
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from assay.core.cells import code_cells
from assay.core.reach import reach
from assay.core.sql_text import tokens
from assay.notebook import templating
from assay.notebook.cell_code import called, globals_of, names_of, python_of
from assay.notebook.fetched import bindings_in, changed_by, held_by, parts_changed_by

Step = str | ast.stmt  # SQL, or Python
_WRITING = ("load", "cleanse", "store", "snapshot", "execute", "executemany", "create_function", "register")


def needed_code(notebook: Path) -> list[Step]:
    """The SQL, the Python that writes to the layer, and the Python that sets or changes what those use."""
    steps = [step for cell in code_cells(notebook) for step in _steps(cell.source, cell.sql)]
    lines = [step for step in steps if not isinstance(step, str)]
    functions = {line.name: line for line in lines if isinstance(line, ast.FunctionDef)}
    layers = {name for line in lines if _opens_a_layer(line) for name in names_of(ast.unparse(line)).set}
    writers = _Writers(lines, functions, layers)
    wanted: set[str] = set()
    kept: list[Step] = []
    for step in reversed(steps if layers else []):
        if isinstance(step, str):
            wanted |= templating.names_in(step) | frames_in(step)
        else:
            own, run = names_of(ast.unparse(step)), _run_by(step, functions)
            nodes = [*ast.walk(run)]
            changed = {name for node in nodes for name in _changed_by(node, functions)} - layers
            if not (own.set & (wanted | layers) or changed & wanted or any(map(writers.writes, nodes))):
                continue
            texts = (n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str))
            wanted.update(*map(frames_in, texts))
            wanted |= own.read | globals_of(compile(run, "cell", "exec")) - own.set
        kept.append(step)
    return kept[::-1]


def frames_in(sql: str) -> set[str]:
    """The bare names that it reads from, which may be variables that hold a DataFrame."""
    words = tokens(sql)
    named = (name for before, name in pairwise(words) if before.word in ("from", "join", "using"))
    return {name.text for name in named} - {name.text for name, after in pairwise(words) if after.word == "."}


def _steps(source: str, sql: str | None = None) -> Iterator[Step]:
    """A `%sql` line is SQL too. Of other magics, only the Python that is timed or silenced counts."""
    if sql is not None:
        yield sql
        return
    for line in (python_of(source) or ast.Module([], [])).body:
        match line:
            case ast.Expr(ast.Call(ast.Attribute(ast.Call(ast.Name("get_ipython"))), given)):
                name, *texts = (str(getattr(argument, "value", "")) for argument in given)
                if name == "sql" and not texts[-1].lstrip().startswith("-"):
                    yield texts[-1]
                elif name in ("time", "capture"):
                    yield from _steps(texts[-1])
            case _:
                yield line


def _opens_a_layer(line: ast.stmt) -> bool:
    return any(called(node) == "open_layer" for node in ast.walk(line))


def _run_by(line: ast.stmt, functions: dict[str, ast.FunctionDef]) -> ast.Module:
    """Itself, and the notebook's functions that it names. To define a function runs nothing."""

    def named(code: ast.stmt) -> list[ast.stmt]:
        names = {node.id for node in ast.walk(code) if isinstance(node, ast.Name)}
        return [functions[name] for name in names & functions.keys()]

    first = [] if isinstance(line, ast.FunctionDef) else [line]
    return ast.Module([*reach(first, named)], [])


def _changed_by(node: ast.AST, functions: dict[str, ast.FunctionDef]) -> Iterator[str]:
    yield from changed_by(node)
    parts = [*parts_changed_by(node)]
    match node:
        case ast.Global(names):
            yield from names
        case ast.Delete(targets):
            parts += targets
        case ast.Expr(ast.Call(ast.Attribute(owner, "sort" | "reverse" | "pop" | "clear"))):
            parts.append(owner)
        case ast.Call(ast.Name(name), given) if name in functions:
            parts += given
    yield from (name for part in parts for name in held_by(part))


class _Writers:
    """The variables and arguments that hold a layer or its connection, and what is done with them."""

    def __init__(
        self, lines: list[ast.stmt], functions: dict[str, ast.FunctionDef], layers: set[str]
    ) -> None:
        nodes = [node for line in lines for node in ast.walk(line)]
        bindings = [binding for node in nodes for binding in bindings_in(node)]
        for call in (node for node in nodes if isinstance(node, ast.Call) and called(node) in functions):
            names = [argument.arg for argument in functions[called(call)].args.args]
            bindings += [({name}, value) for name, value in zip(names, call.args, strict=False)]
            bindings += [({keyword.arg}, keyword.value) for keyword in call.keywords if keyword.arg]

        def bound_to(holder: str) -> set[str]:
            return {name for names, value in bindings if _holder(value) == holder for name in names}

        self._holders = set(reach(layers, bound_to))
        imports = (n for n in nodes if isinstance(n, ast.ImportFrom) and str(n.module).startswith("assay"))
        # What the notebook's own functions do is told from their bodies. Assay's and Python's only look.
        self._known = {alias.asname or alias.name for each in imports for alias in each.names}
        self._known |= {"assay", *functions, *dir(builtins), *self._holders}

    def writes(self, node: ast.AST) -> bool:
        match node:
            case ast.Attribute(owner, method):
                return _holder(owner) in self._holders and method in _WRITING
            case ast.Expr(ast.Call(ast.Attribute(owner, "sql"))):
                return _holder(owner) in self._holders
            case ast.Call(ast.Attribute(_, "run_line_magic"), [ast.Constant("sql"), ast.Constant(str(sql))]):
                return not sql.lstrip().lower().startswith(("select", "from", "-"))
            case ast.Call(function, given, keywords) if self._known.isdisjoint(held_by(function)):
                return any(
                    _holder(value) in self._holders for value in [*given, *(k.value for k in keywords)]
                )
        return False


def _holder(node: ast.expr) -> str:
    """`gold`, of `gold` and of `gold.con`."""
    owner = node.value if isinstance(node, ast.Attribute) and node.attr == "con" else node
    return getattr(owner, "id", "")
