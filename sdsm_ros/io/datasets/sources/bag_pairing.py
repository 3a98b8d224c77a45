"""Which messages of a bag make each frame, as the node's synchronizer decides it."""

import logging
from array import array
from collections import Counter
from collections.abc import Callable, Iterator
from functools import lru_cache, partial

import numpy as np

from sdsm_ros.arrays import Flags
from sdsm_ros.errors import SdsmError
from sdsm_ros.io.bags.reader import Bag
from sdsm_ros.io.datasets.options import DataOptions
from sdsm_ros.io.datasets.sources.bag_topics import Topics
from sdsm_ros.sensors.arrivals import Arrival, Lidar, Match, ScanTime
from sdsm_ros.sensors.capture import arc_of, measure_scan
from sdsm_ros.sensors.messages import PointCloud2
from sdsm_ros.sensors.rig import Placement
from sdsm_ros.sensors.slices import Arc
from sdsm_ros.sensors.stamps import SECOND_NS, FrameTimes, frame_name
from sdsm_ros.sensors.timing import Synchronizer

SAMPLES = 8
_CAPACITY = 1000  # only numbers wait, so a topic may lag by minutes
# A long bag has too many matches to keep as objects, so each LiDAR message of a frame is a row.
_PART = np.dtype(
    [(name, "i8") for name in ("image", "rank", "sweep", "epoch", "is_timed")]
    + [("times", "i8", 3)]
)
Place = Callable[[Match], Placement]

_log = logging.getLogger(__name__)


def spread(count: int) -> range:
    return range(0, count, count // SAMPLES + 1)


class BagPairing:
    """A sequence of matches. `skipped` counts the sweeps that are in none."""

    def __init__(self, bag: Bag, topics: Topics, options: DataOptions, place: Place) -> None:
        self._bag, self._topics = bag, topics
        self._frame_names = [[*bag.topics[name].frames, ""] for name in topics.lidars]
        self._used = [self._used_of(rank, options) for rank in range(len(topics.lidars))]
        if not any(each.any() for each in self._used):
            found = ", ".join(name for names in self._frame_names for name in names if name)
            raise SdsmError(
                f"no cloud has the --lidar-frame {options.lidar_frame}; they have {found}"
            )
        led, rows, starts = array("b"), array("q"), array("q", [0])
        synchronizer = Synchronizer(options, _CAPACITY, lambda _: led.append(1))
        self._check_placeable(synchronizer, place)
        for match in self._matches(synchronizer, place):
            for part in match.parts:
                rows.extend((part.image.item, part.sweep.lidar.rank, part.sweep.item, part.epoch))
                rows.extend((bool(part.times), *(part.times or (0, 0, 0))))
            starts.append(starts[-1] + len(match.parts))
        if not rows:
            raise SdsmError(self._unpaired_advice(synchronizer))
        self._parts, self._starts = np.frombuffer(rows, _PART), np.array(starts)
        lost = sum(bag.topics[name].lost for name in topics.lidars)
        self.skipped = +Counter(
            {
                "the sweep has no image near it in time": len(led) - len(self),
                "the sweep was in a damaged part of the file": lost,
            }
        )
        self._report_absences()

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __getitem__(self, index: int) -> Match:
        index, parts = range(len(self))[index], []
        for image, rank, sweep, epoch, is_timed, times in self._parts[
            self._starts[index] : self._starts[index + 1]
        ].tolist():
            arrivals = self._image(image), self._sweep(rank, sweep)
            parts.append(Match(*arrivals, FrameTimes(*times.tolist()) if is_timed else None, epoch))
        first = parts[0]
        return Match(first.image, first.sweep, first.times, first.epoch, tuple(parts[1:]))

    def lidars(self) -> Counter[Lidar]:
        """How many frames each LiDAR is in."""
        counts = Counter[Lidar]()
        frame_of = np.repeat(np.arange(len(self)), np.diff(self._starts))
        for rank, name in enumerate(self._topics.lidars):
            own = self._parts["rank"] == rank
            numbers = self._parts["sweep"][own]
            kinds = self._bag.topics[name].index["frame"][numbers] * self._topics.lidar_is_cloud
            for kind, first in zip(*np.unique(kinds, return_index=True), strict=True):
                lidar = self._sweep(rank, int(numbers[first])).lidar
                counts[lidar] = len(np.unique(frame_of[own][kinds == kind]))
        return counts

    def _used_of(self, rank: int, options: DataOptions) -> Flags:
        only = frame_name(options.lidar_frame or "")
        wanted = np.array([not only or name == only for name in self._frame_names[rank]])
        return np.asarray(wanted[self._bag.topics[self._topics.lidars[rank]].index["frame"]])

    def _image(self, number: int) -> Arrival:
        log_ns, stamp_ns, *_ = self._bag.topics[self._topics.image].index[number].tolist()
        return Arrival(number, stamp_ns, log_ns)

    def _sweep(self, rank: int, number: int) -> Arrival:
        name = self._topics.lidars[rank]
        log_ns, stamp_ns, frame, *_ = self._bag.topics[name].index[number].tolist()
        lidar = Lidar(rank, name, self._frame_names[rank][frame] * self._topics.lidar_is_cloud)
        return Arrival(number, stamp_ns, log_ns, lidar)

    def _check_placeable(self, synchronizer: Synchronizer, place: Place) -> None:
        """Refuse the bag only if none of a sample of its sweeps has a calibration and a mount."""
        for rank, used in enumerate(self._used):
            numbers = np.flatnonzero(used)
            for number in numbers[spread(len(numbers))].tolist():
                if not (refusal := place(synchronizer.lone(self._sweep(rank, number))).refusal):
                    return
        raise SdsmError(str(refusal))

    def _matches(self, synchronizer: Synchronizer, place: Place) -> Iterator[Match]:
        topics, warnings = self._topics, dict[Lidar | str, str]()

        @lru_cache(maxsize=2)
        def read(sweep: Arrival) -> PointCloud2 | None:
            try:
                return self._bag.read(sweep.lidar.topic, sweep.item)
            except SdsmError:
                return None

        def measure(sweep: Arrival) -> ScanTime | None:
            if not topics.lidar_is_cloud:
                return ScanTime()
            if (cloud := read(sweep)) is None:
                return None
            return measure_scan(cloud, lambda: place(synchronizer.lone(sweep)))

        def look(sweep: Arrival) -> Arc | None:
            return arc_of(cloud) if topics.lidar_is_cloud and (cloud := read(sweep)) else None

        for name, number in self._bag.order((topics.image, *topics.lidars)):
            if name == topics.image:
                yield from synchronizer.add_image(self._image(number))
            elif self._used[rank := topics.lidars.index(name)][number]:
                sweep = self._sweep(rank, number)
                asks = partial(measure, sweep), partial(look, sweep)
                yield from synchronizer.add_sweep(sweep, *asks)
            if text := synchronizer.stamp_warning(topics.image, topics.lidars[0]):
                warnings[text] = text
            warnings.update(synchronizer.clock_warnings().items())
        yield from synchronizer.flush()
        for text in warnings.values():
            _log.warning("%s", text)

    def _unpaired_advice(self, synchronizer: Synchronizer) -> str:
        both = [self._bag.topics[name] for name in (self._topics.image, self._topics.lidars[0])]
        leads = [np.median(topic.stamps_ns - topic.log_ns) for topic in both]
        image_hz, sweep_hz = (
            float((len(topic) - 1) * SECOND_NS / (int(np.ptp(topic.log_ns)) or 1)) for topic in both
        )
        return synchronizer.unpaired_advice(image_hz, sweep_hz, (leads[0] - leads[1]) / SECOND_NS)

    def _report_absences(self) -> None:
        counts = self.lidars()
        for rank, name in enumerate(self._topics.lidars):
            if self._used[rank].any() and all(lidar.rank != rank for lidar in counts):
                _log.warning("no sweep of %s is near a frame in time, so none is used", name)
        for lidar, count in counts.items():
            if count < len(self) - 2:  # at the ends of a recording, one may well be missing
                _log.warning("%s is missing from %d frame(s)", lidar, len(self) - count)
