"""The part of a notebook that makes its tables: no download, check or chart that they can do without."""

import ast
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import duckdb

from assay.core.cells import code_cells
from assay.core.reach import reach
from assay.core.sql_text import tokens
from assay.notebook import templating
from assay.notebook.cell_code import assignment, called, globals_of, names_of, python_of
from assay.notebook.fetched import changed_by, held_by, parts_changed_by
from assay.record.parsing import Parsed, parse, split
from assay.testing.own_modules import Definition, extends_the_path, imported
from assay.testing.sql_magic import has_options
from assay.testing.writers import Writers

Step = str | ast.stmt  # SQL, or Python


def needed_code(notebook: Path) -> list[Step]:
    """The SQL, the Python that writes to the layer, and the Python that sets or changes what those use."""
    steps = [step for cell in code_cells(notebook) for step in _steps(cell.source, cell.sql)]
    lines = [step for step in steps if not isinstance(step, str)]
    everything = [*imported(lines, notebook.parent), *lines]
    functions = {line.name: line for line in everything if isinstance(line, Definition)}
    layers = {name for line in lines if _opens_a_layer(line) for name in names_of(ast.unparse(line)).set}
    writers = Writers(everything, functions, layers)
    written = (each for sql in steps if isinstance(sql, str) for each in _parsed(sql))
    made = {each.name[-1] for each in written if each.is_temporary and each.name}
    wanted: set[str] = set()  # variables, and in quotes the texts that may name a file
    kept: list[Step] = []
    awaits_result = False
    for step in reversed(steps if layers else []):
        if isinstance(step, str):
            wanted |= templating.names_in(step) | frames_in(step) - made
            wanted.update(repr(token.text[1:-1]) for token in tokens(step) if token.is_string)
        else:
            own, run = names_of(ast.unparse(step)), _run_by(step, functions)
            nodes = [*ast.walk(run)]
            changed = {name for node in nodes for name in _changed_by(node, functions)} - layers
            executes = "execute" in map(called, nodes)
            is_asked_for = own.set & (wanted | layers) or changed & wanted or (awaits_result and executes)
            if not (is_asked_for or writers.writes(nodes) or _imports_all(step) or extends_the_path(step)):
                continue
            awaits_result = not executes and (awaits_result or writers.fetches(nodes))
            texts = [n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)]
            wanted.update(map(repr, texts), *(frames_in(text) - made for text in texts))
            wanted |= own.read | globals_of(compile(run, "cell", "exec")) - own.set
        kept.append(step)
    return kept[::-1]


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


def _steps(source: str, sql: str | None = None) -> Iterator[Step]:
    """A `%sql` line is SQL too. Of other magics, only the Python that is timed or silenced counts."""
    if sql is not None:
        yield _sql_step(source.lstrip().removeprefix("%%sql"), sql)
        return
    for line in (python_of(source) or ast.Module([], [])).body:
        match line:
            case ast.Expr(ast.Call(ast.Attribute(ast.Call(ast.Name("get_ipython"))), given)):
                name, *texts = (str(getattr(argument, "value", "")) for argument in given)
                if name == "sql" and not has_options(texts[-1]):
                    yield _sql_step("\n".join(texts), texts[-1])
                elif name in ("time", "capture"):
                    yield from _steps(texts[-1])
            case _:
                yield line


def _sql_step(whole: str, sql: str) -> Step:
    """`rows << SELECT …` is `rows = %sql SELECT …`, which runs only if it is needed."""
    name, query = assignment(whole)
    return ast.parse(f"{name} = get_ipython().run_line_magic('sql', {query!r})").body[0] if name else sql


def _imports_all(line: ast.stmt) -> bool:
    return isinstance(line, ast.ImportFrom) and line.names[0].name == "*"


def _opens_a_layer(line: ast.stmt) -> bool:
    return any(called(node) == "open_layer" for node in ast.walk(line))


def _run_by(line: ast.stmt, functions: dict[str, Definition]) -> ast.Module:
    """Itself, and the functions that it names. To define a function runs nothing."""

    def named(code: ast.stmt) -> list[ast.stmt]:
        names = {node.id if isinstance(node, ast.Name) else called(node) for node in ast.walk(code)}
        return [
            own for name, own in functions.items() if name in names or not names.isdisjoint(_methods(own))
        ]

    first = [] if isinstance(line, Definition) else [line]
    return ast.Module([*reach(first, named)], [])


def _methods(own: Definition) -> list[str]:
    methods = own.body if isinstance(own, ast.ClassDef) else ()
    return [method.name for method in methods if isinstance(method, ast.FunctionDef)]


def _changed_by(node: ast.AST, functions: dict[str, Definition]) -> Iterator[str]:
    yield from changed_by(node)
    parts = [*parts_changed_by(node)]
    match node:
        case ast.Global(names):
            yield from names
        case ast.Delete(targets):
            parts += targets
        case ast.Expr(ast.Call(ast.Attribute(owner, "sort" | "reverse" | "pop" | "clear"))):
            parts.append(owner)
        case ast.Expr(ast.Call(ast.Attribute(_, "to_sql"), [_, place, *_])):
            yield ast.unparse(place)
        case ast.Expr(ast.Call(ast.Attribute(_, method), [place, *_])) if method.startswith(
            ("to_", "write_")
        ):
            yield ast.unparse(place)
        case ast.Call(_, given) if called(node) in functions:
            parts += given
    yield from (name for part in parts for name in held_by(part))
