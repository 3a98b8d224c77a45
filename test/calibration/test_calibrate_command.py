import json
import shlex
import sys
from dataclasses import replace
from functools import cache
from itertools import cycle, islice

import cv2
import numpy as np
import pytest
import yaml
from support.sample_data import write_folder, write_records

from sdsm_ros.calibration import verdict
from sdsm_ros.calibration.misreadings import misreadings_of
from sdsm_ros.calibration.mount_check import calibration_warning
from sdsm_ros.calibration.pasting import as_text, publisher_command
from sdsm_ros.calibration.probing import TIME
from sdsm_ros.calibration.tracking import MisreadingSearch
from sdsm_ros.calibration.views import Correction, Sample
from sdsm_ros.cli.calibrate import main
from sdsm_ros.io.bags import messages
from sdsm_ros.io.datasets import DataOptions, open_dataset
from sdsm_ros.io.datasets.sources.street import (
    BODY_FROM_CAMERA,
    BODY_FROM_LIDAR,
    CAMERA_FROM_LIDAR,
    PERIOD_NS,
    Street,
)
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.projection import Sweep

STREET, INDICES = Street(100, scale=0.6), range(1, 100, 11)
TURNED = BODY_FROM_LIDAR @ Correction(np.radians([1.0, -1.5, 2.0])).matrix


@cache
def recorded(index):
    return STREET.image(index), STREET.sweep(index).cloud


def write_drive(path, body_from_lidar=BODY_FROM_LIDAR, late_ns=0, change=lambda rgb, info: rgb):
    mounts = {("base", "optical"): BODY_FROM_CAMERA, ("base", "velodyne"): body_from_lidar}
    records = [("/tf_static", STREET.stamp_of(0), messages.transforms(0, mounts))]
    for stamp in range(STREET.stamp_of(0), STREET.stamp_of(len(STREET)), PERIOD_NS // 2):
        pose = messages.odometry(messages.header(stamp, "odom"), "base", STREET.at(stamp))
        records.append(("/odom", stamp, pose))
    for index in INDICES:
        stamp, (rgb, cloud) = STREET.stamp_of(index), recorded(index)
        head = messages.header(stamp, "optical")
        info = messages.camera_info(head, STREET.camera)
        records += [
            ("/cam/image", stamp, messages.image(head, change(rgb, info), "rgb8")),
            ("/cam/camera_info", stamp, info),
            ("/points", stamp, messages.cloud(messages.header(stamp + late_ns, "velodyne"), cloud)),
        ]
    return write_records(path, sorted(records, key=lambda record: record[1]))


@pytest.fixture
def calibrate(monkeypatch, capsys):
    def run(*arguments, probed=()):
        monkeypatch.setattr(verdict, "EVERYTHING", probed)  # each probe takes a second
        monkeypatch.setattr(sys, "argv", ["sdsm_calibrate", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        assert not ended.value.code, err
        return json.loads(out) if "--json" in arguments else out

    return run


def line_with(start, text):
    return next(line.strip() for line in text.splitlines() if line.strip().startswith(start))


def test_each_pasted_line_mends_the_mount(calibrate, tmp_path):
    bag, report = write_drive(tmp_path / "a <b>", TURNED), tmp_path / "report.html"
    assert "off by 2." in calibration_warning(open_dataset(bag))
    text = calibrate(bag, "--report", report)
    assert text.startswith("off: ")
    page = report.read_text()
    assert "a &lt;b&gt;" in page and "Before" in page and "After" in page

    extrinsic = yaml.safe_load(line_with("extrinsic:", text))["extrinsic"]
    mount = DataOptions(extrinsic=extrinsic).transform("extrinsic")
    assert (
        np.degrees(np.linalg.norm(rigid.rotation_vector(mount @ rigid.inverse(CAMERA_FROM_LIDAR))))
        < 0.2
    )
    by_flag = calibrate(bag, "--json", *shlex.split(line_with("--extrinsic", text)))

    words = shlex.split(line_with("ros2 run tf2_ros", text))[4:]
    flags = dict(zip(words[::2], words[1::2], strict=True))
    assert (flags["--frame-id"], flags["--child-frame-id"]) == ("base", "velodyne")
    link = rigid.from_values(
        [float(flags[f"--{n}"]) for n in ("x", "y", "z", "qx", "qy", "qz", "qw")]
    )
    np.testing.assert_allclose(rigid.inverse(BODY_FROM_CAMERA) @ link, mount, atol=1e-5)
    mended = write_drive(tmp_path / "mended", link)
    for record in (by_flag, calibrate(mended, "--json")):
        assert record["verdict"] == "good" and record["rotation_deg"] < 0.06


def test_a_time_offset_is_told_from_a_rotation(calibrate, tmp_path):
    bag = write_drive(tmp_path / "late", TURNED, late_ns=35_000_000)
    record = calibrate(bag, "--json", "--lidar-time-offset", -0.005, probed=[TIME])
    assert record["verdict"] == "off" and record["stamps_off"]
    assert record["time_offset_s"] == pytest.approx(-0.030, abs=0.005)
    assert record["lidar_time_offset"] == pytest.approx(-0.035, abs=0.005)
    left = rigid.from_values(record["correction"]) @ rigid.inverse(BODY_FROM_CAMERA) @ TURNED
    assert (
        np.degrees(np.linalg.norm(rigid.rotation_vector(left @ rigid.inverse(CAMERA_FROM_LIDAR))))
        < 0.2
    )


BARREL = -0.25, 0.06, 0.0, 0.0, 0.0


@cache
def barrel_map():
    camera = STREET.camera
    rows, cols = np.indices((camera.height, camera.width)).reshape(2, -1)
    rays = replace(camera, distortion=BARREL).unproject(cols, rows, np.ones(cols.size))
    return [axis.reshape(camera.height, camera.width) for axis in camera.project(rays)[:2]]


def with_barrel_lens(rgb, info):
    info.d = np.array(BARREL)
    return rgb


def still_raw(rgb, info):
    return cv2.remap(
        with_barrel_lens(rgb, info), *barrel_map(), cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
    )


def with_tx(rgb, info):
    info.p[3] = -0.3 * info.p[0]
    return rgb


@pytest.mark.parametrize(
    ("change", "flags", "remedy"),
    [
        (still_raw, [], "rectified: false"),
        (with_barrel_lens, ["--no-rectified"], "rectified: true"),
        (with_tx, [], "ignore_tx: true"),
        (with_barrel_lens, [], None),
    ],
)
def test_a_misreading_is_named(calibrate, tmp_path, change, flags, remedy):
    text = calibrate(write_drive(tmp_path / "bag", change=change), *flags)
    assert text.startswith("off: " if remedy else "good: ")
    assert remedy in text if remedy else "rectified" not in text
    assert float(line_with("rotation", text).split()[1].rstrip("°")) < 0.25


def as_w_first(matrix):
    *place, x, y, z, w = rigid.to_values(matrix)
    return rigid.from_values([*place, w, x, y, z])


def in_millimetres(matrix):
    return rigid.rigid(matrix[:3, :3], 1000 * matrix[:3, 3])


def assert_is_the_mount(record):
    mount = DataOptions(extrinsic=record["extrinsic"]).transform("extrinsic")
    np.testing.assert_allclose(mount, CAMERA_FROM_LIDAR, atol=1e-4)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (rigid.inverse, "is inverted:"),
        (as_w_first, "quaternion in the order w x y z, where"),
        (in_millimetres, "translation in millimetres"),
        (lambda mount: rigid.LINK_FROM_OPTICAL @ mount, "camera's link"),
    ],
)
def test_the_one_reading_of_an_extrinsic_that_fits_is_named(calibrate, tmp_path, fault, words):
    bag, wrong = write_drive(tmp_path / "bag"), as_text(fault(CAMERA_FROM_LIDAR))
    record = calibrate(bag, "--json", "--extrinsic", wrong, "--report", tmp_path / "report.html")
    assert record["verdict"] == "off" and words in record["misreading"]["meaning"]
    assert_is_the_mount(record)


def test_the_link_of_tf_that_is_misread_is_named_and_mended(calibrate, tmp_path):
    bag = write_drive(tmp_path / "bag", as_w_first(BODY_FROM_LIDAR))
    record = calibrate(bag, "--json")
    assert "from base to velodyne has its quaternion" in record["misreading"]["meaning"]
    assert record["static_transform_publisher"] == publisher_command(
        "base", "velodyne", BODY_FROM_LIDAR
    )
    assert "order w x y z" in calibration_warning(open_dataset(bag))


def test_an_image_that_the_driver_turned_is_named(calibrate, tmp_path):
    text = calibrate(write_drive(tmp_path / "bag", change=lambda rgb, _: rgb[::-1, ::-1].copy()))
    camera = STREET.camera
    assert "turned by 180°" in text and f"{camera.height - 1 - camera.cy:.2f})" in text


def test_no_reading_is_named_for_images_of_other_places(calibrate, tmp_path):
    others = (STREET.image(index + 5)[:, ::-1].copy() for index in INDICES)
    record = calibrate(write_drive(tmp_path / "bag", change=lambda *_: next(others)), "--json")
    assert (record["verdict"], record["misreading"]) == ("unknown", None)


def test_a_live_trial_names_the_same_reading():
    wrong = rigid.inverse(CAMERA_FROM_LIDAR)
    trial = MisreadingSearch(wrong)
    for index in islice(cycle(INDICES[:6]), 6 * len(misreadings_of(wrong))):
        rgb, cloud = recorded(index)
        trial.add(Sample.of(rgb, STREET.camera, Sweep(cloud, wrong)))
    assert "is inverted:" in trial.warning and as_text(CAMERA_FROM_LIDAR) in trial.warning


def test_data_without_intrinsics_is_unknown(calibrate, tmp_path):
    folder = write_folder(tmp_path / "data")
    record = calibrate(folder, "--json", "--report", tmp_path / "report.html")
    assert (record["verdict"], record["rotation_deg"], record["correction"]) == (
        "unknown",
        None,
        None,
    )
    assert "intrinsics" in record["reason"]
    assert calibration_warning(open_dataset(folder)) is None
