"""The camera model: from points in the optical frame to pixels, and back."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sdsm_ros.errors import SdsmError
from sdsm_ros.returns import check_size, is_return
from sdsm_ros.sensors import kernels, rigid
from sdsm_ros.sensors.kernels import Doubles, Floats, Numbers, floats, numbers
from sdsm_ros.sensors.stamps import frame_name

_IDENTITY = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)
_DISTORTIONS = {
    "plumb_bob": (kernels.RATIONAL, 8),
    "rational_polynomial": (kernels.RATIONAL, 8),
    "equidistant": (kernels.EQUIDISTANT, 4),
}


@dataclass(frozen=True)
class Camera:
    """A point is turned by `rotation`, shifted by `shift`, distorted, and scaled to pixels."""

    fx: float
    fy: float
    cx: float
    cy: float
    width: int
    height: int
    frame_id: str = "camera_optical"
    skew: float = 0.0
    distortion_model: str = "plumb_bob"
    distortion: tuple[float, ...] = ()
    rotation: tuple[float, ...] = _IDENTITY
    shift: tuple[float, ...] = (0.0, 0.0, 0.0)

    def __post_init__(self) -> None:
        check_size(self.height, self.width)
        rest = (self.cx, self.cy, self.skew, *self.distortion, *self.rotation, *self.shift)
        if not (0 < self.fx < 1e6 and 0 < self.fy < 1e6 and all(abs(n) < 1e12 for n in rest)):
            raise SdsmError(f"the calibration is not usable: {self}")
        if abs(np.linalg.det(np.reshape(self.rotation, (3, 3))) - 1) > 0.01:
            raise SdsmError(f"the calibration's R is no rotation: {self.rotation}")
        if any(self.distortion):
            if self.distortion_model not in _DISTORTIONS:
                raise SdsmError(
                    f"the distortion model is {self.distortion_model!r}; "
                    f"these are read: {', '.join(_DISTORTIONS)}"
                )
            if any(self.distortion[_DISTORTIONS[self.distortion_model][1] :]):
                raise SdsmError(
                    f"{len(self.distortion)} coefficients are too many for {self.distortion_model}"
                )

    @classmethod
    def pinhole(
        cls, fx: float, fy: float, cx: float, cy: float, width: int, height: int
    ) -> "Camera":
        return cls(float(fx), float(fy), float(cx), float(cy), int(width), int(height))

    @classmethod
    def from_info(cls, msg: Any, rectified: bool = True) -> "Camera":
        """From a CameraInfo, for its rectified or its raw image, with binning and ROI applied."""
        k, d, r, p = (calibration_field(msg, name) for name in "kdrp")
        if k[0] == 0:
            raise SdsmError("the camera is not calibrated: K[0] of its CameraInfo is 0")
        optics: dict[str, Any] = {}
        if not rectified:
            optics = {"distortion_model": msg.distortion_model, "distortion": d}
        elif p[0] and p[5]:  # some drivers of ideal cameras fill in K alone
            k = (*p[0:3], *p[4:7])
            shift_y = (p[7] - p[6] * p[11]) / p[5]
            shift = ((p[3] - p[1] * shift_y - p[2] * p[11]) / p[0], shift_y, p[11])
            optics = {"rotation": r if any(r) else _IDENTITY, "shift": shift}
        bin_x, bin_y, roi = max(int(msg.binning_x), 1), max(int(msg.binning_y), 1), msg.roi
        return cls(
            fx=k[0] / bin_x,
            fy=k[4] / bin_y,
            cx=(k[2] - int(roi.x_offset)) / bin_x,
            cy=(k[5] - int(roi.y_offset)) / bin_y,
            width=int(roi.width or msg.width) // bin_x,
            height=int(roi.height or msg.height) // bin_y,
            frame_id=frame_name(msg.header.frame_id),
            skew=k[1] / bin_x,
            **optics,
        )

    @property
    def focal_px(self) -> float:
        return math.sqrt(self.fx * self.fy)

    def check_image(self, height: int, width: int) -> None:
        if (height, width) != (self.height, self.width):
            raise SdsmError(
                f"the image is {width}×{height}, but its calibration, with binning and ROI "
                f"applied, is for {self.width}×{self.height}"
            )

    def project(
        self, points: ArrayLike, camera_from_points: Doubles | None = None
    ) -> tuple[Floats, Floats, Floats, NDArray[np.bool_]]:
        """Columns, rows, depths along the axis, and which points `np.rint` puts in the image."""
        flat = floats(points).reshape(-1, 3).ravel()
        cols, rows, depths = np.empty((3, flat.size // 3), np.float32)
        matrix, inside = numbers(self._matrix(camera_from_points)[:3]), np.empty(len(cols), bool)
        kernels.project(self._lens, matrix, flat, cols, rows, depths)
        kernels.find_inside(cols, rows, self.height, self.width, inside)
        return cols, rows, depths, inside

    def render(self, points: ArrayLike, camera_from_points: Doubles | None = None) -> Floats:
        """A sparse depth image with the nearest point of each pixel, and 0 where none lands."""
        return self.render_and_count(points, camera_from_points)[0]

    def render_and_count(
        self, points: ArrayLike, camera_from_points: Doubles | None = None
    ) -> tuple[Floats, int]:
        sparse = np.zeros((self.height, self.width), np.float32)
        cols, rows, depths, inside = self.project(points, camera_from_points)
        kernels.keep_nearest(cols, rows, depths, inside, sparse)
        return sparse, int(np.count_nonzero(inside))

    def unproject(self, cols: ArrayLike, rows: ArrayLike, depth: ArrayLike) -> Floats:
        """N×3 in the optical frame. NaN for a pixel that no ray reaches."""
        pixels = floats(cols), floats(rows), floats(depth)
        if len({values.shape for values in pixels}) != 1:
            raise ValueError("columns, rows and depths differ in length")
        points = np.empty((len(pixels[0]), 3), np.float32)
        kernels.unproject(self._lens, self._inverse_mount, *pixels, points)
        return points

    def points_of(self, sparse: NDArray[np.floating]) -> Floats:
        """The returns of a depth image in the optical frame, in row-major order."""
        rows, cols = np.nonzero(is_return(sparse))
        return self.unproject(cols, rows, sparse[rows, cols])

    def _matrix(self, camera_from_points: Doubles | None) -> Doubles:
        return self._mount if camera_from_points is None else self._mount @ camera_from_points

    @cached_property
    def _mount(self) -> Doubles:
        return rigid.rigid(self.rotation, self.shift)

    @cached_property
    def _inverse_mount(self) -> Numbers:
        return numbers(rigid.inverse(self._mount)[:3])

    @cached_property
    def _lens(self) -> Numbers:
        kind = _DISTORTIONS[self.distortion_model][0] if any(self.distortion) else kernels.PINHOLE
        coefficients = (*self.distortion, *[0.0] * 8)[:8]
        limit = _turning_radius(kind, coefficients)
        return numbers([self.fx, self.fy, self.cx, self.cy, self.skew, limit, kind, *coefficients])


def calibration_field(info: Any, name: str) -> tuple[float, ...]:
    """k, d, r or p of a CameraInfo. ROS 1 spells them in capitals."""
    return tuple(map(float, getattr(info, name if hasattr(info, name) else name.upper())))


@lru_cache(maxsize=16)
def _turning_radius(kind: int, d: tuple[float, ...]) -> float:
    """The tan(angle) past which the polynomial folds points from outside back into the image."""
    angle = np.linspace(0, math.pi / 2, 9000, endpoint=False)
    radius = np.tan(angle)
    with np.errstate(all="ignore"):
        if kind == kernels.EQUIDISTANT:
            seen = angle * np.polyval([*d[3::-1], 1], angle**2)
        else:
            seen = radius * np.polyval([d[4], d[1], d[0], 1], radius**2)
            seen /= np.polyval([d[7], d[6], d[5], 1], radius**2)
            seen -= 3 * (abs(d[2]) + abs(d[3])) * radius**2
        turns = np.flatnonzero(~(np.diff(seen) > 0))
    return float(radius[turns[0] if turns.size else -1])
