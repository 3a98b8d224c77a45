"""Models on other LiDARs and other cameras."""

import json

import cv2
import numpy as np
import pytest
from support.targets import completer_on

from sdsm_ros import load_model
from sdsm_ros.evaluation.metrics import mean_scores, score
from sdsm_ros.io.datasets import DataOptions, open_dataset
from sdsm_ros.model import Model
from sdsm_ros.model.advice import density_advice
from sdsm_ros.sensors.camera import Camera

BY_BEAMS = {16: "lidar16", 32: "lidar32", 64: "kitti"}


def validation(data, beams=None):
    return open_dataset(data / "kitti/val_selection_cropped", DataOptions(beams=beams))


@pytest.mark.parametrize("beams", BY_BEAMS)
def test_the_right_model_is_named(data, beams):
    frame = validation(data, beams)[0]
    for name in BY_BEAMS.values():
        advice = density_advice(load_model(name), frame.sparse, frame.focal_px)
        if name == BY_BEAMS[beams]:
            assert advice is None
        else:
            assert advice.endswith(f"open, which suits any spacing, or {BY_BEAMS[beams]}")


def test_advice_on_a_density_that_no_model_suits():
    dense = np.ones((8, 8), np.float32)
    assert density_advice(load_model("kitti"), dense).endswith(
        ": use the model open, which suits any spacing"
    )
    assert density_advice(Model(), dense) is None
    assert density_advice(load_model("kitti"), 0 * dense) is None


@pytest.mark.parametrize(("beams", "rmse", "mae"), [(16, 1360, 353), (32, 1065, 248)])
def test_the_sparse_models_keep_their_scores(data, beams, rmse, mae):
    complete = completer_on("cpu", load_model(BY_BEAMS[beams])).complete
    frames = validation(data, beams)
    scores = mean_scores([score(complete(f.rgb, f.sparse), f.truth) for f in frames])
    assert scores.rmse_mm <= rmse
    assert scores.mae_mm <= mae


@pytest.mark.parametrize("beams", BY_BEAMS)
def test_a_half_size_frame_scores_better_with_its_focal_length(data, beams):
    complete, scores = completer_on("cpu", load_model(BY_BEAMS[beams])).complete, []
    for f in validation(data, beams):
        c = f.camera
        half = Camera.pinhole(c.fx / 2, c.fy / 2, c.cx / 2 - 0.25, c.cy / 2 - 0.25, 608, 176)
        rgb = cv2.resize(f.rgb, (608, 176), interpolation=cv2.INTER_AREA)
        sparse, truth = (half.render(c.points_of(depth)) for depth in (f.sparse, f.truth))
        both = [score(complete(rgb, sparse, focal_px=px), truth) for px in (None, half.focal_px)]
        scores.append([[each.rmse_mm, each.mae_mm] for each in both])
    unscaled, scaled = np.mean(scores, axis=0)
    print(f"\nhalf size, {beams} beams: {unscaled.round()} unscaled, {scaled.round()} scaled")
    assert scaled.sum() < unscaled.sum()


def test_nuscenes_scores_better_with_its_focal_length(data):
    """It has no ground truth, so each fourth ring is held out in turn and scored."""
    calibration = json.loads((data / "nuscenes/calib.json").read_text())
    (fx, _, cx), (_, fy, cy), _ = calibration["camera_matrix"]
    camera, mount = (
        Camera.pinhole(fx, fy, cx, cy, 1600, 900),
        np.array(calibration["lidar_to_camera"]),
    )
    rgb = cv2.imread(str(data / "nuscenes/cam_front.jpg"))[..., ::-1]
    cloud = np.fromfile(data / "nuscenes/lidar_top.pcd.bin", np.float32).reshape(-1, 5)
    assert "lidar16" in density_advice(load_model("kitti"), camera.render(cloud[:, :3], mount), fx)
    complete, scores = completer_on("cpu", load_model("lidar16")).complete, []
    for held_out in (cloud[:, 4] % 4 == ring for ring in range(4)):
        sparse, truth = (camera.render(cloud[part, :3], mount) for part in (~held_out, held_out))
        both = [score(complete(rgb, sparse, focal_px=px), truth) for px in (None, fx)]
        scores.append([[each.rmse_mm, each.mae_mm] for each in both])
    unscaled, scaled = np.mean(scores, axis=0)
    print(f"\nnuScenes: {unscaled.round()} unscaled, {scaled.round()} scaled")
    assert scaled.sum() < unscaled.sum()
