"""The one way from a paired frame to its outputs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdsm_ros.arrays import Doubles, Floats
from sdsm_ros.errors import SdsmError
from sdsm_ros.inputs import check_frame, plain_frame
from sdsm_ros.pipeline import Completer
from sdsm_ros.products import scaling
from sdsm_ros.products.cloud import rays_of
from sdsm_ros.products.options import OutputOptions
from sdsm_ros.products.order import Order, Products
from sdsm_ros.products.scaling import Size
from sdsm_ros.products.sky import Sky
from sdsm_ros.products.steps import make_products
from sdsm_ros.returns import AUTO_GAP, EarlierReturns
from sdsm_ros.scene.memory import SceneMemory, grid_for
from sdsm_ros.scene.track import Instant
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.clouds import Cloud
from sdsm_ros.sensors.projection import Sweep, project_sweeps

Recall = Callable[[Floats, Camera | None], EarlierReturns | None]
_DEFAULTS = OutputOptions()
_WARM_UP_RETURNS = 25_000


class Producer:
    """Makes outputs with a completer's current model. One thread may use it at a time."""

    def __init__(self, completer: Completer) -> None:
        self.completer = completer
        self._body: tuple[Any, Any, NDArray[np.bool_]] | None = None  # mask, sizes, scaled mask
        self._scene: tuple[Any, SceneMemory] | None = None  # what it holds for, and the memory
        self._sky = Sky()

    def __call__(
        self,
        rgb: NDArray[np.uint8],
        lidar: Floats | Sweep | Sequence[Sweep],
        camera: Camera | None = None,
        options: OutputOptions = _DEFAULTS,
        *,
        confidence: bool | Floats = False,
        points: bool = False,
        sparse: bool = False,
        focal_px: float | None = None,
        earlier: EarlierReturns | Recall | None = None,
        out: NDArray[Any] | None = None,
        on_depth: Callable[[], None] = lambda: None,
        stamp_ns: int | None = None,
        pose: Doubles | None = None,
        marks: bool = False,
    ) -> Products:
        """Depth, and those of `confidence`, `points`, `marks` and `sparse` that are asked for.

        lidar: a sparse depth image of the image's size, or a sweep or several, which need `camera`.
        focal_px: for a frame without `camera`.
        earlier: for a model with memory, the returns of earlier sweeps in the image; or a function
            that gives them from the sparse image and the camera, all at the outputs' size.
        out: an array for the depth, of `options.output_size` and `options.depth_type`.
        confidence: may be a float32 array of that size too, to write it to.
        on_depth: is called once `out` is filled, before the work on the points.
        stamp_ns: the image's time. With it and `camera`, frames remember `options.sweeps` sweeps.
        pose: world_from_camera at that time, if there is odometry.
        """
        rgb, lidar = plain_frame(rgb, _sparse_or_sweeps(lidar))
        remembered = None if callable(earlier) else earlier
        remembered = _check(rgb, lidar, camera, options, points or marks, remembered)
        image = rgb.shape[0], rgb.shape[1]
        size, gap = options.output_size(*image), options.max_gap_px
        if size != image:
            share = math.sqrt(size[0] * size[1] / (image[0] * image[1]))
            rgb, camera = scaling.scaled_image(rgb, size), _scaled(camera, size)
            lidar = lidar if isinstance(lidar, list) else scaling.scaled_sparse(lidar, size)
            remembered = remembered and scaling.scaled_earlier(remembered, image, size)
            focal_px = focal_px and focal_px * share
            gap = self.completer.model.kind.auto_gap_px if gap == AUTO_GAP else gap
            gap = gap if gap == AUTO_GAP else math.ceil(gap * share)
        body, warning, sky = self._body_at(options, image, size), None, None
        if options.sky_range and points and camera:
            if isinstance(lidar, list):
                sky = partial(self._sky.points, lidar, camera, range_m=options.sky_range)
            else:
                warning = "sky_range needs clouds: a depth image does not say where its LiDAR scans"
        if callable(earlier):
            if isinstance(lidar, list) and camera:
                projection = project_sweeps(lidar, camera)
                lidar, warning = projection.sparse, projection.warning
            assert not isinstance(lidar, list)
            lidar = lidar if body is None else np.where(body, np.float32(0), lidar)
            remembered = earlier(lidar, camera)
        order = Order(
            rgb=rgb,
            lidar=lidar,
            camera=camera,
            focal_px=camera.focal_px if camera else focal_px,
            earlier=remembered,
            body=body,
            max_gap_px=gap,
            options=options,
            confidence=_confidence_array(confidence, size),
            wants_points=points,
            wants_marks=marks,
            wants_sparse=sparse,
            out=_checked_out(out, size, options.depth_type),
            scene=self._scene_for(camera, options, stamp_ns, pose),
            sky=sky,
        )
        products = make_products(self.completer, order, on_depth)
        return replace(products, warning=warning) if warning else products

    def remembers(self, options: OutputOptions) -> bool:
        return options.sweeps_for(self.completer.model) > 1

    def forget(self) -> None:
        """The next frame starts a new drive, with no earlier sweep."""
        self._scene = None

    def warm_up(self, height: int, width: int, options: OutputOptions = _DEFAULTS) -> None:
        """Load the outputs' kernels and allocate, so that a first image of this size is as fast."""
        tiny = np.arange(192, dtype=np.uint8).reshape(8, 8, 3), np.eye(8, dtype=np.float32)
        every_step = OutputOptions(min_range=1, output_scale=0.5, encoding="16UC1", sweeps=2)
        camera = Camera.pinhole(width, width, width / 2, height / 2, width, height)
        step = max(math.isqrt(height * width // _WARM_UP_RETURNS), 4)
        rows, cols = np.mgrid[0:height:step, 0:width:step].reshape(2, -1)
        cloud = Cloud(camera.unproject(cols, rows, np.full(len(rows), 10)))
        frame = np.zeros((height, width, 3), np.uint8), Sweep(cloud, np.eye(4)), camera
        options = options.changed(body_mask="", sky_range=0)  # neither holds for this frame
        scene, small = self._scene, Camera.pinhole(8, 8, 4, 4, 8, 8)
        with self.completer.rehearsing():
            for stamp_ns in (1, 2) if options.sweeps > 1 else (None,):
                self(*tiny, small, every_step, stamp_ns=stamp_ns, pose=np.eye(4))
            self(*frame, options, confidence=True, points=True, marks=True)
            self(*frame, options)
        self._scene = scene

    def _scene_for(
        self, camera: Camera | None, options: OutputOptions, stamp_ns: Any, pose: Any
    ) -> tuple[SceneMemory, Instant] | None:
        model = self.completer.model
        if stamp_ns is None or camera is None:
            return None
        if not self.remembers(options):
            self.forget()
            return None
        now, key = Instant.checked(stamp_ns, pose), (model, camera, options.sweeps)
        if self._scene is None or self._scene[0] != key:
            grid = grid_for(camera, rays_of(camera), options.sweeps)
            with self.completer.turn() as backend, backend.working():
                self._scene = key, SceneMemory(backend, grid)
        return self._scene[1], now

    def _body_at(self, options: OutputOptions, image: Size, size: Size) -> NDArray[np.bool_] | None:
        if (body := options.body) is None:
            return None
        if not (self._body and self._body[0] is body and self._body[1] == (image, size)):
            self._body = body, (image, size), scaling.scaled_body(body, image, size)
        return self._body[2]


def _scaled(camera: Camera | None, size: Size) -> Camera | None:
    return camera and scaling.scaled_camera(camera, size)


def _sparse_or_sweeps(lidar: Any) -> Floats | list[Sweep]:
    if isinstance(lidar, np.ndarray):
        return lidar
    sweeps = list(lidar) if isinstance(lidar, list | tuple) else [lidar]
    if not sweeps or not all(isinstance(each, Sweep) for each in sweeps):
        raise SdsmError(
            f"lidar must be a NumPy array, a Sweep or several, not a {type(lidar).__name__}"
        )
    return sweeps


def _check(
    rgb: Any, lidar: Any, camera: Any, options: Any, points: bool, earlier: EarlierReturns | None
) -> EarlierReturns | None:
    if not isinstance(options, OutputOptions):
        raise SdsmError(f"options must be OutputOptions, not a {type(options).__name__}")
    if not isinstance(camera, Camera | None):
        raise SdsmError(f"camera must be a Camera, not a {type(camera).__name__}")
    if not isinstance(rgb, np.ndarray):
        raise SdsmError(f"rgb must be a NumPy array, not a {type(rgb).__name__}")
    if camera is None and (points or isinstance(lidar, list)):
        raise SdsmError("a cloud, in or out, needs the camera's calibration")
    sparse = np.broadcast_to(np.float32(0), rgb.shape[:2]) if isinstance(lidar, list) else lidar
    earlier = check_frame(rgb, sparse, earlier)
    if camera is not None:
        camera.check_image(*rgb.shape[:2])
    return earlier


def _confidence_array(wanted: bool | Floats, size: Size) -> Floats | None:
    if isinstance(wanted, np.ndarray):
        return _checked_out(wanted, size, np.dtype(np.float32), "confidence")
    return np.empty(size, np.float32) if wanted else None


def _checked_out(out: Any, size: Size, dtype: np.dtype[Any], name: str = "out") -> NDArray[Any]:
    if out is None:
        return np.empty(size, dtype)
    fits = isinstance(out, np.ndarray) and (out.shape, out.dtype) == (size, dtype)
    if not (fits and out.flags.c_contiguous and out.flags.writeable):
        raise SdsmError(f"{name} must be a writable, contiguous {size[0]}×{size[1]} {dtype} array")
    return out
