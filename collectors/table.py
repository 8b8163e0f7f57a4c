"""A dictionary with a limit."""

from collections import OrderedDict
from typing import TypeVar

MAX_ENTRIES = 50_000

K = TypeVar("K")
V = TypeVar("V")


class Table(OrderedDict[K, V]):
    """Forgets what was put in longest ago, so that made-up identities cannot fill memory."""

    def __init__(self, limit: int = MAX_ENTRIES) -> None:
        super().__init__()
        self.limit = limit
        self.overflowed = False

    def put(self, key: K, value: V) -> V:
        self[key] = value
        self.move_to_end(key)
        if len(self) > self.limit:
            self.popitem(last=False)
            self.overflowed = True
        return value
