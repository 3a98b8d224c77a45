"""What is asked of one frame, and what comes of it."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from sdsm_ros.arrays import Array, Doubles, Floats, Rgb
from sdsm_ros.errors import SdsmError
from sdsm_ros.inputs import check_frame, plain_frame
from sdsm_ros.products.options import OutputOptions
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.projection import Sweep

DEFAULT_OPTIONS = OutputOptions()
CLOUDS = ("points", "marks", "clears")


@dataclass
class FrameRequest:
    """It is checked when it is made, and then holds a list in place of any other sweeps."""

    rgb: Rgb
    lidar: Floats | Sweep | Sequence[Sweep]  # sparse depth of the image's size, or sweeps
    camera: Camera | None = None  # which sweeps and clouds need
    options: OutputOptions = DEFAULT_OPTIONS
    _: KW_ONLY
    focal_px: float | None = None  # for a frame without a camera
    stamp_ns: int | None = None  # the image's. With it and a camera, frames are remembered
    pose: Doubles | None = None  # world_from_camera at that time, if there is odometry
    out: Array | None = None  # for the depth, of `options.output_size` and `options.depth_type`
    confidence: bool | Floats = False  # or a float32 array of that size, to write it to
    points: bool = False
    marks: bool = False
    clears: bool = False
    sparse: bool = False
    rgbd: bool = False  # keep the frame for `Producer.rgbd`

    def __post_init__(self) -> None:
        self.rgb = checked_rgb(self.rgb)
        if not isinstance(self.options, OutputOptions):
            raise SdsmError(f"options must be OutputOptions, not a {type(self.options).__name__}")
        if not isinstance(self.camera, Camera | None):
            raise SdsmError(f"camera must be a Camera, not a {type(self.camera).__name__}")
        if isinstance(self.lidar, np.ndarray):
            self.rgb, self.lidar = plain_frame(self.rgb, self.lidar)
            check_frame(self.rgb, self.lidar)
        else:
            self.lidar = _sweeps(self.lidar)
        if self.camera is not None:
            self.camera.check_image(*self.rgb.shape[:2])
        elif self.wants_clouds or isinstance(self.lidar, list):
            raise SdsmError("a cloud, in or out, needs the camera's calibration")
        elif self.rgbd:
            raise SdsmError("rgbd needs the camera's calibration")

    @property
    def wants_clouds(self) -> bool:
        return self.points or self.marks or self.clears


def checked_rgb(rgb: Rgb) -> Rgb:
    if not isinstance(rgb, np.ndarray):
        raise SdsmError(f"rgb must be a NumPy array, not a {type(rgb).__name__}")
    rgb = plain_frame(rgb, np.empty(0))[0]
    check_frame(rgb, np.broadcast_to(np.float32(0), rgb.shape[:2]))
    return rgb


def _sweeps(lidar: object) -> list[Sweep]:
    sweeps: list[Any] = list(lidar) if isinstance(lidar, list | tuple) else [lidar]
    if not sweeps or not all(isinstance(each, Sweep) for each in sweeps):
        raise SdsmError(
            f"lidar must be a NumPy array, a Sweep or several, not a {type(lidar).__name__}"
        )
    return sweeps


@dataclass
class Products:
    """A frame's outputs, at the output scale. What was not asked for is None."""

    depth: Array  # float32 metres with NaN, or uint16 millimetres with 0, for no value
    confidence: Floats | None  # 0 to 1
    camera: Camera | None
    rgb: Rgb
    has_returns: bool
    warning: str | None  # about the projection of a cloud
    sweeps: int  # that the held scene has had
    fallback: str | None  # why that is one, as a name in `scene.fallbacks`
    sparse: Floats | None = None  # the returns that were completed, remembered ones too
    # N×4: x, y and z in the optical frame, and the colour packed as PCL and RViz expect.
    points: Floats | None = None
    marks: Floats | None = None  # as `points`: the current returns and the held ones
    clears: Floats | None = None  # likewise: ends of rays through what was seen to leave

    @property
    def metres(self) -> Floats:
        """The depth as float32 metres with NaN, whatever its encoding."""
        if self.depth.dtype == np.float32:
            return self.depth
        return np.where(self.depth, self.depth * np.float32(0.001), np.float32(np.nan))


def array_for(
    name: str, given: Array | None, size: tuple[int, ...], dtype: np.dtype[np.generic]
) -> Array:
    if given is None:
        return np.empty(size, dtype)
    fits = isinstance(given, np.ndarray) and (given.shape, given.dtype) == (size, dtype)
    if not (fits and given.flags.c_contiguous and given.flags.writeable):
        raise SdsmError(f"{name} must be a writable, contiguous {size[0]}×{size[1]} {dtype} array")
    return given
