"""The exported graph in onnxruntime, against the CPU back end."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import lattice_oracle
from support.model_strategies import models, quadrant_model, with_quadrant_seed
from support.targets import completer_on, scene, share_agreeing

from sdsm_ros import SdsmError, load_model
from sdsm_ros.backends.onnx.export import to_onnx
from sdsm_ros.evaluation.metrics import score
from sdsm_ros.io.datasets import open_dataset
from sdsm_ros.model import Amle, Gabor, Mask, Model, Prefilter, Quadrants, Seed, for_focal_length

BANKS = {
    "gabor": [Gabor(0.3, 0), Gabor(1, 1.5), Gabor(3, 0.7)],
    "masks": [Mask(tuple(range(1, 10))), Mask((9, 1, 1, 5, 2, 1, 1, 1, 3))],
}
MODELS = {
    "defaults": Model(),
    "several filters": Model(**BANKS),
    "slope": Model(seed=Seed(follow_slope=0.9), amle=Amle(radius=3, sweeps=5)),
    "no seed": Model(prefilter=Prefilter(hard=True), seed=Seed(reach_x=0, reach_y=0)),
    "no prefilter or sweeps": Model(prefilter=Prefilter(threshold=1.2), amle=Amle(sweeps=0)),
    "paper's step": Model(amle=Amle(radius=2, sweeps=1, step="paper")),
}


def run_graph(exported, rgb, sparse):
    onnx.checker.check_model(exported, full_check=True)
    assert {node.domain for node in exported.graph.node} == {""}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(exported.SerializeToString(), options)
    (depth,) = session.run(["depth"], {"rgb": rgb, "sparse": sparse})
    assert depth.shape == sparse.shape and depth.dtype == np.float32
    return depth


def both(model, rgb, sparse):
    exported = to_onnx(model, *sparse.shape)
    return run_graph(exported, rgb, sparse), completer_on("cpu", model).complete(rgb, sparse)


def sdsm_export(*arguments):
    command = [sys.executable, "-c", "from sdsm_ros.cli.export import main; main()", *arguments]
    return subprocess.run(command, capture_output=True, encoding="utf-8")


@pytest.mark.parametrize("reversible", [0, 1])
@pytest.mark.parametrize("name", MODELS)
def test_it_matches_the_cpu_back_end_in_both_orders(name, reversible):
    rgb, sparse, _ = scene(61, 90)
    least = 0.97 if name == "paper's step" else 0.999  # Eq. 1 jumps where two slopes nearly tie
    assert share_agreeing(*both(replace(MODELS[name], reversible=reversible), rgb, sparse)) >= least


@settings(max_examples=12)
@given(models(cap=4), st.integers(1, 30), st.integers(1, 30))
def test_it_matches_for_any_model_and_size(model, height, width):
    rgb, sparse, _ = scene(height, width, density=0.2)
    steady = replace(model, amle=replace(model.amle, step="steady"))
    assert share_agreeing(*both(steady, rgb, sparse)) >= 0.99


@pytest.mark.parametrize(
    ("height", "width", "density", "sections"),
    [
        (71, 133, 0.07, {}),
        (60, 97, 0.07, {"quadrants": Quadrants(13, 0.005, 1.3, 0.5, 0.2), "reversible": 0}),
        (1, 1, 1, {}),
        (1, 70, 0.2, {}),
        (70, 1, 0.2, {"prefilter": Prefilter(threshold=1.2)}),
        (161, 321, 0.001, {}),
    ],
)
def test_the_quadrant_seed_matches_the_oracle(height, width, density, sections):
    rgb, sparse, _ = scene(height, width, density=density)
    random, model = np.random.default_rng(0), quadrant_model(**sections)
    dust = random.random(sparse.shape) < density / 10
    sparse[dust] = np.exp(random.uniform(-4, 1, dust.sum()))
    depth = run_graph(to_onnx(model, height, width), rgb, sparse)
    assert share_agreeing(depth, lattice_oracle.complete(model, rgb, sparse)[0]) >= 0.999


@settings(max_examples=6)
@given(models(cap=4), st.integers(1, 30), st.integers(1, 30), st.integers(4, 40))
def test_the_quadrant_seed_matches_for_any_model_and_size(model, height, width, reach):
    rgb, sparse, _ = scene(height, width, density=0.1)
    quadrants, amle = replace(model.quadrants, reach=reach), replace(model.amle, step="steady")
    model = with_quadrant_seed(replace(model, quadrants=quadrants, amle=amle))
    assert share_agreeing(*both(model, rgb, sparse)) >= 0.99


@pytest.mark.parametrize(
    "model",
    [MODELS["slope"], quadrant_model(), quadrant_model(1)],
    ids=["window", "quadrant", "lattice"],
)
def test_one_graph_serves_no_return_one_return_and_a_dense_input(model):
    rgb, _, truth = scene(9, 14)
    exported = to_onnx(model, 9, 14)
    sparse = np.zeros_like(truth)
    sparse[0, :6] = np.nan, np.inf, -np.inf, -3, 0.005, 1001
    assert np.isnan(run_graph(exported, rgb, sparse)).all()
    sparse[5, 5] = 7
    np.testing.assert_allclose(run_graph(exported, rgb, sparse), 7, rtol=1e-7)
    assert share_agreeing(*both(model, rgb, truth)) == 1


def test_one_graph_takes_the_step_that_suits_each_frame_unless_it_is_given_one():
    model, steps = quadrant_model(0.8, gabor=[Gabor(3)]), []
    exported = to_onnx(model, 71, 133)
    for density in 0.3, 0.02, 0.004:
        rgb, sparse, _ = scene(71, 133, density=density)
        completer = completer_on("cpu", model)
        expected = completer.complete(rgb, sparse)
        assert share_agreeing(run_graph(exported, rgb, sparse), expected) >= 0.999
        steps.append(completer.step)
    assert len(set(steps)) == 3
    finest = completer_on("cpu", quadrant_model(0.01, gabor=[Gabor(3)])).complete(rgb, sparse)
    assert share_agreeing(run_graph(to_onnx(model, 71, 133, step=2), rgb, sparse), finest) >= 0.999
    with pytest.raises(SdsmError, match="the step is 5, and this model takes 2, 3, 4, 6, 8, 12"):
        to_onnx(model, 71, 133, step=5)


@pytest.mark.parametrize("name", ["general", "open", "kitti", "kitti_paper"])
def test_shipped_models_score_the_same_on_a_real_frame(data, name):
    frame = open_dataset(data / "kitti/val_selection_cropped")[0]
    model = load_model(name)
    depth, expected = both(model, frame.rgb, frame.sparse)
    assert share_agreeing(depth, expected) >= (0.999 if model.amle.step == "steady" else 0.98)
    rmse_mm = score(expected, frame.truth).rmse_mm
    assert score(depth, frame.truth).rmse_mm == pytest.approx(rmse_mm, rel=0.002)


def test_the_command_writes_a_graph_that_also_loads_as_a_model(tmp_path):
    path = tmp_path / "new folder" / "kitti.onnx"
    done = sdsm_export("kitti", "-o", path, "--width", "50", "--height", "30", "--focal-px", "360")
    assert done.returncode == 0, done.stderr
    kitti = load_model("kitti")
    assert load_model(path) == for_focal_length(kitti, 360) != kitti
    assert load_model(path).training == kitti.training
    rgb, sparse, _ = scene(30, 50)
    expected = completer_on("cpu", kitti).complete(rgb, sparse, focal_px=360)
    assert share_agreeing(run_graph(onnx.load(path), rgb, sparse), expected) >= 0.999


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [("m.yaml", [], "must be named *.onnx"), ("m.onnx", ["--width", "999999"], "megapixels")],
)
def test_a_refusal_leaves_no_file(tmp_path, name, options, message):
    done = sdsm_export("kitti", "-o", tmp_path / name, *options)
    assert done.returncode == 1 and message in done.stderr and "Traceback" not in done.stderr
    assert not any(tmp_path.iterdir())
