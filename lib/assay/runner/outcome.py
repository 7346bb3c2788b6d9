"""How a run went: `run.json`, and the same in the terminal."""

import shlex
import sys
import time
import uuid
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

from assay.core.files import timestamp
from assay.core.formatting import counted
from assay.core.workbook import Workbook
from assay.record import LAYERS, describe_source, published_records, staleness
from assay.runner.progress import list_warnings, shown
from assay.sources.delivery import Delivery
from assay.sources.settings import Settings

if TYPE_CHECKING:
    from assay.runner.kernel import Failure

Checks = list[dict[str, Any]]
UNFINISHED = "The run was killed, or is still going."


def status_of(checks: Checks, failure: object = None) -> str:
    if failure:
        return "failed"
    return "warned" if any(check["status"] != "pass" for check in checks) else "passed"


def tally_of(checks: Checks) -> str:
    warnings = sum(check["status"] != "pass" for check in checks)
    return f"{counted(len(checks), 'check')}: {len(checks) - warnings} passed, {warnings} warned."


@dataclass
class Outcome:
    workbook: Workbook
    out: Path
    settings: Settings
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    started: float = field(default_factory=time.time)
    notebooks: list[dict[str, Any]] = field(default_factory=list)
    checks: Checks = field(default_factory=list)
    failure: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        self.before = published_records(self.out)

    @property
    def did_nothing(self) -> bool:
        return all(notebook["status"] == "skipped" for notebook in self.notebooks)

    def add(self, notebook: Path, status: str, seconds: float, checks: Checks) -> None:
        self.notebooks.append({"name": notebook.stem, "status": status, "seconds": seconds})
        self.checks += checks

    def fail(self, notebook: Path, failure: "Failure") -> None:
        where = notebook.name + (f", cell {failure.cell}." if failure.cell else ".")
        layer = next((layer for layer in LAYERS if layer in notebook.stem), None)
        if layer and published_records(self.out, (layer,)).get(layer) == self.before.get(layer):
            kept = "; the last good one is still in place" if layer in self.before else ""
            where += f" {layer.capitalize()} was not published{kept}."
        self.failure = {"notebook": notebook.stem, **vars(failure), "where": where}

    def summary(self) -> dict[str, Any]:
        delivery = Delivery.current(self.out)
        if delivery and delivery.location != self.settings.location:
            delivery = None  # this run's fetch failed, and that is an earlier one's
        source = delivery and {
            key: value for key, value in delivery.provenance().items() if key != "location"
        }
        return {
            "status": status_of(self.checks, self.failure),
            "id": self.id,
            "workbook": self.workbook.name,
            "title": self.workbook.title,
            "started_at": timestamp(self.started),
            "seconds": round(time.time() - self.started, 2),
            "source": source,
            "parameters": self.settings.parameters,
            "failure": self.failure,
            "notebooks": self.notebooks,
            "checks": self.checks,
        }

    def tell(self) -> int:
        """Print the verdict, and return the exit status."""
        if self.failure:
            print(f"\n{self.failure['message']}\n  {self.failure['where']}", file=sys.stderr)
            if (last := Settings.of(self.out)) and last.location != self.settings.location:
                again = shlex.quote(self.settings.location)
                print(f"  To try this source again, name it again: --source {again}", file=sys.stderr)
            return 1 if self.failure["is_check"] else 2
        print()
        list_warnings(self.checks)
        for sentence in staleness(published_records(self.out)):
            print(f"! {sentence}")
        if self.did_nothing:
            print("Nothing has changed since the last run, so nothing was run. --force runs it all.")
        print(tally_of(self.checks))
        source = self.summary()["source"]
        print(describe_source(source))
        if source and source["date"] and self.settings.is_remote:
            age = counted(max(0, (date.today() - date.fromisoformat(source["date"])).days), "day")
            print(f"The downloaded files are {age} old. To ask for newer ones, name the source.")
        return 0

    def announce(self) -> None:
        place = self.settings.location
        source = shown(Path(place)) if Path(place).is_absolute() else place
        given = ", ".join(f"{name}={value!r}" for name, value in self.settings.parameters.items())
        print(f"Workbook {self.workbook.name}, into {shown(self.out)}")
        print(f"Source: {source}\nParameters: {given or 'the defaults'}", flush=True)
        held = (self.before["bronze"].source if "bronze" in self.before else None) or {"location": place}
        if held["location"] != place:
            print(f"This replaces what bronze holds, which is from {held['label']}.", flush=True)
