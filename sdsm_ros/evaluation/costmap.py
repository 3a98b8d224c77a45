"""How a depth map would mark a costmap, judged against a fuller scan or the truth.

A cell is marked when a point lies in it at an obstacle's height above the reference's ground.
A marked cell is a phantom when the reference has no obstacle near it. A cell of the reference is
lost when nothing near it is marked.
"""

from dataclasses import astuple, dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from sdsm_ros.returns import is_return
from sdsm_ros.sensors.camera import Camera

CELL_M = 0.2
REACH_M = 30.0  # ahead, and to each side
SLACK_M = 0.5
OBSTACLE_HEIGHTS_M = (0.3, 2.0)
KEPT_WITHIN_PX = 32

_GROUND_WITHIN_M = 25
_GROUND_BELOW_M = (1.0, 0.05)  # under a car's camera, or else under a small robot's
_GROUND_TRIALS = 200
_GROUND_SAMPLE, _FINALISTS = 30_000, 10
_GROUND_SLOPE = 0.1
_GROUND_THICKNESS_M = 0.06
_GROUND_SHARE = 0.03  # of the points that near; a plane through fewer is chance

Depth = NDArray[np.floating]
Grid = NDArray[np.bool_]  # a row per step ahead, a column per step to the right


@dataclass(frozen=True)
class Cells:
    """Counts that add up over frames. A share is None if it would be one of nothing."""

    marked: int = 0
    phantom: int = 0
    real: int = 0
    lost: int = 0
    pixels: int = 0  # near a return of the input
    kept: int = 0  # those of them that have a depth

    def __add__(self, other: "Cells") -> "Cells":
        return Cells(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def phantom_share(self) -> float | None:
        return self.phantom / self.marked if self.marked else None

    @property
    def lost_share(self) -> float | None:
        return self.lost / self.real if self.real else None

    @property
    def kept_share(self) -> float | None:
        return self.kept / self.pixels if self.pixels else None


@dataclass(frozen=True)
class View:
    """One depth map's cells beside the reference's."""

    marked: Grid
    phantom: Grid
    real: Grid
    lost: Grid


class Costmap:
    """One frame's true obstacles, by which any number of depth maps are judged."""

    def __init__(self, reference: Depth, camera: Camera, ground: NDArray[np.float64]) -> None:
        self._camera, self._ground = camera, ground
        self._real = self._obstacles(reference)
        self._near_real = _with_slack(self._real)

    @classmethod
    def of(cls, reference: Depth, camera: Camera) -> "Costmap | None":
        """None if the reference shows no level ground below an upright camera."""
        ground = _find_ground(camera.points_of(reference).astype(np.float64))
        return None if ground is None else cls(reference, camera, ground)

    def view(self, depth: Depth) -> View:
        marked = self._obstacles(depth)
        return View(
            marked, marked & ~self._near_real, self._real, self._real & ~_with_slack(marked)
        )

    def judge(self, depth: Depth, sparse: Depth, within_px: int = KEPT_WITHIN_PX) -> Cells:
        """`sparse` is the input. Pixels count towards `kept` within so many of its returns."""
        near = near_returns(sparse, within_px)
        masks = *vars(self.view(depth)).values(), near, near & is_return(depth)
        return Cells(*(int(np.count_nonzero(mask)) for mask in masks))

    def _obstacles(self, depth: Depth) -> Grid:
        within_reach = np.where(depth < REACH_M + 1, depth, 0)
        right, down, ahead = self._camera.points_of(within_reach).T.astype(np.float64)
        height = self._ground[0] * right + self._ground[1] * ahead + self._ground[2] - down
        low, high = OBSTACLE_HEIGHTS_M
        blocks = (height > low) & (height < high)
        blocks &= (ahead > 0) & (ahead < REACH_M) & (np.abs(right) < REACH_M)
        side = round(REACH_M / CELL_M)
        grid = np.zeros((side, 2 * side), bool)
        rows, columns = (np.stack([ahead[blocks], right[blocks] + REACH_M]) / CELL_M).astype(int)
        grid[rows, columns] = True
        return grid


def near_returns(sparse: Depth, gap_px: int) -> NDArray[np.bool_]:
    """The pixels that have a return within `gap_px` along both axes."""
    return cv2.distanceTransform((~is_return(sparse)).view(np.uint8), cv2.DIST_C, 3) <= gap_px


def _with_slack(grid: Grid) -> Grid:
    reach = SLACK_M / CELL_M
    steps = np.arange(-int(reach), int(reach) + 1)
    disc = np.hypot(steps[:, None], steps) <= reach
    return np.asarray(cv2.dilate(grid.view(np.uint8), disc.view(np.uint8)), bool)


def _find_ground(points: NDArray[np.float64]) -> NDArray[np.float64] | None:
    """The level plane y = a·x + b·z + c that most points lie on, by seeded RANSAC."""
    near = points[points[:, 2] < _GROUND_WITHIN_M]
    for below_m in _GROUND_BELOW_M:
        right, down, ahead = near[near[:, 1] > below_m].T
        if len(down) < 10:
            continue
        terms = np.stack([right, ahead, np.ones_like(down)], axis=1)
        triples = np.random.default_rng(0).integers(len(down), size=(_GROUND_TRIALS, 3))
        planes = (np.linalg.pinv(terms[triples], 1e-12) @ down[triples, None])[..., 0]
        planes = planes[(np.abs(planes[:, :2]) < _GROUND_SLOPE).all(axis=1)]
        if stride := len(down) // _GROUND_SAMPLE:  # dense truth: a sample picks the finalists
            rough = _support(planes, terms[:: 2 * stride].copy(), down[:: 2 * stride].copy())
            planes = planes[np.sort(np.argsort(np.negative(rough), kind="stable")[:_FINALISTS])]
        support = _support(planes, terms, down)
        if max(support, default=0) >= _GROUND_SHARE * len(near):
            return np.asarray(planes[np.argmax(support)])
    return None


def _support(
    planes: NDArray[np.float64], terms: NDArray[np.float64], down: NDArray[np.float64]
) -> list[int]:
    return [int(np.count_nonzero(np.abs(terms @ p - down) < _GROUND_THICKNESS_M)) for p in planes]
