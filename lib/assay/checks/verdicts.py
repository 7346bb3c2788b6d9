"""What a check's counts mean. It takes no connection, so counts from a recorded query can be judged too."""

from dataclasses import dataclass
from typing import Any

from assay.checks.model import QueryRule
from assay.checks.planner import Step, Tally
from assay.checks.results import Result
from assay.core.formatting import Table, as_text, counted
from assay.record.entries import Status


@dataclass(frozen=True)
class Terms:
    """`labels` names the groups. `has_where` is whether the check leaves rows out."""

    table: str
    name: str
    severity: str
    tolerance: int | str
    on_empty: str
    has_where: bool
    labels: list[str]
    unit: str = "row"
    why_empty: str = ""

    @classmethod
    def of(cls, step: Step) -> "Terms":
        check, table, rule = step.check, step.table, step.rule
        own = (rule.unit, rule.why_empty) if isinstance(rule, QueryRule) else ()
        tolerance = check.tolerance if isinstance(check.tolerance, str) else int(check.tolerance)
        labels = table.group_labels if step.keys else []
        return cls(
            table.label, check.name, check.severity, tolerance, rule.on_empty, bool(table.where), labels, *own
        )

    def judge(self, tally: Tally, sql: str, sample: Table | None, **more: Any) -> Result:
        counts = (tally.examined, tally.failed, tally.skipped)
        status, detail, groups = self._status(tally), self._detail(tally), self._groups(tally)
        return Result(self.table, self.name, status, *counts, sql, detail, sample, groups=groups, **more)

    def _status(self, tally: Tally) -> Status:
        if tally.failing_groups or (not tally.examined and self.on_empty == "fail"):
            return "fail" if self.severity == "error" else "warn"
        return "pass" if tally.examined or self.on_empty == "pass" else "empty"

    def _detail(self, tally: Tally) -> str:
        skipped = f"{counted(tally.skipped, 'row')} skipped" if tally.skipped else ""
        if not tally.examined and not tally.failed and self.on_empty != "pass":
            nothing = "no row meets the where" if self.has_where else "the table has no rows"
            return f"Nothing was examined: {self.why_empty or skipped or nothing}"
        verb = "fails" if tally.failed == 1 else "fail"
        text = f"{tally.failed:,} of {counted(tally.examined, self.unit)} {verb}"
        if tally.failed > tally.examined:  # no_rows, whose query need not return rows of the table
            text = f"{counted(tally.failed, self.unit)} found"
        if self.labels and tally.failing_groups:
            place = ", past the tolerance in" if self.tolerance else ", in"
            text += f"{place} {tally.failing_groups:,} of {counted(tally.groups, 'group')}"
        if self.tolerance:
            text += f" (the tolerance is {self.tolerance}{' in each group' if self.labels else ''})"
        if not self.labels and tally.worst and tally.worst[0]["note"]:
            text += f": {as_text(tally.worst[0]['note'])}"
        return f"{text}; {skipped}" if skipped else text

    def _groups(self, tally: Tally) -> Table | None:
        if not self.labels or not tally.worst:
            return None
        columns = [*self.labels, "examined", "failed"]
        columns += ["found"] if any(group["note"] for group in tally.worst) else []
        rows = [
            [*g["keys"], f"{g['examined']:,}", f"{-g['rank']:,}", g["note"]][: len(columns)]
            for g in tally.worst
        ]
        more = tally.failing_groups - len(rows)
        return Table(columns, rows, f"… and {counted(more, 'more group')}" if more else "")
