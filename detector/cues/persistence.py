"""A disagreement counts only as far as it keeps its sign over three consecutive spans.

A bump, a late message or an odometry reset spoils one span. A lie spoils all three.
"""

import numpy as np

from corrobot.detector.compiled import Floats, compiled

PARTS = 4  # buckets in a span
BUCKETS = 3 * PARTS
# A channel is a row: its buckets' errors and their divisors, with the open bucket last in each.
_ERRORS, _DIVISORS = 0, BUCKETS + 1
_SPAN, _TRIMMED, _FILLED, _IDLE, _VALUE = range(2 * BUCKETS + 2, 2 * BUCKETS + 7)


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
def persist(channel: Floats, error: float, divisor: float, seconds: float) -> float:
    """Add one step, and give the lasting error for each unit of divisor. A zero divisor means no evidence."""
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
        channel[_FILLED] += part
        left -= part
        if channel[_FILLED] < span / PARTS - 1e-9:
            break
        for column in range(_SPAN - 1):
            channel[column] = channel[column + 1]
        channel[_ERRORS + BUCKETS] = channel[_DIVISORS + BUCKETS] = channel[_FILLED] = 0.0
        lowest, highest = np.inf, -np.inf
        for first in range(0, BUCKETS, PARTS):
            errors = divisors = 0.0
            least = most = first
            for bucket in range(first, first + PARTS):
                errors += channel[_ERRORS + bucket]
                divisors += channel[_DIVISORS + bucket]
                least = bucket if channel[_ERRORS + bucket] < channel[_ERRORS + least] else least
                most = bucket if channel[_ERRORS + bucket] > channel[_ERRORS + most] else most
            mean = errors / divisors if channel[_DIVISORS + first] > 0.0 else 0.0
            # Jitter cancels in the mean, and a bump is dropped with the extreme buckets: the milder counts.
            errors -= channel[_ERRORS + least] + channel[_ERRORS + most]
            divisors -= channel[_DIVISORS + least] + channel[_DIVISORS + most]
            if channel[_TRIMMED] and abs(errors) < abs(mean) * divisors:
                mean = errors / divisors
            lowest, highest = min(lowest, mean), max(highest, mean)
        mildest, strongest = max(lowest, 0.0) + min(highest, 0.0), max(abs(lowest), abs(highest))
        # Slipping comes in bursts of very different sizes, and a lie of one size.
        evenness = min(max(3 * abs(mildest) / (strongest + 1e-12), 0.4), 1.0)
        channel[_VALUE] = mildest * (evenness if channel[_TRIMMED] else 1.0)
    return float(channel[_VALUE])
