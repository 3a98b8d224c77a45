"""The street and the hall of the demo. Both run along x without end, and never change."""

import math
from functools import lru_cache

import numpy as np

from sdsm_ros.simulation.shapes import BUILDING, GLAZED, PLAIN, Shape, Triple

_BLOCK_M, _VIEW_M = 14.0, 150.0
_WALLS = [(205, 180, 150), (170, 105, 85), (215, 210, 195), (140, 150, 165), (190, 160, 110)]
_PAINTS = [(170, 35, 35), (40, 70, 150), (225, 225, 225), (45, 45, 50), (60, 120, 90)]
_BAY_M, _HALF_WIDTH_M, _HEIGHT_M = 12.0, 4.5, 3.5


def street(x: float) -> list[Shape]:
    """All that can be seen from `x` metres along it."""
    first, last = (math.floor((x + ahead) / _BLOCK_M) for ahead in (-0.6 * _VIEW_M, _VIEW_M))
    return [shape for number in range(first, last + 1) for shape in _block(number)]


def crossing_car(seconds: float) -> list[Shape]:
    """It crosses at 6 m/s, 34 m from the start, and is in the middle after 1.2 s."""
    y = 6.0 * (1.2 - seconds)
    return [
        Shape((34.0, y - 2.1, 0.2), (35.8, y + 2.1, 0.95), (235, 170, 20)),
        Shape((34.1, y - 1.1, 0.95), (35.7, y + 1.3, 1.55), (60, 70, 85)),
    ]


def hall(seconds: float, speed: float) -> list[Shape]:
    """Around a robot at that speed. Someone walks across ahead of it every four seconds."""
    bay, y = int(speed * seconds // _BAY_M), 2.2 - 1.2 * (seconds % 4)
    x = 4.5 + 4 * speed * (seconds // 4)
    return [
        Shape((x, y - 0.17, 0), (x + 0.2, y - 0.03, 0.85), (45, 55, 95)),
        Shape((x, y + 0.03, 0), (x + 0.2, y + 0.17, 0.85), (45, 55, 95)),
        Shape((x - 0.03, y - 0.22, 0.85), (x + 0.23, y + 0.22, 1.5), (215, 120, 40)),
        Shape((x, y - 0.09, 1.5), (x + 0.2, y + 0.09, 1.74), (190, 150, 125)),
        *(shape for number in range(bay - 1, bay + 3) for shape in _bay(number)),
    ]


@lru_cache(maxsize=64)
def _block(number: int) -> list[Shape]:
    random = np.random.default_rng(number % 2**32)
    start, shapes = number * _BLOCK_M, []

    def add(
        x: float, length: float, y: float, width: float, bottom: float, top: float,
        colour: Triple, finish: int = PLAIN,
    ) -> None:  # fmt: skip
        low, high = (x, y - width / 2, bottom), (x + length, y + width / 2, top)
        shapes.append(Shape(low, high, colour, finish))

    for side in (-1, 1):
        wall, paint = _WALLS[random.integers(5)], _PAINTS[random.integers(5)]
        length, setback, height = random.uniform((9, 13, 6), (13, 17, 14))
        add(start, length, side * setback, 9, 0, height, wall, BUILDING)
        add(start, _BLOCK_M, side * 24, 1, 0, 3.5, (70, 105, 60))
        if number == 2:  # kept clear for the crossing car
            continue
        post, car = start + random.uniform(0, _BLOCK_M - 4.5, 2)
        if random.random() < 0.5:
            add(post, 0.16, side * 5.8, 0.16, 0, 5, (70, 72, 78))
            add(post - 0.03, 0.03, side * 5.8, 0.7, 1.9, 2.6, (30, 80, 190))
        else:
            add(post, 0.4, side * 6.6, 0.4, 0, 2.6, (85, 60, 40))
            add(post - 1.1, 2.6, side * 6.6, 2.6, 2.6, 5.2, (55, 115, 50))
        if random.random() < 0.7:
            add(car, 4.3, side * 4.1, 1.8, 0.2, 0.9, paint)
            add(car + 0.7, 2.4, side * 4.1, 1.6, 0.9, 1.45, paint, GLAZED)
    return shapes


@lru_cache(maxsize=8)
def _bay(number: int) -> list[Shape]:
    """Shelves along both walls, a pallet and a post, up to a wall with a door."""
    random, shapes, wide = np.random.default_rng(number % 2**32), [], _HALF_WIDTH_M

    def add(x: float, y: float, z: float, size: tuple[float, ...], colour: Triple) -> None:
        x, y = number * _BAY_M + x, y - size[1] / 2
        shapes.append(Shape((x, y, z), (x + size[0], y + size[1], z + size[2]), colour))

    add(0, 0, -0.1, (_BAY_M, 2 * wide, 0.101), (135, 135, 130))
    add(0, 0, _HEIGHT_M, (_BAY_M, 2 * wide, 0.1), (200, 200, 200))
    add(7, -1.6, 0, (1.2, 0.8, 0.15), (165, 130, 85))
    add(8, 1.7, 0, (0.07, 0.07, 1.1), (220, 190, 30))
    for side in (-1, 1):
        add(0, side * wide, 0, (_BAY_M, 0.2, _HEIGHT_M), (190, 195, 185))
        add(_BAY_M - 0.2, side * 2.9, 0, (0.2, 3.4, _HEIGHT_M), (170, 185, 195))
        for x in (2.5, 5.2, 7.9):
            add(x, side * 3.1, 0, (0.08, 0.08, 2.8), (40, 70, 150))
            add(x, side * 3.6, 1.2, (2.7, 1.1, 0.08), (205, 100, 30))
            for z in (0, 1.28):
                size = tuple(random.uniform((0.7, 0.7, 0.5), (1.8, 1, 1)))
                shade = random.uniform(0.8, 1.1)
                add(x + 0.4, side * 3.6, z, size, (185 * shade, 145 * shade, 95 * shade))
    return shapes
