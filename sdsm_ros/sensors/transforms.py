"""The tree of frames that /tf and /tf_static describe."""

import math
from collections import OrderedDict
from collections.abc import Iterable, Sequence

import numpy as np

from sdsm_ros.arrays import Doubles
from sdsm_ros.errors import SdsmError
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.messages import TFMessage, TransformStamped
from sdsm_ros.sensors.pose_track import APART, LIVE_CAPACITY, PoseTrack
from sdsm_ros.sensors.stamps import SECOND_NS, frame_name, stamp_ns

_MAX_FRAMES = 1000  # for each of /tf and /tf_static
_LISTED_FRAMES = 40
_DISPUTE_FRAMES = 100  # a conflict is reported for this many frames after its last sign


class TransformTree:
    """What tf2's buffer does, for where tf2 is not installed. `capacity` is per moving frame.

    A transform that /tf repeats unchanged is fixed, whatever its rate and its stamps.
    """

    def __init__(self, capacity: int = LIVE_CAPACITY) -> None:
        self._capacity = capacity
        self._parents: dict[str, str] = {}
        # parent_from_child by child. The least recently used comes first, and is dropped first.
        self._static: OrderedDict[str, Doubles] = OrderedDict()
        self._tracks: OrderedDict[str, PoseTrack] = OrderedDict()
        self._disputes: dict[str, int] = {}  # by child: how much longer it is reported

    @property
    def frames(self) -> list[str]:
        return sorted({*self._parents, *self._parents.values()})

    def add(self, message: TFMessage, static: bool) -> None:
        self.add_links(message.transforms, static)

    def add_links(self, links: Iterable[TransformStamped], static: bool) -> None:
        """A bad link raises, but only after the good ones have been stored."""
        problem = None
        for link in links:
            parent, child, pose = link.header.frame_id, link.child_frame_id, link.transform
            try:
                rows = rigid.rows_of(rigid.values_of(pose.translation, pose.rotation))
                self._link(parent, child, rows, None if static else stamp_ns(link.header))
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

    def is_world_of(self, frame: str, other: str, stamp_ns: int) -> bool:
        """Whether `other` is a world frame, such as odom or map, that `frame` moves in."""
        above = self.ancestry(frame)
        below = above[: above.index(other)] if other in above else []
        is_past_odom = any("odom" in name for name in below[1:])
        return bool(below) and (is_past_odom or self.moves(below[-1], stamp_ns))

    def disputed(self, *sensors: str) -> list[str]:
        """Warnings of conflicting transforms above the sensors. Call it once a frame: they age."""
        warnings = []
        for child in dict.fromkeys(name for sensor in sensors for name in self.ancestry(sensor)):
            if child in self._tracks and self._tracks[child].alternates():
                self._disputes[child] = 1
            if left := self._disputes.pop(child, 0):
                self._disputes[child] = left - 1
                warnings.append(
                    f"TF places the frame {child!r} in two ways, and the newer one counts; unless "
                    "it was remounted, two publishers disagree: stop one"
                )
        return warnings

    def tracks_between(self, one: str, other: str) -> dict[str, PoseTrack]:
        """The links from /tf on the way between two frames, by child."""
        children = {*self.ancestry(one)} ^ {*self.ancestry(other)}
        return {child: self._tracks[child] for child in children if child in self._tracks}

    def moving_between(self, one: str, other: str, stamp_ns: int) -> list[PoseTrack]:
        tracks = self.tracks_between(one, other)
        return [track for child, track in tracks.items() if self.moves(child, stamp_ns)]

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
        is_new_parent = self._parents.get(child, parent) != parent
        before = self._replaced(child, stamp)
        if self._parents.get(child) != parent:
            if child in self.ancestry(parent):
                raise SdsmError(f"a transform from {parent!r} to {child!r} would close a loop")
            self._parents[child] = parent
            self._tracks.pop(child, None)
        if stamp is None:
            self._tracks.pop(child, None)
            self._static[child] = rigid.from_rows(rows)
        else:
            if child not in self._tracks:
                self._static.pop(child, None)
                self._tracks[child] = PoseTrack(self._capacity)
            same_time = self._tracks[child].add_rows(stamp, rows)
            # A localiser may correct odom twice for one stamp.
            before = same_time if stamp and same_time and "odom" not in child else before
        if is_new_parent or (before and math.dist(before, rows) > APART):
            self._disputes[child] = _DISPUTE_FRAMES
        links = self._static if stamp is None else self._tracks
        links.move_to_end(child)
        if len(links) > _MAX_FRAMES:  # trackers make a frame for each thing that they see
            oldest = links.popitem(last=False)[0]
            del self._parents[oldest]
            self._disputes.pop(oldest, None)

    def _replaced(self, child: str, stamp: int | None) -> Sequence[float]:
        """The pose that a new transform contradicts, if the old or the new one is static."""
        pose = self._static.get(child)
        if stamp is None and child in self._tracks:
            pose = self._tracks[child].held(None)
        return () if pose is None else pose[:3].ravel().tolist()

    def _chain(self, children: list[str], stamp_ns: int | None, fresh: bool) -> Doubles:
        matrix = np.eye(4)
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
