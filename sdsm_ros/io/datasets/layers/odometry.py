"""The motion between consecutive sweeps: recorded or registered, then refined and checked.

A step depends on its two sweeps alone. So frames can be picked from a long recording without
registering all of it, and the first frames of a drive that starts at speed fare like the rest.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sdsm_ros.arrays import Doubles
from sdsm_ros.errors import SdsmError
from sdsm_ros.io.datasets.dataset import Dataset, Layer
from sdsm_ros.io.datasets.frame import Reading
from sdsm_ros.io.datasets.layers.surfaces import Surfaces
from sdsm_ros.io.datasets.recent import LEAD_UP, Recent
from sdsm_ros.sensors import rigid

# On KITTI, a right pose overlaps by 0.6 to 0.9, and one that is 0.5 m or 1° off by under 0.2.
MIN_OVERLAP = 0.45
_CLEAR_OVERLAP = 0.6
# First guesses, in voxels to the right and forward. Registration converges from about five away.
_STARTS = [(0, 0), (0, 7), (0, 14), (0, -7), (7, 0), (-7, 0), (14, 0), (-14, 0), (0, -14)]


class Odometry:
    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._sweeps: Recent[Reading] = Recent(LEAD_UP)
        self._surfaces: Recent[Surfaces] = Recent(3)
        self._steps: Recent[Doubles | None] = Recent(16)

    def sweep(self, index: int) -> Reading:
        return self._sweeps.get(index, self._dataset.sweep)

    def step(self, index: int) -> Doubles | None:
        """previous_from_this camera, or None if no pose makes the two sweeps overlap."""
        return self._steps.get(index, self._step)

    def _step(self, index: int) -> Doubles | None:
        try:
            pair = [self.sweep(index - 1), self.sweep(index)]
        except SdsmError:
            if not self._dataset.skips_bad_frames:
                raise
            return None
        if any(sweep.camera is None for sweep in pair):
            return None
        before, now = (
            self._surfaces.get(at, lambda at: Surfaces(self.sweep(at).points))
            for at in (index - 1, index)
        )
        if not (before.is_usable and now.is_usable):
            return None
        if not self._dataset.has_poses:
            fits = (before.fit(now, guess, reach=4) for guess in _registrations(before, now))
        elif pair[0].pose is not None and pair[1].pose is not None:
            # Odometry misses the body's pitch, and a tenth of a degree is over a pixel.
            recorded = rigid.inverse(pair[0].pose) @ pair[1].pose
            fits = (before.fit(now, guess, reach=0.5) for guess in [recorded])
        else:
            return None
        best, best_overlap = None, MIN_OVERLAP
        for fit in fits:
            overlap = before.overlap(now, fit)
            if overlap > best_overlap:
                best, best_overlap = fit, overlap
            if overlap > _CLEAR_OVERLAP:
                break
        return best


class Registered(Layer):
    """Frames with poses from registration, in the camera frame of each run's first sweep."""

    def __init__(self, base: Dataset, odometry: Odometry) -> None:
        super().__init__(base)
        if not base.is_recording:
            raise SdsmError(
                f"{base.description} cannot be registered: that needs consecutive sweeps with "
                "stamps and a camera calibration, as a bag or a KITTI drive has"
            )
        self.has_poses, self._odometry = True, odometry
        self._poses: dict[int, Doubles] = {}
        self._failed: set[int] = set()

    def sweep(self, index: int) -> Reading:
        first = index
        while first not in self._poses and self.follows(first):
            first -= 1
        self._poses.setdefault(first, np.eye(4))
        for at in range(first + 1, index + 1):
            step = self._odometry.step(at)
            if step is None:
                self._failed.add(at)
            self._poses[at] = self._poses[at - 1] @ (np.eye(4) if step is None else step)
        pose = None if index in self._failed else self._poses[index]
        return replace(self._odometry.sweep(index), pose=pose)


def _registrations(before: Surfaces, now: Surfaces) -> Iterator[Doubles]:
    """KISS-ICP's alignment from each start. Its own pipeline would assume a start from rest."""
    try:
        from kiss_icp.mapping import VoxelHashMap
        from kiss_icp.registration import Registration
        from kiss_icp.voxelization import voxel_down_sample
    except ImportError as error:
        text = "there are no recorded poses, and registering sweeps needs KISS-ICP"
        raise SdsmError(f"{text}: pip install kiss-icp") from error
    voxel = before.voxel
    target = VoxelHashMap(voxel_size=7 * voxel, max_distance=1e3, max_points_per_voxel=20)
    target.add_points(before.sample.astype(np.float64))
    source = voxel_down_sample(now.sample.astype(np.float64), 5 * voxel)
    # One thread, because several would add up in no fixed order.
    registration = Registration(15, convergence_criterion=3e-3, max_num_threads=1)
    for right, forward in _STARTS:
        guess = rigid.rigid(np.eye(3), [right * voxel, 0, forward * voxel])
        found = registration.align_points_to_map(source, target, guess, 14 * voxel, 3 * voxel)
        if np.isfinite(found).all():
            yield np.array(found)
