"""Depth as a coloured cloud, with the first pixel of each voxel."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdsm_ros.arrays import Floats, Indices
from sdsm_ros.backends.jit import inlined, kernel

Keys = NDArray[np.int64]
NO_VOXEL = -1
_AXIS_BITS = 20
_AXIS_MASK = (1 << _AXIS_BITS) - 1
_SCATTER = np.uint64(0x9E3779B97F4A7C15)


@inlined
def _cell(metres: float, per_metre: float) -> Any:
    return np.int64(np.int32(np.floor(metres * per_metre)) & _AXIS_MASK)


@kernel
def list_voxels(
    depth: Floats,
    rays: Floats,
    row_rays: Floats,
    origin: Floats,
    per_metre: float,
    growth: Floats,
    lines: Keys,
    pixels: Indices,
    keys: Keys,
) -> int:
    """List the pixels whose voxel is not that of the pixel to their left or above, with its key.

    A pixel's point is origin + depth · (rays[:, y or 0, x] + row_rays[y]). Voxels halve in number
    per metre at each depth in `growth`. `lines` is 2 × (W + 1).
    """
    height, width = depth.shape
    lines[:] = NO_VOXEL
    count, half = 0, np.float32(0.5)
    ox, oy, oz = origin[0], origin[1], origin[2]
    g0, g1, g2, g3, g4 = growth[0], growth[1], growth[2], growth[3], growth[4]
    for y in range(height):
        row, line, above = depth[y], lines[y & 1], lines[~y & 1]
        known = 0
        for x in range(width):
            known += row[x] > 0
        if not known:
            line[:] = NO_VOXEL
            continue
        at = y if rays.shape[1] > 1 else 0
        xs, ys, zs = rays[0, at], rays[1, at], rays[2, at]
        dx, dy, dz = row_rays[y, 0], row_rays[y, 1], row_rays[y, 2]
        for x in range(width):
            z = row[x] if (row[x] > 0) & (not math.isnan(xs[x])) else np.float32(0)
            scale, level = np.float32(per_metre), 0
            for limit in (g0, g1, g2, g3, g4):
                scale = scale * half if z >= limit else scale
                level += z >= limit
            key = level << _AXIS_BITS | _cell(oz + z * (zs[x] + dz), scale)
            key = key << _AXIS_BITS | _cell(oy + z * (ys[x] + dy), scale)
            key = key << _AXIS_BITS | _cell(ox + z * (xs[x] + dx), scale)
            line[x + 1] = key if z > 0 else NO_VOXEL
        for x in range(width):
            key, slot = line[x + 1], np.uint64(count)
            pixels[slot], keys[slot] = y * width + x, key
            count += (key != NO_VOXEL) & (key != line[x]) & (key != above[x + 1])
    return count


@kernel
def keep_first(pixels: Indices, keys: Keys, table: Keys, bits: int) -> int:
    """Move each voxel's first pixel to the front, and count them. `table` has 2^bits entries."""
    table[:] = NO_VOXEL
    kept, shift, wrap = 0, np.uint64(64 - bits), np.uint64(len(table) - 1)
    for i in range(len(keys)):
        key = keys[i]
        slot = np.uint64(key) * _SCATTER >> shift
        while (table[slot] != NO_VOXEL) & (table[slot] != key):
            slot = slot + np.uint64(1) & wrap
        pixels[np.uint64(kept)] = pixels[i]
        kept += table[slot] != key
        table[slot] = key
    return kept


@kernel
def write_points(
    pixels: Indices,
    depth: Floats,
    rgb: NDArray[np.uint8],
    rays: Floats,
    row_rays: Floats,
    origin: Floats,
    points: Floats,
    words: NDArray[np.uint32],
) -> None:
    """`pixels` ascend. `words` is a view of `points`; with alpha, some colours would be NaN."""
    width, y = depth.shape[1], 0
    for i in range(len(pixels)):
        while pixels[i] >= (y + 1) * width:
            y += 1
        row, x = np.uint64(y), np.uint64(pixels[i] - y * width)
        at, z = row if rays.shape[1] > 1 else np.uint64(0), depth[row, x]
        for axis in range(3):
            points[i, axis] = origin[axis] + z * (rays[axis, at, x] + row_rays[row, axis])
        words[i, 3] = rgb[row, x, 0] << 16 | rgb[row, x, 1] << 8 | rgb[row, x, 2]
