"""What a planner may rely on, in dense/depth and dense/points with the node's defaults.

SDSM_SEEDS=20 tries more scenes than the suite has time for, and SDSM_MODEL another model.
"""

import os

import cv2
import numpy as np
import pytest
from scipy.spatial import cKDTree
from support import exact_scenes as scenes

from sdsm_ros import Completer, load_model
from sdsm_ros.model import DEFAULT_MODEL
from sdsm_ros.products import OutputOptions, Producer

SURFACE = 0.08  # depths that differ by less than this share are of one surface

each_seed = pytest.mark.parametrize("seed", range(int(os.environ.get("SDSM_SEEDS", 2))))
each_lidar = pytest.mark.parametrize("beams", [16, 64])


@pytest.fixture(scope="module")
def produce():
    producer = Producer(Completer(load_model(os.environ.get("SDSM_MODEL", DEFAULT_MODEL)), "cpu"))

    def depth_and_points(view, **options):
        made = producer(view.rgb, view.sweep, view.camera, OutputOptions(**options), points=True)
        return made.depth, made.points[:, :3]

    return depth_and_points


def in_cloud(points, view, cols, rows, depths, slack=0):
    """Whether the cloud has a point within a voxel's diagonal of each of these pixels."""
    places = np.nan_to_num(view.camera.unproject(cols, rows, depths))
    diagonals = 3**0.5 * np.maximum(depths / 64, 1 / 32)
    return cKDTree(points).query(places)[0] < diagonals + slack * depths


def kept_returns(view, depth, points, within=SURFACE):
    """Per return: its index in the cloud, and whether both outputs have its surface there."""
    index, cols, rows, depths = view.returns()
    found = depth[rows, cols]
    return index, (np.abs(found / depths - 1) < within) & in_cloud(points, view, cols, rows, found)


@each_seed
@each_lidar
def test_a_pole_that_two_beams_hit_is_kept(produce, seed, beams):
    view = scenes.poles(seed, beams)
    index, kept = kept_returns(view, *produce(view))
    measured, lost = 0, []
    for number, pole in enumerate(view.shapes[:8], 1):
        on_it = view.hits[index] == number
        if len(set(view.beams[index][on_it])) >= 2:
            measured += 1
            if kept[on_it].mean() < 0.9:
                lost.append(f"{pole}: {kept[on_it].sum()} of {on_it.sum()} returns")
    assert measured >= 2
    assert not lost


def judge(view, cols, rows, depths):
    """Of these pixels: which are on no surface of the two nearest returns in each quadrant, and
    which are even in front of them all, or behind.

    A return supports its own depth, that of its true plane at the pixel, and those between.
    """
    index, at_cols, at_rows, at_depths = view.returns()
    dx, dy = at_cols - cols[:, None], at_rows - rows[:, None]
    squares, quadrants = dx * dx + dy * dy, 2 * (dy > 0) + (dx > 0)
    eye, normals = view.world_from_camera[:3, 3], view.normals[index]
    offsets = view.in_world(view.camera.unproject(at_cols, at_rows, at_depths)) - eye
    rays = view.in_world(view.camera.unproject(cols, rows, np.ones(len(cols)))) - eye
    # Candidates are found for every other pixel, so those of the pixels around count too.
    beside = (squares <= 25) & (np.abs(depths[:, None] / at_depths - 1) < SURFACE)
    has_nearer, has_farther, supported = np.tile(beside.any(axis=1), (3, 1))
    for quadrant in range(4):
        nearest = np.argpartition(np.where(quadrants == quadrant, squares, 1 << 30), 2)[:, :2]
        for found in nearest.T:
            own, normal = at_depths[found], normals[found]
            plane = (normal * offsets[found]).sum(1) / ((normal * rays).sum(1) + 1e-12)
            plane = np.where(plane > 0, plane, np.inf)  # beyond the plane's horizon
            is_there = quadrants[np.arange(len(cols)), found] == quadrant
            nearer = is_there & (depths > (1 - SURFACE) * np.minimum(own, plane))
            farther = is_there & (depths < (1 + SURFACE) * np.maximum(own, plane))
            has_nearer |= nearer
            has_farther |= farther
            supported |= nearer & farther
    return ~supported, ~(has_nearer & has_farther)


@each_seed
@each_lidar
def test_no_surface_is_invented(produce, seed, beams):
    view, random = scenes.obstacles(seed, beams), np.random.default_rng(seed)
    depth, points = produce(view)
    # Invented surfaces are wrong, so the pixels that are right need no look.
    rows, cols = np.nonzero(np.abs(depth - view.truth) > 0.05 * view.truth)
    picked = random.permutation(len(rows))[:500]
    cols, rows, wrong = cols[picked], rows[picked], len(rows) / np.count_nonzero(depth > 0)
    unsupported, outside = judge(view, cols, rows, depth[rows, cols])
    assert np.isfinite(depth[view.sparse > 0]).mean() > 0.95
    assert outside.mean() * wrong < 0.0005
    # Three objects in a row that one beam each hits look like a slope.
    assert unsupported.mean() * wrong < {16: 0.01, 64: 0.001}[beams]

    # No pixel at all lies in front of, or behind, every return up to the next beams.
    window, sparse = np.ones(({16: 65, 64: 33}[beams],) * 2, np.uint8), view.sparse
    nearest = cv2.erode(np.where(sparse > 0, sparse, np.float32(1e9)), window)
    farthest = cv2.dilate(sparse, window)
    beyond = (depth < (1 - SURFACE) * nearest) | (depth > (1 + SURFACE) * farthest)
    assert not beyond[farthest > 0].any()

    cols, rows, depths, _ = view.camera.project(points)
    at = np.rint(rows).astype(int), np.rint(cols).astype(int)
    np.testing.assert_allclose(depths, depth[at], rtol=1e-5)  # so the cloud adds none of its own


@pytest.mark.parametrize("roll", [0, 90, 180])
@pytest.mark.parametrize("height", [0.15, 0.6, 3.0])
@each_seed
def test_the_floor_is_kept_and_flat(produce, seed, height, roll):
    beams = (16, 64)[seed % 2]
    view = scenes.floor(seed, beams, height, roll)
    depth, points = produce(view)
    index, kept = kept_returns(view, depth, points, 0.25)  # a far row spans that much of it
    assert kept[view.hits[index] == scenes.FLOOR].mean() > 0.99

    # The rings that lie wholly on the floor enclose what the LiDAR has seen of it.
    whole = ~np.isin(view.beams, view.beams[view.hits != scenes.FLOOR])
    rings = np.hypot(*view.cloud.points[whole, :2].T)

    def scanned(places):
        ranges = np.hypot(places[..., 0], places[..., 1])
        return (ranges > rings.min()) & (ranges < rings.max() - 0.2)

    pixels = (view.seen == scenes.FLOOR) & scanned(view.points_of(view.truth))
    assert pixels.sum() > 2000
    assert np.isfinite(depth[pixels]).mean() > 0.95
    places = view.in_world(points)
    for heights in view.points_of(depth)[pixels, 2], places[scanned(places), 2]:
        assert np.nanpercentile(np.abs(heights), 99) < 0.02 + 0.04 * height


@each_seed
@each_lidar
def test_an_isolated_return_does_not_spread_unless_asked_to(produce, seed, beams):
    view = scenes.dusty(scenes.obstacles(seed, beams), seed, specks=10)
    specks = np.count_nonzero((view.sparse > 0) & (view.sparse < 3.2))
    depth, points = produce(view)
    assert specks >= 5
    assert np.count_nonzero(depth < 3.2) <= specks
    assert np.count_nonzero(points[:, 2] < 3.2) <= specks
    assert np.count_nonzero(produce(view, drop_isolated=False)[0] < 3.2) > specks


@each_seed
@each_lidar
def test_dust_in_one_beam_of_a_hundred_changes_under_a_pixel_in_a_hundred(produce, seed, beams):
    clean = scenes.obstacles(seed, beams)
    depth, expected = produce(scenes.dusty(clean, seed))[0], produce(clean)[0]
    changed = (np.abs(depth / expected - 1) > 0.1) | (depth < 3.2)
    assert changed.mean() < 0.01


def test_the_judge_of_surfaces_finds_a_curtain():
    view = scenes.obstacles(0, 64)
    wall = view.shapes[0].low[0]
    rows, cols = (each[::200] for each in np.nonzero((view.seen > 1) & (view.truth < 0.6 * wall)))
    near = view.truth[rows, cols]
    assert np.mean(judge(view, cols, rows, near)) < 0.1
    assert np.mean(judge(view, cols, rows, 0.7 * near)) > 0.9


@pytest.mark.parametrize("model, beams", [("kitti", 64), ("lidar16", 16)])
@each_seed
def test_a_window_model_s_cloud_keeps_poles_and_a_low_floor(model, beams, seed):
    producer = Producer(Completer(load_model(model), "cpu"))
    for view, shapes in (
        (scenes.poles(seed, beams), range(1, 9)),
        (scenes.floor(seed, beams, 0.25), [scenes.FLOOR]),
    ):
        points = producer(view.rgb, view.sweep, view.camera, points=True).points[:, :3]
        index, *returns = view.returns()
        kept = in_cloud(points, view, *returns, slack=0.03)
        for shape in shapes:
            on_it = view.hits[index] == shape
            assert len(set(view.beams[index][on_it])) < 2 or kept[on_it].mean() >= 0.75, shape
