"""The CUDA back end's memory. It is sized on first use and then reused."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from sdsm_ros.arrays import Array, Bytes
from sdsm_ros.backends.cuda.device import Buffer, Device, host_buffer, tiles
from sdsm_ros.backends.cuda.source import TILE_X


@dataclass(frozen=True)
class Returns:
    """What `index_returns` finds."""

    depth: Buffer
    bits: Buffer
    list: Buffer


class SurveyMemory:
    """What the survey finds out about each return, by its pixel."""

    def __init__(self, device: Device, height: int, width: int) -> None:
        self.cleared = device.allocate(16 + 4 * height * -(-width // TILE_X))
        self.steps, self.usable = self.cleared.first(16), self.cleared.after(16)  # not isolated
        planes = (device.allocate(16 * height * width) for _ in range(3))
        self.neighbours, self.slopes, self.toward = planes


class Staged:
    """A pinned host array, and the memory through which kernels see it."""

    def __init__(
        self, device: Device, shape: tuple[int, ...], dtype: type, mapped: bool = False
    ) -> None:
        self._device = device
        self.array = device.pinned(shape, dtype)
        self.on_host = host_buffer(self.array)
        self.on_device = self.on_host if mapped else device.allocate(self.array.nbytes)

    def send(self, size: int | None = None) -> None:
        self._device.copy(self.on_host.first(size or self.on_host.size), self.on_device)

    def fetch(self, size: int | None = None) -> None:
        self._device.copy(self.on_device, self.on_host.first(size or self.on_host.size))

    def holding(self, values: Array) -> Buffer:
        np.copyto(self.array, values)
        self.send()
        return self.on_device


class Workspace:
    """The intermediate images for one frame size."""

    def __init__(self, device: Device, height: int, width: int) -> None:
        self._device, self.shape, self.size = device, (height, width), (width, height)
        self.pixels = height * width
        self.seed, self.spare = self.plane(4), self.plane(4)
        self.depth = self.seed  # whichever of the two holds the latest result
        self._sweep: Staged | None = None
        self._buffers: dict[str, Buffer] = {}
        self._lattices: dict[int, Workspace] = {}
        self.level_sizes = [self.size]
        while len(self.level_sizes) < 4 or self.level_sizes[-3] != (1, 1):
            width, height = (width + 1) // 2, (height + 1) // 2
            self.level_sizes.append((width, height))
        self.cells = device.allocate(8 * sum(w * h for w, h in self.level_sizes[1:]))

    def plane(self, pixel_bytes: int) -> Buffer:
        return self._device.allocate(self.pixels * pixel_bytes)

    def named(self, name: str, pixel_bytes: int, more: int = 0) -> Buffer:
        """A plane that is made on first use, as only some models and outputs need it."""
        if name not in self._buffers:
            self._buffers[name] = self._device.allocate(self.pixels * pixel_bytes + more)
        return self._buffers[name]

    def lattice(self, step: int) -> "Workspace":
        """In which each site is a pixel."""
        if step not in self._lattices:
            self._lattices[step] = Workspace(self._device, *tiles(self.shape, step, step))
        return self._lattices[step]

    @property
    def guide(self) -> Buffer:
        return self.named("guide", 16)

    @property
    def trust(self) -> Buffer:
        return self.named("trust", 4)

    @cached_property
    def survey(self) -> SurveyMemory:
        return SurveyMemory(self._device, *self.shape)

    @cached_property
    def returns(self) -> Returns:
        return Returns(self.plane(4), self.bits(), self._device.allocate(20 + 4 * self.pixels))

    def bits(self) -> Buffer:
        return self._device.allocate(4 * self.shape[0] * -(-self.shape[1] // TILE_X))

    @cached_property
    def staged_rgb(self) -> Staged:
        return Staged(self._device, (*self.shape, 3), np.uint8)

    @cached_property
    def staged_sparse(self) -> Staged:
        return self._touched_once()

    @cached_property
    def staged_depth(self) -> Staged:
        return self._touched_once()

    @cached_property
    def staged_confidence(self) -> Staged:
        return Staged(self._device, self.shape, np.float32)

    def _touched_once(self) -> Staged:
        """An integrated GPU shares the host's memory but does not cache it, so it addresses in
        place what it touches once. Tiles of the image overlap, so that is copied.
        """
        return Staged(self._device, self.shape, np.float32, self._device.is_integrated)

    @property
    def confidence(self) -> Buffer:
        return self.staged_confidence.on_device

    @cached_property
    def tally(self) -> Staged:
        """A sweep's real points, those that land, the greatest depth, and the points made."""
        return Staged(self._device, (4,), np.uint32)

    @cached_property
    def cloud(self) -> tuple[Buffer, ...]:
        """The voxels' table, each pixel's slot, the picked ones, their count by row, the points."""
        table = self._device.allocate(4 * (self.pixels + self.pixels // 4 + 1))
        counts = self._device.allocate(4 * self.shape[0])
        return table, self.plane(4), self.bits(), counts, self.plane(16)

    def send_sweeps(self, pieces: list[Bytes]) -> Buffer:
        size = sum(map(len, pieces))
        if self._sweep is None or self._sweep.array.size < size:
            # With room to spare, as sweeps differ in length and a new buffer needs a new graph.
            self._sweep = Staged(self._device, (max(size + size // 2, 8 * self.pixels),), np.uint8)
        np.concatenate(pieces, out=self._sweep.array[:size])
        self._sweep.send(size)
        return self._sweep.on_device


@dataclass(frozen=True)
class DeviceFrame:
    """Two frames are equal if the same launches serve both."""

    space: Workspace
    rgb: Buffer
    sparse: Buffer
    dense: Buffer
    returns: Returns
    result: Buffer  # what `out` gets
    is_locked: bool  # whether it gets that with no copy on the host
    out: Array | None = field(default=None, compare=False)
    # The image, till `rgb` has it. And the packed sweeps, with the number of their LiDARs.
    pending: list[Array] = field(default_factory=list, compare=False)
    sweeps: list[tuple[Buffer, int]] = field(default_factory=list, compare=False)
