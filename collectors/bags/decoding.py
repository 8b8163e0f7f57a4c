"""Serialised messages to records.

The types that are read have kept one layout since ROS 1, so a bag's own definitions are never parsed,
and a custom type that no parser understands does no harm.
"""

from collections.abc import Callable
from functools import cache

from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from corrobot.collectors import messages
from corrobot.collectors.records import Telemetry

ENCODINGS = ("cdr", "ros1")

Decoder = Callable[[bytes, int], list[Telemetry]]


@cache
def typestore(encoding: str) -> Typestore:
    if encoding == "cdr":
        return get_typestore(Stores.ROS2_HUMBLE)
    store = get_typestore(Stores.ROS1_NOETIC)
    store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", messages.TF))
    return store


def decoder(topic: str, type: str, encoding: str) -> Decoder:
    """A function from a message's bytes and time to its records. It raises Refused."""
    store = typestore(encoding)
    deserialize = store.deserialize_cdr if encoding == "cdr" else store.deserialize_ros1

    def decode(data: bytes, time: int) -> list[Telemetry]:
        try:
            message = deserialize(data, type)
        except SerdeError as error:
            raise messages.Refused(f"its bytes are not a {type}") from error
        return messages.to_records(type, message, topic, time)

    return decode
