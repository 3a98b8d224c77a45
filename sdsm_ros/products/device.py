"""A job on the GPU: its inputs go up once, one graph does all, and what is wanted comes down.

It is the twin of `HostPath`, and the tests hold it against that.
"""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from sdsm_ros.backends.cuda.backend import CudaBackend
from sdsm_ros.backends.cuda.buffers import DeviceFrame, Staged, Workspace
from sdsm_ros.backends.cuda.device import NULL, Buffer, Device, reporting_faults
from sdsm_ros.backends.finish import Finish, finish_for
from sdsm_ros.model import Model, for_focal_length
from sdsm_ros.pipeline import Completer, run_stages
from sdsm_ros.products.cloud import AUTO_EDGE_M, MOST_AUTO_POINTS
from sdsm_ros.products.device_cloud import DeviceCloud, packed_rays
from sdsm_ros.products.device_sweep import pack_sweep
from sdsm_ros.products.host import returns_of
from sdsm_ros.products.job import Job, Products
from sdsm_ros.products.options import AUTO_VOXEL
from sdsm_ros.sensors.projection import Sweep, landing_warning


class _Buffers:
    """What the path needs beyond a completion's workspace. Each is made when first used."""

    def __init__(self, gpu: Device, space: Workspace) -> None:
        self._gpu, self.space = gpu, space
        self.dense = space.plane(4)
        self.tally = Staged(gpu, (3,), np.uint32)  # real points, those that land, points made
        self.range = Staged(gpu, (1,), np.uint32)
        self._sweep: Staged | None = None

    @cached_property
    def cloud(self) -> DeviceCloud:
        return DeviceCloud(self._gpu, self.space)

    def send_sweep(self, header: bytes, data: Any) -> Buffer:
        size = len(header) + len(data)
        if self._sweep is None or self._sweep.array.size < size:
            # With room to spare, as sweeps differ in length and a new buffer needs a new graph.
            self._sweep = Staged(
                self._gpu, (max(size + size // 2, 8 * self.space.pixels),), np.uint8
            )
        self._sweep.array[: len(header)] = np.frombuffer(header, np.uint8)
        self._sweep.array[len(header) : size] = data
        self._sweep.send(size)
        return self._sweep.on_device


class DevicePath:
    def __init__(self, completer: Completer) -> None:
        assert isinstance(completer._backend, CudaBackend)
        self._completer, self._backend = completer, completer._backend
        self._gpu = self._backend.gpu
        self._buffers: _Buffers | None = None
        self._scaled: tuple[Model, float | None, Model] = completer.model, None, completer.model

    @reporting_faults
    def run(self, job: Job) -> Products:
        with self._completer._turn:
            return self._run(job)

    def _run(self, job: Job) -> Products:
        backend, gpu, options = self._backend, self._gpu, job.options
        model = self._scaled_model(job.focal_px)
        finish = finish_for(model, job.max_gap_px, job.edges, options.drop_isolated)
        frame, buffers, sweep = self._upload(job, remembers=bool(model.memory.sweeps))
        space, count = frame.space, buffers.tally.on_device.after(8)
        body = NULL if job.body is None else backend.table("body", job.body)
        growing = options.voxel_size == AUTO_VOXEL
        edge_m = AUTO_EDGE_M if growing else float(options.voxel_size)
        rays, ray_rows = NULL, 0
        if job.wants_points:
            packed, ray_rows = packed_rays(job.camera, growing)
            rays = backend.table("rays", packed)
        limits = options.min_range, options.max_range or math.inf, options.min_confidence
        depth = space.staged_depth.on_device
        results = (
            *((depth, NULL) if job.out.dtype == np.float32 else (NULL, depth)),
            space.staged_confidence.on_device if job.wants_confidence else NULL,
        )
        judged = job.wants_confidence or options.min_confidence > 0

        def mask(*results: Buffer) -> None:
            gpu.per_item(
                "mask_depth", space.pixels, frame.dense, space.confidence if judged else NULL, body,
                space.pixels, *map(float, limits), *results,
            )  # fmt: skip

        def stages() -> None:
            if sweep is not NULL:
                gpu.clear(frame.sparse, 0xFF)
                gpu.clear(buffers.tally.on_device)
                gpu.per_item(
                    "project_sweep", space.pixels, sweep, *space.size, frame.sparse,
                    buffers.tally.on_device,
                )  # fmt: skip
            if body is not NULL:
                gpu.per_item("clear_body", space.pixels, body, space.pixels, frame.sparse)
            run_stages(backend, frame, model, finish)
            if judged and not model.has_quadrant_seed:
                backend.estimate_confidence(frame)
            mask(*results)
            if job.wants_points:
                if not finish.sharp:
                    self._sharpen(frame, model, finish)
                if limits != (0, math.inf, 0) or body is not NULL:
                    mask(frame.dense, NULL, NULL)
                buffers.cloud.make(frame.dense, frame.rgb, rays, ray_rows, edge_m, count)

        key = frame, model, finish, sweep, body, rays, ray_rows, edge_m, limits, results
        backend.replay(key, stages)
        products = self._download(job, frame, buffers)
        if not job.wants_points:
            return products
        while growing and buffers.tally.array[2] > MOST_AUTO_POINTS:
            edge_m *= 2
            buffers.cloud.make(frame.dense, frame.rgb, rays, ray_rows, edge_m, count)
            buffers.tally.fetch()
            gpu.synchronize()
        points = buffers.cloud.read(int(buffers.tally.array[2]))
        return replace(products, make_points=lambda: points)

    def _sharpen(self, frame: DeviceFrame, model: Model, finish: Finish) -> None:
        if model.has_quadrant_seed:
            run_stages(self._backend, frame, model, replace(finish, sharp=True))
        else:
            self._backend.survey(frame, model.quadrants.reach, False)
            self._backend.blank_ramps(frame, model)

    def _scaled_model(self, focal_px: float | None) -> Model:
        """The same object from frame to frame, which makes the graph's key quick to compare."""
        model = self._completer.model
        if self._scaled[0] is not model or self._scaled[1] != focal_px:
            self._scaled = model, focal_px, for_focal_length(model, focal_px)
        return self._scaled[2]

    def _upload(self, job: Job, remembers: bool) -> tuple[DeviceFrame, _Buffers, Buffer]:
        sparse = None if isinstance(job.lidar, Sweep) else job.lidar
        frame = self._backend.upload(job.rgb, sparse, job.earlier if remembers else None, None)
        if self._buffers is None or self._buffers.space is not frame.space:
            self._buffers = _Buffers(self._gpu, frame.space)
        sweep = NULL
        if isinstance(job.lidar, Sweep):
            assert job.camera is not None
            sweep = self._buffers.send_sweep(*pack_sweep(job.lidar, job.camera))
        return replace(frame, dense=self._buffers.dense), self._buffers, sweep

    def _download(self, job: Job, frame: DeviceFrame, buffers: _Buffers) -> Products:
        gpu, space, is_sweep = self._gpu, frame.space, isinstance(job.lidar, Sweep)
        space.staged_depth.fetch(job.out.nbytes)
        if job.wants_confidence:
            space.staged_confidence.fetch()
        if is_sweep or job.wants_points:
            buffers.tally.fetch()
        gpu.copy(frame.returns.range, buffers.range.on_host)
        gpu.synchronize()  # raises if a kernel failed, before the caller's array is touched
        values = space.staged_depth.array.ravel().view(job.out.dtype)
        np.copyto(job.out, values[: space.pixels].reshape(space.shape))
        sparse = warning = None
        if is_sweep:
            assert job.camera is not None
            real, landed, _ = buffers.tally.array.tolist()
            warning = landing_warning(landed, real, job.camera)
        if job.wants_sparse and is_sweep:
            sparse = gpu.read(frame.sparse, space.shape, np.float32)
            np.fmax(sparse, 0, out=sparse)
        elif job.wants_sparse:
            sparse = returns_of(job.lidar, job.camera, job.body)[0]
        return Products(
            depth=job.out,
            confidence=space.staged_confidence.array.copy() if job.wants_confidence else None,
            camera=job.camera,
            rgb=job.rgb,
            sparse=sparse,
            has_returns=bool(buffers.range.array[0]),
            warning=warning,
        )
