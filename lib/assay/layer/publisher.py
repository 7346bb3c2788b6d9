"""`publish`: all that a draft is tried for, in its order."""

from dataclasses import replace

from assay.checks.recording import described
from assay.checks.results import Result, Results
from assay.checks.run import show_and_raise
from assay.core import secrets
from assay.core.cells import Cell, code_digest
from assay.core.errors import AssayError
from assay.core.files import timestamp
from assay.core.formatting import counted
from assay.core.options import Options
from assay.layer import descriptions, private_columns, set_aside
from assay.layer.cleansing import accounting, staged_views
from assay.layer.drafts import draft_start, failing_rows, keeping_builds
from assay.layer.drafts.draft import folder_lock
from assay.layer.history import incremental
from assay.layer.notebooks import code_behind
from assay.layer.open_draft import OpenDraft
from assay.layer.publishing import (
    gate,
    irreplaceable,
    missing_files,
    restore_hold,
    shrinkage,
    standing_checks,
)
from assay.layer.publishing.run_all import RunAll, removal
from assay.layer.publishing.standing_checks import Call
from assay.notebook.live_cells import live_cells
from assay.notebook.progress import watched
from assay.record import LAYERS, QUARANTINE, Record, seals
from assay.record.catalog import columns_in, comments_in
from assay.record.entries import CHANGES_ROWS, CheckResult, each_once, identity_of
from assay.record.fingerprints import Effect, is_relation
from assay.record.journal import say, tell
from assay.record.run_summary import RunCheck
from assay.record.storage import save_record
from assay.sources import fetching, forgetting, ledger
from assay.sources.delivery import Delivery


class PublishingDraft(OpenDraft):
    """`KeptDraft` and `Layer` build on it, and add what a notebook does before."""

    def _tell_of_newer_types(self) -> None:
        """DuckDB refuses to store its other new types in the older format, but lets this one through."""
        for table, types in self.record.columns.items():
            for column in (column for column, type_ in types.items() if "TIMESTAMPTZ_NS" in type_):
                say(
                    f"{self.name}.{table}.{column} holds TIMESTAMPTZ_NS, so {self.draft.file.name} needs"
                    " DuckDB 2.0. Cast it to TIMESTAMPTZ, and 1.4 and 1.5 open the file too."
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
        by_prefix: dict[str, incremental.Basis] = {}
        for key, value in record.basis.items() if record else ():
            notebook, slash, name = key.rpartition("/")
            by_prefix.setdefault(notebook + slash, {})[name] = value
        gone = by_prefix.keys() - {"", *(f"{path.stem}/" for path in self.workbook.all_notebooks)}
        renamed = by_prefix[gone.pop()] if len(gone) == 1 and self.share.earlier else {}
        return by_prefix.get(self._basis_prefix, renamed)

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
        if effect.target.startswith("temp.") and effect.kind not in CHANGES_ROWS:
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
                    say(news)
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
            lines = ledger.news(self.record, self.previous) if self.record.location != "sample" else []
            # A run has only just fetched.
            delivery = None if self.options.journal else Delivery.current(self.out)
            if late := delivery and ", ".join(fetching.arrived_since(delivery, self.out)):
                lines = [line for line in lines if line != ledger.NO_NEWS]
                lines.append(f"Run the download notebook again to read what has arrived since: {late}.")
            for line in lines:
                say(line)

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
            if self.is_published:  # or a cell that writes through `con` could not be run as advised
                self._reopen()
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
            self._run(staged_views.emptying(source), generated=True, part=source)
            self.record.accounts.pop(source, None)
            if not self.record.accounts:
                self._run(f"DROP TABLE {QUARANTINE}", generated=True)
        elif sql := removal(self.con, key):
            self._run(sql, generated=True)
            if is_relation(key):
                say(f"Dropped {key.removeprefix('memory.')}, which no cell makes any more.")
        self.session.state.fingerprints[key] = None

    def _standing_results(self, calls: list[Call]) -> list[CheckResult]:
        """Of every standing check, on the rows as they are now. Raise if one fails or a table has none."""
        gate.require_tables(self.con, self.name)
        calls = [
            call
            for call in calls
            if call.is_settled
            or "." not in call.subject
            or self.session.state.has(call.subject)
            or self.stats.has(call.subject)
        ]
        for call in calls:
            if not call.is_settled and not (self.is_published and call.reads_previous):
                self._run_call(call)
        own = {call.subject for call in calls}
        stated = self.start.checks_that_stand(own, self.stats, self.notebook)
        stated = standing_checks.with_retired(self.session.state, stated, self._without_cells(own, stated))
        inherited = standing_checks.inherited(
            self.session, self.start.base, stated, self.has_comparable_previous
        )
        own_old = [check for check in inherited if check.get("notebook") == self.notebook]
        self.record.trials += standing_checks.trials_of(self.start.base, own_old, self.record.trials)
        homes = {result: self.notebook for call in calls if call.applies for result in call.results}
        homes |= {Result.of(check): check.get("notebook") for check in inherited}
        results = missing_files.without_excused(self.record, self.stats, homes)
        if failures := results.under(self.options).failures:
            self._show_and_raise(failures)
        checked = {*own, *(check["table"].lower() for check in inherited), *self.start.checked_elsewhere}
        left_empty = missing_files.left_empty(self.record, self.stats) if self.start.base.columns else {}
        left_over = incremental.left_over(self.record, self.previous) - checked
        for key in sorted(filter(self.stats.has, left_over)):
            self._remove(key)
        gate.require_checked(self.name, self.stats.tables(self.name), {*checked, *left_empty})
        return [{**result.under(self.options).summary(), "notebook": homes[result]} for result in results]

    def _without_cells(self, checked: set[str], stated: list[CheckResult]) -> set[str]:
        """The kept tables that this notebook has checked before, and of which no cell speaks any more."""
        if not self.options.notebook:
            return set()
        written = {each["target"] for each in self.record.statements_since(self.previous)}
        own = {c["table"].lower(): c["table"] for c in stated if c.get("notebook") == self.notebook}
        untouched = own.keys() - checked - written
        names = [key.partition(".")[2] for key in untouched if key.startswith(f"{self.name}.")]
        notebooks = [self.share.notebook, *self.share.later]
        spoken = {name for path in notebooks for name in draft_start.spoken_of(names, path, self.name)}
        idle = {f"{self.name}.{name}" for name in names if name not in spoken}
        for table in map(own.get, sorted(idle) if not self.is_published else ()):
            say(f"No cell makes {table} any more, so it stays as it was. DROP TABLE IF EXISTS removes it.")
        return idle

    def _complete_record(
        self, checks: list[CheckResult], cells: list[Cell] | None, accept_changes: bool
    ) -> None:
        """Add what is known only at the end, and raise if the last checks fail."""
        record, tables, notebook = self.record, self.stats.tables(self.name), self.share.notebook
        record.starved = missing_files.left_empty(record, self.stats)
        record.rows = {
            table: self.stats.rows(self.name, table) for table, kind in tables.items() if kind == "table"
        }
        record.collecting = incremental.collecting(record, self.previous, self.keep, self.start.handed_on)
        names = {*map(str.lower, tables)}
        record.loads = {table: load for table, load in record.loads.items() if table.lower() in names}
        record.ledger = [entry for entry in record.ledger if entry["table"] in record.loads]
        record.snapshots = {table: key for table, key in record.snapshots.items() if table in names}
        if self.name == LAYERS[0] and self.previous:
            record.forgettings = self.previous.forgettings + bool(ledger.just_forgotten(record))
        record.notebook = self.options.notebook
        record.code = code_behind(self.workbook, notebook.stem) if notebook else {}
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
        record.checks = each_once(everything)
        record.columns, record.comments = columns_in(self.con, self.name), comments_in(self.con, self.name)
        for declaration in self.declarations:
            private_columns.require_known(self.con, declaration, record.accounts)
        record.private = self._declared()
        record.personal = private_columns.personal(self.con, self.name, record.columns, record.rows)
        record.personal |= private_columns.personal_seeds(self.con, record.seeds)
        record.was_private = private_columns.were_private(self.out, record, self._inputs, self.previous)
        fingerprints = self.session.state.fingerprints.items()
        record.fingerprints = {
            key: value for key, value in fingerprints if value and key.startswith(f"{self.name}.")
        }
        reuse = self.session.reuse
        record.made, record.answers, record.reused = reuse.save(), reuse.answers, sorted(reuse.reused)
        record.published_at, record.unfinished = timestamp(), {}
        secrets.known.update(secrets.in_variables(self.cells.namespace if self.cells else {}))
        save_record(self.con, record)

    def _last_checks(self) -> list[Result]:
        """Those of the layer as a whole: singular tests, the row accounting, and what has shrunk."""
        record, results = self.record, list[Result]()
        for file, table, test in gate.singular_tests(self.workbook, self.session.state):
            try:
                results += (found := self._run_call(Call(table, [test], None, None)))
            except AssayError as error:
                raise AssayError(f"tests/{file}: {error}") from None
            self._note_trial(checking={**described(found), "test": file})
        record.accounts, audited = accounting.audit(record, self.stats, self._limit, self.bronze)
        has_run_whole = self.options.notebook or self._is_live
        is_edited = bool(
            has_run_whole and self.previous and record.code and self.previous.code != record.code
        )
        delivery = Delivery.current(self.out)
        if self.previous and seals.is_broken(self.out, self.name):
            results += irreplaceable.edited(self.previous, record)
        return [
            *results,
            *audited,
            *irreplaceable.losses(self.con, self.previous, record, delivery.one_of if delivery else ()),
            *shrinkage.found(self.out, self.previous, record, self.stats.tables(self.name), is_edited),
        ]

    def _make_way(self, is_accepted: bool) -> None:
        with folder_lock(self.out):
            restore_hold.require_not_held(self.out, self.workbook, self.record, is_accepted=is_accepted)
            # A run keeps its build when it has passed. JupyterLab has no such end.
            is_replaced_by_hand = not self.options.notebook and self.previous and not self.share.later
            if is_replaced_by_hand and (note := keeping_builds.keep_if_good(self.out, self.workbook)):
                print(note)


def _verdict(check: CheckResult) -> tuple[str, ...]:
    return *identity_of(check), check["status"]
