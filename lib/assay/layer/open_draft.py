"""A draft on its connection: opening it, putting it in the published layer's place, and going on after."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb

from assay.core import database, secrets
from assay.core.errors import AssayError
from assay.core.files import state_of
from assay.core.options import Options
from assay.core.reusable_sql import load_reusable_sql
from assay.core.sql_text import literal
from assay.core.workbook import Workbook
from assay.layer import private_columns
from assay.layer.drafts import draft_start
from assay.layer.drafts.draft import Draft, folder_lock
from assay.layer.notebooks import Share, part_folder
from assay.layer.publishing import gate
from assay.layer.publishing.standing_checks import Call
from assay.layer.recorder import Recorder
from assay.layer.reuse import Reuse, worth_setting_aside
from assay.layer.session import macro_statements, state_of_inputs, take_in
from assay.layer.table_stats import DuckDBTableStats
from assay.record import LAYERS, Record, published_records
from assay.record.catalog import columns_in, macros_in
from assay.record.entries import Privacy
from assay.record.journal import say, tell
from assay.record.seals import is_intact
from assay.record.storage import attach_all, attach_published, layer_file
from assay.sources import ledger
from assay.sources.delivery import Delivery


class OpenDraft(Recorder):
    """`PublishingDraft` builds on it, and decides when the draft has earned that place."""

    def __init__(
        self,
        name: str,
        out: Path,
        workbook: Workbook,
        keep: bool,
        parameters: dict[str, Any],
        options: Options = Options(),  # noqa: B008 (frozen)
        share: Share = Share(),  # noqa: B008
    ) -> None:
        self.out, self.workbook, self.share = out, workbook, share
        self.keep, self.parameters = keep, parameters
        self.draft = Draft(out, name)
        super().__init__(name, self.draft.folder / "spill", options)
        self.notebook, self.stats = share.name, DuckDBTableStats(self.con, self.session.made)
        self.reusable_sql = workbook.reusable_sql()
        self.calls: list[Call] = []
        self.declarations: list[private_columns.PrivacyDeclaration] = []
        self._published_verdicts: list[tuple[str, ...]] = []
        self._merge_settings: dict[str, Any] | None = None
        self.record = Record(name, workbook.name, "")
        with self._own_work():
            self._open()
        if self.cells:
            self.cells.on_cell_end.append(self._cell_ended)

    def _open(self) -> None:
        con, name = self.con, self.name
        with folder_lock(self.out):
            inputs = self._inputs = attach_all(con, self.out, LAYERS[: LAYERS.index(name)])
            self.previous = attach_published(con, self.out, name, "previous")
            record = draft_start.new_record(
                name, self.workbook, self.out, inputs, self.previous, self.parameters
            )
            published = filter(None, [*inputs.values(), self.previous])
            altered = {each.build_id for each in published if not is_intact(self.out, each.layer)}
            file, reusable = layer_file(self.out, name), set[str]()
            if self.previous and self.previous.location == record.location and not altered:
                reusable = worth_setting_aside(file, self.previous, inputs, self.options)
            self.start = draft_start.start(
                con, self.draft, self.workbook, record, self.previous, self.share, self.keep, reusable
            )
        self.record = self.start.record
        self.bronze = inputs.get(LAYERS[0], self.record)  # the record that has the ledger
        self.record.private = self._declared()
        load_reusable_sql(con, self.workbook)
        self.session.state = state_of_inputs(con, self.workbook, inputs | {name: self.record}, name)
        if self.previous:
            take_in(self.session.state, con, self.previous, "previous")
        self.session.set_variables({"file_names": self.file_names, **self.parameters})
        self._begin_reuse(altered)
        self._initial = dict(self.session.state.fingerprints)
        shown = secrets.shown_parameters(self.parameters)
        self._note_trial(variables={key: literal(value) for key, value in shown.items()})
        self.record.seeds = columns_in(con, "memory", "seeds")
        self.record.macros = self._macros = macros_in(con, macro_statements(self.workbook))

    def _begin_reuse(self, altered: set[str]) -> None:
        """The record of a build that another program has written to no longer says what its tables hold."""

        def trusted(record: Record) -> Record:
            is_void = record.build_id in altered
            return replace(record, made={}, answers={}, build_id=uuid.uuid4().hex) if is_void else record

        reuse = self.session.reuse = Reuse(self.con, self.name, self.options.installed)
        for name, record in self._inputs.items():
            reuse.know(trusted(record), name)
        if self.previous:
            reuse.know(trusted(self.previous), "previous")
            reuse.published = trusted(self.previous) if self.options.reuse else None
        reuse.continue_from(trusted(self.start.base), is_part=bool(self.start.part))

    def _declared(self) -> Privacy:
        return private_columns.recorded(self.start.base.private if self.start.part else {}, self.declarations)

    def close(self) -> None:
        """Give up the draft, and free its memory and files."""
        if self.cells:
            self.cells.on_cell_end.remove(self._cell_ended)
        self.is_closed, self.calls = True, []
        self.con.close()
        self.draft.discard()

    def _make_room_for(self, error: duckdb.Error) -> bool:
        """Move the draft to DuckDB's newest format, if the error is that of a type which needs it."""
        kind, is_too_new, _ = str(error).partition(" are not supported in storage versions")
        if not is_too_new or self.session.state.at_begin:
            return False
        with self._out_of_the_layer():
            self.con.execute(
                f"DETACH {self.name};"
                f"ATTACH {literal(str(self.draft.file))} AS {self.name} (STORAGE_VERSION 'latest')"
            )
        columns = kind.rpartition(": ")[2]
        say(f"{columns} make {self.draft.file.name} need DuckDB 2.0. Cast them for older clients.")
        return True

    @contextmanager
    def _out_of_the_layer(self) -> Iterator[None]:
        """DuckDB cannot detach a database that is in `USE`. The notebook's cells need theirs back."""
        (path,) = database.one(self.con, "SELECT current_setting('search_path')")
        self.con.execute("USE memory")
        try:
            yield
        finally:
            try:
                self.con.execute(f"SET search_path = {literal(path)}")
            except duckdb.CatalogException:  # it was `previous`
                self.session.state.homes = ("memory",)

    def _cell_ended(self, is_success: bool) -> None:
        with suppress(duckdb.Error), self._own_work():  # what it did through `con` is this cell's
            pass
        if not is_success and not self.is_published:
            broken = self.attempt["sql"] if self.attempt else ""
            found = self.cells.fetched(broken) if self.cells and broken else None
            self.record.unfinished = {secrets.hidden(broken): found} if found else {}
            with suppress(OSError):  # a full disk has its own message
                tell(self.options.journal, {"draft": self.record, "attempt": self.attempt})

    @property
    def file_names(self) -> list[str]:
        """The names of the files whose rows bronze has, each table's from the earliest to the latest."""
        return ledger.file_names(self.bronze)

    @property
    def has_comparable_previous(self) -> bool:
        """Whether `previous` is attached, and is from the same source and parameters."""
        return bool(
            self.previous and not self.is_published and self.previous.settings == self.record.settings
        )

    @property
    def has_changed_kept_tables(self) -> bool:
        """What was changed in place cannot be made again by running a cell."""
        kept = {key: was for key, was in self._initial.items() if key.startswith(f"{self.name}.") and was}
        return self._is_live and not self.session.state.holds(kept)

    def changed_since_opened(self) -> str | None:
        delivery = Delivery.current(self.out)
        if self.name == LAYERS[0] and delivery and delivery.provenance() != self.record.source:
            return "Other files have been fetched since this draft was opened"
        own = self.record if self.is_published and not self.share.later else self.previous
        expected = {**self.record.inputs, self.name: own.build_id if own else None}
        now = {name: record.build_id for name, record in published_records(self.out, tuple(expected)).items()}
        if changed := [name for name, build_id in expected.items() if now.get(name) != build_id]:
            return f"Another run has published {' and '.join(changed)} since this draft was opened"
        if self.reusable_sql != self.workbook.reusable_sql():
            return "A macro or seed has changed"
        return draft_start.why_part_is_stale(
            self.out, self.workbook, self.share, self.record, own, self.start.part
        )

    def _require_unchanged_inputs(self) -> None:
        if changed := self.changed_since_opened():
            raise AssayError(f"{changed}. Run this notebook again from the top.")
        modules = self.cells.inputs.modules if self.cells and self._is_live else {}
        for file in (file for file, state in modules.items() if state_of(file) != state):
            raise AssayError(
                f"{Path(file).name} has changed since it was imported. Restart the kernel, and run all cells."
            )

    @property
    def _home(self) -> Path:
        """The folder in which `publish` puts the file."""
        return (
            part_folder(self.out, self.share.notebook)
            if self.share.later and self.share.notebook
            else self.out
        )

    def _swap(self) -> None:
        with folder_lock(self.out), self._out_of_the_layer():
            self._require_unchanged_inputs()
            try:
                self.con.execute(f"CHECKPOINT {self.name}; DETACH {self.name}")
            except duckdb.TransactionException:
                raise AssayError(
                    "A transaction is still open. Run COMMIT or ROLLBACK, then publish."
                ) from None
            try:
                self.con.execute("DETACH DATABASE IF EXISTS previous")
                if self.record.columns.keys() - self.record.rows.keys():  # it has views
                    gate.require_self_contained(self.draft.file, self.name)
                self.draft.publish(layer_file(self._home, self.name))
            except BaseException:  # such as a full disk, after which the notebook can go on
                database.attach(self.con, self.draft.file, self.name, read_only=False)
                attach_published(self.con, self.out, self.name, "previous")
                raise
            database.attach(self.con, layer_file(self._home, self.name), self.name)
        self.is_published, self.session.reuse.published = True, None

    def _reopen(self) -> None:
        """A cell that writes is run again after `publish`: go on in a copy of what was published."""
        with folder_lock(self.out), self._out_of_the_layer():
            self._require_unchanged_inputs()
            self.draft.copy(layer_file(self._home, self.name))
            self.con.execute(f"DETACH {self.name}")
            self.previous = attach_published(self.con, self.out, self.name, "previous")
            database.attach(self.con, self.draft.file, self.name, read_only=False)
        state = self.session.state
        if self.previous and not self.share.later:
            for key in [key for key in state.fingerprints if key.startswith("previous.")]:
                state.fingerprints[key] = None
            take_in(state, self.con, self.previous, "previous")
            homes = ("previous.", f"{self.name}.", f"comment {self.name}.") if self.keep else "previous."
            self._initial |= {
                key: value for key, value in state.fingerprints.items() if key.startswith(homes)
            }
            self.record.continues[:1] = [self.previous.build_id]
        self.record.build_id, self.is_published = uuid.uuid4().hex, False
