"""Poses over time, and the tree of frames that /tf and /tf_static describe."""

from array import array
from bisect import bisect_left, bisect_right
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from typing import Any, Protocol

import numpy as np

from sdsm_ros.arrays import Doubles
from sdsm_ros.errors import SdsmError
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.stamps import SECOND_NS, frame_name, stamp_ns

LIVE_CAPACITY = 2000
_LONGEST_GAP_NS = 600_000_000
_LONGEST_EXTRAPOLATION_NS = 150_000_000
_MAX_FRAMES = 1000  # of /tf, and again of /tf_static
_LISTED_FRAMES = 40
_IDENTITY = np.eye(4)


class Poses(Protocol):
    def at(self, stamp_ns: int) -> Doubles | None:
        """world_from_body, or None where it is missing or stale."""


class PoseTrack:
    """The newest `capacity` poses of one body."""

    def __init__(self, capacity: int = LIVE_CAPACITY) -> None:
        self._capacity = capacity
        self._stamps = array("q")
        self._rows = array("d")  # twelve numbers a pose

    def __len__(self) -> int:
        return len(self._stamps)

    @property
    def newest_ns(self) -> int:
        return self._stamps[-1]

    def add(self, stamp_ns: int, pose: Doubles) -> None:
        self.add_rows(stamp_ns, pose[:3].ravel().tolist())

    def add_rows(self, stamp_ns: int, rows: Sequence[float]) -> None:
        stamps = self._stamps
        if stamps and stamp_ns < stamps[-1] - SECOND_NS:
            self.clear()  # the clock jumped back
        if not stamps or stamp_ns > stamps[-1]:
            stamps.append(stamp_ns)
            self._rows.extend(rows)
        else:
            at = bisect_left(stamps, stamp_ns)
            replaced = int(stamps[at] == stamp_ns)
            stamps[at : at + replaced] = array("q", [stamp_ns])
            self._rows[12 * at : 12 * (at + replaced)] = array("d", rows)
        if len(stamps) > self._capacity:
            oldest = self._capacity // 16 + 1
            del stamps[:oldest], self._rows[: 12 * oldest]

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

    def held(self, stamp_ns: int | None) -> Doubles:
        """The last pose up to a time, however old, or else the first."""
        count = len(self) if stamp_ns is None else bisect_right(self._stamps, stamp_ns)
        return self._pose(max(count - 1, 0))

    def changes(self, stamp_ns: int) -> bool:
        """Whether it moved in the second before this time. Later poses change no answer."""
        last = min(max(bisect_left(self._stamps, stamp_ns), 1), len(self) - 1)
        first = bisect_left(self._stamps, stamp_ns - SECOND_NS)
        others = (min(first, last), max(last - 1, 0))
        return any(self._row(other) != self._row(last) for other in others)

    def _row(self, index: int) -> "array[float]":
        return self._rows[12 * index : 12 * index + 12]

    def _pose(self, index: int) -> Doubles:
        return rigid.from_rows(self._row(index))


class TransformTree:
    """What tf2's buffer does, for where tf2 is not installed. `capacity` is per moving frame.

    A transform that /tf repeats unchanged is fixed, whatever its rate and its stamps.
    """

    def __init__(self, capacity: int = LIVE_CAPACITY) -> None:
        self._capacity = capacity
        self._parents: dict[str, str] = {}
        # parent_from_child by child, with the one longest unheard and unused first
        self._static: OrderedDict[str, Doubles] = OrderedDict()
        self._tracks: OrderedDict[str, PoseTrack] = OrderedDict()

    @property
    def frames(self) -> list[str]:
        return sorted({*self._parents, *self._parents.values()})

    def add(self, tf_message: Any, static: bool) -> None:
        """Take in a TFMessage."""
        links = (
            (stamp_ns(t.header), t.header.frame_id, t.child_frame_id, rigid.values_of(t.transform))
            for t in tf_message.transforms
        )
        self.add_links(links, static)

    def add_links(
        self, links: Iterable[tuple[int, str, str, Sequence[float]]], static: bool
    ) -> None:
        """Each has a stamp, a parent, a child and seven numbers. The bad are refused at the end."""
        problem = None
        for stamp, parent, child, values in links:
            try:
                self._link(parent, child, rigid.rows_of(values), None if static else stamp)
            except SdsmError as error:
                problem = f"frame {child!r}: {error}"
        if problem:
            raise SdsmError(problem)

    def link(
        self, parent: str, child: str, parent_from_child: Doubles, stamp_ns: int | None = None
    ) -> None:
        """Store one transform, which is static if it has no stamp."""
        self._link(parent, child, parent_from_child[:3].ravel().tolist(), stamp_ns)

    def adopt_fixed(self, other: "TransformTree") -> None:
        """Take over the transforms that `other` has as fixed, for frames with no parent here."""
        for child, parent in other._parents.items():
            if child in self._parents or child in self.ancestry(parent):
                continue
            if (track := other._tracks.get(child)) is None:
                self.link(parent, child, other._static[child])
            elif not other.moves(child, track.newest_ns):
                self.link(parent, child, track.held(None), 0)

    def forget_after(self, stamp_ns: int) -> None:
        """Time has jumped back. Fixed transforms still hold."""
        for child, track in list(self._tracks.items()):
            if track.newest_ns > stamp_ns and self.moves(child, track.newest_ns):
                del self._tracks[child], self._parents[child]

    def ancestry(self, frame: str) -> list[str]:
        """`frame`, its parent, and so on up to the root."""
        frames = [frame]
        while frames[-1] in self._parents:
            frames.append(self._parents[frames[-1]])
        return frames

    def are_linked(self, one: str, other: str) -> bool:
        return self.ancestry(one)[-1] == self.ancestry(other)[-1]

    def moves(self, child: str, stamp_ns: int) -> bool:
        """Whether a frame moves in its parent. In odom it does, even while the vehicle stands."""
        track = self._tracks.get(child)
        if track is None:
            return False
        is_odometry = "odom" in self._parents[child] and track.newest_ns != 0
        return is_odometry or track.changes(stamp_ns)

    def tracks_between(self, one: str, other: str) -> dict[str, PoseTrack]:
        """The links from /tf on the way between two frames, by child."""
        children = {*self.ancestry(one)} ^ {*self.ancestry(other)}
        return {child: self._tracks[child] for child in children if child in self._tracks}

    def lookup(
        self, target: str, source: str, stamp_ns: int | None = None, *, fresh: bool = False
    ) -> Doubles:
        """target_from_source at a time, or from the latest transforms.

        A moving link that is not known at that time keeps its last value, unless `fresh`.
        """
        target, source = frame_name(target), frame_name(source)
        up, down = self.ancestry(source), self.ancestry(target)
        if up[-1] != down[-1]:
            known = self.frames
            listed = ", ".join(known[:_LISTED_FRAMES]) + ", …" * (len(known) > _LISTED_FRAMES)
            raise SdsmError(
                f"no transform from frame {source!r} to {target!r}; "
                f"the known frames are: {listed or 'none'}"
            )
        from_source = self._chain([frame for frame in up if frame not in down], stamp_ns, fresh)
        if target in up:
            return from_source
        from_target = self._chain([frame for frame in down if frame not in up], stamp_ns, fresh)
        return rigid.inverse(from_target) @ from_source

    def _link(self, parent: str, child: str, rows: Sequence[float], stamp: int | None) -> None:
        parent, child = frame_name(parent), frame_name(child)
        if self._parents.get(child) != parent:
            if child in self.ancestry(parent):
                raise SdsmError(f"a transform from {parent!r} to {child!r} would close a loop")
            self._parents[child] = parent
            self._tracks.pop(child, None)
        links: OrderedDict[str, Any]
        if stamp is None:
            self._tracks.pop(child, None)
            links = self._static
            links[child] = rigid.from_rows(rows)
        else:
            links = self._tracks
            if child not in links:
                self._static.pop(child, None)
                links[child] = PoseTrack(self._capacity)
            links[child].add_rows(stamp, rows)
        links.move_to_end(child)
        if len(links) > _MAX_FRAMES:  # trackers make a frame for each thing that they see
            del self._parents[links.popitem(last=False)[0]]

    def _chain(self, children: list[str], stamp_ns: int | None, fresh: bool) -> Doubles:
        matrix = _IDENTITY.copy()
        for child in children:
            matrix = self._parent_from(child, stamp_ns, fresh) @ matrix
        return matrix

    def _parent_from(self, child: str, stamp_ns: int | None, fresh: bool) -> Doubles:
        if child in self._static:
            self._static.move_to_end(child)
            return self._static[child]
        self._tracks.move_to_end(child)
        track = self._tracks[child]
        if stamp_ns is not None and self.moves(child, stamp_ns):
            if (link := track.at(stamp_ns)) is not None:
                return link
            if fresh:
                raise SdsmError(
                    f"the transform from {child!r} to {self._parents[child]!r} is missing or "
                    f"stale at {stamp_ns / SECOND_NS:.3f} s"
                )
        return track.held(stamp_ns)
