"""An open incident: the signs that it has shown, and how severe they make it."""

from typing import NamedTuple

from corrobot.collectors.records import SECOND
from corrobot.collectors.traffic import Sighted
from corrobot.detector.cues.catalogue import Cue
from corrobot.detector.cues.scanner import ScannerCues
from corrobot.detector.findings import Incident, Severity

MOST_SIGNS = 128
REACTION = 5 * SECOND  # after a call, in which a stop is put down to the attack

Key = tuple[str, str]  # a cue's name, and whom it accuses


class Sign(NamedTuple):
    """A cue beyond its normal range, in one window."""

    cue: Cue
    observed: float
    normal: float
    score: float
    scanner: ScannerCues | None = None
    record: Sighted | None = None  # what showed it on the wire
    claims: tuple[float, float] | None = None  # what the wheels and the LiDAR each said, in m/s or rad/s
    party: str = ""  # tells apart the hosts that one cue accuses

    @property
    def key(self) -> Key:
        return self.cue.name, self.party

    @property
    def strong(self) -> bool:
        """A call needs what is far out of range on any robot, and not only on this one."""
        cue = self.cue
        return cue.urgent is not None and min(self.score, abs(self.observed) / cue.resolution) >= cue.urgent


class Course:
    def __init__(self, start: int, speed: float) -> None:
        self.start = self.grown = self.last = start
        self.speed = speed  # before it began
        self.peaks: dict[Key, Sign] = {}
        self.first: dict[Key, int] = {}
        self.latest: dict[Key, int] = {}
        self.stopped = False
        self.told: Incident | None = None
        self._strong: dict[Key, tuple[int, int]] = {}  # from when until when
        self._called = 0

    def add(self, time: int, sign: Sign) -> None:
        key = sign.key
        self.last = time
        if key not in self.peaks:
            if sign.party and len(self.peaks) >= MOST_SIGNS:
                return
            self.grown = self.first[key] = time
        self.latest[key] = time
        if sign.score >= self.peaks.get(key, sign).score:
            self.peaks[key] = sign
        if sign.strong:
            since, until = self._strong.get(key, (time, time))
            since = since if time - until <= 1.5 * SECOND else time
            self._strong[key] = since, time
            if time - since >= sign.cue.lasting * SECOND:
                self._called = self._called or time

    def concerns(self, cue: Cue) -> bool:
        """Whether it has shown the same quantity, over any span."""
        return any(sign.cue.quantity == cue.quantity for sign in self.peaks.values())

    def severity(self, time: int, speed: float) -> Severity:
        """It rises when the wire and the sensors agree, and when the robot has been brought to a stop."""
        signs = self.peaks.values()
        agreed = any(sign.strong and sign.cue.modality == "network" for sign in signs) and any(
            sign.cue.urgent is not None and sign.cue.modality != "network" for sign in signs
        )
        if not (self._called or agreed):
            return Severity.LOW
        self._called = self._called or time
        if self.told and time - self._called < REACTION:
            self.stopped |= self.speed > 0.2 and speed < 0.25 * self.speed
        return list(Severity)[1 + agreed + self.stopped]
