"""Keeps one robot's topics coming, through restarts, stalls and lost Wi-Fi."""

import asyncio
import random
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from corrobot.collectors import messages
from corrobot.collectors.errors import InputError
from corrobot.collectors.messages import Refused
from corrobot.collectors.records import Telemetry, Topic
from corrobot.collectors.rosbridge import frames
from corrobot.collectors.rosbridge.connection import Address, Closed, Connection
from corrobot.collectors.rosbridge.throttles import OCCASIONAL, Throttle, adjust

# All times are in seconds.
FIRST_RETRY, LONGEST_RETRY = 0.5, 15.0
STEADY_AFTER = 10.0  # a connection that lasts this long resets the backoff
STALLED_AFTER = 3.0
RENEW_EVERY = 6.0
RENEW_RARELY = 10  # times slower, for topics that are silent by nature
RELEASE = 1.0  # how long a stalled topic is let go
RECONNECT_AFTER = 30.0  # when every topic has stalled
ASK_AGAIN_AFTER = 30.0  # for topics that appear late
ANSWER, FIRST_ANSWER = 5.0, 1.0  # the wait for rosapi; and while the expected topics wait for it too
METER_SPAN = 2.0
BEAT = 0.5
MAX_TOPICS = 64
SCAN_RATE = 10.0  # Hz, where no model says what it needs

_SCANNERS = (messages.LASER_SCAN, messages.POINT_CLOUD)  # CBOR fails on the other types' fixed-size arrays


@dataclass
class Status:
    connected: bool = False
    listening: bool = False  # it has subscribed, on this connection or an earlier one
    problem: str = ""
    messages: int = 0
    bytes: int = 0
    mbit: float = 0.0  # over the last METER_SPAN
    refused: int = 0
    last_refusal: str = ""
    connections: int = 0
    resubscriptions: int = 0
    sockets: deque[tuple[str, int]] = field(default_factory=lambda: deque(maxlen=16))  # our latest ends


@dataclass
class _Subscription:
    topic: Topic
    throttle: Throttle
    asked: float = 0.0  # when it was last subscribed to
    heard: float = 0.0  # when it last gave a message
    released: float = 0.0  # when it was let go, if it is
    renewals: int = 0


async def offered_topics(connection: Connection, timeout: float) -> list[Topic] | None:
    """What rosapi lists, or None where it does not answer."""
    answer = await connection.ask_rosapi("topics", timeout)
    if answer is None:
        return None
    pairs = zip(answer.get("topics", ()), answer.get("types", ()), strict=False)
    return [Topic(name, messages.ros2_type(type)) for name, type in pairs if len(name) <= messages.MAX_NAME]


class Client:
    """Subscribes to `topics`, unless `choose` is given and rosapi answers.

    `choose` gets rosapi's list and the topics that have given messages, and raises InputError if it cannot.
    `on_record` gets each record, timed by `clock`. `on_news` gets sentences for a log.
    """

    def __init__(
        self,
        address: Address,
        topics: Sequence[Topic],
        on_record: Callable[[Telemetry], None],
        on_news: Callable[[str], None],
        *,
        choose: Callable[[list[Topic], list[Topic]], list[Topic]] | None = None,
        scan_rate: float | None = None,
        max_mbit: float = 20.0,
        clock: Callable[[], int] = time.time_ns,
    ) -> None:
        self.status = Status()
        self.topics = {topic.name: topic for topic in topics}
        self.address = address  # a new one is used from the next connection
        self._expected = frozenset(topics)
        self._heard: set[Topic] = set()
        self._given_up: deque[str] = deque(maxlen=MAX_TOPICS)
        self._choose, self._max_mbit, self._clock = choose, max_mbit, clock
        self._on_record, self._on_news = on_record, on_news
        self._scan_rate = scan_rate or SCAN_RATE
        self._throttles: dict[str, Throttle] = {}  # they outlast a connection
        self._subscriptions: dict[str, _Subscription] = {}
        self._period = 0

    async def run(self) -> None:
        """Until it is cancelled."""
        wait = FIRST_RETRY
        while True:
            began = time.monotonic()
            connection = Connection(self._max_mbit, self._on_publish, self._on_refused)
            try:
                await connection.open(self.address)
                await self._listen(connection)
            except Closed as error:
                if self.status.connected and time.monotonic() - began > STEADY_AFTER:
                    wait = FIRST_RETRY
                self._complain(f"{self.address}: {error}")
            finally:
                connection.close()
                self.status.connected, self.status.mbit = False, 0.0
            await asyncio.sleep(wait * random.uniform(0.5, 1))
            wait = min(2 * wait, LONGEST_RETRY)

    def _complain(self, problem: str) -> None:
        if problem != self.status.problem:
            self.status.problem = problem
            self._on_news(problem)

    async def _listen(self, connection: Connection) -> None:
        status = self.status
        status.connected, status.problem = True, ""
        status.connections += 1
        status.sockets.append(connection.local)
        self._on_news(f"connected to {self.address}")
        self._subscriptions = {}
        began = metered = time.monotonic()
        asked, counted = -float("inf"), 0
        while True:
            if self._choose and time.monotonic() - asked > self._asking_pause(time.monotonic() - began):
                # Asked before subscribing, since the expected topics may be another robot's.
                hurry = self.topics and not self._subscriptions
                asked = time.monotonic()
                self._follow(await offered_topics(connection, FIRST_ANSWER if hurry else ANSWER))
            self._subscribe_to_chosen(connection)
            await connection.keep_alive(BEAT)
            now = time.monotonic()
            self._revive(connection, now, now - began)
            if now - metered >= METER_SPAN:
                status.bytes += connection.bytes - counted
                status.mbit = (connection.bytes - counted) * 8e-6 / (now - metered)
                self._cap(connection, now - metered)
                metered, counted = now, connection.bytes

    def _asking_pause(self, age: float) -> float:
        """How long rosapi's list stays fresh, on a connection of that age."""
        if age < 2 * STALLED_AFTER or all(topic.type in OCCASIONAL for topic in self._heard):
            return STALLED_AFTER
        silent = [topic for topic in self._expected - self._heard if topic.type not in OCCASIONAL]
        return ASK_AGAIN_AFTER if silent or not self._expected else float("inf")

    def _follow(self, offered: list[Topic] | None) -> None:
        assert self._choose
        if offered is None:
            if not self.topics and not self.status.problem:
                self._complain("rosapi does not answer; name the robot's topics under `topics` in the config")
            return
        try:
            chosen = self._choose(offered, [topic for topic in self.topics.values() if topic in self._heard])
            if not chosen:
                raise InputError("rosapi lists no scan, point cloud or odometry yet")
        except InputError as error:
            self.topics = {}
            self._complain(str(error))
            return
        before, self.topics = self.topics, {topic.name: topic for topic in chosen[:MAX_TOPICS]}
        self.status.problem = ""
        if self._expected and self.topics != before:
            self._on_news(f"going by rosapi's list, listening to {', '.join(self.topics)}")

    def _subscribe_to_chosen(self, connection: Connection) -> None:
        for name, subscription in list(self._subscriptions.items()):
            if self.topics.get(name) != subscription.topic:
                connection.unsubscribe(name)
                del self._subscriptions[name], self._throttles[name]
                self._given_up.append(name)
                self._heard.discard(subscription.topic)
        for name, topic in self.topics.items():
            if name not in self._subscriptions:
                throttle = self._throttles.setdefault(name, Throttle(topic.type, self._scan_rate))
                self._subscriptions[name] = _Subscription(topic, throttle)
                self._subscribe(connection, self._subscriptions[name])

    def _subscribe(self, connection: Connection, subscription: _Subscription) -> None:
        # On ROS 2, a subscription made before a best-effort publisher exists gets nothing, and neither do
        # the clients that come to share it. Without a type, the bridge refuses an unknown topic instead.
        topic = subscription.topic
        type = topic.type if topic.type in OCCASIONAL else None
        connection.subscribe(
            topic.name, type, cbor=topic.type in _SCANNERS, throttle=subscription.throttle.spacing
        )
        subscription.asked, subscription.released = time.monotonic(), 0.0
        self.status.listening = True

    def _revive(self, connection: Connection, now: float, age: float) -> None:
        """A subscription fails without a word, so silence is the only sign.

        Clients share the bridge's subscription, which is made anew only when all have let go. So they let
        go by the time of day, and `watch` and `record` on one bridge do it together.
        """
        regular = [each for each in self._subscriptions.values() if each.topic.type not in OCCASIONAL]
        if 0 < max((each.heard for each in regular), default=0) < now - RECONNECT_AFTER:
            connection.close("every topic has stalled")
        before, self._period = self._period, int(time.time() / RENEW_EVERY)
        due = self._period != before
        for each in self._subscriptions.values():
            if each.released:
                if now - each.released >= RELEASE:
                    self._subscribe(connection, each)
            elif each.topic.type in OCCASIONAL:
                if due and not each.heard and self._period % RENEW_RARELY == 0 and age > STALLED_AFTER:
                    self._release(connection, each, now)
            elif not each.heard and age < STALLED_AFTER and now - each.asked >= RELEASE:
                self._subscribe(connection, each)  # a bridge that has just started is still discovering
            elif due and now - max(each.heard, each.asked) > STALLED_AFTER + each.throttle.spacing:
                if not each.heard and each.renewals == 1:
                    self._on_news(f"nothing comes on {each.topic.name}; subscribing again until it does")
                self._release(connection, each, now)

    def _release(self, connection: Connection, subscription: _Subscription, now: float) -> None:
        connection.unsubscribe(subscription.topic.name)
        subscription.released = now
        subscription.renewals += 1
        self.status.resubscriptions += 1

    def _cap(self, connection: Connection, span: float) -> None:
        subscriptions = list(self._subscriptions.values())
        before = [each.throttle.spacing for each in subscriptions]
        over = self.status.mbit > self._max_mbit
        adjust([each.throttle for each in subscriptions], span, self._max_mbit, over)
        for each, old in zip(subscriptions, before, strict=True):
            if (new := each.throttle.spacing) != old and not each.released:
                self._subscribe(connection, each)
                if new > each.throttle.needed:
                    self._on_news(
                        f"{each.topic.name} is throttled to {1 / new:.2g} Hz to stay under max_mbit"
                    )

    def _on_publish(self, frame: frames.Frame, size: int) -> None:
        subscription = self._subscriptions.get(frame.topic)
        if subscription is None:
            if frame.topic in self._given_up:  # it was on its way
                return
            raise Refused(f"{frame.topic[:100]} was not subscribed to")
        topic = subscription.topic
        if not subscription.heard:
            self._heard.add(topic)
        subscription.heard = time.monotonic()
        subscription.throttle.messages += 1
        subscription.throttle.bytes += size
        try:
            records = frames.records(frame, size, topic.type, topic.name, self._clock())
        except Refused as error:
            raise Refused(f"{topic.name}: {error}") from None
        self.status.messages += 1
        for record in records:
            self._on_record(record)

    def _on_refused(self, cause: str) -> None:
        self.status.refused += 1
        self.status.last_refusal = cause
