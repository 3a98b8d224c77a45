"""One frame as another rig might have seen it, with the truth that the network is to predict."""

from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from sdsm_ros.arrays import Floats
from sdsm_ros.io.datasets.dataset import Dataset
from sdsm_ros.io.datasets.layers.labels import visible_returns
from sdsm_ros.io.datasets.layers.thinning import BAND_DEG
from sdsm_ros.io.datasets.sources.kitti_calibration import nominal_mount
from sdsm_ros.model.lattice import STEPS
from sdsm_ros.returns import is_return
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.simulation.rigs import DrawnFrame
from sdsm_ros.simulation.things import Random, log_uniform


@dataclass(frozen=True)
class Task:
    rgb: NDArray[np.uint8]
    sparse: Floats
    truth: Floats
    focal_px: float


@dataclass(frozen=True)
class Original:
    """A frame as it was recorded. Without a scan, the truth is dense and lines are drawn on it."""

    task: Task
    elevation_deg: NDArray[np.float32] | None = None  # of each return, from the LiDAR
    is_own_truth: bool = False  # the truth is the scan's visible returns


def load(source: Dataset, index: int, assumed_focal_px: float) -> Original:
    frame = source[index]
    height, width = frame.sparse.shape
    focal_px = frame.focal_px or assumed_focal_px
    if source.subsample and frame.truth is not None:
        return Original(Task(frame.rgb, frame.sparse, frame.truth, focal_px))
    camera = frame.camera or Camera.pinhole(
        focal_px, focal_px, width / 2, height / 2, width, height
    )
    mount = source.sweep(index).camera_from_lidar
    lidar_from_camera = rigid.inverse(nominal_mount() if mount is None else mount)
    x, y, z = np.nan_to_num(rigid.move(lidar_from_camera, camera.points_of(frame.sparse))).T
    truth = frame.truth
    if truth is None:
        truth = np.where(visible_returns(frame.sparse, focal_px), frame.sparse, np.float32(0))
    elevation_deg = np.degrees(np.arctan2(z, np.hypot(x, y)))
    task = Task(frame.rgb, frame.sparse, truth, focal_px)
    return Original(task, elevation_deg, frame.truth is None)


def drawn_tasks(shot: DrawnFrame, random: Random) -> list[Task]:
    """Against the exact depth, and against more of the LiDAR's own returns.

    The first teaches where outlines are. With it alone, the network trusts the image more than
    real rigs deserve.
    """
    focal_px = shot.camera.focal_px
    exact = Task(shot.rgb, shot.sparse, shot.truth, focal_px)
    if shot.is_faultless:
        return [_reframed(exact, 1, random) for _ in range(2)]
    rescan = shot.rescan()
    measured = replace(exact, truth=rescan * visible_returns(rescan, focal_px))
    tasks = [_misaligned(measured, 0.002, random) for _ in range(2)]
    tasks[0] = exact if random.random() < 0.5 else tasks[0]
    return [_reframed(task, 1, random) for task in tasks]


def vary(original: Original, random: Random) -> Task:
    task = original.task
    if original.elevation_deg is None:
        task = replace(task, sparse=_drawn_scan(task.truth, task.focal_px, random))
        scale = random.choice([1, 1, 3, 8]) if task.truth.max() < 12 else 1
    else:
        task = _thinned(original, random)
        is_whole = task.sparse is original.task.sparse
        scale = 1 if is_whole or random.random() < 0.55 else log_uniform(random, 0.6, 2.0)
        if original.is_own_truth and random.random() < 0.55:
            task = _misaligned(task, 0.004, random)
    contrast = log_uniform(random, 0.55, 1.2) if random.random() < 0.5 else 1.0
    rgb = cv2.convertScaleAbs(task.rgb, alpha=contrast, beta=max(60 * (1 - contrast), 0))
    return _reframed(replace(task, rgb=np.asarray(rgb, np.uint8)), scale, random)


def _misaligned(task: Task, radians: float, random: Random) -> Task:
    shift = np.rint(random.normal(0, radians * task.focal_px, 2)).astype(int)
    return replace(task, rgb=np.roll(task.rgb, tuple(shift), (0, 1)))


def _reframed(task: Task, scale: float, random: Random) -> Task:
    """Mirrored or rolled at times, and cut so that other pixels are the lattice's sites."""
    turns = int(random.integers(1, 4)) if random.random() < 0.07 else 0
    mirror, (top, left) = random.choice([1, -1]), random.integers(STEPS[-1], size=2)

    def turned(image: Any) -> Any:
        # The crop moves other pixels onto the sites.
        return np.ascontiguousarray(np.rot90(image[top:, left:][:, ::mirror], turns))

    sparse, truth = (turned(depth) * np.float32(scale) for depth in (task.sparse, task.truth))
    return Task(turned(task.rgb), sparse, truth, task.focal_px)


def _thinned(original: Original, random: Random) -> Task:
    task, elevation_deg = original.task, original.elevation_deg
    assert elevation_deg is not None
    if not original.is_own_truth and random.random() < 0.45:
        return task
    returns = np.flatnonzero(is_return(task.sparse))
    period = random.integers(2, 12 if original.is_own_truth else 6)
    on_beams = np.floor(elevation_deg / BAND_DEG + random.uniform(0, period)) % period == 0
    chances, pattern = random.random(len(returns)), random.random()
    seen = np.ones(len(returns), np.bool_)  # by the sensor that is imitated, if it had every beam
    if pattern < 0.2:
        kept = chances < log_uniform(random, 0.03, 0.6)
    elif pattern < 0.42 and original.is_own_truth:
        seen = np.floor(elevation_deg / BAND_DEG) % random.integers(2, 6) == 0
        kept = chances < random.uniform(0.12, 0.5)
    else:
        kept = on_beams & (chances < random.choice([1, 1, 0.5]))
    if original.is_own_truth and random.random() < 0.4:  # few beams reach the ground
        seen &= elevation_deg > random.uniform(-13, -6)
    if original.is_own_truth and random.random() < 0.3:  # dark or wet patches return nothing
        patches = cv2.resize(random.random((6, 24)), task.sparse.shape[::-1]).flat[returns]
        seen &= patches > random.uniform(0.25, 0.5)

    def only(depth: Floats, chosen: NDArray[np.bool_]) -> Floats:
        part = np.zeros_like(depth)
        part.flat[returns[chosen]] = depth.flat[returns[chosen]]
        return part

    truth = only(task.truth, seen & ~kept) if original.is_own_truth else task.truth
    return replace(task, sparse=only(task.sparse, seen & kept), truth=truth)


def _drawn_scan(truth: Floats, focal_px: float, random: Random) -> Floats:
    """Curved scan lines, or scattered returns, with a little noise."""
    height, width = truth.shape
    if random.random() < 0.4:
        count = int(truth.size * log_uniform(random, 0.001, 0.03)) + 1
        rows, cols = random.integers(height, size=count), random.integers(width, size=count)
    else:
        between = max(focal_px * np.radians(log_uniform(random, 0.5, 3)), 2)
        along = max(focal_px * np.radians(log_uniform(random, 0.1, 0.45)), 1)
        lines = np.arange(-height / 2, height / 2, between)[:, None] + random.uniform(0, between)
        x = np.arange(0, width, along) + random.uniform(0, along, lines.shape) - width / 2
        y = lines * np.hypot(1, x / focal_px) + random.normal(0, 0.02) * x
        rows, cols = np.floor(y + height / 2).astype(int), np.floor(x + width / 2).astype(int)
        inside = (rows >= 0) & (rows < height) & (cols < width)
        rows, cols = rows[inside], cols[inside]
    sparse = np.zeros_like(truth)
    noise = random.normal(1, random.choice([0, 0.001, 0.003]), len(rows))
    sparse[rows, cols] = truth[rows, cols] * noise
    return sparse
