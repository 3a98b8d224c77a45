"""Which sweeps a frame gets, and from which poses. The back end does the work on the returns."""

import math
from collections import deque
from typing import Generic, NamedTuple

import numpy as np

from sdsm_ros.arrays import Doubles
from sdsm_ros.backends.interface import Backend, Grid, Rays, Uploaded
from sdsm_ros.scene.alignment import align
from sdsm_ros.scene.fallbacks import DARK, MISMATCH, POSE_JUMP, Untrusted
from sdsm_ros.scene.track import Instant, Track
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.camera import Camera

_CELL_RADIANS, _MOST_CELLS = 0.0075, 1 << 16
_FRAMES_PER_KEY = 5  # aligning to each last frame would add up their errors
_LEAST_OVERLAP = 0.5  # with the keyframe, as a share of the first frame's after it
_LEAST_CONTRAST = 8  # the standard deviation of the brightness at the returns
_OTHER_DENSITY = 2  # times the returns of the last lone sweep: its spacing no longer holds


class Remembered(NamedTuple):
    sweeps: int = 1  # that make the frame
    fallback: str | None = None
    # Those of a lone sweep, so that memory neither narrows the mask nor changes the lattice.
    spacings: tuple[int, ...] = ()


def grid_for(camera: Camera, rays: Rays, sweeps: int) -> Grid:
    grid = Grid(camera, rays, max(round(_CELL_RADIANS * camera.focal_px), 2), sweeps)
    while math.prod(grid.shape) > _MOST_CELLS:
        grid = grid._replace(cell_px=grid.cell_px + 1)
    return grid


class SceneMemory(Generic[Uploaded]):
    """Of one camera on one back end. Give it each frame in order, before and after its stages."""

    def __init__(self, backend: Backend[Uploaded], grid: Grid) -> None:
        self._backend, self._slots, self._store = backend, grid.slots, backend.store(grid)
        self._track, self._slot = Track(), 0
        # Newest first: each sweep's slot, and key_from_sweep.
        self._past: deque[tuple[int, Doubles]] = deque(maxlen=grid.slots - 1)
        self._overlaps: list[int] = []  # of the frames since the keyframe
        self._lone_returns, self._spacings, self._is_settled = 0, tuple[int, ...](), True

    def recall(self, frame: Uploaded, now: Instant) -> Remembered:
        """Add what can be trusted of the earlier sweeps to the frame's returns."""
        if not self._is_settled:  # the last frame failed halfway
            self._past.clear()
        self._slot, self._is_settled = (self._slot + 1) % self._slots, False
        pose, found = np.eye(4), Remembered()
        try:
            pose = self._locate(now, *self._store.take(frame, self._slot))
        except Untrusted as cause:
            self._past.clear()
            is_jump = str(cause) == MISMATCH and self._track.was_sudden
            found = Remembered(fallback=POSE_JUMP if is_jump else str(cause))
        if self._past:
            slots, poses = zip(*self._past, strict=True)
            self._store.merge(frame, slots, list(rigid.inverse(pose) @ np.array(poses)))
            found = Remembered(1 + len(slots), spacings=self._spacings)
        else:
            self._overlaps.clear()
        self._past.appendleft((self._slot, pose))
        return found

    def settle(self, frame: Uploaded, was_surveyed: bool) -> None:
        """Make the completed frame the keyframe, if one is due."""
        seen = self._overlaps
        if was_surveyed and not seen:
            self._spacings = self._backend.spacings(frame)
        if not 0 < len(seen) < _FRAMES_PER_KEY or seen[-1] <= _LEAST_OVERLAP * seen[0]:
            self._store.set_key(frame)
            new_from_old = rigid.inverse(self._past[0][1])
            moved = [(slot, new_from_old @ pose) for slot, pose in self._past]
            self._past = deque([(self._slot, np.eye(4)), *moved[1:]], self._past.maxlen)
            seen.clear()
        self._is_settled = True

    def _locate(self, now: Instant, returns: int, brightness: int, squares: int) -> Doubles:
        if not self._past:
            self._lone_returns = returns
        step, is_measured = self._track.step_to(now)
        if max(returns, self._lone_returns) >= _OTHER_DENSITY * min(returns, self._lone_returns):
            self._past.clear()  # as with no return, when nothing would vet the earlier ones
            self._lone_returns = returns
        if returns and squares / returns - (brightness / returns) ** 2 < _LEAST_CONTRAST**2:
            raise Untrusted(DARK)
        if not self._past:
            return np.eye(4)
        before = self._past[0][1]
        pose, overlap = align(self._store, before @ step, is_measured, returns)
        self._track.confirm(rigid.inverse(before) @ pose)
        self._overlaps.append(overlap)
        return pose
