"""Every back end against the float64 oracle, within 1 mm + 0.01 % at 99.9 % of the pixels."""

import functools
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import oracle, quadrant_oracle
from support.intermediates import intermediate
from support.model_strategies import models
from support.targets import TARGETS, completer_on, scene, share_agreeing

from sdsm_ros import load_model
from sdsm_ros.backends.stage_options import StageOptions
from sdsm_ros.model import Amle, Gabor, Mask, Model, Prefilter, Seed
from sdsm_ros.model.seeds import ON_IMAGE

pytestmark = pytest.mark.parametrize("target", TARGETS)

RNG = np.random.default_rng(0)
MASKS = [Mask(tuple(RNG.uniform(0.02, 1, 9))) for _ in range(8)]
GABORS = [Gabor(sigma, omega) for sigma, omega in [(0.3, 0), (1, 1.5), (2.2, 0.7), (6, 1.5)] * 2]
PAPER = Model(
    reversible=0,
    gabor=[Gabor(0.85)],
    masks=MASKS[:2],
    prefilter=Prefilter(hard=True),
    seed=Seed(reach_x=0, reach_y=0),
    amle=Amle(radius=2, sweeps=4, kc_kx=1, aspect=1, relax=1, step="paper"),
)
MODELS = {
    "gabor first": Model(),
    "masks first": Model(reversible=0, gabor=[Gabor(0.85)]),
    "full banks": Model(gabor=GABORS, masks=MASKS),
    "full banks, masks first": Model(reversible=0.49, gabor=GABORS, masks=MASKS),
    "paper": PAPER,
    "slope": Model(seed=Seed(follow_slope=0.9)),
    "wide windows": Model(
        prefilter=Prefilter(reach_x=40, reach_y=25, sx=12, sy=9),
        seed=Seed(reach_x=35, reach_y=20, wx=8, wy=8, follow_slope=1),
    ),
    "no prefilter, no sweeps": Model(prefilter=Prefilter(threshold=1.2), amle=Amle(sweeps=0)),
    "most sweeps": Model(amle=Amle(sweeps=64)),
    "largest radius": Model(amle=Amle(radius=9, sweeps=4)),
}


def check_stages(target, model, rgb, sparse, max_gap_px=0, least=0.999):
    """Each stage against the oracle run on the back end's own input to that stage."""
    backend = completer_on(target, model)._backend
    frame = backend.upload(rgb, sparse)
    leaves = {"guide": "guide", "prefilter": "trust", "seed": "seed", "fill": "seed"}
    leaves["amle"] = "depth"
    got = {}
    backend.upload_image(frame)
    for stage in *model.kind.on_returns, *ON_IMAGE:
        backend.run_stages(frame, model, StageOptions(max_gap_px), (stage,))
        if stage in leaves:
            got[stage] = intermediate(backend, frame, leaves[stage])
    got["output"] = backend.download(frame)
    depth, guide, trust = oracle.returns(sparse), got["guide"], got["prefilter"]
    used = oracle.rows_near_returns(depth, model.amle_margin + model.amle.radius)
    expected = oracle.bank(oracle.lab(rgb), model.guide_bank)
    np.testing.assert_allclose(guide[used], expected[used], atol=1e-3)
    guide = np.where(used[:, None, None], guide, expected)
    expected = oracle.prefilter(depth, model.prefilter)
    # A narrow margin and a steep gain magnify the rounding of inverse depth.
    rounding = 1e-3 + 6e-8 * model.prefilter.gain / model.prefilter.t0
    assert np.isclose(trust, expected, rtol=rounding, atol=0)[depth > 0].mean() >= least
    for stage, expected in {
        "seed": oracle.seed(depth, trust, guide, model),
        "fill": oracle.fill(got["seed"]),
        "amle": oracle.amle(got["fill"], depth, trust, guide, model),
        "output": oracle.output(got["amle"], depth, model.depth_bank, max_gap_px),
    }.items():
        assert share_agreeing(got[stage], expected) >= least, stage


@pytest.mark.parametrize("name", MODELS)
def test_stage_by_stage(target, name):
    rgb, sparse, _ = scene(71, 133)
    check_stages(target, MODELS[name], rgb, sparse, max_gap_px=5)


@pytest.mark.parametrize("name", [name for name in MODELS if name != "paper"])
def test_end_to_end(target, name):
    rgb, sparse, _ = scene(50, 97, seed=1)
    dense = completer_on(target, MODELS[name]).complete(rgb, sparse)
    assert share_agreeing(dense, oracle.complete(MODELS[name], rgb, sparse)) >= 0.999


@pytest.mark.parametrize(
    ("height", "width", "density"),
    [
        (1, 1, 1),
        (1, 70, 0.2),
        (70, 1, 0.2),
        (2, 3, 0.5),
        (16, 32, 0.1),
        (33, 65, 1),
        (64, 128, 0.002),
        (161, 321, 0.001),  # three threads, and a tiled pyramid with deep holes
        (2, 66_001, 0.001),  # two tiled rounds of the pyramid
    ],
)
def test_sizes_and_densities(target, height, width, density):
    rgb, sparse, _ = scene(height, width, density=density)
    model = Model(seed=Seed(follow_slope=1), amle=Amle(sweeps=3))
    dense = completer_on(target, model).complete(rgb, sparse)
    np.testing.assert_allclose(dense, oracle.complete(model, rgb, sparse), rtol=1e-4, atol=1e-3)


@settings(max_examples=60)
@given(models(cap=5), st.integers(0, 99), st.integers(0, 6))
def test_any_model_in_range(target, model, seed, max_gap_px):
    rgb, sparse, _ = scene(21, 37, seed, density=0.15)
    steady = replace(model, amle=replace(model.amle, step="steady"))
    check_stages(target, steady, rgb, sparse, max_gap_px, least=0.99)
    dense = completer_on(target, model).complete(rgb, sparse)
    assert sparse[sparse > 0].min() <= dense.min() <= dense.max() <= sparse.max()


@pytest.mark.parametrize("near", [-2, 4])
def test_extreme_weights_do_not_underflow(target, near):
    rgb = np.zeros((9, 140, 3), np.uint8)
    rgb[:, :3] = (0, 0, 255)
    sparse = np.zeros((9, 140), np.float32)
    sparse[0, :2] = 0.01, 1000
    seed = Seed(reach_x=128, reach_y=128, wx=0.2, wy=0.2, falloff=12, near=near, k=100)
    check_stages(target, Model(seed=seed), rgb, sparse)


@functools.cache
def kitti_frame(data):
    def read(kind):
        return cv2.imread(str(min((data / "kitti/val_selection_cropped" / kind).iterdir())), -1)

    depths = (read(kind).astype(np.float32) / 256 for kind in ("velodyne_raw", "groundtruth_depth"))
    return read("image")[..., ::-1], *depths


@functools.cache
def kitti_expected(data, model):
    return oracle.complete(model, *kitti_frame(data)[:2])


@pytest.mark.parametrize("name", ["kitti", "masks first"])
def test_a_real_frame(target, data, name):
    model = MODELS.get(name) or load_model(name)
    rgb, sparse, _ = kitti_frame(data)
    dense = completer_on(target, model).complete(rgb, sparse)
    assert share_agreeing(dense, kitti_expected(data, model)) >= 0.999
    check_stages(target, model, rgb[130:260, 300:700], sparse[130:260, 300:700])


@pytest.mark.parametrize("reversible", [0, 1])
def test_the_papers_step_scores_the_same_on_a_real_frame(target, data, reversible):
    model = replace(PAPER, reversible=reversible)
    rgb, sparse, truth = (image[110:, 300:900] for image in kitti_frame(data))

    def scores(dense):
        error = (dense - truth)[truth > 0]
        return np.sqrt(np.mean(error**2)), np.mean(abs(error))

    dense = completer_on(target, model).complete(rgb, sparse)
    assert scores(dense) == pytest.approx(scores(oracle.complete(model, rgb, sparse)), rel=0.002)


def test_the_window_seed_blanks_its_ramps(target):
    rgb, sparse, _ = scene(71, 133)
    completer = completer_on(target, Model())
    smooth, sharp = (completer.complete(rgb, sparse, edges=edges) for edges in ("smooth", "sharp"))
    expected = quadrant_oracle.without_ramps(smooth, oracle.returns(sparse), Model())
    assert share_agreeing(sharp, expected) >= 0.999
    assert 0.02 < np.isnan(sharp[20:]).mean() < 0.6
