"""What is wrong at present, told when it begins and ends, and at most once a minute in between."""

import time
from collections.abc import Callable

REMIND_AFTER = 60.0  # seconds


class Troubles:
    """`tell` gets an action, such as disk_full, and a message. An end's action is `<action>_ended`."""

    def __init__(self, tell: Callable[[str, str], None]) -> None:
        self.current: dict[str, str] = {}
        self._tell = tell
        self._told: dict[str, float] = {}
        self._owed_end: set[str] = set()

    def mention(self, action: str, message: str) -> bool:
        """Tell of something that has no duration. False if it is too soon after the last of its kind."""
        now = time.monotonic()
        if action in self._told and now - self._told[action] < REMIND_AFTER:
            return False
        self._told[action] = now
        self._tell(action, message)
        return True

    def begin(self, action: str, message: str) -> None:
        self.current[action] = message
        if self.mention(action, message):
            self._owed_end.add(action)

    def end(self, action: str, message: str) -> None:
        if self.current.pop(action, None) is not None and action in self._owed_end:
            self._owed_end.discard(action)
            self._tell(f"{action}_ended", message)
