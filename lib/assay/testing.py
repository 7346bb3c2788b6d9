"""Unit tests for a model: a few rows in, the very SQL of the notebook's cells, and the rows that come out."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import duckdb

from assay.core import database
from assay.core.cells import code_cells
from assay.core.errors import AssayError, nearest
from assay.core.reusable_sql import load_reusable_sql
from assay.core.sql_text import literal, quote
from assay.core.workbook import Workbook
from assay.layer import bronze_load
from assay.layer.cleansing import staged_views
from assay.layer.history import snapshots
from assay.notebook import templating
from assay.notebook.cell_code import calls, names_of, python_of
from assay.record import LAYERS
from assay.record.catalog import columns_of
from assay.record.entries import CHANGES_ROWS
from assay.record.parsing import parse, split

Rows = Sequence[Mapping[str, Any]]


def run_model(
    workbook: str | Path,
    model: str,
    given: Mapping[str, Rows],
    *,
    columns: Sequence[str] | None = None,
    parameters: Mapping[str, Any] | None = None,
) -> list[dict[str, Any]]:
    """The rows of `model`, sorted, when the tables in `given` hold just those rows and no file has any.

    The models run in memory, in notebook order, so each given table has its real columns and types, and
    a column that a row leaves out is NULL. `model` and the keys of `given` are names as a cell writes them,
    such as `silver.orders` or a temporary view's. Checks, charts and downloads do not run.

    If `model` itself is given, those are the rows that its MERGE, INSERT, UPDATE, DELETE or snapshot starts
    from. So they are for a kept table, if a table of an earlier notebook is given too.
    """
    book = Workbook.find(str(workbook))
    with database.open_connection() as con:
        load_reusable_sql(con, book)
        bench = InMemoryLayer(con, given)
        bench.changing.add(_name(model))
        for path in book.notebooks:
            bench.run(path, parameters or {})
            if _name(model) in bench.made:
                break
        for name in (model, *given):
            if _name(name) not in bench.made:
                raise AssayError(f"No cell up to {path.name} makes {name}. {nearest(name, bench.made)}")
        chosen = ", ".join(map(quote, columns)) if columns else "*"
        found = con.execute(f"SELECT {chosen} FROM {quote(*model.split('.'))} ORDER BY ALL")
        names = [column[0] for column in found.description]
        return [dict(zip(names, row, strict=True)) for row in found.fetchall()]


def _name(table: str) -> str:
    return table.lower().removeprefix("temp.").replace(".main.", ".")


class InMemoryLayer:
    """What a notebook's cells get for each layer, and for the module `assay` that opens it."""

    def __init__(self, con: database.Connection, given: Mapping[str, Rows]) -> None:
        self.con, self.given = con, {_name(name): rows for name, rows in given.items()}
        self.made: set[str] = set()
        self.changing: set[str] = set()  # tables whose given rows are only their first
        self.merges = False  # whether this layer is kept, and has given rows to take in
        for layer in LAYERS:
            con.execute(f"ATTACH ':memory:' AS {layer}")

    def run(self, notebook: Path, parameters: Mapping[str, Any]) -> None:
        names: dict[str, Any] = {}
        for step in _needed(list(_steps(notebook))):
            names |= {"assay": self, **parameters}
            try:
                if isinstance(step, str):
                    self.execute(templating.render(step, names))
                else:
                    exec(compile(ast.Module([step], []), notebook.name, "exec"), names)
            except duckdb.Error as error:
                raise AssayError(f"{notebook.name}: {error}") from None

    def open_layer(
        self, name: str, out: object = None, *, keep: bool = False, **parameters: Any
    ) -> "InMemoryLayer":
        for temporary, kind in database.relations(self.con, "temp").items():  # each notebook has its own
            self.con.execute(f"DROP {kind} temp.{quote(temporary)}")
        self.name, self.merges = name, keep and not self.made.isdisjoint(self.given)
        database.set_variables(self.con, parameters)
        return self

    def load(self, table: str, columns: Sequence[str], layout: object, **options: Any) -> None:
        names = filter(None, [*columns, bronze_load.file_column(columns, options)])
        self.execute(
            f"CREATE TABLE {quote(self.name, table)} ({', '.join(f'{quote(n)} VARCHAR' for n in names)})"
        )

    def cleanse(self, table: str, key: Sequence[str] = (), **options: Any) -> None:
        staged_views.separate(self.con, lambda sql, **_: self.execute(sql), table, key, {}, **options)

    def store(self, table: str, view: str, **options: Any) -> None:
        self.execute(f"CREATE OR REPLACE TABLE {quote(self.name, table)} AS FROM {quote(*view.split('.'))}")

    def snapshot(self, table: str, source: str, *how: Any, **options: Any) -> None:
        """Its first versions, or those that follow the given ones."""
        homes = [source] if "." in source else [f"{home}.{source}" for home in (self.name, "temp")]
        name = next((home for home in homes if columns_of(self.con, home.lower())), source).lower()
        plan = snapshots.planned(self.con, self.name, table, name, *how, **options)
        self.execute(plan.first())
        if _name(f"{self.name}.{table}") in self.changing.intersection(self.given):
            self.con.execute(plan.following(plan.table))

    def execute(self, sql: str, parameters: Any = None, **options: Any) -> None:
        for statement in split(sql):
            if (parsed := parse(statement)).kind != "query":
                self.con.execute(statement, parameters)
                if parsed.kind in ("create table", "create view", "alter", "rename", *CHANGES_ROWS):
                    target = _name(".".join((*parsed.name[:-1], parsed.part or parsed.name[-1])))
                    if parsed.if_absent and self.merges:
                        self.changing.add(target)
                    in_place = parsed.kind in ("alter", *CHANGES_ROWS) or (
                        parsed.if_absent and target in self.made
                    )
                    self.made.add(target)
                    if target in self.given and not (in_place and target in self.changing):
                        self._fill(target)

    def _fill(self, target: str) -> None:
        layer, _, table = target.rpartition(".")
        name = quote(layer or "temp", "main", table)
        kinds = {key.lower(): kind for key, kind in database.relations(self.con, layer or "temp").items()}
        if target in self.changing and kinds[table].upper() == "TABLE":
            self.con.execute(f"DELETE FROM {name}")  # ON CONFLICT needs the table's keys
        else:
            self.con.execute(f"CREATE OR REPLACE TABLE memory._shape AS FROM {name} LIMIT 0")
            self.con.execute(f"DROP {kinds[table]} {name}")
            self.con.execute(f"CREATE {'' if layer else 'TEMP '}TABLE {name} AS FROM memory._shape")
        known = self.con.sql(f"FROM {name}").columns
        for row in self.given[target]:
            for column in row:
                if column.lower() not in map(str.lower, known):
                    raise AssayError(f"{target} has no column {column!r}. {nearest(column, known)}")
            values = ", ".join(f"{literal(value)} AS {quote(column)}" for column, value in row.items())
            self.con.execute(
                f"INSERT INTO {name} " + (f"BY NAME SELECT {values}" if row else "DEFAULT VALUES")
            )


def _steps(notebook: Path) -> Iterator[str | ast.stmt]:
    """The text of each `%%sql` cell, and each statement of the cells that are plain Python."""
    for cell in code_cells(notebook):
        if cell.sql is not None:
            yield cell.sql
        elif (tree := python_of(cell.source)) and not calls(ast.unparse(tree), "get_ipython"):
            yield from tree.body


def _needed(steps: list[str | ast.stmt]) -> list[str | ast.stmt]:
    """The SQL, the Python that writes to the layer, and the Python that sets a name which those use."""
    layers = {name for step in steps if _calls(step, {"assay"}, {"open_layer"}) for name in _set_by(step)}
    wanted: set[str] = set()
    kept: list[str | ast.stmt] = []
    for step in reversed(steps if layers else []):
        if isinstance(step, str):
            wanted |= templating.names_in(step)
        elif _set_by(step) & (wanted | layers) or _calls(
            step, layers, {"load", "cleanse", "store", "snapshot", "execute"}
        ):
            wanted |= {node.id for node in ast.walk(step) if isinstance(node, ast.Name)}
        else:
            continue
        kept.append(step)
    return kept[::-1]


def _calls(step: str | ast.stmt, owners: set[str], methods: set[str]) -> bool:
    return not isinstance(step, str) and any(
        isinstance(node, ast.Attribute) and node.attr in methods and getattr(node.value, "id", "") in owners
        for node in ast.walk(step)
    )


def _set_by(step: str | ast.stmt) -> frozenset[str]:
    is_plain = isinstance(
        step, ast.Import | ast.ImportFrom | ast.FunctionDef | ast.Assign | ast.AnnAssign | ast.AugAssign
    )
    return names_of(ast.unparse(step)).set if is_plain and not isinstance(step, str) else frozenset()
