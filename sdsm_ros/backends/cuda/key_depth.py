"""A sweep's depth, kept on the GPU for the images that follow it."""

import numpy as np

from sdsm_ros.arrays import Array
from sdsm_ros.backends.cuda.buffers import DeviceFrame
from sdsm_ros.backends.cuda.device import NULL, Device, host_buffer
from sdsm_ros.backends.interface import Moves, Ramps


class DeviceKeyDepth:
    def __init__(self, gpu: Device, shape: tuple[int, int], sources: Array | None) -> None:
        self._gpu, self._size, self._blocks = gpu, shape[::-1], NULL
        self._sources = NULL if sources is None else gpu.send(sources)
        self._kept, self._result = (gpu.allocate(4 * shape[0] * shape[1]) for _ in range(2))

    def take(self, frame: DeviceFrame, ramps: Ramps) -> None:
        images = frame.dense, frame.space.confidence, self._sources
        self._gpu.per_pixel("keep_firm", self._size, *images, *self._size, *ramps, self._kept)

    def deliver(self, moves: Moves, out: Array) -> None:
        gpu, (blocks, block_px, *numbers) = self._gpu, moves
        gpu.key_lock.holds(out)  # with or without the lock, the copy goes straight there
        self._blocks = gpu.send(blocks, self._blocks)
        results = (self._result, NULL) if out.dtype == np.float32 else (NULL, self._result)
        gpu.per_pixel(
            "move_blocks", self._size, self._kept, *self._size, self._blocks, *blocks.shape[1::-1],
            block_px, *map(float, numbers), *results,
        )  # fmt: skip
        gpu.copy(self._result, host_buffer(out))
        gpu.synchronize()
