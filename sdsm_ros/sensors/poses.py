"""Where the camera was and how it moved: from odometry if that serves, and otherwise from /tf."""

import math
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from sdsm_ros.arrays import Doubles
from sdsm_ros.errors import SdsmError
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.messages import Odometry
from sdsm_ros.sensors.options import RigOptions, named
from sdsm_ros.sensors.pose_track import APART, PoseTrack
from sdsm_ros.sensors.projection import Motion
from sdsm_ros.sensors.stamps import SECOND_NS, FrameTimes, frame_name, stamp_ns
from sdsm_ros.sensors.transforms import TransformTree

ODOMETRY, TF = "odometry", "tf"
LINK = "link"  # from the odometry's child frame to the camera
PoseAt = Callable[[int], Doubles | None]  # world_from_body at a stamp, if it is known
Awaited = dict[str, Callable[[], bool]]  # for each kind of missing message: has it come yet?

_VELOCITY_SPAN_NS = 50_000_000
_SHORTEST_SPAN_NS = 20_000_000
_HOPELESS_LAG_NS = 2 * SECOND_NS
_WATCHED_NS, _LONGEST_JUMP_NS, _MOST_JUMPS = 1_500_000_000, 250_000_000, 4  # one shows as two


class Query(NamedTuple):
    """The frame whose pose is wanted."""

    camera: str
    lidar: str | None  # the TF frame of a cloud
    camera_from_lidar: Doubles | None
    times: FrameTimes
    options: RigOptions
    expected: Collection[str]  # the kinds of pose that someone publishes
    awaited: Awaited  # gains the kinds that have yet to arrive


class Source(NamedTuple):
    """Poses of `body` in `world`."""

    kind: str  # ODOMETRY or TF
    world: str
    body: str
    body_from_camera: Doubles
    tracks: list[PoseTrack]  # that make the poses


class Whereabouts(NamedTuple):
    pose: Doubles | None = None  # world_from_camera at the image's time
    motion: Motion | None = None
    source: Source | None = None
    problem: str | None = None  # why a source of poses was passed over, and what was done
    needs_tf: bool = False  # the answer rests on /tf, or might be better with it
    age_s: float | None = None  # as a `Sweep` has it


class Locator:
    def __init__(self, tree: TransformTree, capacity: int) -> None:
        self._tree, self._odometry = tree, PoseTrack(capacity)
        self._frames = ("", "")  # the odometry's world and body

    def add_odometry(self, message: Odometry) -> None:
        pose = message.pose.pose
        rows = rigid.rows_of(rigid.values_of(pose.position, pose.orientation))
        body = frame_name(message.child_frame_id) or "base_link"
        frames, stamp = (frame_name(message.header.frame_id), body), stamp_ns(message.header)
        if frames != self._frames:
            # Of two publishers with frames of their own, the same one must win in every run.
            is_alive = self._odometry and abs(stamp - self._odometry.newest_ns) < SECOND_NS
            if is_alive and frames > self._frames:
                return
            self._odometry.clear()
            self._frames = frames
        if (before := self._odometry.add_rows(stamp, rows)) and math.dist(before, rows) > APART:
            self._odometry.add_rows(stamp - 1, before)  # so that it shows as a jump

    def forget_after(self, stamp: int) -> None:
        if self._odometry and self._odometry.newest_ns > stamp:
            self._odometry.clear()

    def locate(self, query: Query) -> Whereabouts:
        problems = list[str]()
        for find in (self._from_odometry, self._from_tf):
            try:
                if source := find(query):
                    problem = f"{problems[0]}, so /tf is used" if problems else None
                    return self._along(source, query)._replace(problem=problem)
            except SdsmError as error:
                problems.append(str(error))
        problem = f"poses are not used: {'; '.join(problems)}" if problems else None
        motion = self._motion(query, None, lambda _: np.eye(4))
        age_s = (query.times.image_ns - query.times.sweep_ns) / SECOND_NS
        is_open = motion is None and query.options.motion_correction
        return Whereabouts(None, motion, None, problem, True, age_s if is_open else None)

    def _along(self, source: Source, query: Query) -> Whereabouts:
        times, needs_tf = query.times, source.kind == TF
        what = f"the {source.kind} of {source.body!r} in {source.world!r}"
        pose_at = cache(partial(self._pose_of, source))  # a frame asks for each time often
        if (pose := pose_at(times.image_ns)) is None:
            raise SdsmError(f"{what} is missing or stale at {times.image_ns / 1e9:.3f} s")
        last = max(times)
        jumps = [at for each in source.tracks for at in each.jumps(last - _WATCHED_NS, last)]
        if len(jumps) > _MOST_JUMPS:
            raise SdsmError(f"{what} jumps to and fro, as two publishers disagree: stop one")
        lag_ns = 0  # a jump during the frame is no motion, so the motion just before it stands in
        if during := [at for at in jumps if at > min(times) - _VELOCITY_SPAN_NS]:
            lag_ns = last - int(min(at for at in jumps if at > min(during) - _LONGEST_JUMP_NS))
        motion = self._motion(query, source, lambda stamp: pose_at(stamp - lag_ns))
        if not (needs_tf or query.options.odometry_extrinsic):
            anchor = self._anchor(source.body, query)[0]
            needs_tf = bool(self._tree.tracks_between(source.body, anchor))
        return Whereabouts(pose @ source.body_from_camera, motion, source, None, needs_tf)

    def _motion(self, query: Query, source: Source | None, pose_at: PoseAt) -> Motion | None:
        """That of the body, and of the LiDAR's joints. With no source, the body stands still."""
        tree, lidar, mount, times = self._tree, query.lidar, query.camera_from_lidar, query.times
        # A cloud that is registered in the world has its motion taken out already.
        is_still = not query.options.motion_correction or (source and lidar == source.world)
        if lidar is None or mount is None or is_still:
            return None
        above = [name for name in tree.ancestry(lidar) if name in tree.ancestry(query.camera)]
        body = source.body if source else [*above, lidar][0]
        stamps = times.sweep_ns, times.image_ns, times.view_ns
        if not (tree.are_linked(body, lidar) and tree.moving_between(body, lidar, times.image_ns)):
            return sweep_motion(pose_at, source.body_from_camera, *stamps) if source else None

        def lidar_at(stamp: int) -> Doubles | None:
            pose = pose_at(stamp)
            return None if pose is None else pose @ tree.lookup(body, lidar, stamp)

        return sweep_motion(lidar_at, rigid.inverse(mount), *stamps)

    def _pose_of(self, source: Source, stamp: int) -> Doubles | None:
        if source.kind == ODOMETRY:
            return self._odometry.at(stamp)
        with suppress(SdsmError):
            return self._tree.lookup(source.world, source.body, stamp, fresh=True)
        return None

    def _from_odometry(self, query: Query) -> Source | None:
        times, awaited = query.times, query.awaited
        if not self._odometry:
            if ODOMETRY in query.expected:
                awaited[ODOMETRY] = lambda: bool(self._odometry)
            return None
        world, body = self._frames
        if (given := query.options.transform("odometry_extrinsic")) is not None:
            body_from_camera = rigid.inverse(given)
        else:
            anchor, anchor_from_camera = self._anchor(body, query)
            try:
                link = self._tree.lookup(body, anchor, times.image_ns)
            except SdsmError as error:
                awaited[LINK] = lambda: self._tree.are_linked(body, self._anchor(body, query)[0])
                raise SdsmError(
                    f"the odometry has {error}. Publish it, or set {named('odometry_extrinsic')}"
                ) from error
            body_from_camera = link @ anchor_from_camera
        await_tracks([self._odometry], times, ODOMETRY, awaited)
        return Source(ODOMETRY, world, body, body_from_camera, [self._odometry])

    def _from_tf(self, query: Query) -> Source | None:
        tree, times, awaited = self._tree, query.times, query.awaited
        stamp, wanted = times.image_ns, frame_name(query.options.world_frame)
        if (found := self._world_and_body(query, stamp, wanted)) is None:
            if TF in query.expected:
                awaited[TF] = lambda: self._world_and_body(query, stamp, wanted) is not None
            if wanted:
                raise SdsmError(f"TF does not link the sensors to the world_frame {wanted!r}")
            return None
        world, body = found
        await_tracks(tracks := tree.moving_between(world, body, stamp), times, TF, awaited)
        anchor, anchor_from_camera = self._anchor(body, query)
        body_from_camera = tree.lookup(body, anchor, stamp) @ anchor_from_camera
        return Source(TF, world, body, body_from_camera, tracks)

    def _anchor(self, body: str, query: Query) -> tuple[str, Doubles]:
        """A sensor's TF frame, and the camera's pose in it. TF may know only the LiDAR."""
        lidar, mount = query.lidar, query.camera_from_lidar
        if lidar is not None and mount is not None and self._tree.are_linked(body, lidar):
            return lidar, rigid.inverse(mount)
        return query.camera, np.eye(4)

    def _world_and_body(self, query: Query, stamp: int, wanted: str) -> tuple[str, str] | None:
        """The frame that the sensors move in together, and the frame that carries them."""
        tree, frames = self._tree, list(filter(None, (query.lidar, query.camera)))
        for frame in frames:
            links = list(pairwise(tree.ancestry(frame)))
            others = [tree.ancestry(other) for other in frames if tree.are_linked(frame, other)]
            # A link between the two sensors is a mount, even one that pans.
            moving = [
                (parent, child)
                for child, parent in links
                if (parent == query.lidar or all(child in other for other in others))
                and tree.moves(child, stamp)
            ]
            if wanted:
                if tree.are_linked(wanted, frame):
                    return wanted, moving[0][1] if moving else frame
            elif moving:
                # odom if there is one, because map may jump.
                world = next((name for name, _ in moving if "odom" in name), moving[-1][0])
                return world, moving[0][1]
        return None


def await_tracks(
    tracks: Iterable[PoseTrack], times: FrameTimes, kind: str, awaited: Awaited
) -> None:
    """Add `kind` to `awaited` if a track does not reach the frame's last moment, but soon may."""
    first, last = min(times), max(times)

    def reaches(track: PoseTrack) -> bool:
        return len(track) > (first < last) and track.newest_ns >= last

    short = [t for t in tracks if not reaches(t) and t.newest_ns > last - _HOPELESS_LAG_NS]
    if short:
        awaited[kind] = lambda: all(map(reaches, short))


def sweep_motion(
    pose_at: PoseAt, body_from_camera: Doubles, sweep_ns: int, image_ns: int, view_ns: int
) -> Motion | None:
    """The camera's motion during a sweep, or None where the body's poses are missing.

    `view_ns` is when the points in view were scanned. No pose after these three times is read,
    because a live frame cannot wait for it.
    """
    at_sweep, at_image = pose_at(sweep_ns), pose_at(image_ns)
    if at_sweep is None or at_image is None:
        return None
    start, end = sorted((sweep_ns, view_ns))
    if end - start < _SHORTEST_SPAN_NS:
        start = end - _VELOCITY_SPAN_NS
    before, after = pose_at(start), pose_at(end)
    linear, angular = np.zeros(3), np.zeros(3)
    if before is not None and after is not None:
        step = rigid.inverse(before @ body_from_camera) @ after @ body_from_camera
        turn, seconds = rigid.rotation_vector(step), (end - start) / SECOND_NS
        # On an arc, the chord points the way that the body faced halfway.
        linear, angular = cv2.Rodrigues(-turn / 2)[0] @ step[:3, 3] / seconds, turn / seconds
    image_from_sweep = rigid.inverse(at_image @ body_from_camera) @ at_sweep @ body_from_camera
    if sweep_ns == image_ns:
        image_from_sweep = np.eye(4)  # exactly, so that having poses changes no pixel
    return Motion(image_from_sweep, linear, angular)
