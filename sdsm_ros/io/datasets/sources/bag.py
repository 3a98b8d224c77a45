"""A bag as frames, by the pairing and the rig that the node uses."""

import logging
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

from sdsm_ros.arrays import Floats, Rgb
from sdsm_ros.errors import SdsmError, prefixed
from sdsm_ros.io.bags.reader import Bag
from sdsm_ros.io.datasets.dataset import GROUND_TRUTH, Dataset, returns_only
from sdsm_ros.io.datasets.frame import LoneImage, Reading
from sdsm_ros.io.datasets.options import DataOptions
from sdsm_ros.io.datasets.recent import Recent
from sdsm_ros.io.datasets.sources.bag_pairing import BagPairing, spread
from sdsm_ros.io.datasets.sources.bag_rig import RecordedRig
from sdsm_ros.io.datasets.sources.bag_topics import choose_topics
from sdsm_ros.sensors import projection
from sdsm_ros.sensors.arrivals import CAMERA, Match, Sensor
from sdsm_ros.sensors.between import lone_match
from sdsm_ros.sensors.capture import capture
from sdsm_ros.sensors.images import decode_color, decode_depth
from sdsm_ros.sensors.moment import Moment
from sdsm_ros.sensors.probing import Probe
from sdsm_ros.sensors.rig import Placement
from sdsm_ros.sensors.stamps import SECOND_NS

_log = logging.getLogger(__name__)


class BagDataset(Dataset):
    """One frame for each sweep that has an image. `bag` and `topics` serve a player."""

    def __init__(self, path: str | Path, options: DataOptions) -> None:
        super().__init__(str(path))
        self.bag, self.skips_bad_frames = Bag(path), True
        self.topics = topics = choose_topics(self.bag, options)
        _log.info("%s: %s", path, topics)
        self.depth_unit = options.depth_unit or options.bag_depth_unit
        self.truth_kind = GROUND_TRUTH if topics.truth else None
        self._options = replace(options, depth_unit=self.depth_unit)
        self._rig, self._said = RecordedRig(self.bag, topics, options), set[str]()
        self._placements: Recent[Placement] = Recent(64)
        self._moments: Recent[Moment] = Recent(3)
        self._runs: dict[Sensor, tuple[set[int], int]] = {}  # a repeated print, since when
        with prefixed(f"{self.description}: "):
            self.pairing = BagPairing(self.bag, topics, options, partial(self.place, posed=False))
        self.skipped += self.pairing.skipped
        self.lidar_frame = self.match(0).sweep.sensor.frame
        first = self.placement(0)
        self.optical_frame, self.transforms = first.optical_frame, deepcopy(self._rig.tree)
        self.frame_id, self.is_registered = first.frame_id, first.is_registered
        self.is_recording = self._is_calibrated(first)
        self.has_poses = self.is_recording and self._report_poses()

    def __len__(self) -> int:
        return len(self.pairing)

    def stamp_of(self, index: int) -> int:
        match = self.match(index)
        return match.times.image_ns if match.times else match.image.at_ns

    def image(self, index: int) -> Rgb:
        return self._moment(index).image(partial(self._first_of, index))

    def sweep(self, index: int) -> Reading:
        found = self._moment(index).lidar(partial(self._first_of, index))
        placement, lidar, stamp = found.placement, found.lidar, self.stamp_of(index)
        camera, pose = placement.camera, placement.where.pose
        for text in (*placement.warnings, found.warning):
            self._warn(text)
        if 2 < index < len(self) - 3:  # at the ends of a recording, poses may well be missing
            self._warn(placement.where.problem, "poses")
        if not isinstance(lidar, list):
            return Reading(returns_only(lidar), camera, stamp, pose)
        assert camera is not None
        whole, projected = projection.joined(lidar), projection.project_sweeps(lidar, camera)
        if projected.warning and projected.warning != found.warning:
            self._warn(f"frame {self.name_of(index)}: {projected.warning}", "projection")
        scan = whole.camera_from_lidar, whole.decoded, whole.motion, tuple(lidar)
        return Reading(projected.sparse, camera, stamp, pose, *scan)

    def images_after(self, index: int) -> Iterator[LoneImage]:
        match, topic = self.match(index), self.topics.image
        last_ns, count = match.image.stamp_ns, len(self.bag.topics[topic])
        end = self.match(index + 1).image.item if index + 1 < len(self) else count
        for number in range(cast(int, match.image.item) + 1, cast(int, end)):
            if (image := self.pairing.arrival(CAMERA, number)).stamp_ns > last_ns:
                with suppress(SdsmError):  # a damaged one gets no depth
                    rgb, last_ns = decode_color(self.bag.read(topic, number)), image.stamp_ns
                    yield LoneImage(rgb, last_ns, self.place(lone_match(match, image)).where.pose)

    def truth(self, index: int) -> Floats | None:
        if self.topics.truth is None:
            return None
        # By the stamps, or by the log times where the camera's stamps stand still.
        topic, image = self.bag.topics[self.topics.truth], self.match(index).image
        stamps = self.bag.topics[self.topics.image].stamps_ns
        is_stuck = len(stamps) > 1 and stamps[0] == stamps[-1] == stamps[len(stamps) // 2]
        lags = topic.log_ns - image.at_ns if is_stuck else topic.stamps_ns - image.stamp_ns
        if abs(lags).min() > self._options.sync_tolerance * SECOND_NS:
            return None
        message = self.bag.read(self.topics.truth, int(abs(lags).argmin()))
        return returns_only(decode_depth(message, self.depth_unit))

    def placement(self, index: int) -> Placement:
        """The calibration, mount and pose of a frame's first sweep."""
        return self._placements.get(index, lambda at: self.place(self.match(at).parts[0]))

    def place(self, part: Match, posed: bool = True) -> Placement:
        return self._rig.place(part, posed and self._options.poses == "recorded")

    def match(self, index: int) -> Match:
        return self.pairing[index]

    def _moment(self, index: int) -> Moment:
        def make(at: int) -> Moment:
            match = self.match(at)
            place = self.place if match.others else lambda _: self.placement(at)
            return Moment(match, self._options, Probe(self.pairing.read, place), not at)

        return self._moments.get(index, make)

    def _first_of(self, index: int, sensor: Sensor) -> Moment:
        own = (now := self._moment(index)).prints[sensor]

        def is_same(at: int) -> bool:
            return self._moment(at).prints.get(sensor) == own

        if index < 1 or not is_same(index - 1):
            return now
        known, first = self._runs.get(sensor, (None, 0))
        if known != own or first >= index:
            first = bisect_left(range(index - 1), True, key=is_same)
            self._runs[sensor] = own, first
        return self._moment(first)

    def _is_calibrated(self, first: Placement) -> bool:
        if not self.topics.lidar_is_cloud:  # the depth image's size decides
            message = self.bag.first(self.topics.lidars[0])
            with suppress(SdsmError):
                first = capture(message, first, self._options).placement
        for text in first.warnings:
            self._warn(text)
        for text in first.notes:
            _log.info("%s", text)
        return first.camera is not None

    def _report_poses(self) -> bool:
        """Log where poses come from, and return whether a sample of the frames has any."""
        sample = (self.placement(index).where for index in spread(len(self)))
        best = next((each for each in sample if each.source), None) or self.placement(0).where
        if source := best.source:
            _log.info("poses come from %s, of %s in %s", source.kind, source.body, source.world)
        self._warn(best.problem, "poses")
        return source is not None

    def _warn(self, text: str | None, key: str | None = None) -> None:
        if text and (key or text) not in self._said:
            self._said.add(key or text)
            _log.warning("%s", text)
