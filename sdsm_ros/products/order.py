"""What is asked for of one frame, and what comes of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdsm_ros.arrays import Flags, Floats
from sdsm_ros.products.options import OutputOptions
from sdsm_ros.returns import EarlierReturns
from sdsm_ros.scene.memory import SceneMemory
from sdsm_ros.scene.track import Instant
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.projection import Sweep


@dataclass(frozen=True)
class Order:
    """Everything is checked, and at the outputs' size."""

    rgb: NDArray[np.uint8]
    lidar: Floats | list[Sweep]
    camera: Camera | None  # there is one if `lidar` is sweeps or points are wanted
    focal_px: float | None
    earlier: EarlierReturns | None
    body: NDArray[np.bool_] | None  # takes out returns before the completion, and pixels after it
    max_gap_px: int
    options: OutputOptions
    confidence: Floats | None  # for it, if it is wanted
    wants_points: bool
    wants_marks: bool
    wants_sparse: bool
    out: NDArray[Any]  # for the depth, in its encoding
    scene: tuple[SceneMemory, Instant] | None  # for a frame that is to have earlier sweeps
    sky: Callable[[Flags, int], Floats] | None  # from the occupied pixels and a gap, to far points


@dataclass(frozen=True)
class Products:
    """A frame's outputs, at the output scale. What was not asked for is None."""

    depth: NDArray[Any]  # float32 metres with NaN, or uint16 millimetres with 0, for no value
    confidence: Floats | None  # 0 to 1
    camera: Camera | None
    rgb: NDArray[np.uint8]
    sparse: Floats | None  # the returns that were completed, remembered ones too
    has_returns: bool
    warning: str | None  # about the projection of a cloud
    # N×4: x, y and z in the optical frame, and the colour packed as PCL and RViz expect.
    points: Floats | None = None
    sweeps: int = 1  # that the scene's memory made it of
    fallback: str | None = None  # why that is one, as a name in `scene.fallbacks`
    marks: Floats | None = None  # as `points`: the returns, and the dense points that they support

    @property
    def metres(self) -> Floats:
        """The depth as float32 metres with NaN, whatever its encoding."""
        if self.depth.dtype == np.float32:
            return self.depth
        return np.where(self.depth, self.depth * np.float32(0.001), np.float32(np.nan))
