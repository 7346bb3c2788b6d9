"""A call's checks as plain data for the record: all that it takes to count them again on other rows."""

from dataclasses import asdict, replace
from typing import Any

from assay.checks import planner
from assay.checks.model import QueryRule
from assay.checks.planner import Step
from assay.checks.results import Results
from assay.checks.verdicts import Terms


def described(results: Results) -> dict[str, Any]:
    """Each of the `queries` returns one row, with a tally for each of the `checks` that it `counts`."""
    steps = {_general(result.step): result for result in results if result.step}
    places = {step: place for place, step in enumerate(steps)}
    return {
        "checks": [
            {
                "terms": asdict(Terms.of(step)),
                "sql": planner.failing_rows(step),
                "shown": step.shown,
                "columns": list(result.columns),
                "reads": sorted(result.reads),
                "compares": isinstance(step.rule, QueryRule) and step.rule.compared is not None,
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
