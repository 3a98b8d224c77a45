"""Where rays meet shapes. It is quickest if rays that are neighbours in the array point alike."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sdsm_ros.arrays import Doubles, Floats
from sdsm_ros.backends.jit import inlined, kernel
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.simulation.shapes import BALL, BOX, FOLIAGE, GROUND, POST, SKY, Rows, Triple

_BUNDLE = 64  # rays that skip a shape together, if none of them can meet it
_LEAF_SHARE, _LEAF_STEPS = 0.3, 48


class Hits(NamedTuple):
    """Ray n is origins[n] + t·directions[n], and meets shape[n] at t = reach[n]."""

    origins: Doubles
    directions: Doubles
    reach: Floats  # infinite in the sky
    shape: NDArray[np.int16]

    def normals(self, rows: Rows) -> Floats:
        normals = np.empty((len(self.reach), 3), np.float32)
        _find_normals(rows, *self, normals)
        return normals


def cast(rows: Rows, origins: ArrayLike, directions: ArrayLike) -> Hits:
    """`rows` come from `rows_of`. There is one origin, or one for each ray."""
    directions = np.ascontiguousarray(directions, np.float64).reshape(-1, 3)
    origins = np.array(np.broadcast_to(origins, directions.shape), np.float64, order="C")
    count = len(directions)
    hits = Hits(origins, directions, np.empty(count, np.float32), np.empty(count, np.int16))
    _cast(rows, *hits, np.empty((6, _BUNDLE)), np.empty((3, 4)))
    return hits


def look(rows: Rows, camera: Camera, world_from_camera: Doubles) -> Hits:
    """A pinhole's pixels, row by row. Each one's reach is its depth."""
    right, down, ahead, eye = world_from_camera[:3].T
    across = ((np.arange(camera.width) - camera.cx) / camera.fx)[:, None] * right + ahead
    below = ((np.arange(camera.height) - camera.cy) / camera.fy)[:, None] * down
    return cast(rows, eye, across + below[:, None])


@inlined
def scatter(x: float, y: float, z: float) -> float:
    """A pseudo-random number from 0 to 1, which is the same all over one unit cube."""
    mixed = math.floor(x) * 374761393 + math.floor(y) * 668265263 + math.floor(z) * 2147483629
    mixed = ((mixed ^ (mixed >> 13)) & 0xFFFFFFFF) * 1274126177
    return ((mixed ^ (mixed >> 16)) & 0xFFFF) / 65536


@inlined
def _in_units(row: np.void, x: float, y: float, z: float) -> Triple:
    """A vector in the shape's own axes, on which it spans -1 to 1."""
    turn, half = row["turn"], row["half"]
    return (
        (turn[0, 0] * x + turn[0, 1] * y + turn[0, 2] * z) / half[0],
        (turn[1, 0] * x + turn[1, 1] * y + turn[1, 2] * z) / half[1],
        (turn[2, 0] * x + turn[2, 1] * y + turn[2, 2] * z) / half[2],
    )


@inlined
def own_place(row: np.void, x: float, y: float, z: float) -> Triple:
    return _in_units(row, x - row["centre"][0], y - row["centre"][1], z - row["centre"][2])


@inlined
def _meet(row: np.void, origin: Doubles, direction: Doubles) -> float:
    start = own_place(row, origin[0], origin[1], origin[2])
    way = _in_units(row, direction[0], direction[1], direction[2])
    round_axes = 0 if row["form"] == BOX else 2 if row["form"] == POST else 3
    enter, leave, square, along, outside = 0.0, math.inf, 1e-30, 0.0, -1.0
    for axis in range(3):
        if axis < round_axes:
            square, along = square + way[axis] ** 2, along - start[axis] * way[axis]
            outside += start[axis] ** 2
        else:
            run = 1 / (way[axis] + 1e-12)
            low, high = (-1 - start[axis]) * run, (1 - start[axis]) * run
            enter, leave = max(enter, min(low, high)), min(leave, max(low, high))
    if round_axes:
        inside = along**2 - square * outside
        if inside <= 0:
            return math.inf
        root = math.sqrt(inside)
        enter, leave = max(enter, (along - root) / square), min(leave, (along + root) / square)
    if row["form"] == FOLIAGE:
        return _first_leaf(row, start, way, enter, leave)
    return enter if enter < leave else math.inf


@inlined
def _first_leaf(row: np.void, start: Triple, way: Triple, enter: float, leave: float) -> float:
    """Leaves are cubes that come in clumps, and thin out towards the rim."""
    half, leaf = row["half"], row["grain_m"]
    cells = half[0] / leaf, half[1] / leaf, half[2] / leaf
    pace = max(abs(way[0]) * cells[0], abs(way[1]) * cells[1], abs(way[2]) * cells[2])
    for step in range(_LEAF_STEPS):
        t = enter + 0.7 * step / pace
        if t >= leave:
            return math.inf
        u, v, w = start[0] + t * way[0], start[1] + t * way[1], start[2] + t * way[2]
        x, y, z = u * cells[0] + 97 * half[0], v * cells[1], w * cells[2]
        share = _LEAF_SHARE * (1.1 - u * u - v * v - w * w) * 3 * scatter(x / 4, y / 4, z / 4) ** 2
        if scatter(x, y, z) < share:
            return t
    return t


@inlined
def _earliest(row: np.void, ranges: Doubles) -> float:
    """No ray of a bundle enters the shape's bounds before this t.

    ranges[axis] has the least and greatest origin, and then the least and greatest direction.
    """
    enter, leave = 0.0, math.inf
    for axis in range(3):
        for side in range(2):
            sign = 1 - 2 * side
            room = sign * (row["bounds"][1 - side, axis] - ranges[axis, side]) + 1e-6
            pace = sign * ranges[axis, 2 + side]
            if pace > 0:
                leave = min(leave, room / pace)
            elif room < 0:
                enter = max(enter, room / pace if pace < 0 else math.inf)
        if enter > leave:
            return math.inf
    return enter


@kernel
def _cast(
    rows: Rows, origins: Doubles, directions: Doubles, reach: Floats, shape: NDArray[np.int16],
    rays: Doubles, ranges: Doubles,
) -> None:  # fmt: skip
    for first in range(0, len(reach), _BUNDLE):
        count, farthest = min(_BUNDLE, len(reach) - first), 0.0
        nearest, which = reach[first:], shape[first:]
        for axis in range(3):
            least, most, slowest, fastest = math.inf, -math.inf, math.inf, -math.inf
            for ray in range(count):
                place, pace = origins[first + ray, axis], directions[first + ray, axis]
                rays[axis, ray], rays[3 + axis, ray] = place, 1 / (pace + 1e-12)
                least, most = min(least, place), max(most, place)
                slowest, fastest = min(slowest, pace), max(fastest, pace)
            ranges[axis, 0], ranges[axis, 1] = least, most
            ranges[axis, 2], ranges[axis, 3] = slowest, fastest
        for ray in range(count):
            nearest[ray] = -rays[2, ray] * rays[5, ray] if rays[5, ray] < 0 else math.inf
            which[ray] = GROUND if rays[5, ray] < 0 else SKY
            farthest = max(farthest, nearest[ray])
        for number in range(len(rows)):
            row = rows[number]
            if not _earliest(row, ranges) < farthest:
                continue
            is_plain, farthest = row["form"] == BOX and not (row["yaw"] or row["pitch"]), 0.0
            for ray in range(count):
                t, leave = 0.0, math.inf
                for axis in range(3):
                    low = (row["bounds"][0, axis] - rays[axis, ray]) * rays[3 + axis, ray]
                    high = (row["bounds"][1, axis] - rays[axis, ray]) * rays[3 + axis, ray]
                    t, leave = max(t, min(low, high)), min(leave, max(low, high))
                if t < min(leave, nearest[ray]):
                    t = t if is_plain else _meet(row, origins[first + ray], directions[first + ray])
                    if t < nearest[ray]:
                        nearest[ray], which[ray] = t, number
                farthest = max(farthest, nearest[ray])


@kernel
def _find_normals(
    rows: Rows, origins: Doubles, directions: Doubles, reach: Floats, shape: NDArray[np.int16],
    normals: Floats,
) -> None:  # fmt: skip
    for ray in range(len(reach)):
        normals[ray, 0], normals[ray, 1], normals[ray, 2] = 0, 0, 1
        if shape[ray] < 0:
            continue
        row, start, way, t = rows[shape[ray]], origins[ray], directions[ray], reach[ray]
        u, v, w = own_place(
            row, start[0] + t * way[0], start[1] + t * way[1], start[2] + t * way[2]
        )
        if row["form"] != BALL and row["form"] != FOLIAGE:
            side = math.hypot(u, v) if row["form"] == POST else max(abs(u), abs(v))
            if abs(w) > side:
                u, v = 0.0, 0.0
            elif row["form"] == POST:
                w = 0.0
            else:
                u, v, w = (u, 0.0, 0.0) if abs(u) > abs(v) else (0.0, v, 0.0)
        u, v, w = u / row["half"][0], v / row["half"][1], w / row["half"][2]
        length = math.sqrt(u * u + v * v + w * w) + 1e-12
        for axis in range(3):
            turned = u * row["turn"][0, axis] + v * row["turn"][1, axis] + w * row["turn"][2, axis]
            normals[ray, axis] = turned / length
