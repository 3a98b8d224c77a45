from dataclasses import astuple

import numpy as np
import pytest

from sdsm_ros.datasets import open_dataset
from sdsm_ros.evaluation import metrics
from sdsm_ros.evaluation.baselines import bilinear
from sdsm_ros.reporting import pictures


def test_scores_cover_the_pixels_that_have_both_values():
    truth = np.array([[2.0, 4.0, 0.0, 5.0, np.nan]])
    dense = np.array([[1.0, 4.0, 9.0, np.nan, 9.0]])
    expected = (1000 / 2**0.5, 500, 500 / 2**0.5, 250, 2 / 3)
    assert astuple(metrics.score(dense, truth)) == pytest.approx(expected)
    assert metrics.score(dense, np.zeros_like(truth)) is None


def test_frames_weigh_alike_whatever_their_pixels():
    frames = [
        metrics.score(np.full((1, n), 10.0 + off), np.full((1, n), 10.0))
        for n, off in ((1, 1), (99, 3))
    ]
    assert metrics.mean_scores([*frames, None]).rmse_mm == pytest.approx(2000)


def test_distance_bands_go_by_the_truth():
    sums = metrics.sums_by_distance(np.array([[6.0, 4.0, 92.0]]), np.array([[3.0, 3.0, 90.0]]))
    assert sums[metrics.DISTANCE_BANDS.index((2, 5))].tolist() == [2, 10e6, 4000]
    assert sums[-1].tolist() == [1, 4e6, 2000] and sums[:, 0].sum() == 3


def test_near_is_red_far_is_blue_and_unknown_is_black():
    near, far, *unknown = pictures.color_depth(np.float32([[2, 50, 0, np.nan]]), (2, 50))[0]
    assert near.argmax() == 0 and far.argmax() == 2 and not np.any(unknown)


def test_bilinear_on_nyu_gives_the_reference_score(data):
    dataset = open_dataset(data / "nyu/test")
    mean = metrics.mean_scores(metrics.score(bilinear(f, 4), f.truth) for f in dataset)
    assert (mean.rmse_mm, mean.mae_mm) == pytest.approx((54.9, 17.7), abs=0.05)
