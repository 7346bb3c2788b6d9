"""The top of the report: can the data be trusted, where is it from, and which build is each part of."""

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


def is_from(run: RunSummary, record: Record) -> bool:
    """Times are whole seconds, and the run before may have published in this one's first."""
    if record.published_at == run["started_at"]:
        passed = [each["name"] for each in run["notebooks"] if each["status"] in ("passed", "warned")]
        return record.notebook is None or record.notebook in passed
    return (record.published_at or "") > run["started_at"]


def is_stale(record: Record, records: dict[str, Record]) -> bool:
    return any(name in records and records[name].build_id != was for name, was in record.inputs.items())


@dataclass(frozen=True)
class LayerStatus:
    """A published layer. One that `is_old` is not what this run's files and notebooks would give."""

    layer: str
    published_at: str
    is_new: bool  # this run has published it
    is_old: bool


def builds(run: RunSummary, records: dict[str, Record]) -> dict[str, LayerStatus]:
    done = {each["name"] for each in run["notebooks"] if each["status"] not in ("failed", "not run")}
    found = {}
    for layer, record in records.items():
        is_left = bool(run["failure"]) and not is_from(run, record) and record.notebook not in done
        found[layer] = LayerStatus(
            layer, record.published_at or "", is_from(run, record), is_left or is_stale(record, records)
        )
    return found


@dataclass(frozen=True)
class Problem:
    """A check that did not pass. Without a `layer`, it is about a draft that was not published."""

    check: CheckResult
    layer: str | None
    notebook: str | None
    cell: int | None


def home_of(check: CheckResult, records: dict[str, Record]) -> str | None:
    """The published layer that has this very result."""

    def told(each: CheckResult) -> tuple[object, ...]:
        return each["table"], each["name"], each["status"], each["detail"], each["fingerprints"]

    return next((layer for layer, record in records.items() if told(check) in map(told, record.checks)), None)


def problems(run: RunSummary, checks: list[CheckResult], records: dict[str, Record]) -> list[Problem]:
    cells = {
        (planned["terms"]["table"], planned["terms"]["name"]): (trial["notebook"], trial["cell"])
        for record in records.values()
        for trial in record.trials
        for planned in (trial["checking"]["checks"] if "checking" in trial else ())
    }
    found = []
    for check in (check for check in checks if check["status"] != "pass"):
        layer, place = home_of(check, records), cells.get((check["table"], check["name"]), (None, None))
        if run["failure"] and check["status"] == "fail":
            place = run["failure"]["notebook"], run["failure"]["cell"]
        elif not layer:
            place = check.get("notebook"), None
        found.append(Problem(check, layer, *place))
    return found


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


def left_empty(records: dict[str, Record]) -> dict[str, list[str]]:
    """By missing file, the tables of the last layer that have no rows for want of it."""
    found = defaultdict(list)
    for last in [*records.values()][-1:]:
        for table, file in sorted(last.starved.items()):
            if table.startswith(f"{last.layer}."):
                found[file].append(table)
    return dict(found)


def slowest_statements(records: dict[str, Record]) -> list[tuple[str, float, str]]:
    """Each with its layer."""
    seconds: dict[tuple[str, str], float] = defaultdict(float)
    for record in records.values():
        for statement in record.statements:
            if target := statement["target"]:
                seconds[target.replace("temp.", f"{record.layer}: ", 1), record.layer] += statement["seconds"]
    return sorted(
        ((name, time, layer) for (name, layer), time in seconds.items()), key=lambda each: -each[1]
    )[:7]
