"""The stages that work on whole images. An image is a tensor of channels × 1 × height × width."""

import math

import numpy as np
from onnx import TensorProto

from sdsm_ros.arrays import Array
from sdsm_ros.backends import tables
from sdsm_ros.backends.onnx.graph import Tensor
from sdsm_ros.model import Bank, Gabor, Mask, Model
from sdsm_ros.returns import MAX_DEPTH_M, MIN_DEPTH_M

Size = tuple[int, int]  # height, width

_BINOMIAL = np.array([1, 4, 6, 4, 1]) / 16
_F_TO_LAB = np.array([[0.0, 116, 0], [500, -500, 0], [0, 200, -200]])


def returns(sparse: Tensor, size: Size) -> Tensor:
    valid = (sparse >= MIN_DEPTH_M) & (sparse <= MAX_DEPTH_M)
    return valid.choose(sparse, 0.0).reshape(1, 1, *size)


def levels_of(rgb: Tensor, size: Size) -> Tensor:
    return rgb.op("Transpose", perm=(2, 0, 1)).as_float().reshape(3, 1, *size)


def lab(levels: Tensor, size: Size) -> Tensor:
    graph, levels = levels.graph, levels.op("Cast", to=TensorProto.INT32).reshape(3, -1)
    linear = graph.add("Gather", tables.SRGB_TO_LINEAR, levels)
    t = graph.add("MatMul", tables.LINEAR_TO_WHITE_XYZ, linear)
    f = (t > (6 / 29) ** 3).choose(t ** (1 / 3), t / (3 * (6 / 29) ** 2) + 4 / 29)
    return (graph.add("MatMul", _F_TO_LAB, f) - [[16.0], [0.0], [0.0]]).reshape(3, 1, *size)


def bank(image: Tensor, filters: Bank) -> Tensor:
    def response(item: Gabor | Mask) -> Tensor:
        if isinstance(item, Mask):
            return correlate(image, tables.mask_taps(item))
        across, down = tables.gabor_taps(item)
        return correlate(correlate(image, across[None]), down[:, None])

    return image.graph.add("Max", *map(response, filters))


def fill(first_guess: Tensor, size: Size) -> Tensor:
    mask = (first_guess > 0.0).as_float()
    return _push_pull(first_guess.op("Concat", mask, axis=0), size)


def amle(
    u: Tensor, depth: Tensor, trust: Tensor, guide: Tensor, model: Model, size: Size
) -> Tensor:
    p = model.amle
    if not p.iterations:
        return u
    reached = _rows_near_returns(depth, model.amle_margin, size[0])
    steps = np.arange(-p.radius, p.radius + 1)
    spatial = (steps**2 + p.aspect * steps[:, None] ** 2).ravel()
    others = np.flatnonzero(spatial)
    rows, columns = (np.clip(np.arange(n) + steps[:, None], 0, n - 1) for n in size)

    def differences(image: Tensor) -> Tensor:
        """Each neighbour minus the centre, along axis 1 in row-major order."""
        windows = image.reshape(*size).take(columns, axis=1).take(rows)
        stack = windows.op("Transpose", perm=(0, 2, 1, 3)).reshape(1, -1, *size)
        return stack.take(others, axis=1) - image

    lightness, a, b = (differences(guide.take([channel])) for channel in range(3))
    d = (lightness * lightness + a * a + b * b) * p.kc_kx + spatial[others, None, None]
    steady_scale = d.min(1) * 0.5 if p.step == "steady" else None
    for _ in range(p.iterations):
        s = differences(u) / d
        scale = steady_scale or _paper_scale(s, d)
        v = u + (s.max(1) + s.min(1)) * scale * p.relax
        u = reached.choose(v + trust * (depth - v), u)
    return u


def clamp_to_returns(dense: Tensor, depth: Tensor) -> Tensor:
    nearest, farthest = (depth > 0.0).choose(depth, MAX_DEPTH_M).min(2, 3), depth.max(2, 3)
    return dense.op("Max", nearest).op("Min", farthest) + (farthest > 0.0).choose(0.0, math.nan)


def _rows_near_returns(depth: Tensor, margin: int, height: int) -> Tensor:
    scanned, rows = depth.max(3) > 0.0, np.arange(height, dtype=np.float32)[:, None]
    first, last = scanned.choose(rows, math.inf).min(2), scanned.choose(rows, 0.0).max(2)
    return (first <= rows + margin) & (last >= rows - margin)


def _paper_scale(s: Tensor, d: Tensor) -> Tensor:
    up, down = (d.op("GatherElements", s.op(pick, axis=1), axis=1) for pick in ("ArgMax", "ArgMin"))
    return (up.reciprocal() + down.reciprocal()).reciprocal()


def _replicate(image: Tensor, rows: int, columns: int) -> Tensor:
    return image.op("Pad", [0, 0, rows, columns] * 2, mode="edge") if rows or columns else image


def correlate(image: Tensor, taps: Array, stride: int = 1) -> Tensor:
    padded = _replicate(image, taps.shape[0] // 2, taps.shape[1] // 2)
    return padded.op("Conv", taps[None, None], strides=(stride, stride))


def _push_pull(value_and_mask: Tensor, size: Size) -> Tensor:
    coarse: Tensor | float = 0.0
    if size != (1, 1):
        taps = np.outer(_BINOMIAL, _BINOMIAL)
        half_size = (size[0] + 1) // 2, (size[1] + 1) // 2
        half = _push_pull(correlate(value_and_mask, taps, stride=2), half_size)
        doubled = _replicate(half, 1, 1).op("ConvTranspose", 4 * taps[None, None], strides=(2, 2))
        coarse = doubled.op("Slice", [4, 4], [4 + size[0], 4 + size[1]], [2, 3])
    return value_and_mask.take([0]).divided_where_positive(value_and_mask.take([1]), coarse)
