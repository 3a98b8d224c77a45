"""The rotation that lays depth edges on image edges: a wide, coarse search and a close, fine one.

A score is the weighted sum of the image's strength under the edges. Grids of scores are indexed
by roll, pitch and yaw about the canvas's axes.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sdsm_ros.arrays import Doubles, Floats, Indices
from sdsm_ros.calibration.canvas import CELL, angles_of
from sdsm_ros.calibration.views import Correction, EdgeView

REACH_DEG = 4.0
_WIDE, _WIDE_STEPS = (17, 41, 48), CELL * np.array([5.0, 2, 2])
_CLOSE, _CLOSE_STEPS = (13, 15, 16), CELL * np.array([1.5, 1, 1])
_SECTORS = 12
_RESAMPLES = 48
_RIVAL_DISTANCE = math.radians(1.0)


@dataclass(frozen=True)
class Peak:
    correction: Correction
    score: float
    prominence: float  # standard deviations above the grid's mean
    lead: float  # the same above the best rotation that is a degree or more away
    at_limit: bool
    scenes: float  # how many independent views the frames are worth


def wide_scores(view: EdgeView, correction: Correction) -> Floats:
    """One view's score for each rotation around `correction`. Those of several views add up."""
    scores = np.zeros(_WIDE, np.float32)
    groups = np.zeros_like(view.edges.axes)
    view.add_scores(view.coarse, correction, groups, _WIDE_STEPS[0], scores[None])
    return scores


def wide_peak(views: Sequence[EdgeView], start: Correction, grids: Sequence[Floats]) -> Peak:
    """`grids` are the views' `wide_scores` around `start`."""
    scores = np.sum(grids, axis=0)
    at = np.array(np.unravel_index(scores.argmax(), _WIDE))
    offsets = np.ix_(
        *((np.arange(n) - i) * s for n, i, s in zip(_WIDE, at, _WIDE_STEPS, strict=True))
    )
    rival = scores[sum(offset**2 for offset in offsets) >= _RIVAL_DISTANCE**2].max()
    best, spread = float(scores.max()), float(scores.std()) + 1e-9
    return Peak(
        start.turned(_turns(views, at, _WIDE, _WIDE_STEPS)),
        best,
        (best - float(scores.mean())) / spread,
        (best - float(rival)) / spread,
        bool(((at == 0) | (at == np.subtract(_WIDE, 1))).any()),
        max(sum(float(grid.std()) for grid in grids) ** 2 / spread**2, 1.0),
    )


def search_wide(views: Sequence[EdgeView], start: Correction) -> Peak:
    return wide_peak(views, start, [wide_scores(view, start) for view in views])


def pitch_and_yaw_scores(
    views: Sequence[EdgeView], start: Correction
) -> tuple[Floats, list[float]]:
    """The wide search at its best roll, in standard deviations, and its borders in degrees."""
    scores = np.sum([wide_scores(view, start) for view in views], axis=0)
    plane = scores[scores.max(axis=(1, 2)).argmax()]
    borders = [
        math.degrees((end - _WIDE[axis] // 2 - 0.5) * _WIDE_STEPS[axis])
        for axis in (2, 1)
        for end in (0, _WIDE[axis])
    ]
    return (plane - scores.mean()) / (scores.std() + 1e-9), borders


@dataclass(frozen=True)
class Resampled:
    """The peaks of a close search, when parts of the evidence are given random weights.

    Row 0 weighs whole frames, and row 1 sectors of the view. Frames alone would not do: those of a
    parked vehicle all agree, though they tell no more than one frame does.
    """

    turns: Doubles  # 2×N×3 rotation vectors, to add to the candidate
    places: Doubles  # 2×N, the index of the best candidate, with a fraction
    scores: Doubles  # the best of each candidate, with equal weights

    @property
    def turn(self) -> Doubles:
        return np.asarray(self.turns.mean(axis=(0, 1)))

    @property
    def spread(self) -> Doubles:
        """The standard deviation about each axis."""
        return np.asarray(self.turns.std(axis=1).max(axis=0))


def search_close(views: Sequence[EdgeView], candidates: Sequence[Correction]) -> Resampled:
    """Search within about 0.7° of each candidate."""
    sectors = _sectors(views)
    by_frame = np.empty((len(views), len(candidates), *_CLOSE), np.float32)
    by_sector = np.zeros((_SECTORS, len(candidates), *_CLOSE), np.float32)
    for number, candidate in enumerate(candidates):
        for index, view in enumerate(views):
            scores = np.zeros((_SECTORS, *_CLOSE), np.float32)
            view.add_scores(view.fine, candidate, sectors[index], _CLOSE_STEPS[0], scores)
            by_frame[index, number] = scores.sum(axis=0)
            by_sector[:, number] += scores
    random, peaks = np.random.default_rng(0), []
    for parts in (by_frame, by_sector):
        weights = random.exponential(size=(_RESAMPLES, len(parts))).astype(np.float32)
        # Not a matrix product, which would wake the threads of BLAS inside the node.
        peaks.append(_summits(np.einsum("ij,j...->i...", weights, parts)))
    at = np.array(peaks)
    best = by_sector.sum(axis=0).max(axis=(1, 2, 3))
    return Resampled(_turns(views, at[..., 1:], _CLOSE, _CLOSE_STEPS), at[..., 0], best)


def refine(views: Sequence[EdgeView], start: Correction) -> tuple[Correction, Resampled]:
    """Search close until the answer stays, so that it does not depend on where it began."""
    for _ in range(4):
        found = search_close(views, [start])
        start = start.turned(found.turn)
        if np.linalg.norm(found.turn) < CELL:
            break
    return start, found


def _turns(
    views: Sequence[EdgeView], at: Doubles, shape: tuple[int, ...], steps: Doubles
) -> Doubles:
    """Places in a grid, as rotation vectors in the optical frame."""
    angles = (at - np.array(shape) // 2) * steps
    return np.asarray(angles[..., [1, 2, 0]] @ views[0].canvas_from_optical[:3, :3])


def _sectors(views: Sequence[EdgeView]) -> list[Indices]:
    """For each edge, which of the strips of azimuth with equally many edges it lies in."""
    azimuths = [angles_of(view.placed(Correction()))[0] for view in views]
    limits = np.quantile(np.concatenate(azimuths), np.arange(1, _SECTORS) / _SECTORS)
    return [np.searchsorted(limits, azimuth).astype(np.int32) for azimuth in azimuths]


def _summits(grids: Floats) -> Doubles:
    """Where each of N grids is highest, by a parabola along each axis."""
    flat, shape = grids.reshape(len(grids), -1), grids.shape[1:]
    best, rows = flat.argmax(axis=1), np.arange(len(grids))
    at = np.array(np.unravel_index(best, shape), float)
    for axis, size in enumerate(shape):
        step = np.where((at[axis] > 0) & (at[axis] < size - 1), math.prod(shape[axis + 1 :]), 0)
        before, top, after = (flat[rows, best + side * step] for side in (-1, 0, 1))
        at[axis] += (after - before) / (2 * (2 * top - before - after) + 1e-9)
    return at.T
