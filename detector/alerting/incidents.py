"""Windows become incidents: one alert when raised, another only when more severe, and a close after quiet."""

import hashlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from corrobot.collectors.records import SECOND
from corrobot.collectors.traffic import Sighted
from corrobot.detector.cues.catalogue import Cue
from corrobot.detector.cues.scanner import ScannerCues
from corrobot.detector.findings import Finding, Incident, Severity
from corrobot.detector.policy import Policy

QUIET = 10 * SECOND
SEPARATE = 60 * SECOND  # a new cue this long after the last new one is another incident
CHRONIC = 600 * SECOND  # so long an incident is a lasting change
SLOW_QUIET = 600 * SECOND  # for a cue that spans a minute, and rests whenever the robot does


class Sign(NamedTuple):
    """A cue beyond its normal range, in one window."""

    cue: Cue
    observed: float
    normal: float
    score: float
    scanner: ScannerCues | None = None
    record: Sighted | None = None  # what showed it on the wire
    claims: tuple[float, float] | None = None  # what the wheels and the LiDAR each said, in m/s or rad/s


class Course:
    """An open incident."""

    def __init__(self, start: int, speed: float) -> None:
        self.start = self.grown = self.last = start
        self.speed = speed  # before it began
        self.peaks: dict[str, Sign] = {}
        self.first: dict[str, int] = {}
        self.latest: dict[str, int] = {}
        self.strong: dict[
            str, tuple[int, int]
        ] = {}  # by cue: from when until when it was strong enough to call
        self.calling = self.stopped = False
        self.told: Incident | None = None

    def add(self, time: int, sign: Sign) -> None:
        cue = sign.cue
        self.last = self.latest[cue.name] = time
        if cue.name not in self.peaks:
            self.grown = self.first[cue.name] = time
        if sign.score >= self.peaks.get(cue.name, sign).score:
            self.peaks[cue.name] = sign
        if cue.urgent is not None and sign.score >= cue.urgent:
            since, until = self.strong.get(cue.name, (time, time))
            self.strong[cue.name] = (since if time - until <= 1.5 * SECOND else time, time)
            self.calling |= time - self.strong[cue.name][0] >= cue.lasting * SECOND

    def goes_on(self, cue: str, time: int) -> bool:
        return time - self.latest[cue] < QUIET

    def severity(self, speed: float) -> Severity:
        """It rises when the wire and the sensors agree, and when the robot has been brought to a stop."""
        modalities = {sign.cue.modality for sign in self.peaks.values() if sign.cue.urgent is not None}
        agreed = "network" in modalities and len(modalities) > 1
        if not (self.calling or agreed):
            return Severity.LOW
        self.stopped |= self.told is not None and self.speed > 0.2 and speed < 0.25 * self.speed
        return list(Severity)[1 + agreed + self.stopped]


class Incidents:
    def __init__(
        self, robot: str, policy: Policy, describe: Callable[[int, Course], Incident], out: list[Finding]
    ) -> None:
        self.course: Course | None = None
        self._robot, self._policy, self._describe, self._out = robot, policy, describe, out
        # The cues that have been told of and go on, with when they began and when they were last seen.
        self._standing: dict[Cue, tuple[int, int]] = {}

    def drifted(self) -> list[Cue]:
        """The cues that show lasting change."""
        return [cue for cue, (first, last) in self._standing.items() if last - first > CHRONIC and cue.unit]

    def observe(self, time: int, signs: Sequence[Sign], speed: float, speed_before: float) -> None:
        self.expire(time)
        course, standing = self.course, self._standing
        if course and course.told:
            news = any(sign.cue.name not in course.peaks and sign.cue not in standing for sign in signs)
            if self._lapsed(course.told, time):
                self.close(time)
            elif time - course.start > CHRONIC or (
                news and (time - course.grown > SEPARATE or course.told.suppressed)
            ):
                # An incident that never ends must not hide the next one.
                standing |= {
                    sign.cue: (course.first[name], time)
                    for name, sign in course.peaks.items()
                    if course.goes_on(name, time)
                }
                self.close(time)
        fresh = [sign for sign in signs if sign.cue not in standing]
        for sign in signs:
            if sign.cue in standing or sign.cue.slow:
                standing[sign.cue] = standing.get(sign.cue, (time, time))[0], time
        if not fresh:
            return
        self.course = course = self.course or Course(time, speed_before)
        for sign in fresh:
            course.add(time, sign)
        severity = course.severity(speed)
        if course.told is None or severity > course.told.severity:
            self._tell(time, course, severity)

    def _lapsed(self, told: Incident, time: int) -> bool:
        """Whether the allowance or maintenance window that kept an incident quiet has ended."""
        return bool(self._policy.suppresses(told)) and not self._policy.suppresses(replace(told, time=time))

    def _tell(self, time: int, course: Course, severity: Severity) -> None:
        incident = self._describe(time, course)
        identity = course.told.id if course.told else self._identify(incident)
        course.told = replace(
            incident,
            id=identity,
            phase="escalated" if course.told else "raised",
            severity=severity,
            suppressed=self._policy.suppresses(incident),
        )
        self._out.append(course.told)

    def _identify(self, incident: Incident) -> str:
        parts = (self._robot, incident.model, incident.start, incident.evidence[0].cue)
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]

    def expire(self, time: int) -> None:
        if self.course and time - self.course.last >= QUIET:
            self.close(time)
        if self._standing:
            self._standing = {
                cue: span
                for cue, span in self._standing.items()
                if time - span[1] < (SLOW_QUIET if cue.slow else QUIET)
            }

    def close(self, time: int) -> None:
        course, self.course = self.course, None
        if course and (told := course.told):
            whole = self._describe(time, course)
            self._out.append(
                replace(
                    told,
                    time=time,
                    phase="closed",
                    score=whole.score,
                    shares=whole.shares,
                    evidence=whole.evidence,
                    suspect=whole.suspect or told.suspect,
                )
            )
