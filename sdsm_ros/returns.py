"""What counts as a LiDAR return."""

from numbers import Integral

import numpy as np
from numpy.typing import NDArray

from sdsm_ros.errors import SdsmError

MIN_DEPTH_M = 0.01
MAX_DEPTH_M = 1000.0
MAX_PIXELS = 64_000_000
AUTO_GAP = -1  # as max_gap_px: the mask follows the spacing of the returns


def is_return(depth: NDArray[np.floating]) -> NDArray[np.bool_]:
    return (depth >= MIN_DEPTH_M) & (depth <= MAX_DEPTH_M)


def return_density(sparse: NDArray[np.floating]) -> float:
    """Returns per pixel, from the first row that has one to the last, so the sky does not count."""
    per_row = np.count_nonzero(is_return(sparse), axis=1)
    rows = np.flatnonzero(per_row)
    return float(per_row.sum() / ((rows[-1] - rows[0] + 1) * sparse.shape[1])) if rows.size else 0.0


def check_size(height: int, width: int) -> None:
    if not (isinstance(height, Integral) and isinstance(width, Integral)):
        raise SdsmError(f"an image's size is two whole numbers, not {width!r} and {height!r}")
    if height < 1 or width < 1:
        raise SdsmError(f"the image is empty: {width}×{height}")
    if height * width > MAX_PIXELS:
        raise SdsmError(f"{width}×{height} is more than {MAX_PIXELS // 10**6} megapixels")
