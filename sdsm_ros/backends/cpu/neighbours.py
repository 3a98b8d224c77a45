"""What each return learns from the returns around it: the prefilter, and the surface's slope.

A band of rows lists its returns by column. A window's candidates are then one run of that list.
"""

import numpy as np

from sdsm_ros.backends.cpu.listing import CONFIDENCE, DEPTH, SLOPE, order_by_column
from sdsm_ros.backends.cpu.maths import exp
from sdsm_ros.backends.cpu.simd import (
    LANES,
    Array,
    load,
    maximum,
    minimum,
    quick_divide,
    splat,
    store,
    total,
    where,
)
from sdsm_ros.backends.jit import inlined, kernel
from sdsm_ros.backends.tables import CONFIDENCE_FLOOR

BAND = 8
_COL, _ROW, _INVERSE, _TRUST = range(4)


@inlined
def _list_band(
    starts: Array, cols: Array, fields: Array, top: int, reach: int, before: Array, order: Array,
    band: Array,
) -> int:  # fmt: skip
    height = len(starts) - 1
    if starts[top] == starts[min(top + BAND, height)]:
        return 0
    bottom = min(top + BAND + reach, height)
    count = order_by_column(starts, cols, max(top - reach, 0), bottom, before, order)
    for place in range(count):
        index = np.uintp(order[0, place])
        band[_COL, place], band[_ROW, place] = cols[index], order[1, place]
        band[_INVERSE, place], band[_TRUST, place] = fields[DEPTH, index], fields[CONFIDENCE, index]
    store(band[_COL], count, 1e9)  # outside every window
    store(band[_INVERSE], count, 1)
    for place in range(0, count, LANES):
        store(band[_INVERSE], place, 1 / load(band[_INVERSE], place))
    return count


@inlined
def _candidates(before: Array, col: int, reach: int) -> tuple[int, int]:
    return before[np.uintp(max(col - reach, 0))], before[min(col + reach + 1, len(before) - 1)]


@kernel
def measure_hidden(
    worker: int, workers: int, starts: Array, cols: Array, fields: Array, reach_x: int,
    reach_y: int, sx: float, sy: float, t0: float, tr: float, slope: float, befores: Array,
    orders: Array, bands: Array,
) -> None:  # fmt: skip
    """Leave each return's hidden share in its confidence field."""
    before, order, band = befores[worker], orders[worker], bands[worker]
    across, down = splat(-0.5 / sx**2), splat(-0.5 / sy**2)
    xs, ys, vs = band[_COL], band[_ROW], band[_INVERSE]
    for top in range(worker * BAND, len(starts) - 1, workers * BAND):
        for place in range(_list_band(starts, cols, fields, top, reach_y, before, order, band)):
            if not top <= order[1, place] < top + BAND:
                continue
            x, y, v = splat(xs[place]), splat(ys[place]), splat(vs[place])
            level_margin = t0 + tr * v
            covered, weights = splat(0), splat(0)
            first, last = _candidates(before, int(xs[place]), reach_x)
            for other in range(first, last, LANES):
                dx, dy = load(xs, other) - x, load(ys, other) - y
                exponent = across * (dx * dx) + down * (dy * dy)
                inside = (dx <= reach_x) & (dy * dy <= reach_y**2) & (exponent < 0)
                w = where(inside, exp(exponent), 0)
                nearer = (load(vs, other) - v) / (level_margin + slope * maximum(dy, 0))
                covered += w * minimum(maximum(nearer - 1, 0), 1)
                weights += w
            hidden = total(covered) / (total(weights) + np.float32(1e-6))
            fields[CONFIDENCE, np.uintp(order[0, place])] = hidden


@kernel
def judge(confidence: Array, count: int, gain: float, threshold: float, hard: bool) -> None:
    for index in range(0, count, LANES):
        hidden = load(confidence, index)
        soft = 1 / (1 + exp(gain * (hidden - threshold)))
        verdict = where(hidden <= threshold, 1, 0) if hard else soft
        store(confidence, index, maximum(verdict, CONFIDENCE_FLOOR))


@kernel
def measure_slopes(
    worker: int, workers: int, starts: Array, cols: Array, fields: Array, reach_x: int,
    reach_y: int, steepest: float, follow: float, befores: Array, orders: Array, bands: Array,
) -> None:  # fmt: skip
    before, order, band = befores[worker], orders[worker], bands[worker]
    xs, ys, vs = band[_COL], band[_ROW], band[_INVERSE]
    same_beam = reach_y // 4
    for top in range(worker * BAND, len(starts) - 1, workers * BAND):
        for place in range(_list_band(starts, cols, fields, top, 2 * reach_y, before, order, band)):
            if not top <= order[1, place] < top + BAND:
                continue
            x, y, v = splat(xs[place]), splat(ys[place]), splat(vs[place])
            rise_above = rise_below = above = below = splat(0)
            first, last = _candidates(before, int(xs[place]), reach_x)
            for other in range(first, last, LANES):
                dx, dy = minimum(load(xs, other) - x, 1e3), load(ys, other) - y
                dy2 = maximum(dy * dy, 1)
                distance2 = dx * dx + dy2
                shared = quick_divide(1, distance2 * distance2 * dy2)  # one division for two
                inside = (dx <= reach_x) & (dy2 <= 4 * reach_y**2)
                w = where(inside, load(band[_TRUST], other) * shared * dy2, 0)
                rise = (load(vs, other) - v) * dy * (shared * distance2 * distance2)
                rise = minimum(maximum(rise, 0), steepest)
                w_above, w_below = where(dy < -same_beam, w, 0), where(dy > same_beam, w, 0)
                rise_above, above = rise_above + w_above * rise, above + w_above
                rise_below, below = rise_below + w_below * rise, below + w_below
            least = np.float32(np.inf)
            for rises, weights in (rise_above, above), (rise_below, below):
                weight = total(weights)
                least = min(least, total(rises) / weight) if weight > 0 else least
            fields[SLOPE, np.uintp(order[0, place])] = follow * least if least < np.inf else 0
