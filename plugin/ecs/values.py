"""Values in the form that ECS wants, and that a server cannot reject, whatever the wire held."""

import ipaddress
import math
import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

import communityid

from corrobot.collectors.traffic import Flow
from corrobot.terminal import printable

Document = dict[str, Any]

NAME_LENGTH = 200
SENTENCE_LENGTH = 1024  # a longer keyword is stored but cannot be searched

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MAC = re.compile(r"[0-9A-F]{2}(-[0-9A-F]{2}){5}")
_PROTOCOLS = {"tcp": communityid.PROTO_TCP, "udp": communityid.PROTO_UDP}


def text(value: str | None, limit: int = NAME_LENGTH) -> str:
    """Control codes are spelt out, since `jq -r` or a chat hook would hand them to a terminal."""
    shown = printable((value or "")[: limit + 1])
    return shown if len(shown) <= limit else f"{shown[: limit - 1]}…"


def number(value: float | None, digits: int = 4) -> float | None:
    """Round to significant digits. JSON has no infinity."""
    rounded = math.nan if value is None else float(f"{value:.{digits}g}")
    return rounded if math.isfinite(rounded) else None


def metres(value: float) -> float | None:
    return round(float(value), 2) if math.isfinite(value) else None


def timestamp(time: int) -> str:
    moment = _EPOCH + timedelta(milliseconds=time // 1_000_000)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


@lru_cache(maxsize=4096)
def ip(address: str) -> str:
    """The address without an IPv6 zone, or nothing where it is a name or a subnet."""
    try:
        return str(ipaddress.ip_address(address.partition("%")[0]))
    except ValueError:
        return ""


def mac(address: str) -> str:
    dashed = address.upper().replace(":", "-")
    return dashed if _MAC.fullmatch(dashed) else ""


def endpoint(address: str, port: int, hardware: str) -> Document:
    return {"address": text(address), "ip": ip(address), "port": port or None, "mac": mac(hardware)}


def community_id(flow: Flow) -> str:
    source, destination = ip(flow.source), ip(flow.destination)
    ports = flow.source_port, flow.destination_port
    one_family = (":" in source) == (":" in destination)
    if not (flow.transport and source and destination and one_family and all(0 < p < 65536 for p in ports)):
        return ""
    ends = communityid.FlowTuple(_PROTOCOLS[flow.transport], source, destination, *ports)
    return str(communityid.CommunityID().calc(ends))


def without_blanks(document: Document) -> Document:
    """Leave out what is unknown, so that `field: *` finds only what is known."""
    kept = {}
    for key, value in document.items():
        if isinstance(value, dict):
            value = without_blanks(value)
        if value or isinstance(value, int | float):
            kept[key] = value
    return kept
