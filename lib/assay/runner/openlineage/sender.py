"""Sending events with OpenLineage's own client. A server never fails a run."""

import json
import logging
import threading
import time
from queue import SimpleQueue

from openlineage.client import OpenLineageClient
from openlineage.client import event_v2 as spec
from openlineage.client.facet_v2 import column_lineage_dataset as lineage
from openlineage.client.transport.http import HttpTransport
from requests.exceptions import HTTPError, RetryError

from assay.runner.openlineage.events import PRODUCER, Json

CLIENT_TIMEOUT = 5  # seconds, unless the user sets another
PATIENCE = CLIENT_TIMEOUT + 1  # seconds without an answer, after which a finished run waits no longer
spec.set_producer(PRODUCER)


def _typed(columns: Json) -> lineage.ColumnLineageDatasetFacet:
    """Where the client is set to shorten the names of data sets, it looks for them in this class too."""
    inputs = {name: [lineage.InputField(**each) for each in columns[name]["inputFields"]] for name in columns}
    return lineage.ColumnLineageDatasetFacet({name: lineage.Fields(own) for name, own in inputs.items()})


def _for_the_client(line: str) -> spec.RunEvent:
    event = json.loads(line)
    for facets in (each["facets"] for each in event["outputs"] if "columnLineage" in each["facets"]):
        facets["columnLineage"] = _typed(facets["columnLineage"]["fields"])
    return spec.RunEvent(
        eventType=spec.RunState[event["eventType"]],
        eventTime=event["eventTime"],
        run=spec.Run(**event["run"]),
        job=spec.Job(**event["job"]),
        inputs=[spec.InputDataset(**each) for each in event["inputs"]],
        outputs=[spec.OutputDataset(**each) for each in event["outputs"]],
    )


class Sender:
    """Sends in a thread, which a finished run waits for as long as the server goes on answering."""

    def __init__(self) -> None:
        # The client's and urllib3's messages quote the address, with any key or password in it.
        for name in ("openlineage", "urllib3"):
            logging.getLogger(name).addHandler(logging.NullHandler())
            logging.getLogger(name).propagate = False
        self.queue: SimpleQueue[str | None] = SimpleQueue()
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
            for line in iter(self.queue.get, None):
                self._send(client, _for_the_client(line))
            self.silent_since = self.silent_since or time.monotonic()
            client.close()
        except Exception as error:
            self.troubles.append(type(error).__name__)

    def _send(self, client: OpenLineageClient, event: spec.RunEvent) -> None:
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
