"""sdsm_demo and sdsm_replay, each with the real node in a process of its own."""

import json
import subprocess
import sys

import cv2
import numpy as np
import pytest

pytest.importorskip("rclpy")

from support.sample_data import small_street, two_lidar_records, write_records
from support.street import Street

from sdsm_ros import __version__, load_model, save_model
from sdsm_ros.evaluation.metrics import mean_scores, score
from sdsm_ros.io.bags import messages as bag_messages
from sdsm_ros.io.bags.writer import write_bag
from sdsm_ros.io.datasets import Frame, open_dataset
from sdsm_ros.io.datasets.bag_export import export_frames
from sdsm_ros.io.datasets.sources.street import BODY_FROM_CAMERA, BODY_FROM_LIDAR
from sdsm_ros.ros.replay.recording import Recording
from sdsm_ros.ros.replay.summary import assess

pytestmark = pytest.mark.ros


def command(name, *arguments, first="pass"):
    code = f"{first}; from sdsm_ros.cli.{name} import main; main()"
    words = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True, timeout=600)


def summary_of(name, *arguments, **options):
    """At rate 0 nothing is dropped, however busy the machine is."""
    done = command(name, *arguments, "--rate", 0, "--backend", "cpu", "--json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def assert_all_came_back_equal(summary, frames):
    counts = ("frames_in", "frames_out", "frames_compared", "frames_equal")
    assert [summary[name] for name in counts] == [frames] * 4, summary
    assert 0 < summary["latency_ms"]["p50"] <= summary["latency_ms"]["p99"]


def test_the_demo_on_the_street(tmp_path, reference):
    summary = summary_of("demo", "--frames", 3, "--sweeps", 1, "-o", tmp_path / "a picture.png")
    assert_all_came_back_equal(summary, 3)
    expected = mean_scores(
        score(reference(frame.rgb, frame.sparse, focal_px=frame.focal_px), frame.truth)
        for frame in Street(3)
    )
    assert summary["rmse_mm"] == pytest.approx(expected.rmse_mm)
    assert cv2.imread(str(tmp_path / "a picture.png")).shape == (4 * 352, 1216 + 640, 3)


def test_the_demo_on_kitti(data, tmp_path):
    words = data / "kitti/val_selection_cropped", "--edges", "smooth", "-o", tmp_path / "out.png"
    summary = summary_of("demo", *words)
    assert_all_came_back_equal(summary, 5)
    assert summary["max_difference_mm"] == 0 and summary["rmse_mm"] < 860


def test_a_bag_of_kitti_raw_gives_the_offline_depth(data, tmp_path):
    dataset = open_dataset(data / "kitti_raw")
    with write_bag(tmp_path / "bag") as bag:
        export_frames(dataset, range(len(dataset)), bag)
    assert_all_came_back_equal(summary_of("replay", tmp_path / "bag"), 12)


@pytest.mark.parametrize("first", ["pass", "import sys; sys.modules['tf2_msgs'] = None"])
def test_a_bag_with_poses_on_tf_a_rolling_lidar_and_a_sweep_too_many(tmp_path, first):
    street, ms = Street(5, scale=0.25, rolling=True), 10**6
    mounts = {("base_link", "optical"): BODY_FROM_CAMERA, ("base_link", "lidar"): BODY_FROM_LIDAR}
    with write_bag(tmp_path / "bag") as bag:
        bag.write("/tf_static", street.stamp_of(-1), bag_messages.transforms(0, mounts))
        for index in range(-1, 6):
            stamp = street.stamp_of(index)
            for at in (stamp - 50 * ms, stamp):
                moved = bag_messages.transforms(at, {("odom", "base_link"): street.at(at)})
                bag.write("/tf", at, moved)
            if index not in range(5):
                continue
            header = bag_messages.header(stamp, "optical")
            if index != 2:
                bag.write(
                    "/front/camera_info", stamp, bag_messages.camera_info(header, street.camera)
                )
                bag.write(
                    "/front/image", stamp, bag_messages.image(header, street.image(index), "rgb8")
                )
                bag.write("/truth", stamp, bag_messages.image(header, street.truth(index), "32FC1"))
            header = bag_messages.header(stamp - 30 * ms, "lidar")
            bag.write("/cloud", stamp, bag_messages.cloud(header, street.sweep(index).cloud))
    save_model(load_model("kitti"), tmp_path / "model.yaml")
    parameters = {"model": str(tmp_path / "model.yaml"), "output_scale": 0.5, "encoding": "16UC1"}
    (tmp_path / "car.yaml").write_text(json.dumps({"sdsm": {"ros__parameters": parameters}}))
    summary = summary_of(
        "replay", tmp_path / "bag", "--params-file", tmp_path / "car.yaml", first=first
    )
    assert (summary["frames_in"], summary["frames_out"], summary["frames_equal"]) == (5, 4, 4)
    assert (summary["frames_dropped"], summary["drop_reasons"]) == (1, {"no_image": 1})
    assert (summary["truth"], summary["frames_scored"]) == ("ground truth", 4)


@pytest.mark.parametrize("name", ["node", "demo", "replay"])
def test_the_version_is_shown_even_without_ros(name):
    done = command(name, "--version", first="import sys; sys.modules['rclpy'] = None")
    assert (done.returncode, done.stdout) == (0, f"sdsm_ros {__version__}\n")


def test_replay_refuses_what_is_no_bag():
    done = command("replay", "street")
    assert (done.returncode, done.stdout) == (1, "")
    assert "is not a bag" in done.stderr and "Traceback" not in done.stderr


def test_a_wrong_or_missing_depth_is_not_called_equal():
    frame = Frame("0", np.zeros((8, 8, 3), np.uint8), np.full((8, 8), 5, np.float32))
    right = frame.sparse
    off, holed = right.copy(), right.copy()
    off[3, 3] += 0.01
    holed[3, 3] = np.nan
    quality = assess([(frame, depth, right) for depth in (right, off, holed)], None)
    assert (quality.frames_compared, quality.frames_equal) == (3, 1)
    assert quality.max_difference_mm == pytest.approx(10, abs=0.01)


def test_a_long_run_is_kept_as_an_even_spread(tmp_path):
    recording = Recording(tmp_path, limit=8)
    for stamp in range(100):
        recording.add(stamp, np.full((1, 1), stamp, np.float32))
    assert [stamp for stamp in range(100) if stamp in recording] == list(range(0, 100, 16))
    assert recording[48] == 48 and len(list(tmp_path.iterdir())) == 7


def test_a_replay_of_two_lidars_equals_the_offline_result(tmp_path):
    write_records(tmp_path / "bag", two_lidar_records(small_street(6, rolling=True)))
    topics = "--lidar-topic", "/points", "--lidar-topic", "/rear/points"
    assert_all_came_back_equal(summary_of("replay", tmp_path / "bag", *topics), 6)
