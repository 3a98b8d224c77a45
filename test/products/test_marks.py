"""The cloud that marks a costmap, the one that clears it, and clean depth."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.spatial import KDTree
from support import exact_scenes as scenes
from support.drives import CAMERA, drive
from support.targets import CUDA_TARGETS, TARGETS, completer_on

from sdsm_ros import load_model
from sdsm_ros.products import OutputOptions, Producer
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.clouds import Cloud

GENERAL, OPEN = load_model("general"), load_model("open")


def made_of(view, model=GENERAL, target="cpu", lidar=None, points=True, **options):
    produce = Producer(completer_on(target, model))
    frame = view.rgb, view.sweep if lidar is None else lidar, view.camera
    return produce(*frame, OutputOptions(**options), points=points, marks=True)


def without(**changes):
    return replace(GENERAL, quadrants=replace(GENERAL.quadrants, **changes))


@pytest.mark.parametrize("name", ["open", "lidar16"])
def test_one_sweep_marks_its_returns_and_nothing_else(name):
    view = scenes.obstacles(1, 16)
    marks = made_of(view, load_model(name), voxel_size=0).marks[:, :3]
    returns = view.camera.points_of(view.sparse)
    assert KDTree(returns).query(marks)[0].max() < 1e-3
    assert (KDTree(marks).query(returns)[0] < 0.07 + 0.025 * returns[:, 2]).all()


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


def clouds_of(steps, target="cpu", **options):
    """Each frame's marks and clears, in the world."""
    produce, wanted = Producer(completer_on(target, OPEN)), {"marks": True, "clears": True}
    for s in steps:
        frame = s.rgb, s.sweep, CAMERA, OutputOptions(**options)
        made = produce(*frame, stamp_ns=s.stamp_ns, pose=s.odometry, **wanted)
        yield [rigid.move(s.pose, cloud[:, :3].copy()) for cloud in (made.marks, made.clears)]


def on_walkers_way(points, least_y):
    x, y, z = points.T
    return (abs(x - 3.5) < 0.4) & (y > least_y) & (y < 1.5) & (z > 0.15)


@pytest.mark.parametrize("pattern", ["beams", "scattered"])
def test_held_returns_mark_also_out_of_view_and_the_walker_leaves_no_ghost(pattern):
    steps = [
        replace(s, rgb=np.where(s.walker[..., None], np.uint8([190, 90, 40]), s.rgb))
        for s in drive(pattern=pattern)
    ]
    *_, (marks, _) = clouds_of(steps)
    assert (~CAMERA.project(marks, rigid.inverse(steps[-1].pose))[3]).sum() > 100
    assert not on_walkers_way(marks, 0.3).any()


def test_clears_pass_where_the_walker_was_and_through_nothing_that_stays():
    for step, (_, clears) in zip(drive(), clouds_of(drive()), strict=True):
        columns, rows, depths, inside = CAMERA.project(clears, rigid.inverse(step.pose))
        truth = step.truth[tuple(np.rint([rows[inside], columns[inside]]).astype(int))]
        assert (truth < depths[inside] - 0.35).sum() <= 0.02 * len(clears)
    assert len(clears) > 100 and on_walkers_way(clears - (0.35, 0, 0), -0.4).mean() > 0.8


@pytest.mark.parametrize(
    ("steps", "options"),
    [
        (lambda: drive(), {"sweeps": 1}),
        (lambda: [replace(s, rgb=s.rgb // 8) for s in drive()], {}),
        (lambda: drive(pattern="beams", speed=0, walker=False), {}),
    ],
    ids=["nothing is held", "the dark", "nothing moves"],
)
def test_nothing_clears_unless_it_is_seen_to_leave(steps, options):
    assert not any(len(clears) for _, clears in clouds_of(steps(), **options))


def test_rain_is_not_held():
    def wet(step):
        points, random = step.sweep.cloud.points.copy(), np.random.default_rng(step.stamp_ns)
        hit = (random.random(len(points)) < 0.02) & (points[:, 2] > -0.3)
        points[hit] *= (random.uniform(1, 2.5, hit.sum()) / points[hit, 0])[:, None]
        return replace(step, sweep=replace(step.sweep, cloud=Cloud(points)))

    def drops(**options):
        *_, (marks, _) = clouds_of(map(wet, drive(pattern="beams", walker=False)), **options)
        return ((marks[:, 0] < 3.8) & (abs(marks[:, 1]) < 3) & (marks[:, 2] > 0.2)).sum()

    assert drops(sweeps=1) > 20 and drops() < 1.5 * drops(sweeps=1)


@pytest.mark.parametrize("target", CUDA_TARGETS)
@pytest.mark.parametrize("options", [{}, {"voxel_size": 0, "max_range": 6, "min_confidence": 0.1}])
def test_cuda_marks_and_clears_as_the_cpu_does(target, options):
    expected, made = (list(clouds_of(drive()[:5], each, **options))[-1] for each in ("cpu", target))
    for ours, theirs in zip(made, expected, strict=True):
        assert len(theirs) > 20 and len(ours) == pytest.approx(len(theirs), rel=0.02, abs=2)
        assert (KDTree(theirs).query(ours)[0] < 0.005).mean() > 0.97


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("colour", [(10, 10, 10), (200, 30, 30)])
@pytest.mark.parametrize("beside_px", [0, 3])
def test_a_post_that_returns_nothing_does_not_get_its_backgrounds_depth(target, colour, beside_px):
    rgb, sparse = np.full((120, 160, 3), 150, np.uint8), np.zeros((120, 160), np.float32)
    rgb[30:100, 70:82], sparse[4::8] = colour, 8
    sparse[30 + beside_px : 100, 70 - beside_px : 82 - beside_px] = 0
    depth = Producer(completer_on(target, OPEN))(rgb, sparse, focal_px=210).depth
    assert np.isfinite(depth[30:100, 70:82]).mean() < 0.25
    assert np.isfinite(np.delete(depth[4:116], np.s_[68:84], axis=1)).all()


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
