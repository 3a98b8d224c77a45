"""From sites to pixels. A pixel mixes the one, two or four sites around it, by their colour."""

from sdsm_ros.backends.cpu.rows import PAD, replicate_ends, share_of
from sdsm_ros.backends.cpu.simd import (
    LANES,
    Array,
    Vector,
    every_other,
    load,
    magnitude,
    maximum,
    quick_divide,
    splat,
    store,
    where,
    zip_high,
    zip_low,
)
from sdsm_ros.backends.cpu.sites import CONFIDENCE_PLANE, DEPTH_PLANE, SHARED_CONFIDENCE_PLANE
from sdsm_ros.backends.jit import inlined, kernel

Colour = tuple[Vector, Vector, Vector]
Vote = tuple[Vector, Vector, Vector]  # a site's weight, depth and confidence


@kernel
def share_doubt(top: int, bottom: int, count: int, sites: Array) -> None:
    """Give each site the mean expected error of the nine around it that are not blank.

    An edge may lie a site or two from where the candidates put it.
    """
    for row in range(top, bottom):
        for at in range(PAD, PAD + count + 1, LANES):
            known, doubt = splat(0), splat(1e-30)
            for other in range(max(row - 1, top), min(row + 2, bottom)):
                for dx in range(-1, 2):
                    confidence = load(sites[other, CONFIDENCE_PLANE], at + dx)
                    known += where(confidence > 0, 1, 0)
                    doubt += where(confidence > 0, quick_divide(1, maximum(confidence, 1e-30)), 0)
            is_known = load(sites[row, CONFIDENCE_PLANE], at) > 0
            store(sites[row, SHARED_CONFIDENCE_PLANE], at, where(is_known, known / doubt, 0))


@inlined
def _colour(guide: Array, y: int, x: int) -> Colour:
    """Of every other pixel from x on."""
    lightness, a, b = guide[y, 0], guide[y, 1], guide[y, 2]
    return (
        every_other(load(lightness, x), load(lightness, x + LANES)),
        every_other(load(a, x), load(a, x + LANES)),
        every_other(load(b, x), load(b, x + LANES)),
    )


@inlined
def _vote(own: Colour, theirs: Colour, k: float, sites: Array, at: int) -> Vote:
    lightness, a, b = own[0] - theirs[0], own[1] - theirs[1], own[2] - theirs[2]
    weight = quick_divide(1, 1 + k * (lightness * lightness + a * a + b * b))
    depth = load(sites[DEPTH_PLANE], at)
    return where(depth > 0, weight, 0), depth, load(sites[SHARED_CONFIDENCE_PLANE], at)


@inlined
def _mix(votes: tuple[Vote, ...], sharp: bool, surface: float) -> tuple[Vector, Vector]:
    """Sharp depth keeps to the surface of the site with the greatest weight times confidence."""
    best, centre, chosen = splat(-1), splat(0), splat(0)
    if sharp:
        for weight, depth, confidence in votes:
            score = weight * (confidence + 1e-6)
            centre = where(score > best, depth, centre)
            chosen, best = where(score > best, confidence, chosen), maximum(score, best)
    margin = surface * centre if sharp else splat(1e30)
    weights, depths, confidences = splat(1e-30), splat(0), splat(0)
    for weight, depth, confidence in votes:
        counted = where(magnitude(depth - centre) <= margin, weight, 0)
        weights, depths = weights + counted, depths + counted * depth
        confidences += counted * confidence
    share = quick_divide(1, weights)
    return depths * share, chosen if sharp else confidences * share


@inlined
def _store_pairs(row: Array, x: int, even: Vector, odd: Vector) -> None:
    store(row, x, zip_low(even, odd))
    store(row, x + LANES, zip_high(even, odd))


@kernel
def upsample(
    worker: int, workers: int, top: int, bottom: int, sites: Array, guide: Array, width: int,
    k: float, sharp: bool, surface: float, seed: Array, confidence: Array,
) -> None:  # fmt: skip
    """Only the site rows from top to bottom hold values. `sites` has a last row of zeros."""
    height, count = len(seed), (width + 1) // 2
    for y in range(*share_of(height, worker, workers)):
        upper, lower = y // 2, (y + 1) // 2
        if lower < top or upper >= bottom:
            for x in range(0, seed.shape[1], LANES):
                store(seed[y], x, 0)
                store(confidence[y], x, 0)
            continue
        above = sites[upper if upper >= top else -1]
        below = sites[lower if lower < bottom else -1]
        over, under = 2 * upper, min(2 * lower, height - 1)
        for first in range(0, count, LANES):
            x, at = PAD + 2 * first, PAD + first
            odd = _colour(guide, y, x + 1)
            upper_left, upper_right = _colour(guide, over, x), _colour(guide, over, x + 2)
            pair = _vote(odd, upper_left, k, above, at), _vote(odd, upper_right, k, above, at + 1)
            if y % 2:
                even = _colour(guide, y, x)
                lower_left, lower_right = _colour(guide, under, x), _colour(guide, under, x + 2)
                column = (
                    _vote(even, upper_left, k, above, at),
                    _vote(even, lower_left, k, below, at),
                )
                more = (
                    _vote(odd, lower_left, k, below, at),
                    _vote(odd, lower_right, k, below, at + 1),
                )
                on, between = _mix(column, sharp, surface), _mix(pair + more, sharp, surface)
            else:
                on, between = pair[0][1:], _mix(pair, sharp, surface)
            _store_pairs(seed[y], x, on[0], between[0])
            _store_pairs(confidence[y], x, on[1], between[1])
        replicate_ends(seed[y], width)
