"""One alert logic for any score, so that detectors can be compared at equal false alerts."""

import numpy as np

from corrobot.detector.alerting.incidents import QUIET
from corrobot.detector.evaluation.outcomes import deadline


def raises(times, scores, threshold):
    """When alerts are raised: at a score above the threshold, after the quiet time."""
    hot = times[scores > threshold]
    return hot[np.diff(hot, prepend=-QUIET) >= QUIET]


def lowest_threshold(clean, allowed):
    """The lowest threshold, coming down, before (times, scores) pairs give more false alerts than allowed."""
    peaks = np.unique(np.concatenate([scores[np.isfinite(scores)] for _, scores in clean]))[::-1]
    best = peaks[0]
    for threshold in peaks[np.unique(np.geomspace(1, len(peaks), 1500).astype(int)) - 1]:
        if sum(len(raises(times, scores, threshold)) for times, scores in clean) > allowed:
            break
        best = threshold
    return best


def caught(attacks, times, scores, threshold):
    """For each attack, whether an alert was raised between its onset and just after its end."""
    raised = raises(times, scores, threshold)
    return [bool(((attack.start <= raised) & (raised <= deadline(attack))).any()) for attack in attacks]


def paired_interval(ours, theirs, groups):
    """The 95% interval of their misses minus ours, by a bootstrap over groups of attacks."""
    difference = np.array(ours, int) - np.array(theirs, int)
    sums = np.bincount(np.unique(groups, return_inverse=True)[1], difference)
    draws = np.random.default_rng(0).choice(sums, (5000, len(sums))).sum(axis=1)
    low, high = np.quantile(draws, [0.025, 0.975])
    return f"{low:+.0f} to {high:+.0f}"
