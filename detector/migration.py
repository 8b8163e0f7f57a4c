"""Fits the weights of a model from before some cues existed to today's features."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from corrobot.detector.cues.catalogue import CUES, FEATURES, MODALITY_OF
from corrobot.detector.findings import MODALITIES
from corrobot.detector.scoring import Singles, Weights


def _spread_out(values: Singles, had: NDArray[np.bool_], axis: int) -> Singles:
    """Put zeros along an axis wherever `had` is false."""
    missing = np.flatnonzero(~had)
    return np.insert(values, missing - np.arange(len(missing)), 0.0, axis)


def with_all_features(weights: Weights, features: Sequence[str], steps: int) -> Weights:
    """The new cues move no output, and are expected to be zero. So the old cues score as they did."""
    had = np.isin(FEATURES, features)
    if [name for name in FEATURES if name in features] != list(features):
        raise ValueError("its features are not those of its format")
    weights = dict(weights)
    for name in ("output.weight", "output.bias"):
        weights[name] = _spread_out(weights[name], np.tile(had[: len(CUES)], 2), 0)
    for modality in MODALITIES:
        own = had[modality == MODALITY_OF]
        dense, lstm = f"encoders.{modality}.weight", f"encoders.{modality}.weight_ih_l0"
        if dense in weights:
            weights[dense] = _spread_out(weights[dense], np.tile(own, steps), 1)
        else:
            weights[lstm] = _spread_out(weights[lstm], own, 1)
    return weights
