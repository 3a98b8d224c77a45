"""The calibration, mount and poses that a bag's frames get. The node is held to the same."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import yaml
from support.sample_data import share_alike, small_street, street_records, write_records
from support.street import Street

from sdsm_ros import SdsmError
from sdsm_ros.io.bags import messages
from sdsm_ros.io.bags.reader import Bag
from sdsm_ros.io.datasets import DataOptions, open_dataset
from sdsm_ros.io.datasets.sources.street import (
    BODY_FROM_CAMERA,
    BODY_FROM_LIDAR,
    CAMERA_FROM_LIDAR,
    START_NS,
)
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.clouds import Cloud, read_layout
from sdsm_ros.sensors.moment import disagreement
from sdsm_ros.sensors.ranges import cleaned

STREET = small_street()
MS = 1_000_000
INFO, IMAGE, POINTS = "/cam/camera_info", "/cam/image", "/points"
MOUNTS = {("base", "camera_optical"): BODY_FROM_CAMERA, ("base", "lidar"): BODY_FROM_LIDAR}


@pytest.fixture
def opened(tmp_path_factory):
    def write_and_open(records, **options):
        path = write_records(tmp_path_factory.mktemp("bag"), records)
        return open_dataset(path, DataOptions(labels=False, **options))

    return write_and_open


def of(records, topic):
    return [message for name, _, message in records if name == topic]


def without(records, *topics):
    return [record for record in records if record[0] not in topics]


def delayed(records, topic, ms):
    return [(name, at + ms * MS * (name == topic), message) for name, at, message in records]


def assert_is_the_street(dataset, has_poses=True, street=STREET):
    assert dataset.has_poses == has_poses
    for found, expected in zip(dataset, street, strict=True):
        assert np.array_equal(found.rgb, expected.rgb)
        assert share_alike(found.sparse, expected.sparse) > 0.99
        assert np.allclose(found.pose, expected.pose, atol=1e-4) if has_poses else not found.pose


@pytest.mark.parametrize("late_ms", [-150, 30, 5000])
def test_camera_info_is_matched_by_its_stamp(opened, late_ms):
    records = street_records(STREET)
    for index, info in enumerate(of(records, INFO)):
        info.p[0] = 200 + index
    assert [frame.camera.fx for frame in opened(delayed(records, INFO, late_ms))] == [200, 201, 202]


def test_the_first_good_camera_info_serves(opened):
    records = street_records(STREET)
    for info in of(records, INFO)[::2]:
        info.k[:], info.p[:] = 0, 0
    assert_is_the_street(opened(records))
    of(records, INFO)[1].k[:] = of(records, INFO)[1].p[:] = 0
    with pytest.raises(SdsmError, match="camera_info was refused"):
        opened(records)


def test_a_calibration_of_another_size_is_ignored_beside_depth_images(opened, caplog):
    records = without(street_records(STREET), POINTS)
    for frame in STREET:
        head = messages.header(frame.stamp_ns, "camera_optical")
        records.append(("/depth", frame.stamp_ns, messages.image(head, frame.sparse, "32FC1")))
    for info in of(records, INFO):
        info.width = 320
    frames = list(opened(records))
    assert [frame.camera for frame in frames] == [None] * 3
    assert np.array_equal(frames[2].sparse, STREET[2].sparse)
    assert caplog.text.count("camera_info is ignored") == 1 and "320×88" in caplog.text


def test_a_camera_file_replaces_camera_info(opened, tmp_path):
    records, file = street_records(STREET), tmp_path / "camera.yaml"
    info = of(records, INFO)[0]
    matrices = {"camera_matrix": info.k, "projection_matrix": info.p}
    document = {key: {"data": values.tolist()} for key, values in matrices.items()}
    file.write_text(yaml.safe_dump({"image_width": 304, "image_height": 88, **document}))
    with pytest.raises(SdsmError, match="--camera-info-file"):
        opened(without(records, INFO))
    assert_is_the_street(opened(without(records, INFO), camera_info_file=str(file)))
    for info in of(records, INFO):
        info.p[0] = 50
    assert_is_the_street(opened(records, camera_info_file=str(file)))


def test_a_tx_is_warned_of_once_and_can_be_ignored(opened, caplog):
    records = street_records(STREET)
    for info in of(records, INFO):
        info.p[3] = -0.5 * info.p[0]
    for found, expected in zip(opened(records), STREET, strict=True):
        assert share_alike(found.sparse, expected.sparse) < 0.9
    assert caplog.text.count("--ignore-tx") == 1
    assert_is_the_street(opened(records, ignore_tx=True))


@pytest.mark.parametrize("fault", ["stale", "unlinked"])
def test_tf_serves_beside_odometry_that_does_not(opened, fault, caplog):
    records = street_records(STREET, "odom")
    for odometry in of(records, "/odom"):
        odometry.pose.pose.position.x += 100
        odometry.header.stamp.sec -= 60 * (fault == "stale")
        odometry.child_frame_id = "trailer" if fault == "unlinked" else "base"
    records += [record for record in street_records(STREET, "tf") if record[0] == "/tf"]
    assert_is_the_street(opened(records))
    assert "so /tf is used" in caplog.text


def test_odometry_that_tf_does_not_link_takes_an_extrinsic(opened):
    records = without(street_records(STREET), "/tf_static")
    lidar = rigid.to_values(CAMERA_FROM_LIDAR)
    assert_is_the_street(opened(records, extrinsic=lidar), has_poses=False)
    body = rigid.to_values(rigid.inverse(BODY_FROM_CAMERA))
    assert_is_the_street(opened(records, extrinsic=lidar, odometry_extrinsic=body))


@pytest.mark.parametrize("poses", ["tf", "odom", None])
@pytest.mark.parametrize("kind", ["at 1 Hz", "stamped 0", "once"])
def test_a_fixed_mount_on_tf_is_static_and_no_pose(opened, kind, poses):
    records = without(street_records(STREET, poses), "/tf_static")
    links = {("rack", child): mount for (_, child), mount in MOUNTS.items()}
    links["base", "rack"] = np.eye(4)
    for ms in [-8000] if kind == "once" else range(-2850, 2000, 1000):
        at = START_NS + ms * MS
        records.append(("/tf", at, messages.transforms(at * (kind != "stamped 0"), links)))
    assert_is_the_street(opened(records), has_poses=bool(poses))


def test_a_mount_that_comes_late_costs_only_the_frames_before_it(opened):
    records = without(street_records(STREET, None), "/tf_static")
    for topic, at, message in list(records):
        head = messages.header(at + 60_000 * MS, message.header.frame_id)
        records.append((topic, at + 60_000 * MS, replace(message, header=head)))
    for ms, links in ((0, {("base", "wheel"): np.eye(4)}), (59_900, MOUNTS)):
        records.append(("/tf", START_NS + ms * MS, messages.transforms(START_NS + ms * MS, links)))
    assert [frame.name for frame in opened(records)] == ["000003", "000004", "000005"]


def test_a_camera_that_pans_is_followed_and_no_pose(opened):
    records = without(street_records(STREET, None), "/tf_static")
    records.append(("/tf_static", 0, messages.transforms(0, {("base", "lidar"): BODY_FROM_LIDAR})))

    def base_from_camera(ms):
        return BODY_FROM_CAMERA @ rigid.from_values([0, 0, 0, 0, ms / 10_000, 0, 1])

    for ms in range(-100, 400, 20):
        links = {("base", "camera_optical"): base_from_camera(ms)}
        records.append(("/tf", START_NS + ms * MS, messages.transforms(START_NS + ms * MS, links)))
    dataset = opened(records)
    expected = rigid.inverse(base_from_camera(200)) @ BODY_FROM_LIDAR
    assert not dataset.has_poses and np.allclose(dataset.sweep(2).camera_from_lidar, expected)


@pytest.mark.parametrize("poses", ["tf", "odom", None])
def test_each_point_of_a_lidar_on_a_joint_takes_the_mount_of_its_own_time(opened, poses):
    street = small_street(speed=10.0 if poses else 0.0)
    records = without(street_records(street, poses), "/tf_static", POINTS)
    records.append(("/tf_static", 0, messages.transforms(0, dict([next(iter(MOUNTS.items()))]))))

    def base_from_lidar(at_ns):  # it turns at 1.5 rad/s
        half = 0.75e-9 * (at_ns - START_NS)
        return BODY_FROM_LIDAR @ rigid.from_values([0, 0, 0, 0, 0, np.sin(half), np.cos(half)])

    for at in range(START_NS - 200 * MS, START_NS + 400 * MS, 10 * MS):
        links = {("base", "lidar"): base_from_lidar(at)}
        records.append(("/tf", at, messages.transforms(at, links)))
    stamp, offsets_ms = street.stamp_of(1), np.arange(-40, 41, 10)
    seen = np.c_[np.linspace(-3, 3, 9), np.zeros(9), np.linspace(8, 12, 9)]
    in_world = rigid.move(street.at(stamp) @ BODY_FROM_CAMERA, seen)
    points = [
        rigid.move(rigid.inverse(street.at(at) @ base_from_lidar(at)), point)[0]
        for at, point in zip(stamp + offsets_ms * MS, in_world, strict=True)
    ]
    cloud = Cloud(np.float32(points), np.float32(offsets_ms + 40) / 1000)
    records.append(
        (POINTS, stamp, messages.cloud(messages.header(stamp - 40 * MS, "lidar"), cloud))
    )
    assert np.abs(opened(records).sweep(0).points - seen).max() < 0.04


@pytest.mark.parametrize("poses", ["tf", "odom"])
def test_a_cloud_that_is_registered_in_the_world_is_not_moved_twice(opened, poses):
    records = street_records(STREET, "tf")
    if poses == "odom":
        records += [record for record in street_records(STREET) if record[0] == "/odom"]
    records = without(records, POINTS)
    for index in range(3):
        stamp, points = STREET.stamp_of(index), STREET.sweep(index).cloud.points
        world = Cloud(rigid.move(STREET.at(stamp) @ BODY_FROM_LIDAR, points))
        records.append(
            (POINTS, stamp, messages.cloud(messages.header(stamp - 30 * MS, "odom"), world))
        )
    assert_is_the_street(opened(records))


def test_world_frame_picks_the_poses(opened):
    shift = rigid.rigid(np.eye(3), [7, 0, 0])
    records = street_records(STREET, "tf")
    records.append(("/tf", START_NS, messages.transforms(START_NS, {("map", "odom"): shift})))
    assert_is_the_street(opened(records))
    assert np.allclose(opened(records, world_frame="/map")[2].pose, shift @ STREET[2].pose)


@pytest.mark.parametrize("late_ms", [80, 30_000, -30_000])
@pytest.mark.parametrize("poses", ["odom", "tf"])
def test_poses_are_found_whenever_they_were_logged(opened, poses, late_ms):
    assert_is_the_street(opened(delayed(street_records(STREET, poses), f"/{poses}", late_ms)))


def test_a_sweep_stamped_at_its_start_needs_no_offset(opened):
    street = Street(6, scale=0.25, speed=13.0, rolling=True)
    records = delayed(street_records(street), POINTS, 55)
    jitter = np.random.default_rng(0).normal(0, 0.3 * MS, 6).astype(int)
    for cloud, error, index in zip(of(records, POINTS), jitter, range(6), strict=True):
        cloud.header = messages.header(street.lidar_stamp_of(index) + int(error), "lidar")
    dataset = opened(records)
    assert not dataset.skipped
    for found, expected in zip(dataset, street, strict=True):
        both = (found.sparse > 0) & (expected.sparse > 0)
        assert found.stamp_ns == expected.stamp_ns
        assert np.median(np.abs(found.sparse - expected.sparse)[both]) < 0.015


@pytest.mark.parametrize("topics", [[IMAGE], [POINTS], [IMAGE, POINTS, INFO]])
def test_stamps_of_zero_give_way_to_the_log_time(opened, topics, caplog):
    records = delayed(street_records(STREET), POINTS, 20)
    for topic in topics:
        for message in of(records, topic):
            message.header = messages.header(0, message.header.frame_id)
    dataset = opened(records)
    assert_is_the_street(dataset, has_poses=len(topics) == 1)
    assert f"the stamps of {topics[0]} are 0" in caplog.text and dataset.follows(2)


@pytest.fixture(scope="module")
def long_bag(tmp_path_factory):
    """A minute of /tf at 50 Hz, with a frame each 0.4 s."""
    street = Street(1, scale=0.05)
    records = without(street_records(street, None), IMAGE, POINTS)
    image, cloud = (of(street_records(street, None), topic)[0] for topic in (IMAGE, POINTS))
    for step in range(3000):
        at = START_NS + step * 20 * MS
        records.append(("/tf", at, messages.transforms(at, {("odom", "base"): street.at(at)})))
        if step % 20 == 10:
            records.append((IMAGE, at, replace(image, header=messages.header(at + MS, "optical"))))
            records.append((POINTS, at, replace(cloud, header=messages.header(at - MS, "lidar"))))
    return write_records(tmp_path_factory.mktemp("long"), records)


@pytest.mark.parametrize(("poses", "most"), [("none", 0), ("recorded", 900)])
def test_only_the_transforms_that_a_span_needs_are_decoded(long_bag, monkeypatch, poses, most):
    raw, numbers = Bag.raw, set()

    def noting(bag, name, number):
        if name == "/tf":
            numbers.add(number)
        return raw(bag, name, number)

    monkeypatch.setattr(Bag, "raw", noting)
    frame = open_dataset(long_bag, DataOptions(span="100:101", poses=poses, labels=False))[0]
    assert len(numbers) <= most and (frame.pose is None) == (poses == "none")


def test_frames_are_the_same_in_any_order_and_in_another_process(long_bag):
    dataset = open_dataset(long_bag, DataOptions(labels=False))
    in_order = [dataset.sweep(index) for index in range(len(dataset))]
    copy = pickle.loads(pickle.dumps(dataset))
    for index in np.random.default_rng(0).permutation(len(dataset))[:25].tolist():
        found, expected = copy.sweep(index), in_order[index]
        assert np.array_equal(found.pose, expected.pose) and found.pose is not None
        assert np.array_equal(found.motion.linear, expected.motion.linear)


@pytest.mark.parametrize("other", ["", "/a", "/z"])
def test_another_robot_s_tf_with_the_same_frames_is_left_out(opened, caplog, other):
    own = [(f"/m{topic}", *rest) for topic, *rest in street_records(STREET, "tf")]
    elsewhere = dict.fromkeys([*MOUNTS, ("odom", "base")], np.eye(4))
    for topic in "/tf", "/tf_static":
        own.append((other + topic, START_NS, messages.transforms(START_NS, elsewhere)))
    pose = messages.odometry(messages.header(START_NS, "odom"), "base", np.eye(4))
    assert_is_the_street(opened(own + [(f"{other}/odom", START_NS, pose)] * bool(other)))
    assert "WARNING" not in caplog.text


def test_a_sensor_s_own_tf_topic_is_used_beside_the_robot_s(opened):
    records = without(street_records(STREET, "tf"), "/tf_static")
    for topic, link in zip(("/cam/tf_static", "/tf_static"), MOUNTS.items(), strict=True):
        records.append((topic, START_NS - MS, messages.transforms(0, dict([link]))))
    assert_is_the_street(opened(records))


@pytest.mark.parametrize("topics", [("/tf_static",) * 2, ("/tf_static", "/tf"), ("/tf",) * 2])
@pytest.mark.parametrize("apart_m", [0, 0.05])
def test_a_frame_that_two_publishers_place_is_named(opened, caplog, topics, apart_m):
    records = without(street_records(STREET, "tf"), "/tf_static")
    records.append(
        (
            "/tf_static",
            START_NS - 300 * MS,
            messages.transforms(0, dict([next(iter(MOUNTS.items()))])),
        )
    )
    for number, topic in enumerate(topics):
        link = {
            ("base", "lidar"): BODY_FROM_LIDAR @ rigid.rigid(np.eye(3), (number * apart_m, 0, 0))
        }
        times = range(START_NS - (200 + 7 * number) * MS, START_NS + 300 * MS, 20 * MS)
        records += [
            (topic, at, messages.transforms(at, link))
            for at in times[: 99 if topic == "/tf" else 1]
        ]
    list(opened(records))
    assert caplog.text.count("the frame 'lidar' in two ways") == bool(apart_m)
    assert "'base'" not in caplog.text


def test_a_topic_whose_name_extends_another_s_is_not_passed_over(opened):
    records = street_records(STREET)
    records += [(f"{topic}2", *rest) for topic, *rest in records if topic == POINTS]
    with pytest.raises(SdsmError, match=r"several LiDAR topics \(/points, /points2\)"):
        opened(records)


def test_an_image_without_a_frame_takes_its_camera_info_s(opened):
    records = street_records(STREET)
    for image in of(records, IMAGE):
        image.header = replace(image.header, frame_id="")
    assert opened(records).frame_id == "camera_optical"


def with_clouds(change, frame="lidar"):
    records = without(street_records(STREET, "tf"), POINTS)
    for index in range(len(STREET)):
        head, points = (
            messages.header(STREET.stamp_of(index), frame),
            STREET.sweep(index).cloud.points,
        )
        cloud = Cloud(np.float32(change(points, index)))
        records.append((POINTS, STREET.stamp_of(index), messages.cloud(head, cloud)))
    return records


@pytest.mark.parametrize(("unit", "name"), [(0.001, "millimetres"), (0.01, "centimetres")])
def test_a_cloud_s_unit_is_named_with_the_value_that_mends_it(opened, caplog, unit, name):
    records = with_clouds(lambda points, _: points / unit)
    assert_is_the_street(opened(records, cloud_unit=unit))
    assert "WARNING" not in caplog.text
    with pytest.raises(SdsmError, match=rf"fit {name}: set cloud_unit \(--cloud-unit\) to {unit}"):
        list(opened(records))


def test_misses_at_the_maximum_range_are_no_returns(opened):
    up, around = np.radians(np.mgrid[1:12:1.0, -180:180:1.0]).reshape(2, -1)
    misses = 120 * np.c_[np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)]
    assert_is_the_street(opened(with_clouds(lambda points, _: np.r_[points, misses])))


def test_the_farthest_ring_on_a_level_floor_is_no_miss():
    down, around = np.radians(np.mgrid[1:16:2.0, -180:180:1.0]).reshape(2, -1)
    floor = np.c_[np.cos(around) / np.tan(down), np.sin(around) / np.tan(down), -np.ones_like(down)]
    for axes in [0, 1, 2], [1, 2, 0]:
        raw = read_layout(messages.cloud(messages.header(0, ""), Cloud(np.float32(floor[:, axes]))))
        assert cleaned(raw, 1) is raw


def test_a_registered_cloud_is_seen_from_the_vehicle(opened):
    def in_the_world(points, index):
        return rigid.move(STREET.at(STREET.stamp_of(index)) @ BODY_FROM_LIDAR, points)

    dataset = opened(with_clouds(in_the_world, "odom"))
    assert_is_the_street(dataset)
    assert dataset.is_registered and not opened(street_records(STREET, "tf")).is_registered
    np.testing.assert_array_equal(dataset.sweep(2).camera_from_lidar, rigid.LINK_FROM_OPTICAL.T)


def test_a_camchain_gives_the_camera_of_the_image_s_topic(opened, tmp_path):
    lens, file = STREET.camera, tmp_path / "camchain.yaml"

    def camera(topic, scale):
        return {
            "camera_model": "pinhole", "distortion_model": "radtan", "distortion_coeffs": [0] * 4,
            "intrinsics": [scale * lens.fx, lens.fy, lens.cx, lens.cy], "rostopic": topic,
            "resolution": [lens.width, lens.height],
        }  # fmt: skip

    records = without(street_records(STREET), INFO)
    file.write_text(yaml.safe_dump({"cam0": camera("/left/image", 2), "cam1": camera(IMAGE, 1)}))
    assert_is_the_street(opened(records, camera_info_file=str(file)))
    file.write_text(yaml.safe_dump({"cam0": camera("/left/image", 2), "cam1": camera("/b/c", 1)}))
    assert_is_the_street(opened(records, camera_info_file=f"{file}#cam1"))
    with pytest.raises(SdsmError, match=r"cam0 \(/left/image\), cam1 .* put #cam0"):
        opened(records, camera_info_file=str(file))
    file.write_text(yaml.safe_dump({"cam0": camera(IMAGE, 1) | {"camera_model": "omni"}}))
    with pytest.raises(SdsmError, match="cam0 is omni-radtan"):
        opened(records, camera_info_file=str(file))


def with_depth(depth_of, frame="camera_optical", encoding="32FC1"):
    records = without(street_records(STREET), POINTS)
    for index in range(len(STREET)):
        head, depth = messages.header(STREET.stamp_of(index), frame), depth_of(STREET.sweep(index))
        records.append(
            ("/depth/image", STREET.stamp_of(index), messages.image(head, depth, encoding))
        )
    return records


def test_depth_in_an_unexpected_unit_is_converted_or_refused(opened, caplog):
    assert_is_the_street(opened(with_depth(lambda sweep: 1000 * sweep.sparse)))
    assert "counts in depth_unit (--depth-unit), 0.001 m" in caplog.text
    assert_is_the_street(opened(with_depth(lambda sweep: 100 * sweep.sparse), depth_unit=0.01))
    with pytest.raises(SdsmError, match=r"fit metres: set depth_unit \(--depth-unit\) to 1"):
        list(opened(with_depth(lambda sweep: np.uint16(sweep.sparse), encoding="16UC1")))


def test_another_camera_s_depth_is_registered_or_refused(opened):
    aside = rigid.rigid(np.eye(3), (0.3, 0, 0))
    wide = replace(STREET.camera.resized(352, 1216), fx=500, frame_id="depth")
    records = with_depth(lambda sweep: wide.render(sweep.points, rigid.inverse(aside)), "depth")
    records.append(("/tf_static", 0, messages.transforms(0, {("camera_optical", "depth"): aside})))
    with pytest.raises(
        SdsmError, match="camera 'depth', and is not registered to 'camera_optical'"
    ):
        opened(records)
    info = messages.camera_info(messages.header(0, "depth"), wide)
    found = opened([*records, ("/depth/camera_info", 0, info)])[1].sparse
    assert (
        share_alike(found, STREET[1].sparse) > 0.6 and disagreement(STREET[1].sparse, found) < 0.01
    )
    assert_is_the_street(opened(with_depth(lambda sweep: sweep.sparse, "lidar")))


@pytest.mark.parametrize("name", ["camera_link", "front"])
def test_the_camera_s_link_gives_way_to_its_optical_frame_or_is_refused(opened, name):
    records = without(street_records(STREET), "/tf_static")
    for message in of(records, IMAGE) + of(records, INFO):
        message.header = replace(message.header, frame_id=name)
    link = BODY_FROM_CAMERA @ rigid.LINK_FROM_OPTICAL.T
    links = {("base", name): link, ("base", "lidar"): BODY_FROM_LIDAR}
    with pytest.raises(SdsmError, match=f"'{name}' has z up, so it is the camera's link"):
        opened([*records, ("/tf_static", 0, messages.transforms(0, links))])
    links[name, "front_optical"] = rigid.LINK_FROM_OPTICAL
    dataset = opened([*records, ("/tf_static", 0, messages.transforms(0, links))])
    assert_is_the_street(dataset)
    assert dataset.frame_id == "front_optical"
