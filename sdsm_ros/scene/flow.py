"""What has moved since a key image: the camera, or things before it."""

from functools import cached_property

import cv2
import numpy as np

from sdsm_ros.arrays import Array, Bytes, Doubles, Floats, Rgb
from sdsm_ros.sensors import rigid

_CORNERS, _LEAST_CORNERS = 120, 12
_WINDOW, _LEVELS = (13, 13), 3
_TOLERANCE_PX, _TRIES = 1.5, 50


def read_at(plane: Array, places: Floats, how: int = cv2.INTER_LINEAR) -> Array:
    """`places` is 2×H×W: columns and rows."""
    return cv2.remap(plane, places[0], places[1], how, borderMode=cv2.BORDER_REPLICATE)


def dense_flow(now: Rgb, before: Rgb) -> Floats:
    """2×H×W: how far to the right and down each pixel was."""
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    search.setFinestScale(1)
    first, second = (cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in (now, before))
    return np.asarray(search.calc(first, second, np.empty(0)), np.float32).transpose(2, 0, 1)


class Corners:
    """`grey` has 2×2 pixels for each of `depth`, and the intrinsics `k`."""

    def __init__(self, grey: Bytes, depth: Floats, k: Doubles) -> None:
        self._grey, self._depth, self._k = grey, depth, k

    @cached_property
    def _found(self) -> tuple[Floats, Doubles]:
        """Their pixels and their points."""
        small, known = cv2.pyrDown(self._grey), np.isfinite(self._depth).view(np.uint8)
        found = cv2.goodFeaturesToTrack(small, _CORNERS, 0.005, max(small.shape) / 30, mask=known)
        pixels = np.empty((0, 2), np.float32) if found is None else found[:, 0].astype(np.float32)
        rays = np.c_[2 * pixels, np.ones(len(pixels))] @ np.linalg.inv(self._k).T
        return 2 * pixels, rays * self._depth[tuple(pixels.astype(int).T[::-1])][:, None]

    def follow(self, grey: Bytes) -> Doubles | None:
        """key_from_now, unless too few of them agree on one."""
        pixels, points = self._found
        if len(pixels) < _LEAST_CORNERS:
            return None
        now, status, _ = cv2.calcOpticalFlowPyrLK(
            self._grey, grey, pixels, pixels.copy(), winSize=_WINDOW, maxLevel=_LEVELS
        )
        seen = status.ravel() > 0
        if seen.sum() < _LEAST_CORNERS:
            return None
        points, now, lens = points[seen], now[seen], (self._k, np.zeros(4))
        is_found, *_, agreeing = cv2.solvePnPRansac(
            points, now, *lens, iterationsCount=_TRIES, reprojectionError=_TOLERANCE_PX,
            flags=cv2.SOLVEPNP_AP3P,
        )  # fmt: skip
        if not is_found or len(agreeing) < max(_LEAST_CORNERS, len(points) / 3):
            return None
        # RANSAC's own last fit fails on a plane, and one that starts from rest does not.
        chosen, rest = agreeing.ravel().astype(int), np.zeros((2, 3, 1))
        turn, shift = cv2.solvePnPRefineLM(points[chosen], now[chosen], *lens, *rest)
        return rigid.inverse(rigid.rigid(cv2.Rodrigues(turn)[0], shift.ravel()))
