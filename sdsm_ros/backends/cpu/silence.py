"""Things that the camera sees and that return no beam, such as a black post.

Such a thing leaves a gap in the scan, and is as wide as that gap. The two are shifted against each
other, as the LiDAR sits beside the camera, so returns of the background land on the thing too.
"""

import numpy as np

from sdsm_ros.backends.constants import SILENT_BEHIND, SILENT_CONTRAST, SILENT_GAPS
from sdsm_ros.backends.cpu.rows import PAD
from sdsm_ros.backends.cpu.simd import Array
from sdsm_ros.backends.cpu.sites import CONFIDENCE_PLANE, DEPTH_PLANE, GAP_PLANE
from sdsm_ros.backends.cpu.surfaces import GAP_BITS
from sdsm_ros.backends.jit import inlined, kernel


@inlined
def _contrast(colours: Array, x: int, y: int, col: int, row: int) -> int:
    most = 0
    for channel in range(3):
        most = max(most, abs(np.int64(colours[row, col, channel]) - colours[y, x, channel]))
    return most


@inlined
def _gap(sites: Array, x: int, y: int, axis: int) -> int:
    return int(sites[y, GAP_PLANE, PAD + x]) >> GAP_BITS * axis & (1 << GAP_BITS) - 1


@inlined
def _blank_around(x: int, y: int, reach: int, behind: float, colours: Array, sites: Array) -> None:
    """The sites of its colour in line with it, if they have the background's depth."""
    for side in range(4):
        for away in range(reach // 2 + 1):
            along = away if side & 1 else -away
            col, row = x + along * (side < 2), y + along * (side >= 2)
            if not (0 <= col < colours.shape[1] and 0 <= row < len(colours)):
                break
            if 2 * _contrast(colours, x, y, col, row) > SILENT_CONTRAST:
                break
            if sites[row, DEPTH_PLANE, PAD + col] >= behind:
                sites[row, CONFIDENCE_PLANE, PAD + col] = 0


@kernel
def blank_silent(
    top: int, bottom: int, step: int, usual: tuple[int, int], colours: Array, sites: Array
) -> None:
    """A site in an unusual gap is on such a thing if, a gap's width to either side, the scan is
    whole and the colour another."""
    rows, columns, _ = colours.shape
    for y in range(top, bottom):
        for x in range(columns):
            axis = 0 if _gap(sites, x, y, 0) > usual[0] else 1
            gap = _gap(sites, x, y, axis)
            if gap <= usual[axis] or sites[y, DEPTH_PLANE, PAD + x] == 0:
                continue
            reach, is_thing, beside = gap // step + 2, True, np.inf
            for away in -reach, reach:
                col = min(max(x + away * (1 - axis), 0), columns - 1)
                row = min(max(y + away * axis, 0), rows - 1)
                is_thing &= SILENT_GAPS * _gap(sites, col, row, axis) <= gap
                is_thing = is_thing and _contrast(colours, x, y, col, row) > SILENT_CONTRAST
                beside = min(beside, sites[row, DEPTH_PLANE, PAD + col])
            if is_thing and beside > 0:
                _blank_around(x, y, reach, SILENT_BEHIND * beside, colours, sites)
