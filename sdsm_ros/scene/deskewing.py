"""Whether, and by what motion, the points of a sweep are moved to the image's time.

Read rightly, two sweeps fall on the same surfaces. That tells a turn that no odometry measures, and
clouds that their driver has deskewed, which keep their points' times all the same.
"""

from collections import deque
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sdsm_ros.arrays import Doubles, Floats
from sdsm_ros.scene.alignment import motion_of, twist_of
from sdsm_ros.scene.track import Instant, Track
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.clouds import Cloud
from sdsm_ros.sensors.projection import Motion, Sweep, joined

_LEVER_M, _TELLING_SPEED = 5, 0.8  # m/s, of a point that far away
_RAISE = 1.03  # of that speed after each trial, so that motion that tells nothing stops costing
_TRIAL_POINTS, _GUESS_POINTS, _KEPT_SWEEPS, _MOST_LIDARS = 4000, 1500, 16, 64
_VOXELS_PER_RANGE, _FEW = 30, 30
_OBLIQUE = motion_of(np.array([0, 0, 0, 0.5, 0.7, 0.3]))[:3, :3]  # no wall lies on voxels' borders
_SLIPS = np.linspace(-0.125, 0.125, 11)  # a turn that is 2 % off mimics a spinning LiDAR's skew
_TURN, _SHIFT = np.repeat([[0, 1], [1, 0]], 3, axis=1)
_CHANCE, _MOST_PER_TRIAL, _PROOF = 0.03, 0.1, 0.25  # logarithms of a ratio of overlaps
_TURNS = np.outer([0, *range(-7, 0), *range(1, 8)], [0, 0, 0, 0, 0.3, 0])  # rad/s
_CLEARLY_MORE, _LONGEST_GAP_S = 1.1, 0.25


class Deskewer:
    """Of one rig's stream. A LiDAR is known by its place."""

    def __init__(self) -> None:
        self._trials: dict[object, _Trial] = {}
        self._last = _Frame(0, [], None)
        self.has_changed = False  # its reading, so that the earlier sweeps were misplaced

    def corrected(self, sweeps: list[Sweep], now: Instant, track: Track | None) -> list[Sweep]:
        self.has_changed = False
        if track and any(each.age_s is not None for each in sweeps):
            some = [] if track.velocity is not None else _sample(sweeps, _GUESS_POINTS)
            if some:
                track.velocity = self._last.likely_velocity(now.stamp_ns, some)
                self.has_changed = track.velocity is not None
            self._last = _Frame(now.stamp_ns, some, track.velocity)
            sweeps = sweeps if track.velocity is None else _moving(sweeps, track.velocity)
        if len(self._trials) > _MOST_LIDARS:
            self._trials.clear()
        trials = [self._trials.setdefault(each.origin, _Trial()) for each in sweeps]
        for trial in {each for each in trials if abs(each.evidence) < _PROOF}:
            trial.weigh(
                [s for s, its in zip(sweeps, trials, strict=True) if its is trial], now.pose
            )
            self.has_changed |= trial.evidence >= _PROOF
        pairs = zip(sweeps, trials, strict=True)
        return [_whole(each) if trial.evidence >= _PROOF else each for each, trial in pairs]


class _Frame(NamedTuple):
    stamp_ns: int
    sample: list[Sweep]  # only while the scene is lost
    velocity: Doubles | None

    def likely_velocity(self, stamp_ns: int, later: list[Sweep]) -> Doubles | None:
        """For a scene that is lost, as it cannot align sweeps that a quick turn has smeared."""
        if not 0 < (seconds := (stamp_ns - self.stamp_ns) / 1e9) < _LONGEST_GAP_S:
            return None
        if not self.sample:
            return self.velocity
        tried: list[Doubles] = [*_TURNS, *[each for each in [self.velocity] if each is not None]]
        pairs = ((_seen(_moving(self.sample, v)), _seen(_moving(later, v)), v) for v in tried)
        overlaps = [_overlap(before, after, [v * seconds], later)[0] for before, after, v in pairs]
        return tried[np.argmax(overlaps)] if max(overlaps) > _CLEARLY_MORE * overlaps[0] else None


class _Trial:
    """Evidence that one LiDAR's clouds are deskewed already."""

    def __init__(self) -> None:
        self.evidence, self._least_speed = 0.0, _TELLING_SPEED
        self._past = deque[tuple[Doubles, list[Floats]]](maxlen=_KEPT_SWEEPS)

    def weigh(self, slices: list[Sweep], pose: Doubles | None) -> None:
        motion, norm = slices[0].motion, np.linalg.norm
        speed = norm(motion.linear) + _LEVER_M * norm(motion.angular) if motion else 0
        if pose is None or speed < self._least_speed or slices[0].cloud.sample.times is None:
            self._past.clear()
            return
        self._least_speed *= _RAISE
        some = _sample(slices, _TRIAL_POINTS)
        readings = [_seen(some), _seen([*map(_whole, some)])]
        if self._past:
            then, earlier = self._past[0]
            step = twist_of(rigid.inverse(then) @ pose)
            raw, done = (_best_overlap(*p, step, some) for p in zip(earlier, readings, strict=True))
            odds = np.log(done / raw) if raw and done else 0
            self.evidence += np.sign(odds) * np.clip(abs(odds) - _CHANCE, 0, _MOST_PER_TRIAL)
        self._past.append((pose, readings))


def _moving(sweeps: list[Sweep], velocity: Doubles) -> list[Sweep]:
    def motion(age_s: float) -> Motion:
        return Motion(rigid.inverse(motion_of(velocity * age_s)), velocity[:3], velocity[3:])

    return [s if s.age_s is None else replace(s, motion=motion(s.age_s)) for s in sweeps]


def _whole(sweep: Sweep) -> Sweep:
    """Moved as one, from its stamp to the image's."""
    motion = sweep.motion and replace(sweep.motion, linear=np.zeros(3), angular=np.zeros(3))
    return replace(sweep, motion=motion)


def _sample(sweeps: list[Sweep], count: int) -> list[Sweep]:
    def some(cloud: Cloud) -> Cloud:
        size = len(cloud.points)
        at = np.random.default_rng(0).choice(size, min(count // len(sweeps), size), replace=False)
        return Cloud(cloud.points[at], None if cloud.times is None else cloud.times[at])

    return [replace(each, cloud=some(each.decoded)) for each in sweeps]


def _seen(sweeps: list[Sweep]) -> Floats:
    points, camera_from_points = joined(sweeps).at_image_time()
    return rigid.move(camera_from_points, points)


def _best_overlap(earlier: Floats, points: Floats, step: Doubles, scanned: list[Sweep]) -> float:
    """With the odometry's errors taken out, or 0 if they are too large for that."""
    for part in (_TURN, _SHIFT, _TURN):
        steps = [step * (1 + slip * part) for slip in _SLIPS]
        overlaps = _overlap(earlier, points, steps, scanned)
        if overlaps.max() > overlaps[1:-1].max():
            return 0
        step = steps[overlaps.argmax()]
    return float(overlaps.max())


def _overlap(
    earlier: Floats, points: Floats, steps: list[Doubles], scanned: list[Sweep]
) -> Doubles:
    """How many points each of the steps puts in voxels of the earlier ones."""
    ranges = np.linalg.norm(scanned[0].decoded.points, axis=1)
    if not (len(earlier) and ranges.any()):
        return np.ones(len(steps))
    grid = _OBLIQUE * _VOXELS_PER_RANGE / ranges.mean()
    clouds = earlier, *(rigid.move(motion_of(step), points) for step in steps)
    filled, *others = (np.sort(np.floor(c @ grid) @ [2.0**32, 2.0**16, 1]) for c in clouds)
    return np.array(
        [_FEW + (filled[filled[:-1].searchsorted(c)] == c).sum() for c in others], float
    )
