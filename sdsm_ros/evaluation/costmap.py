"""How a depth map would mark a costmap, judged against a fuller scan or the truth.

A cell is marked when a point lies in it at an obstacle's height above the reference's ground.
A marked cell is a phantom when the reference has no obstacle near it. A cell of the reference is
lost when nothing near it is marked.
"""

from dataclasses import astuple, dataclass

import cv2
import numpy as np

from sdsm_ros.arrays import Array, Doubles, Flags
from sdsm_ros.errors import SdsmError
from sdsm_ros.evaluation.ground import find_ground
from sdsm_ros.model.spec import Section, parameter
from sdsm_ros.returns import is_return
from sdsm_ros.sensors.camera import Camera

KEPT_WITHIN_PX = 32
_REACH_CELLS = 150  # ahead, and to each side
_SLACK_CELLS = 2.5


@dataclass(frozen=True)
class Layout(Section):
    cell_size: float = parameter(0.2, "The edge of a cell", 0.01, 10, "m")
    min_height: float = parameter(0.3, "The lowest point that marks", -100, 100, "m")
    max_height: float = parameter(2.0, "The highest", -100, 100, "m")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_height >= self.max_height:
            raise SdsmError(f"max_height must exceed min_height, which is {self.min_height:g} m")

    @property
    def slack_m(self) -> float:
        return _SLACK_CELLS * self.cell_size


CAR = Layout()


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
    """One depth map's cells beside the reference's. Rows run ahead, and columns to the right."""

    marked: Flags
    phantom: Flags
    real: Flags
    lost: Flags


class Costmap:
    """One frame's true obstacles, by which any number of depth maps are judged."""

    def __init__(self, reference: Array, camera: Camera, ground: Doubles, layout: Layout) -> None:
        self._camera, self._ground, self._layout = camera, ground, layout
        self._real = self._obstacles(reference)
        self._near_real = _with_slack(self._real)

    @classmethod
    def of(
        cls,
        reference: Array,
        camera: Camera,
        layout: Layout = CAR,
        up: Doubles | None = None,
        height: float | None = None,
    ) -> "Costmap | None":
        """None if the ground is neither stated nor in view. See `find_ground`."""
        ground = find_ground(camera.points_of(reference).astype(np.float64), up, height)
        return None if ground is None else cls(reference, camera, ground, layout)

    def view(self, depth: Array) -> View:
        marked = self._obstacles(depth)
        lost = self._real & ~_with_slack(marked)
        return View(marked, marked & ~self._near_real, self._real, lost)

    def judge(self, depth: Array, sparse: Array, within_px: int = KEPT_WITHIN_PX) -> Cells:
        """`sparse` is the input. Pixels count towards `kept` within so many of its returns."""
        near = near_returns(sparse, within_px)
        masks = *vars(self.view(depth)).values(), near, near & is_return(depth)
        return Cells(*(int(np.count_nonzero(mask)) for mask in masks))

    def _obstacles(self, depth: Array) -> Flags:
        layout, points = self._layout, self._camera.points_of(depth).astype(np.float64)
        right, ahead, height = self._ground[:, :3] @ points.T + self._ground[:, 3:]
        rows, columns = ahead / layout.cell_size, right / layout.cell_size + _REACH_CELLS
        blocks = (height > layout.min_height) & (height < layout.max_height)
        blocks &= (rows > 0) & (rows < _REACH_CELLS) & (abs(columns - _REACH_CELLS) < _REACH_CELLS)
        grid = np.zeros((_REACH_CELLS, 2 * _REACH_CELLS), bool)
        grid[rows[blocks].astype(int), columns[blocks].astype(int)] = True
        return grid


def near_returns(sparse: Array, gap_px: int) -> Flags:
    """The pixels that have a return within `gap_px` along both axes."""
    return cv2.distanceTransform((~is_return(sparse)).view(np.uint8), cv2.DIST_C, 3) <= gap_px


def _with_slack(grid: Flags) -> Flags:
    steps = np.arange(-int(_SLACK_CELLS), int(_SLACK_CELLS) + 1)
    disc = np.hypot(steps[:, None], steps) <= _SLACK_CELLS
    return np.asarray(cv2.dilate(grid.view(np.uint8), disc.view(np.uint8)), bool)
