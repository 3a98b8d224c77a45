"""Which calibration, mount and poses a frame gets. The node and bags both ask here.

It is told what has arrived, and says what it still misses. Waiting for that is the caller's job.
"""

from collections import deque
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple, cast

import numpy as np

from sdsm_ros.arrays import Doubles
from sdsm_ros.errors import SdsmError
from sdsm_ros.sensors.arrivals import Match
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.camera_files import camera_of
from sdsm_ros.sensors.camera_info import read_info
from sdsm_ros.sensors.messages import CameraInfo, Odometry, TFMessage
from sdsm_ros.sensors.options import RigOptions, named
from sdsm_ros.sensors.pose_track import APART, LIVE_CAPACITY
from sdsm_ros.sensors.poses import ODOMETRY, TF, Awaited, Locator, Query, Whereabouts, await_tracks
from sdsm_ros.sensors.rigid import LINK_FROM_OPTICAL
from sdsm_ros.sensors.stamps import SECOND_NS, frame_name, stamp_ns
from sdsm_ros.sensors.transforms import TransformTree

INFO, DEPTH_INFO, TF_STATIC, MOUNT = "camera_info", "depth_info", "tf_static", "mount"
_KEPT_INFOS = 256
_SAME_CAMERA, _ALIGNED = 0.05, 0.7  # metres or radians, and the cosine between two axes
_LONGEST_INFO_PERIOD_NS = 600_000_000


class Refusal(SdsmError):
    """A frame cannot be served. `reason` is the key that it is counted under."""

    def __init__(self, reason: str, text: str) -> None:
        super().__init__(text)
        self.reason = reason

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        return Refusal, (self.reason, str(self))


@dataclass(frozen=True)
class Placement:
    """A frame's calibration, mount and pose, as far as the messages so far tell them."""

    frame_id: str = ""  # of the outputs
    awaited: Awaited = field(default_factory=dict)
    info: CameraInfo | None = None
    camera: Camera | None = None
    warnings: tuple[str, ...] = ()  # about the calibration
    notes: tuple[str, ...] = ()
    camera_from_lidar: Doubles | None = None
    depth_camera: tuple[Camera, Doubles] | None = None  # and its pose, if it is another camera
    where: Whereabouts = field(default_factory=Whereabouts)
    refusal: Refusal | None = None
    needs_tf: bool = False
    is_registered: bool = False  # the cloud is given in a world frame, such as odom

    @property
    def optical_frame(self) -> str:
        return self.camera.frame_id if self.camera else self.frame_id

    def without_calibration(self, error: SdsmError) -> "Placement":
        warning = f"camera_info is ignored: {error}"
        return Placement(self.frame_id, self.awaited, warnings=(warning,))


class _Info(NamedTuple):
    stamp_ns: int
    at_ns: int
    message: CameraInfo


class Rig:
    def __init__(self, capacity: int = LIVE_CAPACITY) -> None:
        """`capacity` is the number of poses that are kept of each moving frame."""
        self.tree = TransformTree(capacity)
        self._locator = Locator(self.tree, capacity)
        self._infos: deque[_Info] = deque(maxlen=_KEPT_INFOS)
        self._unusable_info: CameraInfo | None = None
        self._depth_info: CameraInfo | None = None  # that of the depth images, if they have one
        self._first_mount: dict[str, Doubles] = {}  # the first topic's, under its TF frame

    @property
    def is_calibrated(self) -> bool:
        return bool(self._infos)

    def add(
        self, kind: str, message: CameraInfo | Odometry | TFMessage, at_ns: int, options: RigOptions
    ) -> None:
        """Take in a message of the type that its kind has."""
        if kind in (TF, TF_STATIC):
            self.tree.add(cast(TFMessage, message), static=kind == TF_STATIC)
        elif kind == ODOMETRY:
            self._locator.add_odometry(cast(Odometry, message))
        elif kind == DEPTH_INFO:
            self._depth_info = cast(CameraInfo, message)
        else:
            try:
                read_info(info := cast(CameraInfo, message), options.rectified, options.ignore_tx)
                self._infos.append(_Info(stamp_ns(info.header), at_ns, info))
            except SdsmError:  # drivers send these while they start
                self._unusable_info = info

    def jump_back_to(self, stamp: int) -> None:
        """Forget the poses from before the clock jumped, and keep those that followed it."""
        self.tree.forget_after(stamp + 2 * SECOND_NS)
        self._locator.forget_after(stamp + 2 * SECOND_NS)

    def latest_camera(self, options: RigOptions) -> Camera | None:
        info = options.camera_file or (self._infos[-1].message if self._infos else None)
        with suppress(SdsmError):
            return read_info(info, options.rectified, options.ignore_tx).camera if info else None
        return None

    def place(
        self, match: Match, wants_pose: bool, options: RigOptions, expected: Collection[str]
    ) -> Placement:
        """`expected` has those of INFO, ODOMETRY and TF that someone publishes."""
        placement = Placement(frame_id=self._optical_frame(match.image.sensor.frame))
        try:
            placement = self._calibrated(placement, match, options, INFO in expected)
            step = self._mounted if match.sweep.sensor.is_cloud else self._registered
            placement = step(placement, match, options)
        except Refusal as refusal:
            return replace(placement, refusal=refusal, needs_tf=refusal.reason == "no_transform")
        camera, sender, mount = placement.optical_frame, match.sweep.sensor, None
        lidar = sender.frame if sender.is_cloud else None
        if (own := placement.camera_from_lidar) is not None:
            # Of units that share a TF frame, the first is the one that TF places.
            self._first_mount = self._first_mount if sender.rank else {sender.frame: own}
            mount = self._first_mount.get(sender.frame, own)
        if disputed := self.tree.disputed(camera, lidar or camera):
            placement = replace(placement, warnings=(*placement.warnings, *disputed))
        if not wants_pose or placement.camera is None or match.times is None:
            return placement
        query = Query(camera, lidar, mount, match.times, options, expected, placement.awaited)
        where = self._locator.locate(query)
        return replace(placement, where=where, needs_tf=placement.needs_tf or where.needs_tf)

    def _calibrated(
        self, bare: Placement, match: Match, options: RigOptions, is_sent: bool
    ) -> Placement:
        """Find the frame's camera. A cloud is refused without one, and a depth image is not."""
        is_needed, image = match.sweep.sensor.is_cloud, match.image.sensor
        info = options.camera_file or self._info_for(match, is_needed or is_sent, bare.awaited)
        if info is None and is_needed:
            text = "no camera_info has arrived, and a cloud needs it: check its topic, or set "
            raise Refusal("no_calibration", text + named("camera_info_file"))
        if info is None:
            return bare
        try:
            info = camera_of(info, image.topic)
            reading = read_info(info, options.rectified, options.ignore_tx, image.topic)
        except SdsmError as error:
            if is_needed:
                raise Refusal("no_calibration", f"camera_info was refused: {error}") from error
            return bare.without_calibration(error)
        camera, warnings, notes = reading
        if (own := bare.frame_id) != image.frame:
            notes += (f"the image has the frame of the camera's link, so {own!r} is used",)
        camera = replace(camera, frame_id=self._optical_frame(camera.frame_id) or own)
        return Placement(own or camera.frame_id, bare.awaited, info, camera, warnings, notes)

    def _optical_frame(self, frame: str) -> str:
        """`frame`, unless it is a camera's link whose optical frame TF has too."""
        tree = self.tree
        others = [] if "optical" in frame else [each for each in tree.frames if "optical" in each]
        linked = (each for each in others if tree.are_linked(frame, each))
        gaps = [(abs(tree.lookup(frame, each) - LINK_FROM_OPTICAL).max(), each) for each in linked]
        return min([(_SAME_CAMERA, frame), *gaps])[1]

    def _registered(self, placement: Placement, match: Match, _: RigOptions) -> Placement:
        """Depth images may be another camera's. Those made from a cloud may just keep its frame."""
        optical, frame, info = placement.optical_frame, match.sweep.sensor.frame, self._depth_info
        if not optical or frame in ("", optical):
            return placement
        pose = self.tree.lookup(optical, frame) if self.tree.are_linked(optical, frame) else None
        if info and frame_name(info.header.frame_id) == frame:
            with suppress(SdsmError):
                if pose is not None and placement.camera:
                    return replace(placement, depth_camera=(read_info(info).camera, pose))
        elif pose is None or pose[2, 2] < _ALIGNED or abs(pose - np.eye(4)).max() < APART:
            return placement
        text = f"the depth is that of the camera {frame!r}, and is not registered to {optical!r}"
        raise Refusal("no_transform", f"{text}. That needs TF, {INFO} and {DEPTH_INFO}")

    def _info_for(self, match: Match, is_expected: bool, awaited: Awaited) -> CameraInfo | None:
        """The CameraInfo with the image's stamp, or the last before it, or else the first."""
        infos, image = self._infos, match.image
        if not infos:
            if is_expected:
                awaited[INFO] = lambda: bool(infos)
            return self._unusable_info
        earliest = max(image.stamp_ns - _LONGEST_INFO_PERIOD_NS, 1)
        if earliest <= infos[-1].stamp_ns < image.stamp_ns:  # each image seems to have its own
            awaited[INFO] = lambda: infos[-1].stamp_ns >= image.stamp_ns
        if recent := [info for info in infos if earliest <= info.stamp_ns <= image.stamp_ns]:
            return max(recent, key=lambda i: (i.stamp_ns, -abs(i.at_ns - image.at_ns))).message
        if arrived := [info for info in infos if info.at_ns <= match.at_ns]:
            return max(arrived, key=lambda info: info.at_ns).message
        return infos[0].message

    def _mounted(self, placement: Placement, match: Match, options: RigOptions) -> Placement:
        tree, sender, times, awaited = self.tree, match.sweep.sensor, match.times, placement.awaited
        if (mount := options.mount_of(sender)) is not None:
            return replace(placement, camera_from_lidar=mount)
        camera, lidar = placement.optical_frame, sender.frame
        try:
            mount = tree.lookup(camera, lidar, times.image_ns if times else None)
        except SdsmError as error:
            awaited[MOUNT] = lambda: tree.are_linked(camera, lidar)
            option = "lidar_extrinsics" if sender.rank else "extrinsic"
            text = f"{error}. Publish it on /tf_static, or set {named(option)}"
            raise Refusal("no_transform", text) from error
        above = tree.ancestry(camera)[1:] or [lidar]
        upright = [name for name in above if "base" in name] + above[-1:] * ("link" in camera)
        if upright and "optical" not in camera and tree.lookup(upright[0], camera)[2, 2] > _ALIGNED:
            text = f"{camera!r} has z up, so it is the camera's link: stamp the image with its "
            raise Refusal("no_transform", f"{text}optical frame (z ahead), named *_optical_frame")
        stamp, by_tf = times.image_ns if times else 0, bool(tree.tracks_between(camera, lidar))
        if times:
            await_tracks(tree.moving_between(camera, lidar, stamp), times, MOUNT, awaited)
        is_world = by_tf and tree.is_world_of(camera, lidar, stamp)
        return replace(placement, camera_from_lidar=mount, needs_tf=by_tf, is_registered=is_world)
