"""The shipped models on real frames that they were not fitted on."""

import pytest
from support.targets import completer_on

from sdsm_ros import load_model
from sdsm_ros.datasets import open_dataset
from sdsm_ros.evaluation.metrics import mean_scores, score


def scores_on(folder, model):
    complete = completer_on("cpu", model).complete
    return mean_scores(
        score(complete(frame.rgb, frame.sparse, focal_px=frame.focal_px), frame.truth)
        for frame in open_dataset(folder)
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
