"""A sweep's depth, kept for the images that follow it."""

import math

import cv2
import numpy as np

from sdsm_ros.arrays import Array, Floats, Indices, read_only
from sdsm_ros.backends.cpu.buffers import HostFrame
from sdsm_ros.backends.cpu.masks import to_millimetres
from sdsm_ros.backends.cpu.simd import LANES, load, store
from sdsm_ros.backends.interface import Moves, Ramps
from sdsm_ros.backends.jit import inlined, kernel


@inlined
def _farther(first: float, second: float) -> float:
    return second if second > first else first  # NaN is no second


@inlined
def _is_flat(before: float, z: float, after: float, bend: float) -> bool:
    product = before * after
    return abs(z * (before + after) - (product + product)) < bend * product


@kernel
def keep_firm(
    depth: Floats, confidence: Floats, reach: int, span: int, steepest: float, grows_m: float,
    bend: float, least: float, line: Floats, kept: Floats,
) -> None:  # fmt: skip
    """`line` has room for a row with its ends repeated `span` times."""
    (height, width), one = depth.shape, np.float32(1)
    own, left, right, end = (
        line[span:],
        line[span - reach :],
        line[span + reach :],
        line[2 * span :],
    )
    for y in range(height):
        source, sure, row = depth[y], confidence[y], kept[y]
        line[:span], own[width:] = source[0], source[-1]
        for x in range(width):
            own[x] = source[x]
        up, down = depth[max(y - reach, 0)], depth[min(y + reach, height - 1)]
        top, bottom = depth[max(y - span, 0)], depth[min(y + span, height - 1)]
        for x in range(width):
            z, c, scale = own[x], sure[x], _farther(one, own[x] / grows_m)
            behind = _farther(_farther(_farther(_farther(z, left[x]), right[x]), up[x]), down[x])
            is_firm = (behind - z) * (one - c) <= steepest * scale * scale * z * c
            is_firm |= _is_flat(line[x], z, end[x], bend) & _is_flat(top[x], z, bottom[x], bend)
            row[x] = z if is_firm & (c > 0) & (c >= least) else np.float32(math.nan)


@kernel
def move_blocks(
    kept: Floats, blocks: Floats, block_px: int, forward: float, near: float, far: float,
    offsets: Indices, factors: Floats, line: Floats, depth: Floats,
) -> None:  # fmt: skip
    """`kept` is flat. Blocks go into `line` as whole vectors, each over the last one's excess."""
    (height, width), (rows, cols, _) = depth.shape, blocks.shape
    pieces = 0
    for y in range(height):
        if y % block_px == 0 and y // block_px < rows:
            pieces = 0
            for col in range(cols):
                right, down, factor = blocks[y // block_px, col]
                start, end = col * block_px, (col + 1) * block_px if col < cols - 1 else width
                for x in range(start, end):
                    factors[x] = factor if 0 <= x + int(right) < width else np.float32(math.nan)
                for x in range(start, end, LANES):
                    offsets[pieces, 0], offsets[pieces, 1] = x, int(down) * width + int(right) + x
                    pieces += 1
        for piece in range(pieces):
            x, at = offsets[piece, 0], y * width + offsets[piece, 1]
            if 0 <= at <= len(kept) - LANES:
                store(line, x, load(kept, at))
            else:
                for i in range(LANES):
                    line[x + i] = kept[at + i] if 0 <= at + i < len(kept) else math.nan
        row = depth[y]
        for x in range(width):
            z = (line[x] - forward) * factors[x]
            row[x] = z if (z >= near) & (z <= far) else np.float32(math.nan)


def moved(plane: Floats, moves: Moves, out: Floats) -> Floats:
    width, numbers = out.shape[1], np.array([moves.forward, moves.near, moves.far], np.float32)
    scratch = np.empty((width, 2), np.int32), *np.empty((2, width + LANES), np.float32)
    move_blocks(plane.ravel(), moves.blocks, moves.block_px, *numbers, *scratch, out)
    return out


def resampled(plane: Floats, sources: Array, out: Floats | None = None) -> Floats:
    whole = np.empty(0, np.uint16)  # pixels, with no fractions
    return np.asarray(
        cv2.remap(plane, sources, whole, cv2.INTER_NEAREST, out, borderValue=[math.nan])
    )


class HostKeyDepth:
    def __init__(self, shape: tuple[int, int], sources: Array | None) -> None:
        self._sources, self._kept = sources, np.empty(shape, np.float32)

    def take(self, frame: HostFrame, ramps: Ramps) -> None:
        line = np.empty(frame.space.width + 2 * ramps.span_px, np.float32)
        firm = self._kept if self._sources is None else np.empty_like(self._kept)
        keep_firm(
            read_only(frame.dense, np.float32), frame.space.plane("confidence"), *ramps[:2],
            *np.array(ramps[2:], np.float32), line, firm,
        )  # fmt: skip
        if self._sources is not None:
            resampled(firm, self._sources, self._kept)

    def deliver(self, moves: Moves, out: Array) -> None:
        if out.dtype == np.float32:
            moved(self._kept, moves, out)
        else:
            to_millimetres(moved(self._kept, moves, np.empty_like(self._kept)).ravel(), out.ravel())
