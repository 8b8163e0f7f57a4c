"""What a run of Zeek left, in the forms that the tests ask for."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from corrobot.collectors.traffic import ControlCall, GraphChange, Notice, StreamSlice

PACKAGE = Path(__file__).resolve().parents[2] / "zeek_scripts"
SENSOR, NAVIGATOR, LAPTOP, ATTACKER = "10.77.0.1", "10.77.0.2", "10.77.0.20", "10.77.0.66"
SENSOR_MAC, ATTACKER_MAC = "02:77:00:00:00:01", "02:77:00:00:00:42"


@dataclass
class Logs:
    folder: Path
    records: list
    blind: list

    def __post_init__(self):
        self.slices, self.graph, self.calls, self.notices = (
            [record for record in self.records if isinstance(record, kind)]
            for kind in (StreamSlice, GraphChange, ControlCall, Notice)
        )

    def total(self, figure="published"):
        """The sum of one figure, by topic."""
        sums = Counter()
        for record in self.slices:
            sums[record.topic] += getattr(record, figure)
        return sums

    def suspects(self):
        return {(notice.kind, notice.flow.source, notice.flow.source_mac) for notice in self.notices}

    def column(self, log, name):
        path = self.folder / f"{log}.log"
        if not path.exists():
            return []
        lines = [line.split("\t") for line in path.read_text().splitlines()]
        at = next(line for line in lines if line[0] == "#fields").index(name) - 1
        return [line[at] for line in lines if not line[0].startswith("#")]

    def services(self):
        return {name for names in self.column("conn", "service") for name in names.split(",")}

    def text(self):
        return "".join(path.read_text() for path in self.folder.glob("*.log"))
