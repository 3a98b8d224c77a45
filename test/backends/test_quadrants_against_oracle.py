"""The quadrant seed and sharp edges against their oracle, within the same tolerance."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import oracle, quadrant_oracle
from support.intermediates import intermediate
from support.model_strategies import models, quadrant_model, with_quadrant_seed
from support.targets import TARGETS, completer_on, scene, share_agreeing, with_dust

from sdsm_ros.backends.finish import Finish
from sdsm_ros.model import Amle, Gabor, Mask, Model, Prefilter, Quadrants
from sdsm_ros.pipeline import complete_frame
from sdsm_ros.returns import AUTO_GAP

pytestmark = pytest.mark.parametrize("target", TARGETS)

EDGES = ["smooth", "sharp"]
MODELS = {
    "plain": quadrant_model(),
    "masks first": quadrant_model(reversible=0, gabor=[Gabor(0.85), Gabor(1.3, 0.6)]),
    "short reach": quadrant_model(
        quadrants=Quadrants(reach=13, gate=0.005, contrast=1.3, colour=0.5, guidance=0.2),
        masks=[Mask(), Mask((1, 2, 3, 4, 5, 6, 7, 8, 9))],
        amle=Amle(radius=2, sweeps=3),
    ),
    "no prefilter": quadrant_model(prefilter=Prefilter(threshold=1.2), amle=Amle(sweeps=0)),
}


def check_stages(target, model, rgb, sparse, finish, least=0.999):
    """Each stage against the oracle run on the back end's own input to that stage."""
    backend = completer_on(target, model)._backend
    frame = backend.upload(rgb, sparse, None, None)
    leaves = {"guide": "guide", "seed": "seed", "fill": "seed", "amle": "depth"}
    got = {}

    def look(stage):
        if stage in leaves:
            got[stage] = intermediate(backend, frame, leaves[stage])

    complete_frame(backend, frame, model, replace(finish, confidence=True), after=look)
    got["output"] = backend.download(frame, confidence := np.empty_like(sparse))
    depth, asked = oracle.returns(sparse), (finish.sharp, finish.max_gap_px)
    found = quadrant_oracle.survey(depth, model.quadrants.reach, finish.drop_isolated)
    trust, guide = intermediate(backend, frame, "trust"), got["guide"]
    assert (trust[found.y, found.x][found.isolated] == np.float32(1e-6)).all()
    seed, certainty = quadrant_oracle.seed(depth, found, guide, model, *asked)
    amle = quadrant_oracle.sharp_amle if finish.sharp else oracle.amle
    dense, certainty = quadrant_oracle.output(
        got["amle"], certainty, depth, trust, found, model, *asked
    )
    assert share_agreeing(got["seed"], seed) >= least
    assert share_agreeing(got["amle"], amle(got["fill"], depth, trust, guide, model)) >= least
    assert share_agreeing(got["output"], dense) >= least
    assert share_agreeing(confidence, certainty) >= least
    return found


@pytest.mark.parametrize("sharp", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_stage_by_stage(target, name, sharp):
    rgb, sparse, _ = scene(71, 133)
    found = check_stages(target, MODELS[name], rgb, with_dust(sparse), Finish(AUTO_GAP, sharp))
    assert found.isolated.any()


@pytest.mark.parametrize("edges", EDGES)
@pytest.mark.parametrize(("max_gap_px", "drop_isolated"), [(0, True), (4, False), (AUTO_GAP, True)])
def test_end_to_end(target, edges, max_gap_px, drop_isolated):
    rgb, sparse, _ = scene(60, 97, seed=1)
    sparse, confidence = with_dust(sparse), np.empty_like(sparse)
    asked = {"edges": edges, "max_gap_px": max_gap_px, "drop_isolated": drop_isolated}
    completer = completer_on(target, MODELS["plain"])
    dense = completer.complete(rgb, sparse, confidence=confidence, **asked)
    expected = quadrant_oracle.complete(MODELS["plain"], rgb, sparse, **asked)
    assert share_agreeing(dense, expected[0]) >= 0.999
    assert share_agreeing(confidence, expected[1]) >= 0.999


@pytest.mark.parametrize("edges", EDGES)
@pytest.mark.parametrize(
    ("height", "width", "density"),
    [
        (1, 1, 1),
        (1, 70, 0.2),
        (70, 1, 0.2),
        (2, 3, 0.5),
        (16, 32, 0.1),
        (17, 64, 1),
        (64, 128, 0.002),
        (161, 321, 0.001),  # three threads, and sites beyond every return's reach
        (2, 66_001, 0.001),
    ],
)
def test_sizes_and_densities(target, edges, height, width, density):
    rgb, sparse, _ = scene(height, width, density=density)
    dense = completer_on(target, MODELS["plain"]).complete(rgb, sparse, edges=edges)
    expected, _ = quadrant_oracle.complete(MODELS["plain"], rgb, sparse, edges)
    assert share_agreeing(dense, expected) >= 0.999


@settings(max_examples=30)
@given(models(cap=5), st.integers(0, 99), st.integers(-1, 3), st.booleans())
def test_any_model_in_range(target, model, seed, max_gap_px, sharp):
    rgb, sparse, _ = scene(21, 37, seed, density=0.15)
    quadrants = replace(model.quadrants, reach=4 + seed % 30)
    model = replace(model, quadrants=quadrants, amle=replace(model.amle, step="steady"))
    model = with_quadrant_seed(model, seed)
    check_stages(target, model, rgb, sparse, Finish(max_gap_px, sharp), least=0.97)
    dense = completer_on(target, model).complete(rgb, sparse)
    assert sparse[sparse > 0].min() <= dense.min() <= dense.max() <= sparse.max()


@pytest.mark.parametrize("edges", EDGES)
def test_no_return_gives_nan_and_no_confidence(target, edges):
    rgb, sparse, _ = scene(20, 40)
    completer, confidence = completer_on(target, MODELS["plain"]), np.ones_like(sparse)
    completer.complete(rgb, sparse, edges=edges)
    dense = completer.complete(rgb, 0 * sparse, edges=edges, confidence=confidence)
    assert np.isnan(dense).all()
    assert not confidence.any()


def test_the_window_seed_blanks_its_ramps(target):
    rgb, sparse, _ = scene(71, 133)
    completer = completer_on(target, Model())
    smooth, sharp = (completer.complete(rgb, sparse, edges=edges) for edges in EDGES)
    expected = quadrant_oracle.without_ramps(smooth, oracle.returns(sparse), Model())
    assert share_agreeing(sharp, expected) >= 0.999
    assert 0.02 < np.isnan(sharp[20:]).mean() < 0.6
