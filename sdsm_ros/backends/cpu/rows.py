"""The memory layout that the kernels share.

A row holds PAD floats, its pixels, and then at least PAD more. Kernels run over whole vectors and
read past the pixels, so a row's writer replicates its end pixels outwards.
"""

import math
import mmap

import numpy as np

from sdsm_ros.backends.cpu.simd import LANES, Array, store
from sdsm_ros.backends.jit import inlined

PAD = 2 * LANES
LANE = np.arange(LANES, dtype=np.float32)
_MOST_ON_HEAP = 1 << 18  # floats


def stride_for(width: int) -> int:
    vectors = -(-width // LANES) + 2 * PAD // LANES
    return (vectors | 1) * LANES  # an odd count spreads a column over the cache's sets


def aligned_zeros(*shape: int) -> Array:
    size = math.prod(shape)
    if size > _MOST_ON_HEAP:  # pages of its own cost nothing until written, and go back when freed
        return np.frombuffer(mmap.mmap(-1, 4 * size, mmap.MAP_PRIVATE), np.float32).reshape(shape)
    spare = np.zeros(size + LANES, np.float32)
    start = -spare.ctypes.data % (4 * LANES) // 4
    return spare[start : start + size].reshape(shape)


@inlined
def replicate_ends(row: Array, width: int) -> None:
    store(row, PAD - LANES, row[PAD])
    store(row, PAD + width, row[PAD + width - 1])


@inlined
def clamp(index: int, size: int) -> int:
    return min(max(index, 0), size - 1)


@inlined
def share_of(rows: int, worker: int, workers: int) -> tuple[int, int]:
    """The rows that one worker writes."""
    return rows * worker // workers, rows * (worker + 1) // workers
