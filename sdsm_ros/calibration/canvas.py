"""An image's edges on a grid of azimuth and elevation, which is alike for every lens and size."""

import math
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from sdsm_ros.arrays import Flags, Floats, Longs, Rgb
from sdsm_ros.sensors.camera import Camera

CELL = math.radians(0.1)
_WIDEST, _TALLEST = 760, 600  # cells from straight ahead
_PADDING = 88  # empty cells at each side, so that the kernel may read past the image's border
_COLOUR_WEIGHTS = np.array([[1, 1, 1]], np.float32)  # of the steps in L, a and b
_NOISE = 8.0  # a smaller step, in Lab counts over two cells, is the sensor's noise
_COUNTS = 24  # of an int8, per unit of strength


@dataclass(frozen=True)
class ImageEdges:
    """values[axis, row, column]: how far the gradient along an axis exceeds that around it."""

    values: NDArray[np.int8]
    cell: float  # radians
    ahead: tuple[float, float]  # the column and the row of the optical axis


def angles_of(points: Floats) -> tuple[Floats, Floats]:
    """Azimuth to the right and elevation downwards, in cells."""
    x, y, z = points.T
    return np.arctan2(x, z) / CELL, np.arctan2(y, np.sqrt(x * x + z * z)) / CELL


def rays_at(azimuth: Floats, elevation: Floats) -> Floats:
    level = np.cos(elevation * CELL)
    parts = np.sin(azimuth * CELL) * level, np.sin(elevation * CELL), np.cos(azimuth * CELL) * level
    return np.stack(parts, -1).astype(np.float32)


class Canvas:
    """The grid of one camera. Its axes are the optical frame's, turned by `roll` about z."""

    def __init__(self, camera: Camera, roll: float) -> None:
        self.camera = camera
        self.from_optical = np.asarray(cv2.Rodrigues(np.array([0, 0, -roll], float))[0])
        self.centre = camera.unproject([camera.cx], [camera.cy], [0])[0]  # P's Tx moves it
        rough = np.arange(-_WIDEST, _WIDEST + 1, 8), np.arange(-_TALLEST, _TALLEST + 1, 8)
        seen_rows, seen_cols = np.nonzero(self._pixels(*rough)[2])
        # The grid spans what the camera sees and the optical axis, in multiples of 4 cells.
        azimuths, elevations = (
            np.arange(angles[seen].min(initial=0) - 8, angles[seen].max(initial=0) + 8)
            for angles, seen in zip(rough, (seen_cols, seen_rows), strict=True)
        )
        self.bounds = azimuths[0], azimuths[-1], elevations[0], elevations[-1]
        self._shrink = max(int(camera.focal_px * CELL + 0.3), 1)
        cols, rows, inside = self._pixels(azimuths, elevations)
        x, y = (np.nan_to_num((at + 0.5) / self._shrink - 0.5) for at in (cols, rows))
        self._maps = cv2.convertMaps(x.clip(-1, 3e4), y.clip(-1, 3e4), cv2.CV_16SC2)
        core = cv2.erode(inside.astype(np.uint8), np.ones((5, 5), np.uint8))
        self._inside = np.asarray(core, np.float32)
        self._coverage = _surroundings(self._inside) + 1e-3

    def edges_of(self, rgb: Rgb) -> tuple[ImageEdges, ImageEdges, float]:
        """The edges on the grid and on one of half the size, and the share that has contrast."""
        image: np.ndarray = rgb
        if self._shrink > 1:
            factor = 1 / self._shrink
            image = cv2.resize(rgb, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
        image = cv2.remap(image, *self._maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        lab = cv2.cvtColor(image, cv2.COLOR_RGB2LAB)
        fine, coarse, contrasting = [], [], 0
        for dx, dy in ((1, 0), (0, 1)):
            steps = cv2.convertScaleAbs(cv2.Sobel(lab, cv2.CV_16S, dx, dy), alpha=1 / 4)
            gradient: np.ndarray = cv2.transform(steps, _COLOUR_WEIGHTS) * self._inside
            contrasting += int(np.count_nonzero(gradient[::4, ::4] > _NOISE))
            # Divide by the local mean, as foliage is all edges and each should count for less.
            # Then subtract the local mean, so that a wrong rotation scores 0 on average.
            around = _surroundings(gradient) / self._coverage
            gradient *= self._enlarged(_COUNTS / (around + _NOISE))
            gradient -= self._enlarged(_surroundings(gradient) / self._coverage)
            gradient *= self._inside
            blurred = cv2.GaussianBlur(gradient, (5, 5), 1.0)
            fine.append(blurred)
            coarse.append(cv2.pyrDown(blurred))
        contrast = contrasting / max(2 * int(np.count_nonzero(self._inside[::4, ::4])), 1)
        return self._packed(fine, 1), self._packed(coarse, 2), contrast

    def _packed(self, planes: list[np.ndarray], cells: int) -> ImageEdges:
        (height, width), padding = planes[0].shape, _PADDING // cells
        values = np.zeros((2, height, width + 2 * padding), np.int8)
        for axis, plane in enumerate(planes):
            values[axis, :, padding:-padding] = cv2.add(plane, 0, dtype=cv2.CV_8S)  # type: ignore[call-overload]
        left, _, top, _ = self.bounds
        ahead = float(padding - left / cells), float(-top / cells)
        return ImageEdges(values, cells * CELL, ahead)

    def _enlarged(self, small: np.ndarray) -> np.ndarray:
        return cv2.resize(small, self._inside.shape[::-1])

    def _pixels(self, azimuths: Longs, elevations: Longs) -> tuple[Floats, Floats, Flags]:
        rays = rays_at(*np.meshgrid(azimuths.astype(np.float32), elevations.astype(np.float32)))
        points = 10 * rays.reshape(-1, 3) @ self.from_optical.astype(np.float32) + self.centre
        cols, rows, _, inside = self.camera.project(points)
        shape = rays.shape[:2]
        return cols.reshape(shape), rows.reshape(shape), inside.reshape(shape)


canvas_of = lru_cache(maxsize=3)(Canvas)


def _surroundings(plane: np.ndarray) -> np.ndarray:
    """The mean within about 0.4°, at a quarter of the size."""
    small = cv2.resize(plane, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    return cv2.GaussianBlur(small, (0, 0), 1.0)
