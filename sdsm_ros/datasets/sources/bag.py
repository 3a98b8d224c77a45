"""A bag as frames, by the pairing and the rig that the node uses."""

import logging
from array import array
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sdsm_ros.bags.reader import Bag
from sdsm_ros.datasets.dataset import GROUND_TRUTH, Dataset, returns_only
from sdsm_ros.datasets.frame import Reading
from sdsm_ros.datasets.options import DataOptions
from sdsm_ros.datasets.recent import Recent
from sdsm_ros.datasets.sources.bag_rig import RecordedRig
from sdsm_ros.datasets.sources.bag_topics import choose_topics
from sdsm_ros.errors import SdsmError
from sdsm_ros.sensors import projection
from sdsm_ros.sensors.capture import capture, has_point_times, measure_scan
from sdsm_ros.sensors.clouds import RawCloud
from sdsm_ros.sensors.images import decode_color, decode_depth
from sdsm_ros.sensors.rig import Placement, Request
from sdsm_ros.sensors.stamps import SECOND_NS, FrameTimes, frame_name
from sdsm_ros.sensors.timing import Arrival, Match, ScanTime, Synchronizer

_PAIRING_CAPACITY = 1000  # only numbers wait, so a topic may lag by minutes
_SAMPLES = 8
# A frame's numbers of the image and the sweep, its epoch, whether it has times, and those.
_FRAME = np.dtype(
    [(name, "i8") for name in ("image", "sweep", "epoch", "is_timed")] + [("times", "i8", 3)]
)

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
        self.frame_id, self.lidar_frame = (
            frame_name(self.bag.first(name).header.frame_id)
            for name in (topics.image, topics.lidar)
        )
        self._rig, self._said = RecordedRig(self.bag, topics, options), set[str]()
        self._placements: Recent[tuple[str, Placement]] = Recent(64)
        self._frames = self._pair()
        first = self.placement(0)
        self.optical_frame, self.transforms = first.optical_frame, deepcopy(self._rig.tree)
        self.is_recording = self._is_calibrated(first)
        self.has_poses = self.is_recording and self._report_poses()

    def __len__(self) -> int:
        return len(self._frames)

    def name_of(self, index: int) -> str:
        return f"{index:06d}"

    def stamp_of(self, index: int) -> int:
        match = self.match(index)
        return match.times.image_ns if match.times else match.image.at_ns

    def image(self, index: int) -> NDArray[np.uint8]:
        return decode_color(self.bag.read(self.topics.image, self._frames[index]["image"]))

    def sweep(self, index: int) -> Reading:
        message = self.bag.read(self.topics.lidar, self._frames[index]["sweep"])
        found = capture(message, self.placement(index, message.header.frame_id), self.depth_unit)
        placement, lidar, stamp = found.placement, found.lidar, self.stamp_of(index)
        camera, pose = placement.camera, placement.where.pose
        for text in (*placement.warnings, found.warning):
            self._warn(text)
        if not isinstance(lidar, projection.Sweep):
            return Reading(returns_only(lidar), camera, stamp, pose)
        assert camera is not None and isinstance(lidar.cloud, RawCloud)
        cloud, mount = lidar.cloud.decode(), lidar.camera_from_lidar
        projected = projection.project_cloud(cloud, camera, mount, lidar.motion)
        if projected.warning and projected.warning != found.warning:
            self._warn(f"frame {self.name_of(index)}: {projected.warning}", "projection")
        return Reading(projected.sparse, camera, stamp, pose, mount, cloud, lidar.motion)

    def truth(self, index: int) -> NDArray[np.float32] | None:
        if self.topics.truth is None:
            return None
        (times, order), image = self._truth_times, self.match(index).image
        wanted = image.stamp_ns if self._has_running_stamps else image.at_ns
        at = int(np.searchsorted(times, wanted, sorter=order))
        near = order[max(at - 1, 0) : at + 1]
        distances = np.abs(times[near] - wanted)
        if distances.min() > self._options.sync_tolerance * SECOND_NS:
            return None
        message = self.bag.read(self.topics.truth, near[distances.argmin()])
        return returns_only(decode_depth(message, self.depth_unit))

    def placement(self, index: int, lidar_frame: str | None = None) -> Placement:
        """What the rig says of a frame."""
        frame = self.lidar_frame if lidar_frame is None else frame_name(lidar_frame)

        def place(index: int) -> tuple[str, Placement]:
            wants_pose = self._options.poses == "recorded"
            return frame, self._place(self.match(index), frame, wants_pose)

        placed_in, placement = self._placements.get(index, place)
        return placement if placed_in == frame else place(index)[1]

    def _place(self, match: Match, lidar_frame: str, wants_pose: bool) -> Placement:
        frames = self.frame_id, lidar_frame if self.topics.lidar_is_cloud else None
        return self._rig.place(Request(match, self.topics.image, *frames, wants_pose))

    def _arrival(self, topic: str, number: int) -> Arrival:
        found = self.bag.topics[topic]
        return Arrival(number, int(found.stamps_ns[number]), int(found.log_ns[number]))

    def match(self, index: int) -> Match:
        image, sweep, epoch, is_timed, times = self._frames[index].tolist()
        arrivals = self._arrival(self.topics.image, image), self._arrival(self.topics.lidar, sweep)
        return Match(*arrivals, FrameTimes(*times.tolist()) if is_timed else None, epoch)

    def _pair(self) -> NDArray[np.void]:
        names = self.topics.image, self.topics.lidar
        images, sweeps = (self.bag.topics[name] for name in names)
        synchronizer = Synchronizer(self._options, _PAIRING_CAPACITY)
        self._check_placeable(synchronizer)

        def matches() -> Iterator[Match]:
            for name, number in self.bag.order(names):
                arrival = self._arrival(name, number)
                if name == self.topics.image:
                    yield from synchronizer.add_image(arrival)
                else:
                    measure = partial(self._measure, synchronizer.lone(arrival))
                    yield from synchronizer.add_sweep(arrival, measure)
                self._warn(synchronizer.stamp_warning(*names))
            yield from synchronizer.flush()

        rows = array("q")
        for match in matches():
            rows.extend((match.image.item, match.sweep.item, match.epoch, bool(match.times)))
            rows.extend(match.times or (0, 0, 0))
        if not rows:
            leads = [np.median(topic.stamps_ns - topic.log_ns) for topic in (images, sweeps)]
            rates = _rate(images.log_ns), _rate(sweeps.log_ns)
            advice = synchronizer.unpaired_advice(*rates, float(leads[0] - leads[1]) / SECOND_NS)
            raise SdsmError(f"{self.description}: {advice}")
        frames = np.frombuffer(rows, _FRAME)
        if unpaired := len(sweeps) - len(frames):
            self.skipped["the sweep has no image near it in time"] = unpaired
        if sweeps.lost:
            self.skipped["the sweep was in a damaged part of the file"] = sweeps.lost
        return frames

    def _check_placeable(self, synchronizer: Synchronizer) -> None:
        """A mount that comes late costs the frames before it, and not the bag."""
        for number in _spread(len(self.bag.topics[self.topics.lidar])):
            lone = synchronizer.lone(self._arrival(self.topics.lidar, number))
            if not (refusal := self._place(lone, self.lidar_frame, wants_pose=False).refusal):
                return
        raise SdsmError(f"{self.description}: {refusal}")

    def _measure(self, lone: Match) -> ScanTime | None:
        if not self.topics.lidar_is_cloud:
            return ScanTime()
        try:
            cloud = self.bag.read(self.topics.lidar, lone.sweep.item)
        except SdsmError:
            return None
        if not has_point_times(cloud):
            return ScanTime()
        return measure_scan(cloud, self._place(lone, cloud.header.frame_id, wants_pose=False))

    @cached_property
    def _has_running_stamps(self) -> bool:
        stamps = self.bag.topics[self.topics.image].stamps_ns
        return len(stamps) == 1 or bool(np.ptp(stamps))

    @cached_property
    def _truth_times(self) -> tuple[NDArray[np.int64], NDArray[np.intp]]:
        assert self.topics.truth is not None
        topic = self.bag.topics[self.topics.truth]
        times = np.array(topic.stamps_ns if self._has_running_stamps else topic.log_ns)
        return times, np.argsort(times, kind="stable")

    def _is_calibrated(self, first: Placement) -> bool:
        if not self.topics.lidar_is_cloud:  # the depth image's size decides
            message = self.bag.first(self.topics.lidar)
            with suppress(SdsmError):
                first = capture(message, first, self.depth_unit).placement
        for text in first.warnings:
            self._warn(text)
        for text in first.notes:
            _log.info("%s", text)
        return first.camera is not None

    def _report_poses(self) -> bool:
        """Whether any of a few frames has a pose."""
        if self._options.poses != "recorded":
            return False
        problem = None
        for index in _spread(len(self)):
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


def _spread(count: int) -> range:
    return range(0, count, count // _SAMPLES + 1)


def _rate(times_ns: NDArray[np.int64]) -> float:
    return float((len(times_ns) - 1) * SECOND_NS / max(times_ns[-1] - times_ns[0], 1))
