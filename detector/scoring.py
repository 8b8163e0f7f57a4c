"""Vector scoring: each cue's reconstruction error against its own normal range.

The autoencoder gives two numbers for each cue, in units of the cue's resolution: what it should be,
and how far it strays in such a context.
"""

import math
from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from corrobot.detector.compiled import Floats, compiled
from corrobot.detector.cues.catalogue import CUES, FEATURES, MODALITY_OF, SIGNED, UNITS
from corrobot.detector.findings import MODALITIES

Singles = NDArray[np.float32]
Weights = dict[str, Singles]
Rule = Literal["vector", "scalar"]

NODES, NODE_FEATURES = 36, 4  # the graph model's sectors: x, y, and the shares that return and that move
LARGEST_INPUT = 3.0
# The rows of a verdict. USUAL is how large the cue normally gets here, and PEAK its highest score so far.
SCORE, USUAL, ERROR, PEAK = range(4)
_SCALES = np.array([UNITS, np.r_[SIGNED, np.zeros(len(FEATURES) - len(CUES))]])


class Network(Protocol):
    width: int  # of one step's input

    def __call__(self, history: Singles) -> Singles:
        """From the last W inputs, oldest first: every cue's reconstruction, then every cue's spread."""


@compiled
def squash(features: Floats, scales: Floats, out: Singles) -> None:
    """Features in their own units, bounded so that no one of them can drown the others."""
    for i in range(len(features)):
        value = features[i] / scales[0, i]
        out[i] = value / (1 + abs(value) / LARGEST_INPUT)


@compiled
def _push(history: Singles, features: Floats, scales: Floats) -> None:
    for step in range(len(history) - 1):
        for i in range(history.shape[1]):
            history[step, i] = history[step + 1, i]
    squash(features, scales, history[-1])


@compiled
def _dense(inputs: Singles, layers: tuple[Singles, ...]) -> Singles:
    """Linear layers with tanh between them. Each has its bias as its last row."""
    values = inputs.reshape(-1)
    for depth, layer in enumerate(layers):
        sums = layer[-1].copy()
        for i in range(len(values)):
            value = values[i]
            if value:
                for j in range(len(sums)):
                    sums[j] += value * layer[i, j]
        if depth < len(layers) - 1:
            for j in range(len(sums)):
                sums[j] = math.tanh(sums[j])
        values = sums
    return values


@compiled
def judge(features: Floats, outputs: Singles, scales: Floats, limits: Floats, verdict: Floats) -> float:
    """Fill in each cue's verdict, and give the highest score."""
    cues = len(limits)
    highest = 0.0
    for i in range(cues):
        unit = scales[0, i]
        expected = outputs[i] * unit
        error = abs(features[i] - expected) if scales[1, i] else max(features[i] - expected, 0.0)
        spread = limits[i, 0] * unit * max(outputs[cues + i], 0.0)
        normal = math.sqrt(spread**2 + limits[i, 1] ** 2)
        # A cue that is itself small is no evidence, whatever was expected of it.
        error = min(error, abs(features[i]))
        verdict[SCORE, i], verdict[ERROR, i] = error / normal, error / unit
        verdict[USUAL, i] = abs(expected) + unit * max(outputs[cues + i], 0.0)
        verdict[PEAK, i] = max(verdict[PEAK, i], error / normal)
        highest = max(highest, error / normal)
    return highest


class _Compact:
    """The compact model's weights, run without PyTorch, whose overhead is ten times this work."""

    width = len(FEATURES)

    def __init__(self, steps: int, weights: Weights) -> None:
        def layer(name: str) -> Singles:
            return np.ascontiguousarray(np.vstack([weights[f"{name}.weight"].T, weights[f"{name}.bias"]]))

        blocks = []
        for modality in MODALITIES:
            encoder = layer(f"encoders.{modality}")
            block = np.zeros((steps * self.width + 1, encoder.shape[1]), np.float32)
            block[np.r_[np.tile(modality == MODALITY_OF, steps), True]] = encoder
            blocks.append(block)
        self._layers = (np.hstack(blocks), layer("squeeze"), layer("expand"), layer("output"))
        sizes = [layer.shape[1] for layer in self._layers]
        if [len(layer) - 1 for layer in self._layers[1:]] != sizes[:-1] or sizes[-1] != 2 * len(CUES):
            raise ValueError("its layers do not fit together")

    def __call__(self, history: Singles) -> Singles:
        return _dense(history, self._layers)


class Blank:
    """No model: it expects every cue to be zero."""

    width = len(FEATURES)

    def __call__(self, history: Singles) -> Singles:
        return np.zeros(2 * len(CUES), np.float32)


def build_network(architecture: str, steps: int, weights: Weights) -> Network:
    if architecture == "compact":
        return _Compact(steps, weights)
    from corrobot.detector.learning.autoencoder import GraphRunner

    return GraphRunner(weights)


def scalar_score(errors: Floats) -> Floats:
    """The baseline that vector scoring is compared with: the mean squared error over all cues."""
    mean: Floats = np.mean(errors**2, axis=-1)
    return mean


class Scorer:
    """Scores one scanner's windows in order."""

    def __init__(
        self, network: Network, steps: int, limits: Floats, scalar_threshold: float | None = None
    ) -> None:
        self.verdict: Floats = np.zeros((4, len(CUES)))
        self.wants_graph = network.width > len(FEATURES)
        self._network, self._limits, self._scalar_threshold = network, limits, scalar_threshold
        self._history: Singles = np.zeros((steps, network.width), np.float32)

    def score(self, features: Floats, graph: Singles | None = None) -> float:
        _push(self._history, features, _SCALES)
        if self.wants_graph:
            self._history[-1, len(FEATURES) :] = 0.0 if graph is None else graph
        highest = judge(features, self._network(self._history), _SCALES, self._limits, self.verdict)
        if self._scalar_threshold is None:
            return highest
        errors = self.verdict[ERROR]
        highest = math.sqrt(scalar_score(errors) / self._scalar_threshold)
        self.verdict[SCORE] = errors * highest / max(errors.max(), 1e-9)
        return highest


def inputs_of(features: Floats, graphs: Singles | None) -> Singles:
    """The network's input for each of many windows."""
    inputs = np.empty(features.shape, np.float32)
    squash(features.reshape(-1), np.tile(_SCALES, len(features)), inputs.reshape(-1))
    return inputs if graphs is None else np.hstack([inputs, graphs])


def verdicts_of(features: Floats, outputs: Singles, limits: Floats) -> Floats:
    verdicts = np.zeros((len(features), 4, len(CUES)))
    for window, verdict in enumerate(verdicts):
        judge(features[window], outputs[window], _SCALES, limits, verdict)
    return verdicts
