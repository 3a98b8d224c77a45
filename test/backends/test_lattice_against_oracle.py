"""The quadrant seed on a lattice against its oracle, within 1 mm + 0.01 %."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import lattice_oracle
from support.model_strategies import models, quadrant_model, with_quadrant_seed
from support.targets import TARGETS, completer_on, scene, share_agreeing, with_dust

from sdsm_ros.model import Amle, Gabor, Mask, Prefilter, Quadrants
from sdsm_ros.returns import AUTO_GAP

pytestmark = pytest.mark.parametrize("target", TARGETS)
each_edge = pytest.mark.parametrize("edges", ["smooth", "sharp"])


def check(target, model, rgb, sparse, least=0.999, **asked):
    completer, confidence = completer_on(target, model), np.empty_like(sparse)
    dense = completer.complete(rgb, sparse, confidence=confidence, **asked)
    *expected, step = lattice_oracle.complete(model, rgb, sparse, **asked)
    assert completer.step == step
    assert share_agreeing(dense, expected[0]) >= least
    assert share_agreeing(confidence, expected[1]) >= least
    return dense, step


@each_edge
@pytest.mark.parametrize(
    ("share", "step"), [(0, 2), (0.1, 2), (1, 3), (1.5, 4), (2, 6), (3, 8), (9, 12)]
)
def test_each_step(target, edges, share, step):
    rgb, sparse, _ = scene(83, 141, density=0.04)
    model = quadrant_model(share, gabor=[Gabor(3)])
    assert check(target, model, rgb, with_dust(sparse), edges=edges, max_gap_px=AUTO_GAP)[1] == step


@each_edge
@pytest.mark.parametrize(
    ("sections", "asked"),
    [
        ({"reversible": 0, "gabor": [Gabor(2), Gabor(4, 0.6)]}, {}),
        ({"masks": [Mask(), Mask(tuple(range(1, 10)))], "amle": Amle(2, 3)}, {"max_gap_px": 4}),
        ({"prefilter": Prefilter(threshold=1.2), "amle": Amle(sweeps=0)}, {"drop_isolated": False}),
        ({"quadrants": Quadrants(13, 0.005, 1.3, 0.5, 0.2)}, {"max_gap_px": AUTO_GAP}),
    ],
)
def test_other_structures_and_masks(target, edges, sections, asked):
    rgb, sparse, _ = scene(60, 97, seed=1)
    check(target, quadrant_model(1.3, **sections), rgb, with_dust(sparse), edges=edges, **asked)


@each_edge
@pytest.mark.parametrize(
    ("height", "width", "density"),
    [
        (1, 1, 1),
        (1, 70, 0.2),
        (70, 1, 0.2),
        (2, 3, 0.5),
        (17, 64, 1),  # the spacing bounds the prefilter's window
        (161, 321, 0.001),  # three threads, and sites beyond every return's reach
        (2, 66_001, 0.001),
        (3, 1100, 0.01),  # more words in a row than a warp has lanes
    ],
)
def test_sizes_and_densities(target, edges, height, width, density):
    check(target, quadrant_model(0.3), *scene(height, width, density=density)[:2], edges=edges)


@settings(max_examples=25)
@given(models(cap=5), st.integers(0, 99), st.integers(-1, 3), st.booleans(), st.floats(0.1, 6))
def test_any_model_in_range(target, model, seed, max_gap_px, sharp, share):
    rgb, sparse, _ = scene(29, 43, seed, density=0.15)
    quadrants = replace(model.quadrants, reach=4 + seed % 50)
    model = replace(model, quadrants=quadrants, amle=replace(model.amle, step="steady"))
    asked = {"edges": "sharp" if sharp else "smooth", "max_gap_px": max_gap_px}
    dense, _ = check(target, with_quadrant_seed(model, seed, share), rgb, sparse, 0.97, **asked)
    assert sparse[sparse > 0].min() <= np.nanmin(dense) <= np.nanmax(dense) <= sparse.max()


@each_edge
def test_no_return_gives_nan_and_one_gives_its_depth(target, edges):
    rgb, sparse, _ = scene(20, 40)
    completer, confidence = completer_on(target, quadrant_model(1)), np.ones_like(sparse)
    completer.complete(rgb, sparse, edges=edges)
    sparse[:] = 0
    assert np.isnan(completer.complete(rgb, sparse, edges=edges, confidence=confidence)).all()
    assert not confidence.any()
    sparse[7, 9] = 5
    np.testing.assert_allclose(completer.complete(rgb, sparse, edges=edges), 5, rtol=1e-6)
