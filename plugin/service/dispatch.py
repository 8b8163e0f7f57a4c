"""A thread between the detectors and the outputs, so that a slow disk never holds up a robot."""

import threading
from collections import deque

from corrobot.delivery import Outputs
from corrobot.detector.findings import Finding, Incident
from corrobot.ecs import Encoder, Event
from corrobot.service.log import log

MOST_WAITING = 20_000  # in each queue, while an output hangs
BATCH = 200


class Dispatch:
    """`failure` is set when standard output has been closed, which ends the service."""

    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder
        self.failure: Exception | None = None
        self.dropped = 0
        self._urgent: deque[Finding | Event] = deque()
        self._routine: deque[Finding | Event] = deque()
        self._wake = threading.Event()
        self._stopping = False

    def put(self, item: Finding | Event) -> None:
        urgent = isinstance(item, Incident) or (isinstance(item, Event) and item.kind != "metric")
        queue = self._urgent if urgent else self._routine
        if len(queue) >= MOST_WAITING:
            self.dropped += 1
        else:
            queue.append(item)
            self._wake.set()

    def start(self, outputs: Outputs) -> None:
        self._thread = threading.Thread(target=self._run, args=(outputs,), name="dispatch", daemon=True)
        self._thread.start()

    def stop(self, patience: float) -> None:
        self._stopping = True
        self._wake.set()
        self._thread.join(patience)

    def _run(self, outputs: Outputs) -> None:
        while self._urgent or self._routine or not self._stopping:
            self._wake.clear()
            events: list[Event] = []
            for queue in (self._urgent, self._routine):
                while queue and len(events) < BATCH:
                    events += self._encode(queue.popleft())
            try:
                outputs.send(events)
            except Exception as error:
                self.failure = error
                return
            if not (self._urgent or self._routine or self._stopping):
                self._wake.wait(1)

    def _encode(self, item: Finding | Event) -> list[Event]:
        try:
            return [item if isinstance(item, Event) else self.encoder.encode(item)]
        except Exception:
            self.dropped += 1
            log.exception("internal error: a finding cannot be encoded")
            return []
