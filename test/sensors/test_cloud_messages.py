import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.sample_messages import cloud

from sdsm_ros import SdsmError
from sdsm_ros.sensors.clouds import decode_cloud

POINTS = np.random.default_rng(0).normal(0, 9, (3, 4, 3)).astype(np.float32)
PACKED = [("x", "<f4"), ("y", "<f4"), ("z", "<f4")]
OUSTER = {
    "names": ["x", "y", "z", "intensity", "ring"],
    "formats": ["<f4", "<f4", "<f4", "<f4", "u1"],
    "offsets": [0, 4, 8, 16, 26],
    "itemsize": 48,
}
EPOCH_S = 1_700_000_000


def stored(layout, points=POINTS):
    array = np.zeros(points.shape[:2], layout)
    array["x"], array["y"], array["z"] = np.moveaxis(points, 2, 0)
    return array


@pytest.mark.parametrize("padding", [0, 7])
@pytest.mark.parametrize(
    "layout",
    [
        PACKED,
        OUSTER,
        [("ring", "u1"), ("z", "<f8"), ("flag", "<i2"), ("x", "<f4"), ("y", "<f8")],
        [("y", ">f4"), ("x", ">f4"), ("z", ">f8")],
    ],
)
def test_every_layout_gives_the_packed_cloud(layout, padding):
    found = decode_cloud(cloud(stored(layout), padding))
    assert np.array_equal(found.points, POINTS.reshape(-1, 3)) and found.times is None


def test_fillers_are_dropped_with_their_times():
    points = np.array([[[np.nan, 1, 1], [1, 2, 3], [0, 0, 0], [np.inf, 0, 1], [0, 0, 4]]])
    array = stored([*PACKED, ("time", "<f4")], points)
    array["time"] = [0.01, 0.02, 0.03, 0.04, 0.05]
    found = decode_cloud(cloud(array))
    assert found.points.tolist() == [[1, 2, 3], [0, 0, 4]]
    assert np.allclose(found.times, [0.02, 0.05])


def test_an_empty_cloud_has_no_points():
    message = cloud(stored(PACKED))
    vars(message).update(width=0, fields=[], data=b"", point_step=0, row_step=0)
    assert decode_cloud(message).points.shape == (0, 3)


@pytest.mark.parametrize(
    ("name", "kind", "per_second", "origin"),
    [
        ("t", "<u4", 1e9, 0),  # Ouster
        ("time", "<f4", 1, 0),  # Velodyne
        ("timestamp", "<f8", 1, EPOCH_S),  # Hesai, RoboSense
        ("timestamp", "<f8", 1e9, EPOCH_S),  # Livox
    ],
)
def test_point_times_become_seconds_from_the_stamp(name, kind, per_second, origin):
    array, times = stored([*PACKED, (name, kind)]), np.linspace(0, 0.1, 12)
    array[name] = ((times + origin) * per_second).reshape(3, 4)
    array[0, 0] = 0  # a filler, with no time either
    assert np.allclose(decode_cloud(cloud(array, seconds=EPOCH_S)).times, times[1:], atol=1e-6)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"data": bytes(100)}, "100 bytes"),
        ({"point_step": 8}, "point_step of 8"),
        ({"row_step": 40}, "step of 40"),
        ({"fields": []}, "needs fields x, y and z"),
    ],
)
def test_bad_clouds_are_refused(change, words):
    message = cloud(stored(PACKED))
    vars(message).update(change)
    with pytest.raises(SdsmError, match=words):
        decode_cloud(message)


NUMBERS = st.integers(0, 24) | st.just(2**32 - 1)


@settings(max_examples=300)
@given(
    st.fixed_dictionaries(
        {}, optional=dict.fromkeys(["height", "width", "point_step", "row_step"], NUMBERS)
    ),
    st.integers(0, 3), NUMBERS, st.integers(0, 11), st.binary(min_size=192, max_size=192),
)  # fmt: skip
def test_any_fields_give_finite_points_or_our_error(changes, field, offset, datatype, data):
    message = cloud(stored([*PACKED, ("t", "<u4")]))
    vars(message).update(changes, data=data)
    vars(message.fields[field]).update(offset=offset, datatype=datatype)
    try:
        found = decode_cloud(message)
    except SdsmError:
        return
    assert np.isfinite(found.points).all() and len(found.points) <= message.height * message.width
    assert found.times is None or (np.abs(found.times) <= 1).all()
