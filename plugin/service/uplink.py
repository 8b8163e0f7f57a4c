"""Robots that fall silent together have lost an uplink. That is one alert, not one for each."""

from collections.abc import Callable, Mapping
from typing import Protocol

from msgspec.structs import replace

from corrobot.collectors.records import SECOND
from corrobot.config import UNASSIGNED
from corrobot.detector.findings import Finding, Health, Incident, Pattern

TOGETHER = 3 * SECOND
FEWEST = 3  # robots; or both, in a fleet of two
REASON = "several robots fell silent together, which is reported once as a lost uplink"


class Listened(Protocol):
    heard: int

    def silent_since(self, moment: int) -> int: ...


class Uplinks:
    def __init__(
        self,
        robots: Mapping[str, Listened],
        on_lost: Callable[[list[str]], None],
        on_restored: Callable[[list[str]], None],
    ) -> None:
        self._robots, self._on_lost, self._on_restored = robots, on_lost, on_restored
        self._members: dict[tuple[str, int], int] = {}  # the outage of each robot and start of a silence
        self._suppressed: dict[str, str] = {}  # each robot's open incident, if an outage explains it

    def review(self, finding: Finding) -> Finding:
        """The finding, marked if a lost uplink explains it."""
        if isinstance(finding, Health) and finding.state == "blind" and (outage := self._outage(finding)):
            return replace(finding, reason=f"Nothing arrives from the robot: {REASON}.", outage=str(outage))
        if not isinstance(finding, Incident) or finding.pattern is not Pattern.SILENT_WHILE_MOVING:
            return finding
        was_suppressed = self._suppressed.pop(finding.robot, "") == finding.id
        if finding.phase == "closed":
            return replace(finding, suppressed=REASON) if was_suppressed else finding
        if finding.suppressed or not self._outage(finding):
            return finding
        self._suppressed[finding.robot] = finding.id
        return replace(finding, suppressed=REASON)

    def _outage(self, finding: Health | Incident) -> int:
        """When the outage began that the robot is part of, or 0. One that is new is reported."""
        began = self._robots[finding.robot].silent_since(finding.time)
        if not began or (finding.robot, began) in self._members:
            return self._members.get((finding.robot, began), 0)
        since = {
            name: robot.silent_since(finding.time)
            for name, robot in self._robots.items()
            if name != UNASSIGNED
        }
        together = sorted((name, start) for name, start in since.items() if abs(start - began) <= TOGETHER)
        if len(together) < max(2, min(FEWEST, len(since))):
            return 0
        outage = max(self._members.get(member, 0) for member in together)
        if not outage:
            outage = max(start for _, start in together)
            self._on_lost([name for name, _ in together])
        self._members |= dict.fromkeys(together, outage)
        return outage

    def look_for_returns(self) -> None:
        """An outage is over when most of its robots are back. The rest stay blind, each by itself."""
        for outage in set(self._members.values()):
            members = [member for member, its in self._members.items() if its == outage]
            present = [(name, start) for name, start in members if name in self._robots]
            back = sorted({name for name, start in present if self._robots[name].heard > start})
            if 2 * len(back) > len(present) or not present:
                for member in members:
                    del self._members[member]
                self._on_restored(back)
