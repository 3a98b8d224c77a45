import functools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.targets import TARGETS, completer_on, scene

from sdsm_ros import load_model
from sdsm_ros.inputs import check_frame
from sdsm_ros.io.datasets.layers.thinning import Thinned
from sdsm_ros.io.datasets.serving import with_memory
from sdsm_ros.io.datasets.sources.street import Street
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.memory import SweepMemory
from sdsm_ros.sensors.rigid import rigid

MODELS = {16: "lidar16_memory", 32: "lidar32_memory", 64: "kitti_memory"}


def street(beams, **options):
    return Thinned(Street(**options), beams) if beams < 64 else Street(**options)


@functools.cache
def drive():
    return list(street(16, frames=4, scale=0.5))


def recall_last(frames, sweeps=3):
    memory = SweepMemory()
    return [memory.recall(f.sparse, f.camera, f.pose, f.stamp_ns, sweeps) for f in frames][-1]


def test_earlier_returns_land_on_the_true_surface_and_never_on_a_current_one():
    frame, recall = drive()[-1], recall_last(drive())
    earlier = recall.earlier
    assert recall.problem is None
    assert set(earlier.age) == {1, 2, 3}
    assert len(earlier.pixel) > 0.5 * np.count_nonzero(frame.sparse)
    assert not frame.sparse.flat[earlier.pixel].any()
    truth = Street(scale=0.5).depth(3).flat[earlier.pixel]
    assert np.mean(abs(earlier.depth / truth - 1) < 0.05) > 0.93
    assert set(recall_last(drive(), sweeps=1).earlier.age) == {1}


def test_no_history_and_no_sweeps_are_the_plain_pipeline():
    for recall in recall_last(drive()[:1]), recall_last(drive(), sweeps=0):
        assert (recall.earlier, recall.problem) == (None, None)
    f, earlier = drive()[-1], recall_last(drive()).earlier
    plain = completer_on("cpu", load_model("lidar16")).complete(f.rgb, f.sparse, earlier=earlier)
    unused = completer_on("cpu", load_model("lidar16_memory")).complete(f.rgb, f.sparse)
    np.testing.assert_array_equal(plain, unused)


PITCH = np.radians(0.5)
PITCHED = [[1, 0, 0], [0, np.cos(PITCH), -np.sin(PITCH)], [0, np.sin(PITCH), np.cos(PITCH)]]


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (lambda f: {"pose": None}, "no pose"),
        (lambda f: {"pose": f.pose * np.nan}, "no pose"),
        (lambda f: {"pose": f.pose * 0}, "no pose"),
        (lambda f: {"camera": None}, "calibration"),
        (lambda f: {"stamp_ns": f.stamp_ns + 10**9}, "more than 0.6 s old"),
        (lambda f: {"pose": f.pose @ rigid(np.eye(3), [0, 0.3, 0])}, "contradicts"),
        (lambda f: {"pose": f.pose @ rigid(np.eye(3), [0, 0, 500])}, "contradicts"),
        (lambda f: {"pose": f.pose @ rigid(PITCHED, [0, 0, 0])}, "contradicts"),
    ],
)
def test_a_bad_pose_falls_back_and_says_why(change, problem):
    *before, last = drive()
    recall = recall_last([*before, replace(last, **change(last))])
    assert recall.earlier is None
    assert problem in recall.problem


def test_one_wrong_pose_costs_only_its_own_sweep():
    frames = list(drive())
    frames[1] = replace(frames[1], pose=frames[1].pose @ rigid(np.eye(3), [0, 0.3, 0]))
    assert set(recall_last(frames).earlier.age) == {1, 3}


def test_time_jumping_back_forgets_the_past():
    assert set(recall_last([*drive(), *drive()[:2]]).earlier.age) == {1}


@settings(max_examples=25)
@given(st.integers(1, 50), st.integers(1, 70), st.floats(1, 3000), st.floats(-0.2, 0.2))
def test_any_frame_gives_returns_that_the_pipeline_accepts(height, width, focal, shift):
    camera = Camera.pinhole(focal, focal, width / 2, height / 2, width, height)
    rgb, sparse, truth = scene(height, width, density=0.3)
    memory = SweepMemory()
    memory.recall(truth, camera, np.eye(4), 1, 1)
    earlier = memory.recall(sparse, camera, rigid(np.eye(3), [0, 0, shift]), 2, 1).earlier
    checked = check_frame(rgb, sparse, earlier)
    assert checked is None or not sparse.flat[checked.pixel].any()


def test_no_input_pixel_is_scored_and_offline_equals_live():
    frame = with_memory(street(16, frames=4, scale=0.5), 3)[3]
    np.testing.assert_array_equal(frame.earlier.depth, recall_last(drive()).earlier.depth)
    assert not frame.truth[frame.sparse > 0].any()
    assert not frame.truth.flat[frame.earlier.pixel].any()
    assert np.count_nonzero(frame.truth) > 0.8 * np.count_nonzero(drive()[3].truth)


@pytest.mark.parametrize("target", TARGETS)
def test_memory_lowers_the_error_at_16_beams(target):
    f, completer = with_memory(street(16), 5)[8], completer_on(target, load_model(MODELS[16]))
    plain, remembering = (
        abs(completer.complete(f.rgb, f.sparse, earlier=earlier) - f.truth)[f.truth > 0].mean()
        for earlier in (None, f.earlier)
    )
    assert remembering < plain


@pytest.mark.parametrize("beams", MODELS)
def test_a_crossing_car_leaves_no_ghost(beams):
    model, cars = load_model(MODELS[beams]), Street(crossing_car=True)
    frames = with_memory(street(beams, crossing_car=True), model.memory.sweeps)
    masks, errors = [cars.car_mask(index) for index in range(20)], []
    for index in range(6, 20):
        f, car = frames[index], masks[index]
        trail = np.any(masks[index - model.memory.sweeps : index], axis=0) & ~car
        complete = completer_on("cpu", model).complete
        both = [complete(f.rgb, f.sparse, earlier=e) - f.truth for e in (None, f.earlier)]
        regions = [region & (f.truth > 0) for region in (car, trail, True)]
        errors.append([[abs(error[region]).mean() for error in both] for region in regions])
    plain, remembering = 1000 * np.mean(errors, axis=0).T
    print(f"\n{beams} beams, MAE on the car, trail and all: {plain} without, {remembering} with")
    assert (remembering[:2] <= plain[:2] + 1).all()  # the back ends' own tolerance, in mm
