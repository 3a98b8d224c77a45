"""Poses over time, and the tree of frames that /tf and /tf_static describe."""

from array import array
from bisect import bisect_left
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from sdsm_ros.errors import SdsmError
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.kernels import Doubles
from sdsm_ros.sensors.stamps import SECOND_NS, frame_name, stamp_ns

LIVE_CAPACITY = 2000
_LONGEST_GAP_NS = 600_000_000
_LONGEST_EXTRAPOLATION_NS = 150_000_000
_MAX_FRAMES = 1000


class Poses(Protocol):
    def at(self, stamp_ns: int) -> Doubles | None:
        """world_from_body, or None where it is missing or stale."""


class PoseTrack:
    """The newest `capacity` poses of one body, or all of them if that is None."""

    def __init__(self, capacity: int | None = LIVE_CAPACITY) -> None:
        self._capacity = capacity
        self._stamps = array("q")
        self._rows = array("d")  # twelve numbers a pose

    def __len__(self) -> int:
        return len(self._stamps)

    def add(self, stamp_ns: int, pose: Doubles) -> None:
        if self._capacity and self._stamps and stamp_ns < self._stamps[0] - SECOND_NS:
            self.clear()  # the clock jumped back, and a full track would drop each new pose
        at = bisect_left(self._stamps, stamp_ns)
        replaced = int(at < len(self) and self._stamps[at] == stamp_ns)
        self._stamps[at : at + replaced] = array("q", [stamp_ns])
        self._rows[12 * at : 12 * (at + replaced)] = array("d", pose[:3].ravel().tolist())
        if self._capacity and len(self) > self._capacity:
            del self._stamps[0], self._rows[:12]

    def clear(self) -> None:
        del self._stamps[:], self._rows[:]

    def at(self, stamp_ns: int) -> Doubles | None:
        """Interpolated, or extrapolated a little past the ends. None where missing or stale."""
        stamps = self._stamps
        after = bisect_left(stamps, stamp_ns)
        if after < len(stamps) and stamps[after] == stamp_ns:
            return self._pose(after)
        if len(stamps) < 2:
            return None
        after = min(max(after, 1), len(stamps) - 1)
        start, end = stamps[after - 1], stamps[after]
        outside = max(start - stamp_ns, stamp_ns - end)
        if end - start > _LONGEST_GAP_NS or outside > _LONGEST_EXTRAPOLATION_NS:
            return None
        share = (stamp_ns - start) / (end - start)
        return rigid.between(self._pose(after - 1), self._pose(after), share)

    def latest(self) -> Doubles | None:
        return self._pose(len(self) - 1) if self._stamps else None

    def _pose(self, index: int) -> Doubles:
        return np.reshape([*self._rows[12 * index : 12 * index + 12], 0, 0, 0, 1.0], (4, 4))


class TransformTree:
    """What tf2's buffer does, for where tf2 is not installed. `capacity` is per moving frame."""

    def __init__(self, capacity: int | None = LIVE_CAPACITY) -> None:
        self._capacity = capacity
        self._parents: dict[str, str] = {}
        self._links: dict[str, Doubles | PoseTrack] = {}  # parent_from_child, by child

    @property
    def frames(self) -> list[str]:
        return sorted({*self._parents, *self._parents.values()})

    def add(self, tf_message: Any, static: bool) -> None:
        """Take in a TFMessage. A bad transform is refused after the good ones are stored."""
        problem = None
        for item in tf_message.transforms:
            stamp = None if static else stamp_ns(item.header)
            try:
                matrix = rigid.from_message(item.transform)
                self.link(item.header.frame_id, item.child_frame_id, matrix, stamp)
            except SdsmError as error:
                problem = f"frame {item.child_frame_id!r}: {error}"
        if problem:
            raise SdsmError(problem)

    def link(
        self, parent: str, child: str, parent_from_child: Doubles, stamp_ns: int | None = None
    ) -> None:
        """Store one transform, which is static if it has no stamp."""
        parent, child = frame_name(parent), frame_name(child)
        if child in self.ancestry(parent):
            raise SdsmError(f"a transform from {parent!r} to {child!r} would close a loop")
        if child not in self._parents and len(self._parents) >= _MAX_FRAMES:
            raise SdsmError(f"there are more than {_MAX_FRAMES} frames")
        if stamp_ns is None:
            self._links[child] = parent_from_child
        else:
            track = self._links.get(child)
            if not isinstance(track, PoseTrack) or self._parents[child] != parent:
                track = self._links[child] = PoseTrack(self._capacity)
            track.add(stamp_ns, parent_from_child)
        self._parents[child] = parent

    def clear_dynamic(self) -> None:
        for child, link in list(self._links.items()):
            if isinstance(link, PoseTrack):
                del self._links[child], self._parents[child]

    def lookup(self, target: str, source: str, stamp_ns: int | None = None) -> Doubles:
        """target_from_source at a time, or from the latest transforms."""
        target, source = frame_name(target), frame_name(source)
        up, down = self.ancestry(source), self.ancestry(target)
        if up[-1] != down[-1]:
            raise SdsmError(
                f"no transform from frame {source!r} to {target!r}; "
                f"the known frames are: {', '.join(self.frames) or 'none'}"
            )
        from_source = self._chain([frame for frame in up if frame not in down], stamp_ns)
        from_target = self._chain([frame for frame in down if frame not in up], stamp_ns)
        return rigid.inverse(from_target) @ from_source

    def world_frame(self, frame: str) -> str | None:
        """The frame that `frame` moves in: odom if there is one, because map may jump."""
        ancestry = self.ancestry(frame_name(frame))
        worlds = [
            self._parents[child]
            for child in ancestry[:-1]
            if isinstance(self._links[child], PoseTrack)
        ]
        return next((name for name in worlds if "odom" in name), worlds[-1] if worlds else None)

    def poses(self, world: str, frame: str) -> Poses:
        return _TreePoses(self, world, frame)

    def ancestry(self, frame: str) -> list[str]:
        """`frame`, its parent, and so on up to the root."""
        frames = [frame]
        while frames[-1] in self._parents:
            frames.append(self._parents[frames[-1]])
        return frames

    def _chain(self, children: list[str], stamp_ns: int | None) -> Doubles:
        matrix = np.eye(4)
        for child in children:
            link: Any = self._links[child]
            if isinstance(link, PoseTrack):
                link = link.latest() if stamp_ns is None else link.at(stamp_ns)
            if link is None:
                raise SdsmError(
                    f"the transform from {child!r} to {self._parents[child]!r} is not known "
                    f"at {(stamp_ns or 0) / SECOND_NS:.3f} s"
                )
            matrix = link @ matrix
        return matrix


@dataclass(frozen=True)
class _TreePoses:
    tree: TransformTree
    world: str
    frame: str

    def at(self, stamp_ns: int) -> Doubles | None:
        try:
            return self.tree.lookup(self.world, self.frame, stamp_ns)
        except SdsmError:
            return None
