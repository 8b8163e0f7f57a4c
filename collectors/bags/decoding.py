"""Serialised messages to records.

The types that are read have kept one layout since ROS 1, so a bag's own definitions are never parsed,
and a custom type that no parser understands does no harm. rosbags deserialises the types with nested
lists. From the small, frequent ones the few numbers that matter are picked in place, which takes a
quarter of the time that building their objects does.
"""

import struct
from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from corrobot.collectors import messages
from corrobot.collectors.bags.storage import Payload
from corrobot.collectors.records import SECOND, Telemetry

if TYPE_CHECKING:
    from rosbags.typesys.store import Typestore

ENCODINGS = ("cdr", "ros1")

Decoder = Callable[[Payload, str, int], Sequence[Telemetry]]  # of data, topic and time
MALFORMED = (struct.error, ValueError, IndexError)  # what a decoder raises, beside Refused


@cache
def typestore(encoding: str) -> "Typestore":
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    if encoding == "cdr":
        return get_typestore(Stores.ROS2_HUMBLE)
    store = get_typestore(Stores.ROS1_NOETIC)
    store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", messages.TF))
    return store


def _picking_decoders(cdr: bool, order: str) -> dict[str, Decoder]:
    def layout(fields: str) -> Callable[[Payload, int], tuple[float, ...]]:
        return struct.Struct(order + fields).unpack_from

    # CDR starts with 4 bytes that name its byte order, and ROS 1's header with a 4-byte counter.
    head = struct.Struct(order + ("4xiII" if cdr else "4xIII")).unpack_from
    length = struct.Struct(order + "I").unpack_from
    sweep = struct.Struct(order + "f4xf8xffI").unpack_from
    motion = layout("2d8x4d288xd32xd288x")
    gyro = layout("120xd168x")
    velocity = layout("d32xd")
    floats = np.dtype(order + "f4")
    # CDR ends a string with a zero, and aligns each number to its size, counting from byte 4.
    zero, to_4, to_8 = (1, 3, 7) if cdr else (0, 0, 0)

    def scan(data: Payload, topic: str, time: int) -> Sequence[Telemetry]:
        seconds, nanoseconds, size = head(data)
        at = 16 + size + (-size & to_4)
        angle, step, near, far, beams = sweep(data, at)
        ranges = np.frombuffer(data, floats, beams, at + 32).astype(np.float32)
        stamp, frame = seconds * SECOND + nanoseconds, str(data[16 : 16 + size - zero], "utf-8")
        return (messages.scan(time, stamp, topic, frame, angle, step, near, far, ranges),)

    def odometry(data: Payload, topic: str, time: int) -> Sequence[Telemetry]:
        seconds, nanoseconds, size = head(data)
        frame = str(data[16 : 16 + size - zero], "utf-8")
        at = 20 + size + (-size & to_4)
        end = at + length(data, at - 4)[0]
        stamp, child = seconds * SECOND + nanoseconds, str(data[at : end - zero], "utf-8")
        x, y, qx, qy, qz, qw, speed, turn = motion(data, end + (4 - end & to_8))
        return (messages.odometry(time, stamp, topic, frame, child, x, y, qx, qy, qz, qw, speed, turn),)

    def imu(data: Payload, topic: str, time: int) -> Sequence[Telemetry]:
        seconds, nanoseconds, size = head(data)
        (turn,) = gyro(data, 16 + size + (4 - size & to_8))
        return (messages.imu(time, seconds * SECOND + nanoseconds, topic, turn),)

    def twist(data: Payload, topic: str, time: int) -> Sequence[Telemetry]:
        return (messages.command(time, topic, *velocity(data, 4 if cdr else 0)),)

    def stamped_twist(data: Payload, topic: str, time: int) -> Sequence[Telemetry]:
        size = head(data)[2]
        return (messages.command(time, topic, *velocity(data, 16 + size + (4 - size & to_8))),)

    return {
        messages.LASER_SCAN: scan,
        messages.ODOMETRY: odometry,
        messages.IMU: imu,
        messages.TWIST: twist,
        messages.TWIST_STAMPED: stamped_twist,
    }


@cache
def decoder(type: str, encoding: str, big_endian: bool = False) -> Decoder:
    if picking := _picking_decoders(encoding == "cdr", ">" if big_endian else "<").get(type):
        return picking

    from rosbags.serde import SerdeError

    store = typestore(encoding)
    deserialize = store.deserialize_cdr if encoding == "cdr" else store.deserialize_ros1

    def decode(data: Payload, topic: str, time: int) -> Sequence[Telemetry]:
        try:
            message = deserialize(memoryview(data), type)
        except SerdeError as error:
            raise ValueError from error
        return messages.to_records(type, message, topic, time)

    return decode
