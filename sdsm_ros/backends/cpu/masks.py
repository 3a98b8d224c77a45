"""Depth images as a consumer wants them: smaller, within limits, or in millimetres."""

import math

import numpy as np
from numpy.typing import NDArray

from sdsm_ros.arrays import Flags, Floats
from sdsm_ros.backends.jit import kernel
from sdsm_ros.returns import MAX_DEPTH_M, MIN_DEPTH_M

_MOST_MILLIMETRES = 65535


@kernel
def shrink_returns(sparse: Floats, scaled: Floats) -> None:
    (height, width), (rows, cols) = sparse.shape, scaled.shape
    low, high = np.float32(MIN_DEPTH_M), np.float32(MAX_DEPTH_M)
    for y in range(height):
        source, target = sparse[y], scaled[(2 * y + 1) * rows // (2 * height)]
        for start in range(0, width, 32):
            part, found = source[start : start + 32], 0
            for i in range(len(part)):  # vectorised, and most parts are empty
                found += part[i] >= low
            for i in range(len(part) if found else 0):
                if low <= part[i] <= high:
                    col = (2 * (start + i) + 1) * cols // (2 * width)
                    if target[col] == 0 or part[i] < target[col]:
                        target[col] = part[i]


@kernel
def blank(
    source: Floats, confidence: Floats, body: Flags, near: float, far: float, least: float,
    depth: Floats,
) -> None:  # fmt: skip
    """Flat arrays; `confidence` and `body` may be empty."""
    for i in range(len(depth)):
        depth[i] = source[i] if (source[i] >= near) & (source[i] <= far) else np.float32(math.nan)
    for i in range(len(body)):
        depth[i] = np.float32(math.nan) if body[i] else depth[i]
    for i in range(len(confidence)):
        value = np.float32(0) if math.isnan(depth[i]) else confidence[i]
        confidence[i] = value
        depth[i] = np.float32(math.nan) if value < least else depth[i]


@kernel
def to_millimetres(depth: Floats, counts: NDArray[np.uint16]) -> None:
    """Flat arrays. What 16 bits cannot hold becomes 0, as NaN does."""
    for i in range(len(depth)):
        count = np.rint(depth[i] * np.float32(1000))
        counts[i] = np.int32(count if count <= _MOST_MILLIMETRES else np.float32(0))
