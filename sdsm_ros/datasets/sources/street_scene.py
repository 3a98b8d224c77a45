"""What stands in the synthetic street, and the rays that meet it.

A box is a row: its low corner, its high corner, its colour and its kind.
"""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from sdsm_ros.arrays import Doubles, Floats
from sdsm_ros.backends.jit import kernel

PLAIN, BUILDING, GLAZED, CROSSING_CAR = range(4)
_GROUND, _SKY = -1, -2
_BLOCK_M = 14.0
_VIEW_M = 150.0
_WALLS = [(205, 180, 150), (170, 105, 85), (215, 210, 195), (140, 150, 165), (190, 160, 110)]
_PAINTS = [(170, 35, 35), (40, 70, 150), (225, 225, 225), (45, 45, 50), (60, 120, 90)]


def static_boxes(x: float) -> Doubles:
    """All that can be seen from `x` metres along the street."""
    first, last = (math.floor((x + ahead) / _BLOCK_M) for ahead in (-0.6 * _VIEW_M, _VIEW_M))
    return np.vstack([_block(number) for number in range(first, last + 1)])


def crossing_car(seconds: float) -> Doubles:
    """It crosses at 6 m/s, 34 m from the start, and is in the middle after 1.2 s."""
    y = 6.0 * (1.2 - seconds)
    return np.array(
        [
            (34.0, y - 2.1, 0.2, 35.8, y + 2.1, 0.95, 235, 170, 20, CROSSING_CAR),
            (34.1, y - 1.1, 0.95, 35.7, y + 1.3, 1.55, 60, 70, 85, CROSSING_CAR),
        ]
    )


@lru_cache(maxsize=64)
def _block(number: int) -> Doubles:
    random = np.random.default_rng(number % 2**32)
    start, boxes = number * _BLOCK_M, []

    def add(x: float, length: float, y: float, width: float, *rest: float) -> None:
        bottom, top, *look = rest
        boxes.append((x, y - width / 2, bottom, x + length, y + width / 2, top, *look))

    for side in (-1, 1):
        wall, paint = _WALLS[random.integers(5)], _PAINTS[random.integers(5)]
        length, setback, height = random.uniform((9, 13, 6), (13, 17, 14))
        add(start, length, side * setback, 9, 0, height, *wall, BUILDING)
        add(start, _BLOCK_M, side * 24, 1, 0, 3.5, 70, 105, 60, PLAIN)
        if number == 2:  # kept clear for the crossing car
            continue
        post, car = start + random.uniform(0, _BLOCK_M - 4.5, 2)
        if random.random() < 0.5:
            add(post, 0.16, side * 5.8, 0.16, 0, 5, 70, 72, 78, PLAIN)
            add(post - 0.03, 0.03, side * 5.8, 0.7, 1.9, 2.6, 30, 80, 190, PLAIN)
        else:
            add(post, 0.4, side * 6.6, 0.4, 0, 2.6, 85, 60, 40, PLAIN)
            add(post - 1.1, 2.6, side * 6.6, 2.6, 2.6, 5.2, 55, 115, 50, PLAIN)
        if random.random() < 0.7:
            add(car, 4.3, side * 4.1, 1.8, 0.2, 0.9, *paint, PLAIN)
            add(car + 0.7, 2.4, side * 4.1, 1.6, 0.9, 1.45, *paint, GLAZED)
    return np.array(boxes, np.float64)


def cast(
    boxes: Doubles, origins: Doubles, bearings: Doubles, slopes: Doubles
) -> tuple[Floats, NDArray[np.int16]]:
    """Ray (row, col) is origins[col] + t·(bearings[col], slopes[row]). Gives t and the box hit."""
    reach = np.empty((len(origins), len(slopes)), np.float32)
    hit = np.empty(reach.shape, np.int16)
    _cast(boxes, origins, bearings, 1 / (slopes + 1e-12), reach, hit)
    return reach.T.copy(), hit.T.copy()


def paint(
    boxes: Doubles, origins: Doubles, bearings: Doubles, slopes: Doubles
) -> NDArray[np.uint8]:
    """What the same rays see."""
    rgb = np.empty((len(slopes), len(origins), 3), np.uint8)
    _paint(boxes, origins, bearings, slopes, *cast(boxes, origins, bearings, slopes), rgb)
    return rgb


@kernel
def _cast(
    boxes: Doubles,
    origins: Doubles,
    bearings: Doubles,
    runs: Doubles,
    reach: Floats,
    hit: NDArray[np.int16],
) -> None:
    for col in range(len(origins)):
        height, nearest, which = origins[col, 2], reach[col], hit[col]
        for row in range(len(runs)):
            nearest[row] = -height * runs[row] if runs[row] < 0 else math.inf
            which[row] = _GROUND if runs[row] < 0 else _SKY
        for box in range(len(boxes)):
            enter, leave = 0.0, math.inf
            for axis in range(2):
                run = 1 / (bearings[col, axis] + 1e-12)
                low = (boxes[box, axis] - origins[col, axis]) * run
                high = (boxes[box, axis + 3] - origins[col, axis]) * run
                enter, leave = max(enter, min(low, high)), min(leave, max(low, high))
            if enter >= leave:
                continue
            for row in range(len(runs)):
                low = (boxes[box, 2] - height) * runs[row]
                high = (boxes[box, 5] - height) * runs[row]
                t = max(enter, min(low, high))
                if t < min(leave, max(low, high), nearest[row]):
                    nearest[row], which[row] = t, box


@kernel
def _paint(
    boxes: Doubles,
    origins: Doubles,
    bearings: Doubles,
    slopes: Doubles,
    reach: Floats,
    hit: NDArray[np.int16],
    rgb: NDArray[np.uint8],
) -> None:
    """Windows and road markings are colour edges with no depth edge, as real scenes have."""
    for row in range(len(slopes)):
        for col in range(len(origins)):
            box, t = hit[row, col], min(reach[row, col], 1e4)
            x, y = origins[col, 0] + t * bearings[col, 0], origins[col, 1] + t * bearings[col, 1]
            z, light = origins[col, 2] + t * slopes[row], 1.0
            if box == _SKY:
                red, green, blue = 200 - 250 * slopes[row], 220 - 150 * slopes[row], 245.0
            elif box == _GROUND:
                marked = abs(abs(y) - 1.8) < 0.07 and x % 6 < 3
                grey = 225.0 if marked else 88.0 if abs(y) < 5.2 else 150.0
                red, green, blue = grey, grey, grey + 4
            else:
                red, green, blue = boxes[box, 6], boxes[box, 7], boxes[box, 8]
                on_top, on_end = z > boxes[box, 5] - 1e-3, x < boxes[box, 0] + 1e-3
                light = 1.0 if on_top else 0.9 if on_end else 0.72
                window = boxes[box, 9] == BUILDING and (x + y) % 3 < 1.3 and 1 < z % 3 < 2.4
                if window or (boxes[box, 9] == GLAZED and 1 < z < 1.38):
                    red, green, blue = 60.0, 75.0, 95.0
            grain = (int(x * 12) * 7349 ^ int(y * 12) * 9151 ^ int(z * 12) * 5801) % 13 - 6
            grain = 0 if box == _SKY else grain
            for channel, value in enumerate((red, green, blue)):
                rgb[row, col, channel] = int(min(max(value * light + grain, 0), 255))
