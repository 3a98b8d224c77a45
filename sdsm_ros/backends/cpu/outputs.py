"""A frame's steps before and after its stages, on the CPU."""

from collections.abc import Sequence

import numpy as np

from sdsm_ros.arrays import Floats, floats, read_only
from sdsm_ros.backends.cpu import masks
from sdsm_ros.backends.cpu.buffers import HostFrame
from sdsm_ros.backends.cpu.voxels import keep_first, list_voxels, write_points
from sdsm_ros.backends.interface import Limits, Tally, Voxels
from sdsm_ros.backends.sensor_types import CameraLike, SweepLike

_NO_FLOATS, _NO_FLAGS = np.empty(0, np.float32), np.empty(0, np.bool_)


class HostOutputs:
    def __init__(self, frame: HostFrame, limits: Limits) -> None:
        self._frame, self._space, self._limits = frame, frame.space, limits
        self._landed = self._points = 0
        self._depth = frame.dense  # that the cloud is made of

    def project(self, sweeps: Sequence[SweepLike], camera: CameraLike) -> None:
        sparse = self._frame.own_sparse()
        sparse[:] = 0
        for sweep in sweeps:
            points, camera_from_points = sweep.at_image_time()
            self._frame.rays.setdefault(sweep.origin, []).append((points, camera_from_points))
            self._landed += camera.render_into(sparse, points, camera_from_points)
            self._points += len(points)

    def clear_body(self) -> None:
        assert self._limits.body is not None
        np.copyto(self._frame.own_sparse(), 0, where=self._limits.body)

    def deliver(self) -> None:
        if (out := self._frame.out).dtype == np.float32:
            self._blank(out)
        else:
            masks.to_millimetres(self._blank(self._space.plane("limited")).ravel(), out.ravel())

    def limit(self) -> None:
        self._depth = self._blank(self._space.plane("limited"))

    def _blank(self, target: Floats) -> Floats:
        *bounds, body, is_judged = self._limits
        confidence = self._space.plane("confidence") if is_judged else _NO_FLOATS
        masks.blank(
            self._frame.dense.ravel(), confidence.ravel(),
            _NO_FLAGS if body is None else body.ravel(), *np.array(bounds, np.float32),
            target.ravel(),
        )  # fmt: skip
        return target

    def thin(self, voxels: Voxels) -> None:
        depth, rays, scratch = read_only(self._depth, np.float32), voxels.rays, self._space.array
        self._rays = rays.per_pixel, rays.per_row, rays.origin
        if not voxels.edge_m:
            has_point = (depth > 0) & ~np.isnan(rays.per_pixel[0])
            self._pixels = np.flatnonzero(has_point).astype(np.int32)
            return
        pixels, keys = (
            scratch("pixels", np.int32, depth.size),
            scratch("keys", np.int64, depth.size),
        )
        count = list_voxels(
            depth, *self._rays, np.float32(1 / voxels.edge_m), floats(voxels.growth_m),
            scratch("lines", np.int64, 2, depth.shape[1] + 1), pixels, keys,
        )  # fmt: skip
        bits = (count + count // 2 + 1).bit_length()
        table = scratch("table", np.int64, 1 << bits)
        self._pixels = pixels[: keep_first(pixels, keys[:count], table, bits)]

    def download(self, confidence: Floats | None) -> Tally:
        if confidence is not None:
            confidence[:] = self._space.plane("confidence")
        return Tally(self._frame.returns.count > 0, self._landed, self._points)

    def download_sparse(self) -> Floats:
        return np.array(self._frame.sparse)

    def count_points(self) -> int:
        return len(self._pixels)

    def download_points(self) -> Floats:
        points = np.empty((len(self._pixels), 4), np.float32)
        images = read_only(self._depth, np.float32), self._frame.rgb
        write_points(self._pixels, *images, *self._rays, points, points.view(np.uint32))
        return points
