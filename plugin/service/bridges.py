"""From a robot's entry in the config to where its rosbridge is, and how to be let in."""

from collections.abc import Iterable
from functools import lru_cache

from corrobot.collectors.rosbridge import Address, tls_context
from corrobot.config import Robot, Tls


def addresses(robots: Iterable[Robot]) -> dict[str, Address]:
    """By robot. Certificates are read now; robots with the same ones share a context, which is large."""
    shared_context = lru_cache(maxsize=None)(tls_context)
    found = {}
    for robot in robots:
        if robot.rosbridge:
            tls = robot.tls or Tls()
            secure = robot.rosbridge.startswith("wss://")
            context = shared_context(tls.ca_file, tls.cert_file, tls.key_file) if secure else None
            found[robot.name] = Address(robot.rosbridge, context, tuple(robot.headers.items()))
    return found
