"""A stand-in for the layers, on which a notebook's code runs in memory and meets the given rows."""

import ast
import inspect
import traceback
from collections import ChainMap
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Any, Self
from unittest.mock import patch

import duckdb

from assay.checks.catalog import is_frame
from assay.core import database
from assay.core.errors import AssayError, nearest
from assay.core.sql_text import literal, quote
from assay.layer import bronze_load
from assay.layer.cleansing import staged_views
from assay.layer.history import snapshots
from assay.notebook import templating
from assay.notebook.cell_code import names_of
from assay.record import LAYERS
from assay.record.catalog import columns_in, columns_of, views_in
from assay.record.entries import CHANGES_ROWS
from assay.record.parsing import parse, split
from assay.sources.ordering import file_order
from assay.testing.needed_code import frames_in, needed_code
from assay.testing.sql_magic import Shell
from assay.testing.stand_in_files import StandInFiles, is_export

A_FILE = "given.csv"
Rows = Sequence[Mapping[str, Any]]


def table_name(table: str) -> str:
    return table.lower().removeprefix("temp.").replace(".main.", ".")


class InMemoryLayer:
    """What a notebook's cells get for each layer."""

    name = LAYERS[0]
    has_comparable_previous = False

    def __init__(self, con: database.Connection, given: Mapping[str, Rows], scratch: Path) -> None:
        self.db, self.given = con, {table_name(name): rows for name, rows in given.items()}
        self.con, self.files = WatchedConnection(self), StandInFiles(scratch)
        self.parameters: dict[str, Any] = {}
        self.names: dict[str, Any] = {}  # the variables of the notebook that runs
        self.made: set[str] = set()
        self.file_names: list[str] = []  # those of the given rows
        self.changing: set[str] = set()  # tables whose given rows are only their first
        self.merges = False  # whether this layer is kept, and has given rows to take in
        for layer in LAYERS:
            con.execute(f"ATTACH ':memory:' AS {layer}")
        for seed in (f"seeds.{name}".lower() for name in columns_in(con, "memory", "seeds")):
            self.made.add(seed)
            if seed in self.given:
                con.execute(f"DELETE FROM {quote(*seed.split('.', 1))}")
                self._insert(seed, quote(*seed.split(".", 1)))

    def run(self, notebook: Path, parameters: Mapping[str, Any]) -> None:
        kernel = {"get_ipython": lambda: Shell(notebook.name, self.con.sql), "display": self.check}
        self.names = names = {**kernel, **parameters}
        self.parameters |= parameters
        unset = dict(parameters)  # each takes the place of its default, and later cells may change it
        steps = needed_code(notebook)
        doors = patch.multiple("assay", open_layer=self.open_layer, connect=lambda *_, **__: self.con)
        try:
            with doors, self.files.in_python():
                for step in steps:
                    if isinstance(step, str):
                        self.execute(templating.render(step, names))
                        continue
                    exec(compile(ast.Module([step], []), notebook.name, "exec"), names)
                    names |= {name: unset.pop(name) for name in names_of(ast.unparse(step)).set & {*unset}}
                    self._note_made_by_relations()
        except duckdb.Error as error:
            raise AssayError(f"{notebook.name}: {error}") from None
        except AssayError:
            raise
        except Exception as error:
            error.add_note(
                f"All the models of {notebook.name} run, and a table that is not given may be empty."
            )
            raise

    def _note_made_by_relations(self) -> None:
        own = self.db.cursor()  # the connection may hold a result that the next line fetches
        for table in {table_name(f"{self.name}.{t}") for t in database.relations(own, self.name)} - self.made:
            self.made.add(table)
            if table in self.given:
                self._fill(table)

    def open_layer(
        self, name: str, out: object = None, *, keep: bool = False, **parameters: Any
    ) -> "InMemoryLayer":
        for temporary, kind in database.relations(self.db, "temp").items():  # each notebook has its own
            self.db.execute(f"DROP {kind} temp.{quote(temporary)}")
        self.name, self.merges = name, keep and not self.made.isdisjoint(self.given)
        self.parameters |= parameters
        database.set_variables(self.db, {"file_names": self.file_names, **parameters})
        return self

    def parameter(self, name: str) -> Any:
        return self.parameters.get(name)

    def check(self, *_: Any, **__: Any) -> None:
        """It is met only beside what is needed, as in a loop that makes and checks each table."""

    private = public = publish = check

    def load(self, table: str, columns: Sequence[str], layout: object, **options: Any) -> None:
        target, file = table_name(f"{self.name}.{table}"), bronze_load.file_column(columns, options)
        if file and target in self.given:
            self._name_files(target, file)
        names = filter(None, [*columns, file])
        self.execute(
            f"CREATE TABLE {quote(self.name, table)} ({', '.join(f'{quote(n)} VARCHAR' for n in names)})"
        )

    def _name_files(self, table: str, column: str) -> None:
        """Every row of a real bronze has a file."""
        rows = ({name.lower(): value for name, value in row.items()} for row in self.given[table])
        self.given[table] = [{column.lower(): A_FILE} | row for row in rows]
        self.file_names += file_order({name for row in self.given[table] if (name := row[column.lower()])})
        database.set_variables(self.db, {"file_names": self.file_names})

    def cleanse(self, table: str, key: Sequence[str] = (), **options: Any) -> None:
        view = views_in(self.db).get(f"temp.staged_{table}".lower(), "")
        staged_views.separate(self.db, lambda sql, **_: self.execute(sql), table, key, {}, view, **options)

    def store(self, table: str, view: str, **options: Any) -> None:
        self.execute(f"CREATE OR REPLACE TABLE {quote(self.name, table)} AS FROM {quote(*view.split('.'))}")

    def snapshot(self, table: str, source: str, *how: Any, **options: Any) -> None:
        """Its first versions, or those that follow the given ones."""
        homes = [source] if "." in source else [f"{home}.{source}" for home in (self.name, "temp")]
        name = next((home for home in homes if columns_of(self.db, home.lower())), source).lower()
        plan = snapshots.planned(self.db, self.name, table, name, *how, **options)
        self.execute(plan.first())
        if table_name(f"{self.name}.{table}") in self.changing.intersection(self.given):
            self.db.execute(plan.following(plan.table))

    def execute(self, sql: str, parameters: Any = None, **options: Any) -> None:
        writes = (statement for statement in split(sql) if parse(statement).kind != "query")
        for statement in filter(None, map(self.prepared, writes)):
            if is_export(statement):
                # It may be of what a test lacks, such as `previous`. A model that reads its file then fails.
                with suppress(duckdb.CatalogException, duckdb.BinderException):
                    self.db.execute(statement, parameters)
            else:
                parsed = parse(statement)
                self.db.execute(statement, parameters)
                if parsed.kind in ("create table", "create view", "alter", "rename", *CHANGES_ROWS):
                    target = table_name(".".join((*parsed.name[:-1], parsed.part or parsed.name[-1])))
                    if parsed.if_absent and self.merges:
                        self.changing.add(target)
                    in_place = parsed.kind in ("alter", *CHANGES_ROWS) or (
                        parsed.if_absent and target in self.made
                    )
                    self.made.add(target)
                    if target in self.given and not (in_place and target in self.changing):
                        self._fill(target)

    def prepared(self, sql: str) -> str | None:
        """With stand-ins for files, and with the DataFrames that DuckDB would find in a kernel."""
        if bare := frames_in(sql) - self.made:
            callers = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
            functions = takewhile(lambda frame: frame.f_code is not InMemoryLayer.run.__code__, callers)
            own = (
                frame.f_locals
                for frame in functions
                if not frame.f_globals.get("__name__", "").startswith("assay.")
            )
            variables = ChainMap(*own, self.names)
            for name in (name for name in bare if is_frame(variables.get(name))):
                self.db.register(name, variables[name])
        return self.files.redirected(sql)

    def _fill(self, target: str) -> None:
        layer, _, table = target.rpartition(".")
        ((table, kind),) = database.relations(self.db, layer or "temp", table).items()
        name = quote(layer or "temp", "main", table)
        if target in self.changing and kind == "table":
            self.db.execute(f"DELETE FROM {name}")  # ON CONFLICT needs the table's keys
        else:
            self.db.execute(f"CREATE OR REPLACE TABLE memory._shape AS FROM {name} LIMIT 0")
            self.db.execute(f"DROP {kind} {name}")
            self.db.execute(f"CREATE {'' if layer else 'TEMP '}TABLE {name} AS FROM memory._shape")
        self._insert(target, name)

    def _insert(self, target: str, name: str) -> None:
        known = self.db.sql(f"FROM {name}").columns
        for row in self.given[target]:
            for column in row:
                if column.lower() not in map(str.lower, known):
                    raise AssayError(f"{target} has no column {column!r}. {nearest(column, known)}")
            values = ", ".join(f"{literal(value)} AS {quote(column)}" for column, value in row.items())
            self.db.execute(
                f"INSERT INTO {name} " + (f"BY NAME SELECT {values}" if row else "DEFAULT VALUES")
            )


class WatchedConnection:
    """A layer's `con`, through which a table gets its given rows too."""

    def __init__(self, layer: InMemoryLayer) -> None:
        self._layer = layer

    def __getattr__(self, name: str) -> Any:
        return getattr(self._layer.db, name)

    def execute(self, query: str, parameters: Any = None) -> Any:
        if last := self._up_to_a_query(query):
            return self._layer.db.execute(last, parameters)
        self._layer.execute(query, parameters)
        return self

    def sql(self, query: str, **options: Any) -> Any:
        if last := self._up_to_a_query(query):
            return self._layer.db.sql(last, **options)
        return self._layer.execute(query, options.get("params"))

    query = sql

    def cursor(self) -> Self:
        return self

    __enter__ = cursor

    def close(self, *_: object) -> None:
        """The test still needs it."""

    __exit__ = close

    def _up_to_a_query(self, script: str) -> str | None:
        """If it ends in a query, run the statements before that one, and return it."""
        *before, last = split(script)
        if parse(last).kind != "query":
            return None
        for statement in before:
            self._layer.execute(statement)
        return self._layer.prepared(last)
