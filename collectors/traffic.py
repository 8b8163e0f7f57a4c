"""What a tap sees of a robot's network, from Zeek or from a capture.

`time` is the clock, in nanoseconds since the epoch: arrival when live, and otherwise the moment
when the tap could first have reported it. `seen` is the tap's own time. Text comes from the wire
and is not to be trusted. An unknown text field is empty.
"""

from enum import StrEnum
from typing import Literal

from msgspec import Struct

Role = Literal["publisher", "subscriber", "service", "client", "participant"]
Effect = Literal["read", "register", "set_parameter", "shutdown", "publish", "call"]
Blindness = Literal["bad_checksums", "encrypted", "compressed", "not_decoded", "limit"]


class Flow(Struct, frozen=True, kw_only=True):
    """Who sent to whom. The source is the sender of the data or the call, whoever connected first."""

    source: str
    destination: str = ""
    source_port: int = 0
    destination_port: int = 0
    source_mac: str = ""
    destination_mac: str = ""
    transport: Literal["tcp", "udp", ""] = ""
    uid: str = ""  # Zeek's connection id


class Sighted(Struct, frozen=True, kw_only=True):
    """What every traffic record has."""

    time: int
    seen: int
    flow: Flow
    protocol: str  # rtps, tcpros, xmlrpc, rosbridge, ...
    topic: str = ""  # a ROS name where it has one: /scan, not rt/scan
    node: str = ""
    domain: int | None = None  # DDS only


class StreamSlice(Sighted, frozen=True, kw_only=True):
    """One writer's messages from one address and MAC to one address, from `seen` for `duration` seconds.

    A slice in which nothing was sent has no record. A message that goes to two hosts is in the `messages`
    of both slices, and in the `published` of the first alone.
    """

    duration: float
    writer: str  # an RTPS writer's GUID, or for TCP its two ends: 10.0.0.1:34283>10.0.0.2:45282
    type: str = ""  # in ROS 2 form where it is a ROS type
    messages: int  # new on this path: no retransmissions, no copies for further readers at that address
    bytes: int  # their serialised size
    published: int = 0  # new on any path; its sum over a topic is the topic's true count
    spacing_mean: float | None = None  # seconds from the message before, in this slice or an earlier one
    spacing_max: float | None = None
    delay_mean: float | None = None  # seconds from source stamp to tap, with any offset between clocks
    delay_max: float | None = None
    gaps: int = 0  # messages that the sequence numbers skipped
    repeats: int = 0  # messages seen again
    encrypted: bool = False


class GraphChange(Sighted, frozen=True, kw_only=True):
    """A node on host `flow.source` began or ceased to offer or take `topic`."""

    role: Role
    present: bool
    type: str = ""
    endpoint: str = ""  # its GUID or XML-RPC URI


class ControlCall(Sighted, frozen=True, kw_only=True):
    """A call by `node`: XML-RPC, a service request or a rosbridge operation. `topic` is what it names."""

    method: str
    effect: Effect


class NoticeKind(StrEnum):
    SECOND_SOURCE = "second_source"  # one writer's identity from a second host or MAC
    ALTERED_MESSAGE = "altered_message"  # the same message with two different contents
    NODE_TAKEN_OVER = "node_taken_over"
    SHUTDOWN_CALL = "shutdown_call"
    FORGED_DISPOSAL = "forged_disposal"
    ENUMERATION = "enumeration"
    DISCOVERY_FLOOD = "discovery_flood"
    UNLISTED_PUBLISHER = "unlisted_publisher"  # on a protected topic, from outside the allow-list


class Notice(Sighted, frozen=True, kw_only=True):
    """Something wrong on the wire that needs no model. `flow`'s source side is the suspect."""

    kind: NoticeKind
    message: str
    victim: str = ""  # the address of the host that is imitated or acted on


Traffic = StreamSlice | GraphChange | ControlCall | Notice


class BlindSpot(Struct, frozen=True, kw_only=True):
    """Traffic that the tap saw and could not read. It explains a want of records, and is not one."""

    seen: int
    flow: Flow
    protocol: str  # rtps, rosbridge, zenoh, udpros, ...; empty where not even that shows
    reason: Blindness
    detail: str = ""
