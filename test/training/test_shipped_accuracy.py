"""The shipped models on real frames that they were not fitted on."""

from pathlib import Path

import numpy as np
import pytest
from support.targets import completer_on

from sdsm_ros import Completer, load_model
from sdsm_ros.evaluation import sparsification
from sdsm_ros.evaluation.baselines import delaunay
from sdsm_ros.evaluation.metrics import mean_scores, score
from sdsm_ros.evaluation.scoring import Evaluator
from sdsm_ros.io.datasets import DataOptions, open_dataset
from sdsm_ros.model import Network
from sdsm_ros.products import OutputOptions


def scores_on(folder, model, beams=None):
    complete = completer_on("cpu", model).complete
    return mean_scores(
        score(complete(frame.rgb, frame.sparse, focal_px=frame.focal_px), frame.truth)
        for frame in open_dataset(folder, DataOptions(beams=beams))
    )


@pytest.mark.parametrize(
    ("name", "fitted_on", "scored_on", "rmse_mm", "mae_mm"),
    [
        ("kitti", "kitti/train", "kitti/val_selection_cropped", 840, 196),
        ("kitti", "kitti/train", "kitti_city", 2160, 455),
        ("kitti_paper", "kitti/train", "kitti/val_selection_cropped", 900, 230),
        ("nyu_x4", "nyu/train", "nyu/test", 45, 16),
    ],
)
def test_accuracy(data, name, fitted_on, scored_on, rmse_mm, mae_mm):
    model = load_model(name)
    assert model.training["data"] == [fitted_on]
    scores = scores_on(data / scored_on, model)
    assert scores.rmse_mm <= rmse_mm and scores.mae_mm <= mae_mm


def test_the_scores_in_a_models_file_are_that_models(data):
    model = load_model("nyu_x4")
    recorded, scores = model.training["fitted"]["result"], scores_on(data / "nyu/train", model)
    assert [scores.rmse_mm, scores.mae_mm] == pytest.approx(list(recorded.values()), abs=0.1)


def errors_by_folder(root, *methods):
    """RMSE and MAE, as an array of folders for each method."""
    found = []
    for folder in sorted(root.iterdir()):
        frames = [[score(each(f), f.truth) for each in methods] for f in open_dataset(folder)]
        means = map(mean_scores, zip(*frames, strict=True))
        found.append([(mean.rmse_mm, mean.mae_mm) for mean in means])
    return np.array(found).swapaxes(0, 1)


def shipped(name, grey=False):
    complete = Completer(load_model(name), "cpu").complete
    return lambda f: complete(0 * f.rgb + 128 if grey else f.rgb, f.sparse, focal_px=f.focal_px)


def geometric_mean(ratios):
    return np.exp(np.log(ratios).mean(axis=0))


def test_open_was_fitted_on_no_recording_and_from_no_weights():
    command = load_model("open").training["command"].split()
    assert load_model("open").training["data"] == ["the drawn scenes"]
    start = load_model(Path(__file__).parents[2] / command[command.index("--start") + 1])
    assert start.network == Network()


def test_both_beat_delaunay_on_every_other_rig(data):
    methods = shipped("general"), shipped("open"), lambda frame: delaunay(frame.sparse)
    *models, theirs = errors_by_folder(data / "rigs/hidden", *methods)
    for ours, limits in zip(models, [(0.85, 0.76), (0.865, 0.785)], strict=True):
        assert len(ours) == 8 and (ours < theirs).all()
        assert (geometric_mean(ours / theirs) <= limits).all()


@pytest.mark.parametrize("name", ["general", "open"])
def test_it_beats_delaunay_on_exact_scenes_and_gains_from_the_image(data, name):
    methods = shipped(name), shipped(name, grey=True), lambda frame: delaunay(frame.sparse)
    ours, blind, theirs = errors_by_folder(data / "rigs/exact", *methods)
    assert len(ours) == 4 and (geometric_mean(ours / theirs) <= (0.805, 0.68)).all()
    assert geometric_mean(ours / blind)[1] <= 0.75


@pytest.mark.parametrize(
    ("name", "beams", "rmse_mm", "mae_mm"),
    [
        ("general", 64, 815, 182),
        ("general", 32, 1015, 238),
        ("general", 16, 1280, 335),
        ("open", 64, 815, 182),
        ("open", 16, 1330, 342),
    ],
)
def test_on_kitti(data, name, beams, rmse_mm, mae_mm):
    scores = scores_on(data / "kitti/val_selection_cropped", load_model(name), beams)
    assert scores.rmse_mm <= rmse_mm and scores.mae_mm <= mae_mm


def evaluated(folder, beams=None, **options):
    dataset, models = open_dataset(folder, DataOptions(beams=beams)), [("", load_model("general"))]
    return Evaluator(dataset, models, "cpu", 0, with_delaunay=False, **options).run().results[0]


@pytest.mark.parametrize(
    ("beams", "phantom", "lost", "kept"), [(64, 0.08, 0.015, 0.9), (16, 0.18, 0.06, 0.88)]
)
def test_generals_sharp_depth_marks_a_true_costmap(data, beams, phantom, lost, kept):
    options = {"outputs": OutputOptions(max_gap_px=32), "costmap_only": True}
    cells = evaluated(data / "rigs/score/kitti_object", beams, **options).all_cells
    assert cells.phantom_share <= phantom and cells.lost_share <= lost and cells.kept_share >= kept


@pytest.mark.parametrize("folder", ["nuscenes_beams", "ouster64_beams"])
def test_generals_confidence_ranks_errors_between_beams_better_than_the_returns(data, folder):
    curves = evaluated(data / "rigs/hidden" / folder).curves
    own, plain = (sparsification.area(curves[key], curves["best"]) for key in ("model", "returns"))
    assert (own < plain).all()
