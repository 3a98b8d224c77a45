"""The camera model: from points in the optical frame to pixels, and back."""

import math
import operator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sdsm_ros.arrays import Doubles, Flags, Floats, Numbers, floats, numbers
from sdsm_ros.backends.constants import EQUIDISTANT, PINHOLE, RATIONAL
from sdsm_ros.backends.cpu import points as kernels
from sdsm_ros.errors import SdsmError
from sdsm_ros.returns import check_size, is_return
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.messages import CameraInfo
from sdsm_ros.sensors.stamps import frame_name

_RATIONAL, _EQUIDISTANT = (RATIONAL, 8), (EQUIDISTANT, 4)
_DISTORTIONS = {  # the kind of lens, and the most coefficients that it has
    **dict.fromkeys(("plumb_bob", "rational_polynomial", "radtan", "brown_conrady"), _RATIONAL),
    **dict.fromkeys(("equidistant", "fisheye", "kannala_brandt"), _EQUIDISTANT),
}
_NO_LENS = ("", "none", "pinhole")


@dataclass(frozen=True)
class Camera:
    """A point is moved by `shift` (a stereo baseline), distorted, and scaled to pixels."""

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
    shift: tuple[float, ...] = (0.0, 0.0, 0.0)

    def __post_init__(self) -> None:
        try:
            check_size(operator.index(self.height), operator.index(self.width))
            rest = (self.cx, self.cy, self.skew, *self.distortion, *self.shift)
            usable = 0 < self.fx < 1e6 and 0 < self.fy < 1e6 and all(abs(n) < 1e12 for n in rest)
        except (TypeError, ValueError):
            usable = False
        if not usable or len(self.shift) != 3:
            raise SdsmError(f"the calibration is not usable: {self}")
        model = self.distortion_model
        if any(self.distortion) and model not in _DISTORTIONS:
            known = ", ".join(_DISTORTIONS)
            raise SdsmError(f"the distortion model is {model!r}; these are read: {known}")
        if any(self.distortion[_DISTORTIONS.get(model, _RATIONAL)[1] :]):
            raise SdsmError(f"{len(self.distortion)} coefficients are too many for {model}")

    @classmethod
    def pinhole(
        cls, fx: float, fy: float, cx: float, cy: float, width: int, height: int
    ) -> "Camera":
        try:
            return cls(float(fx), float(fy), float(cx), float(cy), int(width), int(height))
        except (TypeError, ValueError, OverflowError) as error:
            raise SdsmError(f"fx, fy, cx, cy, width and height must be numbers: {error}") from error

    @classmethod
    def from_info(
        cls, msg: CameraInfo, rectified: bool = True, ignore_tx: bool = False
    ) -> "Camera":
        """From a CameraInfo, for its rectified or its raw image, with binning and ROI applied."""
        return Optics.of(msg).camera(rectified, ignore_tx)

    def resized(self, height: int, width: int) -> "Camera":
        """The camera of the same view in another number of pixels, as cv2.resize makes it."""
        across, down = width / self.width, height / self.height
        return replace(
            self,
            fx=self.fx * across,
            fy=self.fy * down,
            cx=(self.cx + 0.5) * across - 0.5,
            cy=(self.cy + 0.5) * down - 0.5,
            skew=self.skew * across,
            width=width,
            height=height,
        )

    @property
    def knows_lens(self) -> bool:
        return self.distortion_model in (*_DISTORTIONS, *_NO_LENS)

    @property
    def is_fisheye(self) -> bool:
        return _DISTORTIONS.get(self.distortion_model) == _EQUIDISTANT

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
    ) -> tuple[Floats, Floats, Floats, Flags]:
        """Columns, rows, depths along the axis, and which points `np.rint` puts in the image."""
        points = _array(points, "points")
        if points.size and points.shape[-1:] != (3,):
            raise SdsmError(f"points must be N×3, not of shape {points.shape}")
        flat = points.ravel()
        cols, rows, depths = np.empty((3, flat.size // 3), np.float32)
        matrix, inside = numbers(self.matrix(camera_from_points)[:3]), np.empty(len(cols), bool)
        kernels.project(self.lens, matrix, flat, cols, rows, depths)
        kernels.find_inside(cols, rows, self.height, self.width, inside)
        return cols, rows, depths, inside

    def render(self, points: ArrayLike, camera_from_points: Doubles | None = None) -> Floats:
        """A sparse depth image with the nearest point of each pixel, and 0 where none lands."""
        sparse = np.zeros((self.height, self.width), np.float32)
        self.render_into(sparse, points, camera_from_points)
        return sparse

    def render_into(
        self, sparse: Floats, points: ArrayLike, camera_from_points: Doubles | None = None
    ) -> int:
        """As `render`, but onto what `sparse` holds. Returns how many of the points land."""
        self.check_image(*sparse.shape)
        cols, rows, depths, inside = self.project(points, camera_from_points)
        kernels.keep_nearest(cols, rows, depths, inside, sparse)
        return int(np.count_nonzero(inside))

    def unproject(self, cols: ArrayLike, rows: ArrayLike, depth: ArrayLike) -> Floats:
        """N×3 in the optical frame. NaN for a pixel that no ray reaches."""
        pixels = _array(cols, "columns"), _array(rows, "rows"), _array(depth, "depths")
        if {values.shape for values in pixels} != {(pixels[0].size,)}:
            raise SdsmError("columns, rows and depths must be lists of one length")
        points = np.empty((len(pixels[0]), 3), np.float32)
        kernels.unproject(self.lens, self.inverse_mount, *pixels, points)
        return points

    def points_of(self, sparse: Floats) -> Floats:
        """The returns of a depth image in the optical frame, in row-major order."""
        if (sparse := _array(sparse, "a depth image")).ndim != 2:
            raise SdsmError(f"a depth image must be H×W, not of shape {sparse.shape}")
        rows, cols = np.nonzero(is_return(sparse))
        return self.unproject(cols, rows, sparse[rows, cols])

    def matrix(self, camera_from_points: Doubles | None = None) -> Doubles:
        """The transform from the points' frame to the lens, with `shift` included."""
        mount = rigid.rigid(np.eye(3), self.shift)
        if camera_from_points is None:
            return mount
        if _array(camera_from_points, "a transform").shape != (4, 4):
            raise SdsmError(f"a transform must be 4×4, not of shape {np.shape(camera_from_points)}")
        return mount @ camera_from_points

    @cached_property
    def inverse_mount(self) -> Numbers:
        return numbers(rigid.inverse(self.matrix())[:3])

    @cached_property
    def lens(self) -> Numbers:
        """The numbers that the kernels take. A fisheye with no coefficients is still a fisheye."""
        kind = _DISTORTIONS.get(self.distortion_model, _RATIONAL)[0]
        if kind == RATIONAL and not any(self.distortion):
            kind = PINHOLE
        coefficients = (*self.distortion, *[0.0] * 8)[:8]
        limit = _turning_radius(kind, coefficients)
        return numbers([self.fx, self.fy, self.cx, self.cy, self.skew, limit, kind, *coefficients])


class Optics(NamedTuple):
    """A CameraInfo's numbers in hashable form. R is left out, as P already implies it."""

    frame_id: str
    width: int
    height: int
    model: str
    d: Numbers
    k: Numbers
    p: Numbers
    binning: tuple[int, int]
    roi: tuple[int, int, int, int]  # x, y, width, height

    @classmethod
    def of(cls, info: CameraInfo) -> "Optics":
        try:
            d, k, p = numbers(info.d), numbers(info.k), numbers(info.p)
            roi = info.roi
            optics = cls(
                frame_name(info.header.frame_id), int(info.width), int(info.height),
                info.distortion_model.strip().lower(), d, k, p,
                (max(int(info.binning_x), 1), max(int(info.binning_y), 1)),
                (int(roi.x_offset), int(roi.y_offset), int(roi.width), int(roi.height)),
            )  # fmt: skip
        except (AttributeError, TypeError, ValueError) as error:
            raise SdsmError(f"a {type(info).__name__} is no CameraInfo: {error}") from error
        if (len(k), len(p)) != (9, 12):
            raise SdsmError(f"K has 9 numbers and P has 12, not {len(k)} and {len(p)}")
        return optics

    @property
    def has_k(self) -> bool:
        return bool(self.k[0] and self.k[4])

    @property
    def has_p(self) -> bool:
        return bool(self.p[0] and self.p[5])

    @property
    def distorts(self) -> bool:
        return any(self.d) or _DISTORTIONS.get(self.model) == _EQUIDISTANT

    def is_rectified(self, said_to_be: bool) -> bool:
        """The user's word counts only if both K (raw) and P (rectified) are filled in."""
        return said_to_be if self.has_k and self.has_p else self.has_p

    def camera(self, rectified: bool, ignore_tx: bool) -> Camera:
        k, p = self.k, self.p
        if not (self.has_k or self.has_p):
            raise SdsmError(
                "the camera is not calibrated: its CameraInfo has no focal length, "
                f"as K[0], K[4], P[0] and P[5] are {k[0]:g}, {k[4]:g}, {p[0]:g} and {p[5]:g}"
            )
        model, distortion, shift = "plumb_bob", Numbers(), (0.0, 0.0, 0.0)
        if self.is_rectified(rectified):
            k = (*p[0:3], *p[4:7])
            shift_y = (p[7] - p[6] * p[11]) / p[5]
            if not ignore_tx:
                shift = (p[3] - p[1] * shift_y - p[2] * p[11]) / p[0], shift_y, p[11]
        elif self.distorts or not rectified:
            model, distortion = self.model or model, self.d
        (bin_x, bin_y), (left, top, width, height) = self.binning, self.roi
        return Camera(
            fx=k[0] / bin_x,
            fy=k[4] / bin_y,
            cx=(k[2] - left) / bin_x,
            cy=(k[5] - top) / bin_y,
            width=(width or self.width) // bin_x,
            height=(height or self.height) // bin_y,
            frame_id=self.frame_id,
            skew=k[1] / bin_x,
            distortion_model=model,
            distortion=distortion,
            shift=shift,
        )


def _array(values: object, what: str) -> Floats:
    try:
        return floats(values)
    except (TypeError, ValueError) as error:
        raise SdsmError(f"{what} must hold numbers: {error}") from error


@lru_cache(maxsize=16)
def _turning_radius(kind: int, d: tuple[float, ...]) -> float:
    """The tan(angle) past which the polynomial folds points from outside back into the image."""
    angle = np.linspace(0, math.pi / 2, 9000, endpoint=False)
    radius = np.tan(angle)
    with np.errstate(all="ignore"):
        if kind == EQUIDISTANT:
            seen = angle * np.polyval([*d[3::-1], 1], angle**2)
        else:
            seen = radius * np.polyval([d[4], d[1], d[0], 1], radius**2)
            seen /= np.polyval([d[7], d[6], d[5], 1], radius**2)
            seen -= 3 * (abs(d[2]) + abs(d[3])) * radius**2
        turns = np.flatnonzero(~(np.diff(seen) > 0))
    return float(radius[turns[0] if turns.size else -1])
