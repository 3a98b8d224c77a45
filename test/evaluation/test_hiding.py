import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.sample_data import small_street
from support.training_frames import Scenes

from sdsm_ros.io.datasets import DataOptions, open_dataset
from sdsm_ros.io.datasets.dataset import Selection, WithoutTruth
from sdsm_ros.io.datasets.frame import Reading
from sdsm_ros.io.datasets.layers.hiding import Hidden, Hide, whole_sweep, with_hidden_returns
from sdsm_ros.io.datasets.layers.scan_lines import alternate_lines
from sdsm_ros.io.datasets.layers.thinning import Thinned
from sdsm_ros.io.datasets.sources.street import Street


class OneMap(Scenes):
    def __init__(self, sparse):
        super().__init__("a")
        self._sparse = np.ascontiguousarray(sparse, np.float32)

    def sweep(self, index):
        return Reading(self._sparse)


@given(st.integers(0, 999), st.integers(5, 40), st.integers(2, 7), st.booleans())
def test_uneven_curved_lines_alternate_with_no_calibration(seed, spacing, step, on_its_side):
    random = np.random.default_rng(seed)
    spacing = max(spacing, 4 * step) if on_its_side else spacing
    heights = np.cumsum(random.uniform(1, 1.6, 9) * spacing)
    line, cols = np.mgrid[:9, :300:step].reshape(2, -1)
    rows = np.rint(heights[line] + 2e-4 * (cols - 150) ** 2).astype(int)
    sparse = np.zeros((rows.max() + 1, 300))
    sparse[rows, cols] = (30 - 2 * line) * (random.random(len(line)) > 0.05)
    turn = np.transpose if on_its_side else np.asarray
    kept = turn(Hidden(OneMap(turn(sparse)), Hide.beams).sweep(0).sparse)[rows, cols] > 0
    agreeing = np.mean((kept == line % 2)[sparse[rows, cols] > 0])
    assert max(agreeing, 1 - agreeing) > 0.95


def test_a_clouds_beams_are_told_apart_across_depth_edges():
    street = Thinned(Street(1, scale=0.5), 32)
    kept, every_second = Hidden(street, Hide.beams)[0].sparse, Thinned(street, 16)[0].sparse
    agreeing = np.mean(((kept > 0) == (every_second > 0))[street[0].sparse > 0])
    assert max(agreeing, 1 - agreeing) > 0.9


@pytest.mark.parametrize("how", Hide)
def test_the_truth_is_about_half_of_the_returns_and_never_an_input(how):
    street = small_street()
    whole, frame = street[1], Hidden(street, how)[1]
    assert not (frame.sparse * frame.truth).any()
    for part in (frame.sparse, frame.truth):
        assert (part == whole.sparse)[part > 0].all()
        assert 0.4 < np.count_nonzero(part) / np.count_nonzero(whole.sparse) < 0.6
    spanned = Hidden(Selection(street, [1]), how)
    assert np.array_equal(spanned[0].sparse, frame.sparse)
    assert np.array_equal(whole_sweep(spanned, 0).sparse, whole.sparse)


def test_a_return_that_the_camera_cannot_see_is_no_truth():
    sparse = np.zeros((60, 60))
    sparse[::3, ::3], sparse[10:50:9, 10:50:9] = 5, 40
    truth = Hidden(OneMap(sparse), Hide.random).truth(0)
    assert set(np.unique(truth)) == {0, 5}


def test_scattered_or_few_returns_have_no_lines():
    places = np.random.default_rng(0).integers(300, size=(2000, 2)).astype(float)
    assert alternate_lines(places, np.ones(2000)) is None
    assert Hidden(OneMap(np.zeros((9, 9))), Hide.beams).truth(0) is None
    assert Hidden(OneMap(np.zeros((9, 9))), Hide.random).truth(0) is None


def test_only_a_thinned_scan_without_truth_is_scored_on_its_removed_beams_unasked():
    plain = WithoutTruth(small_street())
    assert with_hidden_returns(plain, None) is plain and whole_sweep(plain, 0) is None
    frame = with_hidden_returns(Thinned(plain, 16), None)[0]
    assert np.count_nonzero(frame.truth) > 2 * np.count_nonzero(frame.sparse)


@pytest.mark.parametrize("rig", ["vlp16", "ouster64", "lyft", "nuscenes", "sustech"])
def test_real_lidars_lose_half_of_their_returns(data, rig):
    scans = open_dataset(data / "rigs/score" / rig, DataOptions(span=":1"))
    kept = Hidden(scans, Hide.beams).sweep(0).sparse
    assert 0.4 < np.count_nonzero(kept) / np.count_nonzero(scans.sweep(0).sparse) < 0.6
