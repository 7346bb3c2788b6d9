"""A connection on which no statement goes unseen, by whichever door it came."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

import duckdb

from assay.core import database
from assay.core.database import Connection
from assay.core.files import digest
from assay.core.reusable_sql import macro_scripts
from assay.core.sql_text import literal, quote
from assay.core.workbook import Workbook
from assay.layer.made_tables import MadeTables
from assay.layer.reuse import Reuse
from assay.notebook.inputs import note_inputs
from assay.record import Record
from assay.record.catalog import columns_in, columns_of, sql_name, views_in
from assay.record.entries import Fingerprints, Types
from assay.record.fingerprints import SEARCH_PATH, Effect, State, is_relation
from assay.record.parsing import parse, split
from assay.record.query_uses import uses_of

MOST_ROWS_TO_COMPARE = 10_000_000
# Each cell has both run twice, and planning them would take longer than running them.
_PREPARE = """
PREPARE read_log AS SELECT message FROM duckdb_logs() WHERE type = 'QueryLog';
PREPARE clear_log AS FROM enable_logging('QueryLog', storage = 'memory', storage_buffer_size = 0)
UNION ALL FROM truncate_duckdb_logs()
"""
_READ_LOG = "EXECUTE read_log"
_REGISTERED = re.compile(
    r'^(CREATE (?:OR REPLACE )?TEMPORARY VIEW "(.*)" AS) SELECT 1$'
)  # `register` in the log


def macro_statements(workbook: Workbook) -> list[str]:
    return [sql for _, script in macro_scripts(workbook) for sql in split(script)]


def state_of_inputs(
    con: Connection, workbook: Workbook, records: Mapping[str, Record], layer: str | None
) -> State:
    """Of a connection with the macros, the seeds, and the layers attached under these names."""
    state = State(layer)
    files = {path.stem.lower(): path.read_bytes().hex() for path in workbook.sql.glob("seeds/*.csv")}
    for seed in map(str.lower, columns_in(con, "memory", "seeds")):
        state.fingerprints[f"seeds.{seed}"] = digest([seed, files.get(seed)])
    for sql in macro_statements(workbook):  # the file may hold any statement
        state.apply(effect := state.effect(sql))
        note_inputs(effect.reading)
    for name, record in records.items():
        take_in(state, con, record, name)
    return state


def take_in(state: State, con: Connection, record: Record, name: str) -> None:
    """Add a layer that is attached as `name`."""
    for key, fingerprint in record.fingerprints.items():
        state.fingerprints[key.replace(f"{record.layer}.", f"{name}.", 1)] = fingerprint
    for view, sql in views_in(con).items():
        if view.startswith(f"{name}."):
            state.definitions[view] = parse(sql).uses


class Session:
    """Assay's own statements come with their effect. DuckDB's query log shows all others afterwards."""

    def __init__(self, con: Connection) -> None:
        self.con, self.state, self._is_busy = con, State(), False
        self._log = con.cursor()  # a connection of its own, which disturbs no result
        self._log.execute(_PREPARE)
        self._clear_log()
        self.reuse, self.made = Reuse(con), MadeTables()
        self._contents: dict[object, str | None] = {}

    @contextmanager
    def own_work(self, on_foreign: Callable[[str, Effect], None]) -> Iterator[None]:
        """First hand over each statement that others have run since the last own work, for `apply`."""
        if self._is_busy:
            yield
            return
        self._is_busy = True
        try:
            for (sql,) in self._log.execute(_READ_LOG).fetchall():
                if sql != _READ_LOG:
                    on_foreign(*self._foreign(sql.strip().removesuffix(";")))
            yield
        finally:
            self._is_busy = False
            self._clear_log()

    def _clear_log(self) -> None:
        """And start it again, in case a statement has stopped it."""
        self._log.execute("EXECUTE clear_log").fetchall()

    def _foreign(self, sql: str) -> tuple[str, Effect]:
        """The log has neither its parameters nor whether it failed, and a cursor has names of its own."""
        if registered := _REGISTERED.match(sql):
            sql = registered.expand(r'\1 FROM "registered \2"')
            if real := views_in(self.con).get(f"temp.{registered[2]}".lower()):  # a relation may read files
                note_inputs(self.state.reading(parse(real).uses))
        effect = self.state.effect(sql, is_known=False)
        if effect.kind == "commit" and self.state.at_begin and self.state.layer:
            return sql, replace(self.state.effect(""), kind="commit")  # after an error, it rolled back
        if not effect.target or effect.target.startswith("temp.") or not self.state.layer:
            return sql, effect
        if bool(columns_of(self._log, effect.target)) == (effect.kind == "drop"):
            return sql, replace(effect, writes=self.state.effect("").writes | effect.writes)
        if effect.kind == "create view" and (real := views_in(self._log).get(effect.target)):
            return real, self.state.effect(real)  # a relation's is not in the log
        return sql, effect

    def effect(self, sql: str, parameters: object = None) -> Effect:
        effect = self.state.effect(sql, parameters)
        if effect.kind == "commit":
            try:
                self.con.execute("SELECT 1").fetchall()
            except duckdb.TransactionException:
                return self.state.effect("ROLLBACK")
        return effect

    def apply(self, sql: str, effect: Effect) -> None:
        self.state.apply(effect)
        self.reuse.note(effect)
        self.made.note(effect)
        note_inputs(effect.reading)
        if effect.kind == "set" and parse(sql).name[0] in SEARCH_PATH:
            path, database_name = database.one(
                self.con, "SELECT current_setting('search_path'), current_database()"
            )
            parts = (part.replace('"', "").lower().removesuffix(".main") for part in path.split(",") if part)
            homes = [database_name if part == "main" else part.rpartition(".")[2] for part in parts]
            self.state.homes = tuple(homes or [database_name])

    def columns_of(self, target: str) -> Types:
        if target not in self.made:
            return columns_of(self.con, target)
        return database.types_given(
            self.con, f"FROM {quote(target.partition('.')[0], 'main', self.made[target])}"
        )

    def fingerprints_of(self, query: str) -> Fingerprints:
        """Of all that it reads."""
        reading = self.state.reading(uses_of(query) or parse(query).uses)
        note_inputs(reading)
        return reading.for_comparing()

    def set_variables(self, values: Mapping[str, object]) -> None:
        database.set_variables(self.con, dict(values))
        self.state.fingerprints |= {f"variable {n.lower()}": digest(literal(v)) for n, v in values.items()}

    def by_content(self, table: str, fingerprint: str | None) -> str | None:
        """The fingerprint under which the table first had these very rows.

        So a MERGE that is run a second time, and changes nothing, outdates nothing.
        """
        name = sql_name(self.con, table)
        if (
            not is_relation(table)
            or database.one(self.con, f"SELECT count(*) FROM {name}")[0] > MOST_ROWS_TO_COMPARE
        ):
            return fingerprint
        content = database.one(
            self.con, f"SELECT count(*), sum(hash(_row)), any_value(typeof(_row)) FROM {name} AS _row"
        )
        return self._contents.setdefault((table, content), fingerprint)
