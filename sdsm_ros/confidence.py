"""How far each pixel's depth can be trusted, from the returns around it."""

import cv2
import numpy as np

from sdsm_ros.arrays import Array, Doubles, Floats
from sdsm_ros.errors import SdsmError
from sdsm_ros.returns import is_return

_HALVING_SPREAD_M = 1.0
_HALVING_SUPPORT = 0.1  # of the frame's own density


def estimate_confidence(sparse: Array, dense: Array) -> Floats:
    """From 0 to 1 per pixel, and 0 where `dense` is NaN. It ranks errors, and is no probability.

    It falls where the nearby returns are few, and where their depths disagree.
    """
    if not (isinstance(sparse, np.ndarray) and isinstance(dense, np.ndarray)):
        raise SdsmError("sparse and dense must be NumPy arrays")
    if sparse.ndim != 2 or sparse.shape != dense.shape:
        raise SdsmError(f"sparse is {sparse.shape} and dense is {dense.shape}; both must be H×W")
    height, width = sparse.shape
    pixels = np.flatnonzero(is_return(sparse))
    if not len(pixels):
        return np.zeros((height, width), np.float32)
    rows, cols = np.divmod(pixels, width)
    depth = sparse[rows, cols].astype(np.float64)
    density = len(pixels) / ((rows[-1] - rows[0] + 1) * width)
    cell = int(np.clip(round(density**-0.5), 1, 16))  # about one return each
    grid = -(-height // cell), -(-width // cell)
    cells = rows // cell * grid[1] + cols // cell

    def nearby(values: Doubles | None) -> Doubles:
        sums = np.bincount(cells, values, grid[0] * grid[1]).reshape(grid).astype(np.float64)
        return np.asarray(cv2.GaussianBlur(sums, (7, 7), 1), np.float64)

    count = nearby(None)
    mean, mean_square = (nearby(depth**power) / np.maximum(count, 1e-12) for power in (1, 2))
    spread = np.sqrt(np.maximum(mean_square - mean**2, 0))
    support = count / (count + _HALVING_SUPPORT * density * cell**2)
    coarse = (support / (1 + spread / _HALVING_SPREAD_M)).astype(np.float32)
    confidence = cv2.resize(coarse, None, fx=cell, fy=cell)[:height, :width]
    return np.where(np.isnan(dense), np.float32(0), confidence).astype(np.float32, copy=False)
