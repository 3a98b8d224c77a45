"""The camera's motion from one frame to the next, as far as it is known before any alignment."""

import operator
from typing import NamedTuple

import numpy as np

from sdsm_ros.arrays import Doubles
from sdsm_ros.errors import SdsmError
from sdsm_ros.scene.alignment import motion_of, twist_of
from sdsm_ros.scene.fallbacks import TIME_JUMP, Untrusted
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.stamps import LONGEST_PAUSE_NS, SECOND_NS

_SLACK = np.repeat([0.1, 0.02], 3)  # metres and radians
_MOST_ACCELERATION = np.repeat([8.0, 5.0], 3)


class Instant(NamedTuple):
    stamp_ns: int
    pose: Doubles | None  # world_from_camera

    @classmethod
    def checked(cls, stamp_ns: int, pose: Doubles | None) -> "Instant":
        """With a copy of the pose, whose array the caller may use again."""
        try:
            matrix = None if pose is None else np.array(pose, np.float64).reshape(4, 4)
            instant = cls(operator.index(stamp_ns), matrix)
        except (TypeError, ValueError) as error:
            raise SdsmError(f"stamp_ns must be a whole number, and pose 4×4: {error}") from error
        if matrix is not None and not rigid.is_rigid(matrix):
            raise SdsmError(f"pose must be a rotation and a shift, not {matrix.tolist()}")
        return instant


class Track:
    def __init__(self) -> None:
        self._last: Instant | None = None
        self.velocity: Doubles | None = None
        self._seconds = 0.0

    def steps_to(self, now: Instant) -> tuple[list[Doubles], bool]:
        """Guesses at before_from_now, the likeliest first, and whether there are poses.

        Without them the last motion goes on, and so it does across a jump of theirs.
        """
        before, velocity = self._last, self.velocity
        self._last, self.velocity = now, None
        if before is None:
            return [], False
        if not 0 < now.stamp_ns - before.stamp_ns <= LONGEST_PAUSE_NS:
            raise Untrusted(TIME_JUMP)
        self._seconds = seconds = (now.stamp_ns - before.stamp_ns) / SECOND_NS
        onward = np.eye(4) if velocity is None else motion_of(velocity * seconds)
        if now.pose is None or before.pose is None:
            return [onward], False
        step = rigid.inverse(before.pose) @ now.pose
        if velocity is None:
            return [step], True
        surprise = abs(twist_of(step) - velocity * seconds)
        is_possible = (surprise <= _SLACK + _MOST_ACCELERATION * seconds**2).all()
        return [step] * bool(is_possible) + [onward], True

    def confirm(self, step: Doubles) -> None:
        """The last step, as the alignment found it."""
        self.velocity = twist_of(step) / self._seconds
