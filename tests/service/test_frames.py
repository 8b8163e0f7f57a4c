import json
from contextlib import suppress

import cbor2
import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corrobot.collectors.messages import LASER_SCAN, ODOMETRY, POINT_CLOUD, Refused
from corrobot.collectors.records import SECOND, Odometry, Scan
from corrobot.collectors.rosbridge import frames
from tests.service import rig

SCAN = Scan(1, 5 * SECOND + 7, "/scan", "laser", -1.0, 0.5, 0.25, 30.0, np.arange(1, 5, dtype=np.float32))
ODOM = Odometry(1, 5 * SECOND, "/odom", "odom", "base_link", 1.0, 2.0, 0.0, 0.5, 0.25)


def decode(payload, type):
    binary = isinstance(payload, bytes)
    payload = payload if binary else payload.encode()
    frame = frames.parse(payload, binary)
    (record,) = frames.records(frame, len(payload), type, frame.topic, 1)
    return record


def edited(record, **fields):
    message = rig.message(record)
    message["msg"] |= fields
    return cbor2.dumps(message) if record is SCAN else json.dumps(message)


@pytest.mark.parametrize("ros", ["ros1", "ros2"])
def test_the_real_servers_frames(shared, ros):
    folder = shared / "rosbridge" / ros
    scan = decode((folder / "scan_cbor_0.cbor").read_bytes(), LASER_SCAN)
    assert np.array_equal(scan.ranges[:3], [np.nan, np.inf, -np.inf], equal_nan=True)
    as_text = decode((folder / "scan_none_0.json").read_text(), LASER_SCAN)
    assert np.isnan(as_text.ranges[:3]).all() and np.allclose(as_text.ranges[3:], scan.ranges[3:], atol=0.2)
    assert (len(scan.ranges), scan.frame, scan.stamp // (1000 * SECOND)) == (360, "laser", 1_798_894)
    odometry = decode((folder / "odom_none_0.json").read_text(), ODOMETRY)
    assert (odometry.speed, odometry.child_frame) == (0.5, "base_link")

    cloud = decode((folder / "points_cbor_0.cbor").read_bytes(), POINT_CLOUD)
    fragments = frames.Fragments()
    *early, whole = (
        fragments.add(frames.parse((folder / f"fragment_{n}.json").read_bytes(), False)) for n in range(3)
    )
    assert early == [None, None] and cloud.points.shape == (6400, 3)
    assert np.array_equal(decode(whole.decode(), POINT_CLOUD).points, cloud.points)


def test_values_come_through():
    assert decode(rig.frame(ODOM), ODOMETRY) == ODOM
    scan = decode(rig.frame(SCAN), LASER_SCAN)
    assert (scan.stamp, scan.angle_increment, scan.ranges.tolist()) == (SCAN.stamp, 0.5, [1, 2, 3, 4])


def test_bare_nan_is_read_where_it_is_harmless():
    message = rig.message(SCAN)
    message["msg"] |= {"ranges": [np.nan, np.inf, 2.0], "intensities": [], "range_max": None}
    assert np.array_equal(decode(json.dumps(message), LASER_SCAN).ranges, [np.nan, np.inf, 2], equal_nan=True)


@pytest.mark.parametrize(
    ("payload", "type", "cause"),
    [
        ("{", ODOMETRY, "truncated"),
        ("[]", ODOMETRY, "Expected `object`"),
        ('{"op": "publish", "msg": ' + "[" * 200_000, ODOMETRY, "nested too deeply"),
        ('{"op": "publish", "a": NaN, "msg": ' + "[" * 200_000, ODOMETRY, "nested too deeply"),
        (b"\x81" * 200_000, LASER_SCAN, "depth"),
        (b"\x5b" + b"\x7f" * 8, LASER_SCAN, ""),
        (b"\x9b\x00" + b"\x7f" * 7, LASER_SCAN, ""),
        (b"\x9a\x00\x50\x00\x00" + b"\x80" * 0x500000, POINT_CLOUD, "too many items"),
        (edited(SCAN, ranges=cbor2.CBORTag(35, "(a+)+")), LASER_SCAN, "tag 35"),
        (edited(SCAN, ranges=cbor2.CBORTag(85, b"123")), LASER_SCAN, ""),
        (edited(SCAN, ranges=cbor2.CBORTag(85, "text")), LASER_SCAN, ""),
        (edited(SCAN, ranges=cbor2.CBORTag(85, bytes(600_000))), LASER_SCAN, "the limit is 512,000"),
        (edited(SCAN, ranges=["1", "2"]), LASER_SCAN, "not all numbers"),
        (edited(SCAN, angle_increment=np.nan), LASER_SCAN, "no sweep"),
        (edited(ODOM, header={"stamp": {"sec": 10**30}, "frame_id": ""}), ODOMETRY, "stamp.sec"),
        (rig.frame(ODOM).replace("0.5", "NaN"), ODOMETRY, "not finite"),
        (rig.frame(ODOM).replace("0.5", "1e300"), ODOMETRY, "absurd"),
        (rig.frame(ODOM).replace("0.5", "null"), ODOMETRY, "not a valid"),
        (rig.frame(ODOM), LASER_SCAN, "missing required field"),
    ],
    ids=lambda value: repr(value[:16]),
)
def test_bad_frames_are_refused(payload, type, cause):
    with pytest.raises(Refused) as refusal:
        decode(payload, type)
    assert cause in str(refusal.value)


def test_fragments_have_a_limit_and_recover():
    fragments = frames.Fragments()
    with pytest.raises(Refused, match="pieces"):
        for number in range(frames.MAX_FRAGMENTS + 1):
            fragments.add(frames.Frame("fragment", id=number, data="x", total=2))
    with pytest.raises(Refused, match="out of order"):
        fragments.add(frames.Frame("fragment", id=1, data="x", num=1, total=2))
    assert fragments.add(frames.Frame("fragment", id=1, data="a", total=2.0)) is None
    assert fragments.add(frames.Frame("fragment", id=1, data="b", num=1, total=2.0)) == b"ab"


@settings(max_examples=500)
@given(st.sampled_from([SCAN, ODOM]), st.integers(0, 500), st.binary(min_size=1, max_size=6))
def test_a_damaged_frame_is_refused_or_finite(record, at, noise):
    payload = rig.frame(record)
    payload = payload if record is SCAN else payload.encode()
    at %= len(payload)
    payload = payload[:at] + noise + payload[at + len(noise) :]
    with suppress(Refused):
        frame = frames.parse(payload, record is SCAN)
        (result,) = frames.records(frame, len(payload), LASER_SCAN if record is SCAN else ODOMETRY, "/a", 1)
        assert np.isfinite(
            [value for value in msgspec.structs.astuple(result) if isinstance(value, float)]
        ).all()
