"""From a bag's topics to frames."""

import logging
import tracemalloc
from dataclasses import replace

import cv2
import numpy as np
import pytest
from support.sample_data import share_alike, small_street, street_records, write_records
from support.street import Street

from sdsm_ros import SdsmError
from sdsm_ros.io.bags import messages
from sdsm_ros.io.bags.messages import COMPRESSED_IMAGE
from sdsm_ros.io.datasets import DataOptions, open_dataset
from sdsm_ros.io.datasets.sources.street import CAMERA_FROM_LIDAR
from sdsm_ros.sensors.rigid import to_values

STREET = small_street()
MS = 1_000_000


def without(records, *topics):
    return [record for record in records if record[0] not in topics]


def copied(records, topic, to):
    return [(to, stamp, message) for name, stamp, message in records if name == topic]


def assert_is_the_street(dataset, street=STREET):
    for found, expected in zip(dataset, street, strict=True):
        assert np.array_equal(found.rgb, expected.rgb) and found.stamp_ns == expected.stamp_ns
        assert share_alike(found.sparse, expected.sparse) > 0.99
        if dataset.has_poses:
            assert np.allclose(found.pose, expected.pose, atol=1e-4)


@pytest.mark.parametrize("poses", ["odom", "tf", None])
def test_topics_are_found_and_named(opened, poses, caplog):
    caplog.set_level(logging.INFO, "sdsm_ros")
    dataset = opened(street_records(STREET, poses))
    assert dataset.has_poses == bool(poses)
    assert "image /cam/image, points /points, calibration /cam/camera_info" in caplog.text
    assert_is_the_street(dataset)


def test_one_latched_camera_info_and_ros1_frame_ids_serve(opened):
    records = street_records(STREET)
    latched = copied(records, "/cam/camera_info", "cam/camera_info")[:1]
    latched[0][2].header.frame_id = "/camera_optical"
    assert_is_the_street(opened(without(records, "/cam/camera_info") + latched))


def test_a_mount_that_is_published_on_tf_is_not_taken_for_poses(opened):
    records = street_records(STREET, None)
    for index in range(3):
        stamp = STREET.stamp_of(index)
        links = {("lidar", "camera_optical"): np.linalg.inv(CAMERA_FROM_LIDAR)}
        records.append(("/tf", stamp, messages.transforms(stamp, links)))
    dataset = opened(without(records, "/tf_static"))
    assert not dataset.has_poses
    assert_is_the_street(dataset)


def test_an_extrinsic_stands_in_for_tf(opened):
    records = without(street_records(STREET, None), "/tf_static")
    records.append(("/tf_static", 0, messages.transforms(0, {("base", "imu"): np.eye(4)})))
    with pytest.raises(SdsmError, match=r"'lidar' to 'camera_optical'.*base, imu.*--extrinsic"):
        opened(records)
    assert_is_the_street(opened(records, extrinsic=tuple(to_values(CAMERA_FROM_LIDAR))))


@pytest.mark.parametrize(
    ("topic", "option"), [("/cam/image", "image_topic"), ("/points", "lidar_topic")]
)
def test_several_sensors_are_listed_with_the_option_that_picks(opened, topic, option):
    records = street_records(STREET)
    records += copied(records, topic, "/rear") + copied(records, "/cam/camera_info", "/x/info")
    with pytest.raises(SdsmError, match=rf"\({topic}, /rear\).*--{option.replace('_', '-')}"):
        opened(records)
    assert_is_the_street(opened(records, **{option: topic[1:]}))
    with pytest.raises(SdsmError, match="/typo is not"):
        opened(records, **{option: "/typo"})


def test_a_compressed_copy_and_our_own_output_are_no_rivals(opened):
    records = street_records(STREET)
    records += copied(records, "/cam/image", "/cam/image/compressed")
    assert_is_the_street(opened(records + copied(records, "/points", "/front/dense/points")))


def test_compressed_images_and_depth_with_ground_truth(opened):
    records = []
    for frame in STREET:
        head = messages.header(frame.stamp_ns, "camera")
        sparse, truth = (np.rint(d * 256).astype(np.uint16) for d in (frame.sparse, frame.truth))
        for topic, label, prefix, pixels in (
            ("/image/compressed", "png", b"", frame.rgb[..., ::-1]),
            ("/lidar/compressedDepth", "16UC1; compressedDepth png", bytes(12), sparse),
        ):
            data = np.frombuffer(prefix + cv2.imencode(".png", pixels)[1].tobytes(), np.uint8)
            records.append(
                (topic, frame.stamp_ns, messages.build(COMPRESSED_IMAGE, head, label, data))
            )
        records.append(("/depth_gt", frame.stamp_ns, messages.image(head, truth, "mono16")))
    dataset = opened(records[:-1], depth_unit=1 / 256)
    assert_is_the_street(dataset)
    assert share_alike(dataset[1].truth, STREET[1].truth) == 1 and dataset[2].truth is None


def test_each_sweep_takes_the_nearest_image_of_a_faster_camera(opened):
    records = street_records(STREET)
    for _, stamp, image in copied(records, "/cam/image", ""):
        for shift in (-33 * MS, 33 * MS):
            head = messages.header(stamp + shift, "camera_optical")
            records.append(
                ("/cam/image", stamp + shift, replace(image, header=head, data=~image.data))
            )
    late = [(topic, t + 250 * MS * (topic == "/points"), m) for topic, t, m in records]
    assert_is_the_street(opened(late))


def test_a_lidar_on_its_own_clock_is_told_its_offset(opened):
    records = street_records(STREET)
    for _, _, cloud in copied(records, "/points", ""):
        cloud.header.stamp.sec -= 1_600_000_000
    with pytest.raises(SdsmError, match=r"10\.0 Hz.*10\.0 Hz.*1600000000\.000 s"):
        opened(records)
    assert_is_the_street(opened(records, lidar_time_offset=1.6e9))


def test_an_image_that_does_not_fit_its_calibration_is_refused(opened):
    records = street_records(STREET)
    for _, _, info in copied(records, "/cam/camera_info", ""):
        info.width = 640
    with pytest.raises(SdsmError, match=r"304×88.*calibration.*640×88"):
        opened(records)[0]


def test_poses_undo_the_motion_during_a_sweep(opened):
    street = Street(2, speed=20.0, rolling=True)
    records, exact = street_records(street), np.minimum(street.depth(0), 1e3)
    facing = np.abs(np.gradient(exact)).sum(axis=0) < 0.003  # where a shift ahead shows

    def error(**options):
        sparse = opened(records, sync_tolerance=0.06, **options)[0].sparse
        return np.median(np.abs(sparse - exact)[facing & (sparse > 0)])

    assert error() < 0.02 and error(motion_correction=False) > 0.1


def test_memory_does_not_grow_with_the_bag(tmp_path):
    peaks = []
    for frames in (3, 30):
        path = write_records(tmp_path / str(frames), street_records(small_street(frames)))
        open_dataset(path, DataOptions(labels=False))[0]
        tracemalloc.start()
        assert sum(1 for _ in open_dataset(path, DataOptions(labels=False))) == frames
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 5 * STREET.image(0).nbytes
