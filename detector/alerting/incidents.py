"""Windows become incidents: one alert when raised, another only when more severe, and a close after quiet."""

import hashlib
from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from corrobot.collectors.records import SECOND
from corrobot.detector.alerting.course import Course, Key, Sign
from corrobot.detector.cues.catalogue import Cue
from corrobot.detector.cues.fusion import TICK
from corrobot.detector.findings import Finding, Incident, Pattern, Severity
from corrobot.detector.policy import Policy

QUIET = 10 * SECOND
SEPARATE = 60 * SECOND  # a new cue this long after the last new one is another incident
CHRONIC = 600 * SECOND  # so long an incident is a lasting change
WORSE = 1.5  # times the score that was told, at which a standing sign is news again


class _Standing(Struct):
    """A sign that has been told of, and goes on."""

    sign: Sign
    told: Incident
    first: int
    last: int
    quiet: int = 0  # for how long it could have shown, and did not


def _needs_motion(cue: Cue) -> bool:
    return cue.modality == "motion" and cue.pattern is Pattern.SPOOFED_MOTION


class Incidents:
    def __init__(
        self, robot: str, policy: Policy, describe: Callable[[int, Course], Incident], out: list[Finding]
    ) -> None:
        self._course: Course | None = None
        self._robot, self._policy, self._describe, self._out = robot, policy, describe, out
        self._standing: dict[Key, _Standing] = {}
        self._moved = 0

    def drifted(self) -> list[Cue]:
        """The cues that show lasting change."""
        return [s.sign.cue for s in self._standing.values() if s.last - s.first > CHRONIC and s.sign.cue.unit]

    def tick(self, time: int, moving: bool) -> None:
        if moving:
            self._moved = time
        self._close_if_quiet(time)
        for key, standing in list(self._standing.items()):
            cue = standing.sign.cue
            standing.quiet += TICK * (moving or not _needs_motion(cue))
            if standing.quiet >= (CHRONIC if cue.slow else QUIET):
                del self._standing[key]

    def observe(self, time: int, signs: Sequence[Sign], speed: float, speed_before: float) -> None:
        self._close_if_quiet(time)
        fresh = [sign for sign in signs if self._is_news(time, sign)]
        if (course := self._course) and course.told:
            other = any(sign.key not in course.peaks for sign in fresh)
            if self._lapsed(course.told, time):
                self.close(time)
            elif time - course.start > CHRONIC or (
                other and (time - course.grown > SEPARATE or course.told.suppressed)
            ):
                # An incident that never ends must not hide the next one.
                self._let_stand(course, [key for key, last in course.latest.items() if time - last < QUIET])
                self.close(time)
                fresh = [sign for sign in fresh if sign.key not in self._standing]
        if course := self._course:
            # A slow cue is told only once, so it waits for an incident of its own.
            fresh = [sign for sign in fresh if not sign.cue.slow or course.concerns(sign.cue)]
        if not fresh:
            return
        if not self._course:
            self._course = Course(time, speed_before)
            # The others follow in the next window, so that one allowed host cannot cover for them.
            fresh = [sign for sign in fresh if sign.party == fresh[0].party]
        course = self._course
        for sign in fresh:
            course.add(time, sign)
        severity = course.severity(time, speed)
        if course.told is None or severity > course.told.severity:
            self._tell(time, course, severity)
        self._let_stand(course, [sign.key for sign in fresh if sign.cue.slow])

    def _is_news(self, time: int, sign: Sign) -> bool:
        standing = self._standing.get(sign.key)
        if standing is None:
            return True
        worse = sign.score > WORSE * standing.sign.score or (sign.strong and not standing.sign.strong)
        if (worse and not sign.cue.slow) or self._lapsed(standing.told, time):
            del self._standing[sign.key]
            return True
        standing.last, standing.quiet = time, 0
        return False

    def _let_stand(self, course: Course, keys: Sequence[Key]) -> None:
        assert course.told
        for key in keys:
            self._standing[key] = _Standing(
                course.peaks[key], course.told, course.first[key], course.latest[key]
            )

    def _close_if_quiet(self, time: int) -> None:
        if (course := self._course) and time - course.last >= QUIET:
            # Wheels that were wrong until the robot stopped have not mended: they would alert at every start.
            paused = [
                key
                for key, sign in course.peaks.items()
                if _needs_motion(sign.cue) and course.first[key] <= self._moved <= course.latest[key] + SECOND
            ]
            self._let_stand(course, paused)
            self.close(time)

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
        parts = (self._robot, incident.model, incident.start, incident.evidence[0].cue, incident.suspect)
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]

    def close(self, time: int) -> None:
        course, self._course = self._course, None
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
