"""The held scene makes the depth better, and never makes it less safe."""

import gc
import weakref
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.drives import CAMERA, PERIOD_NS, drive
from support.targets import CUDA_TARGETS, completer_on, emulated_cupy

from sdsm_ros import Completer, SdsmError, load_model
from sdsm_ros.products import OutputOptions, Producer
from sdsm_ros.products.cloud import rays_of
from sdsm_ros.scene.alignment import align, motion_of, twist_of
from sdsm_ros.scene.memory import grid_for
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.clouds import Cloud

GENERAL = load_model("general")


def served(steps, sweeps=10, target="cpu", camera=CAMERA, model=GENERAL, **options):
    produce = Producer(completer_on(target, model))
    options = OutputOptions(sweeps=sweeps, **options)
    return [
        produce(s.rgb, s.sweep, camera, options, sparse=True, stamp_ns=s.stamp_ns, pose=s.odometry)
        for s in steps
    ]


def scores(steps, made, first=6):
    """Shares of the pixels that are right, wrong, on the walker and too far, and in its trail."""
    off = np.array([m.depth / s.truth - 1 for s, m in zip(steps, made, strict=True)])[first:]
    walker = np.array([s.walker for s in steps])
    trail = (np.logical_or.accumulate(walker) & ~walker)[first:]
    hidden, ghost = (off > 0.1)[walker[first:]], (off < -0.1)[trail]
    wrong = (abs(off) > 0.1) & (
        off != -1
    )  # how far depth spreads into the sky is the mask's matter
    return (abs(off) < 0.03).mean(), wrong.mean(), hidden.mean(), ghost.mean()


def check_no_worse(steps, made):
    (right, *faults), (lone_right, *lone_faults) = (
        scores(steps, each) for each in (made, served(steps, 1))
    )
    assert right > lone_right - 0.005
    assert (np.subtract(faults, lone_faults) < (0.003, 0.015, 0.01)).all(), (faults, lone_faults)
    return right - lone_right


def changed(steps, first, **changes):
    """From frame `first` on, each field goes through its function."""
    later = (replace(s, **{k: f(getattr(s, k)) for k, f in changes.items()}) for s in steps[first:])
    return [*steps[:first], *later]


def without_odometry(steps):
    return changed(steps, 0, odometry=lambda _: None)


@pytest.mark.parametrize("pattern", ["beams", "scattered"])
@pytest.mark.parametrize("has_odometry", [True, False])
def test_a_drive_gains_and_the_walker_is_neither_hidden_nor_trailed(pattern, has_odometry):
    steps = drive(pattern=pattern) if has_odometry else without_odometry(drive(pattern=pattern))
    made = served(steps)
    assert [m.sweeps for m in made] == [*range(1, 11), 10, 10]
    assert check_no_worse(steps, made) > 0.02


@pytest.mark.parametrize("pattern", ["beams", "scattered"])
def test_every_current_return_stays_and_hardly_any_held_one_shows_through_the_walker(pattern):
    step, made = drive(pattern=pattern)[-1], served(drive(pattern=pattern))[-1]
    current = step.sweep.project(CAMERA).sparse
    assert np.array_equal(made.sparse[current > 0], current[current > 0])
    remembered = (made.sparse > 0) & (current == 0)
    assert remembered.sum() > 1500
    through = remembered & step.walker & (made.sparse > 1.05 * step.truth)
    assert through.sum() < 0.02 * (current > 0).sum() and through[:100].sum() <= 3
    assert (abs(made.sparse / step.truth - 1)[remembered] < 0.05).mean() > 0.95


def test_standing_still_needs_no_odometry_and_flickers_less():
    steps = without_odometry(drive(speed=0, walker=False))

    def flicker(made):
        before, now = made[-2].depth, made[-1].depth
        return ((np.isnan(before) != np.isnan(now)) | (abs(now / before - 1) > 0.05)).mean()

    assert flicker(served(steps)) < 0.6 * flicker(served(steps, 1))


def moved_by(*twist):
    return lambda pose: motion_of(np.array(twist, float)) @ pose


@pytest.mark.parametrize(
    "jump",
    [(1, 0, 0, 0, 0, 0), (0.2, 0.25, 0, 0, 0, 0.06), (0, 0, 0, 0, 0, 0.06)],
    ids=["far", "a loop closure", "one that only the scene shows"],
)
def test_the_scene_outlasts_a_jump_of_the_pose(jump):
    steps = changed(drive(), 7, odometry=moved_by(*jump))
    made = served(steps, 100)
    assert [m.sweeps for m in made] == [*range(1, 13)]
    assert check_no_worse(steps, made) > 0.02


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"stamp_ns": lambda stamp: stamp + 50 * PERIOD_NS}, "time_jump"),
        ({"stamp_ns": lambda stamp: stamp - 5 * PERIOD_NS}, "time_jump"),
    ],
)
def test_a_jump_of_time_costs_one_frame_its_memory_and_is_named(changes, cause):
    steps = changed(drive(), 7, **changes)
    made = served(steps)
    assert [m.fallback for m in made] == [None] * 7 + [cause] + [None] * 4
    assert [m.sweeps for m in made[6:]] == [7, 1, 2, 3, 4, 5]
    np.testing.assert_array_equal(made[7].sparse, steps[7].sweep.project(CAMERA).sparse)
    check_no_worse(steps, made)


def test_another_scene_at_a_likely_pose_is_a_mismatch():
    def scaled(sweep):
        return replace(sweep, cloud=Cloud(sweep.cloud.points * np.float32(1.5)))

    made = served(without_odometry(changed(drive(), 7, sweep=scaled)))
    assert (made[7].sweeps, made[7].fallback) == (1, "mismatch")


def test_a_corridor_needs_odometry():
    steps = drive("corridor", "beams", walker=False)
    assert {(m.sweeps, m.fallback) for m in served(without_odometry(steps))[1:]} == {
        (1, "corridor")
    }
    right, lone_right = (
        (abs(served(steps, n)[-1].depth / steps[-1].truth - 1) < 0.03) for n in (10, 1)
    )
    assert right.mean() > lone_right.mean() + 0.02


def test_a_frame_that_fell_back_is_freed_without_the_garbage_collector():
    steps = without_odometry(drive("corridor", "beams", walker=False))[:3]
    served(steps)  # compiling makes cycles of its own
    gc.disable()
    try:
        depths = [weakref.ref(made.depth) for made in served(steps)]
        assert [depth() is None for depth in depths] == [True] * 3
    finally:
        gc.enable()


def test_in_the_dark_the_lidar_alone_vets():
    steps = changed(drive(), 6, rgb=lambda rgb: rgb // 8)
    made = served(steps)
    assert {m.fallback for m in made} == {None}
    check_no_worse(steps, made)


@pytest.mark.parametrize(
    ("exposure", "least_gain"),
    [
        (lambda rgb: rgb * 0.7, 0.02),
        (lambda rgb: rgb * 1.4, 0.02),
        (lambda rgb: rgb * 1.9, -0.005),  # the walls are burnt out
        (lambda rgb: 255 * (rgb / 255) ** 2, -0.005),
    ],
)
def test_a_change_of_exposure_does_no_harm(exposure, least_gain):
    steps = changed(drive(), 6, rgb=lambda rgb: exposure(rgb).clip(0, 255).astype(np.uint8))
    assert check_no_worse(steps, served(steps)) > least_gain


def test_a_blocked_lidar_shows_nothing_of_before():
    steps = changed(drive()[:5], 4, sweep=lambda s: replace(s, cloud=Cloud(s.cloud.points[:0])))
    assert np.isnan(served(steps)[-1].depth).all()


def test_frames_without_a_stamp_have_no_part_in_it():
    produce, step = Producer(completer_on("cpu", GENERAL)), drive()[0]
    first, second = (produce(step.rgb, step.sweep, CAMERA) for _ in range(2))
    assert second.sweeps == 1 and np.array_equal(first.depth, second.depth, equal_nan=True)


def test_the_callers_depth_image_and_the_body_get_no_return(tmp_path):
    body = np.zeros((CAMERA.height, CAMERA.width), np.uint8)
    body[150:] = 255
    cv2.imwrite(str(tmp_path / "body.png"), body)
    steps = changed(drive()[:5], 0, sweep=lambda sweep: sweep.project(CAMERA).sparse)
    before, made = steps[-1].sweep.copy(), served(steps, body_mask=tmp_path / "body.png")[-1]
    assert made.sweeps == 5 and np.array_equal(steps[-1].sweep, before)
    assert not made.sparse[150:].any()


@pytest.mark.parametrize(
    "bad", [{"stamp_ns": 0.5}, {"pose": np.eye(3)}, {"pose": np.zeros((4, 4))}]
)
def test_a_bad_stamp_or_pose_is_named(bad):
    step = drive()[0]
    with pytest.raises(SdsmError, match=next(iter(bad))):
        Producer(completer_on("cpu", GENERAL))(
            step.rgb, step.sweep, CAMERA, **{"stamp_ns": 1, **bad}
        )


@settings(max_examples=20)
@given(st.lists(st.floats(-1, 1), min_size=6, max_size=6))
def test_alignment_undoes_an_error_of_6_cm_and_1_5_degrees(shares):
    key, now = drive(walker=False)[:4:3]
    error = motion_of(np.multiply(shares, np.repeat([0.06, 0.026], 3)))
    with completer_on("cpu", GENERAL).turn() as backend:
        store = backend.store(grid_for(CAMERA, rays_of(CAMERA), 0.02))
        frame = backend.upload(now.rgb, now.sweep.project(CAMERA).sparse)
        frame.dense[:] = key.truth
        store.set_key(frame)
        true = rigid.inverse(key.pose) @ now.pose
        found, *_ = align(store, error @ true, False, store.take(frame)[0])
    assert (abs(twist_of(rigid.inverse(true) @ found)) < np.repeat([0.015, 0.003], 3)).all()


@given(st.integers(1, 8000), st.integers(1, 8000), st.floats(1, 1e5))
def test_the_store_is_bounded_for_any_camera(width, height, focal):
    grid = grid_for(Camera.pinhole(focal, focal, 0, 0, width, height), None, 0.02)
    assert 0 < np.prod(grid.shape) <= 1 << 16


@pytest.mark.parametrize("target", CUDA_TARGETS)
@pytest.mark.parametrize("lens", [{}, {"distortion": (-0.1, 0.01), "shift": (0.05, 0, 0)}])
def test_cuda_remembers_what_the_cpu_does(target, lens):
    camera = replace(CAMERA, **lens)
    expected, made = (served(drive()[:7], 4, each, camera) for each in ("cpu", target))
    for ours, theirs in zip(made, expected, strict=True):
        assert (ours.sweeps, ours.fallback) == (theirs.sweeps, theirs.fallback)
        assert np.isclose(ours.sparse, theirs.sparse, 1e-4)[theirs.sparse > 0].mean() > 0.995
        assert np.isclose(ours.depth, theirs.depth, 1e-4, 1e-3, equal_nan=True).mean() > 0.98
    assert made[-1].sweeps == 4


@pytest.mark.emulated
def test_no_return_leaves_the_gpu_and_the_order_of_warps_changes_no_bit():
    depths = []
    for backwards in False, True:
        with emulated_cupy() as cupy:
            produce = Producer(Completer(GENERAL, "cuda"))
        cupy.backwards = backwards
        for s in drive()[:7]:
            cupy.log.clear()
            cupy.allocations = 0
            made = produce(
                s.rgb,
                s.sweep,
                CAMERA,
                OutputOptions(sweeps=3),
                stamp_ns=s.stamp_ns,
                pose=s.odometry,
            )
        assert sorted(cupy.moved("down"))[-2:] == [32 * 44 * 4, made.depth.nbytes]  # the fit's sums
        assert cupy.allocations == 0 and cupy.log.count("graph") == 5
        depths.append(made.depth.tobytes())
    assert depths[0] == depths[1]
