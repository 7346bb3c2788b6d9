"""OpenLineage events go to `lineage.jsonl`, and to any server that is named, which never holds up a run."""

import logging
import sys
import threading
import time
from collections.abc import Iterable
from queue import SimpleQueue
from typing import Any

from openlineage.client import OpenLineageClient
from openlineage.client.serde import Serde

from assay.core.files import write_text
from assay.record import LAYERS, Record
from assay.runner.lineage_events import LayerRun, WorkbookRun
from assay.sources.delivery import Delivery

GRACE = 4  # seconds that a finished run waits for the server


class EventLog:
    def __init__(self, run: WorkbookRun) -> None:
        self.run = run
        self.lines: list[str] = []
        self.sender = Sender()
        self.emit([run.event("START", run.started)])

    def layer(self, records: dict[str, Record], name: str, **outcome: Any) -> None:
        delivery = Delivery.current(self.run.out)
        files = {f.name: self.run.out / delivery.folder / f.name for f in delivery.files} if delivery else {}
        so_far = {layer: records[layer] for layer in LAYERS[: LAYERS.index(name) + 1] if layer in records}
        self.emit(LayerRun(self.run, so_far, files=files, **outcome).events())

    def close(self, error: Any) -> None:
        self.emit([self.run.event("FAIL" if error else "COMPLETE", time.time(), error)])
        if trouble := self.sender.close():
            print(
                f"! OpenLineage events were not all sent: {trouble}. They are in lineage.jsonl.",
                file=sys.stderr,
            )

    def emit(self, events: Iterable[Any]) -> None:
        for event in events:
            self.lines.append(Serde.to_json(event) + "\n")
            self.sender.queue.put(event)
        write_text(self.run.out / "lineage.jsonl", "".join(self.lines))


class Sender:
    """Sends in a thread that the process does not wait for, and gives up at the first failure."""

    def __init__(self) -> None:
        # The client's and urllib3's messages quote the address, with any key or password in it.
        for name in ("openlineage", "urllib3"):
            logging.getLogger(name).addHandler(logging.NullHandler())
            logging.getLogger(name).propagate = False
        self.queue: SimpleQueue[Any] = SimpleQueue()
        self.trouble: str | None = f"the server had not taken them {GRACE} s after the run"
        self.thread = threading.Thread(target=self._send, daemon=True)
        self.thread.start()

    def _send(self) -> None:
        try:
            client = OpenLineageClient()
            if client.transport.kind != "console":  # which is what the client picks when nothing is named
                for event in iter(self.queue.get, None):
                    client.emit(event)
                client.close()
            self.trouble = None
        except Exception as error:
            status = getattr(getattr(error, "response", None), "status_code", None)
            self.trouble = f"the server answered {status}" if status else type(error).__name__

    def close(self) -> str | None:
        self.queue.put(None)
        self.thread.join(GRACE)
        return self.trouble
