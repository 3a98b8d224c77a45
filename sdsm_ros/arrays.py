"""Names for kinds of array, and the one form of each that the kernels are compiled for."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]  # of any type. Where the CUDA back end takes one, it may be CuPy's
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.int32]
Longs = NDArray[np.int64]
Bytes = NDArray[np.uint8]
Vector = Array  # the CPU kernels' 16 floats, which compute as an array of them would
Rgb = Bytes  # H×W×3
Numbers = tuple[float, ...]


def floats(values: object) -> Floats:
    return np.require(np.asarray(values), np.float32, ["C", "A", "W"])


def numbers(values: object) -> Numbers:
    return tuple(np.asarray(values, np.float64).ravel().tolist())


def read_only(values: Array, dtype: type) -> Array:
    view = np.require(values, dtype, ["C", "A", "E"]).view()
    view.flags.writeable = False
    return view
