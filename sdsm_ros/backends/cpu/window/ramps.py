"""Sharp depth from the window seed: its smooth depth, without the ramps between surfaces."""

import numpy as np

from sdsm_ros.arrays import Array, Vector
from sdsm_ros.backends.cpu import simd
from sdsm_ros.backends.cpu.candidates import PLANAR, PRIOR, SLOPE_X, SLOPE_Y, get, look
from sdsm_ros.backends.cpu.listing import DEPTH, TRUST
from sdsm_ros.backends.cpu.rows import LANE, share_of
from sdsm_ros.backends.cpu.simd import LANES, load, magnitude, splat, store, where
from sdsm_ros.backends.jit import inlined, kernel


@inlined
def _on_a_plane(sheet: Array, depth: Vector, high: bool, surface: float) -> Vector:
    inverse, kept = 1 / depth, splat(np.nan)
    for quadrant in range(4):
        planar = get(sheet, PLANAR, quadrant)
        slopes = magnitude(get(sheet, SLOPE_X, quadrant)) + magnitude(get(sheet, SLOPE_Y, quadrant))
        margin = surface * planar + 1.5 * slopes
        margin = where(get(sheet, PRIOR, quadrant) > 0, margin, -1)
        planar = simd.zip_high(planar, planar) if high else simd.zip_low(planar, planar)
        margin = simd.zip_high(margin, margin) if high else simd.zip_low(margin, margin)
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
            x = 2 * (load(LANE, 0) + first)
            look(records, picks, 4 * row * step + first, step, x, splat(2 * row), reach, 1, sheet)
            for line in range(lines):
                for half in range(2):
                    at = 2 * first + half * LANES
                    kept = _on_a_plane(sheet, load(rows[line], at), half > 0, surface)
                    store(rows[line], at, kept)
        for line in range(lines):
            y = 2 * row + line
            for index in range(starts[y], starts[y + 1]):
                if not rows[line, cols[index]] > 0 and fields[TRUST, index] >= 0.5:
                    rows[line, cols[index]] = fields[DEPTH, index]
            for col in range(width):
                dense[y, col] = rows[line, col]
