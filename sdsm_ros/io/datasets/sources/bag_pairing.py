"""Which messages of a bag make each frame, as the node's synchronizer decides it."""

import logging
from array import array
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import cast

import numpy as np

from sdsm_ros.arrays import Flags
from sdsm_ros.errors import SdsmError
from sdsm_ros.io.bags.messages import CLOUD
from sdsm_ros.io.bags.reader import Bag
from sdsm_ros.io.datasets.options import DataOptions
from sdsm_ros.io.datasets.sources.bag_topics import Topics
from sdsm_ros.sensors.arrivals import CAMERA, Arrival, Match, Sensor
from sdsm_ros.sensors.messages import AnyImage, PointCloud2
from sdsm_ros.sensors.probing import Probe
from sdsm_ros.sensors.rig import Placement
from sdsm_ros.sensors.stamps import FrameTimes, frame_name
from sdsm_ros.sensors.timing import Synchronizer

SAMPLES = 8
_CAPACITY = 1000  # only numbers wait, so a topic may lag by minutes
# A long bag has too many matches to keep as objects, so each LiDAR message of a frame is a row.
_COLUMNS = 8
Place = Callable[[Match], Placement]

_log = logging.getLogger(__name__)


def spread(count: int) -> range:
    return range(0, count, count // SAMPLES + 1)


class BagPairing:
    """A sequence of matches. `skipped` counts the sweeps that are in none."""

    def __init__(self, bag: Bag, topics: Topics, options: DataOptions, place: Place) -> None:
        self._bag, self._topics = bag, topics
        self._used = [self._used_of(name, options) for name in topics.lidars]
        if not any(each.any() for each in self._used):
            found = ", ".join(frame for name in topics.lidars for frame in bag.topics[name].frames)
            raise SdsmError(f"no cloud has that --lidar-frame; they have {found}")
        led, rows, starts = array("b"), array("q"), array("q", [0])
        camera = self.arrival(CAMERA, 0).sensor
        synchronizer = Synchronizer(options, _CAPACITY, Probe(self.read, place), camera)
        synchronizer.on_sweep = lambda _: led.append(1)
        self.lidars = Counter[Sensor]()  # how many frames each is in
        self._check_placeable(synchronizer, place)
        for match in self._matches(synchronizer):
            self.lidars.update({part.sweep.sensor for part in match.parts})
            for part in match.parts:
                image, sweep = cast(tuple[int, int], (part.image.item, part.sweep.item))
                rows.extend((image, part.sweep.sensor.rank, sweep, part.epoch))
                rows.extend((bool(part.times), *(part.times or (0, 0, 0))))
            starts.append(starts[-1] + len(match.parts))
        if not rows:
            raise SdsmError(synchronizer.unpaired_advice())
        self._parts, self._starts = np.reshape(rows, (-1, _COLUMNS)), np.array(starts)
        lost = sum(bag.topics[name].lost for name in topics.lidars)
        self.skipped = Counter({"the sweep has no image near it in time": len(led) - len(self)})
        self.skipped += Counter({"the sweep was in a damaged part of the file": lost})
        self._report_absences(options)

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __getitem__(self, index: int) -> Match:
        start, end = self._starts[(at := range(len(self))[index]) : at + 2]
        parts = []
        for image, rank, sweep, epoch, is_timed, *times in self._parts[start:end].tolist():
            arrivals = self.arrival(CAMERA, image), self.arrival(rank, sweep)
            parts.append(Match(*arrivals, FrameTimes(*times) if is_timed else None, epoch))
        return replace(parts[0], others=tuple(parts[1:]))

    def read(self, message: Arrival) -> PointCloud2 | AnyImage:
        return self._bag.read(message.sensor.topic, cast(int, message.item))

    def _used_of(self, name: str, options: DataOptions) -> Flags:
        only, topic = frame_name(options.lidar_frame or ""), self._bag.topics[name]
        return np.asarray((topic.index["frame"] == topic.frames.get(only, -2)) | (not only))

    def arrival(self, rank: int, number: int) -> Arrival:
        topic = self._bag.topics[name := (*self._topics.lidars, self._topics.image)[rank]]
        log_ns, stamp_ns, frame, *_ = topic.index[number].tolist()
        sensor = Sensor(rank, name, [*topic.frames, ""][frame], topic.type == CLOUD)
        return Arrival(number, stamp_ns, log_ns, sensor)

    def _check_placeable(self, synchronizer: Synchronizer, place: Place) -> None:
        """Refuse the bag only if none of a sample of its sweeps has a calibration and a mount."""
        for rank, used in enumerate(self._used):
            numbers = np.flatnonzero(used)
            for number in numbers[spread(len(numbers))].tolist():
                if not (refusal := place(synchronizer.lone(self.arrival(rank, number))).refusal):
                    return
        raise SdsmError(str(refusal))

    def _matches(self, synchronizer: Synchronizer) -> Iterator[Match]:
        topics, warnings = self._topics, dict[str, str]()
        for name, number in self._bag.order((topics.image, *topics.lidars)):
            if name == topics.image:
                yield from synchronizer.add_image(self.arrival(CAMERA, number))
            elif self._used[rank := topics.lidars.index(name)][number]:
                yield from synchronizer.add_sweep(self.arrival(rank, number))
                warnings |= synchronizer.warnings()
        yield from synchronizer.flush()
        for text in warnings.values():
            _log.warning("%s", text)

    def _report_absences(self, options: DataOptions) -> None:
        bag, counts = self._bag, self.lidars
        clouds = [
            Sensor(0, n, frame) for n in bag.names_of(CLOUD) for frame in bag.topics[n].frames
        ]
        if text := options.naming_warning({*clouds, *counts}):
            _log.warning("%s", text)
        for rank, name in enumerate(self._topics.lidars):
            if self._used[rank].any() and all(lidar.rank != rank for lidar in counts):
                _log.warning("no sweep of %s is near a frame in time, so none is used", name)
        for lidar, count in counts.items():
            if count < len(self) - 2:  # at the ends of a recording, one may well be missing
                _log.warning("%s is missing from %d frame(s)", lidar, len(self) - count)
