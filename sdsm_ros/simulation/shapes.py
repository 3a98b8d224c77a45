"""What a drawn world is made of. It has z up, and its ground is z = 0."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Triple = tuple[float, float, float]
Rows = NDArray[np.void]  # shapes as the kernels read them

BOX, BALL, POST, FOLIAGE = range(4)  # a form; foliage is a ball of leaves with gaps between them
PLAIN, BUILDING, GLAZED, MOTTLED, PATCHED, TILED = range(6)  # a finish
PANES = 1, 1.38  # the heights between which a glazed shape is glass
GROUND, SKY = -1, -2  # in place of a shape's number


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


_ROW = np.dtype([
    # The fields of Shape
    ("low", "3f8"), ("high", "3f8"), ("colour", "3f8"), ("finish", "i8"), ("form", "i8"),
    ("contrast", "f8"), ("grain_m", "f8"), ("yaw", "f8"), ("pitch", "f8"), ("velocity", "3f8"),
    # `bounds` are two corners in the world's axes, and `turn` is shape_from_world.
    ("centre", "3f8"), ("half", "3f8"), ("bounds", "(2,3)f8"), ("turn", "(3,3)f8"),
])  # fmt: skip


def rows_of(shapes: Iterable[Shape], seconds: float = 0.0) -> Rows:
    """For the kernels, with each shape where it is after `seconds`."""
    rows = np.array([(*shape, 0, 0, 0, 0) for shape in shapes], _ROW)
    low, high = (rows[corner] + seconds * rows["velocity"] for corner in ("low", "high"))
    angles = np.array([rows["yaw"], rows["pitch"]])
    (cos_yaw, cos_pitch), (sin_yaw, sin_pitch) = np.cos(angles), np.sin(angles)
    rows["turn"] = np.c_[
        cos_yaw * cos_pitch, sin_yaw * cos_pitch, -sin_pitch,
        -sin_yaw, cos_yaw, np.zeros_like(cos_yaw),
        cos_yaw * sin_pitch, sin_yaw * sin_pitch, cos_pitch,
    ].reshape(-1, 3, 3)  # fmt: skip
    rows["centre"], rows["half"] = centre, half = (low + high) / 2, (high - low) / 2
    extent = (np.abs(rows["turn"]) * half[:, :, None]).sum(axis=1)
    turned, upright = np.stack([centre - extent, centre + extent], 1), np.stack([low, high], 1)
    rows["bounds"] = np.where(np.abs(angles).sum(axis=0)[:, None, None] > 0, turned, upright)
    return rows
