"""A bag as frames, by the pairing and the rig that the node uses."""

import logging
from contextlib import suppress
from copy import deepcopy
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from sdsm_ros.arrays import Floats, Rgb
from sdsm_ros.errors import SdsmError
from sdsm_ros.io.bags.reader import Bag
from sdsm_ros.io.datasets.dataset import GROUND_TRUTH, Dataset, returns_only
from sdsm_ros.io.datasets.frame import Reading
from sdsm_ros.io.datasets.options import DataOptions
from sdsm_ros.io.datasets.recent import Recent
from sdsm_ros.io.datasets.sources.bag_pairing import BagPairing, spread
from sdsm_ros.io.datasets.sources.bag_rig import RecordedRig
from sdsm_ros.io.datasets.sources.bag_topics import choose_topics
from sdsm_ros.sensors import projection
from sdsm_ros.sensors.arrivals import Match
from sdsm_ros.sensors.capture import Capture, capture, capture_frame
from sdsm_ros.sensors.images import decode_color, decode_depth
from sdsm_ros.sensors.rig import Placement, Request
from sdsm_ros.sensors.stamps import SECOND_NS, frame_name

_log = logging.getLogger(__name__)


class BagDataset(Dataset):
    """One frame for each sweep that has an image. `bag` and `topics` serve a player."""

    def __init__(self, path: str | Path, options: DataOptions) -> None:
        super().__init__(str(path))
        self.bag, self._options, self.skips_bad_frames = Bag(path), options, True
        self.topics = topics = choose_topics(self.bag, options)
        _log.info("%s: %s", path, topics)
        self.depth_unit = options.depth_unit or options.bag_depth_unit
        self.truth_kind = GROUND_TRUTH if topics.truth else None
        self.frame_id = frame_name(self.bag.first(topics.image).header.frame_id)
        self._rig, self._said = RecordedRig(self.bag, topics, options), set[str]()
        self._placements: Recent[Placement] = Recent(64)
        try:
            self.pairing = BagPairing(self.bag, topics, options, partial(self.place, posed=False))
        except SdsmError as error:
            raise SdsmError(f"{self.description}: {error}") from error
        self.skipped += self.pairing.skipped
        self.lidar_frame = self.match(0).sweep.lidar.frame
        first = self.placement(0)
        self.optical_frame, self.transforms = first.optical_frame, deepcopy(self._rig.tree)
        self.frame_id = self.frame_id or first.optical_frame
        self.is_registered = first.is_registered
        self.is_recording = self._is_calibrated(first)
        self.has_poses = self.is_recording and self._report_poses()

    def __len__(self) -> int:
        return len(self.pairing)

    def stamp_of(self, index: int) -> int:
        match = self.match(index)
        return match.times.image_ns if match.times else match.image.at_ns

    def image(self, index: int) -> Rgb:
        return decode_color(self.bag.read(self.topics.image, self.match(index).image.item))

    def sweep(self, index: int) -> Reading:
        match = self.match(index)

        def take(part: Match) -> Capture:
            message = self.bag.read(part.sweep.lidar.topic, part.sweep.item)
            placement = self.place(part) if match.others else self.placement(index)
            return capture(message, placement, self.depth_unit, self._options.cloud_unit)

        found = capture_frame(match, self._options, take)
        placement, lidar, stamp = found.placement, found.lidar, self.stamp_of(index)
        camera, pose = placement.camera, placement.where.pose
        for text in (*placement.warnings, found.warning):
            self._warn(text)
        if not isinstance(lidar, list):
            return Reading(returns_only(lidar), camera, stamp, pose)
        assert camera is not None
        whole, projected = projection.joined(lidar), projection.project_sweeps(lidar, camera)
        if projected.warning and projected.warning != found.warning:
            self._warn(f"frame {self.name_of(index)}: {projected.warning}", "projection")
        scan = whole.camera_from_lidar, whole.decoded, whole.motion, tuple(lidar)
        return Reading(projected.sparse, camera, stamp, pose, *scan)

    def truth(self, index: int) -> Floats | None:
        if self.topics.truth is None:
            return None
        # By the stamps, or by the log times where the camera's stamps stand still.
        topic, image = self.bag.topics[self.topics.truth], self.match(index).image
        if self._has_running_stamps:
            distances = np.abs(topic.stamps_ns - image.stamp_ns)
        else:
            distances = np.abs(topic.log_ns - image.at_ns)
        if distances.min() > self._options.sync_tolerance * SECOND_NS:
            return None
        message = self.bag.read(self.topics.truth, int(distances.argmin()))
        return returns_only(decode_depth(message, self.depth_unit))

    def placement(self, index: int) -> Placement:
        """The calibration, mount and pose of a frame's first sweep."""
        return self._placements.get(index, lambda at: self.place(self.match(at).parts[0]))

    def place(self, part: Match, posed: bool = True) -> Placement:
        frames = self.frame_id, part.sweep.lidar.frame if self.topics.lidar_is_cloud else None
        wants_pose = posed and self._options.poses == "recorded"
        return self._rig.place(Request(part, self.topics.image, *frames, wants_pose))

    def match(self, index: int) -> Match:
        return self.pairing[index]

    @cached_property
    def _has_running_stamps(self) -> bool:
        stamps = self.bag.topics[self.topics.image].stamps_ns
        return len(stamps) == 1 or bool(np.ptp(stamps))

    def _is_calibrated(self, first: Placement) -> bool:
        if not self.topics.lidar_is_cloud:  # the depth image's size decides
            message = self.bag.first(self.topics.lidars[0])
            with suppress(SdsmError):
                first = capture(message, first, self.depth_unit).placement
        for text in first.warnings:
            self._warn(text)
        for text in first.notes:
            _log.info("%s", text)
        return first.camera is not None

    def _report_poses(self) -> bool:
        """Log where poses come from, and return whether a sample of the frames has any."""
        if self._options.poses != "recorded":
            return False
        problem = None
        for index in spread(len(self)):
            where = self.placement(index).where
            if source := where.source:
                _log.info("poses come from %s, of %s in %s", source.kind, source.body, source.world)
                if where.problem:
                    _log.warning("%s, so /tf is used", where.problem)
                return True
            problem = problem or where.problem
        if problem:
            _log.warning("poses are not used: %s", problem)
        return False

    def _warn(self, text: str | None, key: str | None = None) -> None:
        if text and (key or text) not in self._said:
            self._said.add(key or text)
            _log.warning("%s", text)
