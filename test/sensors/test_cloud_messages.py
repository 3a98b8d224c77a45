import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.livox import custom_msg, livox_store
from support.sample_messages import cloud, decode_cloud

from sdsm_ros import SdsmError
from sdsm_ros.io.bags.messages import header
from sdsm_ros.sensors.arrivals import Arrival, Match, Sensor
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.clouds import livox_cloud, read_layout
from sdsm_ros.sensors.probing import Probe
from sdsm_ros.sensors.ranges import cleaned
from sdsm_ros.sensors.rig import Placement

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
        ("time", "<f4", 1e3, 0),
        ("Time", "<u2", 1e3, 0),
        ("t", "<u4", 1e6, 0),
        ("t", "<f4", 1e9, 0),
        ("timestamp", "<f8", 1e3, EPOCH_S),
        ("timestamp", "<f8", 1e6, EPOCH_S),
        ("timestamp", "<f8", 1, 5000),  # since boot
        ("timestamp", "<f8", 1, EPOCH_S + 37),  # TAI
        ("timestamp", "<f8", 1e9, 5000),
        ("time_stamp", "<u4", 1e6, 3000),  # past the hour
    ],
)
def test_point_times_become_seconds_from_the_stamp(name, kind, per_second, origin):
    array, times = stored([*PACKED, (name, kind)]), np.r_[0, np.linspace(0, 0.1, 11)]
    array[name] = np.round((times + origin) * per_second, 6).reshape(3, 4)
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


def full_turn(kind, times):
    """16 beams, a third of them without a return. The LiDAR looks along z at half time."""
    angle = np.linspace(-np.pi, np.pi, 1024) + np.zeros((16, 1))
    array = stored([*PACKED, ("time", kind)], np.dstack([np.sin(angle), 0 * angle, np.cos(angle)]))
    array["time"] = times(np.linspace(0, 0.1, 1024))
    array[::3] = 0
    return cloud(array, seconds=EPOCH_S)


@pytest.mark.parametrize(("origin", "first"), [(0, 0), (-0.1, -0.1), (EPOCH_S, 0), (77.7, 0)])
def test_a_sample_tells_when_the_view_was_scanned(origin, first):
    raw = read_layout(message := full_turn("<f8", lambda times: times + origin))
    assert np.allclose(raw.decode().times[:1024], np.linspace(0, 0.1, 1024) + first, atol=1e-6)
    camera = Camera.pinhole(50, 50, 50, 5, 101, 11)
    assert len(raw.sample.points) <= 512 and raw.warning is None
    probe = Probe(
        lambda _: message, lambda _: Placement(camera=camera, camera_from_lidar=np.eye(4))
    )
    measured = probe.scan_time(Match(None, Arrival(0, 0, 0, Sensor(is_cloud=True)), None))
    assert measured.view_ns / 1e9 == pytest.approx(first + 0.05, abs=0.002)


@pytest.mark.parametrize(
    ("kind", "times", "words"),
    [
        ("<f4", lambda times: times + EPOCH_S, "too coarse"),
        ("<u4", lambda times: ((times - 0.05) * 1e9) % 2**32, "in no unit"),
        ("<f4", lambda times: 0 * times, None),  # the driver does not fill it in
    ],
)
def test_times_that_cannot_be_used_get_a_warning(kind, times, words):
    found = decode_cloud(full_turn(kind, times))
    assert found.times is None and len(found.points) == 10 * 1024
    assert words in found.warning if words else found.warning is None


def test_a_64_bit_time_may_be_given_as_two_halves():
    array = stored([*PACKED, ("timestamp", "<u4"), ("upper", "<u4")])
    times = EPOCH_S * 10**9 + np.arange(12).reshape(3, 4) * 10**7
    array["upper"], array["timestamp"] = np.divmod(times, 2**32)
    message = cloud(array, seconds=EPOCH_S)
    message.fields[3].count = 2
    assert np.allclose(decode_cloud(message).times, np.arange(12) / 100, atol=1e-6)


@given(st.text("abc_", max_size=9), st.integers(0, 12), st.booleans(), st.integers(1, 40))
def test_livox_bytes_give_the_points_of_the_message(frame, count, little_endian, cut):
    points, offsets = POINTS.reshape(-1, 3)[:count], np.arange(count) * 9 * 10**6
    message = custom_msg("livox_ros_driver2", header(EPOCH_S * 10**9, frame), points, offsets)
    store, kind = livox_store("livox_ros_driver2"), message.__msgtype__
    data = bytes(store.serialize_cdr(message, kind, little_endian=little_endian))
    assert livox_cloud(data).header.frame_id == frame
    found = decode_cloud(livox_cloud(data))
    assert np.array_equal(found.points, points)
    assert count < 2 or np.allclose(found.times, offsets / 1e9)
    with pytest.raises(SdsmError, match="Livox"):
        livox_cloud(data[:-cut])


def test_a_huge_cloud_is_refused_before_it_is_allocated():
    message = cloud(stored(PACKED))
    vars(message).update(height=30000, width=30000)
    with pytest.raises(SdsmError, match="more than 20,000,000 points"):
        decode_cloud(message)


LIVOX = [*PACKED, ("tag", "u1"), ("line", "u1"), ("timestamp", "<f8")]


def test_what_a_livox_tags_as_noise_is_no_return_and_an_echo_s_number_is_no_noise():
    array, tags = stored(LIVOX), np.array([0, 1, 2, 4, 8, 16, 32, 48, 20, 0, 3, 0])
    array["tag"] = tags.reshape(3, 4)
    array["timestamp"] = (EPOCH_S * 1e9 + np.arange(12) * 8e6).reshape(3, 4)
    kept, found = [0, 5, 6, 7, 9, 11], decode_cloud(cloud(array, padding=3, seconds=EPOCH_S))
    assert np.array_equal(found.points, POINTS.reshape(-1, 3)[kept])
    assert np.allclose(found.times, np.multiply(kept, 0.008), atol=1e-6)
    labelled = stored([*PACKED, ("tag", "u1")])
    labelled["tag"] = 1
    assert len(decode_cloud(cloud(labelled)).points) == 12
    message = custom_msg("livox_ros_driver2", header(0, ""), POINTS[0], np.arange(4))
    message.points[1].tag = 4
    data = bytes(livox_store("livox_ros_driver2").serialize_cdr(message, message.__msgtype__))
    assert np.array_equal(decode_cloud(livox_cloud(data)).points, POINTS[0, [0, 2, 3]])


@pytest.mark.parametrize(("layout", "misses"), [(LIVOX, 8), (LIVOX, 6000), (PACKED, 900)])
def test_misses_that_were_moved_to_the_places_of_two_units_are_no_returns(layout, misses):
    random = np.random.default_rng(0)
    points = np.float32(random.uniform(-9, 9, (3000, 3)).repeat(2, axis=0))  # two echoes each
    missed = random.permutation(len(points))[:misses]
    points[missed[::2]], points[missed[1::2]] = (1, 0, 0.5), (-0.4, 0.2, 0.5)
    found = cleaned(read_layout(cloud(stored(layout, points[None]))), 1)
    assert np.array_equal(found.points, np.delete(points, missed, axis=0))
