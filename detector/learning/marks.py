"""Incidents that an analyst has marked benign."""

from collections.abc import Iterable

from msgspec import Struct

from corrobot.detector.cues.catalogue import CUES

HEADROOM = 1.25  # the next such incident will not be exactly as large


class Mark(Struct, frozen=True, kw_only=True):
    incident: str
    robot: str = ""
    note: str = ""
    cues: dict[str, float] = {}  # what was observed of each cue that alerted
    address: str = ""  # the suspect's, for cues about who talks
    topic: str = ""


def accepted_deviations(marks: Iterable[Mark]) -> dict[str, float]:
    """For each measured cue, the size that no longer alerts."""
    measured = {cue.name for cue in CUES if cue.unit}
    accepted: dict[str, float] = {}
    for mark in marks:
        for cue in measured.intersection(mark.cues):
            accepted[cue] = max(accepted.get(cue, 0.0), HEADROOM * abs(mark.cues[cue]))
    return dict(sorted(accepted.items()))
