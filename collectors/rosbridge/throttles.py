"""How far apart the bridge should keep each topic's messages.

A throttle drops whatever comes too soon, and a busy robot sends in bursts. So a topic is throttled only
once it has proved faster than the model needs, or too heavy for the robot's cap.
"""

from collections.abc import Iterable

from corrobot.collectors import messages

OCCASIONAL = (messages.TWIST, messages.TWIST_STAMPED, messages.TF)  # silent by nature; every message counts

# In seconds between messages.
MOTION_SPACING = 0.015
FIRST_CLOUD_SPACING = 0.5  # until the size of a cloud is known
_SCAN_SHARE = 0.6  # of the model's period, which leaves room for jitter
_PROOF = 2  # spans in a row; one may hold the backlog of a Wi-Fi gap


class Throttle:
    def __init__(self, type: str, scan_rate: float) -> None:
        scanner = type in (messages.LASER_SCAN, messages.POINT_CLOUD)
        self.needed = _SCAN_SHARE / scan_rate if scanner else 0.0 if type in OCCASIONAL else MOTION_SPACING
        self.capped = FIRST_CLOUD_SPACING if type == messages.POINT_CLOUD else 0.0
        self.fast_spans = 0
        self.messages = self.bytes = 0  # in this span

    @property
    def spacing(self) -> float:
        return max(self.capped, self.needed if self.fast_spans >= _PROOF else 0.0)


def adjust(throttles: Iterable[Throttle], span: float, max_mbit: float, over: bool) -> None:
    """End a span of seconds. Light topics get what they use of the cap, and heavy ones share the rest."""
    left = 0.9 * max_mbit * 1e6 / 8  # bytes a second
    used = sorted((each for each in throttles if each.messages), key=lambda each: each.bytes)
    for index, each in enumerate(used):
        share, rate = left / (len(used) - index), each.bytes / span
        left -= min(share, rate)
        fair = each.bytes / each.messages / share
        if over and rate > share:
            each.capped = max(each.capped, fair)
        elif fair < 0.7 * each.capped:
            each.capped = fair if fair > each.needed / 2 else 0.0
        elif each.capped and fair > 1.1 * each.capped:
            each.capped = fair
        if each.fast_spans < _PROOF:
            each.fast_spans = each.fast_spans + 1 if each.messages * each.needed > span else 0
        each.messages = each.bytes = 0
