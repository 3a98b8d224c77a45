"""Training on a recording that has no ground truth."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

from sdsm_ros import Completer, load_model
from sdsm_ros.evaluation.metrics import score
from sdsm_ros.io.datasets import DataOptions
from sdsm_ros.io.datasets.opening import with_options
from sdsm_ros.io.datasets.sources.street import Hall
from sdsm_ros.model.parameters import Scene
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.training import trainer
from sdsm_ros.training.constraints import Constraints
from sdsm_ros.training.fitness import Machine
from sdsm_ros.training.published import PublishedFrames, measured_tolerances, publish, replayed
from sdsm_ros.training.space import SearchSpace
from sdsm_ros.training.summary import remarks

OPEN = load_model("open")
TIMID = replace(OPEN, quadrants=replace(OPEN.quadrants, surface=0.01, noise=0.0))


def noisy_hall(frames):
    hall = Hall(frames)
    hall.noise_m, hall.camera = 0.05, Camera.pinhole(230, 230, 127.5, 71.5, 256, 144)
    return hall


def labelled(hall):
    return with_options(hall, DataOptions(ground_truth=False))


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    constraints = Constraints.parse(only=["quadrants.surface", "quadrants.noise"])
    recipe = trainer.Recipe(TIMID, constraints, frames=1, particles=6, generations=3, held_out=4)
    checkpoint = tmp_path_factory.mktemp("search") / "checkpoint"
    return trainer.train([labelled(noisy_hall(7))], recipe, Machine("cpu", 1), checkpoint)


def test_a_claimed_gain_holds_on_the_exact_depth_of_later_frames(training):
    assert training.beats_start and "hidden returns by" in remarks(training)[-1]
    hall = noisy_hall(30)
    models = [TIMID, training.model]
    frame, made = publish(Completer(OPEN, "cpu"), models, hall, 29, hall[29])
    start, result = (score(each.depth, frame.truth) for each in made)
    assert result.right > start.right + 0.03 and result.wrong < start.wrong + 0.005


@pytest.mark.parametrize("noise_m", [0.01, 0.03, 0.08])
def test_the_range_noise_is_measured(noise_m):
    hall = noisy_hall(2)
    hall.noise_m = noise_m
    found = measured_tolerances([hall[0], hall[1]], Scene(range_noise=0.001))
    assert found["scene.range_noise"] == pytest.approx(noise_m, rel=0.2, abs=0.003)


@pytest.mark.parametrize(("exposure", "least"), [(1, 8), (0.2, 3), (0, 3)])
def test_a_dim_camera_is_not_taken_for_the_dark(exposure, least):
    frame = noisy_hall(1)[0]
    dimmed = replace(frame, rgb=(frame.rgb * exposure).astype(np.uint8))
    assert measured_tolerances([dimmed], Scene())["scene.least_contrast"] == least


def test_the_model_gets_the_noise_of_its_rig(training):
    assert training.model.scene.range_noise == pytest.approx(0.05, abs=0.011)


def test_a_gain_on_labels_that_hidden_returns_deny_writes_the_start(training):
    found = training.measured
    riskier = replace(found.scores["result"], wrong=found.scores["start"].wrong + 0.02)
    for measured, why in (
        (replace(found, change=replace(found.change, margin=1.0)), "within the spread"),
        (replace(found, scores=found.scores | {"result": riskier}), "more wrong pixels"),
        (None, "no return could be hidden"),
    ):
        denied = replace(training, measured=measured)
        assert not denied.beats_start and denied.model == TIMID and why in remarks(denied)[-1]


def test_labels_need_not_be_clear_of_their_spread_but_must_be_no_worse(training):
    for change, is_claimed in (-0.01, True), (0.01, False):
        blurred = replace(training.held_out.change, change=change, margin=1.0)
        held_out = replace(training.held_out, change=blurred)
        assert replace(training, held_out=held_out).beats_start == is_claimed


def test_a_particle_is_scored_on_what_the_node_publishes_and_on_no_return_that_it_had():
    source, completer = labelled(noisy_hall(8)), Completer(OPEN, "cpu")
    model = replace(TIMID, scene=Scene(colour_change=9.0))
    frame, [made] = publish(completer, [model], source, 4, source[4])
    assert made.sweeps == 5 and not frame.truth[made.sparse > 0].any()
    on_labels, (hidden, returns) = replayed(completer, [model], [source], [(0, 4)])
    assert np.array_equal(hidden.truth[hidden.truth > 0], source[4].sparse[hidden.truth > 0])
    assert hidden.truth.any() and not hidden.truth.take(returns[model.scene][0]).any()
    frames = PublishedFrames(pickle.loads(pickle.dumps([on_labels])), model, "cpu", 1)
    expected = score(made.depth, frame.truth)
    assert frames.errors(model)[0, 2:] == pytest.approx([expected.right, expected.wrong], abs=0.002)


@pytest.mark.parametrize("scene", [Scene(), Scene(0.033, 11.0, 20.0)])
def test_every_particle_has_a_scene_that_was_held(scene):
    space = SearchSpace(replace(OPEN, scene=scene), OPEN.sensor, Constraints.parse(only=["scene"]))
    points = np.random.default_rng(0).uniform(-0.2, 1.2, (300, 3)).clip(0, 1)
    held = {model.scene for model in space.scenes()}
    assert {space.model(point).scene for point in points} == held >= {scene} and len(held) <= 12
