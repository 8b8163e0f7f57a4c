"""The fields of ROS messages that are read, as rosbridge sends them on ROS 1 and ROS 2."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from corrobot.collectors import messages

Seconds = Annotated[int, Meta(ge=-(2**31), lt=2**32)]
Count = Annotated[int, Meta(ge=0, lt=2**32)]


class Message(Struct, gc=False):
    pass


class Stamp(Message):
    sec: Seconds = 0
    nanosec: Count = 0
    secs: Seconds | None = None
    nsecs: Count = 0

    def __post_init__(self) -> None:
        if self.secs is not None:
            self.sec, self.nanosec = self.secs, self.nsecs


class Header(Message):
    stamp: Stamp
    frame_id: str


class Vector(Message):
    # JSON has null for NaN and the infinities. That matters only in a field that is used.
    x: float | None
    y: float | None
    z: float | None


class Quaternion(Vector):
    w: float | None


class LaserScan(Message):
    header: Header
    angle_min: float
    angle_increment: float
    range_min: float
    range_max: float | None
    ranges: Any  # a list in JSON, and an array in CBOR

    def __post_init__(self) -> None:
        if self.range_max is None:
            self.range_max = float("inf")
        if isinstance(self.ranges, list) and not set(map(type, self.ranges)) <= {float, int, type(None)}:
            raise ValueError("its ranges are not all numbers")


class PointField(Message):
    name: str
    offset: Count
    datatype: Count


class PointCloud2(Message):
    header: Header
    height: Count
    width: Count
    fields: Annotated[list[PointField], Meta(max_length=messages.MAX_ITEMS)]
    is_bigendian: bool
    point_step: Count
    row_step: Count
    data: bytes


class Pose(Message):
    position: Vector
    orientation: Quaternion


class Twist(Message):
    linear: Vector
    angular: Vector


class PoseWithCovariance(Message):
    pose: Pose


class TwistHolder(Message):
    """TwistStamped and TwistWithCovariance."""

    twist: Twist


class Odometry(Message):
    header: Header
    child_frame_id: str
    pose: PoseWithCovariance
    twist: TwistHolder


class Imu(Message):
    header: Header
    angular_velocity: Vector


class JointState(Message):
    header: Header
    name: list[str]
    velocity: list[float | None]

    def __post_init__(self) -> None:
        self.velocity = [float("nan") if velocity is None else velocity for velocity in self.velocity]


class Transform(Message):
    translation: Vector
    rotation: Quaternion


class TransformStamped(Message):
    header: Header
    child_frame_id: str
    transform: Transform


class TFMessage(Message):
    transforms: list[TransformStamped]


BY_NAME: dict[str, type[Message]] = {
    messages.LASER_SCAN: LaserScan,
    messages.POINT_CLOUD: PointCloud2,
    messages.ODOMETRY: Odometry,
    messages.IMU: Imu,
    messages.JOINT_STATE: JointState,
    messages.TWIST: Twist,
    messages.TWIST_STAMPED: TwistHolder,
    messages.TF: TFMessage,
}
