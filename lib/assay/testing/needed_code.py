"""The part of a notebook that makes its tables: no download, check or chart that they can do without."""

import ast
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import duckdb

from assay.core.cells import code_cells
from assay.core.reach import reach
from assay.core.sql_text import tokens
from assay.notebook import templating
from assay.notebook.cell_code import assignment, called, globals_of, names_of, python_of
from assay.notebook.fetched import bindings_in, changed_by, held_by, parts_changed_by
from assay.record.parsing import Parsed, parse, split
from assay.testing.stand_in_files import is_export

Step = str | ast.stmt  # SQL, or Python
_WRITING = ("load", "cleanse", "store", "snapshot", "executemany", "create_function", "register", "append")
_STORING = ("insert_into", "create", "create_view", "to_table", "to_view")  # of a relation
_LOOKING = ("select", "from", "with", "describe", "summarize", "show", "explain")
_CHANGING = {"create", "insert", "update", "delete", "merge", "alter", "drop", "set"}


def needed_code(notebook: Path) -> list[Step]:
    """The SQL, the Python that writes to the layer, and the Python that sets or changes what those use."""
    steps = [step for cell in code_cells(notebook) for step in _steps(cell.source, cell.sql)]
    lines = [step for step in steps if not isinstance(step, str)]
    imported = [*_imported(lines, notebook.parent)]
    functions = {line.name: line for line in [*imported, *lines] if isinstance(line, ast.FunctionDef)}
    layers = {name for line in lines if _opens_a_layer(line) for name in names_of(ast.unparse(line)).set}
    writers = _Writers([*imported, *lines], functions, layers)
    written = (each for sql in steps if isinstance(sql, str) for each in _parsed(sql))
    made = {each.name[-1] for each in written if each.is_temporary and each.name}
    wanted: set[str] = set()
    kept: list[Step] = []
    for step in reversed(steps if layers else []):
        if isinstance(step, str):
            wanted |= templating.names_in(step) | frames_in(step) - made
        else:
            own, run = names_of(ast.unparse(step)), _run_by(step, functions)
            nodes = [*ast.walk(run)]
            changed = {name for node in nodes for name in _changed_by(node, functions)} - layers
            if not (own.set & (wanted | layers) or changed & wanted or writers.writes(nodes)):
                continue
            texts = (n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str))
            wanted.update(*(frames_in(text) - made for text in texts))
            wanted |= own.read | globals_of(compile(run, "cell", "exec")) - own.set
        kept.append(step)
    return kept[::-1]


def _imported(lines: list[ast.stmt], folder: Path) -> Iterator[ast.stmt]:
    """The functions of the project's own modules that these lines import, also under their new names."""

    def modules_in(code: Sequence[ast.stmt]) -> set[Path]:
        nodes = [node for line in code for node in ast.walk(line)]
        names = [node.name for node in nodes if isinstance(node, ast.alias)]
        names += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]
        return set(filter(Path.is_file, (folder / f"{name.replace('.', '/')}.py" for name in names)))

    def code_of(module: Path) -> list[ast.stmt]:
        return ast.parse(module.read_bytes(), module.name).body

    aliases = [node for line in lines for node in ast.walk(line) if isinstance(node, ast.alias)]
    for module in reach(modules_in(lines), lambda module: modules_in(code_of(module))):
        for function in (line for line in code_of(module) if isinstance(line, ast.FunctionDef)):
            function.name = (
                next((a.asname for a in aliases if a.name == function.name), None) or function.name
            )
            yield function


def frames_in(sql: str) -> set[str]:
    """The bare names that it reads from, which may be variables that hold a DataFrame."""
    words = tokens(sql)
    if not (statements := _parsed(sql)):  # a template, or a piece of an f-string
        return {name.text for before, name in pairwise(words) if before.word in ("from", "join", "using")}
    names = {parts[0] for parsed in statements for parts in parsed.uses.tables if len(parts) == 1}
    return {token.text for token in words if token.word in names}


def _parsed(sql: str) -> list[Parsed]:
    try:
        return [*map(parse, split(re.sub(r"\{\{.*?\}\}", "(NULL)", sql)))]
    except duckdb.Error:
        return []


def _may_write(sql: ast.expr) -> bool:
    """Unless its text shows that it only looks or exports."""
    parts = sql.values if isinstance(sql, ast.JoinedStr) else [sql]
    text = "".join(str(part.value) if isinstance(part, ast.Constant) else "_" for part in parts)
    words = [token.word for token in tokens(text)] or [""]
    return not ((words[0] in _LOOKING or is_export(text)) and _CHANGING.isdisjoint(words))


def _steps(source: str, sql: str | None = None) -> Iterator[Step]:
    """A `%sql` line is SQL too. Of other magics, only the Python that is timed or silenced counts."""
    if sql is not None:
        yield _sql_step(source.lstrip().removeprefix("%%sql"), sql)
        return
    for line in (python_of(source) or ast.Module([], [])).body:
        match line:
            case ast.Expr(ast.Call(ast.Attribute(ast.Call(ast.Name("get_ipython"))), given)):
                name, *texts = (str(getattr(argument, "value", "")) for argument in given)
                if name == "sql" and not texts[-1].lstrip().startswith("-"):
                    yield _sql_step("\n".join(texts), texts[-1])
                elif name in ("time", "capture"):
                    yield from _steps(texts[-1])
            case _:
                yield line


def _sql_step(whole: str, sql: str) -> Step:
    """`rows << SELECT …` is `rows = %sql SELECT …`, which runs only if it is needed."""
    name, query = assignment(whole)
    return ast.parse(f"{name} = get_ipython().run_line_magic('sql', {query!r})").body[0] if name else sql


def _opens_a_layer(line: ast.stmt) -> bool:
    return any(called(node) == "open_layer" for node in ast.walk(line))


def _run_by(line: ast.stmt, functions: dict[str, ast.FunctionDef]) -> ast.Module:
    """Itself, and the functions that it names. To define a function runs nothing."""

    def named(code: ast.stmt) -> list[ast.stmt]:
        names = {node.id if isinstance(node, ast.Name) else called(node) for node in ast.walk(code)}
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

    def writes(self, nodes: list[ast.AST]) -> bool:
        """A call of `execute` does, unless its text says otherwise."""
        looking = [
            n.func
            for n in nodes
            if isinstance(n, ast.Call) and n.args and called(n) == "execute" and not _may_write(n.args[0])
        ]
        return any(self._is_write(node) for node in nodes if node not in looking)

    def _is_write(self, node: ast.AST) -> bool:
        match node:
            case ast.Expr(ast.Call(ast.Attribute(owner, "sql"), [sql, *_])):
                return _holder(owner) in self._holders and _may_write(sql)
            case ast.Call(ast.Attribute(_, "run_line_magic"), [ast.Constant("sql"), ast.Constant(str(line))]):
                return not line.lstrip().startswith("-") and _may_write(ast.Constant(line))
            case ast.Attribute(ast.Call() as relation, method) if method in _STORING:
                return any(getattr(part, "id", "") in self._holders for part in ast.walk(relation))
            case ast.Attribute(owner, method):
                return _holder(owner) in self._holders and method in ("execute", *_WRITING)
        return False


def _holder(node: ast.expr) -> str:
    """`gold`, of `gold` and of `gold.con`."""
    owner = node.value if isinstance(node, ast.Attribute) and node.attr == "con" else node
    return getattr(owner, "id", "")
