"""Telling every second scan line from the others, in any LiDAR's sparse depth.

Returns are linked along their lines, and the lines are then told apart by which lies above which.
That needs no ring numbers, no even spacing and no calibration.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.spatial import KDTree

from sdsm_ros.arrays import Doubles, Flags, Floats

_NEIGHBOURS = 10
_STRETCH = 5  # distances to the side count this much more when a neighbour is sought
_SAME_SURFACE = 0.1  # in log depth
_LINE_RETURNS = 8
_SHARE_ON_LINES = 0.3

Places = Doubles  # N×2, in pixels or in steps of about that size
Indices = NDArray[np.intp]


def alternate_lines(places: Places, depth: Floats) -> Flags | None:
    """True on every second line. The lines run along the first axis. None if there are none."""
    count = len(places)
    if count < 2 * _LINE_RETURNS:
        return None
    own = np.arange(count)
    right, left = _next_along(places), _next_along(-places)
    beside = (right >= 0) & (left[right] == own)
    linked = beside & (np.abs(np.log(depth[right] / depth)) < _SAME_SURFACE)
    pieces, piece = connected_components(_graph(own[linked], right[linked], count), False)
    if np.mean(np.bincount(piece)[piece] >= _LINE_RETURNS) < _SHARE_ON_LINES:
        return None
    above = _next_across(places, piece)
    votes = _graph(piece[above >= 0], piece[above[above >= 0]], pieces)
    votes -= _graph(piece[beside], piece[right[beside]], pieces)
    return _two_colours(votes + votes.T)[piece]


def runs_down(places: Places) -> bool:
    """Whether the lines run along the second axis, as they do for a camera on its side."""
    if len(places) < _LINE_RETURNS:
        return False
    across, down = (
        np.median(np.abs(each[_next_along(each), 0] - each[:, 0]))
        for each in (places, places[:, ::-1])
    )
    return bool(across > 2.5 * down)


def _next_along(places: Places) -> Indices:
    near, (along, across) = _neighbours(places, (1, _STRETCH))
    return _first(near, (along > 0.5) & (np.abs(across) <= 1.2 + 0.15 * along))


def _next_across(places: Places, piece: Indices) -> Indices:
    near, (along, across) = _neighbours(places, (_STRETCH, 1))
    return _first(near, (across > 0.5) & (np.abs(along) < across) & (piece[near] != piece[:, None]))


def _neighbours(places: Places, scale: tuple[int, int]) -> tuple[Indices, Places]:
    near = KDTree(places * scale).query(places * scale, min(_NEIGHBOURS, len(places)))[1]
    return near, np.moveaxis(places[near] - places[:, None], 2, 0)


def _first(near: Indices, suits: Flags) -> Indices:
    """For each return, its nearest neighbour that suits, or -1."""
    return np.where(suits.any(axis=1), near[np.arange(len(near)), suits.argmax(axis=1)], -1)


def _graph(starts: Indices, ends: Indices, size: int) -> csr_matrix:
    return csr_matrix((np.ones(len(starts)), (starts, ends)), (size, size))


def _two_colours(votes: csr_matrix) -> Flags:
    """A positive vote asks for different colours, a negative one for the same. Strong ones win."""
    size = votes.shape[0]
    starts, ends = minimum_spanning_tree(-abs(votes)).nonzero()
    differ = np.asarray(votes[starts, ends]).ravel() > 0 if len(starts) else starts
    # Each piece has a node for either colour, so the tree becomes two: one for each colouring.
    others = np.r_[ends + size * differ, ends + size * (1 - differ)]
    joined = _graph(np.r_[starts, starts + size], others, 2 * size)
    colouring = connected_components(joined, False)[1]
    return np.asarray(colouring[:size] < colouring[size:])
