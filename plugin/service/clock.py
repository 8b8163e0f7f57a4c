"""The receive clock."""

import time

from corrobot.collectors.records import SECOND

STEP = 2 * SECOND  # a smaller difference from the system's clock is left alone


class Clock:
    """Nanoseconds since the epoch, which move only forward between calls of `follow_step`."""

    def __init__(self) -> None:
        self._offset = time.time_ns() - time.monotonic_ns()

    def now(self) -> int:
        return time.monotonic_ns() + self._offset

    def follow_step(self) -> int:
        """If the system's clock has been set, follow it and say by how much. Otherwise 0."""
        before = self.now()
        step = time.time_ns() - before
        if abs(step) < STEP or self.now() - before > SECOND // 10:  # or the process was paused in between
            return 0
        self._offset += step
        return step
