"""From the record of a local run to all that Spark is to do, or to the list of what it cannot."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from textwrap import fill
from typing import cast

from assay.checks.results import sample_query
from assay.core import database
from assay.core.errors import AssayError
from assay.core.reusable_sql import load_reusable_sql, macro_scripts
from assay.core.secrets import HIDDEN
from assay.core.sql_text import quote
from assay.core.workbook import Workbook
from assay.record import Record, entries
from assay.record.catalog import columns_in
from assay.record.entries import CheckPlan, CleansingPlan, PlannedCheck
from assay.record.query_uses import statements_in
from assay.record.replay import in_order, is_statement, with_macros
from assay.sources.history import has_history
from assay.spark.destination import Destination
from assay.spark.local_run import NotebookPython, place_of, records_of
from assay.spark.numbered_builds import NumberedBuilds
from assay.spark.replay import Place, PlannedQuery, Replay, StoredTable, View, columns_from, no_rows
from assay.spark.sql.scope import SparkQuery
from assay.spark.sql.values import SECRET, Refusal, Value, constant, kinds_in, named, spark_type, string

FILE_NAMES = "assay_file_names"  # a variable of the session
To = Destination | NumberedBuilds
Problems = list[tuple[Place, str]]


@dataclass
class PlannedTrial:
    """A step of the record's `trials`: a call of `check`, a singular test, or the counts of a `cleanse`.

    `queries` and `samples` go with its own `queries` and `checks`. A query that is None has no table to
    compare with. `tables` is the layer as it then was.
    """

    place: Place
    tables: Replay
    cleansing: CleansingPlan | None = None
    checking: CheckPlan | None = None
    after: int = 0
    queries: list[PlannedQuery | None] = field(default_factory=list)
    samples: list[PlannedQuery | None] = field(default_factory=list)
    when: PlannedQuery | None = None

    @property
    def parts(self) -> list[PlannedQuery]:
        return [query for query in (*self.queries, *self.samples, self.when) if query]


@dataclass
class LayerPlan:
    """`notes` tell of what is left out. `previous` is the layer that is now under --to."""

    record: Record
    previous: Record | None
    place: Place
    tables: Replay
    parameters: dict[str, str] = field(default_factory=dict)
    trials: list[PlannedTrial] = field(default_factory=list)
    loads: dict[str, StoredTable] = field(default_factory=dict)
    published: dict[str, StoredTable] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def queries(self) -> list[PlannedQuery]:
        asked = [part for trial in self.trials for part in trial.parts]
        return [*(table.read() for table in self.published.values()), *asked]


def refuse(problems: Sequence[tuple[Place, str]]) -> None:
    if problems:
        ordered = sorted(dict.fromkeys(problems), key=lambda problem: (problem[0][0], problem[0][1] or 0))
        lines = [
            f"✗ {place}\n"
            + fill(f"Spark cannot take {what}.", 110, initial_indent="  ", subsequent_indent="  ")
            for place, what in ordered
        ]
        raise AssayError("\n".join([*lines, "Nothing was run. Edit the notebook, and run it locally again."]))


def make(workbook: Workbook, out: Path, to: To, location: str) -> list[LayerPlan]:
    records = records_of(out)
    plans: list[LayerPlan] = []
    problems: Problems = []
    _refuse_settings(workbook)
    tables = _seeds(workbook)
    for record in records.values():
        previous = to.record(record.layer)
        replay = Replay(record.layer, dict(tables), {}, {})
        is_comparable = bool(previous and previous.settings == (location, record.parameters))
        plan = LayerPlan(record, previous, Place(f"{record.notebook}.ipynb"), replay)
        if previous:
            replay.tables |= _published(previous, to, "previous", plan.place)
        replay.spellings = {f"{n}.{t.lower()}": t for n, r in records.items() for t in r.columns}
        replay.spellings |= {f"previous.{t.lower()}": t for t in (previous.columns if previous else ())}
        problems += _follow(plan, NotebookPython(workbook, record), is_comparable)
        tables |= _published(record, to, record.layer, plan.place)
        plans.append(plan)
    refuse(problems)
    if others := [
        p.stem
        for p in workbook.notebooks
        if p.stem not in {t["notebook"] for r in records.values() for t in r.trials}
    ]:
        plans[-1].notes.append(f"Not run, for they publish no layer: {', '.join(others)}.")
    return plans


def _refuse_settings(workbook: Workbook) -> None:
    for file, script in macro_scripts(workbook):
        if any(statement.type.name == "SET" for statement in statements_in(script)):
            refuse([(Place(file), "a SET among the macros. Pass a parameter to open_layer")])


def _seeds(workbook: Workbook) -> dict[str, PlannedQuery | View]:
    seeds: dict[str, PlannedQuery | View] = {}
    with database.open_connection() as con:
        load_reusable_sql(con, workbook)
        for seed, types in columns_in(con, "memory", "seeds").items():
            rows = con.execute(f"FROM {quote('seeds', seed)}").fetchall()
            listed = ", ".join(
                f"({', '.join('CAST(NULL AS STRING)' if value is None else string(value) for value in row)})"
                for row in rows
            )
            columns = columns_from(types)
            values = SparkQuery(f"SELECT * FROM VALUES {listed}", columns) if rows else no_rows(columns)
            seeds[f"seeds.{seed.lower()}"] = PlannedQuery(values, Place(f"seeds/{seed}.csv"))
    return seeds


def _published(record: Record, to: To, catalog: str, place: Place) -> dict[str, PlannedQuery | View]:
    tables: dict[str, PlannedQuery | View] = {}
    for table, types in record.columns.items():
        folder = to.table(record.layer, table, previous=catalog == "previous")
        stored = StoredTable(columns_from(types), place, folder=folder, is_published=True)
        tables[f"{catalog}.{table.lower()}"] = stored.read()
    return tables


def _follow(plan: LayerPlan, python: NotebookPython, is_comparable: bool) -> Problems:
    """Fill the plan from its record."""
    record, replay = plan.record, plan.tables
    if record.is_kept:
        return [(plan.place, "a layer that is kept and merged into. Open it without keep=True")]
    versioned = {f"{record.layer}.{table}" for table in record.snapshots}
    if taken := [each for each in record.statements if each["generated"] and each["target"] in versioned]:
        problem = "a snapshot, which goes on from the last build. Take it with `assay run`"
        return [(place_of(each), problem) for each in taken]
    plan.notes += [
        f"{place} compares with the last build. It did not run locally, nor here." for place in python.not_run
    ]
    replay.variables["file_names"] = Value(FILE_NAMES, named("VARCHAR[]"))
    loads = {f"{record.layer}.{table.lower()}": table for table in record.loads}
    for step, macros in with_macros(record, in_order(record)):
        here, replay.macros = place_of(step), macros
        if HIDDEN in str(step.get("sql") if step.get("target") else step.get("setting")):
            replay.problems.append((here, SECRET))
        if is_statement(step):
            if step["generated"] and (table := loads.get(step["target"])):
                replay.tables[step["target"]] = _load(plan, table, here)
            else:
                replay.apply(step, here)
        else:
            _try(plan, cast(entries.Trial, step), here in python.comparisons, is_comparable)
    plan.trials += list(_restated(plan, is_comparable))
    problems = [problem for table in record.columns for problem in _publish(plan, table)]
    return [
        *python.problems,
        *replay.problems,
        *problems,
        *(problem for query in plan.queries for problem in query.problems),
    ]


def _try(plan: LayerPlan, step: entries.Trial, is_comparison: bool, is_comparable: bool) -> None:
    here, replay = place_of(step), plan.tables
    if "variables" in step:
        plan.parameters = step["variables"]
        for name, sql in plan.parameters.items():
            value = constant(f"CAST({sql} AS {constant(sql).type})")
            replay.variables[name.lower()] = Refusal(SECRET) if HIDDEN in sql else value
    elif "setting" in step:
        replay.set(step["setting"], here)
    elif "cleansing" in step:
        plan.trials.append(
            PlannedTrial(
                here,
                replay.as_now(),
                step["cleansing"],
                queries=[replay.ask(step["cleansing"]["query"], here)],
            )
        )
    elif (
        is_comparison
        and not is_comparable
        and any(name.startswith("previous.") for name in _read_by(step["checking"]))
    ):
        plan.notes.append(f"{here} compares with the last build, and --to has none of this source.")
    else:
        plan.trials.append(trial_of(step["checking"], here, replay, is_comparable, step["after"]))


def _read_by(about: CheckPlan) -> set[str]:
    return {name for check in about["checks"] for name in check["reads"]}


def _load(plan: LayerPlan, table: str, place: Place) -> PlannedQuery:
    load = plan.record.loads[table]
    names = [name for name in [*load["columns"], load["file_column"]] if name]
    stored = plan.loads[table] = StoredTable(columns_from(dict.fromkeys(names, "VARCHAR")), place, load=table)
    if has_history(load):
        problem = (
            f"the history of {table}, which only this folder's bronze holds. Load it without history=True"
        )
    elif load["format"] not in ("Layout", "Parquet"):
        problem = (
            f"the files of {table}, which are not delimited or Parquet. Convert them to one of those first"
        )
    else:
        return stored.read()
    return replace(stored.read(), problems=((place, problem),))


def trial_of(
    about: CheckPlan, place: Place, replay: Replay, is_comparable: bool, after: int = 0
) -> PlannedTrial:
    trial = PlannedTrial(place, replay.as_now(), checking=about, after=after)
    trial.when = replay.ask(when, place) if (when := about.get("when")) else None
    without = [
        check["compares"] and not (is_comparable and _has_previous(check, replay))
        for check in about["checks"]
    ]
    trial.queries = [
        None if without[query["counts"][0]] else replay.ask(query["sql"], place) for query in about["queries"]
    ]
    trial.samples = [
        None if lacks or check["shown"] is None else sample(check["sql"], check["shown"], place, replay)
        for check, lacks in zip(about["checks"], without, strict=True)
    ]
    return trial


def _has_previous(check: PlannedCheck, replay: Replay) -> bool:
    """Whether the published table has the columns that the check names."""
    name = f"previous.{check['terms']['table'].lower().split('.', 1)[-1]}"
    wanted = {name.lower() for name in [*check["columns"], *check["terms"]["labels"]] if name.isidentifier()}
    return name in replay.tables and wanted <= {c.name.lower() for c in replay.read(name).rows.columns}


def sample(sql: str, first: Sequence[str], place: Place, replay: Replay) -> PlannedQuery:
    """The query for a few failing rows. Of two columns with one name, DuckDB calls the second `name_1`."""
    every = replay.ask(sql, place, is_shown=True)
    if every.problems:
        return every
    names: list[str] = []
    for column in every.rows.columns:
        names.append(f"{column.name}_1" if column.name in names else column.name)
    rows = SparkQuery(
        every.rows.sql, [c._replace(name=n) for c, n in zip(every.rows.columns, names, strict=True)]
    )
    failing = replace(replay, tables={"temp.failing": replace(every, rows=rows)})
    return failing.ask(sample_query("FROM failing", names, first)[1], place, is_shown=True)


def _restated(plan: LayerPlan, is_comparable: bool) -> Iterator[PlannedTrial]:
    """A check holds for the published rows, so it moves behind any later write to its tables."""
    for trial in plan.trials:
        later = {table for entry in plan.record.statements[trial.after :] for table in entry["writes"]}
        table = trial.checking["checks"][0]["terms"]["table"].lower() if trial.checking else ""
        is_settled = table not in plan.tables.tables or (table.startswith("temp.") and table in later)
        if trial.checking and not is_settled and later & _read_by(trial.checking):
            yield trial_of(trial.checking, trial.place, plan.tables, is_comparable)


def _publish(plan: LayerPlan, table: str) -> Problems:
    name = f"{plan.record.layer}.{table.lower()}"
    if name not in plan.tables.tables:
        return [(plan.place, f"{name}, which was made outside the record. Make it in a %%sql cell")]
    query = plan.tables.read(name)
    stored = query.stored or StoredTable(query.rows.columns, query.place, query)
    stored.is_published, plan.published[table] = True, stored
    plan.tables.tables[name] = stored.read()
    problems = [
        f"{name}.{column.name}, which is {column.caveat}" for column in stored.columns if column.caveat
    ]
    for column in stored.columns:
        try:
            spark_type(column.type)
        except Refusal as refusal:
            problems.append(str(refusal))
        if kinds_in(column.type) & {"time", "null"}:
            problems.append(f"{name}.{column.name}, as Parquet from Spark has no {column.type}. Cast it")
    return [(query.place, problem) for problem in problems]
