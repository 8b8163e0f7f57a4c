"""What a run holds, what it lacks, and where its tap was blind."""

from collections import Counter
from collections.abc import Iterator

from msgspec import Struct, field

from corrobot.collectors.records import SECOND, Transform
from corrobot.collectors.runs import Run
from corrobot.collectors.topics import ROLES, choose_topics, split_robots
from corrobot.collectors.traffic import BlindSpot, ControlCall, GraphChange, Notice, StreamSlice

NO_TRAFFIC = "no ROS or DDS traffic passes this tap"

_LACKS = {
    "scanner": "no laser scans or point clouds: false obstacles go unseen, and nothing checks the wheels",
    "odometry": "no odometry: the LiDAR's motion cannot be checked against the wheels",
    "command": "no velocity commands: motion cannot be checked against what was asked for",
}
_BLIND = {
    "bad_checksums": "Zeek dropped packets with bad checksums, which offloading causes: run it with -C",
    "encrypted": "{protocol} traffic is encrypted: its rates and senders show, but not its content",
    "compressed": "{protocol} sessions are compressed: who connects shows, but not what they do",
    "not_decoded": "{protocol} traffic was seen, and is not decoded",
    "limit": "a table was full, so some {protocol} traffic was not followed",
}
# Every ROS 2 process has these, so they are no sign that a robot's data reaches the tap.
_HOUSEKEEPING = ("ros_discovery_info", "/rosout", "/parameter_events")


class TopicLine(Struct, kw_only=True, omit_defaults=True):
    """One topic, as a bag or as the network shows it."""

    topic: str  # empty for a writer whose name was missed
    type: str
    messages: int
    source: str  # bag or network
    run: str
    rate: float | None = None  # Hz, over the run
    used_as: str = ""  # its role for the detector
    robot: str = ""  # where a bag holds several
    longest_gap: float | None = None  # seconds
    writer: str = ""  # where there is no name
    senders: list[str] = field(default_factory=list)
    encrypted: bool = False


class Contents(Struct):
    topics: list[TopicLine]
    calls: int
    notices: dict[str, int]
    missing: list[str]
    blind: list[str]


class _Wire:
    """Sums up traffic records."""

    def __init__(self, run: str) -> None:
        self._run = run
        self._writers: dict[str, TopicLine] = {}
        self._announced: dict[str, str] = {}
        self.discovery = False

    def add_slice(self, record: StreamSlice) -> None:
        line = self._writers.get(record.writer)
        if line is None:
            line = self._writers[record.writer] = self._line("", "")
        line.topic, line.type = line.topic or record.topic, line.type or record.type
        line.messages += record.published
        line.encrypted |= record.encrypted
        if record.flow.source not in line.senders:
            line.senders.append(record.flow.source)

    def add_change(self, record: GraphChange) -> None:
        self.discovery = True
        if record.topic and record.role in ("publisher", "subscriber"):
            self._announced[record.topic] = self._announced.get(record.topic) or record.type

    def _line(self, topic: str, type: str, writer: str = "") -> TopicLine:
        return TopicLine(topic=topic, type=type, messages=0, source="network", run=self._run, writer=writer)

    def lines(self) -> list[TopicLine]:
        lines = {(topic, ""): self._line(topic, type) for topic, type in self._announced.items()}
        for writer, part in self._writers.items():
            key = part.topic, "" if part.topic else writer
            line = lines.setdefault(key, self._line(part.topic, part.type, key[1]))
            line.type = part.type or line.type
            line.messages += part.messages
            line.encrypted |= part.encrypted
            line.senders = sorted({*line.senders, *part.senders})
        return sorted(lines.values(), key=lambda line: (not line.topic, line.topic, line.writer))


def unreadable(spots: list[BlindSpot]) -> list[str]:
    """What the tap saw and could not read, a sentence for each cause."""
    causes = dict.fromkeys((spot.reason, spot.protocol) for spot in spots)
    return [_BLIND[reason].format(protocol=protocol or "some") for reason, protocol in causes]


def _why_blind(lines: list[TopicLine], discovery: bool, spots: list[BlindSpot]) -> Iterator[str]:
    yield from unreadable(spots)
    if any(line.encrypted for line in lines):
        yield _BLIND["encrypted"].format(protocol="rtps")
    if nameless := sum(not line.topic for line in lines):
        yield (
            f"missed discovery: {nameless} of the streams are measured but have no topic name, because names "
            "travel only when a stream begins; start the capture before the robot's nodes"
        )
    if discovery and not any(line.messages and line.topic not in _HOUSEKEEPING for line in lines):
        yield (
            "discovery without data: nodes announce themselves, but no topic's messages pass the tap; "
            "they may use shared memory or a switch port that is not mirrored, "
            "or have no subscriber on another host"
        )


def survey(run: Run) -> Contents:
    """Read the whole run once."""
    bagged = {
        (t.name, t.type): TopicLine(
            topic=t.name, type=t.type, messages=t.messages, source="bag", run=run.name
        )
        for t in run.topics
    }
    missing = []
    for robot, topics in split_robots(run.topics).items():
        chosen = [topic for topic in choose_topics(topics) if topic.messages]
        for topic in chosen:
            bagged[topic.name, topic.type].used_as = ROLES[topic.type]
            bagged[topic.name, topic.type].robot = robot
        roles = {ROLES[topic.type] for topic in chosen}
        missing += [
            f"{robot}: {text}" if robot else text for role, text in _LACKS.items() if role not in roles
        ]
    used = {line.topic: line for line in bagged.values() if line.used_as}

    wire, calls, notices, last = _Wire(run.name), 0, Counter[str](), dict[str, int]()
    for record in run.records(used):
        if isinstance(record, StreamSlice):
            wire.add_slice(record)
        elif isinstance(record, GraphChange):
            wire.add_change(record)
        elif isinstance(record, ControlCall):
            calls += 1
        elif isinstance(record, Notice):
            notices[record.kind.value] += 1
        elif not isinstance(record, Transform) and record.topic in used:
            gap = (record.time - last.get(record.topic, record.time)) / SECOND
            used[record.topic].longest_gap = max(used[record.topic].longest_gap or 0, gap)
            last[record.topic] = record.time

    network = wire.lines()
    lines = [*bagged.values(), *network]
    for line in lines:
        if line.messages > 1 and run.end > run.start:
            line.rate = round(line.messages * SECOND / (run.end - run.start), 2)
    blind = list(dict.fromkeys(_why_blind(network, wire.discovery, run.blind_spots())))
    if not run.topics:
        missing = ["no bag: the network is judged alone, without what the LiDAR and the wheels say"]
    if not run.has_traffic:
        missing.append("no traffic: add Zeek logs or a capture of the same time to see who sends what")
    elif not (network or wire.discovery or calls or blind):
        blind.append(NO_TRAFFIC)
    return Contents(lines, calls, dict(notices), missing, blind)
