"""sdsm_complete's outputs for consumers."""

import sys

import cv2
import numpy as np
import pytest
import yaml
from support.sample_data import small_street, street_records, write_folder, write_records

from sdsm_ros.calibration.pasting import as_text
from sdsm_ros.cli.complete import main
from sdsm_ros.io.bags import messages
from sdsm_ros.io.bags.reader import Bag
from sdsm_ros.io.datasets.sources.street import BODY_FROM_CAMERA, BODY_FROM_LIDAR, CAMERA_FROM_LIDAR
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.transforms import TransformTree

OUTPUTS = ("depth", "camera_info", "confidence", "points", "marks", "clears")


@pytest.fixture
def complete(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["sdsm_complete", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        errors = capsys.readouterr().err
        assert (ended.value.code or 0) == status, errors
        return errors

    return run


def raw_messages(bag, topic):
    return [bag.raw(topic, number) for number in range(len(bag.topics[topic]))]


def test_a_carried_bag_has_the_input_s_tf_and_camera_at_their_times(complete, tmp_path):
    late = [(topic, at + 10**12, m) for topic, at, m in street_records(small_street(), "tf")]
    source = Bag(write_records(tmp_path / "in", late))
    complete("in", "-o", "out", "--as-node", "--carry", "--span", "1:")
    bag = Bag("out")
    carried = ["/cam/camera_info", "/tf", "/tf_static"]
    assert set(bag.topics) == {*carried, "/cam/image", *(f"/dense/{name}" for name in OUTPUTS)}
    for topic in carried:
        assert raw_messages(bag, topic) == raw_messages(source, topic)
    assert raw_messages(bag, "/cam/image") == raw_messages(source, "/cam/image")[1:]
    for times in ("log_ns", "stamps_ns"):
        found = getattr(bag.topics["/dense/points"], times)
        np.testing.assert_array_equal(found, getattr(source.topics["/cam/image"], times)[1:])


def test_a_carried_bag_links_a_stated_mount_and_keeps_a_remount_s_time(complete, tmp_path):
    street, lidar = small_street(), {("base", "lidar"): BODY_FROM_LIDAR}
    records = street_records(street, "tf")
    first = next(record for record in records if record[0] == "/cam/camera_info")
    records = [r for r in records if r[0] not in ("/tf_static", "/cam/camera_info")] + [first]
    times = [street.stamp_of(0) - 10**8, street.stamp_of(1) + 1]
    write_records(
        tmp_path / "in",
        records + [("/tf_static", at, messages.transforms(0, lidar)) for at in times],
    )
    complete("in", "-o", "out", "--carry", "--extrinsic", as_text(CAMERA_FROM_LIDAR))
    bag, tree = Bag("out"), TransformTree()
    assert bag.topics["/tf_static"].log_ns.tolist() == [times[0], *times]
    tree.add_links(bag.links("/tf_static", range(3)), static=True)
    np.testing.assert_allclose(tree.lookup("base", "camera_optical"), BODY_FROM_CAMERA, atol=1e-5)
    listed = yaml.safe_load((tmp_path / "out/metadata.yaml").read_text()).popitem()[1]
    topics = [each["topic_metadata"] for each in listed["topics_with_message_count"]]
    latched = {t["name"] for t in topics if "durability: 1" in t["offered_qos_profiles"]}
    assert latched == {"/tf_static", "/cam/camera_info"}


def test_other_data_is_carried_as_sdsm_bag_writes_it(complete):
    complete("street:2", "-o", "out", "--carry", "--output-scale", 0.125)
    bag = Bag("out")
    depth, image = bag.read("/dense/depth", 1), bag.read("/image", 1)
    assert depth.header == image.header and "/tf_static" in bag.topics
    camera = Camera.from_info(bag.read("/camera_info", 1)).resized(depth.height, depth.width)
    assert Camera.from_info(bag.read("/dense/camera_info", 1)) == camera
    assert depth.width == image.width // 8


def test_files_take_millimetres_and_points(complete, tmp_path):
    write_records(tmp_path / "in", street_records(small_street()))
    flags = "--span", ":1", "--edges", "sharp", "--max-range", 20
    complete("in", "-o", "npy", "--format", "npy", *flags, "--points", "--voxel-size", 0)
    complete("in", "-o", "png", "--format", "png", *flags, "--encoding", "16UC1")
    metres = np.load("npy/000000.npy")
    counts = cv2.imread("png/000000.png", cv2.IMREAD_UNCHANGED)
    np.testing.assert_allclose(counts / 1000, np.nan_to_num(metres), atol=0.00051)
    head, body = (tmp_path / "npy/points/000000.ply").read_bytes().split(b"end_header\n")
    assert f"element vertex {np.count_nonzero(counts)}\n".encode() in head
    np.testing.assert_array_equal(np.frombuffer(body, "<f4")[2::4], metres[metres > 0])


def test_what_cannot_be_written_is_refused(complete, tmp_path):
    folder = write_folder(tmp_path / "data")
    assert "needs a calibration" in complete(folder, "-o", "out", "--points", status=1)
    assert "needs a bag" in complete(folder, "-o", "out", "--carry", "--format", "png", status=1)
    assert [path.name for path in tmp_path.iterdir()] == ["data"]
