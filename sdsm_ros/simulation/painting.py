"""The colours that rays see. Patterns and shadows are colour edges with no depth edge."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sdsm_ros.arrays import Doubles, Floats, Rgb, floats
from sdsm_ros.backends.jit import inlined, kernel
from sdsm_ros.simulation import shapes
from sdsm_ros.simulation.casting import Hits, cast, own_place, scatter
from sdsm_ros.simulation.shapes import GLAZED, GROUND, PANES, SKY, Rows, Triple

_FINEST_RADIANS = 0.004  # a finer pattern fades, as a lens would blur it


class Light(NamedTuple):
    ambient: float = 1.0
    sun: Triple = (0, 0, 0)  # points at it; the length is its brightness
    shadow_m: float = math.inf  # farther things, such as a ceiling, cast no shadow


def paint(rows: Rows, hits: Hits, light: Light) -> Rgb:
    """The colour of each ray, as N×3."""
    rgb, sunshine = np.empty((len(hits.reach), 3), np.uint8), np.zeros_like(hits.reach)
    if any(light.sun):
        sunshine = np.maximum(hits.normals(rows) @ floats(light.sun), 0) * (hits.shape != SKY)
        lit = np.flatnonzero(sunshine)
        way = np.divide(light.sun, math.hypot(*light.sun))
        spots = hits.origins[lit] + (0.999 * hits.reach[lit, None]) * hits.directions[lit]
        blockers = cast(rows, spots, np.broadcast_to(way, spots.shape))
        sunshine[lit[blockers.reach < light.shadow_m]] = 0
    _paint(rows, *hits, light.ambient, sunshine, rgb)
    return rgb


@inlined
def _smooth_noise(x: float, y: float, z: float) -> float:
    """From -0.5 to 0.5. It is 2-D noise on sheared axes, so that it varies on every surface."""
    u, v = x + 0.53 * y + 0.31 * z, z + 0.71 * y - 0.43 * x
    across, down = u - math.floor(u), v - math.floor(v)
    upper = scatter(u, v, 0) * (1 - across) + scatter(u + 1, v, 0) * across
    lower = scatter(u, v + 1, 0) * (1 - across) + scatter(u + 1, v + 1, 0) * across
    return upper * (1 - down) + lower * down - 0.5


@inlined
def _pattern(row: np.void, x: float, y: float, z: float, distance: float) -> float:
    """From about -1 to 1."""
    u, v, w = own_place(row, x, y, z)
    size = row["grain_m"]
    u, v, w = u * row["half"][0] / size, v * row["half"][1] / size, w * row["half"][2] / size
    shown = size / (_FINEST_RADIANS * distance + 1e-9)
    coarse = _smooth_noise(u / 4 + row["colour"][0], v / 4, w / 4)
    fine = min(shown, 1) * _smooth_noise(u, v, w)
    finest = min(shown / 4, 1) * _smooth_noise(4 * u, 4 * v, 4 * w)
    if row["form"] == shapes.FOLIAGE:
        return coarse + min(shown, 1) * 2 * (scatter(u, v, w) - 0.5)
    if row["finish"] == shapes.PATCHED:
        return (0.7 if coarse + 0.4 * fine > 0.1 else -0.4) + 0.4 * finest
    if row["finish"] == shapes.TILED:
        tile = scatter(u / 2 + 0.31, v / 2 + 0.17, w + 0.23) - 0.5
        return min(shown, 1) * (1.6 * tile) + 0.3 * (coarse + finest)
    return coarse + fine + 0.7 * finest


@kernel
def _paint(
    rows: Rows, origins: Doubles, directions: Doubles, reach: Floats, shape: NDArray[np.int16],
    ambient: float, sunshine: Floats, rgb: Rgb,
) -> None:  # fmt: skip
    for ray in range(len(reach)):
        start, way, t = origins[ray], directions[ray], min(reach[ray], 1e4)
        x, y, z = start[0] + t * way[0], start[1] + t * way[1], start[2] + t * way[2]
        light, grain = ambient, (int(x * 12) * 7349 ^ int(y * 12) * 9151 ^ int(z * 12) * 5801) % 13
        if shape[ray] == SKY:
            red, green, blue, light, grain = 200 - 250 * way[2], 220 - 150 * way[2], 245.0, 1.0, 6
        elif shape[ray] == GROUND:
            marked = abs(abs(y) - 1.8) < 0.07 and x % 6 < 3
            grey = 225.0 if marked else 88.0 if abs(y) < 5.2 else 150.0
            red, green, blue = grey, grey, grey + 4
        else:
            row = rows[shape[ray]]
            red, green, blue = row["colour"]
            is_top, is_front = z > row["bounds"][1, 2] - 1e-3, x < row["bounds"][0, 0] + 1e-3
            light *= 1.0 if is_top else 0.9 if is_front else 0.72
            is_window = row["finish"] == shapes.BUILDING and (x + y) % 3 < 1.3 and 1 < z % 3 < 2.4
            if is_window or (row["finish"] == GLAZED and PANES[0] < z < PANES[1]):
                red, green, blue = 60.0, 75.0, 95.0
            elif row["contrast"]:
                shade, grain = row["contrast"] * _pattern(row, x, y, z, t), 6
                size = 2 * row["grain_m"]
                hue = 0.4 * row["contrast"] * _smooth_noise(z / size, x / size, y / size)
                red *= 1 + shade + hue
                green *= 1 + shade
                blue *= 1 + shade - hue
        light += sunshine[ray]
        for channel, value in enumerate((red, green, blue)):
            rgb[ray, channel] = int(min(max(value * light + (grain - 6), 0), 255))
