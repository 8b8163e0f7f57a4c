"""Learns what is usual on a robot's network, and who belongs there."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from corrobot.collectors.records import SECOND
from corrobot.collectors.traffic import ControlCall, GraphChange, Notice, Sighted, StreamSlice
from corrobot.detector.cues.peers import is_command, is_group
from corrobot.detector.learning.marks import Mark
from corrobot.detector.profile import NetworkProfile, TopicProfile

MOST_TOPICS = 2048
RARE = 0.25  # of the time

# A slice's rates: by topic, then by source, its MAC and destination.
_Slice = defaultdict[str, defaultdict[tuple[str, str, str], float]]


class Survey:
    def __init__(self, screening: bool, marks: Sequence[Mark]) -> None:
        self.notes: list[str] = []
        self._screening, self._marks = screening, marks
        self._commands: set[str] = set()
        self._hosts: defaultdict[str, Counter[str]] = defaultdict(Counter)  # each address's MACs
        self._present: Counter[str] = Counter()  # slices, by address
        self._accused: set[str] = set()  # addresses and MACs
        self._setters: set[str] = set()
        self._published: defaultdict[str, Counter[str]] = defaultdict(Counter)  # slices, by topic and address
        self._contested: defaultdict[str, Counter[str]] = defaultdict(Counter)  # those shared with another
        self._rates: defaultdict[str, Counter[float]] = defaultdict(Counter)
        self._sizes: defaultdict[str, Counter[float]] = defaultdict(Counter)
        self._totals: Counter[float] = Counter()
        self._open: dict[int, _Slice] = {}

    def take(self, record: Sighted) -> None:
        flow = record.flow
        if isinstance(record, Notice):
            self._accused.add(flow.source_mac if flow.source == record.victim else flow.source)
        elif isinstance(record, ControlCall | GraphChange):
            self._meet(flow.source, flow.source_mac)
            if isinstance(record, ControlCall) and record.effect == "set_parameter":
                self._setters.add(flow.source)
        elif isinstance(record, StreamSlice) and record.messages:
            self._meet(flow.source, flow.source_mac)
            self._meet(flow.destination, flow.destination_mac)
            topic = record.topic if record.topic in self._sizes or len(self._sizes) < MOST_TOPICS else ""
            self._sizes[topic][float(f"{record.bytes / record.messages:.3g}")] += 1
            if is_command(record):
                self._commands.add(topic)
            topics = self._open.setdefault(record.seen, defaultdict(lambda: defaultdict(float)))
            topics[topic][flow.source, flow.source_mac, flow.destination] += record.messages / record.duration
            for seen in [
                seen for seen in self._open if abs(record.seen - seen) > 5 * record.duration * SECOND
            ]:
                self._close(seen)

    def end_run(self) -> None:
        for seen in list(self._open):
            self._close(seen)

    def _meet(self, address: str, mac: str) -> None:
        if address and not is_group(address):
            self._hosts[address][mac] += 1

    def _close(self, seen: int) -> None:
        topics = self._open.pop(seen)
        self._totals[round(sum(sum(paths.values()) for paths in topics.values()))] += 1
        self._present.update(
            {end for paths in topics.values() for path in paths for end in (path[0], path[2])}
        )
        for topic, paths in topics.items():
            self._rates[topic][max(paths.values())] += 1
            sources = {source for source, _, _ in paths}
            self._published[topic].update(sources)
            self._contested[topic].update(sources if len(sources) > 1 else ())

    def _vouched(self, cues: set[str]) -> set[tuple[str, str]]:
        return {(mark.address, mark.topic) for mark in self._marks if mark.address and cues & set(mark.cues)}

    def _refused(self) -> set[str]:
        """Hosts that a notice accused and that were seldom there."""
        refused = {
            address
            for address in self._accused.intersection(self._hosts)
            if self._screening and self._present[address] < RARE * max(self._present.values(), default=0)
        } - {mark.address for mark in self._marks}
        self.notes += [
            f"left out the host {address}: Zeek raised a notice against it" for address in sorted(refused)
        ]
        return refused

    def _publishers(self, topic: str, refused: set[str]) -> tuple[str, ...]:
        published, contested = self._published[topic], self._contested[topic]
        accepted = {
            address for address, name in self._vouched({"new_publisher", "new_commander"}) if name == topic
        }
        for address in sorted(published.keys() - refused - accepted):
            rival = contested[address] > 0.8 * published[address] and published[address] < RARE * max(
                published.values()
            )
            if rival and self._screening and topic in self._commands:
                self.notes.append(
                    f"left out {address} as a publisher of {topic}: it only ever contested another"
                )
            else:
                accepted.add(address)
        if topic in self._commands and accepted:
            self.notes.append(f"accepting as normal publishers of {topic}: {', '.join(sorted(accepted))}")
        return tuple(sorted(accepted))

    def profile(self) -> NetworkProfile | None:
        if not self._totals:
            return None
        refused = self._refused()
        topics = {}
        for name in sorted(filter(None, self._published)):
            low, rate, high = _quantiles(self._rates[name], 0.1, 0.5, 0.9)
            smallest, largest = _quantiles(self._sizes[name], 0.01, 0.99)
            steady = (
                rate >= 2 and low >= 0.6 * rate and self._rates[name].total() > 0.7 * self._totals.total()
            )
            topics[name] = TopicProfile(
                self._publishers(name, refused), rate, high, smallest, largest, steady
            )
        hosts = {mark.address: () for mark in self._marks if mark.address} | {
            address: tuple(
                sorted(
                    mac
                    for mac in macs
                    if mac and not (mac in self._accused and macs[mac] < RARE * macs.total())
                )
            )
            for address, macs in sorted(self._hosts.items())
            if address not in refused
        }
        setters = (self._setters - refused) | {address for address, _ in self._vouched({"new_setter"})}
        self.notes.append(f"accepting as normal hosts: {', '.join(hosts)}")
        if setters:
            self.notes.append(f"accepting as normal setters of parameters: {', '.join(sorted(setters))}")
        return NetworkProfile(topics, hosts, tuple(sorted(setters)), _quantiles(self._totals, 0.9)[0])


def _quantiles(counts: Counter[float], *shares: float) -> list[float]:
    found = np.quantile(list(counts), shares, weights=list(counts.values()), method="inverted_cdf")
    return [float(value) for value in found]
