"""Lab, the two filter banks, and depth-wise max-pooling."""

import numpy as np

from sdsm_ros.arrays import Array, Vector
from sdsm_ros.backends.cpu import simd
from sdsm_ros.backends.cpu.maths import cube_root
from sdsm_ros.backends.cpu.rows import PAD, clamp, replicate_ends, share_of
from sdsm_ros.backends.cpu.simd import LANES, load, magnitude, maximum, minimum, splat, store, where
from sdsm_ros.backends.jit import inlined, kernel
from sdsm_ros.backends.tables import LINEAR_TO_WHITE_XYZ, MAX_GABOR_RADIUS, SRGB_TO_LINEAR

_DOWN = MAX_GABOR_RADIUS + 1  # where a filter's vertical taps start


@inlined
def _lab_curve(red: Vector, green: Vector, blue: Vector, axis: int) -> Vector:
    mix = LINEAR_TO_WHITE_XYZ
    t = red * mix[axis, 0] + green * mix[axis, 1] + blue * mix[axis, 2]
    return where(t > (6 / 29) ** 3, cube_root(t), t * (29**2 / 108) + 4 / 29)


@inlined
def lab_of(red: Vector, green: Vector, blue: Vector) -> tuple[Vector, Vector, Vector]:
    """From linear light."""
    fx = _lab_curve(red, green, blue, 0)
    fy = _lab_curve(red, green, blue, 1)
    fz = _lab_curve(red, green, blue, 2)
    return 116 * fy - 16, 500 * (fx - fy), 200 * (fy - fz)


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
        colour = lab_of(load(first, x), load(second, x), load(third, x))
        for channel in range(3):
            simd.prefetch(upcoming[channel], PAD + x)
            store(lab[channel], PAD + x, colour[channel])
        simd.prefetch(rgb, 3 * (width + x))
    for channel in range(3):
        replicate_ends(lab[channel], width)


@inlined
def _tap(source: Array, at: int, centre: Vector, surface: float) -> Vector:
    """With `surface` above 0, a tap on another surface counts as the centre, to keep edges."""
    value = load(source, at)
    return where(magnitude(value - centre) <= surface * centre, value, centre) if surface else value


@inlined
def _gabor_row(
    source: Array, rows: Array, taps: Array, radius: int, surface: float, column: Array, out: Array,
    width: int, pool: bool,
) -> None:  # fmt: skip
    for x in range(PAD, PAD + width, LANES):
        centre = load(source, rows[MAX_GABOR_RADIUS] + x)
        value = taps[_DOWN] * centre
        for d in range(1, radius + 1):
            above = _tap(source, rows[np.uintp(MAX_GABOR_RADIUS - d)] + x, centre, surface)
            below = _tap(source, rows[MAX_GABOR_RADIUS + d] + x, centre, surface)
            value += taps[_DOWN + d] * (above + below)
        store(column, x, value)
    replicate_ends(column, width)
    for x in range(PAD, PAD + width, LANES):
        centre = load(column, x)
        value = taps[0] * centre
        for d in range(1, radius + 1):
            left, right = _tap(column, x - d, centre, surface), _tap(column, x + d, centre, surface)
            value += taps[d] * (left + right)
        store(out, x, maximum(value, load(out, x)) if pool else value)


@inlined
def _mask_row(
    source: Array, rows: Array, taps: Array, surface: float, out: Array, width: int, pool: bool
) -> None:
    for x in range(PAD, PAD + width, LANES):
        value, centre = splat(0), load(source, rows[MAX_GABOR_RADIUS] + x)
        for tap in range(9):
            at = rows[MAX_GABOR_RADIUS - 1 + tap // 3] + x + tap % 3 - 1
            value += taps[tap] * _tap(source, at, centre, surface)
        store(out, x, maximum(value, load(out, x)) if pool else value)


@inlined
def _bank_row(
    source: Array, rows: Array, table: Array, separable: bool, surface: float, column: Array,
    out: Array, width: int,
) -> None:  # fmt: skip
    """Filter the rows of `source` that start at the flat indices `rows`, and pool into `out`."""
    for index in range(len(table)):
        taps = table[index]
        if not separable:
            _mask_row(source, rows, taps, surface, out, width, index > 0)
        elif taps[-1] == 4:  # a constant radius unrolls the usual case
            _gabor_row(source, rows, taps, 4, surface, column, out, width, index > 0)
        else:
            _gabor_row(source, rows, taps, int(taps[-1]), surface, column, out, width, index > 0)


@kernel
def make_guide(
    worker: int, workers: int, top: int, bottom: int, rgb: Array, lab: Array, table: Array,
    radius: int, separable: bool, columns: Array, starts: Array, guide: Array,
) -> None:  # fmt: skip
    """`lab` is a ring of rows per worker, filled just before use."""
    height, width, _ = rgb.shape
    stride = guide.shape[2]
    source, rows = lab[worker], starts[worker]
    first, last = share_of(bottom - top, worker, workers)
    first, last = top + first, top + last
    converted = max(first - radius, 0)
    for y in range(first, last):
        while converted <= min(y + radius, height - 1):
            _lab_row(rgb[converted], source[converted % len(source)], guide[y])
            converted += 1
        for d in range(-radius, radius + 1):
            rows[MAX_GABOR_RADIUS + d] = clamp(y + d, height) % len(source) * 3 * stride
        for channel in range(3):
            out = guide[y, channel]
            _bank_row(source[0, channel], rows, table, separable, 0, columns[worker, 0], out, width)
            replicate_ends(out, width)


@kernel
def make_output(
    worker: int, workers: int, depth: Array, table: Array, radius: int, separable: bool,
    surface: float, low: float, high: float, columns: Array, starts: Array, dense: Array,
) -> None:  # fmt: skip
    height, width = dense.shape
    rows, pooled = starts[worker], columns[worker, 1]
    for y in range(*share_of(height, worker, workers)):
        for d in range(-radius, radius + 1):
            rows[MAX_GABOR_RADIUS + d] = clamp(y + d, height) * depth.shape[1]
        if surface:
            _bank_row(depth, rows, table, separable, surface, columns[worker, 0], pooled, width)
        else:  # compiled without the test of each tap
            _bank_row(depth, rows, table, separable, 0, columns[worker, 0], pooled, width)
        whole = width - width % LANES
        for x in range(0, whole, LANES):
            simd.prefetch(depth, (y + radius + 1) * depth.shape[1] + PAD + x)
            simd.prefetch(dense, (y + 1) * width + x)
            store(dense, y * width + x, minimum(maximum(load(pooled, PAD + x), low), high))
        for x in range(whole, width):
            dense[y, x] = min(max(pooled[PAD + x], np.float32(low)), np.float32(high))
