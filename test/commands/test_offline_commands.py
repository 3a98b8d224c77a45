import importlib
import json
import re
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from support.dask_cluster import local_cluster
from support.sample_data import (
    share_alike,
    small_street,
    street_records,
    write_folder,
    write_png,
    write_records,
)

from sdsm_ros import Completer, load_model, save_model
from sdsm_ros.bags.reader import Bag
from sdsm_ros.datasets import DataOptions, open_dataset
from sdsm_ros.evaluation import metrics
from sdsm_ros.model import Memory, Model, Prefilter, Seed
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
    completer = Completer(load_model("kitti"))
    return completer.complete(frame.rgb, frame.sparse, focal_px=frame.focal_px, **options)


def read_png(path):
    return cv2.imread(str(path), cv2.IMREAD_UNCHANGED)


def test_complete_writes_a_folder_in_the_input_s_unit(sdsm, folder):
    sdsm("complete", folder, "-o", "out", "--confidence")
    assert np.array_equal(read_png("out/b.png"), np.rint(completed(open_dataset(folder)[1]) * 256))
    assert read_png("out/confidence/c.png").max() > 0.7 * 65535
    assert "exists already" in sdsm("complete", folder, "-o", "out", status=1).err


def test_complete_masks_one_frame_by_gap_and_confidence(sdsm, folder):
    pair = folder / "image/a.png", folder / "velodyne_raw/a.png"
    sdsm("complete", *pair, "-o", "gap.npy", "--max-gap-px", 3, "--confidence")
    expected = completed(open_dataset(folder)[0], max_gap_px=3)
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
    expected = completed(open_dataset(source, DataOptions(labels=False))[2])
    assert np.array_equal(decode_depth(bag.read("/dense/depth", 2)), expected)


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


def test_eval_averages_the_frames_and_counts_those_it_skips(sdsm, folder):
    (folder / "groundtruth_depth/a.png").unlink()
    found = sdsm("eval", folder, "--json", "--model", "kitti", "--model", "kitti_paper").json
    frames = list(open_dataset(folder))[1:]
    expected = metrics.mean_scores(metrics.score(completed(f), f.truth) for f in frames)
    for key in ("rmse_mm", "mae_mm", "irmse_per_km", "imae_per_km"):
        assert found[key] == pytest.approx(getattr(expected, key))
    assert found["frames"] == 2 and found["skipped"] == {"the ground truth is missing": 1}
    assert found["models"][1]["rmse_mm"] != found["rmse_mm"] == found["models"][0]["rmse_mm"]


def test_eval_sets_subsampled_depth_beside_bilinear(sdsm, folder):
    found = sdsm("eval", folder, "--subsample", 8, "--model", "nyu_x4", "--json").json
    assert [row["model"] for row in found["models"]] == ["nyu_x4", "bilinear"]


def test_eval_names_the_model_for_fewer_beams(sdsm):
    assert "lidar16" in sdsm("eval", "street:1", "--beams", 16).err
    assert "warning" not in sdsm("eval", "street:1", "--beams", 16, "--model", "lidar16").err


def test_eval_says_that_it_scores_against_labels_or_what_to_record(sdsm, tmp_path):
    write_records(tmp_path / "moving", street_records(small_street()))
    assert "3 frame(s) of moving, scored against labels" in sdsm("eval", "moving").out
    write_records(tmp_path / "parked", street_records(small_street(speed=0.0)))
    assert "while the vehicle moves" in sdsm("eval", "parked", status=1).err


def test_memory_is_used_with_poses_and_scored_on_untouched_pixels(sdsm):
    save_model(replace(load_model("lidar16"), memory=Memory(sweeps=3)), "m.yaml")
    arguments = "street:5", "--span", "4:", "--beams", 16, "--model", "m.yaml"
    found = sdsm("eval", *arguments, "--json").json
    remembering, plain = found["models"]
    assert (remembering["earlier_sweeps"], plain["earlier_sweeps"]) == (3, 0)
    assert remembering["mae_mm"] < plain["mae_mm"] and "no input return" in found["remarks"][1]
    without_poses = sdsm("eval", *arguments, "--json", "--poses", "none")
    assert len(without_poses.json["models"]) == 1 and "--poses register" in without_poses.err
    assert without_poses.json["mae_mm"] != plain["mae_mm"]
    for name, flags in (("with", []), ("without", ["--poses", "none"])):
        sdsm("complete", *arguments, "-o", name, *flags)
    assert not np.array_equal(read_png("with/000004.png"), read_png("without/000004.png"))


def test_the_report_stands_alone_and_keeps_names_as_text(sdsm, tmp_path):
    folder = write_folder(tmp_path / "<b>", ["<script>a", "b&c", "d"])
    save_model(load_model("kitti"), "_$\\x$<i>.yaml")
    sdsm("eval", folder, "--model", "_$\\x$<i>.yaml", "--report", "r.html")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert not re.search("<script|<b>|<i>", page) and "&lt;script&gt;a" in page
    assert all(link == "data:" for link in re.findall(r'(?:src|href)="(.{5})', page))
    assert page.count("image/jpeg") == 3 * 4 and page.count("image/svg") == 4
    for heading in ("By distance", "Over time", "Worst frames", "Best frames"):
        assert f"<h2>{heading}" in page


def test_a_cluster_gives_the_same_scores(sdsm, tmp_path):
    write_records(tmp_path / "bag", street_records(small_street(4)))
    arguments = "bag", "--json", "--backend", "cpu"
    with local_cluster(1) as cluster:
        spread = sdsm("eval", *arguments, "--cluster", cluster.address).json
    assert spread == sdsm("eval", *arguments).json


@pytest.mark.parametrize(
    "flags",
    [["--beams", "8"], ["--depth-unit", "0"], ["--depth-unit", "1/0"], ["--poses", "gps"],
     ["--extrinsic", "1 2 x"], ["--extrinsic", "1 2 3"], ["--model", "nope"], ["--report", "."]],
)  # fmt: skip
def test_bad_options_get_one_line(sdsm, flags):
    result = sdsm("eval", "street:1", *flags, status=1)
    assert result.err.startswith("error: ") and result.err.count("\n") == 1 and not result.out


def test_the_offline_commands_need_no_ros(folder, tmp_path):
    script = "import sys; sys.modules['rclpy'] = None; from sdsm_ros.cli.bag import main; main()"
    subprocess.run([sys.executable, "-c", script, folder, "-o", tmp_path / "bag"], check=True)
    assert len(open_dataset(tmp_path / "bag")) == 3


def test_the_shipped_model_on_kitti(sdsm, data):
    found = sdsm("eval", data / "kitti/val_selection_cropped", "--json").json
    assert found["frames"] == 5 and found["rmse_mm"] <= 860 and found["mae_mm"] <= 203


def test_a_bag_with_no_truth_or_poses_trains_a_poor_model_into_a_better_one(sdsm, data):
    pytest.importorskip("kiss_icp")
    poor = Model(prefilter=Prefilter(threshold=1.0), seed=Seed(wx=7, wy=7, near=-1, falloff=2.5))
    save_model(poor, "poor.yaml")
    sdsm("bag", data / "kitti/train", "-o", "bag", "--span", ":5", "--no-ground-truth")
    swarm = "--frames", 2, "--particles", 10, "--generations", 6, "--held-out", 1
    sdsm("train", "bag", "--start", "poor.yaml", "-o", "mine.yaml", *swarm)
    models = "--model", "poor.yaml", "--model", "mine.yaml"
    scored = sdsm("eval", data / "kitti/val_selection_cropped", "--json", *models)
    before, after = scored.json["models"]
    assert before["rmse_mm"] > 970 > after["rmse_mm"] and before["mae_mm"] > 231 > after["mae_mm"]


def test_a_bag_of_kitti_raw_gives_the_drive_s_own_frames_and_scores(sdsm, data):
    sdsm("bag", data / "kitti_raw", "-o", "bag", "--span", ":4")
    from_bag = sdsm("eval", "bag", "--span", ":1", "--json").json
    from_files = sdsm("eval", data / "kitti_raw", "--span", ":1", "--json").json
    assert from_bag["truth"] == "neighbouring sweeps"
    assert from_bag["mae_mm"] == pytest.approx(from_files["mae_mm"], rel=0.01)
