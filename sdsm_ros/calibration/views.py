"""A frame, reduced once to what the search needs: its depth edges and its image's edges."""

from dataclasses import dataclass, field, replace
from functools import cache

import cv2
import numpy as np

from sdsm_ros.arrays import Doubles, Floats, Indices, Rgb
from sdsm_ros.backends.cpu import edges as kernels
from sdsm_ros.calibration.canvas import ImageEdges, canvas_of
from sdsm_ros.calibration.edges import DepthEdges, find_edges, scan_roll
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.projection import Sweep


@dataclass(frozen=True)
class Correction:
    """A change of the mount. It is applied after the mount, in the optical frame."""

    turn: Doubles = field(default_factory=lambda: np.zeros(3))  # a rotation vector, in radians
    shift: Doubles = field(default_factory=lambda: np.zeros(3))  # metres
    delay: float = 0.0  # seconds to add to the LiDAR's stamps

    @property
    def matrix(self) -> Doubles:
        return rigid.rigid(cv2.Rodrigues(self.turn)[0], self.shift)

    def turned(self, turn: Doubles) -> "Correction":
        further = cv2.Rodrigues(np.asarray(turn, float))[0] @ self.matrix[:3, :3]
        return replace(self, turn=rigid.rotation_vector(further))

    def apply(self, points: Floats, velocity: Doubles | None) -> Floats:
        """`velocity` is the camera's in its own frame: linear, then angular."""
        matrix = self.matrix
        if velocity is not None and self.delay:
            step = self.delay * velocity
            matrix = rigid.rigid(cv2.Rodrigues(step[3:])[0], step[:3]) @ matrix
        return rigid.move(matrix, points)


@dataclass(frozen=True)
class EdgeView:
    edges: DepthEdges  # in the optical frame, at the image's stamp
    fine: ImageEdges
    coarse: ImageEdges
    contrast: float  # the share of the image that is not flat
    canvas_from_optical: Doubles
    velocity: Doubles | None

    def placed(self, correction: Correction) -> Floats:
        """The corrected edges in the canvas's frame."""
        points = correction.apply(self.edges.points, self.velocity)
        return rigid.move(self.canvas_from_optical, points)

    def add_scores(
        self,
        strength: ImageEdges,
        correction: Correction,
        groups: Indices,
        roll_step: float,
        scores: Floats,
    ) -> None:
        """Add to scores[group, roll, pitch, yaw], whose pitch and yaw step by one cell."""
        layout = 1 / strength.cell, *strength.ahead, float(roll_step / strength.cell)
        edges = self.placed(correction), self.edges.axes, self.edges.weights, groups
        kernels.add_scores(strength.values.astype(np.float32), layout, *edges, scores)

    def thinned(self, most: int) -> "EdgeView":
        """With at most so many samples of its edges, for a quicker search."""
        edges = self.edges
        kept = np.sort(np.random.default_rng(0).permutation(len(edges.axes))[:most])
        fewer = DepthEdges(edges.points[kept], edges.axes[kept], edges.weights[kept], edges.count)
        return replace(self, edges=fewer)


@dataclass(frozen=True)
class Sample:
    """A frame as the check reads it: the image, and the returns in the optical frame."""

    rgb: Rgb
    camera: Camera
    points: Floats
    origin: Doubles | None = None  # where the LiDAR stood, if that is known
    velocity: Doubles | None = None  # as `Correction.apply` takes it

    @staticmethod
    def of(rgb: Rgb, camera: Camera, lidar: Floats | Sweep) -> "Sample":
        """`lidar` is a sparse depth image or a cloud."""
        if not isinstance(lidar, Sweep):
            return Sample(rgb, camera, camera.points_of(lidar))
        points, matrix = lidar.at_image_time()
        return Sample(rgb, camera, rigid.move(matrix, points), matrix[:3, 3])


class Viewer:
    """Makes views whose scores add up, as all get the canvas that fits the first one's scan."""

    def __init__(self) -> None:
        self._roll: float | None = None

    def view(self, sample: Sample) -> EdgeView:
        camera, points, origin = sample.camera, sample.points, sample.origin
        if self._roll is None and (seen := camera.project(points)[3]).any():
            self._roll = scan_roll(points[seen] - (0 if origin is None else origin))
        canvas = canvas_of(camera, self._roll or 0.0)
        axes = canvas.from_optical
        from_lidar = rigid.rigid(axes, -axes @ (canvas.centre if origin is None else origin))
        edges = find_edges(rigid.move(from_lidar, points), canvas.bounds)
        edges = replace(edges, points=rigid.move(rigid.inverse(from_lidar), edges.points))
        from_optical = rigid.rigid(axes, -axes @ canvas.centre)
        return EdgeView(edges, *canvas.edges_of(sample.rgb), from_optical, sample.velocity)


@cache
def warm_up() -> None:
    """Compile or load the kernels now."""
    camera = Camera.pinhole(100, 100, 4, 4, 9, 9)
    sparse = np.tril(np.ones((9, 9), np.float32)) + 1
    view = Viewer().view(Sample.of(np.zeros((9, 9, 3), np.uint8), camera, sparse))
    scores = np.zeros((2, 1, 1, 16), np.float32)
    view.add_scores(view.fine, Correction(), view.edges.axes, 1.0, scores)
