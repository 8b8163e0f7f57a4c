"""Records as the bytes that ROS 1 and ROS 2 send."""

from corrobot.collectors import messages
from corrobot.collectors.bags.decoding import typestore
from corrobot.collectors.bags.writer import to_message
from corrobot.collectors.records import Telemetry

TYPES = {
    "/scan": messages.LASER_SCAN,
    "/points": messages.POINT_CLOUD,
    "/odom": messages.ODOMETRY,
    "/imu": messages.IMU,
    "/joint_states": messages.JOINT_STATE,
    "/cmd_vel": messages.TWIST,
    "/tf_static": messages.TF,
}


def encode(record: Telemetry, ros: int, sequence: int = 0) -> bytes:
    """`sequence` is the counter in a ROS 1 header."""
    message, store = to_message(record, False), typestore("cdr")
    data = store.serialize_cdr(message, message.__msgtype__)
    if ros == 2:
        return bytes(data)
    data = bytes(store.cdr_to_ros1(data, message.__msgtype__))
    return sequence.to_bytes(4, "little") + data[4:] if hasattr(message, "header") else data


def decode(data: bytes, ros: int, topic: str, time: int) -> Telemetry:
    kind, store = TYPES[topic], typestore("cdr")
    message = store.deserialize_cdr(data if ros == 2 else store.ros1_to_cdr(data, kind), kind)
    return messages.to_records(kind, message, topic, time)[0]


def field_types(kind: str):
    """A message type's fields, as rosbags describes them."""
    return typestore("cdr").fielddefs[kind][1]
