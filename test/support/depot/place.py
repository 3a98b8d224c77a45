"""The depot, and the two drives through it. The robot starts at the origin, along x."""

import math
from typing import NamedTuple

import numpy as np

from sdsm_ros.simulation.shapes import MOTTLED, POST, TILED, Shape, rows_of
from sdsm_ros.simulation.things import Builder

ROOM = np.array([[-4.53, -4.27], [10.46, 5.34]])  # the walls' inner corners
_HEIGHT_M, _WALK_S = 3.6, 6.0


def _solid(low, high, colour, finish=MOTTLED, **details):
    return Shape(low, high, colour, finish, **{"contrast": 0.25, "grain_m": 0.15} | details)


THINGS = {
    "toolbox": [_solid((5.92, -0.27, 0), (6.22, 0.23, 0.24), (170, 50, 45))],
    "pallet": [_solid((6.03, 0.72, 0), (6.83, 1.72, 0.16), (175, 140, 95))],
    "beam": [_solid((6.14, -1.83, 0), (6.28, -0.73, 0.19), (70, 85, 115))],
    "post": [_solid((6.83, -0.56, 0), (6.87, -0.52, 1.1), (225, 190, 40), form=POST)],
    "bar": [_solid((6.92, -2.32, 0.42), (6.97, -1.12, 0.47), (215, 215, 220))],
}


def _furniture():
    made = Builder(np.random.default_rng(1))
    for x, y in ((-1, -3.5), (4.5, -3.5), (0.5, 4.5), (6.5, 4.5)):
        made.at(x, y).shelves()
    for x, y in ((9.2, -2.2), (9.3, 2.4), (1.6, 1.3), (-3.6, -0.5), (-3.6, 3)):
        made.at(x, y).block(0.9, 0.7, made.between(0.7, 1.5))
    feet = [_solid((6.91, y, 0), (6.98, y + 0.07, 0.5), (60, 60, 65)) for y in (-2.39, -1.12)]
    floor = _solid((-60, -60, -0.1), (60, 60, 0.001), (128, 128, 122), grain_m=0.5)
    return [floor, *made.shapes, *feet, *(part for parts in THINGS.values() for part in parts)]


def _shell():
    (west, south), (east, north) = ROOM.tolist()
    corners = [
        ((west - 0.2, south, 0), (west, north, _HEIGHT_M)),
        ((east, south, 0), (east + 0.2, north, _HEIGHT_M)),
        ((west, south - 0.2, 0), (east, south, _HEIGHT_M)),
        ((west, north, 0), (east, north + 0.2, _HEIGHT_M)),
        ((west, south, _HEIGHT_M), (east, north, _HEIGHT_M + 0.2)),
    ]
    return [_solid(*each, (185, 188, 180), TILED, contrast=0.12, grain_m=0.6) for each in corners]


FURNITURE, SHELL = rows_of(_furniture()), rows_of(_shell())


def _people(*walks):
    made = Builder(np.random.default_rng(2))
    for start, end in np.array(walks):
        x, y = end - start
        made.at(*start, math.atan2(y, x), speed=math.hypot(x, y) / _WALK_S).person()
    return made.shapes


class Drive(NamedTuple):
    """It repeats after each lap, and so do the people, who walk there and back."""

    lap_s: float
    commands: list  # seconds, m/s and rad/s, with even changes between them
    walkers: list

    def people(self, seconds):
        return rows_of(self.walkers, _WALK_S - abs(_WALK_S - seconds % (2 * _WALK_S)))


APPROACH = Drive(
    9.0,
    [(0, 0.9, 0), (1, 0.9, 0.12), (2.5, 0.9, -0.14), (4, 0.9, 0.07), (4.8, 0.9, 0), (5.8, 0, 0),
     (9, 0, 0)],
    _people(((7.7, -3), (7.7, 3.6)), ((4.2, 1.6), (4.8, -4))),
)  # fmt: skip
_TURN = math.pi / 5  # half a turn in five seconds, so two of these stretches close the loop
LOOPS = Drive(
    24.0,
    [(0, 0, 0), (1, 0.8, 0), (4.5, 0.8, 0), (5, 0.8, _TURN), (9.5, 0.8, _TURN), (10, 0.8, 0),
     (11, 0, 0), (12, 0, 0)],
    _people(((5.5, -2.6), (5.5, 3.6)), ((4.5, -1.3), (-2.5, -1.3)), ((-2.6, 3.6), (-2.6, -2.6))),
)  # fmt: skip


def distance_to(rows, places):
    """Along the floor, from N×2 places to the nearest shape that a costmap would mark."""
    low, high = rows["bounds"].swapaxes(0, 1)
    stands = (high[:, 2] > 0.05) & (low[:, 2] < 2.2)
    outside = np.maximum(low[stands, :2] - places[:, None], places[:, None] - high[stands, :2])
    return np.sqrt((outside.clip(0) ** 2).sum(axis=2).min(axis=1))
