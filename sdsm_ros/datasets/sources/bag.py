"""A bag as frames, paired and projected by the code that the node uses."""

import logging
from array import array
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdsm_ros.bags.reader import Bag
from sdsm_ros.datasets.dataset import GROUND_TRUTH, Dataset, returns_only
from sdsm_ros.datasets.frame import Sweep
from sdsm_ros.datasets.options import DataOptions
from sdsm_ros.datasets.sources.bag_topics import choose_topics
from sdsm_ros.errors import SdsmError
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.camera import Camera, calibration_field
from sdsm_ros.sensors.clouds import decode_cloud
from sdsm_ros.sensors.images import MILLIMETRE, decode_color, decode_depth
from sdsm_ros.sensors.pairing import Pair, Pairer
from sdsm_ros.sensors.projection import project_cloud, sweep_motion
from sdsm_ros.sensors.stamps import SECOND_NS, frame_name, stamp_ns
from sdsm_ros.sensors.transforms import Poses, PoseTrack, TransformTree

_PAIRING_CAPACITY = 1000  # only numbers wait, so a topic may lag by minutes

_log = logging.getLogger(__name__)


class BagDataset(Dataset):
    """One frame for each sweep that has an image. `bag`, `topics` and `tree` serve a player."""

    def __init__(self, path: str | Path, options: DataOptions) -> None:
        super().__init__(str(path))
        self.bag, self._options = Bag(path), options
        self.topics = choose_topics(self.bag, options)
        _log.info("%s: %s", path, self.topics)
        self.depth_unit = options.depth_unit or MILLIMETRE
        self.truth_kind = GROUND_TRUTH if self.topics.truth else None
        self._warned = False
        self._offset_ns = round(options.lidar_time_offset * SECOND_NS)
        self._tolerance_ns = round(options.sync_tolerance * SECOND_NS)
        self._pairs = self._pair()
        self.frame_id = frame_name(self.bag.read(self.topics.image, 0).header.frame_id)
        self.is_recording = self._is_calibrated()
        self._optical_frame = self._camera(0).frame_id if self.is_recording else self.frame_id
        self._lidar_frame = self.bag.read(self.topics.lidar, 0).header.frame_id
        self.tree = self._read_transforms()
        if self.topics.lidar_is_cloud:
            self._camera_from_lidar(self._lidar_frame, None)
        wanted = options.poses == "recorded" and self.is_recording
        self._poses, self._body_from_camera = self._find_poses() if wanted else (None, np.eye(4))
        self.has_poses = self._poses is not None

    def __len__(self) -> int:
        return len(self._pairs)

    def name_of(self, index: int) -> str:
        return f"{index:06d}"

    def stamp_of(self, index: int) -> int:
        return int(self.bag.topics[self.topics.image].stamps_ns[self._pairs[index, 0]])

    def image(self, index: int) -> NDArray[np.uint8]:
        return decode_color(self.bag.read(self.topics.image, self._pairs[index, 0]))

    def sweep(self, index: int) -> Sweep:
        message = self.bag.read(self.topics.lidar, self._pairs[index, 1])
        stamp, camera = self.stamp_of(index), self._camera(index) if self.is_recording else None
        body = self._poses.at(stamp) if self._poses is not None else None
        pose = None if body is None else body @ self._body_from_camera
        if camera is None or not self.topics.lidar_is_cloud:
            sparse = returns_only(decode_depth(message, self.depth_unit))
            if camera is not None:
                camera.check_image(*sparse.shape)
            return Sweep(sparse, camera, stamp, pose)
        lidar_stamp, motion = stamp_ns(message.header) + self._offset_ns, None
        if self._poses is not None and self._options.motion_correction:
            motion = sweep_motion(self._poses, self._body_from_camera, lidar_stamp, stamp)
        cloud, mount = (
            decode_cloud(message),
            self._camera_from_lidar(message.header.frame_id, stamp),
        )
        projection = project_cloud(cloud, camera, mount, motion)
        if projection.warning and not self._warned:
            _log.warning("frame %s: %s", self.name_of(index), projection.warning)
            self._warned = True
        return Sweep(projection.sparse, camera, stamp, pose, mount, cloud, motion)

    def truth(self, index: int) -> NDArray[np.float32] | None:
        if self.topics.truth is None:
            return None
        stamps, order = self.bag.topics[self.topics.truth].stamps_ns, self._truth_order
        at = int(np.searchsorted(stamps, self.stamp_of(index), sorter=order))
        near = order[max(at - 1, 0) : at + 1]
        distances = np.abs(stamps[near] - self.stamp_of(index))
        if distances.min() > self._tolerance_ns:
            return None
        message = self.bag.read(self.topics.truth, near[distances.argmin()])
        return returns_only(decode_depth(message, self.depth_unit))

    def _pair(self) -> NDArray[np.int64]:
        """The numbers of the image and of the sweep, for each frame."""
        images, sweeps = (self.bag.topics[n] for n in (self.topics.image, self.topics.lidar))
        pairer = Pairer(self._tolerance_ns, _PAIRING_CAPACITY)

        def pairs() -> Iterator[Pair]:
            for name, number in self.bag.order([self.topics.image, self.topics.lidar]):
                if name == self.topics.image:
                    yield from pairer.add_image(int(images.stamps_ns[number]), number)
                else:
                    stamp = int(sweeps.stamps_ns[number]) + self._offset_ns
                    yield from pairer.add_sweep(stamp, number)
            yield from pairer.flush()

        numbers = array("q", (number for pair in pairs() for number in (pair.image, pair.sweep)))
        if not numbers:
            offset = np.median(images.stamps_ns - images.log_ns)
            offset -= np.median(sweeps.stamps_ns - sweeps.log_ns)
            raise SdsmError(
                f"{self.description}: no sweep is stamped within {self._options.sync_tolerance} s "
                f"of an image. The camera runs at {_rate(images.log_ns):.1f} Hz and the LiDAR at "
                f"{_rate(sweeps.log_ns):.1f} Hz, and the camera's clock is about "
                f"{offset / SECOND_NS:.3f} s ahead; see --lidar-time-offset and --sync-tolerance"
            )
        if unpaired := len(sweeps) - len(numbers) // 2:
            self.skipped["the sweep has no image near it in time"] = unpaired
        return np.reshape(numbers, (-1, 2))

    @cached_property
    def _truth_order(self) -> NDArray[np.intp]:
        assert self.topics.truth is not None
        return np.argsort(self.bag.topics[self.topics.truth].stamps_ns, kind="stable")

    def _is_calibrated(self) -> bool:
        if self.topics.info is None or self.topics.lidar_is_cloud:
            return self.topics.lidar_is_cloud
        if calibration_field(self.bag.read(self.topics.info, 0), "k")[0] == 0:
            _log.warning("%s is not used: K[0] is 0, so it is not calibrated", self.topics.info)
            return False
        return True

    def _camera(self, index: int) -> Camera:
        """From the last CameraInfo before the image, or from the first."""
        assert self.topics.info is not None
        logged = self.bag.topics[self.topics.image].log_ns[self._pairs[index, 0]]
        after = np.searchsorted(self.bag.topics[self.topics.info].log_ns, logged, side="right")
        info = self.bag.read(self.topics.info, max(int(after) - 1, 0))
        info.header.frame_id = info.header.frame_id or self.frame_id
        return Camera.from_info(info, self._options.rectified)

    def _camera_from_lidar(self, lidar_frame: str, stamp: int | None) -> NDArray[np.float64]:
        if self._options.extrinsic is not None:
            return rigid.from_values(self._options.extrinsic)
        try:
            return self.tree.lookup(self._optical_frame, lidar_frame, stamp)
        except SdsmError as error:
            if stamp is not None:  # a mount that is published on /tf, slowly
                return self._camera_from_lidar(lidar_frame, None)
            raise SdsmError(f"{error}. Record /tf_static, or give --extrinsic") from error

    def _read_transforms(self) -> TransformTree:
        tree, problems = TransformTree(capacity=None), {}
        for name, number in self.bag.order((*self.topics.tf_static, *self.topics.tf)):
            try:
                tree.add(self.bag.read(name, number), static=name in self.topics.tf_static)
            except SdsmError as error:
                problems[name] = error
        for name, problem in problems.items():
            _log.warning("%s has transforms that are not used: %s", name, problem)
        return tree

    def _find_poses(self) -> tuple[Poses | None, NDArray[np.float64]]:
        """The poses of some body, from odometry or else /tf, and body_from_camera."""
        frame, frame_from_camera = self._optical_frame, np.eye(4)
        if self._options.extrinsic is not None and self.topics.lidar_is_cloud:
            frame = self._lidar_frame
            frame_from_camera = rigid.inverse(rigid.from_values(self._options.extrinsic))
        if self.topics.odometry is not None:
            try:
                body = self.bag.read(self.topics.odometry, 0).child_frame_id or "base_link"
                body_from_camera = self.tree.lookup(body, frame) @ frame_from_camera
                return self._read_odometry(self.topics.odometry), body_from_camera
            except SdsmError as error:
                _log.warning("%s is not used: %s", self.topics.odometry, error)
        world = self.tree.world_frame(frame)
        if world is not None:
            poses = self.tree.poses(world, frame)
            samples = (poses.at(self.stamp_of(i)) for i in range(0, len(self), len(self) // 16 + 1))
            known = [pose for pose in samples if pose is not None]
            if any(not np.allclose(pose, known[0], 0, 1e-9) for pose in known):  # not just a mount
                _log.info("poses come from the transform of %s in %s", frame, world)
                return poses, frame_from_camera
        return None, frame_from_camera

    def _read_odometry(self, name: str) -> PoseTrack:
        track, bad = PoseTrack(capacity=None), 0
        for number in range(len(self.bag.topics[name])):
            try:
                message: Any = self.bag.read(name, number)
                track.add(stamp_ns(message.header), rigid.from_message(message.pose.pose))
            except SdsmError:
                bad += 1
        step = len(self) // 16 + 1
        if all(track.at(self.stamp_of(index)) is None for index in range(0, len(self), step)):
            raise SdsmError("it has no valid pose near the images' stamps")
        if bad:
            _log.warning("%d message(s) of %s hold no valid pose", bad, name)
        return track


def _rate(times_ns: NDArray[np.int64]) -> float:
    return float((len(times_ns) - 1) * SECOND_NS / max(times_ns[-1] - times_ns[0], 1))
