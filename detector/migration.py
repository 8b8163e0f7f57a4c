"""Fits the weights of a model from before some cues existed to today's features."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from corrobot.detector.cues.catalogue import CUES, FEATURES, INDEX, MODALITY_OF
from corrobot.detector.findings import MODALITIES
from corrobot.detector.scoring import Singles, Weights


def _spread_out(values: Singles, had: NDArray[np.bool_], axis: int) -> Singles:
    """Put zeros along an axis wherever `had` is false."""
    missing = np.flatnonzero(~had)
    return np.insert(values, missing - np.arange(len(missing)), 0.0, axis)


def _encoder(weights: Weights, modality: str, steps: int) -> tuple[str, int]:
    """The name of the matrix that takes a modality's features, and how many steps it takes at once."""
    dense = f"encoders.{modality}.weight"
    return (dense, steps) if dense in weights else (f"{dense}_ih_l0", 1)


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
        name, repeats = _encoder(weights, modality, steps)
        weights[name] = _spread_out(weights[name], np.tile(own, repeats), 1)
    return weights


def in_todays_units(weights: Weights, resolutions: Mapping[str, float], steps: int) -> Weights:
    """For weights that were trained when some cues had other resolutions."""
    weights = {name: values.copy() for name, values in weights.items()}
    for name, resolution in resolutions.items():
        index = INDEX[name]
        ratio, modality = resolution / CUES[index].resolution, CUES[index].modality
        for output in ("output.weight", "output.bias"):
            weights[output][index :: len(CUES)] *= ratio
        encoder, repeats = _encoder(weights, modality, steps)
        columns = np.tile(np.array(FEATURES)[modality == MODALITY_OF] == name, repeats)
        weights[encoder][:, np.flatnonzero(columns)] /= ratio
    return weights
