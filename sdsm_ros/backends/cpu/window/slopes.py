"""The slope of the surface at each return, from the beams above and below it."""

import numpy as np

from sdsm_ros.backends.cpu.listing import DEPTH, SLOPE
from sdsm_ros.backends.cpu.prefilter import BAND, list_band, window_of
from sdsm_ros.backends.cpu.simd import LANES, Array, load, maximum, minimum, splat, total, where
from sdsm_ros.backends.jit import kernel


@kernel
def measure_slopes(
    worker: int, workers: int, starts: Array, cols: Array, fields: Array, reach_x: int,
    reach_y: int, steepest: float, follow: float, befores: Array, bands: Array,
) -> None:  # fmt: skip
    before, band = befores[worker], bands[worker]
    xs, ys, vs, trusts = band[0], band[1], band[2], band[3]
    same_beam = reach_y // 4
    for y in range(len(starts) - 1):
        if y // BAND % workers != worker:
            continue
        if y % BAND == 0:
            list_band(starts, cols, fields, y, 2 * reach_y, before, band)
        for index in range(np.uintp(starts[y]), np.uintp(starts[y + 1])):
            x, v = splat(cols[index]), splat(np.float32(1) / fields[DEPTH, index])
            rise_above = rise_below = above = below = splat(0)
            first, last = window_of(before, cols[index], reach_x)
            for other in range(first, last, LANES):
                dx, dy = load(xs, other) - x, load(ys, other) - y
                distance = dx * dx + dy * dy
                # One division serves the weight and the rise. No lane that counts has dy = 0.
                shared = 1 / (distance * distance * dy + 1e-20)
                w = load(trusts, other) * shared * dy
                rise = (load(vs, other) - v) * (shared * (distance * distance))
                inside = (dx * dx <= reach_x**2) & (dy * dy <= 4 * reach_y**2)
                is_above, is_below = inside & (dy < -same_beam), inside & (dy > same_beam)
                part = w * minimum(maximum(rise, 0), steepest)
                rise_above += where(is_above, part, 0)
                rise_below += where(is_below, part, 0)
                above += where(is_above, w, 0)
                below += where(is_below, w, 0)
            least = np.float32(np.inf)
            for rises, weights in (rise_above, above), (rise_below, below):
                weight = total(weights)
                least = min(least, total(rises) / weight) if weight > 0 else least
            fields[SLOPE, index] = follow * least if least < np.inf else 0
