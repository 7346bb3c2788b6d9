"""Running checks on a table, and deciding what their counts mean."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import duckdb

from assay.checks import planner
from assay.checks.catalog import Catalog, Relation, Spelling, is_frame, registered
from assay.checks.model import Check, GroupRule, QueryRule, RowRule
from assay.checks.planner import Step, Tally
from assay.checks.results import CheckFailed, Result, Results, sample_of
from assay.checks.subject import Subject
from assay.checks.verdicts import judge, terms_of
from assay.core import database
from assay.core.database import Connection
from assay.core.errors import AssayError, nearest
from assay.core.options import Options
from assay.notebook.current import connection_of_magic
from assay.notebook.inputs import note_inputs
from assay.record.fingerprints import State
from assay.record.journal import tell
from assay.record.parsing import parse
from assay.record.query_uses import uses_of
from assay.record.run_summary import RunCheck

Recall = Callable[[Sequence[Step], Callable[[], list[Tally]]], list[Tally]]


def check(table: Any, *checks: Check, con: Connection | None = None) -> Results:
    """Run the checks on a table, view or DataFrame, show them, and raise `CheckFailed` if one failed.

    Without `con`, a name is looked up on the connection that `%%sql` uses.
    """
    options = Options.current()
    is_own = con is None and is_frame(table)
    if con is None:
        con = database.open_connection(limit=options.memory_limit) if is_own else connection_of_magic()
    if con is None:
        raise AssayError(f"Say where {table!r} is: check(…, con=…) takes a DuckDB connection.")
    results = evaluate(con, table, checks, has_previous=True)
    if is_own:  # no session watches this connection
        for query in (result.step.everything_read for result in results if result.step):
            note_inputs(State().reading(uses_of(query) or parse(query).uses))
    return show_and_raise(results, options)


def show_and_raise(results: Results, options: Options, layer: str | None = None) -> Results:
    """The runner is told of them too, since it needs them even if their layer is never published."""
    results = results.under(options)
    results.show()
    told = [RunCheck(**result.summary(), notebook=options.notebook, layer=layer) for result in results]
    tell(options.journal, {"checks": told})
    if results.failures:
        raise CheckFailed(results)
    return results


def evaluate(
    con: Connection,
    table: Any,
    checks: Sequence[Check],
    layer: str | None = None,
    has_previous: bool = False,
    recall: Recall = lambda _, count: count(),
    spelling: Spelling | None = None,
) -> Results:
    """The results of the checks, in their order. A failure is neither shown nor raised.

    `recall` may know the counts of a batch already, and else has them counted.
    """
    checks = _distinct_names(checks)
    catalog = Catalog(con, layer, has_previous, spelling)
    with registered(con, catalog.frames):
        relation = catalog.find(table)
        steps = [_bind(catalog, relation, each) for each in checks]
        counts: dict[Step, Tally] = {}
        for batch in planner.batches(steps):
            counts.update(zip(batch, recall(batch, partial(_count, con, batch)), strict=True))
        return Results(_result(step, counts[step]) for step in steps)


def _distinct_names(checks: Sequence[Any]) -> list[Check]:
    if not checks:
        raise AssayError('Give at least one check, such as unique("id").')
    named, seen = [], Counter[str]()
    for each in checks:
        if not isinstance(each, Check):
            advice = (
                "Put * before a list of checks." if isinstance(each, list) else 'Write it as in unique("id").'
            )
            raise AssayError(f"{getattr(each, '__name__', type(each).__name__)} is not a check. {advice}")
        seen[each.name] += 1
        named.append(replace(each, name=f"{each.name} #{seen[each.name]}") if seen[each.name] > 1 else each)
    return named


@contextmanager
def _blaming(label: str, check: Check, tables: Sequence[Subject]) -> Iterator[None]:
    """Say which check an error belongs to, without the generated SQL that DuckDB quotes."""
    try:
        yield
    except (AssayError, duckdb.Error) as error:
        message = str(error).split("\n\nLINE ")[0].strip()
        unknown = re.search(r'Referenced column "(.+?)" (?:was )?not found', message)
        if unknown and isinstance(error, duckdb.Error):
            # DuckDB's own candidates cover the other table of a check that has two.
            known = re.findall(r'"([^"]*)"', message.partition("Candidate bindings")[2])
            known += [name for table in tables if not table.spelling(unknown[1]) for name in table.types]
            advice = nearest(unknown[1], (name for name in known if not name.startswith("_")))
            message = f"There is no column {unknown[1]!r}. {advice}"
        raise AssayError(f"{label}: {check.name} cannot run. {message}") from None


def _bind(catalog: Catalog, relation: Relation, check: Check) -> Step:
    tables: list[Subject] = []
    with _blaming(relation.label, check, tables):
        tables.append(Subject(catalog, relation, check.where, check.group_by_columns))
        rule = check.rule(tables[0])
        if not isinstance(rule, RowRule | GroupRule | QueryRule):
            raise AssayError("Its function must return a RowRule, a GroupRule or a QueryRule.")
        if isinstance(rule, GroupRule):
            tables[0].sql(rule.note)  # it may quote a column's value, so that column is among those used
        planner.require_one_value(step := Step(check, tables[0], rule))
        return step


def _count(con: Connection, batch: Sequence[Step]) -> list[Tally]:
    if len(batch) == 1:
        (step,) = batch
        with _blaming(step.table.label, step.check, [step.table]):
            if isinstance(step.rule, QueryRule) and step.rule.shortcut and (counts := step.rule.shortcut()):
                step = replace(step, rule=replace(step.rule, counts=counts))
            return planner.tallies(database.one(con, planner.query([step])))
    try:
        return planner.tallies(database.one(con, planner.query(batch)))
    except duckdb.InterruptException:
        raise
    except duckdb.Error as error:
        try:
            con.execute("SELECT 1")
        except duckdb.TransactionException:
            raise AssayError(
                f"A check cannot run, and the open transaction needs a ROLLBACK. {error}"
            ) from None
        # One by one, the culprit shows itself; and if memory was short, they may all fit.
        return [_count(con, [step])[0] for step in batch]


def _result(step: Step, tally: Tally) -> Result:
    table, sql = step.table, planner.failing_rows(step)
    sample = None
    if tally.failing_groups and step.shown is not None:
        with _blaming(table.label, step.check, [table]):
            sample = sample_of(table.con, sql, step.shown)
    return judge(
        terms_of(step),
        tally,
        sql,
        sample,
        columns=list(dict.fromkeys(table.used)),
        key=step.rule.key if isinstance(step.rule, QueryRule) else (),
        is_change=step.compares,
        check=step.check,
        step=step,
        con=table.con,
        frames=table.catalog.frames,
    )
