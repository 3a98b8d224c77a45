"""The steps of one frame on a back end. `Producer.serving` has their order."""

import math
from dataclasses import replace
from typing import Generic

import numpy as np

from sdsm_ros.arrays import Array, Flags, Floats
from sdsm_ros.backends.interface import Backend, Limits, Uploaded
from sdsm_ros.backends.stage_options import StageOptions
from sdsm_ros.backends.tables import known_within, spacing_of
from sdsm_ros.errors import SdsmError
from sdsm_ros.model import Model, for_focal_length
from sdsm_ros.model.lattice import STEPS
from sdsm_ros.pipeline import Completer
from sdsm_ros.products.cloud import MOST_AUTO_POINTS, voxels_for
from sdsm_ros.products.options import AUTO_VOXEL
from sdsm_ros.products.request import FrameRequest, Products
from sdsm_ros.products.sky import Sky
from sdsm_ros.returns import is_return
from sdsm_ros.scene.memory import Remembered, SceneMemory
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
        self._out = _array_for("out", request.out, size, options.depth_type)
        self._confidence = None
        if isinstance(request.confidence, np.ndarray) or request.confidence:
            given = request.confidence if isinstance(request.confidence, np.ndarray) else None
            self._confidence = _array_for("confidence", given, size, np.dtype(np.float32))
        edges = model.kind.edges if options.edges == "auto" else options.edges
        is_judged = self._confidence is not None or options.min_confidence > 0
        self._stages = StageOptions.checked(
            model, options.max_gap_px, edges, options.drop_isolated, is_judged
        )
        bounds = options.min_range, options.max_range or math.inf, options.min_confidence
        self._is_limited = bounds != _NO_BOUNDS or body is not None
        is_plain = self._out.dtype == np.float32 and not self._is_limited
        self._is_direct = is_plain and not request.wants_clouds  # which write over the depth
        sparse = request.lidar if isinstance(request.lidar, np.ndarray) else None
        self._frame = backend.upload(request.rgb, sparse, self._out, self._is_direct)
        self._outputs = backend.outputs(self._frame, Limits(*bounds, body, is_judged))
        self._remembered = Remembered()

    def take_returns(self) -> None:
        lidar, camera = self._request.lidar, self._request.camera
        if isinstance(lidar, list) and camera:
            self._outputs.project(lidar, camera)
        self._clear_body()

    def add_remembered(self, scene: SceneMemory[Uploaded], now: Instant) -> None:
        self._backend.upload_image(self._frame)
        self._remembered = scene.recall(self._frame, now)
        self._stages = replace(self._stages, spacings=self._remembered.spacings)
        self._clear_body()

    def complete(self, completer: Completer) -> None:
        self._stages = completer.run(self._frame, self._model, self._stages, self._out.shape)

    def deliver_depth(self) -> Products:
        request, camera, warning = self._request, self._request.camera, None
        if not self._is_direct:
            self._outputs.deliver()
        tally = self._outputs.download(self._confidence)
        if isinstance(request.lidar, list) and camera:
            warning = landing_warning(tally.landed, tally.points, camera)
        elif request.points and request.options.sky_range:
            warning = "sky_range needs clouds: a depth image does not say where its LiDAR scans"
        return Products(
            self._out, self._confidence, camera, request.rgb, tally.has_returns, warning,
            self._remembered.sweeps, self._remembered.fallback,
        )  # fmt: skip

    def update(self, scene: SceneMemory[Uploaded]) -> None:
        scene.settle(self._frame, self._model.has_quadrant_seed)

    def returns(self) -> Floats:
        return self._outputs.download_sparse()

    def sharpen(self) -> None:
        """For the clouds, in which smooth depth would hang a curtain behind each object."""
        model, options = self._model, self._stages
        if not options.sharp:
            names = model.kind.sharpening
            names += ("confidence",) * (options.confidence and model.has_quadrant_seed)
            self._backend.run_stages(self._frame, model, replace(options, sharp=True), names)

    def points(self) -> Floats:
        camera, voxel_size = self._request.camera, self._request.options.voxel_size
        assert camera is not None
        if self._is_limited:
            self._outputs.limit()
        self._outputs.thin(voxels := voxels_for(camera, voxel_size))
        most = MOST_AUTO_POINTS if voxel_size == AUTO_VOXEL else math.inf
        while self._outputs.count_points() > most:
            self._outputs.thin(voxels := voxels._replace(edge_m=2 * voxels.edge_m))
        return self._outputs.download_points()

    def with_sky(self, points: Floats, sky: Sky) -> Floats:
        request, range_m = self._request, self._request.options.sky_range
        if not (range_m and request.camera and isinstance(request.lidar, list)):
            return points
        if not (is_occupied := is_return(self.returns())).any():  # the LiDAR is covered
            return points
        is_occupied |= False if self._body is None else self._body
        spacing = spacing_of(self._stages.spacings or self._backend.spacings(self._frame))
        gap_px, _ = known_within(spacing, max(self._out.shape), True)
        far = sky.points(request.lidar, request.camera, is_occupied, gap_px, range_m)
        return np.concatenate([points, far])

    def marks(self) -> Floats:
        """It uses the depth up, so it comes last."""
        assert self._request.camera is not None
        self._outputs.keep_supported(self._stages.step or STEPS[0], self._request.camera.focal_px)
        return self.points()

    def _clear_body(self) -> None:
        if self._body is not None:
            self._outputs.clear_body()


def _array_for(
    name: str, given: Array | None, size: tuple[int, ...], dtype: np.dtype[np.generic]
) -> Array:
    if given is None:
        return np.empty(size, dtype)
    fits = isinstance(given, np.ndarray) and (given.shape, given.dtype) == (size, dtype)
    if not (fits and given.flags.c_contiguous and given.flags.writeable):
        raise SdsmError(f"{name} must be a writable, contiguous {size[0]}×{size[1]} {dtype} array")
    return given
