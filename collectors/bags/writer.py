"""Records to an MCAP file that any ROS 2 tool can open."""

from math import cos, sin
from pathlib import Path
from typing import Any, Self

import numpy as np

from corrobot.collectors import messages
from corrobot.collectors.bags.decoding import typestore
from corrobot.collectors.records import (
    SECOND,
    Cloud,
    Command,
    Imu,
    Joints,
    Odometry,
    Scan,
    Telemetry,
    Transform,
)

FORMAT_VERSION = 1
_CHUNK_BYTES = 1 << 18  # about as much as a power loss can take
_FLOAT32 = 7  # PointField.datatype


def _make(type: str, *fields: Any) -> Any:
    return typestore("cdr").types[messages.ros2_type(type)](*fields)


def _header(stamp: int, frame: str = "") -> Any:
    seconds, nanoseconds = divmod(stamp, SECOND)
    if not -(2**31) <= seconds < 2**31:
        raise messages.Refused("its stamp does not fit a ROS 2 header")
    return _make("std_msgs/Header", _make("builtin_interfaces/Time", seconds, nanoseconds), frame)


def _vector(x: float = 0, y: float = 0, z: float = 0) -> Any:
    return _make("geometry_msgs/Vector3", x, y, z)


def _heading(yaw: float) -> Any:
    return _make("geometry_msgs/Quaternion", 0, 0, sin(yaw / 2), cos(yaw / 2))


def _twist(record: Odometry | Command) -> Any:
    return _make(messages.TWIST, _vector(x=record.speed), _vector(z=record.turn_rate))


def to_message(record: Telemetry, stamped: bool) -> Any:
    match record:
        case Scan():
            angle_max = record.angle_min + record.angle_increment * (len(record.ranges) - 1)
            sweep = record.angle_min, angle_max, record.angle_increment, 0, 0
            ranges = np.ascontiguousarray(record.ranges, np.float32)
            beams = record.range_min, record.range_max, ranges, ranges[:0]
            return _make(messages.LASER_SCAN, _header(record.stamp, record.frame), *sweep, *beams)
        case Cloud():
            fields = [_make("sensor_msgs/PointField", n, 4 * i, _FLOAT32, 1) for i, n in enumerate("xyz")]
            data = np.ascontiguousarray(record.points, "<f4").reshape(-1).view(np.uint8)
            layout = 1, len(record.points), fields, False, 12, len(data)
            return _make(messages.POINT_CLOUD, _header(record.stamp, record.frame), *layout, data, False)
        case Odometry():
            position = _make("geometry_msgs/Point", record.x, record.y, 0)
            pose = _make("geometry_msgs/Pose", position, _heading(record.yaw))
            return _make(
                messages.ODOMETRY,
                _header(record.stamp, record.frame),
                record.child_frame,
                _make("geometry_msgs/PoseWithCovariance", pose, np.zeros(36)),
                _make("geometry_msgs/TwistWithCovariance", _twist(record), np.zeros(36)),
            )
        case Imu():
            absent = np.array([-1.0, *[0] * 8])  # how a covariance says that there is no estimate
            values = _heading(0), absent, _vector(z=record.turn_rate), np.zeros(9), _vector(), absent
            return _make(messages.IMU, _header(record.stamp), *values)
        case Joints():
            arrays = np.zeros(0), np.array(record.velocities, float), np.zeros(0)
            return _make(messages.JOINT_STATE, _header(record.stamp), list(record.names), *arrays)
        case Command():
            twist = _twist(record)
            return _make(messages.TWIST_STAMPED, _header(record.time), twist) if stamped else twist
        case Transform():
            rotation = _make("geometry_msgs/Quaternion", *record.rotation)
            placing = _make("geometry_msgs/Transform", _vector(*record.translation), rotation)
            header = _header(record.time, record.parent)
            return _make(
                messages.TF, [_make("geometry_msgs/TransformStamped", header, record.child, placing)]
            )


class BagWriter:
    """Writes a new file, never over an old one."""

    def __init__(self, path: Path) -> None:
        from mcap.writer import Writer  # the many commands that only read need not wait for it

        self._file = path.open("xb")
        self._writer = Writer(self._file, chunk_size=_CHUNK_BYTES)
        self._writer.start(profile="ros2", library="corrobot")
        self._writer.add_metadata("corrobot", {"format_version": str(FORMAT_VERSION)})
        self._channels: dict[tuple[str, str], int] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._file:
            self._writer.finish()  # type: ignore[no-untyped-call]

    def write(self, record: Telemetry, stamped: bool = False) -> None:
        """`stamped` says that a command came as TwistStamped: a model subscribes to the type in the file."""
        message = to_message(record, stamped)
        type, store = message.__msgtype__, typestore("cdr")
        if (record.topic, type) not in self._channels:
            definition = store.generate_msgdef(type, ros_version=2)[0]
            schema = self._writer.register_schema(type, "ros2msg", definition.encode())
            self._channels[record.topic, type] = self._writer.register_channel(
                record.topic, "cdr", schema, {"offered_qos_profiles": ""}
            )
        data = bytes(store.serialize_cdr(message, type))
        self._writer.add_message(self._channels[record.topic, type], record.time, data, record.time)
