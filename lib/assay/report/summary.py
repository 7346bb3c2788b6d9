"""The top of the report: can the data be trusted, where is it from, and what became of its rows."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from assay.core.formatting import counted
from assay.record import Record
from assay.record.entries import CheckResult, Source
from assay.record.run_summary import RunSummary

_GRAVITY = ["fail", "warn", "empty", "pass"]


def current_checks(own: Sequence[CheckResult], records: dict[str, Record]) -> list[CheckResult]:
    """This run's checks, and those of the published layers that it did not repeat; the gravest first."""
    repeated = {(check["table"], check["name"]) for check in own}
    earlier = [
        c for record in records.values() for c in record.checks if (c["table"], c["name"]) not in repeated
    ]
    return sorted([*earlier, *own], key=lambda check: _GRAVITY.index(check["status"]))


def verdict(run: RunSummary, checks: list[CheckResult]) -> tuple[str, str]:
    """A status and its sentence."""
    failed = [check for check in checks if check["status"] == "fail"]
    warned = sum(check["status"] in ("warn", "empty") for check in checks)
    if failed:
        tables = " and ".join(dict.fromkeys(check["table"] for check in failed))
        return "failed", f"Do not rely on this run: {counted(len(failed), 'check')} failed, on {tables}."
    if run["failure"]:
        return "failed", f"Do not rely on this run: it stopped in {run['failure']['notebook']}."
    if not checks:
        return "warned", "Nothing has been checked yet."
    if warned:
        passed = f"{len(checks) - warned:,} of {counted(len(checks), 'check')} passed"
        return "warned", f"No check failed: {passed}, and {warned:,} gave a warning to read below."
    return "passed", f"The data passed every check, {len(checks):,} in all."


def sources(run: RunSummary, records: dict[str, Record]) -> list[tuple[Source, list[str]]]:
    """Each source with what was made from it. After a failed run there can be two."""
    found: dict[object, tuple[Source, list[str]]] = {}
    for name, source in [
        *((layer, r.source) for layer, r in records.items()),
        ("the last run", run["source"]),
    ]:
        if source:
            found.setdefault((source["label"], source["invented"] or source["date"]), (source, []))[1].append(
                name
            )
    return list(found.values())


@dataclass(frozen=True)
class Flow:
    """What became of one bronze table's rows. `reasons` are (action, column, reason, count)."""

    source: str
    table: str
    files: list[str]
    read: int
    kept: int
    dropped: int
    filtered: int
    reasons: list[tuple[str, str | None, str, int]]

    @property
    def values_lost(self) -> int:
        return sum(count for action, _, _, count in self.reasons if action in ("nulled", "trimmed"))


def row_flows(records: dict[str, Record]) -> list[Flow]:
    if not (silver := records.get("silver")):
        return []
    files = [(file["table"], file["name"]) for file in silver.source["files"]] if silver.source else []
    files += (
        [(table, f"{name} (missing)") for table, name in silver.source["missing"].items()]
        if silver.source
        else []
    )
    return [
        Flow(
            source,
            account["table"],
            [name for table, name in files if table == source],
            account["read"],
            account["kept"],
            account["dropped"],
            sum(account["filtered"].values()),
            [
                *account["quarantine"],
                *(("filtered", None, reason, count) for reason, count in account["filtered"].items()),
                *(("counted", column, "marked as unknown", n) for column, n in account["unknown"].items()),
            ],
        )
        for source, account in sorted(silver.accounts.items())
        if "read" in account
    ]


def slowest_statements(records: dict[str, Record]) -> list[tuple[str, float]]:
    seconds: dict[str, float] = defaultdict(float)
    for record in records.values():
        for statement in record.statements:
            if target := statement["target"]:
                seconds[target.replace("temp.", f"{record.layer}: ", 1)] += statement["seconds"]
    return sorted(seconds.items(), key=lambda item: -item[1])[:7]
