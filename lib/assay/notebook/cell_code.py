"""Reading a cell's code without running it."""

import ast
import dis
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from types import CodeType

import duckdb

from assay.core.cells import Cell, code_cells
from assay.notebook import templating
from assay.record.parsing import parse, split


@lru_cache(maxsize=1024)
def python_of(source: str) -> ast.Module | None:
    """With each magic as the call that IPython makes of it. None if it is not valid."""
    with suppress(SyntaxError, ValueError):
        return ast.parse(source)
    from IPython.core.inputtransformer2 import TransformerManager  # the runner seldom needs it

    try:
        return ast.parse(TransformerManager().transform_cell(source))
    except (SyntaxError, ValueError):
        return None


def called(node: ast.AST) -> str:
    """The name of the function or method, if the node is a call."""
    function = node.func if isinstance(node, ast.Call) else None
    return function.attr if isinstance(function, ast.Attribute) else getattr(function, "id", "")


def calls(source: str, name: str) -> list[ast.Call]:
    tree = python_of(source) if name in source else None
    return [n for n in ast.walk(tree) if isinstance(n, ast.Call) and called(n) == name] if tree else []


def calls_across(notebooks: Iterable[Path], name: str) -> Iterator[ast.Call]:
    return (call for path in notebooks for cell in code_cells(path) for call in calls(cell.source, name))


def opens(source: str, layer: str) -> bool:
    """Whether it has `open_layer` with this layer's name."""
    given = (part for call in calls(source, "open_layer") for part in [*call.args[:1], *call.keywords[:1]])
    return any(
        isinstance(node, ast.Constant) and node.value == layer for part in given for node in ast.walk(part)
    )


def assignment(sql: str) -> tuple[str, str]:
    """The variable that jupysql's `rows << SELECT …` sets, if any, and the SQL without it."""
    found = re.match(r"\s*(\w+)\s*=?\s*<<", sql)
    return (found[1], sql[found.end() :]) if found else ("", sql)


def changes_nothing(cell: Cell) -> bool:
    """Whether it is certain to be only queries, comments, or a call of `publish`."""
    if cell.sql is None:
        tree = python_of(cell.source)
        return bool(tree) and all(called(getattr(line, "value", line)) == "publish" for line in tree.body)  # type: ignore[union-attr]
    if cell.source.split("\n")[0].strip() != "%%sql" or not templating.is_plain(cell.sql):
        return False
    try:
        return all(parse(sql).kind == "query" for sql in split(cell.sql))
    except duckdb.Error:
        return not assignment(cell.sql)[0]  # then it cannot run at all


@dataclass(frozen=True)
class Names:
    """The notebook's variables that a cell looks up before it sets them, and those that it sets."""

    read: frozenset[str] = frozenset()
    set: frozenset[str] = frozenset()


def names_of(source: str) -> Names:
    """What `import *` sets is known once its module has been imported."""
    names, tree = _spelt_names(source), python_of(source) if "*" in source else None
    imports = (line for line in (tree.body if tree else ()) if isinstance(line, ast.ImportFrom))
    modules = (sys.modules.get(line.module or "") for line in imports if line.names[0].name == "*")
    starred = {name for each in modules if each for name in getattr(each, "__all__", dir(each))}
    return Names(names.read - starred, names.set | {name for name in starred if name[0] != "_"})


@lru_cache(maxsize=1024)
def _spelt_names(source: str) -> Names:
    if (tree := python_of(source)) is None:
        return Names()
    read: set[str] = set()
    stored: set[str] = set()
    for magic in ast.walk(tree):
        if not isinstance(magic, ast.Call) or called(magic) not in ("run_cell_magic", "run_line_magic"):
            continue
        name, *texts = (getattr(argument, "value", "") for argument in magic.args)
        if name in ("sql", "sqlcmd", "sqlplot"):
            read |= templating.names_in("\n".join(texts))
        else:  # such as %time, which runs the Python after it
            inner = names_of(texts[-1])
            read, stored = read | inner.read, stored | inner.set
    try:
        code = compile(tree, "cell", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    except SyntaxError:
        return Names()
    for name, is_stored in _accesses(code):
        if is_stored:
            stored.add(name)
        elif name not in stored:
            read.add(name)
    return Names(frozenset(read), frozenset(stored))


def globals_of(code: CodeType) -> set[str]:
    """The names that a function looks up when it is called."""
    inner = (name for part in code.co_consts if isinstance(part, CodeType) for name in globals_of(part))
    return {name for name, is_stored in _accesses(code) if not is_stored}.union(inner)


def _accesses(code: CodeType) -> Iterator[tuple[str, bool]]:
    """In the order in which they happen. A named function's body waits for its call."""
    for step in dis.get_instructions(code):
        if step.opname in ("LOAD_NAME", "LOAD_GLOBAL", "STORE_NAME", "STORE_GLOBAL", "DELETE_NAME"):
            yield step.argval, not step.opname.startswith("LOAD")
        elif isinstance(step.argval, CodeType) and step.argval.co_name.startswith("<"):
            yield from _accesses(step.argval)
