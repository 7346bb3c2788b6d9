"""What Python has put into a statement, by Jinja or as a string, and the code that it came of.

Whether that is private can be told only later, when it is known which columns are.
"""

import ast
import builtins
import linecache
import re
import sysconfig
import traceback
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from types import CodeType

from assay.core import secrets
from assay.core.cells import Cell
from assay.core.reach import reach
from assay.core.sql_text import Token, tokens, words_in
from assay.notebook.cell_code import assignment, called, names_of, python_of
from assay.record import LAYERS
from assay.record.entries import Fetched

_ASKING = ("sql", ".execute", ".table(", ".view(", ".query(")
# A layer gives back nothing of what these were told. Or each statement would carry all the cells above it.
_STEPS = ("load", "cleanse", "store", "snapshot", "check", "private", "public")
_CHANGING = ("append", "extend", "insert", "update", "add", "setdefault", "write", "fit", "set_", "add_")
_FILLED = ("ax", "out", "file", "buf")  # the keywords by which libraries take what they write to
_HANDING_ON = ("zip", "enumerate", "list", "tuple", "dict", "next", "iter", "reversed", "sorted", "partial")
_HANDING_OUT = ("get", "setdefault", "items", "values", "pop")
_NOT_OWN = (str(Path(__file__).parents[1]), sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"))
_COMMENT = re.compile(r"--.*|#\s.*|/\*[\s\S]*?\*/")
_WRITTEN_BY_ASSAY = {"secret", "null", "date", "timestamp", "timestamptz"}
# The words of the names that DuckDB and pandas give to columns.
OWN_HEADINGS = words_in("column name type null key default extra count star percentage approx unique index")
OWN_HEADINGS += words_in("min max avg mean median std sum size q25 q50 q75 25 50 75 top freq value variable")


def fetched(
    sql: str,
    cells: Sequence[str],
    frames: Collection[str] = (),
    reads: Collection[str] = (),
    columns: Iterable[str] = (),
) -> Fetched | None:
    """The last of `cells` ran the statement. Of what it `reads`, the `frames` are variables.

    Any DataFrame or relation may have named its `columns`.
    """
    *above, own = cells
    if not (has_frame := _has_frame(reads)) and (sql in own or not _not_in(own, sql)):
        return None
    names = {*names_of(own).read, *frames}
    lines = [line for source in above for line in _lines(source)]

    def behind(name: str) -> set[str]:
        changing = ((line, changes) for line, changes in lines if name in changes)
        return {other for line, changes in changing for other in names_of(_text(line)).read | changes}

    needed = set(reach([*names, "*"], behind))  # any name may be from an `import *`
    code = [_text(line) for line, changes in lines if changes & needed]
    code += [own if Cell(own).sql is None else "", ", ".join(sorted(names))]
    secrets.known.update(*map(secrets.in_code, code))
    return _entry(sql, own, code, columns if has_frame and _has_asked(*code) else ())


def fetched_by_script(sql: str, reads: Collection[str] = (), columns: Iterable[str] = ()) -> Fetched | None:
    """A script has no cells to trace, so its code is told as one variable of unknown origin."""
    callers = (frame.f_code for frame, _ in traceback.walk_stack(None))
    own = "\n".join({_source_of(code): None for code in callers if not code.co_filename.startswith(_NOT_OWN)})
    found = _entry(sql, own, ["", "script"], columns if _has_frame(reads) and _has_asked(own) else ())
    return found if found["words"] else None


def _has_frame(reads: Collection[str]) -> bool:
    return any("." not in name for name in reads)


def _source_of(code: CodeType) -> str:
    """One from standard input, or from `python -c`, has only its constants."""
    return "".join(linecache.getlines(code.co_filename)) or "\n".join(map(str, code.co_consts))


def _has_asked(*code: str) -> bool:
    """A DataFrame that has asked the database for nothing is named by a file's header, or by hand."""
    return any(call in line for line in code for call in _ASKING)


def _entry(sql: str, own: str, code: list[str], labels: Iterable[str]) -> Fetched:
    words = set() if sql in own else _not_in(own, secrets.hidden(sql))
    if named := {*words_in(secrets.hidden(" ".join(labels)))}:
        words |= named - {*OWN_HEADINGS, *words_in("\n".join([*code, own]))}
    words -= _WRITTEN_BY_ASSAY
    spelt = filter(str.isalpha, words & _written(own)[0])
    return {"words": sorted(words), "spelt": sorted(spelt), "code": code}


def bounds_in(queries: Iterable[str]) -> str:
    """The constants of a call's checks, each once. The rest of their SQL is Assay's."""
    return " ".join({token.text: None for sql in queries for token in tokens(sql) if _is_constant(token)})


def _is_constant(token: Token) -> bool:
    return token.is_string or token.text[0].isdigit()


def _not_in(cell: str, sql: str) -> set[str]:
    """Its words that the cell lacks. A constant counts too if it stands there more often than in its code."""
    written, in_code = _written(cell)
    constants = " ".join(t.text for t in tokens(sql) if _is_constant(t) or t.word in ("true", "false"))
    names = {*words_in(" ".join(token.text for token in tokens(sql)))}
    return {*words_in(sql)} - written | names - in_code.keys() | {*(Counter(words_in(constants)) - in_code)}


@lru_cache(maxsize=16)
def _written(cell: str) -> tuple[set[str], Counter[str]]:
    """All its words, and those outside its comments."""
    return {*words_in(cell)}, Counter(words_in(_COMMENT.sub("", cell)))


@lru_cache(maxsize=1024)
def _lines(source: str) -> list[tuple[ast.stmt | str, set[str]]]:
    """Each statement of a cell, with the variables that it may change."""
    if Cell(source).sql is not None:
        name, _ = assignment(source.lstrip().removeprefix("%%sql"))
        return [(source, {name})] if name else []
    tree = python_of(source)
    lines = (line for line in (tree.body if tree else ()) if not _is_step(line))
    return [(line, {name for node in ast.walk(line) for name in _set_by(node)}) for line in lines]


def _is_step(node: ast.AST) -> bool:
    match node:
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), step))):
            return name in LAYERS and step in _STEPS
    return False


def _text(line: ast.stmt | str) -> str:
    return line if isinstance(line, str) else ast.unparse(line)


def _set_by(node: ast.AST) -> Iterator[str]:
    """Also what it ties to them, or hands to a function. A function's calls go by its name with brackets."""
    match node:
        case ast.Name(name, ast.Store()):
            yield name
        case ast.FunctionDef(name) | ast.ClassDef(name):
            yield from (name, f"{name}()")
        case ast.alias(module, alias):
            yield alias or module.partition(".")[0]
    yield from changed_by(node)
    parts = [*parts_changed_by(node), *(value for _, value in bindings_in(node))]
    if isinstance(node, ast.Call) and not hasattr(builtins, called(node)):
        parts += [*node.args, *(keyword.value for keyword in node.keywords)]
        yield from [f"{node.func.id}()"] if isinstance(node.func, ast.Name) else []
    yield from (name for part in parts for name in held_by(part) if name not in LAYERS)


def changed_by(node: ast.AST) -> Iterator[str]:
    """As `rows` is by `rows.append(x)` or `rows[0] = x`."""
    match node:
        case ast.Expr(ast.Call(ast.Attribute(owner), [_, *_])) if not _is_step(node):
            pass
        case ast.Subscript(owner, _, ast.Store()) | ast.Attribute(owner, _, ast.Store()):
            pass
        case _:
            return
    while isinstance(owner, ast.Subscript | ast.Attribute):
        owner = owner.value
    if isinstance(owner, ast.Name):
        yield owner.id


def parts_changed_by(node: ast.AST) -> Iterator[ast.expr]:
    """The expressions whose objects it may change in place, as far as Python and the libraries go."""
    match node:
        case ast.Expr(ast.Call(ast.Attribute(owner), given, keywords)) if given or keywords:
            yield owner
        case (
            ast.Subscript(owner, _, ast.Store()) | ast.Attribute(owner, _, ast.Store()) | ast.AugAssign(owner)
        ):
            yield owner
        case ast.Call(_, [owner, *_]) if called(node) in ("setattr", "copyto", "put", "heappush", "insort"):
            yield owner
        case ast.Call(ast.Attribute(owner, name)) if "".join(name.partition("_")[:2]) in _CHANGING:
            yield from [owner] if name not in ("set_index", "set_axis") else []
        case ast.keyword(name, owner) if name in _FILLED:
            yield owner


def bindings_in(node: ast.AST) -> Iterator[tuple[set[str], ast.expr]]:
    """The variables that it lets hold a value, or a part of one, with that value."""
    targets: Sequence[ast.expr]
    match node:
        case ast.Assign(targets, value):
            values = [value]
        case (
            ast.AnnAssign(target, _, ast.expr() as value)
            | ast.NamedExpr(target, value)
            | ast.For(target, value)
            | ast.comprehension(target, value)
            | ast.withitem(value, ast.expr() as target)
        ):
            targets, values = [target], [value]
        case ast.Call(
            ast.Attribute(target, "append" | "extend" | "insert" | "update" | "setdefault"), values
        ):
            targets = [target]
        case _:
            return
    for value in values:
        yield {name for target in targets for name in held_by(target)}, value


def held_by(node: ast.AST) -> Iterator[str]:
    """The variables whose objects an expression may be, hold or be a part of."""
    parts: Sequence[ast.AST] = ()
    match node:
        case ast.Name(name):
            yield name
        case ast.Attribute(part) | ast.Subscript(part) | ast.Starred(part) | ast.NamedExpr(_, part):
            parts = [part]
        case ast.List(parts) | ast.Tuple(parts) | ast.Dict(_, parts) | ast.BoolOp(_, parts):
            pass
        case ast.IfExp(_, first, second):
            parts = [first, second]
        case ast.ListComp(part) | ast.DictComp(_, part):
            parts = [part]
        case ast.Call(_, given, keywords) if called(node) in _HANDING_ON:
            parts = [*given, *(keyword.value for keyword in keywords)]
        case ast.Call(ast.Attribute(part, name)) if name in _HANDING_OUT:
            parts = [part]
    for each in parts:
        yield from held_by(each)
