"""Feeding the rig from a bag, as a node with endless patience would be fed.

Only the messages around the frames that are asked for are decoded.
"""

import logging
from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from itertools import chain

import numpy as np

from sdsm_ros.errors import SdsmError
from sdsm_ros.io.bags.messages import TF as TF_TYPE
from sdsm_ros.io.bags.reader import Bag
from sdsm_ros.io.datasets.sources.bag_topics import Topics
from sdsm_ros.sensors.arrivals import Match
from sdsm_ros.sensors.messages import CameraInfo, Odometry, TFMessage, TransformStamped
from sdsm_ros.sensors.options import RigOptions
from sdsm_ros.sensors.poses import LINK, ODOMETRY, TF
from sdsm_ros.sensors.rig import DEPTH_INFO, INFO, MOUNT, TF_STATIC, Placement, Rig
from sdsm_ros.sensors.stamps import SECOND_NS, stamp_ns
from sdsm_ros.sensors.transforms import TransformTree

_HISTORY_NS = _PATIENCE_NS = 2 * SECOND_NS
_SURVEY_NS = 11 * SECOND_NS  # from the start of /tf, for mounts that it repeats slowly or never
_CAPACITY = 20_000  # poses of a frame: the history and the patience at several kHz

_log = logging.getLogger(__name__)


class _Feed:
    """One topic, played up to a frame's arrival, and further on demand."""

    def __init__(
        self, bag: Bag, name: str, take: Callable[[CameraInfo | Odometry | TFMessage, int], None]
    ) -> None:
        self._bag, self._name, self._take = bag, name, take
        self._topic = bag.topics[name]
        self._log_ns = np.ascontiguousarray(self._topic.log_ns)
        self._has_warned = False
        self.rewind()

    def __len__(self) -> int:
        return len(self._log_ns)

    def rewind(self) -> None:
        self.next = self._now_ns = 0

    def play_until(self, at_ns: int, history_ns: int | None = _HISTORY_NS) -> None:
        self._now_ns = at_ns
        if history_ns is not None:
            self.next = max(self.next, self._count(at_ns - history_ns))
        self.play_on(lambda: False, 0)

    def play_on(self, has_come: Callable[[], bool], patience_ns: int | None = _PATIENCE_NS) -> None:
        end = len(self) if patience_ns is None else self._count(self._now_ns + patience_ns)
        while self.next < end and not has_come():
            self.play(self.next)
            self.next += 1

    def play(self, number: int) -> None:
        try:
            self._take(self._bag.read(self._name, number), int(self._log_ns[number]))
        except SdsmError as error:
            if not self._has_warned:
                _log.warning("%s has messages that are not used: %s", self._name, error)
            self._has_warned = True

    def log_time_of(self, stamp: int, at_ns: int) -> int:
        """When this topic's message for `stamp` was logged: `at_ns`, unless the topic lags far."""
        near = min(self._count(at_ns), len(self) - 1)
        if max(abs(self._stamp(near) - stamp), abs(self._log_ns[near] - at_ns)) <= SECOND_NS:
            return at_ns
        found = min(bisect_left(range(len(self)), stamp, key=self._stamp), len(self) - 1)
        return int(self._log_ns[found]) if abs(self._stamp(found) - stamp) < SECOND_NS else at_ns

    def _count(self, until_ns: int) -> int:
        return int(np.searchsorted(self._log_ns, until_ns, side="right"))

    def _stamp(self, number: int) -> int:
        if self._topic.type != TF_TYPE:
            return int(self._topic.stamps_ns[number])
        links = self._bag.links(self._name, [number])
        return max((stamp_ns(link.header) for link in links), default=0)


class RecordedRig:
    """Frames may be asked for in any order, and get the same answer."""

    def __init__(self, bag: Bag, topics: Topics, options: RigOptions) -> None:
        self._bag, self._topics, self._options = bag, topics, options
        self._rig, self._last = Rig(), (0, 0)  # the epoch and the arrival of the last request
        self._is_new = self._may_have_info = True
        names = {INFO: [topics.info], DEPTH_INFO: [topics.depth_info], ODOMETRY: [topics.odometry]}
        self._feeds = {
            kind: [_Feed(bag, name, partial(self._take, kind)) for name in each if name]
            for kind, each in {**names, TF_STATIC: topics.tf_static, TF: topics.tf}.items()
        }
        self._expected = {kind for kind, feeds in self._feeds.items() if feeds}

    def __reduce__(self) -> tuple[type, tuple[Bag, Topics, RigOptions]]:
        return RecordedRig, (self._bag, self._topics, self._options)

    @property
    def tree(self) -> TransformTree:
        """The transforms as they were at the frame last placed."""
        return self._rig.tree

    def place(self, match: Match, wants_pose: bool) -> Placement:
        epoch, at_ns = self._last
        if self._is_new or epoch != match.epoch or not 0 <= match.at_ns - at_ns < _HISTORY_NS:
            self._start_over()
        self._last = match.epoch, match.at_ns
        for feed in self._feeds[TF_STATIC]:
            feed.play_until(match.at_ns, history_ns=None)
        if not self._options.camera_file:
            self._play_infos(match.image.stamp_ns, match.at_ns)
        if wants_pose:
            self._play(ODOMETRY, match)
        place = partial(self._rig.place, match, wants_pose, self._options, self._expected)
        placement = self._wait(place, {INFO: INFO, ODOMETRY: ODOMETRY})
        if placement.needs_tf and self._feeds[TF]:
            self._play(TF, match)
            self._rig.tree.adopt_fixed(self._early_tf)
            topics = {INFO: INFO, ODOMETRY: ODOMETRY, **dict.fromkeys((TF, MOUNT, LINK), TF)}
            placement = self._wait(place, topics)
        return placement

    def _take(self, kind: str, message: CameraInfo | Odometry | TFMessage, at_ns: int) -> None:
        self._rig.add(kind, message, at_ns, self._options)

    def _start_over(self) -> None:
        self._rig, self._is_new = Rig(_CAPACITY), False
        self._rig.tree.adopt_fixed(self._first_static)
        for feed in self._feeds[DEPTH_INFO]:
            feed.play(0)
        for feeds in self._feeds.values():
            for feed in feeds:
                feed.rewind()

    def _play(self, kind: str, match: Match) -> None:
        at_ns, times = match.at_ns, match.times
        for feed in self._feeds[kind]:
            feed.play_until(feed.log_time_of(times.image_ns, at_ns) if times else at_ns)

    def _play_infos(self, stamp: int, at_ns: int) -> None:
        for feed in self._feeds[INFO]:
            feed.play_until(feed.log_time_of(stamp, at_ns))
            if self._may_have_info:  # a latched one lies far back, and a good one may lie ahead
                for number in reversed(range(feed.next)):
                    if self._rig.is_calibrated:
                        break
                    feed.play(number)
                feed.play_on(lambda: self._rig.is_calibrated, patience_ns=None)
                self._may_have_info = self._rig.is_calibrated
            elif not feed.next:
                feed.play(0)  # so that the rig can say what is wrong with it

    def _wait(self, place: Callable[[], Placement], topics: dict[str, str]) -> Placement:
        """Read ahead for what the rig awaits. `topics` says which feed brings each such kind."""
        placement, untried = place(), dict(topics)
        for _ in range(2 * len(topics)):
            kind = next((kind for kind in untried if kind in placement.awaited), None)
            if kind is None:
                break
            has_come = placement.awaited[kind]
            for feed in self._feeds[untried[kind]]:
                feed.play_on(has_come)
            if not has_come():
                del untried[kind]
            placement = place()
        return placement

    @cached_property
    def _first_static(self) -> TransformTree:
        """Each static transform's first value, which also serves the frames recorded before it."""
        tree = TransformTree()
        for name, number in reversed(list(self._bag.order(self._topics.tf_static))):
            with suppress(SdsmError):
                tree.add_links(self._bag.links(name, [number]), static=True)
        return tree

    @cached_property
    def _early_tf(self) -> TransformTree:
        """Each frame's first and last transform early in /tf, which tell whether it is fixed."""
        tree = TransformTree()
        for name in self._topics.tf:
            topic, ends = self._bag.topics[name], dict[str, tuple[TransformStamped, ...]]()
            numbers = topic.between(0, int(topic.log_ns[0]) + _SURVEY_NS)
            for link in self._bag.links(name, numbers):
                ends[link.child_frame_id] = ends.get(link.child_frame_id, (link,))[0], link
            with suppress(SdsmError):  # the frames' own pass reports it
                tree.add_links(chain.from_iterable(ends.values()), static=False)
        return tree
