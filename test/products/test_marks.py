"""The cloud that marks a costmap, the points that clear it under a sky, and clean depth."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.spatial import KDTree
from support import exact_scenes as scenes
from support.drives import CAMERA, drive
from support.targets import CUDA_TARGETS, completer_on

from sdsm_ros import load_model
from sdsm_ros.products import OutputOptions, Producer
from sdsm_ros.sensors.clouds import Cloud

GENERAL = load_model("general")


def made_of(view, model=GENERAL, target="cpu", lidar=None, points=True, **options):
    produce = Producer(completer_on(target, model))
    frame = view.rgb, view.sweep if lidar is None else lidar, view.camera
    return produce(*frame, OutputOptions(**options), points=points, marks=True)


def without(**changes):
    return replace(GENERAL, quadrants=replace(GENERAL.quadrants, **changes))


@pytest.mark.parametrize("name", ["general", "open", "lidar16"])
@pytest.mark.parametrize("edges", ["sharp", "smooth"])
def test_marks_are_every_return_and_only_what_lies_near_one(name, edges):
    view = scenes.obstacles(1, 16)
    marks = made_of(view, load_model(name), edges=edges, voxel_size=0).marks[:, :3]
    returns = view.camera.points_of(view.sparse)
    assert KDTree(marks).query(returns)[0].max() < 1e-3
    assert KDTree(returns).query(marks)[0].max() < 0.11 and len(marks) > 1.3 * len(returns)


@pytest.mark.parametrize("options", [{}, {"voxel_size": 0.1}, {"output_scale": 0.5}])
@pytest.mark.parametrize("seed", range(4))
def test_thinning_loses_no_pole_that_a_beam_hit(seed, options):
    view = scenes.poles(seed, 16)
    marks, (index, *_) = made_of(view, **options).marks, view.returns()
    on_poles = index[(view.hits[index] > 0) & (view.hits[index] <= 8)]
    hit = (
        view.cloud.points[on_poles] @ view.camera_from_lidar[:3, :3].T
        + view.camera_from_lidar[:3, 3]
    )
    edge_m = options.get("voxel_size", hit[:, 2] / 64)
    assert (KDTree(marks[:, :3]).query(hit)[0] < 1.8 * edge_m + 0.05).all()
    assert len(marks) < len(made_of(view, **options | {"voxel_size": 0}).marks)


def test_marks_keep_to_the_ranges_and_change_no_other_output():
    view, options = scenes.obstacles(0, 16), {"min_range": 8, "max_range": 15, "edges": "smooth"}
    both, alone = made_of(view, **options), made_of(view, points=False, **options)
    assert 8 <= both.marks[:, 2].min() < both.marks[:, 2].max() <= 15
    np.testing.assert_array_equal(both.marks, alone.marks)
    plain = Producer(completer_on("cpu", GENERAL))(
        view.rgb, view.sweep, view.camera, OutputOptions(**options), points=True
    )
    np.testing.assert_array_equal(both.depth, plain.depth)
    np.testing.assert_array_equal(both.points, plain.points)


def test_remembered_returns_mark_more_and_leave_no_ghost():
    def last_marks(sweeps):
        produce, options = Producer(completer_on("cpu", GENERAL)), OutputOptions(sweeps=sweeps)
        for s in drive():
            made = produce(
                s.rgb, s.sweep, CAMERA, options, stamp_ns=s.stamp_ns, pose=s.odometry, marks=True
            )
        return made.marks[:, :3] @ s.pose[:3, :3].T + s.pose[:3, 3]

    x, y, z = last_marks(10).T
    assert len(x) > 1.3 * len(last_marks(1))
    assert not ((abs(x - 3.5) < 0.4) & (y > 0.1) & (y < 1.5) & (z > 0.15)).any()


@pytest.mark.parametrize("target", CUDA_TARGETS)
@pytest.mark.parametrize("name", ["general", "lidar16"])
def test_cuda_marks_and_clears_as_the_cpu_does(target, name):
    view = scenes.poles(
        1,
        16,
    )
    expected, made = (
        made_of(view, load_model(name), each, sky_range=40) for each in ("cpu", target)
    )
    for ours, theirs in (made.marks, expected.marks), (made.points, expected.points):
        assert len(ours) == pytest.approx(len(theirs), rel=0.01)
        assert (KDTree(theirs[:, :3]).query(ours[:, :3])[0] < 0.01).mean() > 0.98


@pytest.mark.parametrize("lidar_above", [-0.2, 0.1, 0.4])
def test_only_the_clearing_cloud_gets_the_sky_and_never_the_floor_under_the_beams(lidar_above):
    box, offset = scenes.Box((5, -0.5, 0), (6, 0.5, 2.6)), (-0.1, 0, lidar_above)
    view = scenes.look([box], 0, 16, scenes.WIDE_LENS, 0.6, lidar_offset=offset)
    plain, made = made_of(view), made_of(view, sky_range=200)
    far = made.points[len(plain.points) :]
    np.testing.assert_array_equal(made.points[: len(plain.points)], plain.points)
    np.testing.assert_array_equal(made.depth, plain.depth)
    np.testing.assert_array_equal(made.marks, plain.marks)
    assert len(far) > 1000 and (far[:, 2] == 200).mean() > 0.75
    elevation = np.degrees(np.arctan2(-far[:, 1], np.hypot(far[:, 0], far[:, 2])))
    assert elevation.min() > -1 and 15 < elevation.max() < 20  # the floor below, no beam above
    assert not (view.seen[view.camera.render(far[:, :3]) > 0] > 0).any()


def test_a_covered_lidar_and_a_depth_image_clear_nothing():
    view, produce = scenes.poles(1, 16), Producer(completer_on("cpu", GENERAL))
    options, covered = (
        OutputOptions(sky_range=50),
        replace(view.sweep, cloud=Cloud(np.zeros((0, 3)))),
    )
    assert (
        produce(view.rgb, view.sweep, view.camera, options, points=True).points[:, 2] == 50
    ).any()
    assert not len(produce(view.rgb, covered, view.camera, options, points=True).points)
    made = made_of(view, lidar=view.sparse, sky_range=200)
    assert made.points[:, 2].max() < 200 and "needs clouds" in made.warning


def test_depth_stops_at_an_outline_against_the_sky():
    view = scenes.look([scenes.Box((6, -1, 0), (7, 1, 1.9))], 0, 16, scenes.WIDE_LENS, 0.6)
    sky = cv2.erode(np.uint8(view.seen == scenes.NOTHING), np.ones((3, 3))) > 0
    before, now = (
        np.isfinite(made_of(view, model).depth) for model in (without(outline=0), GENERAL)
    )
    assert now[sky].sum() < 0.2 * before[sky].sum() and now[view.seen == 1].mean() > 0.97


def test_range_noise_leaves_no_holes_in_a_near_floor():
    view, random = scenes.floor(0, 16, 0.3), np.random.default_rng(0)
    near = (view.truth > 0) & (view.truth < 2)
    noisy = view.truth + random.normal(0, 0.02, near.shape).astype(np.float32)
    sparse = np.where(random.random(near.shape) < 0.04, noisy, 0).astype(np.float32)
    before, now = (
        np.isnan(made_of(view, model, lidar=sparse).depth)[near].mean()
        for model in (without(noise=0), GENERAL)
    )
    assert now < 0.01 and now < before / 3


@pytest.mark.parametrize(("height", "far"), [(0.5, 7), (0.5, 8), (0.9, 9), (0.9, 12)])
def test_the_corner_of_floor_and_wall_is_no_ramp(height, far):
    view = scenes.look(
        [scenes.Box((far, -60, 0), (far + 1, 60, 12))], 0, 16, scenes.WIDE_LENS, height
    )

    def in_the_air(model):
        x, _, z = view.points_of(made_of(view, model).depth).T
        return (np.minimum(z, far - x) > 0.05).sum()

    assert in_the_air(GENERAL) < 0.05 * in_the_air(without(corners=False))
