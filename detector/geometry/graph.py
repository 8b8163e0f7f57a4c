"""A sweep sampled by azimuth into the nodes of the graph model."""

import numpy as np

from corrobot.detector.compiled import Floats
from corrobot.detector.geometry.sweep import MOVING, RANGE, X, Y
from corrobot.detector.scoring import NODE_FEATURES, NODES, Singles

SOFTENING = 3.0  # metres; nodes are drawn in towards the scanner, so that all lie in the unit circle


def graph_nodes(sweep: Floats | None) -> Singles:
    """Node after node: its nearest return's x and y, and the shares that return and that move."""
    if sweep is None:
        return np.zeros(NODES * NODE_FEATURES, np.float32)
    sectors = sweep[np.linspace(0, len(sweep) - 1, NODES * 10).round().astype(int)].reshape(NODES, 10, -1)
    ranges = np.nan_to_num(sectors[..., RANGE], nan=np.inf, posinf=np.inf)
    nearest = sectors[np.arange(NODES), ranges.argmin(axis=1)]
    place = (
        np.nan_to_num(nearest[:, [X, Y]], posinf=0.0, neginf=0.0) / (ranges.min(axis=1) + SOFTENING)[:, None]
    )
    shares = [np.isfinite(ranges).mean(axis=1), sectors[..., MOVING].mean(axis=1)]
    return np.column_stack([place, *shares]).astype(np.float32).ravel()
