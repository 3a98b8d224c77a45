"""The CPU back end's memory. It is sized on first use and then reused."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from sdsm_ros.arrays import Doubles, Floats, Numbers, read_only
from sdsm_ros.backends.cpu import listing, network
from sdsm_ros.backends.cpu.prefilter import BUCKET_BITS
from sdsm_ros.backends.cpu.rows import aligned_zeros, stride_for
from sdsm_ros.backends.cpu.simd import LANES, Array
from sdsm_ros.backends.tables import MAX_GABOR_RADIUS

_EMPTY = np.empty(0, np.float32)
PIXELS_PER_THREAD = 16_000  # below this, waking a thread costs more than it saves


class ReturnList:
    def __init__(self, height: int) -> None:
        self.starts = np.zeros(height + 1, np.int32)
        self.count, self.low, self.high = 0, 0.0, 0.0
        self._reserve(LANES)

    def _reserve(self, capacity: int) -> None:
        self.cols = np.zeros(capacity, np.int32)
        self.fields = aligned_zeros(listing.FIELDS, capacity)

    @property
    def arrays(self) -> tuple[Array, Array, Array]:
        return self.starts, self.cols, self.fields

    def rows_within(self, margin: int) -> tuple[int, int]:
        """The rows from `margin` above the first return to `margin` below the last."""
        first, last = self.starts.searchsorted(np.array([1, self.count], np.int32)).tolist()
        return max(first - 1 - margin, 0), min(last + margin, len(self.starts) - 1)

    def read(self, sparse: Array) -> None:
        while (found := listing.list_returns(sparse, *self.arrays))[0] < 0:
            self._reserve(max(2 * len(self.cols), sparse.size // 8 + sparse.shape[1] + LANES))
        self.count, self.low, self.high = found


class SurveyMemory:
    """What the survey finds out about each return, and each worker's scratch for the sites."""

    def __init__(self, height: int, width: int, workers: int) -> None:
        self.ranks = np.zeros((height, width // 64 + 1, 2), np.int64)
        self.sheets = aligned_zeros(workers, network.SHEET)
        self.queues = np.zeros((workers, 4, LANES), np.int32)
        self.places = aligned_zeros(workers, 4, LANES)
        self.reserve(0)

    def reserve(self, returns: int) -> None:
        size = returns + 2 * LANES
        self.neighbours = np.zeros((4, size), np.int32)
        self.in_order = np.arange(size, dtype=np.int32)
        self.records, self.slopes = aligned_zeros(2, size, LANES)


class Workspace:
    """The images and per-worker scratch for one frame size."""

    def __init__(self, height: int, width: int, workers: int) -> None:
        self.height, self.width, self.workers = height, width, workers
        self.stride = stride = stride_for(width)
        self.depth = _EMPTY  # whichever of `seed` and `spare` holds the latest result
        self.columns = aligned_zeros(workers, 2, stride)
        self.row_starts = np.zeros((workers, 2 * MAX_GABOR_RADIUS + 2), np.intp)
        self.per_column = np.zeros(self.width, np.int32)
        self.per_bucket = np.zeros((workers, (self.width >> BUCKET_BITS) + 3), np.int32)
        self.returns = ReturnList(self.height)
        self.spacings: tuple[int, ...] = (0, 0, 0, 0)
        self._lattices: dict[int, Workspace] = {}
        self._arrays: dict[str, tuple[Array, Array]] = {}

    @cached_property
    def survey(self) -> SurveyMemory:
        return SurveyMemory(self.height, self.width, self.workers)

    @cached_property
    def guide(self) -> Array:
        """Like the other images, it is made on first use: with a lattice, the pixels need none."""
        return aligned_zeros(self.height, 3, self.stride)

    @cached_property
    def seed(self) -> Array:
        return aligned_zeros(self.height, self.stride)

    @cached_property
    def spare(self) -> Array:
        return aligned_zeros(self.height, self.stride)

    @cached_property
    def levels(self) -> list[tuple[Array, int]]:
        levels, height, width = [(self.seed[:, None], self.width)], self.height, self.width
        while height > 1 or width > 1:
            height, width = (height + 1) // 2, (width + 1) // 2
            levels.append((aligned_zeros(height, 2, stride_for(width)), width))
        return levels

    def lattice(self, step: int) -> "Workspace":
        """In which each site is a pixel."""
        if step not in self._lattices:
            height, width = -(-self.height // step), -(-self.width // step)
            workers = min(height * width // PIXELS_PER_THREAD or 1, self.workers)
            self._lattices = {step: Workspace(height, width, workers)}  # a rig has one step
        return self._lattices[step]

    def array(self, name: str, dtype: type, *shape: int) -> Array:
        """Memory that is kept from frame to frame, and grows as needed. It starts as zeros."""
        memory, view = self._arrays.get(name, (_EMPTY, None))
        if view is None or view.shape != shape:
            words = -(-math.prod(shape) * np.dtype(dtype).itemsize // 4)
            memory = memory if view is not None and len(memory) >= words else aligned_zeros(words)
            view = memory[:words].view(dtype)[: math.prod(shape)].reshape(shape)
            self._arrays[name] = memory, view
        return view

    def scratch(self, name: str, dtype: type, *shape: int) -> Array:
        return self.array(name, dtype, self.workers, *shape)

    def plane(self, name: str) -> Array:
        return self.array(name, np.float32, self.height, self.width)


@dataclass(eq=False)
class HostFrame:
    space: Workspace
    rgb: Array
    sparse: Array  # read-only: it may be the caller's
    dense: Array
    returns: ReturnList
    out: Array
    # By the origin of each LiDAR: its clouds, each with the transform into the camera's frame.
    rays: dict[Numbers, list[tuple[Floats, Doubles]]] = field(default_factory=dict)

    def own_sparse(self) -> Array:
        """`sparse` to write to."""
        own = self.space.plane("sparse")
        if self.sparse.ctypes.data != own.ctypes.data:
            own[:] = self.sparse
            self.sparse = read_only(own, np.float32)
        return own
