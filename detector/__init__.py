"""Cues, models, training, thresholds, incidents and drills. Nothing here uses the network."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from corrobot.detector.engine import Detector, warm_up
    from corrobot.detector.model import Model

__all__ = ["Detector", "Model", "warm_up"]


def __getattr__(name: str) -> Any:
    """Import on first use, so that reading findings or a config does not wait for numba."""
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{'model' if name == 'Model' else 'engine'}"), name)
