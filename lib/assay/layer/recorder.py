"""The writing half of a layer: running statements in its draft, and keeping their record."""

import time
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import duckdb

from assay.core import database
from assay.core.errors import AssayError
from assay.core.formatting import counted
from assay.core.options import Options
from assay.core.sql_text import tokens
from assay.layer.session import Session
from assay.notebook.cell_runs import CellStep, watcher
from assay.notebook.fetched import fetched_by_script
from assay.notebook.progress import measure, watched
from assay.record import QUARANTINE, Record
from assay.record.catalog import macros_in, sql_name
from assay.record.entries import CHANGES_ROWS, Fingerprints, Macro, Placed, Statement
from assay.record.fingerprints import Effect, is_relation
from assay.record.journal import Attempt, say
from assay.record.parsing import parse, split

T = TypeVar("T")
_VIEW_OF_A_FRAME = "temp.__"  # DuckDB makes these itself


class Recorder:
    """`OpenDraft` builds on it. Read through `con`; every write reaches the record, through `con` too."""

    record: Record
    _macros: list[Macro]  # as they are now
    notebook: str | None = None

    def __init__(self, name: str, spill: Path, options: Options) -> None:
        self.name, self.options = name, options
        self.draft_id = f"{name} {uuid.uuid4().hex}"
        self.con = database.open_connection(spill, options.memory_limit)
        measure(self.con, options.in_terminal)
        self.session, self.cells = Session(self.con), watcher()
        self.is_published = self.is_closed = False
        self._queried: set[str] = set()  # of the build before
        self.attempt: Attempt | None = None  # the statement that is running, or that broke

    def execute(self, sql: str, parameters: Any = None, *, quiet: bool = False) -> None:
        """Run SQL as a `%%sql` cell does."""
        with self._own_work():
            for statement in split(sql):
                self._run_given(statement, parameters, quiet=quiet)

    def _run_given(self, sql: str, parameters: Any, *, quiet: bool) -> None:
        """One statement of the user's own."""
        self._run(sql, parameters, quiet=quiet)

    @contextmanager
    def _own_work(self) -> Iterator[None]:
        if self.is_closed:
            raise AssayError(
                f"{self.name.capitalize()} has been opened again since. Use what that open_layer returned."
            )
        with self.session.own_work(self._note_foreign):
            yield

    def looking(self) -> AbstractContextManager[None]:
        """For a look through `con` that leaves nothing behind, and so needs no place in the record."""
        return self._own_work()

    def _note_foreign(self, sql: str, effect: Effect) -> None:
        if self.is_published and self._writes_to_the_layer(sql, effect):  # DuckDB has refused that
            say(
                f"{self.name.capitalize()} is published, so {self.name}.con only reads. To write, use"
                f" {self.name}.execute or %%sql, which open a new draft, or run the notebook from the top."
            )
        else:
            self._note(sql, effect, time.time(), is_foreign=True)

    def _reopen(self) -> None:
        raise NotImplementedError

    def _writes_to_the_layer(self, sql: str, effect: Effect) -> bool:
        if effect.kind in ("other", "set"):  # such as CREATE INDEX
            return any(token.name == self.name for token in tokens(sql)[2:]) and tokens(sql)[0].word in (
                "create",
                "drop",
            )
        return any(key.removeprefix("comment ").startswith(f"{self.name}.") for key in effect.writes)

    def _run(
        self,
        sql: str,
        parameters: Any = None,
        *,
        quiet: bool = True,
        generated: bool = False,
        instead: Callable[[], object] | None = None,
        part: str | None = None,
    ) -> None:
        """`instead` does what `sql` says, more cheaply. `part` names the quarantine's part that it writes."""
        if self.is_published and self._writes_to_the_layer(sql, self.session.state.effect(sql)):
            self._reopen()
        effect = self.session.effect(sql, parameters)
        if effect.kind != "set variable":
            self._require_variables(effect.reading.fingerprints)
        if part:
            effect = effect.on_part(f"{QUARANTINE}/{part.lower()}")
        self.attempt = {"sql": sql, "target": effect.target, "started": time.time()}
        reuse, key = self.session.reuse, next(filter(effect.writes.get, effect.writes), "")
        recipe = None if parameters else reuse.recipe_of(sql, effect)
        if is_reused := self._with_room(partial(reuse.take, key, recipe)):
            self._clear_result()
        else:
            reuse.make_way(effect)
            self._with_room(
                instead or partial(self._execute_watched, sql, effect.target or "query", parameters)
            )
        started, self.attempt = self.attempt["started"], None
        # The count of a table made IF NOT EXISTS says nothing of what it holds.
        is_made = (
            effect.kind == "create table"
            and effect.target.startswith(f"{self.name}.")
            and not parse(sql).if_absent
        )
        if is_made and not quiet and self._gave_a_count() and (count := self.con.fetchall()):
            print(f"{effect.target}: {counted(count[0][0], 'row')}")
        if effect.kind in CHANGES_ROWS and self._is_live and not part and self._gave_a_count():
            effect.writes[effect.target] = self.session.by_content(
                effect.target, effect.writes[effect.target]
            )
            self._clear_result()
        self._note(sql, effect, started, generated)
        if recipe:
            reuse.note_made(key, recipe, is_reused=is_reused)
        if is_made and is_reused and not quiet:
            self._show_size(effect.target)
            self._clear_result()

    def _require_variables(self, read: Fingerprints) -> None:
        """DuckDB gives NULL for a variable that is not set, and a filter on it then keeps no row."""
        unset = {
            key.removeprefix("variable ")
            for key, was in read.items()
            if key.startswith("variable ") and not was
        }
        for name, value in self.cells.namespace.items() if unset and self.cells else ():
            if name.lower() in unset and value is not None:
                raise AssayError(
                    f"getvariable('{name}') would be NULL, since SQL does not see Python's {name}."
                    f' Pass it on: open_layer("{self.name}", out, {name}={name}).'
                )

    def _show_size(self, table: str) -> None:
        (rows,) = database.one(self.con, f"SELECT count(*) FROM {sql_name(self.con, table)}")
        is_reused = table.lower() in self.session.reuse.reused
        print(f"{table}: {counted(rows, 'row')}{', reused from the last build' if is_reused else ''}")

    def _with_room(self, run: Callable[[], T]) -> T:
        try:
            return run()
        except duckdb.InvalidInputException as error:
            if not self._make_room_for(error):
                raise
            return run()

    def _execute_watched(self, sql: str, label: str, parameters: Any = None) -> database.Connection:
        with watched(self.con, label, self.options.in_terminal):
            return self.con.execute(sql, parameters)

    def _make_room_for(self, error: duckdb.Error) -> bool:
        raise NotImplementedError

    def _gave_a_count(self) -> bool:
        """As a write does, unless it returns rows of its own."""
        return [column[0] for column in self.con.description or ()] == ["Count"]

    def _clear_result(self) -> None:
        """A cell shows the connection's last result."""
        self.con.execute('SELECT true AS "Success" LIMIT 0')

    @property
    def _is_live(self) -> bool:
        """Whether cells are run by hand, as in JupyterLab."""
        return bool(self.cells and self.cells.runs)

    def _place(self) -> Placed:
        run = self.cells and self.cells.current
        return {
            "notebook": self.notebook,
            "cell": run.cell.number if run else None,
            "execution": run.execution if run else None,
        }

    def _note(
        self, sql: str, effect: Effect, started: float, generated: bool = False, *, is_foreign: bool = False
    ) -> None:
        """Take note of a statement that has run. A foreign one may have failed."""
        replaced = self.session.state.fingerprints.get(effect.target)
        self.session.apply(sql, effect)
        is_table = effect.kind == "create table" and effect.target.startswith((f"{self.name}.", "temp."))
        if is_table and not is_foreign and (generated or not parse(sql).if_absent):
            self.session.made.note_made(sql, effect.target)
        if self.cells:
            read = effect.reading
            self.cells.note(
                CellStep(self.draft_id, read.fingerprints, effect.writes), read.frames, read.functions
            )
            for query in self.cells.relations() if read.frames else ():
                self.session.fingerprints_of(query)  # for the files and the clock that it reads
        if effect.kind in ("set", "set variable"):  # it may change what later statements mean
            self._note_trial(setting=sql, **self._fetched(sql))
            self._clear_result()
        elif effect.kind == "query":
            old = ("previous.", f"{self.name}.") if self.record.is_kept else ("previous.",)
            self._queried.update(key for key in effect.reading.fingerprints if key.startswith(old))
        elif not effect.target.startswith(_VIEW_OF_A_FRAME):
            entry = self._entry(sql, effect, started, generated)
            more: Any = {} if generated else self._fetched(sql, entry["reads"], entry.get("columns", ()))
            more |= {"queried": sorted(self._queried)} if self._queried and not generated else {}
            self.record.statements.append(entry | more)
        if replaced not in (None, effect.writes.get(effect.target, replaced)):
            self._replaced(effect)

    def _fetched(self, sql: str, reads: Collection[str] = (), columns: Iterable[str] = ()) -> Any:
        """The field `fetched` of its entry, if Python has put anything into it."""
        found = (self.cells.fetched if self.cells else fetched_by_script)(sql, reads, columns)
        return {"fetched": found} if found else {}

    def _replaced(self, effect: Effect) -> None:
        """`clean_x` would follow an edited `staged_x` at once, while the quarantine would not."""
        clean = f"temp.clean_{effect.target.removeprefix('temp.staged_')}"
        if effect.target.startswith("temp.staged_") and self.session.state.definitions.get(clean):
            self._run(f"DROP VIEW {sql_name(self.con, clean)}", generated=True)

    def _entry(self, sql: str, effect: Effect, started: float, generated: bool) -> Statement:
        entry: Statement = {
            **self._place(),
            "sql": sql,
            "kind": effect.kind,
            "target": effect.target,
            "writes": [*filter(is_relation, effect.writes)],
            "reads": sorted(name.replace(_VIEW_OF_A_FRAME, "__", 1) for name in effect.reading.named),
            "empty_if": effect.empty_if,
            "generated": generated,
            "started": round(started, 3),
            "seconds": round(max(0, time.time() - started), 3),
        }
        if effect.kind in ("create macro", "drop macro"):
            entry["macros"] = self._macros = macros_in(self.con, [sql], self._macros)
        elif effect.kind in ("create table", "create view", "alter", "rename"):
            entry["columns"] = self.session.columns_of(effect.target)
        else:
            return entry
        self._clear_result()
        return entry

    def _note_trial(self, **what: Any) -> None:
        """Record a step that writes no table, with its place among the statements."""
        self.record.trials.append({"after": len(self.record.statements), **self._place(), **what})  # type: ignore[typeddict-item]
