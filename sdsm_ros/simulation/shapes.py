"""What a drawn world is made of. It has z up, and its ground is z = 0."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from sdsm_ros.arrays import Doubles

Triple = tuple[float, float, float]

BOX, BALL, POST, FOLIAGE = range(4)  # a form; foliage is a ball of leaves with gaps between them
PLAIN, BUILDING, GLAZED, MOTTLED, PATCHED, TILED = range(6)  # a finish
PANES = 1, 1.38  # the heights between which a glazed shape is glass
GROUND, SKY = -1, -2  # in place of a shape's number

# A shape's row. BOUNDS are two corners in the world, and TURN is shape_from_world, row by row.
BOUNDS, CENTRE, HALF, TURN, COLOUR = 0, 6, 9, 12, 21
FORM, FINISH, CONTRAST, GRAIN_M, IS_TURNED = range(24, 29)


class Shape(NamedTuple):
    """It fills the box from `low` to `high`, and is then turned about its centre."""

    low: Triple
    high: Triple
    colour: Triple = (128, 128, 128)
    finish: int = PLAIN
    form: int = BOX
    contrast: float = 0.0  # of the finish
    grain_m: float = 1.0  # the size of its pattern, or of a leaf
    yaw: float = 0.0
    pitch: float = 0.0
    velocity: Triple = (0, 0, 0)


def rows_of(shapes: Iterable[Shape], seconds: float = 0.0) -> Doubles:
    """For the kernels, with each shape where it is after `seconds`."""
    flat = [(*s.low, *s.high, *s.velocity, s.yaw, s.pitch, *s.colour, *s[3:7]) for s in shapes]
    table = np.array(flat, np.float64).reshape(-1, 18)
    low, high = (table[:, at : at + 3] + seconds * table[:, 6:9] for at in (0, 3))
    (cos_yaw, cos_pitch), (sin_yaw, sin_pitch) = np.cos(table[:, 9:11].T), np.sin(table[:, 9:11].T)
    turn = np.c_[
        cos_yaw * cos_pitch, sin_yaw * cos_pitch, -sin_pitch,
        -sin_yaw, cos_yaw, np.zeros_like(cos_yaw),
        cos_yaw * sin_pitch, sin_yaw * sin_pitch, cos_pitch,
    ]  # fmt: skip
    centre, half, is_turned = (low + high) / 2, (high - low) / 2, abs(table[:, 9:11]).sum(1) > 0
    extent = (np.abs(turn).reshape(-1, 3, 3) * half[:, :, None]).sum(axis=1)
    bounds = np.where(is_turned[:, None], np.c_[centre - extent, centre + extent], np.c_[low, high])
    finish, form, *pattern = table[:, 14:].T
    columns: Any = bounds, centre, half, turn, table[:, 11:14], form, finish, *pattern, is_turned
    return np.ascontiguousarray(np.column_stack(columns))
