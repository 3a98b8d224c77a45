"""Ray-cast scenes whose depth is known at every pixel, seen by a camera and a level LiDAR.

The world has x ahead, y to the left and z up, and its floor is z = 0. Each scene is a function of
a seed, and gives a `View`.
"""

from dataclasses import dataclass, replace

import numpy as np

from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.clouds import Cloud
from sdsm_ros.sensors.projection import Sweep
from sdsm_ros.simulation import casting
from sdsm_ros.simulation.shapes import POST, Shape, rows_of

FLOOR, NOTHING = 0, -1  # in place of a shape's number, which counts from 1
ELEVATIONS = {16: np.linspace(-15, 15, 16), 64: np.linspace(-24.8, 2, 64)}  # a VLP-16, an HDL-64
AZIMUTH_STEP = 0.2
NOISE_M = 0.01
REACH_M = 100
LONG_LENS = Camera.pinhole(720, 720, 319.5, 111.5, 640, 288)
WIDE_LENS = Camera.pinhole(360, 360, 199.5, 149.5, 400, 300)
_LEVEL = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]], float)  # world from an upright camera


@dataclass(frozen=True)
class Box:
    low: tuple
    high: tuple

    @property
    def shape(self):
        return Shape(self.low, self.high)


@dataclass(frozen=True)
class Pole:
    x: float
    y: float
    diameter: float
    height: float

    @property
    def shape(self):
        x, y, half = self.x, self.y, self.diameter / 2
        return Shape((x - half, y - half, 0), (x + half, y + half, self.height), form=POST)


@dataclass(frozen=True)
class View:
    camera: Camera
    world_from_camera: np.ndarray
    shapes: tuple
    rgb: np.ndarray
    truth: np.ndarray  # H×W depth, 0 in the sky
    seen: np.ndarray  # H×W: the shape at each pixel
    cloud: Cloud  # in the LiDAR's frame
    camera_from_lidar: np.ndarray
    hits: np.ndarray  # per point: its shape, or NOTHING for dust
    beams: np.ndarray  # per point
    normals: np.ndarray  # per point, in the world

    @property
    def sparse(self):
        return self.camera.render(self.cloud.points, self.camera_from_lidar)

    @property
    def sweep(self):
        return Sweep(self.cloud, self.camera_from_lidar)

    def returns(self):
        """Index in the cloud, column, row and depth of the points that `sparse` holds."""
        cols, rows, depths, inside = self.camera.project(self.cloud.points, self.camera_from_lidar)
        index = np.flatnonzero(inside)
        cols, rows = np.rint(cols[index]).astype(int), np.rint(rows[index]).astype(int)
        kept = self.sparse[rows, cols] == depths[index]
        return index[kept], cols[kept], rows[kept], depths[index][kept]

    def in_world(self, points):
        """From the optical frame. Columns after the third are ignored."""
        return points[:, :3] @ self.world_from_camera[:3, :3].T + self.world_from_camera[:3, 3]

    def points_of(self, depth):
        """H×W×3 in the world."""
        rows, cols = np.indices(depth.shape).reshape(2, -1)
        points = self.in_world(self.camera.unproject(cols, rows, depth.ravel()))
        return points.reshape(*depth.shape, 3)


def cast(shapes, origin, rays):
    """For each ray: the multiple of it that reaches a surface, the shape, and the normal."""
    rows = rows_of(each.shape for each in shapes)
    hits = casting.cast(rows, origin, rays)
    which, normals = np.where(hits.reach > REACH_M, NOTHING, hits.shape + 1), hits.normals(rows)
    for number, pole in enumerate(shapes, 1):
        if isinstance(pole, Pole):  # too thin to be followed as a plane, so it faces the viewer
            normals[which == number] = pole.x - origin[0], pole.y - origin[1], 0
    return np.where(which == NOTHING, 0, hits.reach).astype(float), which, normals


def look(shapes, seed, beams, camera=LONG_LENS, height=1.6, roll=0, lidar_offset=(-0.1, 0, 0.1)):
    """`roll` turns the camera about its axis, in degrees. The LiDAR stays level."""
    random = np.random.default_rng([seed, 1])
    cos, sin = np.cos(np.radians(roll)), np.sin(np.radians(roll))
    turn, eye = _LEVEL @ [[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]], np.array([0, 0, height])
    size = camera.height, camera.width
    rows, cols = np.indices(size).reshape(2, -1)
    rays = camera.unproject(cols, rows, np.ones(len(rows))) @ turn.T
    truth, seen, normals = cast(shapes, eye, rays)

    paints = np.r_[[(95, 95, 100)], random.integers(30, 230, (len(shapes), 3)), [(190, 215, 245)]]
    spots = eye + truth[:, None] * rays
    stripes = (spots.sum(1) % 3 < 0.4) & (seen != NOTHING)  # colour edges with no depth edge
    light = (1 - 0.2 * (np.abs(normals).argmax(1) == 1)) * (1 - 0.25 * stripes)
    rgb = paints[seen] * light[:, None] + random.normal(0, 2, (len(rays), 1))

    azimuths = np.radians(np.arange(-45, 45, AZIMUTH_STEP) + random.uniform(0, AZIMUTH_STEP))
    up, around = (a.ravel() for a in np.meshgrid(np.radians(ELEVATIONS[beams]), azimuths))
    shots = np.c_[np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)]
    ranges, hits, faces = cast(shapes, eye + lidar_offset, shots)
    points = shots * (ranges + random.normal(0, NOISE_M, len(ranges)))[:, None]
    real, world_from_camera = hits != NOTHING, rigid.rigid(turn, eye)
    return View(
        camera=camera,
        world_from_camera=world_from_camera,
        shapes=tuple(shapes),
        rgb=np.clip(rgb, 0, 255).astype(np.uint8).reshape(*size, 3),
        truth=truth.astype(np.float32).reshape(size),
        seen=seen.reshape(size),
        cloud=Cloud(points[real].astype(np.float32)),
        camera_from_lidar=rigid.rigid(turn.T, turn.T @ lidar_offset),
        hits=hits[real],
        beams=(np.arange(len(shots)) % beams)[real],
        normals=faces[real],
    )


def _wall(x):
    return Box((x, -60, 0), (x + 1, 60, 12))


def poles(seed, beams):
    """Eight poles of 5 to 20 cm at 10 to 30 m, before a wall for even seeds and else the sky."""
    random = np.random.default_rng(seed)
    bearings = np.radians(np.linspace(-20, 20, 8) + random.uniform(-1.5, 1.5, 8))
    sizes = random.uniform((10, 0.05, 1.2), (30, 0.2, 4), (8, 3))
    shapes = [
        Pole(far * np.cos(bearing), far * np.sin(bearing), diameter, height)
        for bearing, (far, diameter, height) in zip(bearings, sizes, strict=True)
    ]
    return look(shapes + [_wall(random.uniform(34, 50))] * (seed % 2 == 0), seed, beams)


def obstacles(seed, beams, **mounting):
    """People, cars and a sign over the road, with depth edges of metres to a wall behind."""
    random = np.random.default_rng(seed)
    shapes = [_wall(random.uniform(25, 45))]
    for depth, width, low, high in [(0.3, 0.5, 0, 1.75)] * 3 + [(4, 1.8, 0, 1.5)] * 2:
        x = random.uniform(6, 20)
        y = x * random.uniform(-0.4, 0.4)
        shapes.append(Box((x, y - width / 2, low), (x + depth, y + width / 2, high)))
    x, y = random.uniform((12, -3), (20, 3))
    return look([*shapes, Box((x, y, 2.0), (x + 0.1, y + 1.5, 2.8))], seed, beams, **mounting)


def floor(seed, beams, height, roll=0):
    """An empty floor up to a wall, which stands farther off for a higher camera."""
    far = np.random.default_rng(seed).uniform(0.8, 1.2) * (6 + 12 * height)
    return look([_wall(far)], seed, beams, WIDE_LENS, height, roll)


def dusty(view, seed, specks=None):
    """1 % of the beams also return from 1 to 3 m, and a few of those agree by chance.

    Or else `specks` of the beams in view do, each from a distance of its own.
    """
    random = np.random.default_rng([seed, 2])
    picked = np.flatnonzero(random.random(len(view.hits)) < 0.01)
    ranges = random.uniform(1, 3, len(picked))
    if specks:
        picked, ranges = random.choice(view.returns()[0], specks), np.geomspace(0.7, 3, specks)
    rays = view.cloud.points[picked]
    dust = rays * (ranges / np.linalg.norm(rays, axis=1))[:, None]
    return replace(
        view,
        cloud=Cloud(np.r_[view.cloud.points, dust].astype(np.float32)),
        hits=np.r_[view.hits, np.full(len(dust), NOTHING)],
        beams=np.r_[view.beams, view.beams[picked]],
        normals=np.r_[view.normals, rays],
    )
