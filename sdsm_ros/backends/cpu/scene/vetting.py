"""Earlier returns in the current image: which the camera or the LiDAR speaks against."""

import numpy as np

from sdsm_ros.backends.constants import (
    BEYOND_M,
    BEYOND_SHARE,
    BRIGHTEST,
    CHANGED_PERCENT,
    CONTRADICTED_PERCENT,
    DARKEST,
    LEAST_CHANGE,
    MOST_CHANGE,
    NOISE_CAP,
    NOISE_TIMES,
    ZONE_CELLS,
)
from sdsm_ros.backends.cpu.scene.chart import colour_at
from sdsm_ros.backends.cpu.simd import Array
from sdsm_ros.backends.jit import inlined, kernel

CANDIDATE = np.dtype(
    [(name, np.int32) for name in ("source", "pixel", "cell", "zone", "rank", "difference")]
    + [("depth", np.float32), ("colour", np.uint8, 4)]
)
UNCLAIMED = 1 << 30
_SEEN, _CHANGED, _BOUNDED, _CONTRADICTED = range(4)  # a zone's counts


@inlined
def _place(
    landed: tuple[Array, ...], colours: Array, rgb: Array, cell_px: int, stride: int,
    zone_stride: int, found: Array,
) -> tuple[int, int]:  # fmt: skip
    """Return how many land where the camera can judge, and the exposure's gain times 256."""
    (cols, rows, depths, inside), count, before, now = landed, 0, 0, 0
    for index in range(len(cols)):
        if not inside[index]:
            continue
        x, y = np.int64(np.rint(cols[index])), np.int64(np.rint(rows[index]))
        colour, one = colour_at(rgb, x, y, cell_px), found[count]
        if max(colour) < DARKEST or min(colour) > BRIGHTEST:
            continue
        col, row = np.uint32(x) // np.uint32(cell_px), np.uint32(y) // np.uint32(cell_px)
        one.source, one.pixel, one.depth = index, y * rgb.shape[1] + x, depths[index]
        one.cell = (row + 1) * stride + col + 1
        one.zone = (row // ZONE_CELLS + 1) * zone_stride + col // ZONE_CELLS + 1
        for channel in range(3):
            one.colour[channel] = colour[channel]
            before, now = before + colours[index, channel], now + colour[channel]
        count += 1
    return count, min(256 * now // max(before, 1), 1 << 16)


@kernel
def judge(
    landed: tuple[Array, ...], colours: Array, cells: Array, age: int, rgb: Array, cell_px: int,
    stride: int, chart: Array, bounds: Array, zone_stride: int, zones: Array, found: Array,
) -> int:  # fmt: skip
    """Of one sweep: count in `zones`, and keep in `found` those that nothing speaks against."""
    count, gain = _place(landed, colours, rgb, cell_px, stride, zone_stride, found)
    noise = kept = 0
    for index in range(count):
        one, most = found[index], 0
        for channel in range(3):
            expected = gain * np.int64(colours[one.source, channel])
            most = max(most, abs(256 * np.int64(one.colour[channel]) - expected) >> 8)
        one.difference, noise = most, noise + min(most, NOISE_CAP)
    limit = min(max(NOISE_TIMES * noise // max(count, 1), LEAST_CHANGE), MOST_CHANGE)
    for index in range(count):
        one = found[index]
        has_changed, near, far = one.difference > limit, bounds[0, one.cell], bounds[1, one.cell]
        is_behind = one.depth > far * (1 + BEYOND_SHARE) + BEYOND_M
        is_contradicted = is_behind | (one.depth < near * (1 - BEYOND_SHARE) - BEYOND_M)
        zones[one.zone, _SEEN] += 1
        zones[one.zone, _CHANGED] += has_changed
        zones[one.zone, _BOUNDED] += near > 0
        zones[one.zone, _CONTRADICTED] += is_contradicted
        if not (has_changed | is_contradicted | (chart[1, one.cell] > 0)):
            one.rank = age << 16 | cells[one.source]
            found[kept] = one
            kept += 1
    return kept


@kernel
def mark_moving(zones: Array, stride: int, moving: Array) -> None:
    """Zones have a border of empty ones. Those beside one that moves count as moving too."""
    for zone in range(stride + 1, len(zones) - stride - 1):
        if not 0 < zone % stride < stride - 1:
            continue
        changed = contradicted = -400  # one return alone proves nothing
        for dy in range(-1, 2):
            for dx in range(-1, 2):
                counts, weight = zones[zone + dy * stride + dx], (2 - abs(dx)) * (2 - abs(dy))
                changed += weight * (100 * counts[_CHANGED] - CHANGED_PERCENT * counts[_SEEN])
                allowed = CONTRADICTED_PERCENT * counts[_BOUNDED]
                contradicted += weight * (100 * counts[_CONTRADICTED] - allowed)
        if max(changed, contradicted) > 0:
            for around in range(9):
                moving[zone + (around // 3 - 1) * stride + around % 3 - 1] = True


@kernel
def admit(found: Array, moving: Array, claims: Array, sparse: Array) -> None:
    """Each free cell takes the return of least rank. `claims` starts as UNCLAIMED."""
    for one in found:
        if not moving[one.zone]:
            claims[one.cell] = min(claims[one.cell], one.rank)
    for one in found:
        if claims[one.cell] == one.rank:
            sparse[one.pixel] = one.depth
