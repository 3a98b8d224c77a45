"""Sweeps are corrected for motion once: with poses or without, and whatever their driver did."""

import functools

import numpy as np
import pytest
from support.drives import CAMERA, PERIOD_NS, PLACES
from support.exact_scenes import Box, cast
from support.targets import completer_on

from sdsm_ros import load_model
from sdsm_ros.products import Producer
from sdsm_ros.scene import deskewing
from sdsm_ros.scene.alignment import motion_of
from sdsm_ros.scene.track import Instant
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.clouds import Cloud
from sdsm_ros.sensors.poses import sweep_motion
from sdsm_ros.sensors.projection import Sweep

ROOM = [*PLACES["room"], Box((-4, -9, 0), (-3, 9, 4)), Box((0, 2, 0), (1, 3, 2))]
OPTICAL, HALF_NS = rigid.LINK_FROM_OPTICAL, PERIOD_NS // 2
SPIN, BEND, STRAIGHT, STILL = (0, 1.5), (1, -0.6), (2, 0), (0, 0)  # m/s and rad/s
PATTERNS = pytest.mark.parametrize("pattern", ["beams", "scattered"])


def lidar_at(way, stamp_ns, scale=1.0):
    seconds = scale * (stamp_ns / 1e9 - 0.6)
    return motion_of(np.array([2 + way[0] * seconds, 0, 0.7, 0, 0, way[1] * seconds]))


@functools.cache
def scan(pattern, way, stamp_ns):
    """The times, and the points as they were scanned and as a driver deskews them."""
    random, shares = np.random.default_rng(stamp_ns), np.arange(6400) / 6400
    around, up = random.uniform((-np.pi, -0.4), (np.pi, 0.4), (6400, 2)).T
    if pattern == "beams":
        around, up = np.pi * (1 - 2 * shares), np.radians(np.arange(6400) % 16 * 2 - 15)
    rays = np.c_[np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)]
    rows = []
    for own, times in zip(np.split(rays, 20), np.split(shares / 10, 20), strict=True):
        pose = lidar_at(way, stamp_ns + times.mean() * 1e9)
        ranges = cast(ROOM, pose[:3, 3], own @ pose[:3, :3].T)[0]
        points = own * (ranges + random.normal(0, 0.02, len(own)))[:, None]
        moved = rigid.move(rigid.inverse(lidar_at(way, stamp_ns)) @ pose, points)
        rows.append(np.c_[times, points, moved][ranges > 0])
    table = np.concatenate(rows).astype(np.float32)
    return table[:, 0].copy(), table[:, 1:4].copy(), table[:, 4:].copy()


def is_moved_whole(deskewer, pattern, way, is_deskewed, scale, frames=14):
    """After some frames with odometry that is off by that scale."""
    pose_at = functools.partial(lidar_at, way, scale=scale)
    for start in range(0, frames * PERIOD_NS, PERIOD_NS):
        times, *readings = scan(pattern, way, start)
        motion = sweep_motion(pose_at, OPTICAL, start, start + HALF_NS, start + HALF_NS)
        sweep = Sweep(Cloud(readings[is_deskewed], times), OPTICAL.T, motion)
        now = Instant(start + HALF_NS, pose_at(start + HALF_NS) @ OPTICAL)
        [made] = deskewer.corrected([sweep], now, None)
    assert np.array_equal(made.motion.image_from_sweep, motion.image_from_sweep)
    return made is not sweep and not made.motion.angular.any()


@PATTERNS
@pytest.mark.parametrize("way", [SPIN, BEND])
def test_clouds_that_are_deskewed_already_are_moved_as_a_whole(pattern, way):
    assert is_moved_whole(deskewing.Deskewer(), pattern, way, True, 1.02)


@PATTERNS
@pytest.mark.parametrize("way", [SPIN, BEND, STRAIGHT])
@pytest.mark.parametrize("scale", [0.85, 0.93, 1.07])
def test_raw_clouds_stay_corrected_under_poor_odometry(pattern, way, scale):
    assert not is_moved_whole(deskewing.Deskewer(), pattern, way, False, scale)


def test_no_cloud_is_read_once_that_is_decided_nor_while_standing(monkeypatch):
    decided = deskewing.Deskewer()
    is_moved_whole(decided, "scattered", SPIN, False, 1)
    monkeypatch.delattr(deskewing, "_sample")
    assert not is_moved_whole(decided, "scattered", SPIN, False, 1)
    assert not is_moved_whole(deskewing.Deskewer(), "scattered", STILL, False, 1, frames=3)


@PATTERNS
@pytest.mark.parametrize("way", [SPIN, BEND])
def test_without_poses_the_returns_land_on_their_surfaces(pattern, way):
    produce, wrong = Producer(completer_on("cpu", load_model("open"))), []
    rgb = np.full((CAMERA.height, CAMERA.width, 3), 128, np.uint8)
    for start in range(0, 9 * PERIOD_NS, PERIOD_NS):
        times, points, _ = scan(pattern, way, start)
        sweep = Sweep(Cloud(points, times), OPTICAL.T, age_s=0.05)
        sparse = produce(rgb, sweep, CAMERA, stamp_ns=start + HALF_NS, sparse=True).sparse
        pose, (rows, cols) = lidar_at(way, start + HALF_NS) @ OPTICAL, np.nonzero(sparse)
        rays = CAMERA.unproject(cols, rows, np.ones(len(rows))) @ pose[:3, :3].T
        wrong.append((abs(cast(ROOM, pose[:3, 3], rays)[0] / sparse[rows, cols] - 1) > 0.03).mean())
    assert np.mean(wrong[2:]) < 0.012
