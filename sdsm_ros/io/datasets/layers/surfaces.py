"""Fitting one sweep onto the surfaces of another, and measuring how well they then overlap.

Distances are taken along the surface's normal. Between points, they favour standing still:
a LiDAR draws the same rings on the road and the walls wherever the vehicle is.
"""

import cv2
import numpy as np

from sdsm_ros.arrays import Doubles, Floats, Indices, floats
from sdsm_ros.sensors import rigid

_NEAREST_M = 0.5
_FARTHEST_M = 80.0
_TARGET_VOXELS = 100  # across the scene's typical range, so that indoors is sampled more finely
_NEIGHBOURS = 10
_LEAST_INCIDENCE = 0.1  # the cosine between a normal and the line of sight
_NOISY_M = 0.06  # how far range noise alone may put two sweeps apart
_EXACT_TREE = {"algorithm": 4, "leaf_max_size": 12}


class Surfaces:
    """A sweep, thinned evenly. `voxel` is the length that all tolerances are counted in."""

    def __init__(self, points: Floats) -> None:
        ranges = np.sqrt(np.einsum("ij,ij->i", points, points))
        kept = (ranges > _NEAREST_M) & (ranges < _FARTHEST_M)
        typical = float(np.percentile(ranges[kept][::7], 90)) if kept.any() else 1.0
        self.voxel = min(max(typical / _TARGET_VOXELS, 0.05), 0.3)
        self.points = _one_per_voxel(floats(points[kept]), self.voxel)
        self.sample = _one_per_voxel(self.points, 2.5 * self.voxel)
        self.is_usable = len(self.sample) > 10 * _NEIGHBOURS
        if self.is_usable:
            self._tree = vars(cv2)["flann_Index"](self.points, _EXACT_TREE)  # not in cv2's stubs
            self._normals = np.full(self.points.shape, np.nan, np.float32)

    def fit(self, other: "Surfaces", guess: Doubles, reach: float) -> Doubles:
        """Improve `guess`, which takes `other` here and may be off by `reach` voxels."""
        widths = [reach / 2**halvings for halvings in range(12) if reach / 2**halvings >= 0.25]
        for width in widths:
            stride = 1 if width <= 0.5 else 2
            for _ in range(4):
                moved, normals, gaps = self._match(other.sample[::stride], guess, 2 + 2 * width)
                weights = 1 / (1 + (gaps / (width * self.voxel)) ** 2) ** 2
                rows = np.c_[np.cross(moved, normals), normals]
                weighted = rows.T * weights
                # The damping keeps the guess in a direction that nothing constrains.
                change = np.linalg.solve(weighted @ rows + np.eye(6), weighted @ gaps)
                guess = rigid.rigid(cv2.Rodrigues(change[:3])[0], change[3:]) @ guess
                if np.linalg.norm(change[3:]) < 0.03 * width * self.voxel:
                    break
        return guess

    def overlap(self, other: "Surfaces", here_from_other: Doubles) -> float:
        """The share of `other` that lies on these surfaces, in the direction where that is least.

        The road fits any forward motion, so each direction is judged by the surfaces that face it.
        """
        moved, normals, gaps = self._match(other.sample, here_from_other, 8)
        tolerance = max(self.voxel * 0.25, _NOISY_M) + 0.002 * np.linalg.norm(moved, axis=1)
        directions = np.linalg.eigh(normals.T @ normals)[1]
        facing = np.abs(normals @ directions) > 0.7
        agreeing = facing[np.abs(gaps) < tolerance].sum(axis=0)
        return float((agreeing / (facing.sum(axis=0) + 1)).min())

    def _match(self, points: Floats, matrix: Doubles, reach: float) -> tuple[Doubles, ...]:
        """Moved points that have a flat surface within `reach` voxels, its normal and the gap."""
        moved = rigid.move(matrix, points)
        nearest, squared = (column[:, 0] for column in self._tree.knnSearch(moved, 1, params={}))
        new = np.unique(nearest[np.isnan(self._normals[nearest, 0])])
        if new.size:
            self._normals[new] = self._normals_at(new)
        normals = self._normals[nearest]
        kept = (squared < (reach * self.voxel) ** 2) & normals.any(axis=1)
        gaps = np.einsum("ij,ij->i", self.points[nearest] - moved, normals)
        return tuple(values[kept].astype(np.float64) for values in (moved, normals, gaps))

    def _normals_at(self, indices: Indices) -> Floats:
        """Zero where the neighbours form a line, as one beam's do, or no surface at all."""
        around = self.points[self._tree.knnSearch(self.points[indices], _NEIGHBOURS, params={})[0]]
        around -= around.mean(axis=1, keepdims=True)
        spread, axes = np.linalg.eigh(around.transpose(0, 2, 1) @ around)
        flat = (spread[:, 0] < 0.15 * spread[:, 1]) & (spread[:, 1] > 0.03 * spread[:, 2])
        # Range noise widens one beam's line into a ribbon that is seen edge on. It travels with
        # the LiDAR, and would hold the fit at a standstill.
        sights = self.points[indices] / np.linalg.norm(self.points[indices], axis=1)[:, None]
        flat &= np.abs(np.einsum("ij,ij->i", axes[:, :, 0], sights)) > _LEAST_INCIDENCE
        return floats(axes[:, :, 0] * flat[:, None])


def _one_per_voxel(points: Floats, voxel: float) -> Floats:
    """The first point of each voxel, in their order."""
    keys = (points / np.float64(voxel) + 2046).astype(np.int64) @ [4093**2, 4093, 1]
    return points[np.sort(np.unique(keys, return_index=True)[1])]
