"""OpenLineage events go to `lineage.jsonl`, and to any server that is named, which never fails a run."""

import logging
import sys
import threading
import time
from collections.abc import Iterable
from queue import SimpleQueue
from typing import Any

from openlineage.client import OpenLineageClient
from openlineage.client.serde import Serde
from openlineage.client.transport.http import HttpTransport
from requests.exceptions import HTTPError, RetryError

from assay.core.files import write_text
from assay.record import LAYERS, Record
from assay.runner.lineage_events import LayerRun, WorkbookRun
from assay.sources.delivery import Delivery

CLIENT_TIMEOUT = 5  # seconds, unless the user sets another
PATIENCE = CLIENT_TIMEOUT + 1  # seconds without an answer, after which a finished run waits no longer


class EventLog:
    def __init__(self, run: WorkbookRun) -> None:
        self.run = run
        self.lines: list[str] = []
        self.sender = Sender()
        self.emit([run.event("START", run.started)])

    def layer(self, records: dict[str, Record], name: str, **outcome: Any) -> None:
        delivery = Delivery.current(self.run.out)
        files = {f.name: delivery.path_of(self.run.out, f) for f in delivery.files} if delivery else {}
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
    """Sends in a thread, which a finished run waits for as long as the server goes on answering."""

    def __init__(self) -> None:
        # The client's and urllib3's messages quote the address, with any key or password in it.
        for name in ("openlineage", "urllib3"):
            logging.getLogger(name).addHandler(logging.NullHandler())
            logging.getLogger(name).propagate = False
        self.queue: SimpleQueue[Any] = SimpleQueue()
        self.troubles: list[str] = []
        self.patience: float = PATIENCE
        self.silent_since: float | None = None  # the first request that has had no answer
        self.thread = threading.Thread(target=self._send_all, daemon=True)
        self.thread.start()

    def _send_all(self) -> None:
        try:
            client = OpenLineageClient()
            if client.transport.kind == "console":  # which is what the client picks when nothing is named
                return
            if isinstance(client.transport, HttpTransport):
                config = client.transport.config
                self.patience += max(0, config.timeout - CLIENT_TIMEOUT)
                # By default the client spends nine seconds on each event that gets a 500.
                config.retry = {"status": 1, **config.retry}
            for event in iter(self.queue.get, None):
                self._send(client, event)
            self.silent_since = self.silent_since or time.monotonic()
            client.close()
        except Exception as error:
            self.troubles.append(type(error).__name__)

    def _send(self, client: OpenLineageClient, event: Any) -> None:
        self.silent_since = self.silent_since or time.monotonic()
        try:
            client.emit(event)
        except HTTPError as error:
            self.troubles.append(f"the server answered {error.response.status_code}")
        except RetryError:
            self.troubles.append("the server answered with an error of its own")
        except Exception as error:
            self.troubles.append(type(error).__name__)
            return
        self.silent_since = None

    def close(self) -> str | None:
        """What went wrong first, if anything did."""
        self.queue.put(None)
        started, has_told = time.monotonic(), False
        while self.thread.is_alive():
            now = time.monotonic()
            if now - (self.silent_since or now) > self.patience:
                self.troubles.append(f"the server has not answered for {self.patience:g} s")
                break
            if now - started > self.patience and not has_told:
                print("Waiting for the OpenLineage server. Ctrl-C stops sending.", flush=True)
                has_told = True
            try:
                self.thread.join(0.1)
            except KeyboardInterrupt:  # the run itself is over, and its result stands
                self.troubles.append("interrupted")
                break
        return next(iter(self.troubles), None)
