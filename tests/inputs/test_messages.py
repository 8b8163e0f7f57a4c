from math import cos, inf, nan, sin
from types import SimpleNamespace as Space

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from msgspec.structs import replace

from corrobot.collectors import messages
from corrobot.collectors.bags.decoding import MALFORMED, decoder, typestore
from corrobot.collectors.bags.writer import to_message
from corrobot.collectors.messages import Refused, to_records
from tests.inputs.made import drive, plain

LINK, SCAN, CLOUD, ODOMETRY, IMU, JOINTS, COMMAND = drive(1)
KINDS = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 8: "f8"}


def convert(record, stamped=False, **changes):
    message = to_message(record, stamped)
    for name, value in changes.items():
        setattr(message, name, value)
    return to_records(message.__msgtype__, message, record.topic, record.time)


@given(
    st.permutations(["x", "y", "z", "ring"]),
    st.lists(st.tuples(st.sampled_from(list(KINDS)), st.integers(0, 5)), min_size=4, max_size=4),
    st.booleans(),
    st.tuples(st.integers(0, 4), st.integers(0, 5), st.integers(0, 9)),
)
@example(["ring", "x", "y", "z"], [(4, 1), (7, 0), (7, 0), (7, 5)], False, (3, 4, 7))
def test_a_cloud_in_any_layout_gives_its_points(names, kinds, big, shape):
    height, width, row_padding = shape
    points = np.arange(height * width * 3).reshape(height, width, 3)
    fields, step = [], 0
    for name, (kind, padding) in zip(names, kinds, strict=True):
        fields.append(Space(name=name, offset=step, datatype=kind, count=1))
        step += int(KINDS[kind][1]) + padding
    data = bytearray()
    for row in points:
        for point in row:
            values = dict(zip("xyz", point, strict=True))
            for name, (kind, padding) in zip(names, kinds, strict=True):
                data += np.array(values.get(name, 99), "<>"[big] + KINDS[kind]).tobytes() + b"\xff" * padding
        data += b"\xff" * row_padding
    layout = {"point_step": step, "row_step": step * width + row_padding, "is_bigendian": big}
    (cloud,) = convert(CLOUD, height=height, width=width, fields=fields, data=bytes(data), **layout)
    assert cloud.points.tolist() == points.reshape(-1, 3).tolist()
    assert cloud.points.dtype == np.float32 and cloud.points.flags.c_contiguous


@pytest.mark.parametrize("row_step", [0, 5, 10_000])
def test_a_wrong_row_step_is_ignored_where_rows_are_not_padded(row_step):
    assert plain(convert(CLOUD, height=7, width=1, row_step=row_step)) == plain([CLOUD])


@pytest.mark.parametrize(
    ("record", "changes", "reason"),
    [
        (SCAN, {"angle_min": nan}, "no sweep"),
        (SCAN, {"angle_increment": 0.0}, "no sweep"),
        (SCAN, {"range_max": nan}, "range_max"),
        (SCAN, {"range_min": None}, "not a valid"),
        (SCAN, {"ranges": []}, "0 beams"),
        (SCAN, {"ranges": [[1.0]]}, "list of numbers"),
        (SCAN, {"ranges": np.ones(messages.MAX_BEAMS + 1)}, "beams"),
        (replace(SCAN, frame="x" * 600), {}, "longer"),
        (CLOUD, {"width": 2**31}, "limit"),
        (CLOUD, {"width": 8}, "too few"),
        (CLOUD, {"point_step": 8}, "outside"),
        (CLOUD, {"fields": []}, "called x"),
        (replace(ODOMETRY, x=inf), {}, "pose"),
        (replace(ODOMETRY, yaw=nan), {}, "pose"),
        (replace(ODOMETRY, speed=1e30), {}, "twist"),
        (replace(IMU, turn_rate=nan), {}, "angular"),
        (replace(COMMAND, turn_rate=-inf), {}, "velocity"),
        (JOINTS, {"velocity": [inf, 0]}, "velocity"),
        (replace(LINK, rotation=(0, 0, 0, 0)), {}, "transform"),
    ],
)
def test_unusable_values_are_refused_with_the_reason(record, changes, reason):
    with pytest.raises(Refused, match=reason):
        convert(record, **changes)


def test_what_real_drivers_send_is_accepted():
    (scan,) = convert(replace(SCAN, frame="/laser"), ranges=[None, inf, 1e300, 2], range_max=inf)
    assert (scan.frame, scan.range_max) == ("laser", messages.MAX_RANGE)
    assert np.isfinite(scan.ranges).tolist() == [False, False, False, True]
    assert convert(JOINTS, velocity=[nan, 2.0])[0].names == ("right",)
    assert convert(JOINTS, velocity=[])[0].names == ()


@given(st.floats(-3.1, 3.1), st.floats(-1, 1), st.floats(0.5, 2))
def test_yaw_holds_on_a_slope_and_for_an_unnormalised_quaternion(yaw, pitch, scale):
    a, b = yaw / 2, pitch / 2
    turn = np.array([-sin(a) * sin(b), cos(a) * sin(b), sin(a) * cos(b), cos(a) * cos(b)]) * scale
    assert messages.odometry(0, 0, "", "", "", 0, 0, *turn, 0, 0).yaw == pytest.approx(yaw, abs=1e-9)


@given(st.text(max_size=9), st.text(max_size=9), st.sampled_from(["little", "big", "ros1"]))
def test_picking_numbers_in_place_agrees_with_rosbags_at_every_alignment(frame, child, form):
    cdr = typestore("cdr")
    for record, stamped in [(r, False) for r in drive(1)] + [(COMMAND, True)]:
        message = to_message(record, stamped)
        type = message.__msgtype__
        if hasattr(message, "header"):
            message.header.frame_id = frame
        if hasattr(message, "child_frame_id"):
            message.child_frame_id = child
        data = bytes(cdr.serialize_cdr(message, type, little_endian=form != "big"))
        if form == "ros1":
            data = bytes(cdr.cdr_to_ros1(data, type))
        decode = decoder(type, "ros1" if form == "ros1" else "cdr", form == "big")
        assert plain(decode(memoryview(data), "/t", 5)) == plain(to_records(type, message, "/t", 5))


@given(st.sampled_from(drive(1)), st.integers(2, 900), st.binary(min_size=1, max_size=8), st.booleans())
def test_mutated_messages_give_records_or_a_known_error(record, at, noise, cut):
    message = to_message(record, False)
    data = bytes(typestore("cdr").serialize_cdr(message, message.__msgtype__))
    at = 2 + at % (len(data) - 2)
    data = data[:at] + noise + (b"" if cut else data[at + len(noise) :])
    try:
        records = decoder(message.__msgtype__, "cdr")(data, "/t", 5)
    except (Refused, *MALFORMED):
        return
    numbers = [value for _, fields in plain(records) for value in fields.values() if isinstance(value, float)]
    assert np.isfinite(numbers).all()
