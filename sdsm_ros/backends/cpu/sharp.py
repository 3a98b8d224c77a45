"""The last steps of sharp depth: the second bank within a surface, and what is left blank."""

import numpy as np

from sdsm_ros.backends.constants import ISOLATED_CONFIDENCE, RETURN_CONFIDENCE
from sdsm_ros.backends.cpu.listing import DEPTH, ISOLATED, TRUST
from sdsm_ros.backends.cpu.rows import PAD, clamp, replicate_ends, share_of
from sdsm_ros.backends.cpu.simd import (
    LANES,
    Array,
    Vector,
    load,
    magnitude,
    maximum,
    minimum,
    store,
    where,
)
from sdsm_ros.backends.jit import inlined, kernel
from sdsm_ros.backends.tables import MAX_GABOR_RADIUS


@inlined
def _rise(other: Vector, centre: Vector, surface: float) -> Vector:
    """A tap on another surface counts as the centre."""
    return where(magnitude(other - centre) <= surface * centre, other - centre, 0)


@inlined
def _filter_row(
    depth: Array, y: int, taps: Array, separable: bool, surface: float, width: int, column: Array,
    out: Array, pool: bool,
) -> None:  # fmt: skip
    height, radius = len(depth), int(taps[-1])
    above, here, below = depth[clamp(y - 1, height)], depth[y], depth[clamp(y + 1, height)]
    if separable:
        for x in range(PAD, PAD + width, LANES):
            value = centre = load(here, x)
            for d in range(1, radius + 1):
                rise = _rise(load(depth[clamp(y - d, height)], x), centre, surface)
                rise += _rise(load(depth[clamp(y + d, height)], x), centre, surface)
                value += taps[MAX_GABOR_RADIUS + 1 + d] * rise
            store(column, x, value)
        replicate_ends(column, width)
    for x in range(PAD, PAD + width, LANES):
        if separable:
            value = centre = load(column, x)
            for d in range(1, radius + 1):
                rise = _rise(load(column, x - d), centre, surface)
                value += taps[d] * (rise + _rise(load(column, x + d), centre, surface))
        else:
            value = centre = load(here, x)
            for dx in range(3):
                value += taps[dx] * _rise(load(above, x + dx - 1), centre, surface)
                value += taps[3 + dx] * _rise(load(here, x + dx - 1), centre, surface)
                value += taps[6 + dx] * _rise(load(below, x + dx - 1), centre, surface)
        store(out, x, maximum(value, load(out, x)) if pool else value)


@kernel
def make_sharp_output(
    worker: int, workers: int, depth: Array, confidence: Array, top: int, bottom: int,
    starts: Array, cols: Array, fields: Array, table: Array, separable: bool, surface: float,
    low: float, high: float, columns: Array, dense: Array,
) -> None:  # fmt: skip
    """The rows outside top to bottom have no confidence."""
    (height, width), row = dense.shape, columns[worker, 1]
    for y in range(*share_of(height, worker, workers)):
        out = dense[y]
        if not top <= y < bottom:
            for x in range(width):
                out[x] = np.nan
            continue
        for index in range(len(table)):
            _filter_row(
                depth,
                y,
                table[index],
                separable,
                surface,
                width,
                columns[worker, 0],
                row,
                index > 0,
            )
        for x in range(PAD, PAD + width, LANES):
            value = minimum(maximum(load(row, x), low), high)
            store(row, x, where(load(confidence[y], x) > 0, value, np.nan))
        for index in range(np.uintp(starts[y]), np.uintp(starts[y + 1])):
            at, z, isolated = (
                np.uintp(PAD + cols[index]),
                fields[DEPTH, index],
                fields[ISOLATED, index],
            )
            if not abs(row[at] - z) <= np.float32(surface) * z and (
                isolated or fields[TRUST, index] >= 0.5
            ):
                row[at] = z
                confidence[y, at] = ISOLATED_CONFIDENCE if isolated else RETURN_CONFIDENCE
        pixels = row[PAD:]
        for x in range(width):
            out[x] = pixels[x]


@kernel
def blank_unknown(confidence: Array, dense: Array) -> None:
    for y in range(len(dense)):
        known, out = confidence[y, PAD:], dense[y]
        for x in range(len(out)):
            out[x] = out[x] if known[x] > 0 else np.float32(np.nan)


@kernel
def copy_confidence(confidence: Array, dense: Array, out: Array) -> None:
    for y in range(len(dense)):
        known, depth, row = confidence[y, PAD:], dense[y], out[y]
        for x in range(len(row)):
            row[x] = known[x] if depth[x] > 0 else np.float32(0)
