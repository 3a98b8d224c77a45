"""The held scene: where the camera is in it, and how far each frame trusts it.

The back end's store does the work on the returns.
"""

import math
from typing import Generic, NamedTuple

import numpy as np

from sdsm_ros.arrays import Doubles, Flags
from sdsm_ros.backends.interface import Backend, Grid, Rays, Uploaded, Vetting
from sdsm_ros.backends.scene_constants import MOST_HELD, SMOOTHING
from sdsm_ros.model.parameters import Scene
from sdsm_ros.scene.alignment import best_fit
from sdsm_ros.scene.fallbacks import Untrusted
from sdsm_ros.scene.track import Instant, Track
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.camera import Camera

_CELL_RADIANS, _MOST_CELLS = 0.0075, 1 << 16
_FRAMES_PER_KEY = 5  # aligning to each last frame would add up their errors
_LEAST_OVERLAP = 0.5  # with the keyframe, as a share of the first frame's after it
_FULL_CONTRAST, _LEAST_CHANGE = 30, 0.45  # below it, down to that share of a change counts
_CROWDED, _SHORTENING = 3 * MOST_HELD // 4, 0.9  # with more, each frame holds them less long
_MOST_BLIND_TURN = 1.2  # radians. Without poses, what is out of view tilts as the camera turns
_OTHER_DENSITY = 2  # times the returns of the last lone sweep: its spacing no longer holds


class Remembered(NamedTuple):
    sweeps: int = 1  # that the frame may have returns of
    fallback: str | None = None
    # A lone sweep's, so that the held returns neither narrow the mask nor change the lattice.
    spacings: tuple[int, ...] = ()


def grid_for(camera: Camera, rays: Rays, range_noise: float) -> Grid:
    grid = Grid(camera, rays, max(round(_CELL_RADIANS * camera.focal_px), 2), range_noise)
    while math.prod(grid.shape) > _MOST_CELLS:
        grid = grid._replace(cell_px=grid.cell_px + 1)
    return grid


class HeldScene(Generic[Uploaded]):
    """Of one camera on one back end. Give it each frame in order, before and after its stages."""

    def __init__(
        self, backend: Backend[Uploaded], camera: Camera, rays: Rays, values: Scene, sweeps: int
    ) -> None:
        self.store = backend.store(grid_for(camera, rays, values.range_noise))
        self._backend, self._values, self._most_sweeps = backend, values, sweeps
        self.track = Track()
        self._sweeps = self._next_sweeps = 0  # since it was last empty
        self._key_from_last = np.eye(4)
        self._overlaps: list[int] = []  # of the frames since the keyframe
        self._lone_returns, self._spacings, self._is_lone = 0, tuple[int, ...](), True

    def recall(self, frame: Uploaded, now: Instant, body: Flags | None) -> Remembered:
        """Vet the held returns, and add those that the camera sees to the frame's."""
        sweeps, self._sweeps = self._sweeps, 0  # so a frame that fails halfway empties it
        returns, brightness, squares, held = self.store.take(frame)
        step, fallback = None, None
        try:
            if self._most_sweeps > 1:
                step = self._locate(now, returns, has_past=sweeps > 0)
        except Untrusted as cause:
            fallback = str(cause)
        fewer, more = sorted((returns, self._lone_returns))
        self._is_lone = step is None or more >= _OTHER_DENSITY * fewer
        self._lone_returns = returns if self._is_lone else self._lone_returns
        self._next_sweeps = 1 if step is None else min(sweeps + 1, self._most_sweeps)
        if step is None:
            self.store.empty()
            self._overlaps.clear()
            return Remembered(fallback=fallback)
        turn = 0 if now.pose is not None else math.hypot(*rigid.rotation_vector(step))
        lasting = (_SHORTENING if held > _CROWDED else 1) - turn / _MOST_BLIND_TURN
        self._next_sweeps = max(round(lasting * self._next_sweeps), 2)
        contrast = math.sqrt(max(squares * returns - brightness**2, 0)) / max(returns, 1)
        limit = self._values.colour_change * min(max(contrast / _FULL_CONTRAST, _LEAST_CHANGE), 1)
        is_blind = contrast < self._values.least_contrast
        may_show = not (self._is_lone or is_blind)
        rules = Vetting(rigid.inverse(step), limit, is_blind, may_show, self._next_sweeps)
        self.store.vet(frame, rules, body)
        return Remembered(self._next_sweeps, None, self._spacings) if may_show else Remembered()

    def settle(self, frame: Uploaded, was_surveyed: bool) -> None:
        """Hold the completed frame's returns, and make it the keyframe if one is due."""
        seen = self._overlaps
        self.store.renew(frame, SMOOTHING * (self._most_sweeps > 1))
        if self._most_sweeps == 1:
            return
        if was_surveyed and self._is_lone:
            self._spacings = self._backend.spacings(frame)
        if not 0 < len(seen) < _FRAMES_PER_KEY or seen[-1] <= _LEAST_OVERLAP * seen[0]:
            self.store.set_key(frame)
            self._key_from_last = np.eye(4)
            seen.clear()
        self._sweeps = self._next_sweeps

    def _locate(self, now: Instant, returns: int, has_past: bool) -> Doubles | None:
        """last_from_now."""
        guesses, is_measured = self.track.steps_to(now)
        if not has_past:
            return None
        guesses = [self._key_from_last @ guess for guess in guesses]
        pose, overlap, _ = best_fit(self.store, guesses, is_measured, returns)
        step, self._key_from_last = rigid.inverse(self._key_from_last) @ pose, pose
        self.track.confirm(step)
        self._overlaps.append(overlap)
        return step
