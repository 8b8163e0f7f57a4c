"""A disagreement counts only as far as it keeps its sign over three consecutive spans.

A bump, a late message or an odometry reset spoils one span. A lie spoils all three.
"""

import math

import numpy as np

from corrobot.detector.compiled import Floats, compiled
from corrobot.detector.geometry.shapes import ramp

PARTS = 4  # buckets in a span
BUCKETS = 3 * PARTS
# A channel is a row: its buckets' errors, divisors, plays and noises, with the open bucket last in each.
_ERRORS, _DIVISORS, _PLAYS, _NOISES = range(0, 4 * (BUCKETS + 1), BUCKETS + 1)
_SPAN, _TRIMMED, _FILLED, _IDLE, _VALUE = range(4 * (BUCKETS + 1), 4 * (BUCKETS + 1) + 5)


def channels(*spans: float, trimmed: bool = True) -> Floats:
    """The state for one channel for each span length, in seconds."""
    state = np.zeros((len(spans), _VALUE + 1))
    state[:, _SPAN], state[:, _TRIMMED] = spans, trimmed
    return state


@compiled
def retract(channel: Floats) -> None:
    """Take back the errors of the newest two buckets."""
    channel[_ERRORS + BUCKETS] = channel[_ERRORS + BUCKETS - 1] = 0.0


@compiled
def lessened(error: float, by: float) -> float:
    """Nearer to zero, and never past it."""
    return math.copysign(max(abs(error) - by, 0.0), error)


@compiled
def _span_error(channel: Floats, first: int) -> tuple[float, float]:
    """What counts of the error in the span from one bucket on, and its plain mean."""
    if channel[_DIVISORS + first] <= 0.0:
        return 0.0, 0.0
    errors = divisors = plays = 0.0
    least = most = first
    for bucket in range(first, first + PARTS):
        errors += channel[_ERRORS + bucket]
        divisors += channel[_DIVISORS + bucket]
        plays += channel[_PLAYS + bucket]
        least = bucket if channel[_ERRORS + bucket] < channel[_ERRORS + least] else least
        most = bucket if channel[_ERRORS + bucket] > channel[_ERRORS + most] else most
    counted = mean = errors / divisors
    play = abs(plays) / divisors
    # Jitter cancels in the mean, and a bump is dropped with the extreme buckets: the milder counts.
    errors -= channel[_ERRORS + least] + channel[_ERRORS + most]
    divisors -= channel[_DIVISORS + least] + channel[_DIVISORS + most]
    if channel[_TRIMMED] and abs(errors) < abs(mean) * divisors:
        counted = errors / divisors
    return lessened(counted, play), mean


@compiled
def _lasting(channel: Floats) -> float:
    lowest, highest, strongest = np.inf, -np.inf, 1e-12
    for first in range(0, BUCKETS, PARTS):
        counted, mean = _span_error(channel, first)
        lowest, highest, strongest = min(lowest, counted), max(highest, counted), max(strongest, abs(mean))
    mildest = max(lowest, 0.0) + min(highest, 0.0)
    # Slipping comes in bursts of very different sizes, and a lie of one size.
    lasting = mildest * (ramp(abs(mildest) / strongest, 0.15, 0.5) if channel[_TRIMMED] else 1.0)
    noise = channel[_NOISES : _NOISES + BUCKETS].sum() / channel[_DIVISORS : _DIVISORS + BUCKETS].sum()
    return math.copysign(math.sqrt(max(lasting**2 - noise**2, 0.0)), lasting)


@compiled
def persist(
    channel: Floats, error: float, divisor: float, seconds: float, play: float = 0.0, noise: float = 0.0
) -> float:
    """Add one step, and give the lasting error for each unit of divisor. A zero divisor means no evidence.

    As much error as a span's `play` adds up to, either way, is taken off it. `noise` is taken off as an
    independent error would be, so it hardly lessens a much larger one.
    """
    span = channel[_SPAN]
    if divisor <= 0.0:
        channel[_IDLE] += seconds
        if channel[_IDLE] > 10 * span:
            for column in range(_SPAN):
                channel[column] = 0.0
            channel[_VALUE] = 0.0
        return float(channel[_VALUE]) if channel[_IDLE] < span else 0.0
    channel[_IDLE] = 0.0
    length = min(seconds, span / 2)  # so that one slow step cannot fill the spans alone
    left = length
    while left > 0.0:
        part = min(left, span / PARTS - channel[_FILLED])
        channel[_ERRORS + BUCKETS] += error * part / length
        channel[_DIVISORS + BUCKETS] += divisor * part / length
        channel[_PLAYS + BUCKETS] += play * part / length
        channel[_NOISES + BUCKETS] += noise * part / length
        channel[_FILLED] += part
        left -= part
        if channel[_FILLED] < span / PARTS - 1e-9:
            break
        for column in range(_SPAN - 1):
            channel[column] = channel[column + 1]
        for first in (_ERRORS, _DIVISORS, _PLAYS, _NOISES):
            channel[first + BUCKETS] = 0.0
        channel[_FILLED] = 0.0
        channel[_VALUE] = _lasting(channel)
    return float(channel[_VALUE])
