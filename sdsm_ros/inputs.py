"""Checks on the arrays that callers hand in. The kernels behind them check no bounds."""

import numpy as np

from sdsm_ros.arrays import Array
from sdsm_ros.errors import SdsmError
from sdsm_ros.returns import check_size


def _is_array(value: object) -> bool:
    return isinstance(getattr(value, "dtype", None), np.dtype)


def _describe(value: Array) -> str:
    if not _is_array(value):
        return f"a {type(value).__name__}"
    return f"{'×'.join(map(str, value.shape))} {value.dtype}"


def plain_frame(rgb: Array, sparse: Array) -> tuple[Array, Array]:
    """Drop the axes of length 1 that tensors come with. A masked depth is no return."""
    if isinstance(sparse, np.ma.MaskedArray):
        sparse = sparse.filled(0)
    while _is_array(rgb) and rgb.ndim > 3 and rgb.shape[0] == 1:
        rgb = rgb[0]
    if _is_array(rgb) and _is_array(sparse) and sparse.ndim > 2:
        size = rgb.shape[:2]
        if [n for n in sparse.shape if n != 1] == [n for n in size if n != 1]:
            sparse = sparse.reshape(size)
    return rgb, sparse


def check_frame(rgb: Array, sparse: Array) -> None:
    """Refuse a frame that the pipeline cannot take."""
    if not _is_array(rgb) or rgb.ndim != 3 or rgb.shape[2] != 3 or rgb.dtype != np.uint8:
        raise SdsmError(f"rgb must be an H×W×3 uint8 array, not {_describe(rgb)}")
    if not _is_array(sparse) or sparse.ndim != 2 or sparse.dtype.kind != "f":
        raise SdsmError(f"sparse must be an H×W float array of metres, not {_describe(sparse)}")
    check_same_size(rgb, sparse)
    check_size(*sparse.shape)


def check_same_size(rgb: Array, depth: Array, what: str = "depth") -> None:
    if rgb.shape[:2] != depth.shape:
        raise SdsmError(
            f"the image is {rgb.shape[1]}×{rgb.shape[0]} "
            f"but the {what} is {depth.shape[1]}×{depth.shape[0]}"
        )


def check_output(out: Array | None, sparse: Array, name: str = "out") -> None:
    if out is None:
        return
    fits = _is_array(out) and out.shape == sparse.shape and out.dtype == np.float32
    if not (fits and out.flags.c_contiguous and getattr(out.flags, "writeable", True)):
        raise SdsmError(
            f"{name} must be a writable, contiguous float32 array of the depth's size "
            f"({_describe(sparse)}), not {_describe(out)}"
        )
