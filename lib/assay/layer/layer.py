"""What a notebook does with a layer: load, cleanse, store, snapshot and check."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, cached_property, partial
from typing import Any

import duckdb

from assay.checks.model import Check, several
from assay.checks.recording import described
from assay.checks.results import Results
from assay.core.database import Connection
from assay.core.formatting import Table, counted
from assay.core.sql_text import quote
from assay.layer import bronze_load, chunked_write, private_columns
from assay.layer.cleansing import accounting, example_rows, file_precedence, shadowed_names, staged_views
from assay.layer.cleansing.staged_copy import StagedCopy
from assay.layer.diff import Diff, of_draft
from assay.layer.drafts import draft_start
from assay.layer.history import incremental, snapshots
from assay.layer.kept_draft import KeptDraft
from assay.layer.publishing import missing_files, standing_checks
from assay.layer.publishing.standing_checks import Call
from assay.notebook.cell_runs import CellStep
from assay.notebook.fetched import bounds_in
from assay.notebook.progress import watched
from assay.record.catalog import columns_of
from assay.record.entries import Answer
from assay.record.fingerprints import Reading
from assay.record.parsing import parse
from assay.sources import loading

_FILE_NAMES = "variable file_names"


class Layer(KeptDraft):
    """What `open_layer` returns."""

    @property
    def loaded(self) -> dict[str, list[str]]:
        """Each table that `load` has made, with its columns."""
        return {table: load["columns"] for table, load in self.record.loads.items()}

    def parameter(self, name: str) -> Any:
        """What `fetch`, an earlier layer or this one was given under this name; None if nothing."""
        return self.parameters.get(name, self.record.parameters.get(name))  # the record has no secret

    def load(self, table: str, columns: Sequence[str], layout: loading.Format, **options: Any) -> None:
        """Read the delivered files of `table` into an all-text table. `layout` says what format they have.

        With `history=True`, a file's rows stay when the file is gone, and only new or changed files are read.
        With `by_name=True`, a file that equals another day's is no copy of it.
        """
        request = bronze_load.LoadRequest.of(table, columns, layout, options)
        with self._own_work():
            delivery = draft_start.delivery_of(self.out, self.record)
            target, started = f"{self.name}.{table}".lower(), time.time()
            if self.is_published:
                self._reopen()
            is_continued = self.previous and incremental.continues_files(self.record, self.previous)
            reuse = self.session.reuse
            before = self.previous if is_continued else None
            with self._whole_or_not_at_all(table), watched(self.con, target, self.options.in_terminal):
                taken = bronze_load.take_in(
                    self.con, request, delivery, self.out, self.draft.folder, before, reuse
                )
                loaded = taken.loaded
                warnings = Results(loaded.warnings) and self._show_and_raise(Results(loaded.warnings))
            summaries = [warning.summary() for warning in warnings]
            self.record.loads[table] = loading.entry(
                loaded, summaries, columns, layout, request.options, taken.missing
            )
            self.record.ledger = [*(e for e in self.record.ledger if e["table"] != table), *taken.entries]
            effect = self.session.state.effect(loaded.sql)
            effect.reading, effect.writes[target] = Reading(), taken.fingerprint
            self.session.set_variables({"file_names": self.file_names})
            if (names := self.session.state.fingerprints[_FILE_NAMES]) != self._initial[_FILE_NAMES]:
                effect.writes[_FILE_NAMES] = names
            self._note(loaded.sql, effect, started, generated=True)
            recipe = reuse.recipe(taken.fingerprint)  # and the stamp: the same files give the same rows
            reuse.note_made(target, recipe, is_reused=taken.is_reused, stamp=recipe)
            print(*(f"{line}\n" for line in loaded.notes), sep="", end="")
            if not taken.missing:
                self._show_size(target)

    @contextmanager
    def _whole_or_not_at_all(self, table: str) -> Iterator[None]:
        """A part of a table must not pass for the whole."""
        try:
            yield
        except BaseException:
            self.session.made.clear()
            with suppress(duckdb.Error):
                if columns_of(self.con, f"{self.name}.{table}".lower()):
                    self._run(f"DROP TABLE {quote(self.name, table)}", generated=True)
            self.record.loads.pop(table, None)
            self._note_failure_of(table)
            raise

    def _note_failure_of(self, table: str) -> None:
        """No statement has broken, but a catalogue must learn that this table was not made."""
        self.attempt = {"sql": "", "target": f"{self.name}.{table}".lower(), "started": time.time()}

    def cleanse(self, table: str, key: Sequence[str] = (), **options: Any) -> Table:
        """Split `staged_<table>` into `clean_<table>` and the quarantine. See `staged_views.separate`."""

        def write(
            sql: str, *, shortcut: staged_views.Shortcut | None = None, part: str | None = None
        ) -> None:
            is_scan = not part and parse(sql).kind == "create table"
            instead = partial(shortcut, run) if shortcut else partial(run, sql) if is_scan else None
            self._run(sql, generated=True, instead=instead, part=part)

        def run(sql: str) -> Connection:
            use_copy()
            return self._execute_watched(sql, table)

        @cache  # at the first scan, since a cleansing that is reused has none
        def use_copy() -> None:
            self._copy_staged(table, options.get("source") or table)
            while_scanning.enter_context(self._copy.standing_in())

        with self._own_work(), ExitStack() as while_scanning:
            view = f"temp.staged_{table}".lower()
            sql = next(
                (each["sql"] for each in reversed(self.record.statements) if each["target"] == view), ""
            )
            plan = staged_views.separate(self.con, write, table, key, self.record.accounts, sql, **options)
            source, staged = plan["source"], self.session.fingerprints_of(plan["query"])

            def ask(sql: str) -> Answer:
                return self.session.reuse.answer(sql, staged, lambda: [*run(sql).fetchall()])

            counts = ask(plan["query"])
            account = self.record.accounts[source] = accounting.tallied(table, counts, plan["names"])
            account["examples"] = example_rows.of(ask, plan, account)
            while_scanning.close()
            self._note_trial(cleansing=plan)
            account = accounting.counted_in(self.stats, source, account)
            load = self.bronze.loads.get(source)
            results = Results(accounting.rejections(self.stats, source, load, account, self._limit))
            results += file_precedence.wrong_winners(self.con, self.bronze, plan, key, options.get("prefer"))
            if failures := results.failures:
                self._note_failure_of(table)
                self._show_and_raise(failures)
            return accounting.losses(source, account)

    @cached_property
    def _copy(self) -> StagedCopy:
        return StagedCopy(self.session)

    def _copy_staged(self, table: str, source: str) -> None:
        name = next((name for name in self.bronze.rows if name.lower() == source.lower()), "")
        rows, width = self.bronze.rows.get(name, 0), len(self.bronze.columns.get(name, ()))
        self._copy.make(table, rows, width, lambda sql: self._execute_watched(sql, table))

    def _run_given(self, sql: str, parameters: Any, *, quiet: bool) -> None:
        if self.is_published or not self._copy.serves(sql):
            with shadowed_names.advised(sql), self._knowing_of_new_sql():
                return super()._run_given(sql, parameters, quiet=quiet)
        with self._copy.standing_in():
            super()._run_given(sql, parameters, quiet=quiet)
        self._copy.discard()
        self._clear_result()

    @contextmanager
    def _knowing_of_new_sql(self) -> Iterator[None]:
        """Macros and seeds are read when the layer is opened."""
        try:
            yield
        except duckdb.CatalogException as error:
            if self.reusable_sql == self.workbook.reusable_sql():
                raise
            advice = "A macro or seed has changed. Run this notebook again from the top."
            raise duckdb.CatalogException(f"{error}\n{advice}") from None

    def store(self, table: str, view: str, *, by: str, weigh: str) -> None:
        """Store a view as a table, one range of the column `by` at a time. See `chunked_write`."""
        target = f"{self.name}.{table}"
        with self._own_work(), self._whole_or_not_at_all(table):
            self._run(
                chunked_write.statement(target, view),
                instead=lambda: chunked_write.store(
                    self.con, target, view, by, weigh, self.options.in_terminal
                ),
            )
            self._show_size(target)

    def snapshot(
        self,
        table: str,
        source: str,
        key: str | Sequence[str],
        track: str | Sequence[str] | None = None,
        at: snapshots.Moment = None,
    ) -> Results:
        """Keep each version of the rows of `source`, with `valid_from` and `valid_to`, and check the table.

        A change in a column of `track`, by default in any, begins a version. It begins `at` that time, or at
        the time in that column, or now.
        """
        with self._own_work():
            if self.is_published:
                self._reopen()
            name = self.session.state.whole_name(tuple(source.lower().split(".")), self.name)
            snapshot = snapshots.planned(self.con, self.name, table, name, key, track, at)
            if failures := Results(snapshots.repeated_keys(self.con, snapshot, name)):
                self._show_and_raise(failures)
            is_continued = bool(self.previous and self.previous.is_invented == self.record.is_invented)
            making = snapshots.statement(self.con, snapshot, table, may_continue=is_continued)
            self._run(making, generated=True)
            self.record.statements[-1]["dated_by"] = snapshot.dated_by
            for sql in snapshot.comments():
                self._run(sql, generated=True)
            self.record.snapshots[table.lower()] = list(snapshot.key)
            print(f"{self.name}.{table}: {counted(self.stats.rows(self.name, table), 'version')}")
        return self.check(table, *snapshot.checks())

    def diff(self, table: str | None = None, key: str | Sequence[str] = ()) -> Diff:
        """How the draft, or one of its tables, differs from the published layer."""
        if self.is_published and not self.share.later:
            return Diff({})
        checks = [result.summary() for call in self.calls for result in call.results]
        with self._own_work(), watched(self.con, "diff", self.options.in_terminal):
            # What a run's notebooks show is shared, so there it has no rows.
            return of_draft(
                self.con, self.name, checks, self.previous, table, several(key), not self.options.notebook
            )

    def check(self, table: Any, *checks: Check, when: str | bool | None = None) -> Results:
        """Run the checks on one of this layer's tables or views, show them, and raise if one failed.

        With `when`, which is SQL or a bool, they are left out unless it is true. They stand until the layer
        is published.
        """
        condition = None if when in (None, "") else f"SELECT ({when}\n) IS TRUE"
        call = Call(table, checks, condition, self.cells.current if self.cells else None)
        with self._own_work():
            self._run_call(call)
            for result in call.results:
                self._require_variables(result.fingerprints)
            self.calls = [*standing_checks.without_replaced(self.calls, call), call]
            fetched = self._fetched(bounds_in(result.sql for result in call.results))
            self._note_trial(checking={**described(call.results), "when": call.condition}, **fetched)
            if self.cells:
                self.cells.note(
                    CellStep(
                        self.draft_id,
                        needs=frozenset(n for n in call.relations if not n.startswith("previous.")),
                    )
                )
            if not call.applies:
                print(f"{call.results[0].table}: {counted(len(checks), 'check')} left out by `when`.")
                return Results()
            excuses = {
                result: missing_files.excuse(self.record, self.stats, result) for result in call.results
            }
        if files := ", ".join(dict.fromkeys(filter(None, excuses.values()))):
            number = counted(sum(map(bool, excuses.values())), "check")
            print(f"{call.results[0].table}: {number} left out, for want of {files}.")
        results = Results(result for result, file in excuses.items() if not file)
        return results and self._show_and_raise(results)

    def private(self, table: str, *columns: str) -> None:
        """Keep these columns' values, or the whole table's, out of all that is shared."""
        self._declare(table, columns, is_private=True)

    def public(self, table: str, *columns: str) -> None:
        """Show these columns' values, though they look personal or are made from private ones."""
        self._declare(table, columns, is_private=False)

    def _declare(self, table: str, columns: Sequence[str], *, is_private: bool) -> None:
        run = self.cells.current if self.cells else None
        said = private_columns.declaration(self.name, table, columns, is_private, run)
        with self._own_work():
            if self.stats.has(said.table):  # or it is yet to be made, and `publish` looks
                private_columns.require_known(self.con, said, self.record.accounts)
            self.declarations.append(said)
            if self.is_published and self._declared() != self.record.private:
                self._reopen()
            self.record.private = self._declared()

    def evaluate(self, table: Any, checks: Sequence[Check]) -> Results:
        """The results, to look at. They are neither recorded nor raised."""
        with self._own_work():
            return self._run_call(Call(table, checks, None, None)).under(self.options)
