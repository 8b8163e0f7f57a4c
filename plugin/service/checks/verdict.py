"""One line of `corrobot check`."""

from typing import Literal, NamedTuple


class Verdict(NamedTuple):
    level: Literal["ok", "warn", "FAIL"]
    subject: str
    message: str
