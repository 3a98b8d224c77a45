import json
import shlex
import sys
from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest
import yaml
from support.sample_data import write_folder, write_records

from sdsm_ros.bags import messages
from sdsm_ros.calibration import verdict
from sdsm_ros.calibration.probing import TIME
from sdsm_ros.calibration.views import Correction
from sdsm_ros.cli.calibrate import main
from sdsm_ros.datasets import DataOptions, open_dataset
from sdsm_ros.datasets.mount_check import calibration_warning
from sdsm_ros.datasets.sources.street import (
    BODY_FROM_CAMERA,
    BODY_FROM_LIDAR,
    CAMERA_FROM_LIDAR,
    PERIOD_NS,
    Street,
)
from sdsm_ros.sensors import rigid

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
