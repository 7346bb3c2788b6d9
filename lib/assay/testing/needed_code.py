"""The part of a notebook that makes its tables: no download, check or chart that they can do without."""

import ast
from collections.abc import Iterator
from pathlib import Path

from assay.core.cells import code_cells
from assay.core.reach import reach
from assay.notebook import templating
from assay.notebook.cell_code import called, globals_of, names_of, python_of
from assay.notebook.fetched import changed_by, held_by, parts_changed_by

Step = str | ast.stmt  # SQL, or Python
_WRITING = ("load", "cleanse", "store", "snapshot", "execute")
_WRITING_BY_CONNECTION = ("execute", "executemany", "create_function")


def needed_code(notebook: Path) -> list[Step]:
    """The SQL, the Python that writes to the layer, and the Python that sets or changes what those use."""
    steps = [step for cell in code_cells(notebook) for step in _steps(cell.source, cell.sql)]
    lines = [step for step in steps if not isinstance(step, str)]
    functions = {line.name: line for line in lines if isinstance(line, ast.FunctionDef)}
    layers = {name for line in lines if _opens_a_layer(line) for name in names_of(ast.unparse(line)).set}
    wanted: set[str] = set()
    kept: list[Step] = []
    for step in reversed(steps if layers else []):
        if isinstance(step, str):
            wanted |= templating.names_in(step)
        else:
            own, run = names_of(ast.unparse(step)), _run_by(step, functions)
            nodes = [*ast.walk(run)]
            changed = {name for node in nodes for name in _changed_by(node, functions)} - layers
            if not (
                own.set & (wanted | layers) or changed & wanted or any(_writes(n, layers) for n in nodes)
            ):
                continue
            wanted |= own.read | globals_of(compile(run, "cell", "exec")) - own.set
        kept.append(step)
    return kept[::-1]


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
        case ast.Expr(ast.Call(ast.Attribute(owner, "sort" | "reverse" | "pop" | "clear"))):
            parts.append(owner)
        case ast.Call(ast.Name(name), given) if name in functions:
            parts += given
    yield from (name for part in parts for name in held_by(part))


def _writes(node: ast.AST, layers: set[str]) -> bool:
    match node:
        case ast.Attribute(ast.Name(layer), method):
            return layer in layers and method in _WRITING
        case ast.Attribute(ast.Attribute(ast.Name(layer), "con"), method):
            return layer in layers and method in _WRITING_BY_CONNECTION
        case ast.Expr(ast.Call(ast.Attribute(ast.Attribute(ast.Name(layer), "con"), "sql"))):
            return layer in layers
        case ast.Call(ast.Attribute(_, "run_line_magic"), [ast.Constant("sql"), ast.Constant(str(sql))]):
            return not sql.lstrip().lower().startswith(("select", "from", "-"))
    return False
