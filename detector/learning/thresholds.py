"""Thresholds from held-out errors, for a chosen rate of false alerts."""

import math

import numpy as np
from numpy.typing import NDArray

from corrobot.collectors.records import SECOND
from corrobot.detector.compiled import Floats

BLOCK = 10 * SECOND  # an incident's quiet time: two peaks within it are one alert
SHARING = 6  # about so many cues share the budget of false alerts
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
