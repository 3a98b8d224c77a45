"""From the values and weights of a site's candidates to one depth, or to a blank."""

from sdsm_ros.backends.constants import (
    BEYOND_CANDIDATES,
    HALVING_ERROR_M,
)
from sdsm_ros.backends.cpu.candidates import (
    BLOCKS,
    DX,
    DY,
    EDGE,
    ERROR,
    INVERSE,
    PRIOR,
    VALUE,
    WEIGHT,
    facing,
    get,
    moved,
    nearest_blocks,
    put,
)
from sdsm_ros.backends.cpu.gathers import load_fields
from sdsm_ros.backends.cpu.records import EXTENDED
from sdsm_ros.backends.cpu.simd import (
    Array,
    Vector,
    magnitude,
    maximum,
    minimum,
    quick_divide,
    splat,
    where,
)
from sdsm_ros.backends.jit import inlined

GAP_BITS = 12


@inlined
def best_surface(
    sheet: Array, slack: Vector, surface: float, noise: float
) -> tuple[Vector, Vector]:
    """The inverse depth that has most weight around it, and the margin that this is within."""
    best, centre = splat(-1), splat(1)
    for quadrant in range(4):
        value, weight = get(sheet, VALUE, quadrant), get(sheet, WEIGHT, quadrant)
        margin, support = (surface + noise * value) * value + 2 * slack, 0.01 * weight
        for other in range(4):
            is_near = magnitude(get(sheet, VALUE, other) - value) <= margin
            support += where(is_near, get(sheet, WEIGHT, other), 0)
        support = where(weight > 0, support, 0)
        centre, best = where(support > best, value, centre), maximum(support, best)
    return centre, (surface + noise * centre) * centre + 2 * slack


@inlined
def _is_among_candidates(sheet: Array, depth: Vector, noise: float) -> Vector:
    least, most = splat(1e6), splat(0)
    for quadrant in range(4):
        inverse, is_there = get(sheet, INVERSE, quadrant), get(sheet, PRIOR, quadrant) > 0
        least = minimum(least, where(is_there, inverse, 1e6))
        most = maximum(most, where(is_there, inverse, 0))
    return ((depth - noise) * least <= BEYOND_CANDIDATES) & (
        (depth + noise) * most >= 1 / BEYOND_CANDIDATES
    )


@inlined
def is_within(sheet: Array, limits: tuple[int, int], farthest: int) -> Vector:
    falling = get(sheet, BLOCKS, 0) + get(sheet, BLOCKS, 3)
    rising, nearest = get(sheet, BLOCKS, 1) + get(sheet, BLOCKS, 2), nearest_blocks(sheet)
    return ((nearest <= limits[0]) | (minimum(falling, rising) <= limits[1])) & (
        nearest <= farthest
    )


@inlined
def is_outer(sheet: Array, enclosure: int) -> Vector:
    above = maximum(get(sheet, BLOCKS, 0), get(sheet, BLOCKS, 1))
    return maximum(above, maximum(get(sheet, BLOCKS, 2), get(sheet, BLOCKS, 3))) > enclosure


@inlined
def _least_step(sheet: Array, axis: int, one: int, other: int) -> Vector:
    return minimum(magnitude(get(sheet, axis, one)), magnitude(get(sheet, axis, other)))


@inlined
def gap_in_scan(sheet: Array) -> Vector:
    """The width of the gap between the candidates, and above GAP_BITS its height."""
    across = _least_step(sheet, DX, 0, 2) + _least_step(sheet, DX, 1, 3)
    down = _least_step(sheet, DY, 0, 1) + _least_step(sheet, DY, 2, 3)
    return across + float(1 << GAP_BITS) * down


@inlined
def least_edge(sheet: Array) -> Vector:
    """The colour difference to the most similar candidate."""
    least = splat(1e6)
    for quadrant in range(4):
        least = minimum(
            least, where(get(sheet, PRIOR, quadrant) > 0, get(sheet, EDGE, quadrant), 1e6)
        )
    return least


@inlined
def follow_corner(records: Array, picks: Array, at: int, step: int, sheet: Array) -> None:
    """In a corner, every plane that leads to it lies behind the ramp between their returns."""
    nearest = splat(0)
    for quadrant in range(4):
        slopes = facing(load_fields(records, picks, at + quadrant * step, EXTENDED), quadrant)
        rise = get(sheet, DX, quadrant) * slopes[0] + get(sheet, DY, quadrant) * slopes[1]
        plane = moved(get(sheet, INVERSE, quadrant), rise)
        nearest = maximum(nearest, where(get(sheet, PRIOR, quadrant) > 0, plane, 1e6))
    for quadrant in range(4):
        put(sheet, VALUE, quadrant, minimum(get(sheet, VALUE, quadrant), nearest))


@inlined
def settle(
    sheet: Array, centre: Vector, margin: Vector, sharp: bool, least_agreement: float,
    known: tuple[int, int], reach: int, noise: float,
) -> tuple[Vector, Vector]:  # fmt: skip
    """Mix the values within `margin` of `centre`. A confidence of 0 marks a blank site."""
    agreement, depth = splat(1e-30), splat(0)
    for quadrant in range(4):
        value = get(sheet, VALUE, quadrant)
        weight = where(magnitude(value - centre) <= margin, get(sheet, WEIGHT, quadrant), 0)
        own_depth = quick_divide(1, value)
        agreement, depth = agreement + weight, depth + weight * own_depth
        put(sheet, VALUE, quadrant, own_depth)
    depth, error = quick_divide(depth, agreement), splat(0)
    for quadrant in range(4):
        own_depth = get(sheet, VALUE, quadrant)
        own_error = magnitude(own_depth - depth) + own_depth * get(sheet, ERROR, quadrant)
        error += get(sheet, WEIGHT, quadrant) * own_error
    confidence = quick_divide(HALVING_ERROR_M, HALVING_ERROR_M + error)
    if sharp:
        is_sure = (agreement >= least_agreement) & _is_among_candidates(sheet, depth, noise)
        confidence = where(is_sure, confidence, 0)
    return depth, where(is_within(sheet, known, reach // 2), confidence, 0)
