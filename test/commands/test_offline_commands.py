import importlib
import json
import logging
import re
import subprocess
import sys
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from support.sample_data import (
    share_alike,
    small_street,
    street_records,
    write_folder,
    write_png,
    write_records,
)

from sdsm_ros import Completer, load_model
from sdsm_ros.io.bags.reader import Bag
from sdsm_ros.io.datasets import DataOptions, open_dataset
from sdsm_ros.products import Producer
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.images import decode_depth


@pytest.fixture
def sdsm(monkeypatch, capsys, tmp_path):
    """Runs a command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(name, *arguments, status=0):
        monkeypatch.setattr(sys, "argv", [f"sdsm_{name}", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            importlib.import_module(f"sdsm_ros.cli.{name}").main()
        out, err = capsys.readouterr()
        assert (ended.value.code or 0) == status, err
        return SimpleNamespace(out=out, err=err, json=json.loads(out) if out[:1] == "{" else None)

    return run


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path / "data")


def completed(frame, **options):
    completer = Completer(load_model("open"))
    return completer.complete(frame.rgb, frame.sparse, focal_px=frame.focal_px, **options)


def read_png(path):
    return cv2.imread(str(path), cv2.IMREAD_UNCHANGED)


def test_complete_writes_a_folder_in_the_input_s_unit(sdsm, folder):
    sdsm("complete", folder, "-o", "out", "--confidence", "--max-gap-px", 0, "--sweeps", 1)
    assert np.array_equal(read_png("out/b.png"), np.rint(completed(open_dataset(folder)[1]) * 256))
    assert read_png("out/confidence/c.png").max() > 0.7 * 65535
    assert "exists already" in sdsm("complete", folder, "-o", "out", status=1).err


def test_complete_masks_one_frame_by_gap_and_confidence(sdsm, folder):
    pair = folder / "image/a.png", folder / "velodyne_raw/a.png"
    sdsm("complete", *pair, "-o", "gap.npy", "--max-gap-px", 3, "--confidence")
    expected = completed(open_dataset(folder)[0], max_gap_px=3, edges="sharp")
    np.testing.assert_array_equal(np.load("gap.npy"), expected)
    sdsm("complete", *pair, "-o", "sure.npy", "--max-gap-px", 3, "--min-confidence", 0.5)
    kept = np.isfinite(np.load("sure.npy"))
    assert 0.2 < kept.mean() < 0.8 and np.array_equal(kept, np.load("gap_confidence.npy") >= 0.5)
    assert "replace the input" in sdsm("complete", *pair, "-o", pair[1], status=1).err
    assert ".png or .npy" in sdsm("complete", *pair, "-o", "lossy.jpg", status=1).err


def test_complete_says_when_there_is_no_return_or_16_bits_overflow(sdsm, folder):
    np.save("far.npy", np.full((88, 304), 70.0))
    result = sdsm(
        "complete", folder / "image/a.png", "far.npy", "-o", "o.png", "--depth-unit", "1/1000"
    )
    assert "beyond the 65.535 m" in result.err and not read_png("o.png").any()
    np.save("none.npy", np.zeros((88, 304)))
    assert "no return" in sdsm("complete", folder / "image/a.png", "none.npy", "-o", "o.npy").err
    assert np.isnan(np.load("o.npy")).all()


@pytest.mark.parametrize("command", [["complete"], ["complete", "--format", "bag"], ["bag"]])
def test_a_bad_last_frame_leaves_no_output(sdsm, folder, tmp_path, command):
    write_png(folder / "velodyne_raw/c.png", np.ones((88, 304), np.uint8))
    assert "c.png" in sdsm(*command, folder, "-o", "out", status=1).err
    assert [path.name for path in tmp_path.iterdir()] == ["data"]


def test_complete_turns_a_bag_into_the_dense_topics(sdsm, tmp_path):
    street = small_street()
    source = write_records(tmp_path / "in", street_records(street))
    sdsm("complete", source, "-o", "out", "--confidence")
    bag = Bag("out")
    assert sorted(bag.topics) == ["/dense/camera_info", "/dense/confidence", "/dense/depth"]
    assert bag.topics["/dense/depth"].stamps_ns.tolist() == [f.stamp_ns for f in street]
    assert Camera.from_info(bag.read("/dense/camera_info", 2)) == street.camera
    produce = Producer(Completer(load_model("open")))
    for index, f in enumerate(open_dataset(source, DataOptions(labels=False))):
        made = produce(f.rgb, f.sweeps, f.camera, stamp_ns=f.stamp_ns, pose=f.pose)
        np.testing.assert_array_equal(decode_depth(bag.read("/dense/depth", index)), made.depth)
    assert made.sweeps > 1 and np.isnan(made.depth).any()


@pytest.mark.parametrize(
    ("flags", "topics"),
    [
        ([], "camera_info ground_truth image odom points tf_static"),
        (
            ["--project", "--no-ground-truth", "--poses", "none"],
            "camera_info image sparse_depth tf_static",
        ),
    ],
)
def test_bag_round_trips_the_street(sdsm, flags, topics):
    sdsm("bag", "street:2", "-o", "bag", *flags)
    assert sorted(Bag("bag").topics) == [f"/{topic}" for topic in topics.split()]
    found, expected = open_dataset("bag", DataOptions(labels=False))[1], open_dataset("street")[1]
    assert np.array_equal(found.rgb, expected.rgb) and found.camera == expected.camera
    assert share_alike(found.sparse, expected.sparse) > 0.999
    if not flags:
        assert np.array_equal(found.truth, expected.truth) and np.allclose(
            found.pose, expected.pose
        )


def test_the_offline_commands_need_no_ros(folder, tmp_path):
    script = "import sys; sys.modules['rclpy'] = None; from sdsm_ros.cli.bag import main; main()"
    subprocess.run([sys.executable, "-c", script, folder, "-o", tmp_path / "bag"], check=True)
    assert len(open_dataset(tmp_path / "bag")) == 3


@pytest.mark.parametrize("name", ["bag", "bench", "calibrate", "complete", "demo", "eval", "train"])
def test_help_gives_every_flag_whole_on_a_narrow_terminal(name, monkeypatch, capsys):
    def flags(columns):
        monkeypatch.setenv("COLUMNS", str(columns))
        with pytest.raises(SystemExit, match="0"):
            importlib.import_module(f"sdsm_ros.cli.{name}").main()
        return set(re.findall(r"--[a-z][a-z-]+[a-z]", capsys.readouterr().out))

    monkeypatch.setattr(logging.getLogger("sdsm_ros"), "handlers", [])
    monkeypatch.setattr(sys, "argv", [name, "--help"])
    assert flags(80) >= flags(250) >= {"--no-motion-correction", "--lidar-time-offsets"}
