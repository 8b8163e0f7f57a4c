"""Finds what, in a baseline, disagrees with the rest: stretches of a run, and whole robots of a fleet."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corrobot.collectors.records import SECOND
from corrobot.detector.compiled import Floats
from corrobot.detector.cues.catalogue import CUES, NOTICE_CUES, UNITS
from corrobot.detector.learning.thresholds import BLOCK, block_peaks
from corrobot.detector.model import Span
from corrobot.detector.scoring import Singles

USUAL = 0.7  # the quantile of a cue's peaks that counts as usual: a dirtier baseline than that cannot be told
UNUSUAL = 2.5  # times the usual peak
DOUBTFUL = {"reversed": 0.35}  # of its resolution: too little for an alert, and still never normal
BEFORE, AFTER = 3 * SECOND, 2 * SECOND  # cues trail what causes them


class Windows(NamedTuple):
    """One run's windows, one scanner after another."""

    run: str
    times: NDArray[np.int64]
    features: Floats
    graphs: Singles | None

    def sizes(self) -> Floats:
        """Each cue in units of its resolution."""
        sizes: Floats = np.abs(self.features[:, : len(CUES)]) / UNITS[: len(CUES)]
        return sizes


def _spans(windows: Windows, excess: Floats) -> list[Span]:
    flagged = np.flatnonzero(excess.max(axis=1) > 1)
    flagged = flagged[np.argsort(windows.times[flagged], kind="stable")]
    spans = []
    for group in np.split(flagged, np.flatnonzero(np.diff(windows.times[flagged]) > BEFORE + AFTER) + 1):
        if len(group):
            row, column = np.unravel_index(excess[group].argmax(), (len(group), len(CUES)))
            cue, value = CUES[column], windows.features[group[row], column]
            reason = f"{cue.label}: {value:.3g} {cue.unit}" if cue.unit else cue.label
            start, end = int(windows.times[group[0]]), int(windows.times[group[-1]])
            spans.append(Span(windows.run, start - BEFORE, end + AFTER, reason))
    return spans


def covered(windows: Windows, spans: Sequence[Span]) -> NDArray[np.bool_]:
    inside = np.zeros(len(windows.times), bool)
    for span in spans:
        inside |= (span.start <= windows.times) & (windows.times <= span.end)
    return inside


def screen(runs: Sequence[Windows], accepted: Floats) -> list[list[Span]]:
    """The stretches to leave out of each run. `accepted` is what was marked benign, in resolutions.

    Each run has one vote on what is usual, however long it is.
    """
    usual = np.array(
        [np.quantile(block_peaks(run.times // BLOCK, run.sizes()), USUAL, axis=0) for run in runs]
    )
    least = np.array([DOUBTFUL.get(cue.name, 1.0) for cue in CUES])
    limits = np.maximum(np.maximum(UNUSUAL * np.median(usual, axis=0), least), accepted)
    limits[-len(NOTICE_CUES) :] = 1.0
    found = []
    for run in runs:
        spans = _spans(run, run.sizes() / limits)
        if len(runs) >= 3 and covered(run, spans).mean() > 0.5:
            longest = max(spans, key=lambda span: span.end - span.start)
            reason = f"it differs from the other runs for most of its length; {longest.reason}"
            spans = [Span(run.run, int(run.times.min()), int(run.times.max()), reason)]
        found.append(spans)
    return found
