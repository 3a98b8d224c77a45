"""Lab, the two filter banks, and depth-wise max-pooling."""

import numpy as np

from sdsm_ros.backends.cpu.maths import cube_root
from sdsm_ros.backends.cpu.rows import PAD, clamp, replicate_ends, share_of
from sdsm_ros.backends.cpu.simd import (
    LANES,
    Array,
    Vector,
    load,
    maximum,
    minimum,
    prefetch,
    splat,
    store,
    where,
)
from sdsm_ros.backends.jit import inlined, kernel
from sdsm_ros.backends.tables import LINEAR_TO_WHITE_XYZ, MAX_GABOR_RADIUS, SRGB_TO_LINEAR

_DOWN = MAX_GABOR_RADIUS + 1  # where a filter's vertical taps start


@inlined
def _lab_curve(red: Vector, green: Vector, blue: Vector, axis: int) -> Vector:
    mix = LINEAR_TO_WHITE_XYZ
    t = red * mix[axis, 0] + green * mix[axis, 1] + blue * mix[axis, 2]
    return where(t > (6 / 29) ** 3, cube_root(t), t * (29**2 / 108) + 4 / 29)


@inlined
def _lab_row(rgb: Array, lab: Array, upcoming: Array) -> None:
    """`upcoming` is the caller's next output, which is fetched while this computes."""
    width = len(rgb)
    first, second, third = lab[0, PAD:], lab[1, PAD:], lab[2, PAD:]
    for x in range(width):
        first[x] = SRGB_TO_LINEAR[rgb[x, 0]]
        second[x] = SRGB_TO_LINEAR[rgb[x, 1]]
        third[x] = SRGB_TO_LINEAR[rgb[x, 2]]
    for channel in range(3):
        store(lab[channel], PAD + width, 0)
    for x in range(0, width, LANES):
        red, green, blue = load(first, x), load(second, x), load(third, x)
        for channel in range(3):
            prefetch(upcoming[channel], PAD + x)
        prefetch(rgb, 3 * (width + x))
        fy = _lab_curve(red, green, blue, 1)
        store(first, x, 116 * fy - 16)
        store(second, x, 500 * (_lab_curve(red, green, blue, 0) - fy))
        store(third, x, 200 * (fy - _lab_curve(red, green, blue, 2)))
    for channel in range(3):
        replicate_ends(lab[channel], width)


@inlined
def _gabor_row(
    source: Array, rows: Array, taps: Array, radius: int, column: Array, out: Array, width: int,
    pool: bool,
) -> None:  # fmt: skip
    """Two vectors a turn, which halves the cost of looping over the taps."""
    for x in range(PAD, PAD + width, 2 * LANES):
        at, tap = rows[MAX_GABOR_RADIUS] + x, taps[_DOWN]
        left, right = tap * load(source, at), tap * load(source, at + LANES)
        for d in range(1, radius + 1):
            above, below = rows[np.uintp(MAX_GABOR_RADIUS - d)] + x, rows[MAX_GABOR_RADIUS + d] + x
            left += taps[_DOWN + d] * (load(source, above) + load(source, below))
            right += taps[_DOWN + d] * (load(source, above + LANES) + load(source, below + LANES))
        store(column, x, left)
        store(column, x + LANES, right)
    replicate_ends(column, width)
    for x in range(PAD, PAD + width, 2 * LANES):
        left, right = taps[0] * load(column, x), taps[0] * load(column, x + LANES)
        for d in range(1, radius + 1):
            left += taps[d] * (load(column, x - d) + load(column, x + d))
            right += taps[d] * (load(column, x + LANES - d) + load(column, x + LANES + d))
        store(out, x, maximum(left, load(out, x)) if pool else left)
        store(out, x + LANES, maximum(right, load(out, x + LANES)) if pool else right)


@inlined
def _mask_row(source: Array, rows: Array, taps: Array, out: Array, width: int, pool: bool) -> None:
    for x in range(PAD, PAD + width, LANES):
        value = splat(0)
        for row in range(3):
            at = rows[MAX_GABOR_RADIUS - 1 + row] + x
            left, middle, right = load(source, at - 1), load(source, at), load(source, at + 1)
            value += taps[3 * row] * left + taps[3 * row + 1] * middle + taps[3 * row + 2] * right
        store(out, x, maximum(value, load(out, x)) if pool else value)


@inlined
def _bank_row(
    source: Array, rows: Array, table: Array, separable: bool, column: Array, out: Array, width: int
) -> None:
    """Filter the rows of `source` that start at the flat indices `rows`, and pool into `out`."""
    for index in range(len(table)):
        taps = table[index]
        if not separable:
            _mask_row(source, rows, taps, out, width, index > 0)
        elif taps[-1] == 4:  # a constant radius unrolls the usual case
            _gabor_row(source, rows, taps, 4, column, out, width, index > 0)
        else:
            _gabor_row(source, rows, taps, int(taps[-1]), column, out, width, index > 0)


@kernel
def to_lab(rgb: Array, lab: Array) -> None:
    for y in range(len(rgb)):
        _lab_row(rgb[y], lab[y], lab[y])


@kernel
def make_guide(
    worker: int, workers: int, top: int, bottom: int, rgb: Array, lab: Array, is_ring: bool,
    table: Array, radius: int, separable: bool, columns: Array, starts: Array, guide: Array,
) -> None:  # fmt: skip
    """`lab` is the whole image, or else a ring of rows per worker, filled just before use."""
    height, width, _ = rgb.shape
    stride = guide.shape[2]
    source, rows = lab[worker if is_ring else 0], starts[worker]
    first, last = share_of(bottom - top, worker, workers)
    first, last = top + first, top + last
    converted = max(first - radius, 0)
    for y in range(first, last):
        while is_ring and converted <= min(y + radius, height - 1):
            _lab_row(rgb[converted], source[converted % len(source)], guide[y])
            converted += 1
        for d in range(-radius, radius + 1):
            rows[MAX_GABOR_RADIUS + d] = clamp(y + d, height) % len(source) * 3 * stride
        for channel in range(3):
            out = guide[y, channel]
            _bank_row(source[0, channel], rows, table, separable, columns[worker, 0], out, width)
            replicate_ends(out, width)


@kernel
def make_output(
    worker: int, workers: int, depth: Array, table: Array, radius: int, separable: bool,
    low: float, high: float, columns: Array, starts: Array, dense: Array,
) -> None:  # fmt: skip
    height, width = dense.shape
    rows, pooled = starts[worker], columns[worker, 1]
    for y in range(*share_of(height, worker, workers)):
        for d in range(-radius, radius + 1):
            rows[MAX_GABOR_RADIUS + d] = clamp(y + d, height) * depth.shape[1]
        _bank_row(depth, rows, table, separable, columns[worker, 0], pooled, width)
        whole = width - width % LANES
        for x in range(0, whole, LANES):
            prefetch(depth, (y + radius + 1) * depth.shape[1] + PAD + x)
            prefetch(dense, (y + 1) * width + x)
            store(dense, y * width + x, minimum(maximum(load(pooled, PAD + x), low), high))
        for x in range(whole, width):
            dense[y, x] = min(max(pooled[PAD + x], np.float32(low)), np.float32(high))
