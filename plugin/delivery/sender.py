"""Takes events from spools to the server, and decides what each answer means."""

import random
import threading
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from corrobot.delivery.spool import Spool, SpoolError
from corrobot.delivery.troubles import Troubles
from corrobot.ecs import Event
from corrobot.elastic.client import Client, Outcome, ServerError

MAX_BATCH = 500  # events
FIRST_WAIT, LONGEST_WAIT = 0.2, 10.0  # seconds

_STORED = (200, 201, 409)  # 409: an earlier try got through
_REJECTED = (400, 413)  # the document's own fault; any other status may pass
_ADVICE = {
    401: "Check api_key, or user and password",
    403: "Check that the writer has create_doc and auto_configure, and that no index is blocked",
    404: "Check the URL, and run `corrobot setup`",
}


class Sender:
    """A thread. Each data stream backs off alone, so that a blocked index holds up no other."""

    def __init__(
        self, client: Client, spools: Sequence[Spool], troubles: Troubles, counts: Counter[str]
    ) -> None:
        self._client = client
        self._spools = spools
        self._troubles = troubles
        self._counts = counts
        self._batch = MAX_BATCH
        self._held: dict[str, tuple[float, float]] = {}  # by stream: the next try, and the wait before it
        self._wake = threading.Event()
        self._stopping = False
        self._thread = threading.Thread(target=self._run, name="sender", daemon=True)
        self._thread.start()

    def wake(self) -> None:
        self._wake.set()

    def stop(self) -> None:
        """A request that is under way is abandoned: its events stay in the spool."""
        self._stopping = True
        self._wake.set()
        self._thread.join(1)

    def _run(self) -> None:
        while not self._stopping:
            self._wake.clear()
            if not any(self._send_from(spool) for spool in self._spools):
                self._let_go()
                self._wake.wait(0.1 if self._held else 1)

    def _let_go(self) -> None:
        """Held events can also leave by another process that shares the spool, or by its limit."""
        with suppress(SpoolError):
            if self._held and not any(spool.count() for spool in self._spools):
                self._held.clear()
                self._troubles.end("delivery_held", "no event waits any more")

    def _send_from(self, spool: Spool) -> bool:
        now = time.monotonic()
        events: list[Event] = []
        try:
            events = spool.waiting(self._batch, [name for name, (due, _) in self._held.items() if due > now])
            if events:
                self._settle(spool, events, self._ask(events))
        except SpoolError as error:
            if not self._stopping:
                self._troubles.begin("disk_full", str(error))
            self._hold({event.stream for event in events})
            return False
        return bool(events)

    def _ask(self, events: Sequence[Event]) -> list[Outcome]:
        try:
            outcomes = self._client.bulk(events)
        except ServerError as error:
            if error.status in (413, 429):  # a circuit breaker's 429 is also about size
                self._batch = max(1, len(events) // 2)
            if error.status == 413 and len(events) > 1:
                return self._ask(events[: len(events) // 2]) + self._ask(events[len(events) // 2 :])
            # A 400 for the whole request comes from a proxy or a wrong URL, not from a document.
            return [Outcome(0 if error.status == 400 else error.status, str(error))] * len(events)
        except Exception as error:
            # Whatever answers at that URL, the thread must live: nothing else would send.
            return [
                Outcome(0, f"{self._client.name} gave an unusable answer ({type(error).__name__})")
            ] * len(events)
        self._batch = min(MAX_BATCH, self._batch + self._batch // 4 + 1)
        return outcomes

    def _settle(self, spool: Spool, events: Sequence[Event], outcomes: Sequence[Outcome]) -> None:
        stored: list[str] = []
        rejected: dict[str, str] = {}
        held: dict[str, Outcome] = {}
        for event, outcome in zip(events, outcomes, strict=True):
            if outcome.status in _STORED:
                stored.append(event.id)
            elif outcome.status in _REJECTED:
                rejected[event.id] = outcome.error
            else:
                held[event.stream] = outcome
        spool.settle(stored, rejected)
        self._counts["stored"] += len(stored)
        self._counts["rejected"] += len(rejected)
        if rejected:
            self._troubles.mention(
                "events_rejected",
                f"the server rejected {len(rejected)} events ({next(iter(rejected.values()))}). "
                "They are set aside; mend the cause, then run `corrobot check --resend`",
            )
        for stream in {event.stream for event in events} - held.keys():
            self._held.pop(stream, None)
        self._hold(set(held))
        if held:
            self._counts["retries"] += 1
            outcome = next(iter(held.values()))
            advice = _ADVICE.get(outcome.status, "Trying again")
            self._troubles.begin("delivery_held", f"events wait in the spool: {outcome.error}. {advice}")
        elif not self._held:
            self._troubles.end("delivery_held", "the server takes events again")

    def _hold(self, streams: set[str]) -> None:
        spread = random.uniform(0.5, 1)
        for stream in streams:
            wait = min(LONGEST_WAIT, 2 * self._held[stream][1]) if stream in self._held else FIRST_WAIT
            self._held[stream] = time.monotonic() + wait * spread, wait
