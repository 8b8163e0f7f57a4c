"""Thresholds from held-out errors, for a chosen rate of false alerts."""

import math

import numpy as np
from numpy.typing import NDArray

from corrobot.collectors.records import SECOND
from corrobot.detector.compiled import Floats
from corrobot.detector.cues.catalogue import CUES, FINEST_SHARES

BLOCK = 10 * SECOND  # an incident's quiet time: two peaks within it are one alert
SHARING = 6  # about so many cues share the budget of false alerts
# Seconds of driving, for two thirds of the way from a resolution to its finest. Every step tells how well
# the wheels agree, while odd clutter is met only now and then.
NARROWING = np.array([{"speed": 100.0, "turn": 200.0}.get(cue.quantity, 300.0) for cue in CUES])
HEADROOM = 1.35  # over what training saw too seldom for the autoencoder to learn
FARTHEST = 20  # how many times its own length a recording can speak for


def block_peaks(blocks: NDArray[np.int64], values: Floats) -> Floats:
    """The highest values in each run of equal block numbers."""
    return np.maximum.reduceat(values, np.flatnonzero(np.diff(blocks, prepend=-1)))


def caution(false_alerts_per_hour: float) -> float:
    """By how much every threshold moves with the sensitivity, where the data is too short to say."""
    return float(false_alerts_per_hour**-0.12)


def tail_threshold(peaks: Floats, sharing: float = SHARING) -> Floats:
    """For each column of block peaks, the level passed about once an hour by all that share the budget.

    The top peaks are taken to fall off like a Gaussian's. Their scale comes from a median, so that
    one outlier cannot lift a threshold.
    """
    top = max(min(4, len(peaks) - 1), len(peaks) // 8, 1)
    squares = np.sort(np.vstack([peaks, np.zeros(peaks.shape[1])]) ** 2, axis=0)[::-1]
    base = squares[top]
    scale = np.median(squares[:top] - base, axis=0) / math.log(2)
    blocks = min(3600 * SECOND / BLOCK * sharing, FARTHEST * len(peaks))
    threshold: Floats = np.sqrt(base + scale * math.log(max(blocks * top / len(peaks), 1.0)))
    return threshold


def set_limits(
    errors: Floats,
    spreads: NDArray[np.float32],
    blocks: NDArray[np.int64],
    held_out: NDArray[np.bool_],
    driving: float,
    false_alerts_per_hour: float,
) -> tuple[Floats, Floats]:
    """Each cue's threshold and floor, from its error and spread in each window. All are in resolutions."""
    least = FINEST_SHARES + (1 - FINEST_SHARES) * np.exp(-driving / NARROWING)
    spreads = np.maximum(spreads, 0)
    scores = errors / np.hypot(spreads, least)
    thresholds = np.maximum(tail_threshold(block_peaks(blocks[held_out], scores[held_out])), 1.0)
    # What has happened on this robot will happen again, unless it was as rare as the budget.
    unforeseen = block_peaks(blocks, np.sqrt(np.maximum(errors**2 - (thresholds * spreads) ** 2, 0)))
    rare = int(len(unforeseen) * BLOCK / (3600 * SECOND) * false_alerts_per_hour / SHARING)
    ranked = np.sort(np.vstack([unforeseen, np.zeros((rare + 3, len(CUES)))]), axis=0)[::-1]
    # One event may fill two blocks. It counts only as far as a third comes near it.
    seen = np.minimum(ranked[rare], HEADROOM * ranked[rare + 2])
    floors = np.maximum(thresholds * least, np.minimum(HEADROOM * seen, 1.0))
    facts = np.array([not cue.unit for cue in CUES])  # they are there or not, at any sensitivity
    margin = caution(false_alerts_per_hour)
    return np.where(facts, 1.0, margin * thresholds), np.where(facts, 1.0, margin * floors)
