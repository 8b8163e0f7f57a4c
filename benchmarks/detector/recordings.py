"""The real recordings, cut into halves that train for each other."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from corrobot.collectors.inputs import open_runs
from corrobot.collectors.records import SECOND, Transform
from corrobot.collectors.topics import choose_topics
from corrobot.detector.evaluation.outcomes import Attack
from corrobot.detector.learning.training import Baseline, Settings, train

FOLDER = Path(__file__).resolve().parents[3] / "shared" / "recordings"
INDOORS = ("intel-lab.mcap", "freiburg-079.mcap", "mit-csail.mcap")
OUTDOORS = ("almeria-outdoor.mcap",)
MAIN = INDOORS + OUTDOORS
# Seconds in which the odometry really is wrong. An alert there is neither a catch nor false.
FAULTS = {
    "freiburg-079.mcap": (
        (184, 186), (199, 201), (239, 240), (259, 262), (302, 308),
        (381, 384), (400, 403), (451, 452), (938, 942), (953, 954),
    )
}  # fmt: skip
TRAILING = 5  # seconds after a fault in which its alert may come


class Part(NamedTuple):
    name: str
    half: int | None  # None is the whole

    def __str__(self):
        return self.name + ("" if self.half is None else f" half {self.half + 1}")

    def records(self):
        return _records(self)

    def baseline(self):
        return Baseline(str(self), self.records)

    def start(self):
        return _whole(self.name)[0].time

    def faulty(self, start, end):
        origin = self.start()
        return any(
            origin + first * SECOND <= end and start <= origin + (last + TRAILING) * SECOND
            for first, last in FAULTS.get(self.name, ())
        )

    def sound(self, attacks: list[Attack]):
        """The drills that neither meet a fault nor follow one so closely that its incident is still open."""
        return [attack for attack in attacks if not self.faulty(attack.start - 12 * SECOND, attack.end)]

    def hours(self):
        """Without the holes in the recording."""
        steps = (
            np.diff([record.time for record in self.records() if not isinstance(record, Transform)]) / SECOND
        )
        return steps[steps < 5].sum() / 3600


@cache
def _whole(name):
    (run,) = open_runs([FOLDER / name])
    return list(run.records([topic.name for topic in choose_topics(run.topics)]))


@cache
def _records(part):
    records = _whole(part.name)
    if part.half is None:
        return records
    middle = (records[0].time + records[-1].time) // 2
    own = [
        record
        for record in records
        if (record.time >= middle) == part.half and not isinstance(record, Transform)
    ]
    return [replace(r, time=own[0].time) for r in records if isinstance(r, Transform)] + own


@cache
def model_of(part, settings=Settings()):  # noqa: B008
    return train([part.baseline()], settings).model


def halves(names=MAIN):
    """Each (training part, test part)."""
    return [(Part(name, 1 - half), Part(name, half)) for name in names for half in (0, 1)]
