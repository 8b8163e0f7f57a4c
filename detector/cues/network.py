"""The cues of a robot's traffic: each stream against its training, and against its neighbours."""

import math
from collections import deque
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from corrobot.collectors.records import SECOND
from corrobot.collectors.traffic import ControlCall, Notice, NoticeKind, Sighted, StreamSlice
from corrobot.detector.compiled import Floats
from corrobot.detector.cues.catalogue import FEATURES, INDEX, NOTICE_CUES, TRAFFIC_CUES
from corrobot.detector.cues.peers import Peers, is_command
from corrobot.detector.cues.streams import LASTING, Reading, Stream, added_delays, shortfalls
from corrobot.detector.findings import TrafficSample
from corrobot.detector.profile import NetworkProfile

MOST_STREAMS = 512
LISTINGS = 8  # in ten seconds, by a stranger
_LISTING = {"list_parameters", "describe_parameters", "getSystemState", "getParamNames", "getBusInfo"}
MOST_ACCUSED = 16  # hosts for one cue
HELD = 6 * SECOND  # a notice or a stranger stays in the windows until Zeek would have repeated it
SILENT = 5 * SECOND
FORGOTTEN = 120 * SECOND  # of silence, after which a stream is dropped
LEAD = 0.65  # the level of a fact that is worth a lead, and not a call
_CUES = slice(INDEX[TRAFFIC_CUES[0].name], INDEX[NOTICE_CUES[-1].name] + 1)
_HAS_NETWORK = INDEX["has_network"]


class Held(NamedTuple):
    record: Sighted
    until: int
    level: float


def _link(stream: Stream) -> tuple[str, str]:
    return stream.last.flow.source, stream.last.flow.destination


class NetworkCues:
    def __init__(self, profile: NetworkProfile | None, hosts: Collection[str]) -> None:
        self.features: Floats = np.zeros(len(FEATURES))
        self.sources: dict[str, Sighted] = {}  # the record behind each measured cue
        self.accused: dict[str, dict[str, Held]] = {}  # by cue and host
        self.samples: deque[TrafficSample] = deque(maxlen=20)
        self.heard = 0
        self._listings: deque[ControlCall] = deque(maxlen=64)
        self._profile = profile
        self._peers = Peers(profile, hosts) if profile else None
        self._streams: dict[tuple[str, str, str], Stream] = {}
        self._newest = self._judged = 0  # the starts of the newest slice, and of the newest when last judged
        self._step = SECOND
        self._unbroken = 0  # since when some stream has flowed in every slice
        self._levels: dict[str, float] = {}

    def take(self, record: Sighted) -> None:
        self.heard = record.time
        peers, flow = self._peers, record.flow
        if isinstance(record, Notice):
            # Operators list topics all day. It is reconnaissance only from a host known to be a stranger.
            routine = record.kind is NoticeKind.ENUMERATION and (
                not peers or peers.knows(flow.source, flow.source_mac)
            )
            self._hold(record.kind.value, record, LEAD if routine else 1.0)
        elif isinstance(record, StreamSlice):
            stranger = peers.stranger_in(record) if peers and record.messages else None
            if stranger != "both":  # another robot's
                self._add(record)
            if stranger == "publisher":
                self._hold("new_commander" if is_command(record) else "new_publisher", record)
            elif stranger == "listener":
                self._hold("new_listener", record)
        elif (
            isinstance(record, ControlCall) and peers and peers.knows(flow.destination, flow.destination_mac)
        ):
            known = peers.knows(flow.source, flow.source_mac)
            if record.effect == "set_parameter" and not peers.may_set(flow.source, flow.source_mac):
                self._hold("new_setter", record, LEAD if known else 1.0)
            elif record.method in _LISTING and not known:
                self._count_listing(record)

    def _count_listing(self, call: ControlCall) -> None:
        """Zeek does not know who belongs, so its notice needs more nodes than a small robot has."""
        self._listings.append(call)
        recent = (one for one in self._listings if call.time - one.time < 10 * SECOND)
        if sum(one.flow.source == call.flow.source for one in recent) >= LISTINGS:
            self._hold(NoticeKind.ENUMERATION.value, call)

    def _hold(self, cue: str, record: Sighted, level: float = 1.0) -> None:
        flow = record.flow
        party = flow.destination if cue == "new_listener" else flow.source
        if isinstance(record, Notice) and record.victim == flow.source:
            party = flow.source_mac or party
        accused = self.accused.setdefault(cue, {})
        accused[party] = Held(
            record, record.time + (2 * SECOND if isinstance(record, StreamSlice) else HELD), level
        )
        if len(accused) > MOST_ACCUSED:
            del accused[next(iter(accused))]
        self.features[INDEX[cue]] = max(held.level for held in accused.values())
        self.features[_HAS_NETWORK] = 1.0

    def _add(self, piece: StreamSlice) -> None:
        if piece.seen < self._newest - (LASTING + 3) * self._step:
            self._streams, self._newest = {}, 0
        if piece.seen > self._newest + 2 * self._step:
            self._unbroken = self._newest = piece.seen  # the tap was blind, or its clock stepped
        self._newest = max(self._newest, piece.seen)
        self._step = max(round(piece.duration * SECOND), 1)
        key = (piece.topic or piece.writer, piece.flow.source, piece.flow.destination)
        if key not in self._streams:
            if len(self._streams) >= MOST_STREAMS * (2 if self._peers and self._peers.topic(piece) else 1):
                return
            self._streams[key] = Stream(piece)
        self._streams[key].add(piece)

    def measure(self, time: int) -> None:
        if not self.heard:
            return
        present = time - self.heard < SILENT
        if not present:
            self._levels = {}
        elif self._newest != self._judged:
            self._judged = self._newest
            self._judge(time)
        features = self.features
        features[_CUES] = 0.0
        for cue, level in self._levels.items():
            features[INDEX[cue]] = level
        for cue, accused in list(self.accused.items()):
            if still := {party: held for party, held in accused.items() if held.until > time}:
                self.accused[cue], features[INDEX[cue]] = still, max(held.level for held in still.values())
            else:
                del self.accused[cue]
        features[_HAS_NETWORK] = present or bool(self.accused)

    def _raise(self, cue: str, level: float, stream: Stream) -> None:
        if level > self._levels.get(cue, 0.0):
            self._levels[cue] = level
            self.sources[cue] = stream.last

    def _judge(self, time: int) -> None:
        """Judge the slices before the newest, some of whose records may still be on their way."""
        self._levels = {}
        self._streams = {
            key: stream
            for key, stream in self._streams.items()
            if abs(self._newest - stream.last.seen) < FORGOTTEN
        }
        seconds = self._step / SECOND
        moments = [self._newest - age * self._step for age in range(LASTING, 0, -1)]
        readings = [(stream, stream.read(moments)) for stream in self._streams.values()]
        rates = [sum(recent[age].messages for _, recent in readings) / seconds for age in range(LASTING)]
        added = [recent[-1].delay - stream.usual_delay for stream, recent in readings]
        delay = max((max(delay, 0.0) for delay in added if not math.isnan(delay)), default=None)
        volume = sum(recent[-1].bytes for _, recent in readings) / seconds
        self.samples.append(TrafficSample(time, rates[-1], volume, delay))
        self._judge_delays(readings)
        if not self._profile or not self._peers or not readings:
            return
        busiest = max(readings, key=lambda reading: reading[1][-1].messages)[0]
        if not self._peers.topic(busiest.last):  # a new viewer multiplies the known ones
            self._raise("flood", 100 * (min(rates) / (2 * self._profile.highest_rate + 100) - 1), busiest)
        self._judge_streams(self._peers, readings, moments[0], seconds)
        self._judge_silence(self._peers)

    def _judge_delays(self, readings: list[tuple[Stream, list[Reading]]]) -> None:
        links: dict[tuple[str, str], list[tuple[Stream, list[Reading]]]] = {}
        for stream, recent in readings:
            if not math.isnan(sum(reading.delay for reading in recent)):
                links.setdefault(_link(stream), []).append((stream, recent))
        for link in links.values():
            for stream, delay in added_delays(link):
                if self._peers and self._peers.topic(stream.last):
                    self._raise("delayed", delay, stream)

    def _judge_streams(
        self, peers: Peers, readings: list[tuple[Stream, list[Reading]]], start: int, seconds: float
    ) -> None:
        links: dict[tuple[str, str], list[tuple[Stream, list[Reading], float]]] = {}
        for stream, recent in readings:
            topic = peers.topic(stream.last)
            if topic is None:
                continue
            fewest = min(reading.messages for reading in recent)
            self._raise("flood", 100 * (fewest / seconds / (topic.highest_rate + 2) - 1), stream)
            if not (fewest and topic.steady):  # logs and announcements come in any size and number
                continue
            sizes = [reading.bytes / reading.messages for reading in recent]
            outside = max(min(sizes) / max(topic.largest, 1) - 1, 1 - max(sizes) / max(topic.smallest, 1))
            self._raise("resized", 100 * outside, stream)
            if stream.since < start and stream.last.seen > start + 2 * self._step:
                links.setdefault(_link(stream), []).append((stream, recent, seconds * topic.rate))
        for link in links.values():
            for stream, share in shortfalls(link):
                self._raise("thinned", 100 * share, stream)

    def _judge_silence(self, peers: Peers) -> None:
        newest: dict[str, Stream] = {}
        nameless, listening = set(), set()
        for stream in self._streams.values():
            piece = stream.last
            if self._newest - piece.seen <= self._step:
                listening.add(piece.flow.destination)
                if not piece.topic:  # it may be any of the silent ones: the tap missed its discovery
                    nameless.add(piece.flow.source)
            if piece.topic not in newest or piece.seen > newest[piece.topic].last.seen:
                newest[piece.topic] = stream
        for stream in newest.values():
            piece = stream.last
            topic = peers.topic(piece)
            # A topic that only a viewer took ends with the viewer, and commands end when the robot arrives.
            expected = piece.flow.destination in listening and piece.flow.source not in nameless
            if topic and topic.steady and expected and not is_command(piece):
                self._raise("stopped", (self._newest - max(piece.seen, self._unbroken)) / SECOND - 1, stream)
