"""A call's checks as plain data for the record, and their results from that alone."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from assay.checks import planner
from assay.checks.comparisons import NO_PREVIOUS
from assay.checks.model import QueryRule
from assay.checks.planner import Step, Tally
from assay.checks.results import Result, Results
from assay.checks.verdicts import judge, terms_of
from assay.core.formatting import Table
from assay.record.entries import CheckPlan
from assay.record.fingerprints import is_relation

_NOTHING = Tally(0, 0, 0, 0, 0, [])


def described(results: Sequence[Result]) -> CheckPlan:
    steps = {_general(result.step): result for result in results if result.step}
    places = {step: place for place, step in enumerate(steps)}
    return {
        "checks": [
            {
                "terms": terms_of(step),
                "sql": planner.failing_rows(step),
                "shown": step.shown,
                "columns": list(result.columns),
                "key": list(result.key),
                "reads": sorted(filter(is_relation, result.fingerprints)),
                "compares": step.compares,
            }
            for step, result in steps.items()
        ],
        "queries": [
            {"sql": planner.query(batch), "counts": [places[step] for step in batch]}
            for batch in planner.batches(list(steps))
        ],
    }


def _general(step: Step) -> Step:
    """A comparison with the published table is recorded whole, even if there was none this time."""
    if isinstance(step.rule, QueryRule) and step.rule.compared:
        return replace(step, rule=replace(step.rule.compared, compared=step.rule.compared))
    return step


def judged(
    plan: CheckPlan, rows: Sequence[Sequence[Any] | None], sample: Callable[[int], Table | None]
) -> Results:
    """From the one row of each query, or None where there is no published table to compare with.

    `sample` gives a few failing rows of the check at a place.
    """
    tallies: dict[int, Tally] = {}
    for query, row in zip(plan["queries"], rows, strict=True):
        if row is not None:
            tallies.update(zip(query["counts"], planner.tallies(row), strict=True))
    results = Results()
    for place, check in enumerate(plan["checks"]):
        terms, tally = check["terms"], tallies.get(place, _NOTHING)
        if check["compares"]:
            terms = terms | {"why_empty": "" if place in tallies else NO_PREVIOUS}
        shown = sample(place) if tally.failing_groups and check["shown"] is not None else None
        more = {"columns": check["columns"], "key": check["key"], "is_change": check["compares"]}
        results.append(
            judge(terms, tally, check["sql"], shown, fingerprints=dict.fromkeys(check["reads"]), **more)
        )
    return results
