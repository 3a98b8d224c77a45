"""The pixels that are left blank, and those that returns keep."""

import numpy as np

from sdsm_ros.backends.constants import ISOLATED_CONFIDENCE, RETURN_CONFIDENCE
from sdsm_ros.backends.cpu.listing import DEPTH, ISOLATED, TRUST
from sdsm_ros.backends.cpu.rows import PAD
from sdsm_ros.backends.cpu.simd import Array
from sdsm_ros.backends.jit import kernel


@kernel
def keep_returns(
    starts: Array, cols: Array, fields: Array, surface: float, dense: Array, confidence: Array
) -> None:
    """A trusted or an isolated return takes its own pixel, if that has another surface or none."""
    for y in range(len(dense)):
        for index in range(np.uintp(starts[y]), np.uintp(starts[y + 1])):
            x, z, isolated = np.uintp(cols[index]), fields[DEPTH, index], fields[ISOLATED, index]
            is_lost = not abs(dense[y, x] - z) <= np.float32(surface) * z
            if is_lost and (isolated or fields[TRUST, index] >= 0.5):
                dense[y, x] = z
                confidence[y, PAD + x] = ISOLATED_CONFIDENCE if isolated else RETURN_CONFIDENCE


@kernel
def blank_unknown(confidence: Array, dense: Array) -> None:
    for y in range(len(dense)):
        known, out = confidence[y, PAD:], dense[y]
        for x in range(len(out)):
            out[x] = out[x] if known[x] > 0 else np.float32(np.nan)


@kernel
def copy_confidence(confidence: Array, dense: Array, out: Array) -> None:
    for y in range(len(dense)):
        known, depth, row = confidence[y, PAD:], dense[y], out[y]
        for x in range(len(row)):
            row[x] = known[x] if depth[x] > 0 else np.float32(0)
