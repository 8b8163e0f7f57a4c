"""One bag file as a source of records."""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from types import ModuleType

from corrobot.collectors.bags import mcap, ros1, sqlite
from corrobot.collectors.bags.decoding import ENCODINGS, MALFORMED, Decoder, decoder
from corrobot.collectors.bags.storage import Damaged, Index, Message, Payload, unpack
from corrobot.collectors.errors import InputError
from corrobot.collectors.messages import TF, TYPES, Refused, ros2_type
from corrobot.collectors.records import Telemetry, Topic, Transform
from corrobot.collectors.unpacking import ZSTD_MAGIC, head, plain

_CONTAINERS = (mcap, ros1, sqlite)
_BIG_ENDIAN, _LITTLE_ENDIAN = b"\0\0", b"\0\1"  # how a CDR message starts
_OLD_TF = "tf/msg/tfMessage"  # the same layout, before ROS Hydro
_TF_SAMPLE = 2000  # messages of /tf in which a fixed transform must never change
_WORLD_FRAMES = ("odom", "map", "world")  # a robot that stands still is not fixed in these


def _container(path: Path) -> ModuleType | None:
    magic = head(path)
    return next((container for container in _CONTAINERS if magic.startswith(container.MAGIC)), None)


def is_bag(path: Path) -> bool:
    return _container(path) is not None


def _unusual_cdr(type: str, data: Payload) -> tuple[Decoder, Payload]:
    if data[:4] == ZSTD_MAGIC:  # rosbag2 can compress each message
        try:
            data = unpack("zstd", data)
        except Damaged as error:
            raise Refused("it cannot be decompressed") from error
    if data[:2] not in (_LITTLE_ENDIAN, _BIG_ENDIAN):
        raise Refused("it is not in plain CDR")
    return decoder(type, "cdr", big_endian=data[:2] == _BIG_ENDIAN), data


class Bag:
    """A ROS 1 bag, an MCAP file or a .db3 file. A ROS 2 bag folder is one or more of them."""

    def __init__(self, path: Path) -> None:
        self.path = path
        container = _container(path)
        if container is None:
            raise InputError("it is not a bag")
        self._container = container
        with plain(path) as file:
            self._index: Index = container.read_index(file)
        self.start, self.end = self._index.start, self._index.end
        self._refusals: dict[str, str] = {}
        counts: Counter[tuple[str, str]] = Counter()
        for channel in self._index.channels.values():
            channel.topic = "/" + channel.topic.lstrip("/")
            channel.type = ros2_type(channel.type).replace(_OLD_TF, TF)
            counts[channel.topic, channel.type] += channel.messages
            if channel.type in TYPES and channel.encoding not in ENCODINGS:
                self._index.notes.append(f"{channel.topic} is in {channel.encoding}, which is not read")
        self.topics = [Topic(name, type, count) for (name, type), count in counts.items()]

    @property
    def notes(self) -> list[str]:
        return [*dict.fromkeys(self._index.notes), *self._refusals.values()]

    def records(self, topics: Collection[str] | None = None) -> Iterator[Telemetry]:
        readable = {
            id: channel
            for id, channel in self._index.channels.items()
            if channel.type in TYPES and channel.encoding in ENCODINGS and channel.messages
        }
        wanted = {id for id, channel in readable.items() if topics is None or channel.topic in topics}
        transforms = {id for id, channel in readable.items() if channel.type == TF}
        moving = {id for id in transforms if not readable[id].topic.endswith("tf_static")}
        if not wanted:
            return
        with plain(self.path) as path:
            if moving == transforms and all(readable[id].encoding == "ros1" for id in moving):
                yield from self._fixed_transforms(path, moving & wanted)
            yield from self._decode(self._messages(path, wanted - moving), wanted - moving)

    def _messages(self, path: Path, wanted: Collection[int]) -> Iterator[Message]:
        return iter(self._container.read_messages(path, self._index, wanted) if wanted else ())

    def _decode(self, messages: Iterator[Message], wanted: Collection[int]) -> Iterator[Telemetry]:
        channels = {id: self._index.channels[id] for id in wanted}
        plans = {
            id: (decoder(c.type, c.encoding), c.topic, c.encoding == "cdr") for id, c in channels.items()
        }
        refused: Counter[str] = Counter()
        for time, id, data in messages:
            decode, topic, cdr = plans[id]
            try:
                if cdr and data[:2] != _LITTLE_ENDIAN:
                    decode, data = _unusual_cdr(channels[id].type, data)
                records = decode(data, topic, time)
            except (Refused, *MALFORMED) as error:
                reason = error if isinstance(error, Refused) else f"its bytes are not a {channels[id].type}"
                refused[topic] += 1
                self._refusals[topic] = f"{topic}: {refused[topic]} left out, the last because {reason}"
            else:
                yield from records

    def _fixed_transforms(self, path: Path, wanted: Collection[int]) -> Iterator[Transform]:
        """Robots from before /tf_static repeat their fixed transforms on /tf."""
        seen: dict[tuple[str, str, str], list[Transform]] = {}
        for link in self._decode(islice(self._messages(path, wanted), _TF_SAMPLE), wanted):
            if isinstance(link, Transform) and not link.parent.rpartition("/")[2].startswith(_WORLD_FRAMES):
                seen.setdefault((link.topic, link.parent, link.child), []).append(link)
        for key, links in seen.items():
            if len(links) > 1 and len({(link.translation, link.rotation) for link in links}) == 1:
                yield Transform(self.start, *key, links[0].translation, links[0].rotation)
