"""The latest calibration, transforms and poses. One thread feeds it while another asks."""

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from sdsm_ros.errors import SdsmError
from sdsm_ros.node.settings import Settings
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.kernels import Doubles
from sdsm_ros.sensors.projection import Motion, sweep_motion
from sdsm_ros.sensors.stamps import frame_name, stamp_ns
from sdsm_ros.sensors.transforms import Poses, PoseTrack, TransformTree


@dataclass(frozen=True)
class Whereabouts:
    pose: Doubles | None = None  # world_from_camera at the image's stamp
    motion: Motion | None = None
    problem: str | None = None  # why there is no pose although poses arrive


class Rig:
    def __init__(self) -> None:
        self.promised: set[str] = set()  # kinds of message that have a publisher
        self._changed = threading.Condition()
        self._waited_in_vain: set[str] = set()  # kinds not to wait for until one arrives
        self._infos: deque[Any] = deque(maxlen=32)
        self._tree = TransformTree()
        self._newest_under: dict[str, int] = {}  # by parent frame
        self._odometry = PoseTrack()
        self._odometry_frames: tuple[str, str] | None = None  # the world's and the body's
        self._newest_odometry_ns = 0

    @property
    def latest_info(self) -> Any | None:
        return self._infos[-1] if self._infos else None

    def add_info(self, info: Any) -> None:
        with self._changed:
            self._infos.append(info)
            self._announce("info")

    def add_transforms(self, message: Any, static: bool) -> None:
        with self._changed:
            self._announce("tf")
            self._tree.add(message, static)
            for item in () if static else message.transforms:
                self._newest_under[frame_name(item.header.frame_id)] = stamp_ns(item.header)

    def add_odometry(self, message: Any) -> None:
        pose, stamp = rigid.from_message(message.pose.pose), stamp_ns(message.header)
        frames = (message.header.frame_id, message.child_frame_id or "base_link")
        with self._changed:
            if frames != self._odometry_frames:
                self._odometry.clear()
            self._odometry_frames, self._newest_odometry_ns = frames, stamp
            self._odometry.add(stamp, pose)
            self._announce("odometry")

    def forget_poses(self) -> None:
        with self._changed:
            self._odometry.clear()
            self._tree.clear_dynamic()
            self._newest_under.clear()

    def info_at(self, stamp: int, settings: Settings) -> Any | None:
        """The CameraInfo with this stamp, or else the latest."""
        with self._changed:
            if "info" in self.promised or settings.input == "points":
                self._wait("info", lambda: bool(self._infos), settings)
            exact = (info for info in reversed(self._infos) if stamp_ns(info.header) == stamp)
            return next(exact, self.latest_info)

    def camera_from_lidar(self, camera: str, lidar: str, stamp: int, settings: Settings) -> Doubles:
        if (given := settings.transform("extrinsic")) is not None:
            return given
        with self._changed:
            mount = self._tree.poses(camera, lidar)
            self._wait("tf", lambda: mount.at(stamp) is not None, settings)
            found = mount.at(stamp)  # or else the latest, for a mount that /tf repeats slowly
            return self._tree.lookup(camera, lidar) if found is None else found

    def locate(
        self, camera: str, lidar: str, image_ns: int, lidar_ns: int, settings: Settings
    ) -> Whereabouts:
        """Where the frame `camera` was. Odometry is preferred to /tf."""
        needed_ns = max(image_ns, lidar_ns)
        # With an extrinsic, TF need not know the camera: the LiDAR stands in for it.
        frame, body_from_camera = camera, np.eye(4)
        if settings.input == "points" and (given := settings.transform("extrinsic")) is not None:
            frame, body_from_camera = lidar, rigid.inverse(given)
        with self._changed:
            if "odometry" in self.promised or self._odometry_frames:
                self._wait("odometry", lambda: self._newest_odometry_ns >= needed_ns, settings)
            poses: Poses
            if self._odometry_frames:
                poses, source, body = self._odometry, "the odometry", self._odometry_frames[1]
                try:
                    if (given := settings.transform("odometry_extrinsic")) is not None:
                        body_from_camera = rigid.inverse(given)
                    else:
                        body_from_camera = self._tree.lookup(body, frame) @ body_from_camera
                except SdsmError as error:
                    return Whereabouts(problem=f"{error}. Publish it, or set odometry_extrinsic")
            elif world := frame_name(settings.world_frame) or self._tree.world_frame(frame):
                self._wait("tf", lambda: self._newest_under.get(world, 0) >= needed_ns, settings)
                poses = self._tree.poses(world, frame)
                source = f"the transform from {frame!r} to {world!r}"
            else:
                return Whereabouts()
            if (pose := poses.at(image_ns)) is None:
                return Whereabouts(
                    problem=f"{source} is missing or stale at {image_ns / 1e9:.3f} s"
                )
            motion = None
            if settings.input == "points" and settings.motion_correction:
                motion = sweep_motion(poses, body_from_camera, lidar_ns, image_ns)
            return Whereabouts(pose @ body_from_camera, motion)

    def _announce(self, kind: str) -> None:
        self._waited_in_vain.discard(kind)
        self._changed.notify_all()

    def _wait(self, kind: str, has_come: Callable[[], bool], settings: Settings) -> None:
        """Topics overtake each other, so what a frame needs is often a moment behind it."""
        if kind in self._waited_in_vain or self._changed.wait_for(has_come, settings.pose_wait):
            return
        self._waited_in_vain.add(kind)
