"""The depth and confidence of every site. Sites that need the network queue up for a vector."""

import numpy as np

from sdsm_ros.backends.constants import (
    ERROR_PER_RADIAN,
    ERROR_SHARE,
    MAX_LOGIT,
)
from sdsm_ros.backends.cpu.candidates import (
    BRIDGE_RISE,
    DISTANCE,
    ERROR,
    EXTENDED_RISE,
    INVERSE,
    PLANAR,
    PRIOR,
    RISE,
    VALUE,
    WEIGHT,
    get,
    look,
    moved,
    put,
)
from sdsm_ros.backends.cpu.maths import exp
from sdsm_ros.backends.cpu.network import FIRST_OUTPUT, Guide, evaluate, gather_inputs
from sdsm_ros.backends.cpu.rows import LANE, PAD
from sdsm_ros.backends.cpu.simd import (
    LANES,
    Array,
    Vector,
    lane_bits,
    load,
    lowest_bit,
    maximum,
    minimum,
    quick_divide,
    splat,
    store,
    where,
)
from sdsm_ros.backends.cpu.surfaces import (
    best_surface,
    follow_corner,
    gap_in_scan,
    is_outer,
    is_within,
    least_edge,
    settle,
)
from sdsm_ros.backends.jit import inlined, kernel

DEPTH_PLANE, CONFIDENCE_PLANE, SHARED_CONFIDENCE_PLANE = range(3)
GAP_PLANE = SHARED_CONFIDENCE_PLANE  # until that is made
_ROWS_PER_TURN = 4


@inlined
def _error_share(sheet: Array, quadrant: int, focal: float) -> Vector:
    return ERROR_SHARE + get(sheet, DISTANCE, quadrant) * (ERROR_PER_RADIAN / focal)


@inlined
def _take_priors(sheet: Array, focal: float) -> None:
    for quadrant in range(4):
        put(sheet, WEIGHT, quadrant, get(sheet, PRIOR, quadrant))
        put(sheet, VALUE, quadrant, get(sheet, PLANAR, quadrant))
        put(sheet, ERROR, quadrant, _error_share(sheet, quadrant, focal))


@inlined
def _bounded_exp(logit: Vector) -> Vector:
    return exp(minimum(maximum(logit, -MAX_LOGIT), MAX_LOGIT))


@inlined
def _take_outputs(sheet: Array, opening: Vector, focal: float) -> None:
    weights = splat(1e-30)
    for quadrant in range(4):
        liking = _bounded_exp(opening * get(sheet, FIRST_OUTPUT, quadrant))
        flattening = quick_divide(opening, 1 + _bounded_exp(get(sheet, FIRST_OUTPUT + 1, quadrant)))
        extending = quick_divide(opening, 1 + _bounded_exp(get(sheet, FIRST_OUTPUT + 2, quadrant)))
        doubt = _bounded_exp(opening * get(sheet, FIRST_OUTPUT + 3, quadrant))
        rise = get(sheet, RISE, quadrant)
        rise = (1 - flattening) * (rise + extending * (get(sheet, EXTENDED_RISE, quadrant) - rise))
        bridging = quick_divide(opening, 1 + _bounded_exp(get(sheet, FIRST_OUTPUT + 4, quadrant)))
        rise += bridging * (get(sheet, BRIDGE_RISE, quadrant) - rise)
        weight = get(sheet, PRIOR, quadrant) * liking
        weights += weight
        put(sheet, WEIGHT, quadrant, weight)
        put(sheet, VALUE, quadrant, moved(get(sheet, INVERSE, quadrant), rise))
        put(sheet, ERROR, quadrant, _error_share(sheet, quadrant, focal) * doubt)
    share = quick_divide(1, weights)
    for quadrant in range(4):
        put(sheet, WEIGHT, quadrant, get(sheet, WEIGHT, quadrant) * share)


@kernel
def weigh_queued(
    records: Array, slopes: Array, picks: Array, places: Array, guide: Guide, weights: Array,
    reach: int, gate: float, focal: float, sheet: Array,
) -> None:  # fmt: skip
    """Run the network for LANES sites. `places` has their columns and rows, and gets two more
    rows: the slack and the gate's opening."""
    x, y = load(places, 0), load(places, LANES)
    mean, slack, opening = look(records, picks, 0, LANES, x, y, reach, gate, sheet)
    gather_inputs(records, slopes, picks, guide, x, y, mean, focal, sheet)
    evaluate(weights, sheet)
    _take_outputs(sheet, opening, focal)
    store(places, 2 * LANES, slack)
    store(places, 3 * LANES, opening)


@kernel
def make_sites(
    worker: int, workers: int, step: int, top: int, bottom: int, records: Array, slopes: Array,
    picks: Array, guide: Guide, weights: Array, reach: int, gate: float, focal: float,
    rules: tuple[float, ...], enclosure: int, known: tuple[int, int],
    seeded: tuple[int, int], sheets: Array, queues: Array, all_places: Array, sites: Array,
) -> None:  # fmt: skip
    sheet, queue, places = sheets[worker], queues[worker], all_places[worker]
    stride, queued = picks.shape[2], 0
    surface, agreement, noise, outline, corners = rules
    sharp = surface > 0
    for row in range(top, bottom + 1):
        if row < bottom and row // _ROWS_PER_TURN % workers != worker:
            continue
        for first in range(0, stride if row < bottom else 1, LANES):
            waiting = 0
            if row < bottom:
                x, y = (load(LANE, 0) + first) * step, splat(step * row)
                at = 4 * row * stride + first
                _, _, opening = look(records, picks, at, stride, x, y, reach, gate, sheet)
                is_seeded, plain = is_within(sheet, seeded, reach // 2), (x, x)
                waiting = lane_bits(is_seeded & (opening > 0))
                if outline:
                    is_rim = is_outer(sheet, enclosure) & is_within(sheet, known, reach // 2)
                    waiting |= lane_bits(is_seeded & is_rim)
                    store(sites[row, GAP_PLANE], PAD + first, gap_in_scan(sheet))
                if waiting != lane_bits(is_seeded):
                    _take_priors(sheet, focal)
                    if corners:
                        follow_corner(records, picks, at, stride, sheet)
                    plain = settle(sheet, x, splat(1e30), sharp, 0, known, reach, noise)
                store(sites[row, DEPTH_PLANE], PAD + first, where(is_seeded, plain[0], 0))
                store(sites[row, CONFIDENCE_PLANE], PAD + first, where(is_seeded, plain[1], 0))
            while waiting or (row == bottom and queued):
                while waiting and queued < LANES:
                    site, lane = np.uintp(first + lowest_bit(waiting)), np.uintp(queued)
                    for quadrant in range(4):
                        queue[quadrant, lane] = picks[row, quadrant, site]
                    places[0, lane], places[1, lane] = step * np.int64(site), step * row
                    waiting, queued = waiting & (waiting - 1), queued + 1
                if queued < LANES and row < bottom:
                    break
                for spare in range(queued, LANES):
                    places[0, spare], places[1, spare] = places[0, 0], places[1, 0]
                    for quadrant in range(4):
                        queue[quadrant, spare] = queue[quadrant, 0]
                weigh_queued(
                    records, slopes, queue, places, guide, weights, reach, gate, focal, sheet
                )
                centre, margin = splat(0), splat(1e30)
                if corners:
                    follow_corner(records, queue, 0, LANES, sheet)
                if sharp:
                    centre, margin = best_surface(sheet, load(places, 2 * LANES), surface, noise)
                    margin = where(load(places, 3 * LANES) > 0, margin, 1e30)
                weighed = settle(sheet, centre, margin, sharp, agreement, known, reach, noise)
                if outline:
                    is_cut_off = is_outer(sheet, enclosure) & (least_edge(sheet) > outline)
                    weighed = weighed[0], where(is_cut_off, 0, weighed[1])
                store(places, 2 * LANES, weighed[0])
                store(places, 3 * LANES, weighed[1])
                for done in range(LANES):
                    col = np.uintp(PAD + np.uint32(places[0, done]) // np.uint32(step))
                    out = sites[np.uint32(places[1, done]) // np.uint32(step)]
                    out[DEPTH_PLANE, col], out[CONFIDENCE_PLANE, col] = (
                        places[2, done],
                        places[3, done],
                    )
                queued = 0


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
