"""A frame's steps before and after its stages, on a GPU."""

from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np

from sdsm_ros.arrays import Array, Floats
from sdsm_ros.backends.cuda.buffers import DeviceFrame
from sdsm_ros.backends.cuda.device import NULL, Buffer, Device, host_buffer, tiles
from sdsm_ros.backends.cuda.source import TILE_X, VOXEL_ROWS
from sdsm_ros.backends.cuda.sweeps import pack_sweeps
from sdsm_ros.backends.interface import Limits, Rays, Tally, Voxels
from sdsm_ros.backends.sensor_types import CameraLike, SweepLike


def download(gpu: Device, frame: DeviceFrame, confidence: Array | None) -> Array:
    space, out = frame.space, frame.out
    out = np.empty(space.shape, np.float32) if out is None else out
    is_staged = isinstance(out, np.ndarray) and not frame.is_locked
    if frame.is_locked:
        gpu.copy(frame.result, host_buffer(out))
    elif is_staged:
        space.staged_depth.fetch(out.nbytes)
    if isinstance(confidence, np.ndarray):
        space.staged_confidence.fetch()
    elif confidence is not None:
        target = gpu.borrow(confidence, np.float32)
        gpu.wait_for_caller()
        gpu.copy(space.confidence, target)
    gpu.synchronize()  # raises if a kernel failed, before the caller's arrays are touched
    if is_staged:
        out.ravel()[:] = space.staged_depth.array.ravel().view(out.dtype)[: out.size]
    if isinstance(confidence, np.ndarray):
        np.copyto(confidence, space.staged_confidence.array)
    return out


class DeviceOutputs:
    def __init__(self, gpu: Device, frame: DeviceFrame, limits: Limits) -> None:
        self._gpu, self._frame, self._space, self._limits = gpu, frame, frame.space, limits
        self._body = NULL if limits.body is None else gpu.table("body", limits.body)
        self._tally = frame.space.tally

    def project(self, sweeps: Sequence[SweepLike], camera: CameraLike) -> None:
        gpu, frame, space, tally = self._gpu, self._frame, self._space, self._tally.on_device
        packed = space.send_sweeps(pack_sweeps(sweeps, camera))
        frame.sweeps.append((packed, len({sweep.origin for sweep in sweeps})))
        gpu.clear(frame.sparse, 0xFF)
        gpu.clear(tally)
        gpu.per_item("project_sweep", space.pixels, packed, *space.size, frame.sparse, tally)

    def clear_body(self) -> None:
        pixels = self._space.pixels
        self._gpu.per_item("clear_body", pixels, self._body, pixels, self._frame.sparse)

    def deliver(self) -> None:
        depth, out = self._frame.result, self._frame.out
        assert out is not None
        self._mask(*((depth, NULL) if out.dtype == np.float32 else (NULL, depth)))

    def limit(self) -> None:
        self._mask(self._frame.dense, NULL)

    def _mask(self, metres: Buffer, millimetres: Buffer) -> None:
        space, limits = self._space, self._limits
        self._gpu.per_item(
            "mask_depth", space.pixels, self._frame.dense,
            space.confidence if limits.is_judged else NULL, self._body, space.pixels, limits.near,
            limits.far, limits.least_confidence, metres, millimetres,
        )  # fmt: skip

    def thin(self, voxels: Voxels) -> None:
        self._gpu.replay("thin", (self._frame, voxels), partial(self._thin, voxels))

    def _thin(self, voxels: Voxels) -> None:
        gpu, space, (table, slot_of, *picks, points) = self._gpu, self._space, self._space.cloud
        rays = gpu.table("rays", packed_rays(voxels.rays))
        surface = self._frame.dense, rays, *space.size, voxels.rays.per_pixel.shape[1]
        if voxels.edge_m:
            gpu.clear(table, 0xFF)
            gpu.per_pixel(
                "claim_voxels", tiles(space.size, 1, VOXEL_ROWS), *surface, 1 / voxels.edge_m,
                voxels.growth_m[0], table, table.size // 4, slot_of,
            )  # fmt: skip
        gpu.clear(picks[1])
        claims = table if voxels.edge_m else NULL
        gpu.per_pixel("pick_points", space.size, *surface, claims, slot_of, *picks)
        gpu.launch(
            "write_points", (space.shape[0],), (2 * TILE_X,), *surface, self._frame.rgb, *picks,
            points, self._tally.on_device.after(12),
        )  # fmt: skip

    def download(self, confidence: Floats | None) -> Tally:
        self._tally.fetch(8)
        self._gpu.copy(self._frame.returns.list.first(4), self._tally.on_host.after(8))
        download(self._gpu, self._frame, confidence)
        points, landed, farthest, _ = self._tally.array.tolist()
        return Tally(farthest > 0, landed, points)

    def download_sparse(self) -> Floats:
        sparse = self._gpu.read(self._frame.returns.depth, self._space.shape, np.float32)
        return np.fmax(sparse, 0, out=sparse)

    def count_points(self) -> int:
        self._tally.fetch()
        self._gpu.synchronize()
        return int(self._tally.array[3])

    def download_points(self) -> Floats:
        return self._gpu.read(self._space.cloud[-1], (self._tally.array[3], 4), np.float32)


@lru_cache(maxsize=2)
def packed_rays(rays: Rays) -> Floats:
    """As `Surface` in cloud.cu reads them."""
    parts = rays.origin, rays.per_row, rays.per_pixel
    return np.concatenate([np.ravel(part) for part in parts], dtype=np.float32)
