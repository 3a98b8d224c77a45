"""A random camera and LiDAR in a place, with the faults that real ones have."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from sdsm_ros.arrays import Doubles, Flags, Floats, Rgb
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.simulation.casting import Hits, cast, look
from sdsm_ros.simulation.painting import Light, paint
from sdsm_ros.simulation.places import Scenery
from sdsm_ros.simulation.shapes import GLAZED, PANES, Rows, rows_of
from sdsm_ros.simulation.things import Random, log_uniform

_SWEEP_S = 0.1
_MERGED_RADIANS = 0.0075  # as the memory keeps one earlier return to a cell
_RESCAN_RADIANS = 0.004
_MIXING_M = 1.0  # two echoes that are nearer than this come back as one


class DrawnFrame(NamedTuple):
    """What a rig records of a scene."""

    rgb: Rgb
    sparse: Floats
    truth: Floats  # exact, as far up, down and out as the LiDAR reaches
    camera: Camera
    rescan: Callable[[], Floats]  # what the LiDAR would have measured with far more beams
    is_faultless: bool


class LidarSpec(NamedTuple):
    place: Doubles  # in the world
    low: float  # the lowest and the highest elevation, in radians
    high: float
    between: float  # the angle between beams; 0 for a pattern that never repeats, as Livox's
    along: float  # the angle between returns along a beam, or their mean gap in such a pattern
    range_m: float
    fanning: float  # how much wider the beams' gaps are at 10° from the level
    is_rosette: bool  # such a pattern is a rosette, and not scattered evenly
    lag_s: float  # behind the image
    is_deskewed: bool
    beam: float  # a beam's width, in radians
    noise_m: float


def shoot(place: Scenery, random: Random, is_faultless: bool = False) -> DrawnFrame:
    """A faultless rig sees from one point, as a depth camera does."""
    is_wide = place.speed > 3
    focal_px = log_uniform(random, 550, 1300) if is_wide else log_uniform(random, 380, 1000)
    width, height = (768, 288) if is_wide else (512, 384)
    camera = Camera.pinhole(focal_px, focal_px, width / 2, 0.38 * height, width, height)
    tilt = random.normal((0, place.tilt, 0), (0.02, 0.025, 0))
    pose = rigid.rigid(cv2.Rodrigues(tilt)[0], (0, 0, place.eye_m)) @ rigid.LINK_FROM_OPTICAL
    rows = rows_of(place.shapes)
    seen = look(rows, camera, pose)
    rgb = _developed(paint(rows, seen, place.light).reshape(height, width, 3), random)

    lidar = _lidar(place, random, is_faultless)
    spots = seen.origins + np.minimum(seen.reach, 1e4)[:, None] * seen.directions
    x, y, z = (spots - lidar.place).T
    level = np.hypot(x, y)
    is_reached = (level < lidar.range_m) & (z > level * math.tan(lidar.low))
    is_reached &= z < level * math.tan(lidar.high)
    truth = np.where(is_reached, seen.reach, np.float32(0)).reshape(height, width)

    # The calibration is a little off, so the returns land beside their pixels.
    error = random.normal(0, 0 if is_faultless else random.choice([0.0003, 0.001, 0.002]), 3)
    camera_from_world = rigid.rigid(cv2.Rodrigues(error)[0], (0, 0, 0)) @ rigid.inverse(pose)
    half_view = math.atan(width / 2 / focal_px) + 0.1

    seed = int(random.integers(2**62))

    def sweep(age: int, sensor: LidarSpec = lidar) -> Floats:
        own = np.random.default_rng([seed, age])  # so that a rescan is the same whenever it is made
        points = _scan(place, sensor, half_view, age * _SWEEP_S, own, is_faultless)
        return camera.render(points, camera_from_world)

    sparse = sweep(0)
    if max(lidar.between, lidar.along) > 1.5 * _MERGED_RADIANS and random.random() < 0.3:
        earlier = [sweep(age) for age in range(1, random.integers(2, 11))]
        _merge(sparse, earlier, seen.reach.reshape(height, width), focal_px, random)
    denser = lidar._replace(between=0, along=_RESCAN_RADIANS, is_rosette=False)
    return DrawnFrame(rgb, sparse, truth, camera, partial(sweep, 0, denser), is_faultless)


def _developed(rgb: Rgb, random: Random) -> Rgb:
    """Blur, exposure, contrast, a tint and noise."""
    across, down = log_uniform(random, 0.4, 1.1) * np.array([random.choice([1, 1, 1, 2]), 1])
    blurred = cv2.GaussianBlur(rgb.astype(np.float32), (0, 0), across, sigmaY=down)
    exposure = log_uniform(random, 0.65, 1.4) * (110 / (rgb.mean() + 1)) ** 0.7
    gains = exposure * random.lognormal(0, 0.04, 3)
    blurred = blurred + random.uniform(0, 0.6) * (blurred - np.float32(rgb.mean()))
    noise = random.standard_normal(rgb.shape, np.float32) * log_uniform(random, 0.7, 9)
    return np.asarray((blurred * gains.astype(np.float32) + noise).clip(0, 255), np.uint8)


def _lidar(place: Scenery, random: Random, is_faultless: bool) -> LidarSpec:
    apart = 0 if is_faultless else place.eye_m * log_uniform(random, 0.06, 0.35)
    offset = apart * random.uniform((-2, -0.4, -0.3), (0.3, 0.4, 1))
    low, high = np.radians(random.uniform((-32, 2), (-12, 20)) * (2 if is_faultless else 1))
    between = math.radians(log_uniform(random, 0.33, 4.2))
    along = math.radians(log_uniform(random, 0.09, 0.45))
    if random.random() < 0.28:
        between, along = 0, math.radians(log_uniform(random, 0.35, 2))
    elif random.random() < 0.2:  # as 64 beams are
        between, along = np.radians(random.uniform((0.33, 0.09), (0.5, 0.2)))
    return LidarSpec(
        np.add(offset, (0, 0, place.eye_m)), low, high, between, along,
        range_m=random.uniform(70, 120),
        fanning=random.choice([0, 0, 0.5, 2]),
        is_rosette=random.random() < 0.25,
        lag_s=random.normal(0, 0.008),
        is_deskewed=random.random() < 0.5,
        beam=log_uniform(random, 0.0003, 0.002),
        noise_m=log_uniform(random, 0.004, 0.025),
    )  # fmt: skip


def _aim(
    lidar: LidarSpec, half_view: float, is_first: bool, random: Random
) -> tuple[Doubles, Doubles]:
    """Each ray's bearing and elevation, in an order that keeps neighbours together."""
    span = lidar.high - lidar.low
    if lidar.between:
        lines = np.arange(lidar.high, lidar.low, -lidar.between)[:, None] - min(0.01, span / 2)
        lines = lines * (1 + lidar.fanning * abs(lines) / math.radians(20))
        lines = lines[(lines[:, 0] > lidar.low) & (lines[:, 0] < lidar.high)]
        around = np.arange(-half_view, half_view, lidar.along)
        around = around + random.uniform(0, lidar.along, lines.shape)
        wobble = random.normal(0, 0.0003 if is_first else 0.001, lines.shape)
        return around.ravel(), np.broadcast_to(lines + wobble, around.shape).ravel()
    count = int(2 * half_view * span / lidar.along**2)
    u, v = random.random((2, count))
    if lidar.is_rosette:  # two prisms turn against each other
        phase = np.arange(count) * (2 * lidar.along / half_view) + random.uniform(0, 1e3)
        u = 0.5 + 0.35 * (np.cos(phase) + np.cos(0.6414 * phase))
        v = 0.5 + 0.35 * (np.sin(phase) - np.sin(0.6414 * phase))
    order = np.lexsort((u, np.floor(12 * v)))
    order = order[np.maximum(abs(u - 0.5), abs(v - 0.5))[order] < 0.5]
    return half_view * (2 * u[order] - 1), lidar.low + span * v[order]


def _scan(
    place: Scenery,
    lidar: LidarSpec,
    half_view: float,
    age_s: float,
    random: Random,
    is_faultless: bool,
) -> Doubles:
    """Points in the world, where the rig believes them to be."""
    around, up = _aim(lidar, half_view, not age_s, random)

    def rays(spread: float) -> Doubles:
        a, e = (angle + random.normal(0, spread, len(up)) for angle in (around, up))
        return np.c_[np.cos(e) * np.cos(a), np.cos(e) * np.sin(a), np.sin(e)]

    ways, origin = rays(0), lidar.place - (place.speed * age_s, 0, 0)
    if is_faultless:
        hits = cast(rows_of(place.shapes), origin, ways)
        is_back = hits.reach < lidar.range_m
        return np.asarray(origin + hits.reach[is_back, None] * ways[is_back])
    rows = rows_of(place.shapes, lidar.lag_s - age_s)
    moved = np.outer(lidar.lag_s - around * (_SWEEP_S / math.tau), (place.speed, 0, 0))
    origins = origin + moved * (0.1 if lidar.is_deskewed else 1)
    hits = cast(rows, origins, ways)
    passes = np.flatnonzero(_is_glass(rows, hits) & (random.random(len(up)) < 0.5))
    behind = cast(rows[rows["finish"] != GLAZED], origins[passes], ways[passes]).reach
    # A beam has a width. At an outline it returns the nearer surface, or a mix of the two.
    ranges, other = (
        np.minimum(each.reach, 1e4) for each in (hits, cast(rows, origins, rays(lidar.beam)))
    )
    gap, share = ranges - other, random.random(len(up))
    is_mixed = (abs(gap) < _MIXING_M) | (share < 0.01)
    pull = np.where(is_mixed, 0.5 * random.random(len(up)), (gap > 0) & (share < 0.6))
    ranges = ranges - gap * pull
    ranges[passes] = behind
    ranges += random.normal(0, lidar.noise_m, len(up))
    if lidar.between:  # each beam has an error of its own
        beams, beam_of = np.unique(up, return_inverse=True)
        ranges += random.normal(0, lidar.noise_m, len(beams))[beam_of]
    is_back = (ranges < lidar.range_m) & (ranges > 0.3) & _is_echoed(rows, hits, lidar, random)
    slip = random.normal(0, 0.005 * bool(age_s), 3)  # an earlier sweep is never aligned exactly
    return np.asarray(origin + slip + ranges[is_back, None] * ways[is_back])


def _is_glass(rows: Rows, hits: Hits) -> Flags:
    height = hits.origins[:, 2] + np.minimum(hits.reach, 1e4) * hits.directions[:, 2]
    is_glazed = (hits.shape >= 0) & (rows["finish"][hits.shape] == GLAZED)
    return np.asarray(is_glazed & (height > PANES[0]) & (height < PANES[1]))


def _is_echoed(rows: Rows, hits: Hits, lidar: LidarSpec, random: Random) -> Flags:
    """Glass, and what is dark, far or met at a graze, often return nothing."""
    brightness = paint(rows, hits, Light()).mean(axis=1) / 128
    facing = np.abs((hits.normals(rows) * hits.directions).sum(axis=1))
    reach = 2.5 * lidar.range_m * np.sqrt(brightness * facing**0.8)
    kept = random.choice([1, 1, 1, 0.9, 0.5]) * np.where(_is_glass(rows, hits), 0.5, 1)
    is_strong = hits.reach < reach * random.lognormal(0, 0.2, len(reach))
    return np.asarray(is_strong & (random.random(len(reach)) < kept))


def _merge(
    sparse: Floats, earlier: list[Floats], depth: Floats, focal_px: float, random: Random
) -> None:
    """Add earlier sweeps to the free cells, newest first. Most stale returns are dropped."""
    cell = max(round(_MERGED_RADIANS * focal_px), 2)
    rows, cols = np.indices(sparse.shape) // cell
    cells = rows * sparse.shape[1] + cols
    for old in earlier:
        at = np.flatnonzero(old)
        is_vetted = (abs(old.flat[at] - depth.flat[at]) < 0.1 * old.flat[at]) | (
            random.random(len(at)) < 0.25
        )
        at = at[is_vetted & ~np.isin(cells.flat[at], cells[sparse > 0])]
        at = at[np.unique(cells.flat[at], return_index=True)[1]]
        sparse.flat[at] = old.flat[at]
