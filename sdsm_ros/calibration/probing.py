"""Whether a shift along one axis, or a time offset, fits better than a rotation alone.

Both move near edges more than far ones, which no rotation does.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sdsm_ros.arrays import Doubles
from sdsm_ros.calibration.canvas import CELL
from sdsm_ros.calibration.search import search_close, search_wide
from sdsm_ros.calibration.views import Correction, EdgeView

TIME = 3  # 0 to 2 are x, y and z
_RANGES = 0.6, 0.6, 0.6, 0.15  # metres or seconds that are searched on each side
_MOST_STEPS = 8
_WIDE_SAMPLES, _CLOSE_SAMPLES = 5000, 15000
_LONGEST_STEP = 4.5 * CELL
_SETTLED = 1.2  # steps
_CLOSE_STEPS = np.arange(-3, 4)


@dataclass(frozen=True)
class Probe:
    """The best shift along one axis, or the best time offset."""

    value: float  # metres or seconds
    spread: float  # its standard deviation; infinite where no value stands out
    correction: Correction  # with that value, and the rotation that suits it
    gain: float  # its score divided by that of the start


def probe(views: Sequence[EdgeView], start: Correction, which: int) -> Probe | None:
    """None if it would move no edge, as time does not for a vehicle that stands."""
    drift, parallax = _effect(views, start, which)
    if not parallax * _RANGES[which] > 2 * CELL:
        return None
    step = CELL / parallax  # moves the typical edge by one cell, beyond what a rotation can undo
    stride = max(2 * step, _RANGES[which] / _MOST_STEPS)
    count = int(_RANGES[which] / stride + 1e-6)
    tried = [_moved(start, which, stride * n, drift) for n in range(-count, count + 1)]
    few = [view.thinned(_WIDE_SAMPLES // len(views)) for view in views]
    views = [view.thinned(_CLOSE_SAMPLES // len(views)) for view in views]
    peaks = [search_wide(few, candidate) for candidate in tried]
    top = max(peaks, key=lambda peak: peak.score)
    best, spread = top.correction, math.inf
    for _ in range(4):
        found = search_close(views, [_moved(best, which, step * n, drift) for n in _CLOSE_STEPS])
        steps = found.places.mean() + _CLOSE_STEPS[0]
        best = _moved(best, which, step * steps, drift).turned(found.turn)
        scatter = float(found.places.std(axis=1).max())
        if scatter > _SETTLED:  # the peak is wider than the candidates span, so spread them out
            step *= 2
            if step * parallax > _LONGEST_STEP:
                break
        elif abs(steps) < 1:
            spread = step * math.hypot(scatter, 0.3) * (1 + 1 / top.scenes)
            break
    before, after = search_close(views, [start, best]).scores
    value = float(np.r_[best.shift, best.delay][which])
    return Probe(value, spread, best, float(after / max(before, 1e-9)))


def _moved(start: Correction, which: int, amount: float, drift: Doubles) -> Correction:
    change = amount * np.eye(4)[which]
    moved = replace(start, shift=start.shift + change[:3], delay=start.delay + float(change[TIME]))
    return moved.turned(-amount * drift)


def _effect(views: Sequence[EdgeView], start: Correction, which: int) -> tuple[Doubles, float]:
    """What one metre or second does to the edges: the nearest rotation, and the angle beyond it."""
    small = 0.01
    before, after = (
        np.concatenate([correction.apply(view.edges.points, view.velocity) for view in views])
        for correction in (start, _moved(start, which, small, np.zeros(3)))
    )
    weights = np.concatenate([view.edges.weights for view in views]).astype(float)
    rays, later = (p / np.linalg.norm(p, axis=1, keepdims=True) for p in (before, after))
    flow = (later - rays) / small
    inertia = weights.sum() * np.eye(3) - (rays.T * weights) @ rays
    drift = np.linalg.lstsq(inertia, weights @ np.cross(rays, flow), rcond=None)[0]
    left = np.linalg.norm(flow - np.cross(drift, rays), axis=1)
    return drift, float(np.average(left, weights=weights))
