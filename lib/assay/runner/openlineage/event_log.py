"""OpenLineage events go to `lineage.jsonl`, and to any server that is named."""

import json
import os
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from assay.core.files import write_text
from assay.record import LAYERS, Record
from assay.runner.openlineage.events import Json, LayerRun, WorkbookRun
from assay.sources.delivery import Delivery

if TYPE_CHECKING:
    from assay.runner.openlineage.sender import Sender


def _sender() -> "Sender | None":
    """None unless the client would find settings, in one of the three places where it looks."""
    files = [Path("openlineage.yml"), Path("~/.openlineage/openlineage.yml").expanduser()]
    if not any(name.startswith("OPENLINEAGE_") for name in os.environ) and not any(map(Path.exists, files)):
        return None
    from assay.runner.openlineage.sender import Sender

    return Sender()


class EventLog:
    def __init__(self, run: WorkbookRun) -> None:
        self.run = run
        self.lines: list[str] = []
        self.sender = _sender()
        self.emit([run.event("START", run.started)])

    def layer(self, records: dict[str, Record], name: str, **outcome: Any) -> None:
        delivery = Delivery.current(self.run.out)
        files = {f.name: delivery.path_of(self.run.out, f) for f in delivery.files} if delivery else {}
        so_far = {layer: records[layer] for layer in LAYERS[: LAYERS.index(name) + 1] if layer in records}
        self.emit(LayerRun(self.run, so_far, files=files, **outcome).events())

    def close(self, error: Any) -> None:
        self.emit([self.run.event("FAIL" if error else "COMPLETE", time.time(), error)])
        if self.sender and (trouble := self.sender.close()):
            print(
                f"! OpenLineage events were not all sent: {trouble}. They are in lineage.jsonl.",
                file=sys.stderr,
            )

    def emit(self, events: Iterable[Json]) -> None:
        for event in events:
            self.lines.append(json.dumps(event, sort_keys=True) + "\n")
            if self.sender:
                self.sender.queue.put(self.lines[-1])
        write_text(self.run.out / "lineage.jsonl", "".join(self.lines))
