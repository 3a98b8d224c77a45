"""Viewing a message's bytes in place."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from sdsm_ros.arrays import Bytes
from sdsm_ros.errors import SdsmError
from sdsm_ros.sensors.messages import Buffer

Item = TypeVar("Item", bound=np.generic)


def view_grid(
    data: Buffer | Bytes, dtype: np.dtype[Item], height: int, width: int, row_step: int, what: str
) -> NDArray[Item]:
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
