"""What a bridge offers to whoever reaches it, as far as listening can tell."""

import asyncio
import ipaddress
from contextlib import closing
from urllib.parse import urlsplit

from corrobot.collectors.rosbridge import Address, Closed, tls_context
from corrobot.collectors.rosbridge.connection import OPEN_TIMEOUT, Connection
from corrobot.config import Robot
from corrobot.service.checks.verdict import Verdict

# rosbridge itself publishes and latches this, so it arrives at once unless topics_glob keeps it out.
_TELLTALE = "/client_count"


def _is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


async def _admits_strangers(robot: Robot, address: Address) -> bool:
    if not (robot.headers or (robot.tls and robot.tls.cert_file)):
        return True
    with closing(Connection(robot.max_mbit, lambda frame, size: None, lambda cause: None)) as connection:
        try:
            await connection.open(Address(address.url, tls_context(robot.tls.ca_file if robot.tls else None)))
        except Closed:
            return False
    return True


async def check_exposure(robot: Robot, address: Address, patience: float) -> list[Verdict]:
    heard: set[str] = set()
    with closing(
        Connection(robot.max_mbit, lambda frame, _: heard.add(frame.topic), lambda _: None)
    ) as bridge:
        await bridge.open(address)
        bridge.subscribe(_TELLTALE, "std_msgs/Int32")
        services, parameters, _, _ = await asyncio.gather(
            bridge.ask_rosapi("services", patience),
            bridge.ask_rosapi("get_param_names", patience),
            bridge.ask_rosapi("get_time", patience),
            asyncio.sleep(patience),
        )
        # rosbridge answers every call to rosapi, if only to say that it is absent. listen_only.py answers
        # this one alone. It is asked last, so that a bridge that is merely slow has answered another.
        early = bridge.answers
        topics = await bridge.ask_rosapi("topics", OPEN_TIMEOUT)
        restricted = not early and bridge.answers == 1 and not bridge.late_answers
    concerns = []
    if not address.tls and not _is_loopback(address.url):
        concerns.append("its traffic is not encrypted, so it can be read and altered on the way")
    if await _admits_strangers(robot, address):
        concerns.append("it asks for no certificate or token, so anyone who reaches it is let in")
    if _TELLTALE in heard:
        concerns.append("it has no topics_glob, so clients can read every topic")
    if not restricted:
        commands = [name for name in (topics or {}).get("topics", ()) if "cmd" in name][:3]
        such_as = f"; it lists {', '.join(commands)}" if commands else ""
        concerns.append(f"it seems not to be listen-only, so clients can publish too{such_as}")
    for answer, key, what in ((services, "services", "services"), (parameters, "names", "parameters")):
        if names := (answer or {}).get(key):
            concerns.append(f"rosapi lists {len(names)} {what} to any client")
    if not concerns:
        return [
            Verdict(
                "ok", robot.name, "rosbridge is closed to strangers, and answers as a listen-only one does"
            )
        ]
    advice = Verdict("warn", robot.name, "docs/deploying.md shows how to close rosbridge")
    return [*(Verdict("warn", robot.name, f"rosbridge: {concern}") for concern in concerns), advice]
