"""One layer on Spark: its tables, its checks, and the same gate as on DuckDB."""

import uuid
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, cast

from assay.checks import recording
from assay.checks.results import CheckFailed, Result, Results
from assay.core.files import timestamp
from assay.core.formatting import Table
from assay.core.options import Options
from assay.core.sql_text import quote
from assay.layer.cleansing import accounting
from assay.layer.publishing import missing_files, shrinkage
from assay.layer.table_stats import TableStats
from assay.record import Record
from assay.record.entries import CleansingPlan
from assay.spark import plan as planning
from assay.spark.engine import Engine, at
from assay.spark.loading import Loader
from assay.spark.plan import LayerPlan, PlannedTrial
from assay.spark.replay import Place, Replay, View
from assay.spark.source_files import SourceFiles
from assay.spark.sql.values import evaluated


class SparkTableStats(TableStats):
    """The tables as they are at one step of the plan."""

    def __init__(self, engine: Engine, replay: Replay, place: Place) -> None:
        self.engine, self.replay, self.place = engine, replay, place

    def tables(self, catalog: str) -> dict[str, str]:
        return {
            self.replay.spelling(name): "view" if isinstance(table, View) else "table"
            for name, table in sorted(self.replay.tables.items())
            if name.partition(".")[0] == catalog
        }

    def has(self, relation: str) -> bool:
        return relation.lower() in self.replay.tables

    def rows(self, catalog: str, table: str) -> int:
        if stored := self.replay.read(f"{catalog}.{table}".lower()).stored:
            self.engine.store(stored)
            return self.engine.rows_in(self.engine.folder(stored))
        return self.fetch(f"SELECT count(*) FROM {quote(catalog, table)}")[0][0]

    def is_empty(self, catalog: str, table: str) -> bool:
        return not self.rows(catalog, table)

    def fetch(self, sql: str) -> list[tuple[Any, ...]]:
        return self.engine.now(self.replay.ask(sql, self.place))

    def sample(self, sql: str) -> Table:
        return self.engine.shown(planning.sample(sql, (), self.place, self.replay))


def _new_record(local: Record, earlier: Mapping[str, Record], files: SourceFiles) -> Record:
    """The model is the local run's. All that was counted is not."""
    return replace(
        local,
        build_id=uuid.uuid4().hex,
        published_at=None,
        inputs={layer: record.build_id for layer, record in earlier.items()},
        source=files.delivery.provenance(),
        starved={table: file for record in earlier.values() for table, file in record.starved.items()},
        checks=[],
        loads={},
        ledger=[],
        accounts={},
        rows={},
        changes={},
    )


class LayerBuild:
    """`place` is where it has got to, and `results` what it has found so far."""

    def __init__(
        self,
        plan: LayerPlan,
        earlier: Mapping[str, Record],
        engine: Engine,
        files: SourceFiles,
        options: Options,
    ) -> None:
        record = self.record = _new_record(plan.record, earlier, files)
        self.plan, self.bronze, self.engine, self.files = plan, earlier.get("bronze"), engine, files
        self.name, self.place, self.options = record.layer, plan.place, options
        limit = plan.parameters.get("max_rejected")
        self.limit = accounting.Limit(evaluated(f"CAST({limit} AS DOUBLE)")) if limit else accounting.Limit()
        self.stats: TableStats = SparkTableStats(engine, plan.tables, plan.place)
        self.results: dict[tuple[str, str, str], Result] = {}
        self.loaders: dict[str, Loader] = {}

    def run(self) -> None:
        """Spark works ahead, but the results are taken in the notebook's order, up to the first failure."""
        self._load()
        for trial in self.plan.trials:
            for query in filter(None, [trial.when] if trial.when else trial.queries):
                self.engine.ask(query)
        writing = [self.engine.start(table) for table in self.plan.published.values()]
        for trial in self.plan.trials:
            self.place = trial.place
            with at(trial.place):
                self._conclude(
                    self._account(trial, trial.cleansing) if trial.cleansing else self._check(trial)
                )
        self.place = self.plan.place
        for table in writing:
            table.result()
        with at(self.place):
            self._gate()

    def publish(self, to: planning.To) -> None:
        self.record.published_at = timestamp()
        folders: Any = {table: self.engine.finished(stored) for table, stored in self.plan.published.items()}
        to.publish(self.record, folders, cast(Any, self.engine.draft))
        self.engine.clear()

    def _conclude(self, results: Iterable[Result]) -> None:
        found = Results(results).under(self.options)
        self.results |= {(result.table, result.name, result.sql): result for result in found}
        if found.failures:
            raise CheckFailed(found)

    def _load(self) -> None:
        for table, stored in self.plan.loads.items():
            load = self.plan.record.loads[table]
            loader = Loader(self.engine, stored, table, load, self.files)
            self.loaders[table] = self.engine.loaders[stored] = loader
            self.place = stored.place
            with at(stored.place):
                warnings = loader.prepare(self.name)
            load = self.record.loads[table] = {
                **load,
                "files": [{"name": file.name} for file in loader.headers],
            }
            load["warnings"] = [warning.summary() for warning in warnings]
            load.pop("missing", None)
            if not loader.headers:
                load["missing"] = self.files.delivery.missing[table]
            self._conclude(warnings)

    def _account(self, trial: PlannedTrial, about: CleansingPlan) -> Results:
        source, (query,) = about["source"], filter(None, trial.queries)
        account = self.record.accounts[source] = accounting.tallied(
            about["table"], self.engine.now(query), about["names"]
        )
        then = SparkTableStats(self.engine, trial.tables, trial.place)
        account = accounting.counted_in(then, source, account)
        load = self.bronze.loads.get(source) if self.bronze else None
        return Results(accounting.rejections(then, source, load, account, self.limit)).failures

    def _check(self, trial: PlannedTrial) -> list[Result]:
        if trial.when and not self.engine.now(trial.when)[0][0]:
            return []
        return missing_files.without_excused(self.record, self.stats, judged(trial, self.engine))

    def _gate(self) -> None:
        record, stats = self.record, self.stats
        record.starved = missing_files.left_empty(record, stats)
        record.rows = {table: stats.rows(self.name, table) for table in self.plan.published}
        for table, loader in self.loaders.items():
            record.loads[table]["skipped"] = [line for lines in loader.skipped.values() for line in lines]
        record.accounts, audited = accounting.audit(record, stats, self.limit, self.bronze)
        shrunk = shrinkage.since(self.plan.previous, record, stats.tables(self.name))
        self._conclude(missing_files.without_excused(record, stats, [*audited, *shrunk]))
        record.checks = [result.summary() for result in self.results.values()]


def judged(trial: PlannedTrial, engine: Engine) -> Results:
    """The results of a call's checks, in their order."""
    assert trial.checking
    rows = [engine.now(query)[0] if query else None for query in trial.queries]
    return recording.judged(
        trial.checking, rows, lambda n: engine.shown(query) if (query := trial.samples[n]) else None
    )
