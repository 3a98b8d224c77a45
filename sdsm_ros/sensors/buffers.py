"""Viewing a message's bytes in place."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdsm_ros.errors import SdsmError


def view_grid(
    data: Any, dtype: np.dtype[Any], height: int, width: int, row_step: int, what: str
) -> NDArray[Any]:
    """`height` rows of `width` items, `row_step` bytes apart."""
    raw = np.frombuffer(data, np.uint8)
    if row_step < width * dtype.itemsize:
        raise SdsmError(
            f"{what} has a step of {row_step} bytes, but {width} items of {dtype.itemsize} bytes "
            f"need {width * dtype.itemsize}"
        )
    if raw.size < row_step * height:
        raise SdsmError(
            f"{what} holds {raw.size} bytes, but {height} rows of {row_step} bytes "
            f"need {row_step * height}"
        )
    return np.ndarray((height, width), dtype, raw.data, strides=(row_step, dtype.itemsize))
