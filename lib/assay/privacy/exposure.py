"""What a notebook's cell may show of the private columns, told from its code and that of the cells above.

Python is trusted only with what is known to hold no private value. A name from anywhere else, such as a
module of the user's, and SQL or a file that cannot be seen into, may hold any.
"""

import ast
import builtins
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from itertools import compress, pairwise
from types import CodeType

from assay.core.cells import Cell
from assay.core.reach import reach
from assay.core.sql_text import tokens
from assay.notebook.cell_code import assignment, called, globals_of, names_of, python_of
from assay.notebook.fetched import changed_by
from assay.notebook.templating import names_in
from assay.privacy.columns import names_in as names_in_tables
from assay.privacy.objects import Objects
from assay.privacy.queries import FETCHED, Queries
from assay.privacy.templates import UNKNOWN, either, possible_statements
from assay.record import LAYERS
from assay.record.parsing import parse

_BUILT_IN = {*dir(builtins), "display", "get_ipython"} - {"eval", "exec", "globals", "locals", "__import__"}
# These reach data only through the calls below.
_LIBRARIES = {
    *("assay", "IPython", "matplotlib", "numpy", "pandas", "scipy", "statsmodels", "sklearn"),
    *("seaborn", "plotly", "altair"),
    *sys.stdlib_module_names - {"importlib", "runpy", "subprocess", "sqlite3", "urllib", "http", "socket"},
}
_TAKE_SQL = ("sql", "execute", "query", "from_query")
_TAKE_NAME = ("table", "view", "suggest")
_READ = ("open", "popen", "read", "loadtxt", "genfromtxt", "ExcelFile", "system", "getoutput", "cypher")
# What these show is masked by what it is. What they return has the real values.
_SELF_MASKING = ("check", "cleanse", "store", "profile", "ydata_reports")


@dataclass(frozen=True)
class Exposure:
    """`private` tells the private ones among a result's columns. With `is_loose`, Python may have had private
    values in its hands, and lineage cannot say what it made of them. It may call them by its `aliases`.
    """

    private: Callable[[Sequence[str]], list[bool]] | None = None
    is_loose: bool = False
    aliases: frozenset[str] = frozenset()
    names_by_values: bool = False  # whether a private value may have become the name of a column
    reads_private: bool = False  # then an error of its SQL may quote any part of a value


@dataclass
class Exposures:
    """Give it a notebook's code cells from the top."""

    queries: Queries
    trusted: dict[str, bool] = field(default_factory=lambda: dict.fromkeys(_BUILT_IN, True))  # by variable
    objects: Objects = field(default_factory=Objects)
    texts: dict[str, str | None] = field(default_factory=dict)  # what variables hold, if that is written out
    has_unfetched: bool = False  # whether the last `execute` has left private rows on its connection
    aliases: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.queries.is_harmless = lambda table: any(
            is_trusted and name.lower() == table for name, is_trusted in self.trusted.items()
        )

    def of(self, cell: Cell) -> Exposure:
        if not self.queries.private:
            return Exposure()
        if cell.sql is None:
            tree = python_of(cell.source)
            lines = self._follow_all([*_steps(tree.body)] if tree else [])
            self.trusted["_"] = self.trusted.get("_", False) and not any(lines)
            # Whatever Python gets back, `cleanse`, a check or a count may read any column on the way.
            return Exposure(is_loose=any(lines), aliases=frozenset(self.aliases), reads_private=True)
        kept, sql = assignment(cell.source.lstrip().removeprefix("%%sql"))
        query = self._last_query(sql)
        self.aliases |= _aliases_in(sql) if query is None or self.queries.touches(query) else set()
        if kept:
            self.trusted[kept] = not self._gives_private(query)
        self.trusted["_"] = query is not None and not self.queries.touches(query)  # IPython's last result
        if query is None:
            return Exposure(is_loose=True, aliases=frozenset(self.aliases))
        return Exposure(
            partial(self.queries.by_place, query) if query else None,
            is_loose=not self._is_trusted(sql),
            names_by_values=bool(query) and self.queries.may_name_by_values(query),
            reads_private=any(self.queries.touches(each) for way in possible_statements(sql) for each in way),
        )

    def _last_query(self, sql: str | None) -> str | None:
        """Empty if the last statement shows no rows of a query. None if that cannot be told."""
        if sql is None:
            return None
        word = UNKNOWN if self._is_trusted(sql) else f"_{FETCHED}_"
        ways, views = possible_statements(sql, word), list[dict[str, str]]()
        for statements in ways:
            for statement in statements:
                self.queries.note(statement)
            views.append(dict(self.queries.views))
        if not ways and word != UNKNOWN:  # it may have put a private value into any of them
            self.queries.forget(*self.queries.views)
        for name in self.queries.views if ways else ():
            self.queries.views[name] = either(each[name] for each in views if name in each)
        if not ways or any(word in name for way in ways for each in way for name in self.queries.reads(each)):
            return None
        queries = [way[-1] for way in ways if way and parse(way[-1]).kind == "query"]
        return either(queries) if queries else ""

    def _is_trusted(self, sql: str) -> bool:
        return all(map(self.trusted.get, names_in(sql)))

    def _gives_private(self, query: str | None) -> bool:
        if not query or not self.queries.gives_private(query):
            return query is None
        known = {name for names in names_in_tables(self.queries.records).values() for name in names}
        names = sorted({token.name for token in tokens(query)} & known)  # a UNION renames without AS
        self.aliases.update(compress(names, self.queries.by_name(query, names)))
        return True

    def _follow_all(self, lines: list[ast.stmt]) -> list[bool]:
        """Which lines of a cell are loose. pyplot draws on whichever of the cell's figures is current."""
        verdicts, drawings, has_drawn = [], set[str](), False
        for line in lines:
            parts = [*reach([line], lambda part: (c for n in _used(part) for c in self.objects.code_of(n)))]
            verdicts.append(self._follow(line, parts))
            nodes = [node for part in parts for node in _walk(part)]
            drawings |= self.objects.drawings_in(nodes)
            has_drawn |= verdicts[-1] and self.objects.draws(nodes)
        self.trusted |= dict.fromkeys(self.objects.sharing(drawings if has_drawn else ()), False)
        return verdicts

    def _follow(self, line: ast.stmt, parts: list[ast.stmt]) -> bool:
        """Whether a line of Python is loose. If so, so is each variable that it sets or may have changed.

        Its `parts` are itself and the functions that it may call, which are judged as things are now.
        """
        nodes, stored = [node for part in parts for node in _walk(part)], names_of(ast.unparse(line)).set
        modules = dict(pair for node in nodes for pair in _imported(node))
        imported = {name: module.partition(".")[0] in _LIBRARIES for name, module in modules.items()}
        self.objects.modules = {n: m for n, m in self.objects.modules.items() if n not in stored} | modules
        used = {name for part in parts for name in _used(part)}
        asking = [self._part_asks_private(part, is_sure=part is line) for part in parts]
        is_loose = any(asking) or not all([*map(self.trusted.get, used), *imported.values()])
        shared = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
        text = self._text(line.value) if isinstance(line, ast.Assign) else None
        self.texts |= dict.fromkeys(stored | shared) | dict.fromkeys(_assigned(line), text)
        if isinstance(line, ast.Expr) and called(line.value) == "execute":
            self.has_unfetched = is_loose
        changed = {name for part in parts for name in self._changed_by(part, is_own=part is line)}
        is_replacing = not isinstance(
            line, ast.If | ast.Try | ast.For | ast.While | ast.Match | ast.AugAssign
        )
        sharing = self.objects.sharing(changed)
        self.objects.follow(line, stored if is_replacing else ())
        if is_loose:
            changing = (n for n in nodes if called(getattr(n, "value", n)) not in _TAKE_SQL + _TAKE_NAME)
            told = {name for node in changing for name in changed_by(node)} & used  # such as a connection
            changed = sharing | self.objects.sharing(changed) | told
            self.trusted |= dict.fromkeys(stored | shared | changed - self.objects.modules.keys(), False)
            self.aliases |= {name.lower() for node in nodes for name in self._named_by(node)}
        elif isinstance(line, ast.If | ast.Try):  # it may leave them as they were
            self.trusted = dict.fromkeys(stored, True) | self.trusted
        else:
            self.trusted |= dict.fromkeys(stored, True)
        self.trusted |= imported
        return is_loose

    def _changed_by(self, part: ast.stmt, *, is_own: bool) -> set[str]:
        """The variables whose objects it may change. A function's own variables are gone after its call."""
        known = {name for name, is_trusted in self.trusted.items() if is_trusted}
        changed = {name for node in _walk(part) for name in self.objects.changed_by(node, known)}
        return changed if is_own else changed & _used(part)

    def _part_asks_private(self, part: ast.stmt, *, is_sure: bool) -> bool:
        """A variable has no known text where it is bound anew, and a view that may be replaced is either."""
        nodes, texts, views = [*ast.walk(part)], self.texts, dict(self.queries.views)
        bound = {node.arg for node in nodes if isinstance(node, ast.arg)} | names_of(ast.unparse(part)).set
        bound |= {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        self.texts = texts | dict.fromkeys(bound - _assigned(part))
        asking = [self._asks_private(node) for node in _walk(part) if isinstance(node, ast.Call)]
        self.texts = texts
        if not is_sure or hasattr(part, "body"):
            self.queries.views |= {
                name: either([was, self.queries.views[name]]) for name, was in views.items()
            }
        return any(asking)

    def _text(self, node: ast.AST) -> str | None:
        """A string as far as it is written out, with Jinja for what an f-string puts in."""
        match node:
            case ast.Constant(str(text)):
                return text
            case ast.JoinedStr(parts):
                return "".join(self._text(part) or "" for part in parts)
            case ast.FormattedValue():
                return f"{{{{ [{', '.join(sorted(names_of(ast.unparse(node.value)).read))}] }}}}"
            case ast.Name(name):
                return self.texts.get(name)
        return None

    def _named_by(self, node: ast.AST) -> Iterator[str]:
        """The names that it may give to a column, in SQL or in a DataFrame."""
        parts: Sequence[ast.AST | None] = ()
        match node:
            case ast.keyword("columns" | "name", value) | ast.Assign([ast.Attribute(_, "columns")], value):
                parts = [value]
            case ast.keyword(str(name)) | ast.Attribute(_, name, ast.Store()):
                yield name
            case ast.Subscript(_, place, ast.Store()):
                parts = [place]
            case ast.Dict(keys):
                parts = keys
            case ast.Call(_, given) if called(node) in ("rename", "to_frame", "insert", "set_axis"):
                parts = given
        yield from _aliases_in(self._text(node) or "")
        yield from filter(None, (self._text(each) for part in parts if part for each in ast.walk(part)))

    def _asks_private(self, call: ast.Call) -> bool:
        name = called(call)
        texts = [*map(self._text, [*call.args, *(each.value for each in call.keywords)])] or [""]
        owner = getattr(getattr(call.func, "value", None), "id", None)
        if name in ("run_line_magic", "run_cell_magic"):
            return self._magic_asks_private(str(texts[0]), "\n".join(map(str, texts[1:])))
        if name in _TAKE_SQL or name.startswith("read_sql"):
            return self._gives_private(self._last_query(texts[0]))
        if name in _TAKE_NAME:
            table = next(filter(None, texts), None)
            return self._gives_private(self._last_query(table and f"FROM {table}"))
        if owner and name.startswith(("fetch", "df")):
            return self.has_unfetched
        is_diff = name == "diff" and owner in LAYERS
        return is_diff or name in (*_READ, *_SELF_MASKING) or name.startswith("read_")

    def _magic_asks_private(self, magic: str, text: str) -> bool:
        if magic == "sql":
            kept, sql = assignment(text)
            is_private = self._gives_private(self._last_query(sql))
            self.trusted |= {kept: not is_private and self.trusted.get(kept, True)} if kept else {}
            return is_private
        if magic in ("sqlplot", "sqlcmd") and (table := re.search(r"(?:--table|-t)\s+(\S+)", text)):
            columns = re.search(r"(?:--column|-c)\s+(.*?)(?=\s-|$)", text)
            chosen = ", ".join(columns[1].split()) if columns else "*"
            query = self._last_query(f"SELECT {chosen} FROM {table[1]}")
            is_listing = text.startswith("columns")
            return (
                bool(query and self.queries.may_name_by_values(query))
                if is_listing
                else self._gives_private(query)
            )
        return magic not in ("matplotlib", "config", "load_ext", "sqlcmd")


def _aliases_in(sql: str) -> set[str]:
    return {alias.name for word, alias in pairwise(tokens(sql)) if word.word == "as"}


def _walk(node: ast.AST) -> Iterator[ast.AST]:
    """In the order of the code, without counts and the calls that only show what is masked anyway."""
    if called(node) == "len":
        return
    if isinstance(node, ast.Expr):
        shown = node.value.value if isinstance(node.value, ast.Subscript) else node.value
        if isinstance(shown, ast.Call) and called(shown) in _SELF_MASKING:
            for check in shown.args[1:] if called(shown) == "check" else ():  # its name may have its bounds
                yield from _walk(check)
            return
    yield node
    for child in ast.iter_child_nodes(node):
        yield from _walk(child)


def _steps(lines: list[ast.stmt]) -> Iterator[ast.stmt]:
    """With the lines of each `with` as lines of their own, since they run once and in order."""
    for line in lines:
        if isinstance(line, ast.With):
            for item in line.items:
                step = ast.Assign([item.optional_vars or ast.Name("_with", ast.Store())], item.context_expr)
                yield ast.fix_missing_locations(step)
            yield from _steps(line.body)
        else:
            yield line


def _assigned(line: ast.stmt) -> set[str]:
    """The variables that get its whole value."""
    targets = line.targets if isinstance(line, ast.Assign) else ()
    return {target.id for target in targets if isinstance(target, ast.Name)}


def _used(line: ast.stmt) -> set[str]:
    """The variables that it looks up, now or when its functions are called."""
    named = {node.id for node in _walk(line) if isinstance(node, ast.Name)}
    return named & (names_of(ast.unparse(line)).read | _in_functions(line))


def _imported(node: ast.AST) -> Iterator[tuple[str, str]]:
    """Each name, with its module. A known library tells what its `*` stands for."""
    for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
        module = (node.module or "") if isinstance(node, ast.ImportFrom) else alias.name
        yield alias.asname or alias.name.partition(".")[0], module
        if alias.name == "*" and module.partition(".")[0] in _LIBRARIES:
            with suppress(ImportError):
                own = vars(import_module(module))
                yield from ((each, module) for each in own.get("__all__", own) if not each.startswith("_"))


def _in_functions(line: ast.stmt) -> set[str]:
    """The variables that its functions will look up."""
    try:
        code = compile(ast.Module([line], []), "cell", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    except SyntaxError:  # such as a `return` outside a function; then the cell has not run
        return set()
    functions = [part for part in code.co_consts if isinstance(part, CodeType) and part.co_name[0] != "<"]
    return {name for part in functions for name in globals_of(part) - {part.co_name}}
