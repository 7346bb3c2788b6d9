"""A layer under construction: open it, write to it, check it, publish it."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import duckdb

from assay.checks.model import Check
from assay.checks.recording import described
from assay.checks.results import Results
from assay.checks.run import evaluate, show_and_raise
from assay.core import database
from assay.core.errors import AssayError, nearest
from assay.core.files import timestamp, write_json
from assay.core.formatting import Table, counted
from assay.core.options import Options
from assay.core.reusable_sql import load_reusable_sql
from assay.core.sql_text import literal
from assay.core.workbook import Workbook
from assay.layer import chunked_write, cleansing, gate, incremental, missing_files, statements
from assay.layer.check_state import CheckState
from assay.layer.disk_space import require_room
from assay.layer.draft import Draft, folder_lock
from assay.layer.table_stats import TableStats
from assay.notebook.progress import watched
from assay.notebook.shell import execution, shell
from assay.record import (
    LAYERS,
    Record,
    attach_all,
    attach_published,
    columns_in,
    comments_in,
    describe_source,
    macros_in,
    published_records,
    require_same_workbook,
    staleness,
)
from assay.sources import Json, Layout, Parquet, Sheets, XmlRows, delimited, records, sheets, xmlrows
from assay.sources.delivery import Delivery

_open: dict[tuple[Path, str], "Layer"] = {}


def open_layer(name: str, out: str | Path | None = None, *, keep: bool = False, **parameters: Any) -> "Layer":
    """Start a draft of `bronze`, `silver` or `gold`, with the earlier layers attached read-only.

    The draft starts empty, or with `keep` as a copy of the published layer, which is attached as
    `previous`. `parameters` go into the record, and SQL reads them with `getvariable`.
    """
    if name not in LAYERS:
        raise AssayError(f"There is no layer {name!r}. {nearest(name, LAYERS)}")
    workbook = Workbook.here()
    folder = workbook.output(out)
    parameters = {**Options.current().parameters, **parameters}
    layer = _open.get((folder, name))
    if layer and not layer.is_published and (changed := layer.changed_since_opened()):
        print(f"{changed}, so this draft starts afresh.")
        layer = None
    if layer and not layer.is_published and layer.reusable_sql != workbook.reusable_sql():
        print("A macro or seed has changed, so this draft starts afresh.")
        layer = None
    if not layer or layer.is_published or (layer.keep, layer.parameters) != (keep, parameters):
        layer = _open[folder, name] = Layer(name, folder, workbook, keep, parameters)
    if ipython := shell():
        from assay.notebook import magic

        magic.bind(ipython, layer.con, layer.execute, lambda: len(layer.record.statements))
        print(describe_source(layer.record.source))
    return layer


class Layer:
    """Read through `con`; write through `execute` or `%%sql`, which keep the record."""

    def __init__(
        self, name: str, out: Path, workbook: Workbook, keep: bool, parameters: dict[str, Any]
    ) -> None:
        self.name, self.out, self.workbook, self.keep, self.parameters = name, out, workbook, keep, parameters
        self.is_published = self.is_generating = False
        self.carried = 0  # how many of the record's statements came with a kept layer
        self.rebuilt_after: str | None = None  # the published build whose rows were not kept
        require_same_workbook(published_records(out), workbook.name)
        self.draft = Draft(out, name)
        self.con = database.open_connection(self.draft.folder / "spill")
        if not keep:  # a new file has no deleted rows to clear, and repacking it would write it twice
            self.con.execute("SET max_vacuum_tasks = 0")
        self.check_state, self.stats = CheckState(), TableStats(self.con)
        self.unfinished: dict[str, Any] | None = None
        if (ipython := shell()) and Options.current().journal:
            ipython.events.register("post_run_cell", self._hand_over_if_failed)
        with folder_lock(out):
            inputs = attach_all(self.con, out, LAYERS[: LAYERS.index(name)])
            self.previous = attach_published(self.con, out, name, "previous")
            if keep and self.previous:
                self.draft.copy_published()
        self.record = self._new_record(inputs)
        if keep and self.previous:
            self._carry_over(self.previous)
        database.attach(self.con, self.draft.file, name, read_only=False)
        self.reusable_sql = workbook.reusable_sql()
        load_reusable_sql(self.con, workbook)
        delivered = [file["name"] for file in (self.record.source or {}).get("files", [])]
        database.set_variables(self.con, {"file_names": delivered, **parameters})
        self.note_trial(variables={name: literal(value) for name, value in parameters.items()})
        self.record.seeds, self.record.macros = columns_in(self.con, "memory", "seeds"), macros_in(self.con)

    def _hand_over_if_failed(self, cell: Any) -> None:
        """The runner tells of the models that a failure left unpublished."""
        if not cell.success and not self.is_published:
            draft = {"record": asdict(self.record), "unfinished": self.unfinished}
            with suppress(OSError):  # a full disk has its own message
                write_json(Path(f"{Options.current().journal}.draft"), draft)

    def _new_record(self, inputs: dict[str, Record]) -> Record:
        record = Record(self.name, self.workbook.name, uuid.uuid4().hex, is_kept=self.keep)
        if notebook := Options.current().notebook:
            record.notebook, record.code = notebook, self.workbook.digests(notebook)
        record.inputs = {name: earlier.build_id for name, earlier in inputs.items()}
        if self.name != LAYERS[0]:
            needed = LAYERS[LAYERS.index(self.name) - 1]
            if needed not in inputs:
                raise AssayError(
                    f"{self.name.capitalize()} is made from {needed}, which is not published yet."
                )
            if outdated := staleness(inputs):
                raise AssayError(f"{outdated[0]} Run its notebook before this one.")
            record.source, record.parameters = inputs[needed].source, dict(inputs[needed].parameters)
            record.starved = dict(inputs[needed].starved)
        elif delivery := Delivery.current(self.out):
            record.source, record.parameters = delivery.provenance(), dict(delivery.parameters)
            require_room(self.out, record.source["files"])
        # max_rejected decides whether a build passes, never what it holds.
        record.parameters |= {key: value for key, value in self.parameters.items() if key != "max_rejected"}
        return record

    def _carry_over(self, previous: Record) -> None:
        self.record.statements, self.record.loads = list(previous.statements), dict(previous.loads)
        self.carried = len(previous.statements)
        if (previous.inputs, previous.source) == (self.record.inputs, self.record.source):
            self.record.accounts = dict(previous.accounts)
            self.check_state.inherit(previous.checks)

    def execute(self, sql: str, parameters: Any = None, *, quiet: bool = False, meaning: str = "") -> None:
        """Run SQL as a `%%sql` cell does: recorded, and what it writes needs checking again.

        If it is a shortcut that holds only for these rows, the record gets its `meaning` instead.
        """
        statements.execute(self, sql, parameters, quiet)
        if meaning:
            self.record.statements[-1]["sql"] = meaning

    def note_trial(self, **what: Any) -> None:
        """Record a step that writes no table, with its place among the statements."""
        if not self.is_published:
            self.record.trials.append(
                {"after": len(self.record.statements), "execution": execution(), **what}
            )

    @contextmanager
    def generating(self) -> Iterator[None]:
        """Mark the statements run meanwhile as a helper's, not the notebook's author's."""
        before, self.is_generating = self.is_generating, True
        try:
            yield
        finally:
            self.is_generating = before

    def load(
        self,
        table: str,
        columns: Sequence[str],
        layout: Layout | Json | Parquet | Sheets | XmlRows,
        **options: Any,
    ) -> None:
        """Read the delivered files of `table` into an all-text table. `layout` says what format they have."""
        with self.generating():
            if isinstance(layout, XmlRows):
                xmlrows.load(self, table, columns, layout, **options)
            elif isinstance(layout, Json | Parquet):
                records.load(self, table, columns, layout, **options)
            elif isinstance(layout, Sheets):
                sheets.load(self, table, columns, layout, **options)
            else:
                delimited.load(self, table, columns, layout, **options)
        self.record.loads[table] |= {
            "format": type(layout).__name__,
            "layout": asdict(layout),
            "options": options,
        }

    def cleanse(self, table: str, key: Sequence[str] = (), **options: Any) -> Table:
        """Split `staged_<table>` into `clean_<table>` and the quarantine. See `cleansing.separate`."""
        with self.generating():
            return cleansing.cleanse(self, table, key, **options)

    def store(self, table: str, view: str, *, by: str, weigh: str) -> None:
        """Store a view as a table, one range of the column `by` at a time. See `chunked_write.store`."""
        chunked_write.store(self, table, view, by, weigh)

    def merge_or_rebuild(self, **settings: Any) -> None:
        """Drop the kept tables if the model, the kind of source or a setting has changed since."""
        incremental.merge_or_rebuild(self, settings)

    def changes(self, **keys: str) -> Table:
        """The rows inserted, updated and deleted in each table, which is given with its key."""
        return incremental.changes(self, keys)

    def check(self, table: Any, *checks: Check, when: str | None = None) -> Results:
        """Run the checks on one of this layer's tables or views, show them, and raise if one failed.

        With `when`, which is SQL, they are left out unless it is true.
        """
        results = self.evaluate(table, checks)
        condition = when and f"SELECT ({when}\n) IS TRUE"
        self.note_trial(when=condition, **described(results))
        if condition and not database.one(self.con, condition)[0]:
            print(f"{results[0].table}: {counted(len(results), 'check')} left out by `when`.")
            return Results()
        self.check_state.add(results)
        results = missing_files.without_excused(self, results, say=True)
        return show_and_raise(results) if results else results

    def evaluate(self, table: Any, checks: Sequence[Check]) -> Results:
        comparable = self.previous is not None and self.previous.settings == self.record.settings
        with watched(self.con, "checks"):
            return evaluate(self.con, table, checks, layer=self.name, has_previous=comparable)

    def changed_since_opened(self) -> str | None:
        delivery = Delivery.current(self.out)
        if self.name == LAYERS[0] and delivery and delivery.provenance() != self.record.source:
            return "Other files have been fetched since this draft was opened"
        expected = {**self.record.inputs, self.name: self.previous.build_id if self.previous else None}
        now = {name: record.build_id for name, record in published_records(self.out, tuple(expected)).items()}
        changed = [name for name, build_id in expected.items() if now.get(name) != build_id]
        return (
            f"Another run has published {' and '.join(changed)} since this draft was opened"
            if changed
            else None
        )

    def publish(self, *, accept_changes: bool = False) -> None:
        """Put the draft in the published layer's place, if it has earned that. See `gate.inspect`."""
        if not self.is_published:
            self.record.checks = gate.inspect(self, accept_changes or Options.current().accept_changes)
            self.record.columns = columns_in(self.con, self.name)
            self.record.comments = comments_in(self.con, self.name)
            self.record.published_at = timestamp()
            self.record.save(self.con)
            with folder_lock(self.out):
                if changed := self.changed_since_opened():
                    raise AssayError(f"{changed}. Run this notebook again from the top.")
                self._swap()
        else:
            gate.require_no_failure(self)
        tables, checks = database.relations(self.con, self.name), self.record.checks
        warnings = sum(check["status"] != "pass" for check in checks)
        print(
            f"Published {self.name}: {counted(len(tables), 'table')},"
            f" {counted(len(checks), 'check')}, {counted(warnings, 'warning')}."
        )

    def _swap(self) -> None:
        try:
            self.con.execute(f"USE memory; CHECKPOINT {self.name}; DETACH {self.name}")
        except duckdb.TransactionException:
            raise AssayError("A transaction is still open. Run COMMIT or ROLLBACK, then publish.") from None
        try:
            gate.require_self_contained(self.draft.file, self.name)
            self.con.execute("DETACH DATABASE IF EXISTS previous")
            self.draft.publish()
        except BaseException:
            database.attach(self.con, self.draft.file, self.name, read_only=False)
            raise
        attach_published(self.con, self.out, self.name)
        self.is_published = True

    def reopen(self) -> None:
        """A cell that writes is run again after `publish`: go on in a copy of what was published."""
        self.previous = self.record
        with folder_lock(self.out):
            if changed := self.changed_since_opened():
                raise AssayError(f"{changed}. Run this notebook again from the top.")
            self.draft.copy_published()
            self.con.execute(f"USE memory; DETACH {self.name}")
            self.previous = attach_published(self.con, self.out, self.name, "previous")
        database.attach(self.con, self.draft.file, self.name, read_only=False)
        self.record.build_id, self.is_published = uuid.uuid4().hex, False
