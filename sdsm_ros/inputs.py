"""Checks on the arrays that callers hand in. The kernels behind them check no bounds."""

from typing import Any

import numpy as np

from sdsm_ros.errors import SdsmError
from sdsm_ros.returns import MAX_DEPTH_M, MIN_DEPTH_M, EarlierReturns, check_size


def _is_array(value: Any) -> bool:
    return isinstance(getattr(value, "dtype", None), np.dtype)


def _describe(value: Any) -> str:
    if not _is_array(value):
        return f"a {type(value).__name__}"
    return f"{'×'.join(map(str, value.shape))} {value.dtype}"


def plain_frame(rgb: Any, sparse: Any) -> tuple[Any, Any]:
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


def check_frame(rgb: Any, sparse: Any, earlier: EarlierReturns | None) -> EarlierReturns | None:
    """Refuse a frame that the pipeline cannot take. Return `earlier` in the kernels' types."""
    if not _is_array(rgb) or rgb.ndim != 3 or rgb.shape[2] != 3 or rgb.dtype != np.uint8:
        raise SdsmError(f"rgb must be an H×W×3 uint8 array, not {_describe(rgb)}")
    if not _is_array(sparse) or sparse.ndim != 2 or sparse.dtype.kind != "f":
        raise SdsmError(f"sparse must be an H×W float array of metres, not {_describe(sparse)}")
    check_same_size(rgb, sparse)
    height, width = sparse.shape
    check_size(height, width)
    return None if earlier is None else _checked_earlier(earlier, height * width)


def check_same_size(rgb: Any, depth: Any, what: str = "depth") -> None:
    if rgb.shape[:2] != depth.shape:
        raise SdsmError(
            f"the image is {rgb.shape[1]}×{rgb.shape[0]} "
            f"but the {what} is {depth.shape[1]}×{depth.shape[0]}"
        )


def check_output(out: Any, sparse: Any, name: str = "out") -> None:
    if out is None:
        return
    fits = _is_array(out) and out.shape == sparse.shape and out.dtype == np.float32
    if not (fits and out.flags.c_contiguous and getattr(out.flags, "writeable", True)):
        raise SdsmError(
            f"{name} must be a writable, contiguous float32 array of the depth's size "
            f"({_describe(sparse)}), not {_describe(out)}"
        )


def _checked_earlier(earlier: EarlierReturns, pixels: int) -> EarlierReturns | None:
    if not isinstance(earlier, EarlierReturns):
        raise SdsmError(f"earlier must be EarlierReturns or None, not {_describe(earlier)}")
    pixel, age = (np.require(a, np.int32, ["C", "W"]) for a in (earlier.pixel, earlier.age))
    depth, slope = (np.require(a, np.float32, ["C", "W"]) for a in (earlier.depth, earlier.slope))
    if not (pixel.ndim == 1 and pixel.shape == depth.shape == age.shape == slope.shape):
        shapes = ", ".join(str(a.shape) for a in (pixel, depth, age, slope))
        raise SdsmError(f"earlier returns need four flat arrays of one length, not {shapes}")
    if not len(pixel):
        return None
    if pixel[0] < 0 or pixel[-1] >= pixels or (pixel[1:] <= pixel[:-1]).any():
        raise SdsmError(f"earlier.pixel must ascend strictly, from 0 to below {pixels}")
    for name, values, low, high in (
        ("depth", depth, MIN_DEPTH_M, MAX_DEPTH_M),
        ("age", age, 1, 8),
        ("slope", slope, 0, 1),
    ):
        if not np.float32(low) <= values.min() <= values.max() <= high:
            seen = f"{values.min():g} to {values.max():g}"
            raise SdsmError(f"earlier.{name} must be from {low:g} to {high:g}, not {seen}")
    return EarlierReturns(pixel, depth, age, slope)
