"""Which calibration, mount and poses a frame gets. The node and bags both ask here.

It is told what has arrived, and says what it still misses. Waiting for that is the caller's job.
"""

from collections import deque
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sdsm_ros.arrays import Doubles
from sdsm_ros.errors import SdsmError
from sdsm_ros.sensors.arrivals import Lidar, Match
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.camera_files import camera_of
from sdsm_ros.sensors.camera_info import read_info
from sdsm_ros.sensors.messages import CameraInfo, Odometry
from sdsm_ros.sensors.options import RigOptions, named
from sdsm_ros.sensors.pose_track import LIVE_CAPACITY
from sdsm_ros.sensors.poses import Awaited, Locator, Query, Whereabouts, await_tracks
from sdsm_ros.sensors.stamps import SECOND_NS, FrameTimes, frame_name, stamp_ns
from sdsm_ros.sensors.transforms import TransformTree

INFO, MOUNT = "camera_info", "mount"
_KEPT_INFOS = 256
_LONGEST_INFO_PERIOD_NS = 600_000_000


class Refusal(SdsmError):
    """A frame cannot be served. `reason` is the key that it is counted under."""

    def __init__(self, reason: str, text: str) -> None:
        super().__init__(text)
        self.reason = reason

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        return Refusal, (self.reason, str(self))


@dataclass(frozen=True)
class Request:
    """What the rig must know of a frame."""

    match: Match
    image_topic: str
    image_frame: str
    lidar_frame: str | None  # None for a depth image, which needs no mount
    wants_pose: bool


@dataclass(frozen=True)
class Placement:
    """A frame's calibration, mount and pose, as far as the messages so far tell them."""

    info: CameraInfo | None = None
    camera: Camera | None = None
    optical_frame: str = ""
    camera_from_lidar: Doubles | None = None
    where: Whereabouts = field(default_factory=Whereabouts)
    refusal: Refusal | None = None
    warnings: tuple[str, ...] = ()  # about the calibration
    notes: tuple[str, ...] = ()
    needs_tf: bool = False
    is_registered: bool = False  # the cloud is given in a world frame, such as odom
    awaited: Awaited = field(default_factory=dict)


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

    @property
    def is_calibrated(self) -> bool:
        return bool(self._infos)

    def add_info(self, message: CameraInfo, at_ns: int, options: RigOptions) -> None:
        try:
            read_info(message, options.rectified, options.ignore_tx)
        except SdsmError:  # drivers send these while they start
            self._unusable_info = message
        else:
            self._infos.append(_Info(stamp_ns(message.header), at_ns, message))

    def add_odometry(self, message: Odometry) -> None:
        self._locator.add_odometry(message)

    def jump_back_to(self, stamp: int) -> None:
        """Forget the poses from before the clock jumped, and keep those that followed it."""
        self.tree.forget_after(stamp + 2 * SECOND_NS)
        self._locator.forget_after(stamp + 2 * SECOND_NS)

    def latest_camera(self, options: RigOptions) -> Camera | None:
        info = options.camera_file or (self._infos[-1].message if self._infos else None)
        with suppress(SdsmError):
            return read_info(info, options.rectified, options.ignore_tx).camera if info else None
        return None

    def place(self, request: Request, options: RigOptions, expected: Collection[str]) -> Placement:
        """`expected` has those of INFO, ODOMETRY and TF that someone publishes."""
        times, lidar = request.match.times, request.lidar_frame
        placement = self._calibration(request, options, expected)
        if placement.refusal:
            return placement
        camera, mount, awaited = placement.optical_frame, None, placement.awaited
        if lidar is not None:
            lidar = frame_name(lidar)
            sender = request.match.sweep.lidar._replace(frame=lidar)
            mount, needs_tf = options.mount_of(sender), False
            if mount is None:
                try:
                    mount, needs_tf = self._mount(camera, sender, times, awaited)
                except Refusal as refusal:
                    return replace(placement, refusal=refusal, needs_tf=True)
            stamp = times.image_ns if times else 0
            is_registered = needs_tf and self.tree.is_world_of(camera, lidar, stamp)
            placement = replace(
                placement, camera_from_lidar=mount, needs_tf=needs_tf, is_registered=is_registered
            )
        if disputed := self.tree.disputed(camera, lidar or camera):
            placement = replace(placement, warnings=(*placement.warnings, *disputed))
        if not request.wants_pose or placement.camera is None or times is None:
            return placement
        where = self._locator.locate(Query(camera, lidar, mount, times, options, expected, awaited))
        return replace(placement, where=where, needs_tf=placement.needs_tf or where.needs_tf)

    def _calibration(
        self, request: Request, options: RigOptions, expected: Collection[str]
    ) -> Placement:
        """Find the frame's camera. A cloud is refused without one, and a depth image is not."""
        is_needed, awaited = request.lidar_frame is not None, Awaited()
        info = options.camera_file
        if info is None:
            info = self._info_for(request.match, is_needed or INFO in expected, awaited)
        placement = Placement(optical_frame=frame_name(request.image_frame), awaited=awaited)
        if info is None:
            text = (
                "no camera_info has arrived, and a cloud needs it: check its topic, or set "
                + named("camera_info_file")
            )
            refusal = Refusal("no_calibration", text) if is_needed else None
            return replace(placement, refusal=refusal)
        try:
            info = camera_of(info, request.image_topic)
            reading = read_info(info, options.rectified, options.ignore_tx, request.image_topic)
        except SdsmError as error:
            return without_calibration(placement, error, is_needed)
        if not (camera := reading.camera).frame_id:
            camera = replace(camera, frame_id=placement.optical_frame)
        frame = camera.frame_id
        return Placement(
            info, camera, frame, warnings=reading.warnings, notes=reading.notes, awaited=awaited
        )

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

    def _mount(
        self, camera: str, sender: Lidar, times: FrameTimes | None, awaited: Awaited
    ) -> tuple[Doubles, bool]:
        """camera_from_lidar at the image's time, and whether it came by /tf."""
        tree, lidar = self.tree, sender.frame
        try:
            mount = tree.lookup(camera, lidar, times.image_ns if times else None)
        except SdsmError as error:
            awaited[MOUNT] = lambda: tree.are_linked(camera, lidar)
            option = "lidar_extrinsics" if sender.rank else "extrinsic"
            text = f"{error}. Publish it on /tf_static, or set {named(option)}"
            raise Refusal("no_transform", text) from error
        tracks = tree.tracks_between(camera, lidar)
        if times is not None:
            stamp = times.image_ns
            moving = (track for child, track in tracks.items() if tree.moves(child, stamp))
            await_tracks(moving, FrameTimes(stamp, stamp, stamp), MOUNT, awaited)
        return mount, bool(tracks)


def without_calibration(placement: Placement, error: SdsmError, is_needed: bool) -> Placement:
    if is_needed:
        refusal = Refusal("no_calibration", f"camera_info was refused: {error}")
        return replace(placement, refusal=refusal)
    warnings = (f"camera_info is ignored: {error}",)
    return replace(placement, info=None, camera=None, where=Whereabouts(), warnings=warnings)
