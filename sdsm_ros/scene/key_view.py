"""Where each part of a later image lies in the last sweep's, and whether it still looks the same.

This works on blocks of pixels, on the host. The back end then moves their pixels.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from sdsm_ros.arrays import Array, Bytes, Doubles, Flags, Floats, Rgb
from sdsm_ros.backends.interface import Moves
from sdsm_ros.scene.flow import Corners, dense_flow, read_at
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.images import MILLIMETRE

_BLOCKS = 30_000
_CHANGE_PER_CONTRAST, _COLOUR_LIMITS = 0.3, (5, 12)  # a block's mean has little noise
_SLACK = 0.25  # of the range of the colours around a block, for a pose that is a pixel off
_DARKEST = 32  # an image whose bright parts are darker would not show someone's step
_LEAST_MATCH, _CLEARLY_BETTER = 0.5, 0.01  # shares of the blocks that look the same
_LEAST_FLOW_BLOCKS = 48  # along each side, for its pyramid
_LONGEST_FLOW_S = 0.25  # flow does not show how much nearer a thing has come
_LEAST_KNOWN = 80  # per cent of a block. Among holes, a pixel's slip puts depth in free space
_AROUND = np.ones((3, 3), np.uint8)


class _Sighting(NamedTuple):
    key_from_now: Doubles
    places: Floats  # 2×rows×columns: where each block lies in the key
    factors: Floats  # for its depth there, or NaN if it lies nowhere
    gain: float  # of the exposure
    differs: Flags

    @property
    def match(self) -> float:
        judged = np.count_nonzero(np.isfinite(self.factors))
        return 1 - np.count_nonzero(self.differs) / judged if judged else 0


def _block_px(image: Array) -> int:
    height, width = image.shape[:2]
    return min(2 * max(round(math.sqrt(height * width / _BLOCKS) / 2), 1), height, width)


def _middles_of(plane: Array) -> Array:
    """Of the whole blocks."""
    size = _block_px(plane)
    rows, cols = (slice(size // 2, side // size * size, size) for side in plane.shape)
    return plane[rows, cols]


class KeyView:
    """Of a pinhole camera, with depth in float metres or in whole millimetres."""

    def __init__(self, camera: Camera, rgb: Rgb, pixels: Array, body: Bytes | None) -> None:
        self._block_px = size = _block_px(rgb)
        middles, every = _middles_of(pixels), max(size // 4, 1)
        depth = np.where(middles > 0, middles, np.nan).astype(np.float32)
        depth *= 1 if pixels.dtype == np.float32 else MILLIMETRE
        known = pixels[: len(depth) * size : every, : depth.shape[1] * size : every] > 0
        shares = cv2.resize(known * np.uint8(100), depth.shape[::-1], interpolation=cv2.INTER_AREA)
        self._known = np.asarray(shares)
        nearest = cv2.erode(np.nan_to_num(depth, nan=np.inf), _AROUND)
        self._nearness = 1 / np.where(np.isnan(depth), nearest, depth)
        self._hidden = np.zeros(depth.shape, bool)
        if body is not None:
            self._hidden = (
                _middles_of(cv2.dilate(body, np.ones((2 * size, 2 * size), np.uint8))) > 0
            )
        self._places = np.indices(depth.shape, np.float32)[::-1]
        k = np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]])
        self._k = _zoom(1 / size) @ k
        grey, self._colours = self._shrunk(rgb)
        self._corners = Corners(grey, depth, _zoom(2) @ self._k)
        limit = np.clip(_CHANGE_PER_CONTRAST * cv2.meanStdDev(grey)[1].item(), *_COLOUR_LIMITS)
        spread = cv2.morphologyEx(self._colours, cv2.MORPH_GRADIENT, _AROUND)
        self._limits = cv2.convertScaleAbs(spread, alpha=_SLACK, beta=float(limit))

    def find(self, rgb: Rgb, guess: Doubles | None, age_s: float) -> tuple[Doubles, Moves] | None:
        """key_from_now, and what that does. Odometry's `guess` holds unless the corners beat it."""
        grey, colours = self._shrunk(rgb)
        best = None if guess is None else self._sight(colours, guess)
        to_beat = best.match + _CLEARLY_BETTER if best else 0
        if to_beat < 1 and (followed := self._corners.follow(grey)) is not None:
            best = other if (other := self._sight(colours, followed)).match > to_beat else best
        if best is None or best.match < _LEAST_MATCH:
            return None
        places, differs, step = best.places, _widened(best.differs), best.key_from_now
        if differs.any() and age_s < _LONGEST_FLOW_S and min(differs.shape) >= _LEAST_FLOW_BLOCKS:
            places, differs = self._follow_movers(colours, best, differs)
        brightness, contrast = (each.item() for each in cv2.meanStdDev(grey))
        is_ragged = read_at(self._known, places) < _LEAST_KNOWN
        best.factors[differs | is_ragged | (brightness + 2 * contrast < _DARKEST)] = np.nan
        shifts = np.rint((places - self._places) * self._block_px)
        return step, Moves(np.dstack([*shifts, best.factors]), self._block_px, step[2, 3])

    def _follow_movers(self, colours: Rgb, seen: _Sighting, changed: Flags) -> tuple[Floats, Flags]:
        """What has changed may have moved. It keeps its depth if it is found, colour and all."""
        before = self._expected(seen.places, seen.gain)
        places = np.where(changed, np.add(seen.places, dense_flow(colours, before)), seen.places)
        return places, _widened(self._differs(colours, places, seen.gain) & changed)

    def _shrunk(self, rgb: Rgb) -> tuple[Bytes, Rgb]:
        """Grey at 2×2 pixels to a block, and each block's colour."""
        (rows, cols), size = self._nearness.shape, self._block_px
        half = cv2.resize(rgb[: rows * size, : cols * size], (2 * cols, 2 * rows))
        colours = cv2.resize(half, (cols, rows), interpolation=cv2.INTER_AREA)
        return np.asarray(cv2.cvtColor(half, cv2.COLOR_RGB2GRAY)), np.asarray(colours)

    def _sight(self, colours: Rgb, key_from_now: Doubles) -> _Sighting:
        places, factors = self._trace(key_from_now)
        factors[self._hidden] = np.nan
        before = read_at(self._colours, places[:, ::4, ::4])
        gain = float(np.median((colours[::4, ::4, 1] + 1.0) / (before[..., 1] + 1.0)))
        differs = self._differs(colours, places, gain) & np.isfinite(factors)
        return _Sighting(key_from_now, places, factors, gain, differs)

    def _differs(self, colours: Rgb, places: Floats, gain: float) -> Flags:
        off = cv2.absdiff(colours, self._expected(places, gain)) > read_at(self._limits, places)
        return np.asarray(off[..., 0] | off[..., 1] | off[..., 2])

    def _expected(self, places: Floats, gain: float) -> Rgb:
        return np.asarray(cv2.convertScaleAbs(read_at(self._colours, places), alpha=gain))

    def _trace(self, key_from_now: Doubles) -> tuple[Floats, Floats]:
        """Each block's place in the key, and the factor for its depth, or NaN if it has none.

        The place depends on the depth, which is read at the place, so it is found by repetition.
        """
        (rows, cols), (x, y) = self._nearness.shape, self._places
        turn = (self._k @ key_from_now[:3, :3] @ np.linalg.inv(self._k)).astype(np.float32)
        rays = np.array([a * x[:1] + (b * y[:, :1] + c) for a, b, c in turn])
        shift = (self._k @ key_from_now[:3, 3]).astype(np.float32)[:, None, None]
        with np.errstate(all="ignore"):
            places = rays[:2] / rays[2]
            for _ in range(2):
                read = read_at(self._nearness, places, cv2.INTER_NEAREST)
                last, places = places, rays[:2] / rays[2] * (1 - shift[2] * read) + shift[:2] * read
            is_found = (abs(places - last).max(axis=0) < 1) & (rays[2] > 0)
            for along, count in zip(places, (cols, rows), strict=True):
                is_found &= (along > -1) & (along < count)
            return np.where(is_found, places, self._places), np.where(is_found, 1 / rays[2], np.nan)


def _zoom(factor: float) -> Doubles:
    return np.array([[factor, 0, (factor - 1) / 2], [0, factor, (factor - 1) / 2], [0, 0, 1]])


def _widened(flags: Flags) -> Flags:
    return np.asarray(cv2.dilate(flags.view(np.uint8), _AROUND)).view(np.bool_)
