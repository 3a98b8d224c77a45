"""The steps of one frame on a back end. `Producer.serving` has their order."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Generic

import numpy as np

from sdsm_ros.arrays import Flags, Floats
from sdsm_ros.backends.interface import Backend, Limits, Uploaded, Voxels
from sdsm_ros.backends.stage_options import StageOptions
from sdsm_ros.model import Model, for_focal_length
from sdsm_ros.pipeline import Completer
from sdsm_ros.products.cloud import MOST_AUTO_POINTS, voxels_for
from sdsm_ros.products.options import AUTO_VOXEL
from sdsm_ros.products.request import FrameRequest, Products, array_for
from sdsm_ros.scene.memory import HeldScene, Remembered
from sdsm_ros.scene.track import Instant
from sdsm_ros.sensors.projection import landing_warning

_NO_BOUNDS = (0, math.inf, 0)


class FrameSteps(Generic[Uploaded]):
    """Making one uploads the frame. The request and the body's mask are at the outputs' size."""

    def __init__(
        self, backend: Backend[Uploaded], model: Model, request: FrameRequest, body: Flags | None
    ) -> None:
        options, camera, size = request.options, request.camera, request.rgb.shape[:2]
        self._backend, self._request, self._body = backend, request, body
        self._model = for_focal_length(model, camera.focal_px if camera else request.focal_px)
        self._out = array_for("out", request.out, size, options.depth_type)
        self._confidence = None
        if isinstance(request.confidence, np.ndarray) or request.confidence:
            given = request.confidence if isinstance(request.confidence, np.ndarray) else None
            self._confidence = array_for("confidence", given, size, np.dtype(np.float32))
        edges = model.kind.edges if options.edges == "auto" else options.edges
        is_judged = self._confidence is not None or options.min_confidence > 0 or request.rgbd
        self._stages = StageOptions.checked(
            model, options.max_gap_px, edges, options.drop_isolated, is_judged
        )
        bounds = options.min_range, options.max_range or math.inf, options.min_confidence
        self._is_limited = bounds != _NO_BOUNDS or body is not None
        is_plain = self._out.dtype == np.float32 and not self._is_limited
        self._is_direct = is_plain and not (request.points and not self._stages.sharp)
        self._most_points = MOST_AUTO_POINTS if options.voxel_size == AUTO_VOXEL else math.inf
        sparse = request.lidar if isinstance(request.lidar, np.ndarray) else None
        self.uploaded = backend.upload(request.rgb, sparse, self._out, self._is_direct)
        self._limits = Limits(*bounds, body, is_judged)
        self.outputs = backend.outputs(self.uploaded, self._limits)
        self._remembered = Remembered()

    def take_returns(self) -> None:
        lidar, camera = self._request.lidar, self._request.camera
        if isinstance(lidar, list) and camera:
            self.outputs.project(lidar, camera)
        if self._body is not None:
            self.outputs.clear_body()

    def add_held(self, scene: HeldScene[Uploaded], now: Instant) -> None:
        self._backend.upload_image(self.uploaded)
        self._remembered = scene.recall(self.uploaded, now, self._body)
        self._stages = replace(self._stages, spacings=self._remembered.spacings)

    def complete(self, completer: Completer) -> None:
        self._stages = completer.run(self.uploaded, self._model, self._stages, self._out.shape)

    def deliver_depth(self) -> Products:
        request, camera, warning = self._request, self._request.camera, None
        if not self._is_direct:
            self.outputs.deliver()
        tally = self.outputs.download(self._confidence)
        if isinstance(request.lidar, list) and camera:
            warning = landing_warning(tally.landed, tally.points, camera)
        return Products(
            self._out, self._confidence, camera, request.rgb, tally.has_returns, warning,
            self._remembered.sweeps, self._remembered.fallback,
        )  # fmt: skip

    def _sharpen(self) -> None:
        """For the cloud, in which smooth depth would hang a curtain behind each object."""
        model, options = self._model, self._stages
        if not options.sharp:
            names = model.kind.sharpening
            names += ("confidence",) * (options.confidence and model.has_quadrant_seed)
            self._backend.run_stages(self.uploaded, model, replace(options, sharp=True), names)

    def marks(self, scene: HeldScene[Uploaded]) -> Floats:
        clouds = (scene.store.marks(voxels, self._limits) for voxels in self._voxels())
        return next(cloud for cloud in clouds if len(cloud) <= self._most_points)

    def points(self) -> Floats:
        self._sharpen()
        if self._is_limited:
            self.outputs.limit()
        for voxels in self._voxels():
            self.outputs.thin(voxels)
            if self.outputs.count_points() <= self._most_points:
                break
        return self.outputs.download_points()

    def _voxels(self) -> Iterator[Voxels]:
        """Ever larger ones, until a cloud is small enough."""
        assert self._request.camera is not None
        voxels = voxels_for(self._request.camera, self._request.options.voxel_size)
        while True:
            yield voxels
            voxels = voxels._replace(edge_m=2 * voxels.edge_m)
