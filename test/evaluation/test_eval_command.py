import re
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from support.dask_cluster import local_cluster
from support.sample_data import (
    small_street,
    street_records,
    write_folder,
    write_records,
)

from sdsm_ros import Completer, load_model, save_model
from sdsm_ros.evaluation import metrics
from sdsm_ros.evaluation.baselines import delaunay
from sdsm_ros.io.datasets import open_dataset
from sdsm_ros.model import DEFAULT_MODEL, Model, Prefilter, Seed


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path / "data")


def completed(frame, **options):
    completer = Completer(load_model(DEFAULT_MODEL))
    return completer.complete(frame.rgb, frame.sparse, focal_px=frame.focal_px, **options)


def read_png(path):
    return cv2.imread(str(path), cv2.IMREAD_UNCHANGED)


def test_eval_averages_the_frames_and_counts_those_it_skips(sdsm, folder):
    (folder / "groundtruth_depth/a.png").unlink()
    found = sdsm("eval", folder, "--json", "--model", DEFAULT_MODEL, "--model", "kitti_paper").json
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
    assert (
        "lidar16"
        in sdsm("eval", "street:1", "--beams", 16, "--model", "kitti", "--no-delaunay").err
    )
    models = "--model", "lidar16", "--model", DEFAULT_MODEL
    assert "warning" not in sdsm("eval", "street:1", "--beams", 16, *models, "--no-delaunay").err


def test_eval_says_that_it_scores_against_labels_or_what_to_record(sdsm, tmp_path):
    write_records(tmp_path / "moving", street_records(small_street()))
    assert "2 frame(s) of moving, scored against labels" in sdsm("eval", "moving").out
    write_records(tmp_path / "parked", street_records(small_street(speed=0.0)))
    refusal = sdsm("eval", "parked", status=1).err
    assert "while the vehicle moves" in refusal and "--hide beams" in refusal


@pytest.mark.parametrize("how", ["beams", "random"])
def test_hidden_returns_score_and_train_a_standing_robot_and_plain_maps(sdsm, folder, how):
    shutil.rmtree(folder / "groundtruth_depth")
    write_records("parked", street_records(small_street(speed=0.0), poses=None))
    assert "--hide" in sdsm("eval", folder, status=1).err
    for data in ("parked", folder):
        found = sdsm("eval", data, "--hide", how, "--json").json
        assert (found["frames"], found["truth"]) == (3, "hidden returns")
        assert 10 < found["mae_mm"] < 2000 and "overstates" in found["remarks"][1]
        assert (found["costmap"] is None) == (data == folder)  # which has no intrinsics
        swarm = "--frames", 1, "--particles", 2, "--generations", 1, "--json"
        trained = sdsm("train", data, "--hide", how, "-o", "m.yaml", *swarm).json
        assert trained["labels"] == "hidden returns" and f"--hide {how}" in trained["command"]


def test_delaunay_stands_beside_the_models_and_differences_are_judged(sdsm, folder):
    save_model(Model(seed=Seed(wx=40, wy=40, falloff=0.5, near=4)), "poor.yaml")
    models = "--model", "kitti", "--model", "poor.yaml", "--model", "kitti"
    found = sdsm("eval", folder, *models, "--json").json
    expected = metrics.mean_scores(
        metrics.score(delaunay(frame.sparse), frame.truth) for frame in open_dataset(folder)
    )
    assert found["baselines"][0]["rmse_mm"] == pytest.approx(expected.rmse_mm)
    poor, itself, baseline = found["differences"]
    assert poor["mae"]["beyond_spread"] and poor["mae"]["change"] < 0
    assert not itself["mae"]["beyond_spread"] and baseline["against"] == "Delaunay"
    assert found["models"][1]["over_5_percent"] > found["over_5_percent"] > 0
    text = sdsm("eval", folder, *models).out
    assert re.search(r"^Delaunay +\d", text, re.MULTILINE) and "over 5 % wrong" in text
    assert re.search(r"against poor.yaml: .* MAE -[\d.]+ ± [\d.]+ % \(better, beyond", text)
    assert "Delaunay" not in sdsm("eval", folder, "--no-delaunay").out


@pytest.mark.parametrize(("degrees", "words"), [(1.5, "mount is off by"), (20, "by chance")])
def test_a_wrong_mount_gets_no_score_from_its_own_returns(sdsm, data, degrees, words):
    shutil.copytree(data / "rigs/fit/kitti_object", "turned", copy_function=shutil.copyfile)
    turn = cv2.Rodrigues(np.radians([0.0, degrees, 0]))[0]
    for path in Path("turned/calib").iterdir():
        line = re.search("R0_rect:(.*)", text := path.read_text())
        turned = turn @ np.array(line[1].split(), float).reshape(3, 3)
        path.write_text(text.replace(line[0], f"R0_rect: {' '.join(map(str, turned.flat))}"))
    arguments = "turned", "--span", ":8", "--hide", "random", "--json", "--check-calibration"
    for result in (
        sdsm("eval", *arguments, status=1),
        sdsm("train", *arguments, "-o", "m", status=1),
    ):
        assert "the calibration of turned is wrong" in result.err and not result.out
        assert words in " ".join(result.err.split())


def test_a_bags_damaged_frame_is_passed_over(sdsm):
    records = street_records(small_street())
    first = next(message for topic, _, message in records if topic == "/cam/image")
    first.data = first.data[:100]
    write_records("bag", records)
    found = sdsm("eval", "bag", "--hide", "random", "--json").json
    assert (found["frames"], list(found["skipped"].values())) == (2, [1])
    swarm = "--frames", 3, "--particles", 1, "--generations", 1, "--json"
    trained = sdsm("train", "bag", "--hide", "random", "-o", "m.yaml", *swarm)
    assert trained.json["fitted"]["frames"] == 2 and "passing over" in trained.err


def test_a_grey_image_changes_the_models_scores_and_not_delaunays(sdsm, folder):
    colour, grey = (sdsm("eval", folder, "--json", *flag).json for flag in ([], ["--grey"]))
    assert colour["mae_mm"] != grey["mae_mm"] and colour["baselines"] == grey["baselines"]


def test_the_nodes_output_is_scored_on_request_with_its_cells(sdsm):
    write_records("bag", street_records(small_street(1), poses=None))
    filled = sdsm("eval", "bag", "--beams", 16, "--hide", "beams", "--json").json
    masked = sdsm("eval", "bag", "--beams", 16, "--hide", "beams", "--max-gap-px", 3, "--json").json
    assert filled["coverage"] == 1 > masked["coverage"] == masked["baselines"][0]["coverage"]
    assert masked["costmap"]["marked"] < filled["costmap"]["marked"]
    assert masked["baselines"][1]["costmap"]["lost_share"] > 0
    whole = sdsm("eval", "bag", "--costmap-only", "--as-node", "--json", "--report", "r.html").json
    assert "rmse_mm" not in whole and whole["costmap"]["real"] == filled["costmap"]["real"]
    assert whole["baselines"][1]["costmap"]["lost"] == 0
    assert "edges auto, max_gap_px -1" in whole["remarks"][-1]
    assert Path("r.html").read_text(encoding="utf-8").count("phantoms, ") == 2 * 5


def test_a_window_model_gains_from_memory_on_untouched_pixels(sdsm):
    arguments = "street:5", "--span", "4:", "--beams", 16, "--model", "lidar16"
    found = sdsm("eval", *arguments, "--json", "--no-delaunay", "--sweeps", 4).json
    remembering, plain = found["models"]
    assert (remembering["earlier_sweeps"], plain["earlier_sweeps"]) == (3, 0)
    assert remembering["mae_mm"] < plain["mae_mm"] and "no input return" in found["remarks"][1]
    for name, flags in (("with", []), ("without", ["--sweeps", 1])):
        sdsm("complete", *arguments, "-o", name, *flags)
    assert not np.array_equal(read_png("with/000004.png"), read_png("without/000004.png"))


def test_the_report_stands_alone_and_keeps_names_as_text(sdsm, tmp_path):
    folder = write_folder(tmp_path / "<b>", ["<script>a", "b&c", "d"])
    save_model(load_model("kitti"), "_$\\x$<i>.yaml")
    sdsm("eval", folder, "--model", "_$\\x$<i>.yaml", "--report", "r.html")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert not re.search("<script|<b>|<i>", page) and "&lt;script&gt;a" in page
    assert all(link == "data:" for link in re.findall(r'(?:src|href)="(.{5})', page))
    assert page.count("image/jpeg") == 3 * 6 and page.count("image/svg") == 7
    for heading in ("By distance", "Over time", "Confidence", "Worst frames", "Best frames"):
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
     ["--extrinsic", "1 2 x"], ["--extrinsic", "1 2 3"], ["--model", "nope"], ["--report", "."],
     ["--edges", "blunt"]],
)  # fmt: skip
def test_bad_options_get_one_line(sdsm, flags):
    result = sdsm("eval", "street:1", *flags, status=1)
    assert result.err.startswith("error: ") and result.err.count("\n") == 1 and not result.out


def test_a_bag_with_no_truth_or_poses_trains_a_poor_model_into_a_better_one(sdsm, data):
    pytest.importorskip("kiss_icp")
    poor = Model(prefilter=Prefilter(threshold=1.0), seed=Seed(wx=7, wy=7, near=-1, falloff=2.5))
    save_model(poor, "poor.yaml")
    sdsm("bag", data / "kitti/train", "-o", "bag", "--span", ":5", "--no-ground-truth")
    swarm = "--frames", 2, "--particles", 10, "--generations", 6, "--held-out", 0
    sdsm("train", "bag", "--start", "poor.yaml", "-o", "mine.yaml", *swarm)
    models = "--model", "poor.yaml", "--model", "mine.yaml"
    scored = sdsm("eval", data / "kitti/val_selection_cropped", "--json", *models)
    before, after = scored.json["models"]
    assert before["rmse_mm"] > 970 > after["rmse_mm"] and before["mae_mm"] > 240 > after["mae_mm"]


def test_a_bag_of_kitti_raw_gives_the_drive_s_own_frames_and_scores(sdsm, data):
    sdsm("bag", data / "kitti_raw", "-o", "bag", "--span", ":4")
    from_bag = sdsm("eval", "bag", "--span", ":1", "--json").json
    from_files = sdsm("eval", data / "kitti_raw", "--span", ":1", "--json").json
    assert from_bag["truth"] == "neighbouring sweeps"
    assert from_bag["mae_mm"] == pytest.approx(from_files["mae_mm"], rel=0.01)


def test_merged_sweeps_are_scored_beside_one_and_never_against_themselves(sdsm):
    arguments = "street:6", "--span", "4:", "--beams", 16, "--json", "--no-delaunay"
    found = sdsm("eval", *arguments, "--sweeps", 5).json
    remembering, plain = found["models"]
    assert (remembering["earlier_sweeps"], plain["earlier_sweeps"]) == (4, 0)
    assert remembering["mae_mm"] < plain["mae_mm"] != sdsm("eval", *arguments).json["mae_mm"]
