"""Where an object has left or arrived, from the verdicts on earlier returns in each zone."""

from sdsm_ros.backends.cpu.simd import Array
from sdsm_ros.backends.cpu.window.vetting import AGREES, BEHIND, IN_FRONT
from sdsm_ros.backends.jit import inlined, kernel

# The percentage in front or behind, and the count on top of it, that show motion.
_FAINT = (8, 6, 2)  # over 3×3 zones
_CLEAR = (30, 10, 6)  # within one
_VEHICLE_REACH_Y, _VEHICLE_REACH_X = 1, 5


@inlined
def _mirrored(index: int, size: int) -> int:
    return abs(index) if index < size else 2 * (size - 1) - index


@inlined
def _stands_out(counts: Array, y: int, x: int, reach: int, limits: tuple[int, int, int]) -> bool:
    height, width, _ = counts.shape
    agreeing = in_front = behind = 0
    for row in range(y - reach, y + reach + 1):
        for col in range(x - reach, x + reach + 1):
            zone = counts[_mirrored(row, height), _mirrored(col, width)]
            agreeing += zone[AGREES]
            in_front += zone[IN_FRONT]
            behind += zone[BEHIND]
    front, back, least = limits
    total = agreeing + in_front + behind
    return 100 * (in_front - least) > front * total or 100 * (behind - least) > back * total


@kernel
def mark_moving(every: Array, recent: Array, moving: Array) -> None:
    """`every` counts the verdicts on all sweeps, and `recent` on the last few. `moving` is False.

    A crossing vehicle contradicts the past at its ends only, so clear evidence reaches sideways.
    """
    height, width = moving.shape
    for y in range(height):
        for x in range(width):
            moving[y, x] |= _stands_out(every, y, x, 1, _FAINT)
            if _stands_out(recent, y, x, 0, _CLEAR):
                top, left = max(y - _VEHICLE_REACH_Y, 0), max(x - _VEHICLE_REACH_X, 0)
                moving[top : y + _VEHICLE_REACH_Y + 1, left : x + _VEHICLE_REACH_X + 1] = True
