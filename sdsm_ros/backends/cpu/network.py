"""The network that weighs a site's candidates: its inputs and its layers, for LANES sites."""

from sdsm_ros.arrays import Array, Vector
from sdsm_ros.backends.constants import GROUND_SLOPE, LINE_STEPS
from sdsm_ros.backends.cpu import candidates as slot
from sdsm_ros.backends.cpu import simd
from sdsm_ros.backends.cpu.candidates import FIRST_INPUT, PRIOR, facing, get, moved, put
from sdsm_ros.backends.cpu.gathers import load_colours, load_fields
from sdsm_ros.backends.cpu.maths import log
from sdsm_ros.backends.cpu.records import COLOUR, EXTENDED, PRESENT, RATIO, SLOPE, ratio
from sdsm_ros.backends.cpu.simd import LANES, magnitude, maximum, splat, where
from sdsm_ros.backends.jit import inlined
from sdsm_ros.model.network import COLOUR_INPUTS, INPUTS, OUTPUTS, SHARED_INPUTS, UNITS

Guide = tuple[Array, int]  # rows of Lab in groups of four floats, and the pixels between samples
# The rest of a sheet. What the candidates share is kept in quadrant 0's place.
FIRST_OUTPUT = FIRST_INPUT + INPUTS
_COMMON, _MEAN, _LOWER, _UPPER = (FIRST_OUTPUT + OUTPUTS + UNITS * n for n in range(4))
SHEET = (_UPPER + UNITS) * 4 * LANES
# Where each layer starts among the weights.
_CONTEXT = (INPUTS + 1) * UNITS
_SECOND = _CONTEXT + UNITS * UNITS
_LAST = _SECOND + (UNITS + 1) * UNITS


@inlined
def _soft(difference: Vector, half: float) -> Vector:
    return simd.quick_divide(difference, magnitude(difference) + half)


@inlined
def _colour_at(guide: Guide, x: Vector, y: Vector) -> tuple:
    """At the guide's nearest sample. An eighth of a pixel more avoids ties in the rounding."""
    colours, step = guide
    row, col = (y + (0.5 * step + 0.125)) * (1 / step), (x + (0.5 * step + 0.125)) * (1 / step)
    return load_colours(colours, colours.shape[1], row, col)


@inlined
def _colour_inputs(
    guide: Guide, x: Vector, y: Vector, own: tuple, theirs: tuple, quadrant: int, sheet: Array
) -> None:
    """Walk from the site's colour to the candidate's, over samples that lie between the two."""
    dx, dy = get(sheet, slot.DX, quadrant), get(sheet, slot.DY, quadrant)
    back = 0.5 * (guide[1] - 1)
    x, y = x + (-back if quadrant & 1 else back), y + (-back if quadrant & 2 else back)
    last, path, steepest = own, splat(0), splat(0)
    for step in range(1, LINE_STEPS + 1):
        share = step / LINE_STEPS
        here = _colour_at(guide, x - share * dx, y - share * dy) if step < LINE_STEPS else theirs
        change = magnitude(here[0] - last[0]) + magnitude(here[1] - last[1])
        change += magnitude(here[2] - last[2])
        last, path, steepest = here, path + change, maximum(steepest, change)
    first = FIRST_INPUT + INPUTS - COLOUR_INPUTS
    chroma = magnitude(last[1] - own[1]) + magnitude(last[2] - own[2])
    put(sheet, slot.EDGE, quadrant, chroma + magnitude(last[0] - own[0]))
    put(sheet, first, quadrant, 2 * _soft(magnitude(last[0] - own[0]), 10))
    put(sheet, first + 1, quadrant, 2 * _soft(chroma, 8))
    put(sheet, first + 2, quadrant, 2 * _soft(path, 25))
    put(sheet, first + 3, quadrant, 2 * _soft(steepest, 12))


@inlined
def _partner(sheet: Array, quadrant: int, planar: Vector) -> Vector:
    theirs = get(sheet, slot.PLANAR, quadrant)
    return where(get(sheet, PRIOR, quadrant) > 0, ratio(theirs, planar), 0)


@inlined
def _bridge(slopes: Array, picks: Array, quadrant: int, sheet: Array) -> tuple[Vector, Vector]:
    """Along the longer part of the way to the site: the plain slope to the neighbour ahead, and
    1 if there is a neighbour behind that could have confirmed it."""
    dx, dy = get(sheet, slot.DX, quadrant), get(sheet, slot.DY, quadrant)
    plain = facing(load_fields(slopes, picks, quadrant * LANES, SLOPE), quadrant)
    presence = load_fields(slopes, picks, quadrant * LANES, PRESENT)
    ahead, behind = facing(presence, quadrant), facing(presence, 3 - quadrant)
    is_upright = magnitude(dx) <= magnitude(dy)
    level = ahead[0] * dx * (plain[0] - get(sheet, slot.SLOPE_X, quadrant))
    upright = ahead[1] * dy * (plain[1] - get(sheet, slot.SLOPE_Y, quadrant))
    steeper = where(is_upright, upright, level)
    put(sheet, slot.BRIDGE_RISE, quadrant, get(sheet, slot.RISE, quadrant) + steeper)
    return where(is_upright, plain[1], plain[0]), where(is_upright, behind[1], behind[0])


@inlined
def gather_inputs(
    records: Array, slopes: Array, picks: Array, guide: Guide, x: Vector, y: Vector, mean: Vector,
    focal: float, sheet: Array,
) -> None:  # fmt: skip
    """Add the inputs to a sheet that `look` has filled. `picks` holds LANES per quadrant."""
    distances, present = splat(0), splat(0)
    for quadrant in range(4):
        distances += get(sheet, slot.DISTANCE, quadrant)
        present += where(get(sheet, PRIOR, quadrant) > 0, 1, 0)
    scale = simd.quick_divide(distances, maximum(present, 1)) + 0.5
    per_scale = simd.quick_divide(1, scale)
    put(sheet, FIRST_INPUT, 0, 0.5 * log(scale * (120 / focal)))
    put(sheet, FIRST_INPUT + 1, 0, 0.5 * log(20 * mean))
    own = _colour_at(guide, x, y)
    for quadrant in range(4):
        dx, dy = get(sheet, slot.DX, quadrant), get(sheet, slot.DY, quadrant)
        inverse, planar = get(sheet, slot.INVERSE, quadrant), get(sheet, slot.PLANAR, quadrant)
        extended = facing(load_fields(records, picks, quadrant * LANES, EXTENDED), quadrant)
        rise = dx * extended[0] + dy * extended[1]
        put(sheet, slot.EXTENDED_RISE, quadrant, rise)
        ratios = load_fields(records, picks, quadrant * LANES, RATIO)
        ahead, behind = facing(ratios, quadrant), facing(ratios, 3 - quadrant)
        span = get(sheet, slot.DISTANCE, quadrant) + 1
        plain_slope, has_behind = _bridge(slopes, picks, quadrant, sheet)
        inputs = (
            magnitude(dx) * per_scale,
            magnitude(dy) * per_scale,
            2 * simd.quick_divide(span - scale, span + scale),
            splat(-0.5 if quadrant & 2 else 0.5),
            ratio(planar, mean),
            _partner(sheet, quadrant ^ 1, planar),
            _partner(sheet, quadrant ^ 2, planar),
            ratio(planar, inverse),
            ratio(moved(inverse, rise), planar),
            ahead[0],
            behind[0],
            ahead[1],
            behind[1],
            2 * get(sheet, slot.HIDDEN_SHARE, quadrant),
            _soft(get(sheet, slot.SLOPE_Y, quadrant) * focal, GROUND_SLOPE),
            _soft(plain_slope * focal, GROUND_SLOPE),
            1 - has_behind,
        )
        for index in range(len(inputs)):
            put(sheet, FIRST_INPUT + SHARED_INPUTS + index, quadrant, inputs[index])
        theirs = load_fields(slopes, picks, quadrant * LANES, COLOUR)[:3]
        _colour_inputs(guide, x, y, own, theirs, quadrant, sheet)


@inlined
def _layer(
    sheet: Array, shared: int, shared_count: int, shared_at: int, own: int, own_count: int,
    own_at: int, units: int, weights: Array, least: float, out: int,
) -> None:  # fmt: skip
    """Two units of two candidates at a time, which suits every vector width.

    A layer's biases follow the weights of its own inputs.
    """
    for pair in range(0, units, 2):
        unit = min(pair, units - 2)
        at = own_at + own_count * units + unit
        first, second = simd.spread(weights, at), simd.spread(weights, at + 1)
        for index in range(shared_count):
            value, at = get(sheet, shared + index, 0), shared_at + index * units + unit
            first += value * simd.spread(weights, at)
            second += value * simd.spread(weights, at + 1)
        for quadrant in range(0, 4, 2):
            a, b, c, d = first, first, second, second
            for index in range(own_count):
                at = own_at + index * units + unit
                one = get(sheet, own + index, quadrant)
                other = get(sheet, own + index, quadrant + 1)
                w, next_w = simd.spread(weights, at), simd.spread(weights, at + 1)
                a, b, c, d = a + w * one, b + w * other, c + next_w * one, d + next_w * other
            for place, value in enumerate((a, b, c, d)):
                put(sheet, out + unit + (place >> 1), quadrant + (place & 1), maximum(value, least))


@inlined
def evaluate(weights: Array, sheet: Array) -> None:
    own, count, at = FIRST_INPUT + SHARED_INPUTS, INPUTS - SHARED_INPUTS, SHARED_INPUTS * UNITS
    _layer(sheet, FIRST_INPUT, SHARED_INPUTS, 0, own, count, at, UNITS, weights, 0, _LOWER)
    present = splat(0)
    for quadrant in range(4):
        present += where(get(sheet, PRIOR, quadrant) > 0, 1, 0)
    for quadrant in range(4):  # the context is half the candidates' plain mean and half the priors'
        prior = get(sheet, PRIOR, quadrant)
        share = 0.5 * (prior + simd.quick_divide(1, maximum(present, 1)))
        put(sheet, _COMMON, quadrant, where(prior > 0, share, 0))
    for unit in range(UNITS):
        mean = splat(0)
        for quadrant in range(4):
            mean += get(sheet, _COMMON, quadrant) * get(sheet, _LOWER + unit, quadrant)
        put(sheet, _MEAN + unit, 0, mean)
    _layer(sheet, _MEAN, UNITS, _CONTEXT, _LOWER, UNITS, _SECOND, UNITS, weights, 0, _UPPER)
    _layer(sheet, 0, 0, 0, _UPPER, UNITS, _LAST, OUTPUTS, weights, -1e30, FIRST_OUTPUT)
