"""Taking tables and counts from the published build, where making them again would give the same.

A **recipe** is a digest of a statement's fingerprint, the installed code, and the stamps of the tables that
it reads. A **stamp** is new whenever a table's rows are really computed. So all that descends from such a
table is computed too, and agrees with it even where SQL leaves a tie open.
"""

import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import duckdb

from assay.core import database
from assay.core.database import Connection
from assay.core.files import digest
from assay.core.formatting import counted
from assay.core.options import Options
from assay.core.sql_text import literal, quote
from assay.layer import set_aside
from assay.record import QUARANTINE, Record
from assay.record.entries import Answer, Fingerprints, Made
from assay.record.fingerprints import Effect, fingerprint_in, is_relation
from assay.record.parsing import parse

LARGE_FILE = 32_000_000  # bytes; from here on, copying the file is quicker than copying its tables
FEW_ROWS = 1000  # up to here, a table's room is not worth a checkpoint
MOST_ROWS_OF_A_STEP = 1_000_000  # a larger temporary table is not worth its room in the layer's file


def worth_setting_aside(
    file: Path, published: Record, inputs: Mapping[str, Record], options: Options
) -> set[str]:
    """The tables for whose sake the draft should begin as a copy of the published `file`."""
    is_any_input_as_it_was = not inputs or any(
        record.build_id == published.inputs.get(layer) or record.reused for layer, record in inputs.items()
    )
    if not options.reuse or file.stat().st_size < LARGE_FILE or not is_any_input_as_it_was:
        return set()
    reusable = {key for key, made in published.made.items() if made["recipe"]}
    return {table for table in map(str.lower, published.rows) if f"{published.layer}.{table}" in reusable}


class Reuse:
    """Of one draft. It is off in JupyterLab, where nothing says what code is installed."""

    def __init__(self, con: Connection, layer: str = "", installed: str | None = None) -> None:
        self.con, self.layer = con, layer
        self.installed = installed and digest(
            [installed, database.one(con, "SELECT current_setting('TimeZone')")]
        )
        self.stamps: Fingerprints = {}
        self.made: dict[str, Made] = {}
        self.answers: dict[str, Answer] = {}
        self.published: Record | None = None  # the build to take from, attached as `previous`
        self.reused: set[str] = set()
        self.counts = Counter[str]()
        self._unsaved: set[str] = set()
        # Each look into the catalog takes longer with every table, and most drafts have nothing set aside.
        self._has_set_aside = bool(layer and set_aside.waiting(con, layer))

    def know(self, record: Record, name: str) -> None:
        """Learn the stamps of a layer that is attached as `name`."""
        for key in record.fingerprints:
            if key in record.made or not record.made:  # a view has none
                stamp = record.made[key]["stamp"] if record.made else record.build_id
                self.stamps[key.replace(f"{record.layer}.", f"{name}.", 1)] = stamp

    def continue_from(self, base: Record, *, is_part: bool) -> None:
        """The draft has the tables of `base`. An earlier notebook hands on its temporary ones too."""
        self.know(base, self.layer)
        self.made = {key: made for key, made in base.made.items() if is_part or not key.startswith("temp.")}
        self.answers, self.reused = (dict(base.answers), set(base.reused)) if is_part else ({}, set())

    def recipe(self, what: object, read: Iterable[str] = ()) -> str:
        return digest(
            [
                self.installed,
                what,
                {key: fingerprint_in(self.stamps, key) for key in read if key[:5] != "file "},
            ]
        )

    def recipe_of(self, sql: str, effect: Effect) -> str | None:
        """Of a statement that makes a table, or one source's part of the quarantine, from a query alone."""
        keys = [key for key, fingerprint in effect.writes.items() if fingerprint]
        is_whole = effect.kind == "create table" and bool(parse(sql).query)
        is_part = effect.kind == "insert" and effect.target not in keys
        is_ours = effect.target.startswith((f"{self.layer}.", "temp."))
        if self.installed and len(keys) == 1 and is_ours and (is_whole or is_part):
            return self.recipe(effect.writes[keys[0]], effect.reading.fingerprints)
        return None

    def take(self, key: str, recipe: str | None) -> bool:
        """Put the published rows in the place of `key`, if they were made by this recipe."""
        made = self.published.made.get(key) if self.published else None
        if not self.published or not made or made["recipe"] != recipe:
            return False
        home, _, name = key.partition(".")
        if key.startswith(f"{QUARANTINE}/"):
            source = self._quarantined_sources.get(key.partition("/")[2])
            self.con.execute(
                f"INSERT INTO {QUARANTINE} FROM previous.quarantine WHERE source = {literal(source)}"
            )
        elif home == "temp":
            name = self._published_steps[key]
            step = quote("previous", "_assay", f"temp.{name}")
            self.con.execute(f"CREATE OR REPLACE TEMP TABLE {quote(name)} AS FROM {step}")
        elif self._has_set_aside and (table := set_aside.waiting(self.con, self.layer).get(name)):
            set_aside.bring_back(self.con, self.layer, table)
        else:
            (table,) = [table for table in self.published.rows if table.lower() == name]
            self.con.execute(
                f"CREATE OR REPLACE TABLE {quote(home, table)} AS FROM {quote('previous', table)}"
            )
        return True

    @cached_property
    def _quarantined_sources(self) -> dict[str, str]:
        """Those with rows in the published quarantine, by their names in lower case."""
        sources = self.con.execute("SELECT DISTINCT source FROM previous.quarantine").fetchall()
        return {str(source).lower(): source for (source,) in sources}

    @cached_property
    def _published_steps(self) -> dict[str, str]:
        """The name of each temporary table that the published build has kept, by its key."""
        return {step.lower(): step.removeprefix("temp.") for step in _steps(self.con, "previous")}

    def make_way(self, effect: Effect) -> None:
        """Before rows are computed: free the room of those that they replace."""
        home, _, name = effect.target.partition(".")
        # A statement that reads the catalog must not see the waiting tables.
        if not effect.reading.is_known and effect.target:
            set_aside.discard(self.con, self.layer)
        elif home == self.layer and effect.kind == "create table":
            self.free(name)

    def free(self, table: str) -> None:
        if not (self._has_set_aside and set_aside.discard(self.con, self.layer, table.lower())):
            return
        had = self.published.rows.items() if self.published else ()
        if not any(name.lower() == table.lower() and rows < FEW_ROWS for name, rows in had):
            with suppress(duckdb.TransactionException):
                self.con.execute(f"CHECKPOINT {self.layer}")

    def note(self, effect: Effect) -> None:
        """Of every statement: what it has written is new."""
        for key, fingerprint in effect.writes.items():
            if is_relation(key.partition("/")[0]):
                self.stamps[key] = (
                    uuid.uuid4().hex if fingerprint and not effect.definitions.get(key) else None
                )
                self.made.pop(key, None)
                self.reused.discard(key)

    def note_made(self, key: str, recipe: str, *, is_reused: bool, stamp: str | None = None) -> None:
        """After `note`, of a statement whose result a later build may take."""
        if is_reused and self.published:
            stamp = self.published.made[key]["stamp"]
            self.reused.add(key)
        self.stamps[key] = stamp = stamp or uuid.uuid4().hex
        self.made[key] = {"recipe": recipe, "stamp": stamp}
        self._unsaved.add(key)

    def answer(self, query: str, read: Fingerprints, ask: Callable[[], Answer], checks: int = 0) -> Answer:
        """The rows of a counting query, which counts for so many checks."""
        if not self.installed:
            return ask()
        recipe = self.recipe([query, read], read)
        known = self.published.answers.get(recipe) if self.published else None
        self.counts["check"] += checks if known is not None and recipe not in self.answers else 0
        self.answers[recipe] = ask() if known is None else known
        return self.answers[recipe]

    def save(self) -> dict[str, Made]:
        """Copy the temporary tables into the draft, and return how all that it has was made."""
        self.con.execute(f"CREATE SCHEMA IF NOT EXISTS {quote(self.layer, '_assay')}")
        for step in _steps(self.con, self.layer):
            if step.lower() not in self.made or step.lower() in self._unsaved:
                self.con.execute(f"DROP TABLE {quote(self.layer, '_assay', step)}")
        names = {f"temp.{name}".lower(): name for name in database.relations(self.con, "temp")}
        for key in [key for key in self._unsaved if key.startswith("temp.") and key in self.made]:
            if key not in names or not self._save_step(names[key]):
                del self.made[key]
        self._unsaved.clear()
        own = {key: stamp for key, stamp in self.stamps.items() if stamp and key.startswith(f"{self.layer}.")}
        return {key: Made(recipe="", stamp=stamp) for key, stamp in own.items()} | self.made

    def _save_step(self, name: str) -> bool:
        table = quote("temp", name)
        if database.one(self.con, f"SELECT count(*) FROM {table}")[0] > MOST_ROWS_OF_A_STEP:
            return False
        try:
            self.con.execute(f"CREATE TABLE {quote(self.layer, '_assay', f'temp.{name}')} AS FROM {table}")
        except duckdb.InvalidInputException:  # it has a type that the file's format lacks
            return False
        return True

    def news(self, record: Record) -> str | None:
        tables = [table for table in record.rows if f"{self.layer}.{table}".lower() in self.reused]
        cleansings = sum(key.startswith(f"{QUARANTINE}/") for key in self.reused)
        numbers = {"table": len(tables), "cleansing": cleansings, "check": self.counts["check"]}
        parts = [counted(number, thing) for thing, number in numbers.items() if number]
        return f"Reused from the last build: {', '.join(parts)}." if parts else None


def _steps(con: Connection, attached: str) -> list[str]:
    sql = "SELECT table_name FROM duckdb_tables() WHERE schema_name = '_assay' AND table_name LIKE 'temp.%'"
    return [name for (name,) in con.execute(f"{sql} AND database_name = {literal(attached)}").fetchall()]
