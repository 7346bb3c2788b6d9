"""What Python has put into a statement, by Jinja or as a string, and the code that it came of.

Whether that is private can be told only later, when it is known which columns are.
"""

import ast
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache

from assay.core import secrets
from assay.core.cells import Cell
from assay.core.reach import reach
from assay.core.sql_text import tokens, words_in
from assay.notebook.cell_code import names_of, python_of
from assay.record.entries import Fetched

_ASKING = ("sql", ".execute", ".table(", ".view(", ".query(")
_WRITTEN_BY_ASSAY = {"secret", "null", "date", "timestamp", "timestamptz"}
# The words of the names that DuckDB and pandas give to columns.
OWN_HEADINGS = words_in("column name type null key default extra count star percentage approx unique index")
OWN_HEADINGS += words_in("min max avg mean median std sum size q25 q50 q75 25 50 75 top freq value variable")


def fetched(
    sql: str, cells: Sequence[str], frames: Collection[str] = (), columns: Iterable[str] = ()
) -> Fetched | None:
    """The last of `cells` ran the statement. It read these `frames`, which may have named its `columns`."""
    *above, own = cells
    if not frames and (sql in own or not _not_in(own, sql)):
        return None
    names = {*names_of(own).read, *frames}
    lines = [line for source in above for line in _lines(source)]

    def behind(name: str) -> set[str]:
        return {read for line, changes in lines if name in changes for read in names_of(_text(line)).read}

    needed = set(reach(names, behind))
    code = [_text(line) for line, changes in lines if changes & needed]
    code += [own if Cell(own).sql is None else "", ", ".join(sorted(names))]
    secrets.known.update(*map(secrets.in_code, code))
    words = _not_in(own, secrets.hidden(sql))
    # A DataFrame that has asked the database for nothing is named by a file's header, or by hand.
    has_asked = frames and any(call in line for line in code for call in _ASKING)
    labels = set(words_in(secrets.hidden(" ".join(columns if has_asked else ()))))
    labels -= {*OWN_HEADINGS, *words_in("\n".join([*code, own]))}
    return {"words": sorted((words | labels) - _WRITTEN_BY_ASSAY), "code": code}


def _not_in(cell: str, sql: str) -> set[str]:
    """Its words that the cell lacks. A constant counts too if it stands there more often than in the cell."""
    written = Counter(words_in(cell))
    constants = (
        t.text for t in tokens(sql) if t.is_string or t.text[0].isdigit() or t.word in ("true", "false")
    )
    return {*words_in(sql)} - written.keys() | {*(Counter(words_in(" ".join(constants))) - written)}


@lru_cache(maxsize=1024)
def _lines(source: str) -> list[tuple[ast.stmt | str, set[str]]]:
    """Each statement of a cell, with the variables that it may change."""
    if Cell(source).sql is not None:
        before, is_kept, _ = source.partition("<<")
        return [(source, {*before.replace("=", " ").split()[-1:]})] if is_kept else []
    tree = python_of(source)
    return [
        (line, {n for node in ast.walk(line) for n in _set_by(node)}) for line in (tree.body if tree else ())
    ]


def _text(line: ast.stmt | str) -> str:
    return line if isinstance(line, str) else ast.unparse(line)


def _set_by(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.Name(name, ast.Store()) | ast.FunctionDef(name) | ast.ClassDef(name):
            yield name
        case ast.alias(module, alias):
            yield alias or module.partition(".")[0]
    yield from changed_by(node)


def changed_by(node: ast.AST) -> Iterator[str]:
    """As `rows` is by `rows.append(x)` or `rows[0] = x`."""
    match node:
        case ast.Expr(ast.Call(ast.Attribute(owner), [_, *_])):
            pass
        case ast.Subscript(owner, _, ast.Store()) | ast.Attribute(owner, _, ast.Store()):
            pass
        case _:
            return
    while isinstance(owner, ast.Subscript | ast.Attribute):
        owner = owner.value
    if isinstance(owner, ast.Name):
        yield owner.id
