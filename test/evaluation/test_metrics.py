from collections import Counter
from dataclasses import astuple, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import interpolate, stats

from sdsm_ros.evaluation import metrics, sparsification
from sdsm_ros.evaluation.baselines import bilinear, delaunay
from sdsm_ros.evaluation.results import Evaluation, Method, Result
from sdsm_ros.evaluation.spread import difference
from sdsm_ros.io.datasets import DataOptions, open_dataset
from sdsm_ros.io.reports import pictures


def test_scores_cover_the_pixels_that_have_both_values():
    truth = np.array([[2.0, 4.0, 0.0, 5.0, np.nan]])
    dense = np.array([[1.0, 4.0, 9.0, np.nan, 9.0]])
    expected = (1000 / 2**0.5, 500, 500 / 2**0.5, 250, 2 / 3, 0.5, 1 / 3, 0.5)
    assert astuple(metrics.score(dense, truth)) == pytest.approx(expected)
    assert metrics.score(dense, np.zeros_like(truth)) is None


@pytest.mark.parametrize(
    ("on_labels", "on_hidden", "is_told"),
    [(80, 85, True), (80, 115, False), (80, 100, False), (97, 80, False)],
)
def test_labels_rank_only_what_is_large_and_holds_on_hidden_returns(on_labels, on_hidden, is_told):
    def evaluation(ours, **more):
        results = [
            Result(Method(name, None), [replace(metrics.NO_DEPTH, mae_mm=mm)] * 3)
            for name, mm in (("ours", ours), ("theirs", 100))
        ]
        labelled = open_dataset("street:3", DataOptions(ground_truth=False))
        return Evaluation(labelled, results, Counter(), [], **more)

    found = evaluation(on_labels, on_hidden=evaluation(on_hidden))
    assert found.compared(1, "mae_mm").is_clear == is_told
    assert ("cannot tell them apart" in found.verdicts()[0]) != is_told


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


@given(st.integers(0, 999), st.floats(0.01, 0.5))
def test_delaunay_is_scipys_interpolation_of_inverse_depth(seed, density):
    random = np.random.default_rng(seed)
    sparse = np.float32(random.uniform(1, 80, (20, 30)) * (random.random((20, 30)) < density))
    sparse[3, 4], sparse[15, 4], sparse[9, 25] = 5, 6, 7
    rows, cols = np.nonzero(sparse)
    linear = interpolate.LinearNDInterpolator(np.c_[cols, rows], 1 / sparse[rows, cols])
    expected, found = 1 / linear(*np.indices(sparse.shape)[::-1]), delaunay(sparse)
    inside = np.isfinite(expected)
    assert found[inside] == pytest.approx(expected[inside], rel=1e-5)
    assert np.isin(found[~inside], sparse[rows, cols]).all()


def test_delaunay_of_one_line_is_the_nearest_return_and_of_none_is_nan():
    sparse = np.zeros((3, 5), np.float32)
    assert np.isnan(delaunay(sparse)).all()
    sparse[1, ::2] = 1, 2, 3
    assert (delaunay(sparse)[:, ::2] == [1, 2, 3]).all()


@given(st.integers(0, 999), st.integers(2, 20), st.floats(-3, 3))
def test_a_difference_is_clear_as_a_paired_t_test_finds(seed, frames, shift):
    random = np.random.default_rng(seed)
    theirs = random.uniform(50, 150, frames)
    ours = theirs + random.normal(shift, 2, frames)
    assert difference(ours, theirs).is_clear == (stats.ttest_rel(ours, theirs).pvalue < 0.05)
    assert not difference(ours[:1], theirs[:1]).is_clear


def test_a_recording_at_a_higher_rate_is_no_more_evidence():
    ours, theirs = np.random.default_rng(0).uniform(50, 150, (2, 20))
    repeated = difference(ours.repeat(50), theirs.repeat(50))
    assert repeated.margin == pytest.approx(difference(ours, theirs).margin)


def test_a_confidence_that_knows_the_errors_has_no_area_and_a_flat_one_gains_nothing():
    error = np.linspace(0, 1, 10_000).reshape(100, 100)
    truth = np.full_like(error, 10)
    curves = sparsification.curves(truth + error, truth, {"knows": -error, "flat": 0 * error})
    assert curves["knows"][:, 1] == pytest.approx(500 * sparsification.KEPT_SHARES, rel=0.01)
    assert curves["flat"][:, 1] == pytest.approx(500, rel=0.1)
    assert not sparsification.area(curves["knows"], curves["best"]).any()
    assert sparsification.area(curves["flat"], curves["best"]) == pytest.approx(
        (0.475, 0.475, 0.67), abs=0.03
    )


def test_near_is_red_far_is_blue_and_unknown_is_black():
    near, far, *unknown = pictures.color_depth(np.float32([[2, 50, 0, np.nan]]), (2, 50))[0]
    assert near.argmax() == 0 and far.argmax() == 2 and not np.any(unknown)


def test_bilinear_on_nyu_gives_the_reference_score(data):
    dataset = open_dataset(data / "nyu/test")
    mean = metrics.mean_scores(metrics.score(bilinear(f, 4), f.truth) for f in dataset)
    assert (mean.rmse_mm, mean.mae_mm) == pytest.approx((54.9, 17.7), abs=0.05)


@pytest.mark.parametrize(
    ("folder", "expected"), [("nuscenes_beams", (4991, 2055)), ("sustech_random", (3368, 1177))]
)
def test_delaunay_gives_the_reference_scores(data, folder, expected):
    frames = open_dataset(data / "rigs/hidden" / folder)
    mean = metrics.mean_scores(metrics.score(delaunay(f.sparse), f.truth) for f in frames)
    assert (mean.rmse_mm, mean.mae_mm) == pytest.approx(expected, abs=0.5)
