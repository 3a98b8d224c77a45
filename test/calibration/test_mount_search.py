from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdsm_ros.calibration import pasting
from sdsm_ros.calibration.dataset_views import varied_frames, views_of
from sdsm_ros.calibration.probing import TIME
from sdsm_ros.calibration.tracking import MountTracker
from sdsm_ros.calibration.verdict import assess, no_progress
from sdsm_ros.calibration.views import Correction, Sample, Viewer
from sdsm_ros.io.datasets import DataOptions, open_dataset
from sdsm_ros.io.datasets.dataset import Selection
from sdsm_ros.io.datasets.layers.thinning import thin
from sdsm_ros.io.datasets.sources.street import Street
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.projection import Sweep
from sdsm_ros.sensors.transforms import TransformTree

ERROR = Correction(np.radians([1.2, -2.0, 1.5])).matrix


@cache
def frames():
    street = Street(120)
    return [(street.image(index), street.sweep(index)) for index in range(0, 120, 12)]


def views(change=lambda rgb, sweep: (rgb, sweep), error=None):
    viewer, made = Viewer(), []
    for rgb, sweep in (change(*frame) for frame in frames()):
        mount = sweep.camera_from_lidar if error is None else error @ sweep.camera_from_lidar
        made.append(viewer.view(Sample.of(rgb, sweep.camera, Sweep(sweep.cloud, mount))))
    return made


@cache
def clean_views():
    return views()


def moved(view, matrix):
    return replace(view, edges=replace(view.edges, points=rigid.move(matrix, view.edges.points)))


def degrees_left(found, error=ERROR):
    return np.degrees(np.linalg.norm(rigid.rotation_vector(found.correction.matrix @ error)))


def test_a_right_mount_is_good_and_a_turned_one_is_recovered():
    right, wrong = assess(clean_views()), assess(views(error=ERROR))
    assert (right.verdict, wrong.verdict) == ("good", "off")
    assert right.rotation_deg < 0.15
    assert degrees_left(wrong, ERROR @ rigid.inverse(right.correction.matrix)) < 0.06


def on_its_side(rgb, sweep):
    old, turn = sweep.camera, Correction(np.radians([0, 0, -90.0])).matrix
    camera = Camera.pinhole(old.fy, old.fx, old.cy, old.width - 1 - old.cx, old.height, old.width)
    mount = turn @ sweep.camera_from_lidar
    return np.rot90(rgb).copy(), replace(sweep, camera=camera, camera_from_lidar=mount)


def resized(factor):
    def change(rgb, sweep):
        height, width = (round(factor * size) for size in rgb.shape[:2])
        small = cv2.resize(rgb, (width, height), interpolation=cv2.INTER_AREA)
        return small, replace(sweep, camera=sweep.camera.resized(height, width))

    return change


def scattered(rgb, sweep):
    kept = np.random.default_rng(0).random(len(sweep.cloud.points)) < 0.3
    return rgb, replace(sweep, cloud=replace(sweep.cloud, points=sweep.cloud.points[kept]))


@pytest.mark.parametrize(
    "change",
    [on_its_side, resized(0.4), resized(2.5), scattered, lambda rgb, sweep: (rgb, thin(sweep, 16))],
    ids=["rolled", "small", "large", "scattered", "16 beams"],
)
def test_other_cameras_and_lidars(change):
    found = assess(views(change, ERROR))
    assert found.verdict == "off"
    assert degrees_left(found) < min(0.3, found.uncertainty_deg)


def test_depth_images_serve_without_a_mount():
    viewer, made = Viewer(), []
    for rgb, sweep in frames():
        sparse = sweep.camera.render(sweep.cloud.points, ERROR @ sweep.camera_from_lidar)
        made.append(viewer.view(Sample.of(rgb, sweep.camera, sparse)))
    assert degrees_left(assess(made)) < 0.3


def test_a_shift_is_found_and_not_taken_for_a_rotation():
    shifted = [moved(view, rigid.rigid(np.eye(3), [0.3, 0, 0])) for view in clean_views()]
    found = assess(shifted, [0, TIME])
    assert found.verdict == "off"
    assert found.rotation_deg < 0.2
    np.testing.assert_allclose(found.correction.shift, [-0.3, 0, 0], atol=0.04)
    assert not assess(clean_views(), [0]).correction.shift.any()


def test_a_vehicle_that_stands_gives_no_time_offset():
    standing = [replace(view, velocity=np.zeros(6)) for view in clean_views()]
    assert assess(standing, [TIME]).probes == {}


def test_what_cannot_be_known_is_unknown_and_says_why():
    rgb, sweep = frames()[0]
    noise = np.random.default_rng(0).integers(0, 4, rgb.shape, np.uint8)
    wall = np.zeros_like(sweep.sparse)
    wall[::8, ::2] = 5
    clean = clean_views()
    cases = {
        "dark": [Viewer().view(Sample(noise, sweep.camera, sweep.points))],
        "only 0 depth": [Viewer().view(Sample.of(rgb, sweep.camera, 0 * wall))],
        "depth edges, and": [Viewer().view(Sample.of(rgb, sweep.camera, wall))],
        "not belong": [replace(a, edges=b.edges) for a, b in zip(clean, clean[::-1], strict=True)],
    }
    for phrase, made in cases.items():
        found = assess(made)
        assert (found.verdict, found.correction) == ("unknown", None)
        assert phrase in found.reason


@pytest.mark.parametrize("degrees", [(8, 0, 0), (0, -9, 0), (0, 0, 10), (-5, 5, 5)])
def test_a_mount_beyond_the_search_is_recovered_or_unknown(degrees):
    error = Correction(np.radians(degrees)).matrix
    found = assess([moved(view, error) for view in clean_views()])
    assert found.verdict == "unknown" or degrees_left(found, error) < 0.2


def test_copies_of_one_frame_add_no_certainty():
    one, copies = assess(clean_views()[3:4]), assess(clean_views()[3:4] * 8)
    assert copies.peak.scenes == pytest.approx(1, abs=0.01)
    # More doubt is the safe side, and the copies have 9 % more.
    assert 0.95 < copies.uncertainty_deg / one.uncertainty_deg < 1.15
    assert copies.uncertainty_deg > assess(clean_views()).uncertainty_deg


def test_the_frames_of_a_stop_are_picked_once():
    drive = Selection(Street(100, scale=0.1), [0] * 9 + [30, 60, 90])
    assert varied_frames(drive, 4) == [0, 9, 10, 11]


@pytest.mark.parametrize("axis", range(3))
def test_a_knock_is_noticed_within_six_frames_and_its_repair_too(axis):
    tracker, knock = MountTracker(), Correction(np.radians(np.eye(3)[axis])).matrix
    for view in clean_views():
        tracker.add(view)
        assert not tracker.is_off
    for view in clean_views()[:6]:
        tracker.add(moved(view, knock))
    assert tracker.is_off and tracker.was_good
    for view in clean_views():
        tracker.add(view)
    assert not tracker.is_off


def test_real_frames(data):
    dataset = open_dataset(data / "rigs/fit/kitti_object", DataOptions(labels=False))
    real = [*views_of(dataset, list(range(0, 40, 4)), no_progress).values()]
    assert assess(real).verdict == "good"
    assert degrees_left(assess([moved(view, ERROR) for view in real])) < 0.25


poses = st.tuples(*[st.floats(-1.7, 1.7)] * 6).map(
    lambda v: Correction(*np.reshape(v, (2, 3))).matrix
)
TREES = [
    [("base", "camera"), ("camera", "optical"), ("base", "plate"), ("plate", "lidar")],
    [("base", "lidar"), ("lidar", "camera"), ("camera", "optical")],
    [("optical", "lidar")],
    [("lidar", "optical")],
    [("base", "lidar")],
    [],
]


@given(st.sampled_from(TREES), poses, poses)
def test_the_link_to_replace_gives_the_mount_and_no_second_parent(links, old, mount):
    tree = TransformTree()
    for parent, child in links:
        tree.link(parent, child, old)
    parent, child, matrix = pasting.link_to_replace(tree, "optical", "lidar", mount)
    assert tree.ancestry(child)[1:2] in ([], [parent])
    tree.link(parent, child, matrix)
    np.testing.assert_allclose(tree.lookup("optical", "lidar"), mount, atol=1e-9)
