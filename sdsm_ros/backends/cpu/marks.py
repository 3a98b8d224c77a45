"""The depth that may mark a costmap: the returns, and the sites that one of them supports."""

import math

import numpy as np

from sdsm_ros.backends.constants import SUPPORTED_WITHIN_M
from sdsm_ros.backends.cpu.listing import DEPTH
from sdsm_ros.backends.cpu.simd import Array
from sdsm_ros.backends.jit import inlined, kernel


@inlined
def _is_supported(records: Array, index: int, x: int, y: int, z: float, focal: float) -> bool:
    across = (records[index, 0] - x) ** 2 + (records[index, 1] - y) ** 2
    along = 1 / records[index, 2] - z
    return bool(across * (z / focal) ** 2 + along * along <= SUPPORTED_WITHIN_M**2)


@kernel
def keep_supported(
    starts: Array, cols: Array, fields: Array, records: Array, picks: Array, step: int,
    focal: float, dense: Array,
) -> None:  # fmt: skip
    """Sharp depth is blank in the rows whose `picks` are not this frame's."""
    for y in range(len(dense)):
        row, site = dense[y], 0
        if y % step:
            row[:] = math.nan
        for x in range(0, 0 if y % step else len(row), step):
            is_kept = False
            for quadrant in range(4 if row[x] > 0 else 0):
                index = np.uintp(picks[y // step, quadrant, site])
                is_kept |= _is_supported(records, index, x, y, row[x], focal)
            row[x + is_kept : x + step], site = math.nan, site + 1
        for own in range(starts[y], starts[y + 1]):
            row[cols[own]] = fields[DEPTH, own]
