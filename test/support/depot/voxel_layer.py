"""A model of Nav2's VoxelLayer on a rolling window. It has no unknown cells."""

import math
from pathlib import Path

import numba
import numpy as np
import yaml

SHIPPED_FILE = Path(__file__).parents[3] / "config/nav2_costmap.yaml"
LIDAR_TOPIC = "/lidar/points"


class VoxelLayer:
    def __init__(self, file=SHIPPED_FILE):
        whole = yaml.safe_load(Path(file).read_text())
        costmap = whole["local_costmap"]["local_costmap"]["ros__parameters"]
        layer = costmap["voxel_layer"]
        self._sources = [layer[name] for name in layer["observation_sources"].split()]
        self._cell_m, self._radius_m = costmap["resolution"], costmap["robot_radius"]
        self._voxel_m = np.array([self._cell_m, self._cell_m, layer["z_resolution"]])
        sides = (round(costmap[side] / self._cell_m) for side in ("width", "height"))
        self._is_marked = np.zeros((*sides, layer["z_voxels"]), bool)
        self._corner = np.zeros(3, int)  # of the rolling window, in voxels from the origin

    def update(self, robot, clouds):
        """Each cloud is its topic, its sensor's place and its points, all in the world."""
        self._roll(robot)
        for job, work in (("clearing", self._clear), ("marking", self._mark)):
            for source in self._sources:
                low, high = source["min_obstacle_height"], source["max_obstacle_height"]
                for topic, sensor, points in clouds:
                    if source[job] and source["topic"] == topic:
                        work(source, sensor, points[(low <= points[:, 2]) & (points[:, 2] <= high)])
        cells = self.lethal()
        underneath = cells[np.linalg.norm(cells - robot[:2], axis=1) < self._radius_m]
        self._is_marked[
            tuple((np.floor(underneath / self._cell_m) - self._corner[:2]).astype(int).T)
        ] = False

    def lethal(self):
        """The centres of the lethal cells, N×2."""
        return (np.argwhere(self._is_marked.any(axis=2)) + self._corner[:2] + 0.5) * self._cell_m

    def _roll(self, robot):
        marked = np.argwhere(self._is_marked) + self._corner
        self._corner[:2] = (
            np.floor(robot[:2] / self._cell_m) - np.array(self._is_marked.shape[:2]) // 2
        )
        self._is_marked[:] = False
        self._set(marked - self._corner)

    def _set(self, voxels):
        is_inside = ((voxels >= 0) & (voxels < self._is_marked.shape)).all(axis=1)
        self._is_marked[tuple(voxels[is_inside].T)] = True

    def _mark(self, source, sensor, points):
        near = points[np.linalg.norm(points - sensor, axis=1) < source["obstacle_max_range"]]
        self._set(np.floor(near / self._voxel_m).astype(int) - self._corner)

    def _clear(self, source, sensor, points):
        """A ray ends two cells short or at the window's side, and runs between voxels' centres."""
        size, rays = np.array(self._is_marked.shape), points - sensor
        rays *= (1 - 2 * self._cell_m / np.linalg.norm(rays, axis=1, keepdims=True)).clip(0)
        start, rays = sensor / self._voxel_m - self._corner, rays / self._voxel_m
        room = np.where(rays > 0, size - start, start) - 1e-3
        rays /= (abs(rays) / room).max(axis=1, keepdims=True).clip(1)
        first, is_end = start.astype(int), np.zeros(size, bool)
        is_end[tuple((start + rays).astype(int).T)] = True
        reach = source["raytrace_max_range"] / self._cell_m
        _trace(self._is_marked, first, np.argwhere(is_end) - first, reach)


@numba.njit(cache=True)
def _trace(is_marked, first, spans, reach):
    """Bresenham's line along each span, for at most `reach` voxels."""
    for dx, dy, dz in spans:
        steps, length = (
            max(abs(dx), abs(dy), abs(dz), 1),
            max(math.hypot(dx, math.hypot(dy, dz)), 1),
        )
        for step in range(int(steps * min(reach / length, 1)) + 1):
            x = first[0] + np.sign(dx) * ((step * abs(dx) + steps // 2) // steps)
            y = first[1] + np.sign(dy) * ((step * abs(dy) + steps // 2) // steps)
            z = first[2] + np.sign(dz) * ((step * abs(dz) + steps // 2) // steps)
            is_marked[x, y, z] = False
