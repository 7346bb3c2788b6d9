"""What a notebook's cell may show of the private columns, told from its code and that of the cells above."""

import ast
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import duckdb

from assay.core.cells import Cell
from assay.core.sql_text import quote
from assay.notebook.cell_code import called, python_of
from assay.privacy.queries import Queries
from assay.record import LAYERS
from assay.record.parsing import parse, split

_JINJA = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)
_UNKNOWN = "_from_jinja_"
_BEFORE_VALUE = re.compile(r"([=<>]|\b(limit|offset|like|in\s*\(|between(\s+\S+\s+and)?))\s*$", re.IGNORECASE)
_KEPT_AS = re.compile(r"\s*(\w+)\s*(=?)\s*<<")
_QUERY = re.compile(r"\s*\(*\s*(select|from|with|pivot|unpivot|summarize|create)\s", re.IGNORECASE)
# What these show is masked by what it is, so a query or a DataFrame that goes into them exposes nothing.
_SELF_MASKING = ("check", "cleanse", "store", "profile", "ydata_reports")


def _filled(jinja: re.Match[str]) -> str:
    """SQL in the place of Jinja. What it puts in may be any column's name, which lineage cannot follow."""
    if jinja[0].startswith("{%"):
        return ""
    is_value = re.search(r"\|\s*literal\s*}}", jinja[0]) or _BEFORE_VALUE.search(
        jinja.string[: jinja.start()]
    )
    return "NULL" if is_value else _UNKNOWN


@dataclass(frozen=True)
class Exposure:
    """`private` tells the private ones among a result's columns. With `is_loose`, Python has had private
    values in its hands, and lineage cannot say what it made of them.
    """

    private: Callable[[Sequence[str]], list[bool]] | None = None
    is_loose: bool = False


@dataclass
class Exposures:
    """Give it a notebook's code cells from the top."""

    queries: Queries
    variables: set[str] = field(default_factory=set)  # those that may hold private values

    def __post_init__(self) -> None:
        self.queries.frames = self.variables

    def of(self, cell: Cell) -> Exposure:
        if not self.queries.private:
            return Exposure()
        if cell.sql is None:
            tree = python_of(cell.source)
            lines = [*map(self._is_loose, tree.body)] if tree else []  # each one, for the variables it sets
            return Exposure(is_loose=any(lines))
        sql = f"{cell.source.lstrip().partition(chr(10))[0].removeprefix('%%sql')}\n{cell.sql}"
        if kept := _KEPT_AS.match(sql):
            sql = sql[kept.end() :]
        if (query := self._last_query(sql)) is None:
            is_loose = self._names_private(sql)
        else:
            is_loose = bool(kept and query and self.queries.gives_private(query))
        if kept and is_loose:
            self.variables.add(kept[1])
        if query is None:
            return Exposure(is_loose=is_loose)
        return Exposure(lambda names: self.queries.by_place(query, names)) if query else Exposure()

    def _last_query(self, sql: str) -> str | None:
        """Empty if the last statement shows no rows of a query. None if that cannot be told."""
        with suppress(duckdb.Error):
            statements = split(_JINJA.sub(_filled, sql))
            for statement in statements:
                self.queries.note(statement)
            if self._names_private(" ".join(_JINJA.findall(sql))):
                return None
            if any(_UNKNOWN in name for each in statements for name in self.queries.reads(each)):
                return None
            return statements[-1] if statements and parse(statements[-1]).kind == "query" else ""
        return None

    def _names_private(self, text: str) -> bool:
        """For SQL that cannot be parsed: whether it names a table or a variable with private values."""
        words = set(re.findall(r"\w+", text.lower()))
        tables = {table.partition(".")[2] for table in self.queries.private.why}
        is_open = bool(
            re.search(r"\b(from|join)\s+(\w+\.)?\{", text, re.IGNORECASE)
        )  # Python names the table
        return is_open or not words.isdisjoint(
            {*tables, *self.queries.views, *map(str.lower, self.variables)}
        )

    def _is_loose(self, line: ast.stmt) -> bool:
        if isinstance(line, ast.Expr) and called(line.value) in _SELF_MASKING:
            return False
        nodes = list(ast.walk(line))
        names = [node for node in nodes if isinstance(node, ast.Name)]
        stored = {name.id for name in names if isinstance(name.ctx, ast.Store)}
        stored |= {line.name} if isinstance(line, ast.FunctionDef | ast.ClassDef) else set()
        is_loose = any(map(self._asks_private, nodes)) or any(
            name.id in self.variables and isinstance(name.ctx, ast.Load) for name in names
        )
        if is_loose:
            self.variables |= stored
        elif isinstance(line, ast.Assign):
            self.variables -= stored
        is_text = isinstance(line, ast.Assign) and isinstance(line.value, ast.Constant | ast.JoinedStr)
        return is_loose and not is_text

    def _asks_private(self, node: ast.AST) -> bool:
        match node:
            case ast.Call(_, [ast.Constant("sqlplot" | "sqlcmd"), ast.Constant(str(options)), *_]):
                columns = {name for names in self.queries.private.why.values() for name in names}
                is_named = not columns.isdisjoint(re.findall(r"\w+", options.lower()))
                return self._names_private(options) and (
                    is_named or options.startswith(("profile", "explore"))
                )
            case ast.Call(_, [ast.Constant(str(name)), *_]) if called(node) in ("table", "view", "suggest"):
                return self.queries.touches(f"FROM {quote(*name.split('.'))}")
            case ast.Call(ast.Attribute(ast.Name(owner), "diff")) if owner in LAYERS:
                return any(table.startswith(f"{owner}.") for table in self.queries.private.why)
            case ast.JoinedStr([ast.Constant(str(start)), *_]) if _QUERY.match(start):
                return self._names_private(ast.unparse(node))
            case ast.Constant(str(sql)) if _QUERY.match(sql):
                if (query := self._last_query(sql)) is None:  # such as a part of an f-string
                    return self._names_private(sql)
                return bool(query) and self.queries.gives_private(query)
        return False
