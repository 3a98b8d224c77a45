"""The calibration check's loops: the edges in a sweep, and how well they meet the image's."""

import math

import numpy as np

from sdsm_ros.arrays import Floats, Indices
from sdsm_ros.backends.cpu.simd import LANES, load, store
from sdsm_ros.backends.jit import kernel

LEFT, RIGHT, UP, DOWN = range(4)  # side ^ 1 is the opposite side, and side // 2 its axis
_JUMP = 1.1  # the ratio of ranges across an edge
_OWN_SURFACE = 0.03, 0.05  # the next two returns lie this close in range, which foliage does not
_FAR_APART = 8  # cells between returns, from which few objects get three and two must do
_DOUBTFUL = 0.6  # the weight of an edge with nothing, or something ragged, behind it


@kernel
def keep_nearest(rows: Indices, cols: Indices, ranges: Floats, grid: Indices) -> None:
    """Each cell of `grid`, which is -1, gets the number of its nearest point."""
    for i in range(len(rows)):
        other = grid[rows[i], cols[i]]
        if other < 0 or ranges[i] < ranges[other]:
            grid[rows[i], cols[i]] = i


@kernel
def find_neighbours(
    grid: Indices, rows: Indices, cols: Indices, reach: int, found: Indices
) -> None:
    """found[side, i] is the next point in a cone, or -1. `grid` has a border of `reach` cells."""
    width = grid.shape[1]
    cells = grid.reshape(-1)
    for side in range(4):
        along, across = (1, width) if side < UP else (width, 1)
        along *= 2 * (side & 1) - 1
        for i in range(len(rows)):
            start, least, best = rows[i] * width + cols[i], 1 << 30, -1
            for step in range(1, reach + 1):
                if step * step >= least:
                    break
                half = (2 * step + 1) // 3 if side < UP else step // 2
                for aside in range(-half, half + 1):
                    other = cells[np.uint64(start + step * along + aside * across)]
                    if other >= 0 and step * step + 4 * aside * aside < least:
                        least, best = step * step + 4 * aside * aside, other
            found[side, i] = best


@kernel
def find_ends(
    places: Floats, ranges: Floats, neighbours: Indices, gaps: Floats, weights: Floats
) -> None:
    """Where a return's surface ends on a side: the gap beyond it, and a weight in place of 0."""
    for side in range(4):
        onward, back, along = neighbours[side], neighbours[side ^ 1], places[side // 2]
        for i in range(len(ranges)):
            first, behind, own = back[i], onward[i], ranges[i]
            second = back[first]
            if first < 0 or abs(ranges[first] - own) > _OWN_SURFACE[0] * own:
                continue
            spacing = abs(along[first] - along[i])
            if spacing < _FAR_APART:
                if second < 0 or abs(ranges[second] - own) > _OWN_SURFACE[1] * own:
                    continue
                spacing = abs(along[second] - along[i]) / 2
            gap = abs(along[behind] - along[i]) if behind >= 0 else math.inf
            if gap < 2.5 * spacing + 1 and ranges[behind] > _JUMP * own:
                ragged = abs(ranges[onward[behind]] / ranges[behind] - 1) > 0.1
                gaps[side, i], weights[side, i] = gap, _DOUBTFUL if ragged else 1.0
            elif gap > 4 * spacing + 1 and side < UP:
                # A line that breaks off has met the sky. Above the top line there is no beam.
                gaps[side, i], weights[side, i] = spacing, _DOUBTFUL


@kernel
def add_scores(
    strength: Floats,
    layout: tuple[float, float, float, float],
    points: Floats,
    axes: Indices,
    weights: Floats,
    groups: Indices,
    scores: Floats,
) -> None:
    """Add the image's strength under each edge to scores[group, roll, pitch, yaw].

    `layout` is the cells per radian, the column and the row of straight ahead, and the cells
    per step of roll. Pitch and yaw step by one cell, so the yaws are a run of one row.
    Their number is a multiple of `LANES`.
    """
    per_radian, ahead_col, ahead_row, roll_step = layout
    _, rolls, pitches, yaws = scores.shape
    _, height, width = strength.shape
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        level = math.hypot(x, z)
        if not level > 1e-6:
            continue
        sine, cosine, slope, weight = x / level, z / level, y / level, weights[i]
        col = math.atan2(x, z) * per_radian + ahead_col - yaws // 2 + 0.5
        row = math.atan(slope) * per_radian + ahead_row + 0.5
        for r in range(rolls):
            roll = (r - rolls // 2) * roll_step
            for p in range(pitches):
                pitch = p - pitches // 2
                left = col - slope * (sine * pitch + cosine * roll)
                line = row - cosine * pitch + sine * roll
                if 0 <= left <= width - yaws and 0 <= line < height:
                    source = (axes[i] * height + int(line)) * width + int(left)
                    target = ((groups[i] * rolls + r) * pitches + p) * yaws
                    for yaw in range(0, yaws, LANES):
                        term = weight * load(strength, source + yaw)
                        store(scores, target + yaw, load(scores, target + yaw) + term)
