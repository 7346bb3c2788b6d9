"""The checks of a draft. Each is a rule that stands until its own cell is edited or deleted."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import duckdb

from assay.checks import planner, recording
from assay.checks.model import Check
from assay.checks.planner import Step, Tally
from assay.checks.results import Result, Results, sample_of
from assay.checks.run import evaluate
from assay.checks.verdicts import leniency_of
from assay.core import database
from assay.core.errors import AssayError
from assay.layer.publishing.run_all import RunAll
from assay.layer.session import Session
from assay.notebook.cell_runs import CellRun
from assay.record import Record
from assay.record.catalog import columns_of
from assay.record.entries import CheckPlan, CheckResult, Fingerprints, Trial, each_once
from assay.record.fingerprints import State, is_relation

_UNCHANGED = "unchanged since its last check"


@dataclass(eq=False)
class Call:
    """A call of `check`, with its latest results. `condition` is its `when`, as a query."""

    table: Any
    checks: Sequence[Check]
    condition: str | None
    run: CellRun | None
    results: Results = field(default_factory=Results)
    applies: bool = True
    condition_read: Fingerprints = field(default_factory=dict)
    is_settled: bool = False  # it passed on a temporary table, whose name a later cell has taken for another

    @property
    def subject(self) -> str:
        return self.results[0].table.lower()

    @property
    def reads_previous(self) -> bool:
        return any(name.startswith("previous.") for name in self.relations)

    @property
    def relations(self) -> frozenset[str]:
        return frozenset(
            key
            for result in self.results
            for key, was in result.fingerprints.items()
            if was and is_relation(key)
        )


def evaluated(session: Session, table: Any, checks: Sequence[Check], has_previous: bool) -> Results:
    """The results, each with the fingerprints of what it read."""
    state = session.state
    read = cache(lambda step: session.fingerprints_of(step.everything_read))

    def recall(batch: Sequence[Step], count: Callable[[], list[Tally]]) -> list[Tally]:
        fingerprints = {key: was for step in batch for key, was in read(step).items()}
        rows = session.reuse.answer(planner.query(batch), fingerprints, lambda: [*count()], len(batch))
        return [Tally(*row) for row in rows]

    def spelling(name: str) -> str | None:
        return None if state.has(f"temp.{name}") else session.made.get(f"{state.layer}.{name}")

    results = evaluate(session.con, table, checks, state.layer, has_previous, recall, spelling)
    for result in results:
        assert result.step
        result.fingerprints = dict(read(result.step))
        if result.is_change:
            published = f"previous.{result.step.table.relation.name.lower()}"
            result.fingerprints[published] = state.fingerprints.get(published)
    return results


def run_call(session: Session, call: Call, has_previous: bool) -> None:
    """Bring its results up to date. A check whose inputs are unchanged is not run again."""
    state = session.state
    if call.condition and not (call.condition_read and state.holds(call.condition_read)):
        call.applies = database.one(session.con, call.condition)[0]
        call.condition_read = session.fingerprints_of(call.condition)
    if not call.results:
        call.results = evaluated(session, call.table, call.checks, has_previous)
    elif stale := [n for n, result in enumerate(call.results) if not state.holds(result.fingerprints)]:
        checks = [check for n in stale if (check := call.results[n].check)]
        try:
            for place, result in zip(
                stale, evaluated(session, call.table, checks, has_previous), strict=True
            ):
                call.results[place] = result
        except AssayError as error:
            cell = f" in cell {call.run.cell.number}" if call.run and call.run.cell.number else ""
            raise AssayError(
                f"{error}\nA check holds for the rows that are published,"
                f" and the table was changed after this"
                f" one{cell}. Edit or delete the check."
            ) from None


def of_cells(calls: list[Call], replay: RunAll) -> list[Call]:
    """Those that the cells state as they now stand, in their order; then those that no cell made."""
    runs = replay.runs
    stated = sorted((call for call in calls if call.run in runs), key=lambda call: runs.index(call.run))
    for call in stated:
        is_replaced = call.subject.startswith("temp.") and replay.writers.get(call.subject, -1) > runs.index(
            call.run
        )
        call.is_settled |= is_replaced and not call.results.failures
    return [*stated, *(call for call in calls if not (call.run and call.run.cell.id))]


def without_replaced(calls: list[Call], new: Call) -> list[Call]:
    """Where there are no cells to edit, stating a check again takes the place of its first statement."""
    same = {result.identity for result in new.results}
    for call in (
        call for call in calls if call.run is new.run or not (call.run and _is_in_a_notebook(call.run))
    ):
        call.results = Results(result for result in call.results if result.identity not in same)
    return [call for call in calls if call.results]


def _is_in_a_notebook(run: CellRun) -> bool:
    return bool(run.cell.id or run.cell.number)


def with_retired(state: State, checks: list[CheckResult], retired: Collection[str]) -> list[CheckResult]:
    """A table that no cell makes any more stays as it was checked, and need not keep up with others."""
    tables = {name for name in retired if not state.definitions.get(name)}  # a view's rows still change
    standing = [c for c in checks if c["table"].lower() not in tables or state.holds(c["fingerprints"])]
    unchecked = tables - {check["table"].lower() for check in standing}
    for name, last in {check["table"].lower(): check for check in checks}.items():
        if name in unchecked and state.holds(own := {name: last["fingerprints"].get(name)}):
            result = Result(last["table"], _UNCHANGED, "pass", last["examined"], 0, fingerprints=own)
            standing.append({**result.summary(), "notebook": last.get("notebook")})
    return standing


def inherited(
    session: Session, base: Record, checks: list[CheckResult], has_previous: bool
) -> list[CheckResult]:
    """The checks of the build that the draft began as, run again where their inputs changed."""
    found = []
    for old in each_once(checks):
        if session.state.holds(old["fingerprints"]):
            found.append(old)
        elif planned := _plan_of(base, old):
            again = _counted_again(session, base, *planned, old, has_previous)
            found += [{**result.summary(), "notebook": old.get("notebook")} for result in again]
    return found


def trials_of(base: Record, checks: list[CheckResult], known: list[Trial]) -> list[Trial]:
    """Those with the plans of inherited checks, which the next build needs too, unless they are `known`."""
    wanted = {id(planned[0]) for check in checks if (planned := _plan_of(base, check))}
    return [trial for trial in base.trials if id(trial.get("checking")) in wanted and trial not in known]


def _plan_of(base: Record, old: CheckResult) -> tuple[CheckPlan, int] | None:
    """The last that has this check, with its place there. One that compares is planned with other SQL."""
    namesakes = [
        (plan, place)
        for plan in (trial["checking"] for trial in reversed(base.trials) if "checking" in trial)
        for place, check in enumerate(plan["checks"])
        if (check["terms"]["table"], check["terms"]["name"]) == (old["table"], old["name"])
    ]

    def likeness(found: tuple[CheckPlan, int]) -> tuple[bool, bool]:
        check = found[0]["checks"][found[1]]
        return check["sql"] == old["sql"], leniency_of(check["terms"]) == old.get("leniency")

    return max(namesakes, key=likeness, default=None)


def _counted_again(
    session: Session, base: Record, plan: CheckPlan, place: int, old: CheckResult, has_previous: bool
) -> list[Result]:
    con, checks = session.con, plan["checks"]
    had = {name.lower(): types for name, types in base.columns.items()}.get(
        old["table"].lower().partition(".")[2]
    )
    try:
        if checks[place]["terms"]["unit"] == "column" and had != columns_of(con, old["table"].lower()):
            raise AssayError("The table's columns have changed.")
        if (when := plan.get("when")) and not database.one(con, when)[0]:
            return []
        rows = [
            database.one(con, query["sql"])
            if place in query["counts"] and (has_previous or not checks[place]["compares"])
            else None
            for query in plan["queries"]
        ]
        result = recording.judged(
            plan, rows, lambda n: sample_of(con, checks[n]["sql"], checks[n]["shown"] or ())
        )[place]
    except (AssayError, duckdb.Error) as error:
        home = old.get("notebook") or "the notebook that built it"
        raise AssayError(
            f"{old['table']}: {old['name']} is a check of {home}, and cannot be run again here, where what it"
            f" reads was changed. Make that change in {home}.\n{str(error).splitlines()[0]}"
        ) from None
    read = {key: session.state.fingerprints.get(key) for key in old["fingerprints"] if is_relation(key)}
    return [replace(result, fingerprints=old["fingerprints"] | read, con=con)]
