"""The one way from a paired frame to its outputs."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from sdsm_ros.arrays import Flags, Floats, Rgb
from sdsm_ros.pipeline import Completer
from sdsm_ros.products.cloud import rays_of
from sdsm_ros.products.options import OutputOptions
from sdsm_ros.products.request import CLOUDS, DEFAULT_OPTIONS, FrameRequest, Products
from sdsm_ros.products.rgbd import RgbdCamera
from sdsm_ros.products.scaling import at_output_size, scaled_body
from sdsm_ros.products.steps import FrameSteps
from sdsm_ros.scene.deskewing import Deskewer
from sdsm_ros.scene.memory import HeldScene
from sdsm_ros.scene.track import Instant
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.clouds import Cloud
from sdsm_ros.sensors.projection import Sweep

_WARM_UP_RETURNS = 25_000


class Producer:
    """The stream of one rig's frames, with a completer's current model. One thread may use it."""

    def __init__(self, completer: Completer) -> None:
        self.completer, self.rgbd = completer, RgbdCamera(completer)
        self._body: tuple[Flags, object, Flags] | None = None  # mask, sizes, scaled mask
        self._scene: tuple[object, HeldScene[Any]] | None = None  # what it is for, and itself
        self._deskewer = Deskewer()

    @contextmanager
    def serving(self, request: FrameRequest) -> Iterator[Products]:
        """A frame's way. Depth and confidence are there within the block, and the rest after it."""
        model, body = self.completer.model, self._body_for(request)
        request = at_output_size(request, model)
        scene, now = self._scene_for(request), Instant.checked(request.stamp_ns or 0, request.pose)
        with self.completer.turn() as backend:
            with backend.working():
                request = self._deskewed(request, now, scene)
                frame = FrameSteps(backend, model, request, body)
                frame.take_returns()
                if scene:
                    frame.add_held(scene, now)
                frame.complete(self.completer)
                products = frame.deliver_depth()
            yield products
            with backend.working():
                if scene:
                    scene.settle(frame.uploaded, model.has_quadrant_seed)
                if request.rgbd:
                    self.rgbd.take(backend, frame.uploaded, request, body)
                if request.sparse:
                    products.sparse = frame.outputs.download_sparse()
                if scene and request.marks:
                    products.marks = frame.marks(scene)
                if scene and request.clears:
                    products.clears = scene.store.clears(frame.uploaded)
                if request.points:
                    products.points = frame.points()

    def __call__(
        self,
        rgb: Rgb,
        lidar: Floats | Sweep | Sequence[Sweep],
        camera: Camera | None = None,
        options: OutputOptions = DEFAULT_OPTIONS,
        *,
        on_depth: Callable[[], None] = lambda: None,
        **keywords: Any,
    ) -> Products:
        """`serving` in one call. The keywords are those of a `FrameRequest`."""
        with self.serving(FrameRequest(rgb, lidar, camera, options, **keywords)) as products:
            on_depth()
        return products

    def forget(self) -> None:
        """The next frame starts a new drive, with no earlier sweep."""
        self._scene, self._deskewer = None, Deskewer()
        self.rgbd.forget()

    def warm_up(self, height: int, width: int, options: OutputOptions = DEFAULT_OPTIONS) -> None:
        """Load the outputs' kernels and allocate, so that a first image of this size is as fast."""
        tiny = np.arange(192, dtype=np.uint8).reshape(8, 8, 3), np.eye(8, dtype=np.float32)
        every_step = OutputOptions(min_range=1, output_scale=0.5, encoding="16UC1", sweeps=2)
        camera = Camera.pinhole(width, width, width / 2, height / 2, width, height)
        step = max(math.isqrt(height * width // _WARM_UP_RETURNS), 4)
        rows, cols = np.mgrid[0:height:step, 0:width:step].reshape(2, -1)
        cloud = Cloud(camera.unproject(cols, rows, np.full(len(rows), 10)))
        frame = np.zeros((height, width, 3), np.uint8), Sweep(cloud, np.eye(4)), camera
        options = options.changed(body_mask="")  # which need not fit this frame
        real, small = (self._scene, self.rgbd), Camera.pinhole(8, 8, 4, 4, 8, 8)
        self.rgbd = RgbdCamera(self.completer)
        clouds: dict[str, Any] = dict.fromkeys(CLOUDS, True)
        with self.completer.rehearsing():
            for stamp_ns in (1, 2) if options.sweeps > 1 else (None,):
                self(*tiny, small, every_step, stamp_ns=stamp_ns, pose=np.eye(4), **clouds)
            self(*tiny, small, every_step, rgbd=True)
            self.rgbd.at_sweep()
            self(*frame, options, confidence=True, points=True)
            self(*frame, options)
        self._scene, self.rgbd = real

    def _deskewed(
        self, request: FrameRequest, now: Instant, scene: HeldScene[Any] | None
    ) -> FrameRequest:
        if request.stamp_ns is None or not isinstance(request.lidar, list):
            return request
        track = scene.track if scene and request.options.sweeps > 1 else None
        sweeps = self._deskewer.corrected(request.lidar, now, track)
        if scene and self._deskewer.has_changed:
            scene.store.empty()
        return replace(request, lidar=sweeps)

    def _scene_for(self, request: FrameRequest) -> HeldScene[Any] | None:
        """Marks come from a scene, also if it holds nothing from one frame to the next."""
        model, camera = self.completer.model, request.camera
        sweeps = 1 if request.stamp_ns is None else request.options.sweeps
        if camera is None or (sweeps == 1 and not (request.marks or request.clears)):
            return None
        key = model, camera, sweeps
        if self._scene is None or self._scene[0] != key:
            with self.completer.turn() as backend, backend.working():
                self._scene = key, HeldScene(backend, camera, rays_of(camera), model.scene, sweeps)
        return self._scene[1]

    def _body_for(self, request: FrameRequest) -> Flags | None:
        if (body := request.options.body) is None:
            return None
        image = request.rgb.shape[0], request.rgb.shape[1]
        sizes = image, request.options.output_size(*image)
        if not (self._body and self._body[0] is body and self._body[1] == sizes):
            self._body = body, sizes, scaled_body(body, *sizes)
        return self._body[2]
