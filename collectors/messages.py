"""ROS messages to records: the one place that decides which values are fit to use.

The functions named after a record take plain values. `to_records` feeds them from any object with
ROS's attribute names, so a message gives the same record from a bag and from rosbridge.
"""

from collections.abc import Callable, Sequence
from math import atan2, hypot, isnan
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrobot.collectors.errors import InputError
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

LASER_SCAN = "sensor_msgs/msg/LaserScan"
POINT_CLOUD = "sensor_msgs/msg/PointCloud2"
ODOMETRY = "nav_msgs/msg/Odometry"
IMU = "sensor_msgs/msg/Imu"
JOINT_STATE = "sensor_msgs/msg/JointState"
TWIST = "geometry_msgs/msg/Twist"
TWIST_STAMPED = "geometry_msgs/msg/TwistStamped"
TF = "tf2_msgs/msg/TFMessage"

MAX_BEAMS = 65_536
MAX_POINTS = 4_194_304
MAX_ITEMS = 1024  # joints, transforms or point fields in one message
MAX_NAME = 512  # characters in the name of a frame or a joint
MAX_ANGLE = 13.0  # radians: a little over two turns
MAX_RANGE = 10_000.0  # metres
MAX_POSITION = 1e8  # metres: room for UTM and Earth-centred frames
MAX_SPEED = 1000.0  # metres or radians a second
MAX_JOINT_SPEED = 1e9  # some drivers report encoder ticks

# By PointField.datatype.
_FIELD_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 8: "f8"}
_POINT = np.dtype("V12")  # x, y and z as one item


class Refused(InputError):
    """One message cannot be used. Those after it may be fine."""


def ros2_type(name: str) -> str:
    """`sensor_msgs/LaserScan` as `sensor_msgs/msg/LaserScan`. Other names are left alone."""
    return name.replace("/", "/msg/") if name.count("/") == 1 else name


def _name(text: str) -> str:
    if len(text) > MAX_NAME:
        raise Refused(f"a name is longer than {MAX_NAME} characters")
    return text.lstrip("/")


def _few(items: Sequence[Any], what: str) -> Sequence[Any]:
    if len(items) > MAX_ITEMS:
        raise Refused(f"it has more than {MAX_ITEMS} {what}")
    return items


# Every range check below is written so that NaN fails it.


def scan(
    time: int,
    stamp: int,
    topic: str,
    frame: str,
    angle_min: float,
    angle_increment: float,
    range_min: float,
    range_max: float,
    ranges: NDArray[np.float32],
) -> Scan:
    beams = len(ranges)
    if not 0 < beams <= MAX_BEAMS:
        raise Refused(f"it has {beams} beams, not 1 to {MAX_BEAMS}")
    if not (abs(angle_min) <= MAX_ANGLE and 0 < abs(angle_increment) * beams <= MAX_ANGLE):
        raise Refused(f"angle_min {angle_min:g} and angle_increment {angle_increment:g} describe no sweep")
    if range_max > MAX_RANGE:  # drivers say "no limit" with infinity or the largest float
        range_max = MAX_RANGE
    if not -MAX_RANGE <= range_min < range_max:
        raise Refused(f"range_min {range_min:g} is not below range_max {range_max:g}")
    return Scan(time, stamp, topic, _name(frame), angle_min, angle_increment, range_min, range_max, ranges)


def odometry(
    time: int,
    stamp: int,
    topic: str,
    frame: str,
    child_frame: str,
    x: float,
    y: float,
    qx: float,
    qy: float,
    qz: float,
    qw: float,
    speed: float,
    turn_rate: float,
) -> Odometry:
    # This form of the yaw holds for a quaternion of any length.
    along, across = qw * qw + qx * qx, qy * qy + qz * qz
    if not (abs(x) <= MAX_POSITION and abs(y) <= MAX_POSITION and along + across <= 100):
        raise Refused("its pose is not finite, or absurd")
    if not (abs(speed) <= MAX_SPEED and abs(turn_rate) <= MAX_SPEED):
        raise Refused("its twist is not finite, or absurd")
    yaw = atan2(2 * (qw * qz + qx * qy), along - across)
    return Odometry(time, stamp, topic, _name(frame), _name(child_frame), x, y, yaw, speed, turn_rate)


def imu(time: int, stamp: int, topic: str, turn_rate: float) -> Imu:
    if not abs(turn_rate) <= MAX_SPEED:
        raise Refused("its angular velocity is not finite, or absurd")
    return Imu(time, stamp, topic, turn_rate)


def command(time: int, topic: str, speed: float, turn_rate: float) -> Command:
    if not (abs(speed) <= MAX_SPEED and abs(turn_rate) <= MAX_SPEED):
        raise Refused("its velocity is not finite, or absurd")
    return Command(time, topic, speed, turn_rate)


def _stamp(header: Any) -> int:
    return int(header.stamp.sec * SECOND + header.stamp.nanosec)


def _from_scan(message: Any, topic: str, time: int) -> list[Telemetry]:
    with np.errstate(over="ignore"):
        ranges = np.array(message.ranges, np.float32)
    if ranges.ndim != 1:
        raise Refused("its ranges are not a list of numbers")
    geometry = message.angle_min, message.angle_increment, message.range_min, message.range_max
    return [scan(time, _stamp(message.header), topic, message.header.frame_id, *geometry, ranges)]


def _column(fields: dict[str, Any], name: str, step: int, big_endian: bool) -> tuple[np.dtype[Any], int]:
    if name not in fields or fields[name].datatype not in _FIELD_TYPES:
        raise Refused(f"its points have no number called {name}")
    kind = np.dtype((">" if big_endian else "<") + _FIELD_TYPES[fields[name].datatype])
    if not 0 <= fields[name].offset <= step - kind.itemsize:
        raise Refused(f"its field {name} lies outside the point")
    return kind, fields[name].offset


def _points(cloud: Any) -> NDArray[np.float32]:
    height, width, step = cloud.height, cloud.width, cloud.point_step
    if min(height, width) < 0 or height * width > MAX_POINTS:
        raise Refused(f"it has {height} x {width} points, and the limit is {MAX_POINTS}")
    points = np.empty((height * width, 3), np.float32)
    if not len(points):
        return points
    data = np.frombuffer(cloud.data, np.uint8)
    # Drivers often leave row_step at 0 or wrong. It matters only where rows are padded.
    row_step = cloud.row_step if height > 1 and len(data) > height * width * step else 0
    row_step = max(row_step, width * step)
    if len(data) < (height - 1) * row_step + width * step:
        raise Refused(f"its {len(data)} bytes are too few for {height} x {width} points of {step} bytes")
    fields = {field.name: field for field in _few(cloud.fields, "fields")}
    columns = [_column(fields, name, step, cloud.is_bigendian) for name in "xyz"]

    def strided(kind: np.dtype[Any], offset: int) -> NDArray[Any]:
        return np.ndarray((height, width), kind, data, offset, (row_step, step))

    first = columns[0][1]
    if columns == [(points.dtype, first + 4 * axis) for axis in range(3)]:
        # Nearly every driver's layout. Messages are seldom aligned, and numpy is slow on such numbers.
        points.view(_POINT).reshape(height, width)[:] = strided(_POINT, first)
        return points
    with np.errstate(over="ignore", invalid="ignore"):
        for axis, column in enumerate(columns):
            points.reshape(height, width, 3)[:, :, axis] = strided(*column)
    return points


def _from_cloud(message: Any, topic: str, time: int) -> list[Telemetry]:
    return [Cloud(time, _stamp(message.header), topic, _name(message.header.frame_id), _points(message))]


def _from_odometry(message: Any, topic: str, time: int) -> list[Telemetry]:
    at, turn, twist = message.pose.pose.position, message.pose.pose.orientation, message.twist.twist
    frames = message.header.frame_id, message.child_frame_id
    pose = at.x, at.y, turn.x, turn.y, turn.z, turn.w
    return [odometry(time, _stamp(message.header), topic, *frames, *pose, twist.linear.x, twist.angular.z)]


def _from_imu(message: Any, topic: str, time: int) -> list[Telemetry]:
    return [imu(time, _stamp(message.header), topic, message.angular_velocity.z)]


def _from_joints(message: Any, topic: str, time: int) -> list[Telemetry]:
    # ros2_control sends NaN for a joint that has no velocity.
    pairs = zip(_few(message.name, "joints"), message.velocity, strict=False)
    moving = {_name(name): float(velocity) for name, velocity in pairs if not isnan(velocity)}
    if any(abs(velocity) > MAX_JOINT_SPEED for velocity in moving.values()):
        raise Refused("a joint's velocity is not finite, or absurd")
    return [Joints(time, _stamp(message.header), topic, tuple(moving), tuple(moving.values()))]


def _from_twist(message: Any, topic: str, time: int) -> list[Telemetry]:
    return [command(time, topic, message.linear.x, message.angular.z)]


def _from_stamped_twist(message: Any, topic: str, time: int) -> list[Telemetry]:
    return _from_twist(message.twist, topic, time)


def _from_transforms(message: Any, topic: str, time: int) -> list[Telemetry]:
    records: list[Telemetry] = []
    for link in _few(message.transforms, "transforms"):
        at, turn = link.transform.translation, link.transform.rotation
        translation, rotation = (at.x, at.y, at.z), (turn.x, turn.y, turn.z, turn.w)
        if not (hypot(*translation) <= MAX_POSITION and 0.1 <= hypot(*rotation) <= 10):
            raise Refused("a transform is not finite, or absurd")
        frames = _name(link.header.frame_id), _name(link.child_frame_id)
        records.append(Transform(time, topic, *frames, translation, rotation))
    return records


_CONVERTERS: dict[str, Callable[[Any, str, int], list[Telemetry]]] = {
    LASER_SCAN: _from_scan,
    POINT_CLOUD: _from_cloud,
    ODOMETRY: _from_odometry,
    IMU: _from_imu,
    JOINT_STATE: _from_joints,
    TWIST: _from_twist,
    TWIST_STAMPED: _from_stamped_twist,
    TF: _from_transforms,
}

TYPES = frozenset(_CONVERTERS)


def to_records(type: str, message: Any, topic: str, time: int) -> list[Telemetry]:
    """The records in a message of one of `TYPES`, received at `time`. Stamps have `sec` and `nanosec`."""
    convert = _CONVERTERS[type]
    try:
        return convert(message, topic, time)
    except (AttributeError, TypeError, ValueError, OverflowError) as error:
        raise Refused(f"it is not a valid {type}: {error}") from error
