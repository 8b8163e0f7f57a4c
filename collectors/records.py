"""What a robot says about itself, whichever source it came from.

`time` is the clock: when the record was received, in nanoseconds since the epoch. `stamp` is the
message's header stamp, which an attacker can write. Units are metres, radians and seconds.
"""

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

SECOND = 1_000_000_000


class Topic(Struct, frozen=True):
    """A topic that a source offers."""

    name: str  # its ROS name, such as /scan
    type: str  # in ROS 2 form, such as sensor_msgs/msg/LaserScan
    messages: int = 0


class Scan(Struct, frozen=True):
    """One sweep of a 2-D scanner. A beam with no return is non-finite or outside the range limits."""

    time: int
    stamp: int
    topic: str
    frame: str
    angle_min: float
    angle_increment: float
    range_min: float
    range_max: float
    ranges: NDArray[np.float32]


class Cloud(Struct, frozen=True):
    """One point cloud, in the sensor's frame. Points may be non-finite."""

    time: int
    stamp: int
    topic: str
    frame: str
    points: NDArray[np.float32]  # shape (n, 3), C-contiguous


class Odometry(Struct, frozen=True):
    """The pose of `child_frame` in `frame`, and its velocity in its own frame."""

    time: int
    stamp: int
    topic: str
    frame: str
    child_frame: str
    x: float
    y: float
    yaw: float
    speed: float
    turn_rate: float


class Imu(Struct, frozen=True):
    time: int
    stamp: int
    topic: str
    turn_rate: float  # about the sensor's z axis


class Joints(Struct, frozen=True):
    """Joint states. Only joints with a velocity are listed."""

    time: int
    stamp: int
    topic: str
    names: tuple[str, ...]
    velocities: tuple[float, ...]


class Command(Struct, frozen=True):
    """A velocity command, from Twist or TwistStamped."""

    time: int
    topic: str
    speed: float
    turn_rate: float


class Transform(Struct, frozen=True):
    """Where `child` is fixed in `parent`, from /tf_static. Frames have no leading slash."""

    time: int
    topic: str
    parent: str
    child: str
    translation: tuple[float, float, float]
    rotation: tuple[float, float, float, float]  # x, y, z, w


class Tick(Struct, frozen=True):
    """Carries the clock through silence. It changes when a finding comes out, never what it is."""

    time: int


Telemetry = Scan | Cloud | Odometry | Imu | Joints | Command | Transform
