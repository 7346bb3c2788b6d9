"""What a check's counts mean. It takes no connection, so counts from a recorded query can be judged too."""

from typing import Any

from assay.checks.model import QueryRule
from assay.checks.planner import Step, Tally
from assay.checks.results import Result
from assay.core.formatting import Table, as_text, counted
from assay.record.entries import Status, Terms


def terms_of(step: Step) -> Terms:
    check, table, rule = step.check, step.table, step.rule
    return {
        "table": table.label,
        "name": check.name,
        "severity": check.severity,
        "tolerance": step.tolerance if isinstance(step.tolerance, str) else int(step.tolerance),
        "on_empty": rule.on_empty,
        "has_where": bool(table.where),
        "labels": table.group_labels if step.keys else [],
        "unit": rule.unit if isinstance(rule, QueryRule) else "row",
        "why_empty": rule.why_empty if isinstance(rule, QueryRule) else "",
    }


def judge(terms: Terms, tally: Tally, sql: str, sample: Table | None, **more: Any) -> Result:
    counts = (tally.examined, tally.failed, tally.skipped)
    status, detail, groups = _status(terms, tally), _detail(terms, tally), _groups(terms["labels"], tally)
    more |= {"groups": groups, "leniency": leniency_of(terms)}
    return Result(terms["table"], terms["name"], status, *counts, sql, detail, sample, **more)


def leniency_of(terms: Terms) -> str:
    return f"{terms['severity']} above {terms['tolerance']}"


def _status(terms: Terms, tally: Tally) -> Status:
    if tally.failing_groups or (not tally.examined and terms["on_empty"] == "fail"):
        return "fail" if terms["severity"] == "error" else "warn"
    return "pass" if tally.examined or terms["on_empty"] == "pass" else "empty"


def _detail(terms: Terms, tally: Tally) -> str:
    labels, tolerance, unit = terms["labels"], terms["tolerance"], terms["unit"]
    skipped = f"{counted(tally.skipped, 'row')} skipped" if tally.skipped else ""
    if not tally.examined and not tally.failed and terms["on_empty"] != "pass":
        nothing = "no row meets the where" if terms["has_where"] else "the table has no rows"
        return f"Nothing was examined: {terms['why_empty'] or skipped or nothing}"
    verb = "fails" if tally.failed == 1 else "fail"
    text = f"{tally.failed:,} of {counted(tally.examined, unit)} {verb}"
    if tally.failed > tally.examined:  # no_rows, whose query need not return rows of the table
        text = f"{counted(tally.failed, unit)} found"
    if labels and tally.failing_groups:
        place = ", past the tolerance in" if tolerance else ", in"
        text += f"{place} {tally.failing_groups:,} of {counted(tally.groups, 'group')}"
    if tolerance:
        text += f" (the tolerance is {tolerance}{' in each group' if labels else ''})"
    if not labels and tally.worst and tally.worst[0]["note"]:
        text += f": {as_text(tally.worst[0]['note'])}"
    return f"{text}; {skipped}" if skipped else text


def _groups(labels: list[str], tally: Tally) -> Table | None:
    if not labels or not tally.worst:
        return None
    columns = [*labels, "examined", "failed"]
    columns += ["found"] if any(group["note"] for group in tally.worst) else []
    rows = [
        [*g["keys"], f"{g['examined']:,}", f"{-g['rank']:,}", g["note"]][: len(columns)] for g in tally.worst
    ]
    more = tally.failing_groups - len(rows)
    return Table(columns, rows, f"… and {counted(more, 'more group')}" if more else "")
