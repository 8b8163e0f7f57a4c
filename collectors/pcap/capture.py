"""One capture file as a source of records."""

from collections.abc import Collection, Iterator
from pathlib import Path

from corrobot.collectors.pcap import tshark
from corrobot.collectors.pcap.notices.protected import AllowList
from corrobot.collectors.pcap.packets import PCAPNG_MAGIC, Packet, packets
from corrobot.collectors.records import SECOND, Topic
from corrobot.collectors.traffic import BlindSpot, Traffic
from corrobot.collectors.unpacking import head, plain

MAX_KEPT = 100_000  # records that are kept, so that a second reading needs no second dissection

# Microseconds and nanoseconds, each in both byte orders.
_MAGICS = (PCAPNG_MAGIC, b"\xd4\xc3\xb2\xa1", b"\xa1\xb2\xc3\xd4", b"\x4d\x3c\xb2\xa1", b"\xa1\xb2\x3c\x4d")


def is_capture(path: Path) -> bool:
    return head(path).startswith(_MAGICS)


class Capture:
    """A pcap or pcapng file, plain or compressed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with plain(path) as file:
            self.start, self.last, whole = tshark.span(file)
        self.end = (self.last // SECOND + 1) * SECOND if self.last else 0  # of the last slice
        self.topics: list[Topic] = []
        self.parts = [path]
        self.allow_list = AllowList()  # to be set before the records are first read
        self._notes = [] if whole else [tshark.CUT_SHORT]
        self._blind_spots: list[BlindSpot] = []
        self._kept: list[Traffic] | None = None

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(self._notes))

    def extend(self, later: "Capture") -> None:
        """Read on into `later`, so that its streams keep the names that were announced before it."""
        self.parts += later.parts
        self.last, self.end = later.last, later.end
        self._notes += (f"in its part {later.path.name}: {note}" for note in later.notes)

    def blind_spots(self) -> list[BlindSpot]:
        return self._blind_spots

    def records(self, topics: Collection[str] | None = None) -> Iterator[Traffic]:
        if self._kept is not None:
            yield from self._kept
            return
        from corrobot.collectors.pcap.protocols import Protocols

        protocols = Protocols(self.allow_list)
        kept: list[Traffic] = []
        for record in protocols.read(packet for part in self.parts for packet in self._packets(part)):
            if len(kept) <= MAX_KEPT:
                kept.append(record)
            yield record
        self._blind_spots = protocols.blind_spots()
        self._kept = kept if len(kept) <= MAX_KEPT else None
        if protocols.late:
            self._notes.append(
                f"{protocols.late} packets are out of order in time; sort it with `reordercap`"
            )

    def _packets(self, part: Path) -> Iterator[Packet]:
        with plain(part) as file:
            yield from packets(file, self._notes)
