"""Labels for a recording that has no ground truth, from the sweeps after a frame.

They fall between the frame's own scan lines, which is where a model has to be right. Earlier
sweeps are no test, as the held scene has them.
"""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from sdsm_ros.arrays import Doubles, Floats
from sdsm_ros.backends.cpu.backend import CpuBackend
from sdsm_ros.backends.cpu.listing import TRUST
from sdsm_ros.backends.stage_options import StageOptions
from sdsm_ros.io.datasets.dataset import NEIGHBOURING_SWEEPS, Dataset, Layer
from sdsm_ros.io.datasets.frame import Reading
from sdsm_ros.io.datasets.layers.odometry import Odometry
from sdsm_ros.model import Model, Sensor, for_focal_length
from sdsm_ros.returns import is_return, return_density
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.camera import Camera

NEIGHBOURS = 3
NO_LABELS_ADVICE = (
    "record at least a few seconds while the vehicle moves past static things, with the camera, "
    "its CameraInfo, the LiDAR, /tf_static, and odometry or /tf if there is any"
)
_STANDING_M = 0.05  # nearer than this, a sweep repeats the frame's own scan lines
_MIN_LABELS = 100
_SLACK = 0.03
# A stricter prefilter also strips the background beside edges, and training then fattens objects.
_SEE_THROUGH = Model(sensor=Sensor(focal_px=720))


class Labelled(Layer):
    """A frame has no truth if the vehicle stands still, or if no neighbour's pose checks out."""

    def __init__(self, base: Dataset, odometry: Odometry) -> None:
        super().__init__(base)
        self.truth_kind = NEIGHBOURING_SWEEPS
        self._odometry = odometry

    def sweep(self, index: int) -> Reading:
        return self._odometry.sweep(index)  # loaded once, for its own frame and its neighbours

    def neighbours(self, index: int) -> dict[int, Doubles]:
        """The sweeps that make a frame's labels, each with frame_from_sweep."""
        found, pose = {}, np.eye(4)
        for other in self.run_around(index, 0, NEIGHBOURS)[1:]:
            if (step := self._odometry.step(other)) is None:
                break
            pose = pose @ step
            if np.linalg.norm(pose[:3, 3]) > _STANDING_M:
                found[other] = pose
        return found

    def truth(self, index: int) -> Floats | None:
        neighbours, sweep = self.neighbours(index), self._odometry.sweep(index)
        if not neighbours or sweep.camera is None:
            return None
        moved = [self._odometry.sweep(other).points for other in neighbours]
        labels = build_labels(sweep.sparse, sweep.camera, moved, list(neighbours.values()))
        return labels if np.count_nonzero(labels) >= _MIN_LABELS else None


def build_labels(
    sparse: Floats, camera: Camera, sweeps: list[Floats], frame_from_sweeps: list[Doubles]
) -> Floats:
    current = np.where(visible_returns(sparse, camera.focal_px), sparse, np.float32(0))
    nearest, farthest = _depth_bounds(current)
    agreed = []
    for points, pose in zip(sweeps, frame_from_sweeps, strict=True):
        cols, rows, depth, valid = camera.project(points, pose)
        pixel = np.rint(rows[valid]).astype(np.intp), np.rint(cols[valid]).astype(np.intp)
        # What has moved lies in front of or behind all that the frame's own sweep sees there.
        agrees = (depth[valid] > nearest[pixel] * (1 - _SLACK)) & (
            depth[valid] < farthest[pixel] * (1 + _SLACK)
        )
        agreed.append(rigid.move(pose, points[valid][agrees]))
    labels = camera.render(np.concatenate(agreed))
    visible = visible_returns(np.where(current > 0, current, labels), camera.focal_px)
    return np.where(visible & (sparse == 0), labels, np.float32(0))


def _depth_bounds(sparse: Floats) -> tuple[Floats, Floats]:
    """The least and greatest return around each pixel, as far as the next scan line."""
    density = max(return_density(sparse), 1e-3)
    reach_x, reach_y = math.ceil(1 / math.sqrt(density)), math.ceil(0.3 / density) + 1
    window = np.ones((2 * reach_y + 1, 2 * reach_x + 1), np.uint8)
    nearest = cv2.erode(np.where(sparse > 0, sparse, np.float32(1e9)), window)
    return np.asarray(nearest, np.float32), np.asarray(cv2.dilate(sparse, window), np.float32)


def visible_returns(sparse: Floats, focal_px: float | None) -> NDArray[np.bool_]:
    """The returns that the pipeline's prefilter, at fixed values, does not find hidden."""
    backend = CpuBackend(1)
    frame = backend.upload(np.zeros((*sparse.shape, 3), np.uint8), sparse)
    model = for_focal_length(_SEE_THROUGH, focal_px)
    backend.run_stages(frame, model, StageOptions(), model.kind.on_returns)
    visible = is_return(sparse)
    visible[visible] = frame.returns.fields[TRUST, : frame.returns.count] > 0.5
    return visible
