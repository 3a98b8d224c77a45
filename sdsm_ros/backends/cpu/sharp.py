"""The last steps of sharp depth: the second bank within a surface, and what is left blank."""

import numpy as np

from sdsm_ros.backends.constants import ISOLATED_CONFIDENCE, RETURN_CONFIDENCE
from sdsm_ros.backends.cpu.candidates import PLANAR, PRIOR, SLOPE_X, SLOPE_Y, get, look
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
    splat,
    store,
    where,
    zip_high,
    zip_low,
)
from sdsm_ros.backends.cpu.sites import EVEN_COLUMNS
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


@inlined
def _on_a_plane(sheet: Array, depth: Vector, high: bool, surface: float) -> Vector:
    inverse, kept = 1 / depth, splat(np.nan)
    for quadrant in range(4):
        planar = get(sheet, PLANAR, quadrant)
        slopes = magnitude(get(sheet, SLOPE_X, quadrant)) + magnitude(get(sheet, SLOPE_Y, quadrant))
        margin = surface * planar + 1.5 * slopes
        margin = where(get(sheet, PRIOR, quadrant) > 0, margin, -1)
        planar = zip_high(planar, planar) if high else zip_low(planar, planar)
        margin = zip_high(margin, margin) if high else zip_low(margin, margin)
        kept = where(magnitude(inverse - planar) <= margin, depth, kept)
    return kept


@kernel
def blank_ramps(
    worker: int, workers: int, starts: Array, cols: Array, fields: Array, records: Array,
    picks: Array, reach: int, surface: float, sheets: Array, columns: Array, dense: Array,
) -> None:  # fmt: skip
    """Keep the pixels that lie on the plane of one of their site's candidates.

    A trusted return takes its own pixel where that is left blank, so that thin things remain.
    """
    (height, width), step = dense.shape, picks.shape[2]
    sheet, rows = sheets[worker], columns[worker]
    for row in range(*share_of(len(picks), worker, workers)):
        lines = min(height - 2 * row, 2)
        for line in range(lines):
            for col in range(width):
                rows[line, col] = dense[2 * row + line, col]
        for first in range(0, (width + 1) // 2, LANES):
            x = load(EVEN_COLUMNS, 0) + 2 * first
            look(records, picks, 4 * row * step + first, step, x, splat(2 * row), reach, 1, sheet)
            for line in range(lines):
                for half in range(2):
                    at = 2 * first + half * LANES
                    store(
                        rows[line], at, _on_a_plane(sheet, load(rows[line], at), half > 0, surface)
                    )
        for line in range(lines):
            y = 2 * row + line
            for index in range(starts[y], starts[y + 1]):
                if not rows[line, cols[index]] > 0 and fields[TRUST, index] >= 0.5:
                    rows[line, cols[index]] = fields[DEPTH, index]
            for col in range(width):
                dense[y, col] = rows[line, col]
