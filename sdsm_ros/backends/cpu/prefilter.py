"""The prefilter: how far each return is hidden behind the returns around it.

A band of rows lists its returns by column. A window's candidates are then one run of that list.
"""

import numpy as np

from sdsm_ros.arrays import Array
from sdsm_ros.backends.cpu import simd
from sdsm_ros.backends.cpu.listing import DEPTH, HIDDEN, TRUST
from sdsm_ros.backends.cpu.maths import exp
from sdsm_ros.backends.cpu.simd import LANES, load, maximum, minimum, splat, store, where
from sdsm_ros.backends.jit import inlined, kernel
from sdsm_ros.backends.tables import TRUST_FLOOR

BAND = 8
BUCKET_BITS = 1  # columns are sorted in pairs
BAND_COL, BAND_ROW, BAND_INVERSE, BAND_TRUST = range(4)


@inlined
def list_band(
    starts: Array, cols: Array, fields: Array, top: int, reach: int, before: Array, band: Array
) -> None:
    """Counting-sort the returns within `reach` rows of a band. `before` then counts, for each
    bucket of columns, those to the left of it."""
    height = len(starts) - 1
    if starts[top] == starts[min(top + BAND, height)]:
        return
    first, last = max(top - reach, 0), min(top + BAND + reach, height)
    for bucket in range(len(before)):
        before[bucket] = 0
    for index in range(np.uintp(starts[first]), np.uintp(starts[last])):
        before[np.uintp((cols[index] >> BUCKET_BITS) + 2)] += 1
    count = 0
    for bucket in range(len(before)):
        count += before[bucket]
        before[bucket] = count
    for y in range(first, last):
        for index in range(np.uintp(starts[y]), np.uintp(starts[y + 1])):
            x, z, trust = cols[index], fields[DEPTH, index], fields[TRUST, index]
            own = np.uintp((x >> BUCKET_BITS) + 1)
            place = np.uintp(before[own])
            before[own] += 1
            band[BAND_COL, place], band[BAND_ROW, place] = x, y
            band[BAND_INVERSE, place], band[BAND_TRUST, place] = np.float32(1) / z, trust
    for field in range(len(band)):
        store(band[field], count, -1e4)  # outside every window


@inlined
def window_of(before: Array, col: int, reach: int) -> tuple[int, int]:
    first = max(col - reach, 0) >> BUCKET_BITS
    last = min(((col + reach) >> BUCKET_BITS) + 1, len(before) - 1)
    return before[np.uintp(first)], before[np.uintp(last)]


@kernel
def measure_hidden(
    worker: int, workers: int, starts: Array, cols: Array, fields: Array, reach_x: int,
    reach_y: int, sx: float, sy: float, t0: float, tr: float, slope: float, befores: Array,
    bands: Array,
) -> None:  # fmt: skip
    before, band = befores[worker], bands[worker]
    across, down = splat(-0.5 / sx**2), splat(-0.5 / sy**2)
    xs, ys, vs = band[BAND_COL], band[BAND_ROW], band[BAND_INVERSE]
    for y in range(len(starts) - 1):
        if y // BAND % workers != worker:
            continue
        if y % BAND == 0:
            list_band(starts, cols, fields, y, reach_y, before, band)
        for index in range(np.uintp(starts[y]), np.uintp(starts[y + 1])):
            x, v = splat(cols[index]), splat(np.float32(1) / fields[DEPTH, index])
            level_margin = t0 + tr * v
            covered, weights, is_behind = splat(0), splat(0), 0
            first, last = window_of(before, cols[index], reach_x)
            for other in range(first, last, LANES):  # most returns have nothing in front
                dy = load(ys, other) - y
                is_nearer = load(vs, other) - v > level_margin + slope * maximum(dy, 0)
                is_behind |= simd.lane_bits(is_nearer & (dy * dy <= reach_y**2))
            if not is_behind:
                fields[HIDDEN, index] = 0
                continue
            for other in range(first, last, LANES):
                dx, dy = load(xs, other) - x, load(ys, other) - y
                exponent = across * (dx * dx) + down * (dy * dy)
                inside = (dx * dx <= reach_x**2) & (dy * dy <= reach_y**2) & (exponent < 0)
                w = where(inside, exp(exponent), 0)
                margin = level_margin + slope * maximum(dy, 0)
                nearer = simd.quick_divide(load(vs, other) - v, margin)
                covered += w * minimum(maximum(nearer - 1, 0), 1)
                weights += w
            fields[HIDDEN, index] = simd.total(covered) / (simd.total(weights) + np.float32(1e-6))


@kernel
def judge(fields: Array, count: int, gain: float, threshold: float, hard: bool) -> None:
    for index in range(0, count, LANES):
        hidden = load(fields[HIDDEN], index)
        soft = 1 / (1 + exp(gain * (hidden - threshold)))
        verdict = where(hidden <= threshold, 1, 0) if hard else soft
        store(fields[TRUST], index, maximum(verdict, TRUST_FLOOR))
