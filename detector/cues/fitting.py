"""A calibration that is either given, or fitted to the drive so far."""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import numpy as np

from corrobot.detector.compiled import Floats

Value = TypeVar("Value")

FIRST_FIT = 8.0  # seconds of driving
SETTLED = 256.0  # an unknown robot's calibration is then frozen, so that a slow lie cannot pull it along
MOST_ROWS = 20_000


class Fitting(Generic[Value]):
    def __init__(self, value: Value, fit: Callable[[Floats, Value], Value], driving: float) -> None:
        """Refit, each time that the drive has doubled, for this many seconds of driving."""
        self.value = value
        self.ready = not driving
        self.learning = bool(driving)
        self.driven = 0.0
        self._fit = fit
        self._until = driving
        self._next = FIRST_FIT
        self._rows: list[Sequence[float]] = []

    def add(self, row: Sequence[float], seconds: float) -> None:
        self._rows.append(row)
        self.driven += seconds
        if self.driven >= self._next:
            self._next *= 2
            self.refit()
            self.learning = self._next <= self._until
        if len(self._rows) >= MOST_ROWS:
            self.refit()
            self.learning = False
        if not self.learning:
            self._rows = []

    def refit(self) -> Value:
        if self._rows:
            self.value, self.ready = self._fit(np.array(self._rows), self.value), True
        return self.value
