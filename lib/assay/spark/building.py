"""One layer on Spark: its tables, its checks, and the same gate as on DuckDB."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from assay.checks import planner
from assay.checks.comparisons import NO_PREVIOUS
from assay.checks.results import CheckFailed, Result, Results
from assay.checks.verdicts import Terms
from assay.core.formatting import Table
from assay.core.options import Options
from assay.core.sql_text import quote
from assay.layer import accounting, gate, missing_files
from assay.layer.table_stats import TableStats
from assay.record import Record
from assay.sources.delivery import Delivery
from assay.spark import plan as planning
from assay.spark.engine import Engine, at, rows_in
from assay.spark.loading import Loader
from assay.spark.plan import LayerPlan, Trial
from assay.spark.replay import Place, Replay, View
from assay.spark.sql.values import evaluated

_NOTHING = planner.Tally(0, 0, 0, 0, 0, [])


class SparkTableStats(TableStats):
    """The tables as they are at one step of the plan."""

    def __init__(self, engine: Engine, replay: Replay, place: Place) -> None:
        self.engine, self.replay, self.place = engine, replay, place
        self.con = None  # type: ignore[assignment]

    def tables(self, catalog: str) -> dict[str, str]:
        return {
            self.replay.spelling(name): "view" if isinstance(table, View) else "table"
            for name, table in sorted(self.replay.tables.items())
            if name.partition(".")[0] == catalog
        }

    def rows(self, catalog: str, table: str) -> int:
        if stored := self.replay.read(f"{catalog}.{table}".lower()).stored:
            self.engine.store(stored)
            return rows_in(self.engine.folder(stored))
        return self.fetch(f"SELECT count(*) FROM {quote(catalog, table)}")[0][0]

    def is_empty(self, catalog: str, table: str) -> bool:
        return not self.rows(catalog, table)

    def fetch(self, sql: str) -> list[tuple[Any, ...]]:
        return self.engine.now(self.replay.ask(sql, self.place))

    def sample(self, sql: str) -> Table:
        return self.engine.shown(planning.sample(sql, (), self.place, self.replay))


class Build:
    """`place` is where it has got to, and `results` what it has found so far."""

    def __init__(self, plan: LayerPlan, record: Record, engine: Engine, delivery: Delivery) -> None:
        self.plan, self.record, self.engine, self.delivery = plan, record, engine, delivery
        self.name, self.previous, self.place = record.layer, plan.previous, plan.place
        self.parameters: dict[str, Any] = {}
        if limit := plan.parameters.get("max_rejected"):
            self.parameters["max_rejected"] = evaluated(f"CAST({limit} AS DOUBLE)")
        self.stats: TableStats = SparkTableStats(engine, plan.tables, plan.place)
        self.results: dict[tuple[str, str, str], Result] = {}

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
                self._conclude(self._account(trial) if "source" in trial.about else self._check(trial))
        self.place = self.plan.place
        for table in writing:
            table.result()
        with at(self.place):
            self._gate()

    def _conclude(self, results: Iterable[Result]) -> None:
        found = Results(results)
        self.results |= {(result.table, result.name, result.sql): result for result in found}
        if any(result.status == "fail" for result in found):
            raise CheckFailed(found)

    def _load(self) -> None:
        for table, stored in self.plan.loads.items():
            load = self.plan.record.loads[table]
            loader = self.engine.loaders[stored] = Loader(self.engine, stored, table, load, self.delivery)
            self.place = stored.place
            with at(stored.place):
                warnings = loader.prepare(self.name)
            own = {
                "files": [{"name": path.name} for path in loader.headers],
                "warnings": [warning.summary() for warning in warnings],
                **({} if loader.headers else {"missing": self.delivery.missing[table]}),
            }
            self.record.loads[table] = {key: load[key] for key in load if key != "missing"} | own
            self._conclude(warnings)

    def _account(self, trial: Trial) -> list[Result]:
        source, (query,) = trial.about["source"], filter(None, trial.queries)
        tally = accounting.tallied(self.engine.now(query), trial.about["names"])
        self.record.accounts[source] = {"table": trial.about["table"], **tally}
        final, self.stats = self.stats, SparkTableStats(self.engine, trial.tables, trial.place)
        results, self.stats = accounting.rejections(self, source), final
        return [result for result in results if result.status == "fail"]

    def _check(self, trial: Trial) -> list[Result]:
        if trial.when and not self.engine.now(trial.when)[0][0]:
            return []
        return missing_files.without_excused(self, judged(trial, self.engine))

    def _gate(self) -> None:
        record = self.record
        record.starved = missing_files.starved(self)
        record.rows = {table: self.stats.rows(self.name, table) for table in self.plan.published}
        shrunk = gate.shrinkage(self, self.stats.tables(self.name), Options.current().accept_changes)
        self._conclude(missing_files.without_excused(self, [*accounting.audit(self), *shrunk]))
        record.checks = [result.summary() for result in self.results.values()]


def judged(trial: Trial, engine: Engine) -> list[Result]:
    """The results of a call's checks, in their order."""
    tallies: dict[int, planner.Tally] = {}
    for about, query in zip(trial.about["queries"], trial.queries, strict=True):
        if query:
            tallies.update(zip(about["counts"], planner.tallies(engine.now(query)[0]), strict=True))
    results = []
    for place, (check, sample) in enumerate(zip(trial.about["checks"], trial.samples, strict=True)):
        terms, tally = Terms(**check["terms"]), tallies.get(place, _NOTHING)
        if check["compares"]:
            why = "" if place in tallies else NO_PREVIOUS
            terms = replace(terms, why_empty=why, accepted=Options.current().accept_changes)
        shown = engine.shown(sample) if sample and tally.failing_groups else None
        more = {"columns": check["columns"], "reads": frozenset(check["reads"])}
        results.append(terms.judge(tally, check["sql"], shown, **more))
    return results
