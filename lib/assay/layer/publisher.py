"""A draft from its opening to its publication, and the order in which the gate tries it."""

import uuid
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb

from assay.checks.recording import described
from assay.checks.results import Result, Results
from assay.checks.run import show_and_raise
from assay.core import database, secrets
from assay.core.cells import Cell, code_digest
from assay.core.errors import AssayError
from assay.core.files import state_of, timestamp
from assay.core.formatting import as_text, counted
from assay.core.options import Options
from assay.core.reusable_sql import load_reusable_sql
from assay.core.sql_text import literal
from assay.core.workbook import Workbook
from assay.layer import (
    accounting,
    cleansing,
    descriptions,
    failing_rows,
    gate,
    held_back,
    incremental,
    irreplaceable,
    keeping,
    missing_files,
    private_columns,
    set_aside,
    standing_checks,
    starting,
)
from assay.layer.draft import Draft, folder_lock
from assay.layer.notebooks import Share, part_folder
from assay.layer.recorder import Recorder
from assay.layer.reuse import Reuse, worth_setting_aside
from assay.layer.run_all import RunAll, removal
from assay.layer.session import state_of_inputs, take_in
from assay.layer.standing_checks import Call
from assay.layer.table_stats import TableStats
from assay.notebook.live_cells import live_cells
from assay.notebook.progress import watched
from assay.record import LAYERS, QUARANTINE, Record, published_records
from assay.record.catalog import columns_in, comments_in, macros_in
from assay.record.entries import CheckResult, Privacy
from assay.record.fingerprints import Effect, is_relation
from assay.record.journal import tell
from assay.record.run_summary import RunCheck
from assay.record.storage import attach_all, attach_published, layer_file, save_record
from assay.sources import forgetting, ledger
from assay.sources.delivery import Delivery


class Publisher(Recorder):
    """`Layer` builds on it, and adds what a notebook does in between."""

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
        self.notebook, self.stats = share.name, TableStats(self.con)
        self.reusable_sql = workbook.reusable_sql()
        self.calls: list[Call] = []
        self.declarations: list[private_columns.Declaration] = []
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
            record = starting.new_record(
                name, self.workbook, self.out, inputs, self.previous, self.parameters
            )
            file, reusable = layer_file(self.out, name), set[str]()
            if self.previous and self.previous.location == record.location:
                reusable = worth_setting_aside(file, self.previous, inputs, self.options)
            self.start = starting.start(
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
        self._begin_reuse()
        self._initial = dict(self.session.state.fingerprints)
        shown = secrets.shown_parameters(self.parameters)
        self._note_trial(variables={key: literal(value) for key, value in shown.items()})
        self.record.seeds, self.record.macros = columns_in(con, "memory", "seeds"), macros_in(con)

    def _begin_reuse(self) -> None:
        reuse = self.session.reuse = Reuse(self.con, self.name, self.options.installed)
        for name, record in self._inputs.items():
            reuse.know(record, name)
        if self.previous:
            reuse.know(self.previous, "previous")
            reuse.published = self.previous if self.options.reuse else None
        reuse.continue_from(self.start.base, is_part=bool(self.start.part))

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
        (path,) = database.one(self.con, "SELECT current_setting('search_path')")
        self.con.execute(
            f"USE memory; DETACH {self.name};"
            f"ATTACH {literal(str(self.draft.file))} AS {self.name} (STORAGE_VERSION 'latest');"
            f"SET search_path = {literal(path)}"
        )
        columns = kind.rpartition(": ")[2]
        self._say(f"{columns} make {self.draft.file.name} need DuckDB 2.0. Cast them for older clients.")
        return True

    def _tell_of_newer_types(self) -> None:
        """DuckDB refuses to store its other new types in the older format, but lets this one through."""
        for table, types in self.record.columns.items():
            for column in (column for column, type_ in types.items() if "TIMESTAMPTZ_NS" in type_):
                self._say(
                    f"{self.name}.{table}.{column} holds TIMESTAMPTZ_NS, so {self.draft.file.name} needs"
                    " DuckDB 2.0. Cast it to TIMESTAMPTZ, and 1.4 and 1.5 open the file too."
                )

    def _say(self, line: str) -> None:
        """In the cell, and in the terminal, which shows nothing else that a cell prints."""
        print(line := as_text(line, 400))
        tell(self.options.journal, {"note": line})

    def _cell_ended(self, is_success: bool) -> None:
        with suppress(duckdb.Error), self._own_work():  # what it did through `con` is this cell's
            pass
        if not is_success and not self.is_published:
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
    def _limit(self) -> accounting.Limit:
        share, options = self.parameters.get("max_rejected", accounting.MAX_REJECTED), self.options
        return accounting.Limit(share, options.defaults.get("max_rejected"), "max_rejected" in options.named)

    @property
    def _basis_prefix(self) -> str:
        return f"{self.notebook}/" if self.share.earlier else ""

    def _basis(self, record: Record | None) -> incremental.Basis:
        """This notebook's. A layer that was last reworked by hand has none, and is rebuilt."""
        basis = record.basis if record else {}
        return {
            key.rpartition("/")[2]: v
            for key, v in basis.items()
            if "".join(key.rpartition("/")[:2]) == self._basis_prefix
        }

    def _basis_now(self, was: incremental.Basis) -> tuple[incremental.Basis, list[str]]:
        cells = (
            [cell for part in live_cells(self.cells, self.share.notebook) for cell in part]
            if self.cells and self._is_live
            else None
        )
        texts = incremental.model_texts(self.workbook, self.name, self.share.notebook, cells)
        return incremental.basis_of(was, self.record.is_invented, self._merge_settings or {}, texts)

    def _run_call(self, call: Call) -> Results:
        with watched(self.con, "checks", self.options.in_terminal):
            standing_checks.run_call(self.session, call, self.has_comparable_previous)
        return call.results

    def _replaced(self, effect: Effect) -> None:
        super()._replaced(effect)
        if effect.target.startswith("temp.") and not effect.kind.endswith(
            ("insert", "update", "delete", "merge")
        ):
            for call in (
                call for call in self.calls if call.subject == effect.target and not call.results.failures
            ):
                call.is_settled |= not self._is_live or (
                    self.cells is not None and call.run is self.cells.current
                )

    def _show_and_raise(self, results: Results, options: Options | None = None) -> Results:
        if self.options.notebook and (results := results.under(options or self.options)).failures:
            failing_rows.save(self.con, self.out, results)
        return show_and_raise(results, options or self.options, self.name)

    def publish(self, *, accept_changes: bool = False) -> None:
        """Put the draft in the published layer's place, if it has earned that.

        Where a later notebook builds this layer too, leave the draft for that one.
        """
        with self._own_work():
            self._require_unchanged_inputs()
            calls, cells = self._as_run_all_would()
            set_aside.discard(self.con, self.name)
            checks = self._standing_results(calls)
            meanings = descriptions.of_layer(self.con, self.record, self._inputs, self.session.state)
            is_edited = self._declared() != self.record.private or meanings.wanted != meanings.now
            if self.is_published and (is_edited or [*map(_verdict, checks)] != self._published_verdicts):
                self._reopen()
            if not self.is_published:
                descriptions.write(self.con, self.name, meanings, self.session.state)
                self.record.descriptions = meanings.derived
                self._complete_record(checks, cells, accept_changes)
                self._make_way(accept_changes or self.options.accept_changes)
                self._swap()
                self._tell_of_files()
                self._tell_of_newer_types()
                if news := self.session.reuse.news(self.record):
                    self._say(news)
                self._published_verdicts = [*map(_verdict, checks)]
            checks = self.record.checks
            told = [RunCheck(**{"notebook": self.notebook, **check, "layer": self.name}) for check in checks]
            tell(self.options.journal, {"final": self.name, "checks": told})
            warnings = counted(sum(check["status"] != "pass" for check in checks), "warning")
            figures = (
                f"{counted(len(self.record.columns), 'table')}, {counted(len(checks), 'check')}, {warnings}"
            )
        if later := self.share.later:
            print(
                f"Left the draft of {self.name} for {later[0].stem}: {figures}."
                f" {later[-1].stem} publishes it."
            )
        else:
            print(f"Published {self.name}: {figures}.")

    def _tell_of_files(self) -> None:
        if self.name == LAYERS[0] and not self.share.later:
            forgetting.settle(self.out, self.record)
            for line in ledger.news(self.record, self.previous) if self.record.location != "sample" else ():
                self._say(line)

    def finish(self) -> None:
        """The notebook has ended. A later one may go on with the draft, but none may be left lying."""
        with self._own_work():
            own = [
                key for key in self.session.state.fingerprints if key.startswith((f"{self.name}.", "memory."))
            ]
            is_untouched = self.session.state.holds({key: self._initial.get(key) for key in own})
        if not self.is_published and self.share.later:
            self.publish()
        elif not self.is_published and (not is_untouched or self.share.earlier):
            raise AssayError(
                f"The notebook has ended with its draft of {self.name} unpublished."
                f" End it with {self.name}.publish()."
            )

    @property
    def has_changed_kept_tables(self) -> bool:
        """What was changed in place cannot be made again by running a cell."""
        kept = {key: was for key, was in self._initial.items() if key.startswith(f"{self.name}.") and was}
        return self._is_live and not self.session.state.holds(kept)

    def _as_run_all_would(self) -> tuple[list[Call], list[Cell] | None]:
        """Refuse a draft that Restart and Run All would not give. Return the standing checks and cells."""
        if not self.cells or not self._is_live:
            return self.calls, None
        above, below = live_cells(self.cells, self.share.notebook)
        replay = RunAll(self.cells, above, below, self.draft_id, self._initial)
        calls, actual = standing_checks.of_cells(self.calls, replay), self.session.state.fingerprints
        read = {
            key
            for call in calls
            if not call.is_settled
            for result in call.results
            for key in result.fingerprints
        }
        objection = replay.objection(actual, read)
        if (
            not objection
            and self._merge_settings is not None
            and self._basis_now(self._basis(self.record))[1]
        ):
            objection = (
                "The model has changed. Run the cell with merge_or_rebuild and all below it, then publish."
            )
        if objection:
            raise AssayError(
                f"{self.name.capitalize()} is not published:"
                f" Restart and Run All would not give this draft.\n{objection}"
            )
        self.declarations = private_columns.of_cells(self.declarations, replay.runs)
        for key in replay.ghosts(actual):
            self._remove(key)
        return calls, [*above, *below]

    def _remove(self, key: str) -> None:
        """Take away what a cell once made, and none makes now."""
        relation, _, part = key.partition("/")
        if relation == QUARANTINE and part:
            source = next((name for name in self.record.accounts if name.lower() == part), part)
            self._run(cleansing.emptying(source), generated=True, part=source)
            self.record.accounts.pop(source, None)
            if not self.record.accounts:
                self._run(f"DROP TABLE {QUARANTINE}", generated=True)
        elif sql := removal(self.con, key):
            self._run(sql, generated=True)
            if is_relation(key):
                print(f"Dropped {key.removeprefix('memory.')}, which no cell makes any more.")
        self.session.state.fingerprints[key] = None

    def _standing_results(self, calls: list[Call]) -> list[CheckResult]:
        """Of every standing check, on the rows as they are now. Raise if one fails or a table has none."""
        gate.require_tables(self.con, self.name)
        calls = [
            call
            for call in calls
            if call.is_settled
            or "." not in call.subject
            or self.stats.has(call.subject)
            or self.session.state.has(call.subject)
        ]
        for call in calls:
            if not call.is_settled and not (self.is_published and call.reads_previous):
                self._run_call(call)
        own = {call.subject for call in calls}
        stated = self.start.checks_that_stand(own, self.stats, self.notebook)
        inherited = standing_checks.inherited(
            self.session, self.start.base, stated, self.has_comparable_previous
        )
        homes = {result: self.notebook for call in calls if call.applies for result in call.results}
        homes |= {Result.of(check): check.get("notebook") for check in inherited}
        results = missing_files.without_excused(self.record, self.stats, homes)
        if failures := results.under(self.options).failures:
            self._show_and_raise(failures)
        checked = {*own, *(check["table"].lower() for check in inherited), *self.start.checked_elsewhere}
        left_empty = missing_files.left_empty(self.record, self.stats) if self.start.base.columns else {}
        gate.require_checked(self.name, self.stats.tables(self.name), {*checked, *left_empty})
        return [{**result.under(self.options).summary(), "notebook": homes[result]} for result in results]

    def _complete_record(
        self, checks: list[CheckResult], cells: list[Cell] | None, accept_changes: bool
    ) -> None:
        """Add what is known only at the end, and raise if the last checks fail."""
        record, tables, notebook = self.record, self.stats.tables(self.name), self.share.notebook
        record.starved = missing_files.left_empty(record, self.stats)
        record.rows = {
            table: self.stats.rows(self.name, table) for table, kind in tables.items() if kind == "table"
        }
        record.loads = {
            table: load for table, load in record.loads.items() if self.stats.has(f"{self.name}.{table}")
        }
        record.ledger = [entry for entry in record.ledger if entry["table"] in record.loads]
        record.snapshots = {
            t: key for t, key in record.snapshots.items() if self.stats.has(f"{self.name}.{t}")
        }
        if self.name == LAYERS[0] and self.previous:
            record.forgettings = self.previous.forgettings + bool(ledger.just_forgotten(record))
        record.notebook = self.options.notebook
        record.code = self.workbook.digests(notebook.stem) if notebook else {}
        if notebook and cells:
            record.code[notebook.name] = code_digest(cells)
        final = Results(gate.outside_the_layer(record, self.stats))
        if not self.share.later:
            final += self._last_checks()
        final = missing_files.without_excused(record, self.stats, final)
        options = replace(self.options, accept_changes=accept_changes or self.options.accept_changes)
        final = final and self._show_and_raise(final, options)
        everything = [
            *(w for load in record.loads.values() for w in load["warnings"]),
            *checks,
            *(r.summary() for r in final),
        ]
        record.checks = list(
            {(check["table"], check["name"], check["sql"]): check for check in everything}.values()
        )
        record.columns, record.comments = columns_in(self.con, self.name), comments_in(self.con, self.name)
        for declaration in self.declarations:
            private_columns.require_known(self.con, declaration)
        record.private = self._declared()
        record.personal = private_columns.personal(self.con, self.name, record.columns, record.rows)
        fingerprints = self.session.state.fingerprints.items()
        record.fingerprints = {
            key: value for key, value in fingerprints if value and key.startswith(f"{self.name}.")
        }
        reuse = self.session.reuse
        record.made, record.answers, record.reused = reuse.save(), reuse.answers, sorted(reuse.reused)
        record.published_at = timestamp()
        secrets.known.update(secrets.in_variables(self.cells.namespace if self.cells else {}))
        save_record(self.con, record)

    def _last_checks(self) -> list[Result]:
        """Those of the layer as a whole: singular tests, the row accounting, and what has shrunk."""
        record, results = self.record, list[Result]()
        for path, table, test in gate.singular_tests(self.workbook, self.session.state):
            results += (found := self._run_call(Call(table, [test], None, None)))
            self._note_trial(checking={**described(found), "test": path.name})
        record.accounts, audited = accounting.audit(record, self.stats, self._limit, self.bronze)
        has_run_whole = self.options.notebook or self._is_live
        is_edited = bool(
            has_run_whole and self.previous and record.code and self.previous.code != record.code
        )
        delivery = Delivery.current(self.out)
        return [
            *results,
            *audited,
            *irreplaceable.losses(self.con, self.previous, record, delivery.one_of if delivery else ()),
            *gate.shrinkage(self.previous, record, self.stats.tables(self.name), is_edited=is_edited),
        ]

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
        return starting.why_part_is_stale(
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

    def _make_way(self, is_accepted: bool) -> None:
        with folder_lock(self.out):
            held_back.require_not_held(self.out, self.workbook, self.record, is_accepted=is_accepted)
            # A run keeps its build when it has passed. JupyterLab has no such end.
            is_replaced_by_hand = not self.options.notebook and self.previous and not self.share.later
            if is_replaced_by_hand and (note := keeping.keep_if_good(self.out, self.workbook)):
                print(note)

    def _swap(self) -> None:
        with folder_lock(self.out):
            self._require_unchanged_inputs()
            try:
                self.con.execute(f"USE memory; CHECKPOINT {self.name}; DETACH {self.name}")
            except duckdb.TransactionException:
                raise AssayError(
                    "A transaction is still open. Run COMMIT or ROLLBACK, then publish."
                ) from None
            self.session.state.homes = ("memory",)
            try:
                if self.record.columns.keys() - self.record.rows.keys():  # it has views
                    gate.require_self_contained(self.draft.file, self.name)
                self.con.execute("DETACH DATABASE IF EXISTS previous")
                self.draft.publish(layer_file(self._home, self.name))
            except BaseException:
                database.attach(self.con, self.draft.file, self.name, read_only=False)
                raise
            database.attach(self.con, layer_file(self._home, self.name), self.name)
        self.is_published, self.session.reuse.published = True, None

    def _reopen(self) -> None:
        """A cell that writes is run again after `publish`: go on in a copy of what was published."""
        with folder_lock(self.out):
            self._require_unchanged_inputs()
            self.draft.copy(layer_file(self._home, self.name))
            self.con.execute(f"USE memory; DETACH {self.name}")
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


def _verdict(check: CheckResult) -> tuple[str, ...]:
    return check["table"], check["name"], check["sql"], check["status"]
