"""The outlines of objects in a sweep. They are found as the LiDAR saw them, whatever its mount."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from sdsm_ros.arrays import Floats, Indices
from sdsm_ros.backends.cpu import edges as kernels
from sdsm_ros.calibration.canvas import angles_of, rays_at

# Angles are in cells of 0.1°.
_REACH = 30  # the farthest that a neighbouring return may be
_MARGIN = 45  # around the image, from where a correction can bring an edge into it
_SAMPLE_SPACING = 2.5
_WIDE_BEAM = 0.15  # of a gap, by which outlines lie inwards: a grazing beam still returns
_NEAR = 0.7  # of the median range; nearer edges suffer more from motion, and count for less
_MOST_SAMPLES = 2000


@dataclass(frozen=True)
class DepthEdges:
    """An edge lies somewhere between two returns, and is sampled along that gap."""

    points: Floats  # N×3
    axes: Indices  # 0 where the range jumps along a scan line, 1 where it jumps between lines
    weights: Floats
    count: int  # of edges, which have one or more samples each


def scan_roll(points: Floats) -> float:
    """The angle of the scan lines to x, to 10°, or 0 for a pattern without lines."""
    places = np.column_stack(angles_of(points)).astype(np.float32)
    if len(places) < 50:
        return 0.0
    steps = []
    for place in places[:: len(places) // 200 + 1]:
        offsets = (places - place).view(np.complex64)[:, 0]
        lengths = np.abs(offsets)
        steps.append(offsets[np.where(lengths > 0.3, lengths, np.inf).argmin()])
    mean = np.exp(2j * np.angle(steps)).mean()
    return math.radians(10 * round(np.angle(mean, deg=True) / 20)) if abs(mean) > 0.4 else 0.0


def find_edges(points: Floats, bounds: tuple[int, int, int, int]) -> DepthEdges:
    """`points` are seen from the origin. `bounds` are the image's left, right, top and bottom."""
    places, ranges, neighbours = _lay_out(points, bounds)
    all_gaps, all_weights = np.zeros((2, *neighbours.shape), np.float32)
    kernels.find_ends(places, ranges, neighbours, all_gaps, all_weights)
    sides, which = np.divmod(np.flatnonzero(all_weights > 0), max(len(ranges), 1))
    gaps, weights = all_gaps[sides, which], all_weights[sides, which]
    if not len(which):
        return DepthEdges(np.zeros((0, 3), np.float32), sides.astype(np.int32), weights, 0)
    weights /= 1 + (_NEAR * np.median(ranges[which]) / ranges[which]) ** 2
    weights /= np.sqrt(1 + _crowding(places[:, which], weights) / 10)
    counts = np.maximum(np.rint(gaps / _SAMPLE_SPACING), 1).astype(int)
    kept = np.random.default_rng(0).random(len(which)) * counts.sum() < _MOST_SAMPLES
    edge = np.repeat(np.flatnonzero(kept), counts[kept])
    share = (np.arange(len(edge)) - np.searchsorted(edge, edge) + 0.5) / counts[edge]
    axes, gap = sides[edge] // 2, gaps[edge]
    along = share * gap - _WIDE_BEAM * np.minimum(gap, 3) * (axes == 0)
    at = places[:, which[edge]]
    at[axes, np.arange(len(edge))] += along * (2 * (sides[edge] & 1) - 1)
    samples, weights = rays_at(*at) * ranges[which[edge], None], (weights / counts)[edge]
    return DepthEdges(samples, axes.astype(np.int32), weights.astype(np.float32), len(which))


def _lay_out(points: Floats, bounds: tuple[int, int, int, int]) -> tuple[Floats, Floats, Indices]:
    """Azimuths and elevations, ranges and neighbours of the nearest return in each cell."""
    left, right, top, bottom = np.add(bounds, [-_MARGIN, _MARGIN, -_MARGIN, _MARGIN]).tolist()
    points = points.compress(points[:, 2] > 0.01, axis=0)
    x, y = angles_of(points)
    seen = np.flatnonzero((x > left) & (x < right) & (y > top) & (y < bottom))
    places, points = np.stack([x[seen], y[seen]]), points.take(seen, axis=0)
    ranges = np.sqrt(np.einsum("ij,ij->i", points, points))
    cols, rows = (places - np.array([[left], [top]], np.float32) + (_REACH + 0.5)).astype(np.int32)
    grid = np.full((bottom - top + 2 * _REACH + 2, right - left + 2 * _REACH + 2), -1, np.int32)
    kernels.keep_nearest(rows, cols, ranges, grid)
    kept = np.flatnonzero(grid[rows, cols] == np.arange(len(rows)))
    rows, cols = rows[kept], cols[kept]
    grid[rows, cols] = np.arange(len(kept))
    neighbours = np.empty((4, len(kept)), np.int32)
    kernels.find_neighbours(grid, rows, cols, _REACH, neighbours)
    return places.take(kept, axis=1), ranges[kept], neighbours


def _crowding(places: Floats, weights: Floats) -> Floats:
    """The weight of the edges within about 1.5° of each."""
    cols, rows = ((places - places.min(axis=1, keepdims=True)) / 10).astype(int)
    sums = np.zeros((rows.max() + 1, cols.max() + 1), np.float32)
    np.add.at(sums, (rows, cols), weights)
    around = cv2.boxFilter(sums, -1, (3, 3), normalize=False, borderType=cv2.BORDER_CONSTANT)
    return np.asarray(around[rows, cols], np.float32)
