"""Robots that fall silent together have lost an uplink. That is one alert, not one for each."""

from collections.abc import Callable, Mapping
from typing import Protocol

from msgspec.structs import replace

from corrobot.collectors.records import SECOND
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
        self._outages: dict[int, list[str]] = {}  # by when they began
        self._told: dict[str, int] = {}  # for each robot, the start of its last silence that was reported
        self._suppressed: dict[str, str] = {}  # each robot's open incident that was

    def review(self, finding: Finding) -> Finding:
        """The finding, marked if a lost uplink explains it."""
        if isinstance(finding, Health) and finding.state == "blind" and self._cut_off(finding):
            return replace(finding, reason=f"Nothing arrives from the robot: {REASON}.")
        if not isinstance(finding, Incident) or finding.pattern is not Pattern.SILENT_WHILE_MOVING:
            return finding
        if finding.phase == "closed":
            explained = self._suppressed.pop(finding.robot, "") == finding.id
        elif explained := not finding.suppressed and self._cut_off(finding):
            self._suppressed[finding.robot] = finding.id
        else:
            self._suppressed.pop(finding.robot, None)
        return replace(finding, suppressed=REASON) if explained else finding

    def _cut_off(self, finding: Health | Incident) -> bool:
        began = self._robots[finding.robot].silent_since(finding.time)
        if not began:
            return False
        if self._told.get(finding.robot) == began:
            return True
        since = {
            name: robot.silent_since(finding.time) for name, robot in self._robots.items() if robot.heard
        }
        together = sorted(name for name, start in since.items() if abs(start - began) <= TOGETHER)
        if len(together) < max(2, min(FEWEST, len(since))):
            return False
        known = any(self._told.get(name) == since[name] for name in together)
        self._told.update({name: since[name] for name in together})
        if not known:
            self._outages[max(since[name] for name in together)] = together
            self._on_lost(together)
        return True

    def look_for_returns(self) -> None:
        """An outage is over when most of its robots are back. The rest stay blind, each by itself."""
        for began, names in list(self._outages.items()):
            present = [name for name in names if name in self._robots]
            back = [name for name in present if self._robots[name].heard > began]
            if 2 * len(back) > len(present) or not present:
                del self._outages[began]
                self._told = {name: start for name, start in self._told.items() if name not in names}
                self._on_restored(back)
