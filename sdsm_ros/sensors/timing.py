"""What time a message stands for, and so which image a sweep gets."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median_low
from typing import Any, NamedTuple

from sdsm_ros.sensors.options import RigOptions, named
from sdsm_ros.sensors.pairing import Pair, Pairer
from sdsm_ros.sensors.stamps import SECOND_NS, FrameTimes

_JITTER_NS = 2_000_000  # on top of sync_tolerance, whose default is exactly half a period
_ARRIVAL_TOLERANCE_NS = 100_000_000
_MEASURING_PERIOD = 1024  # sweeps
_LONGEST_DELAY_S = 0.3  # of a driver. A greater difference between two topics is their clocks'


class Arrival(NamedTuple):
    item: Any  # the message, or where to find it
    stamp_ns: int  # its header's
    at_ns: int  # when it was received or logged


class ScanTime(NamedTuple):
    """Counted from a sweep's stamp."""

    view_ns: int = 0  # when the points that the camera sees were scanned
    end_ns: int = 0  # when the last point was


@dataclass(frozen=True)
class Match:
    image: Arrival
    sweep: Arrival
    times: FrameTimes | None  # None if neither has a stamp that means anything
    epoch: int = 0  # rises each time the clock jumps back; history from another epoch is void

    @property
    def at_ns(self) -> int:
        return max(self.image.at_ns, self.sweep.at_ns)


class _Stamps:
    """Whether a topic's stamps tell the time."""

    def __init__(self) -> None:
        self.are_stuck = False
        self.last_ns: int | None = None
        self._has_ticked = False
        self._contrary = 0  # messages in a row that speak against `are_stuck`

    def note(self, stamp_ns: int) -> None:
        if self.last_ns is not None:
            ticked = stamp_ns != self.last_ns
            self._has_ticked |= ticked
            self._contrary = self._contrary + 1 if ticked == self.are_stuck else 0
            # From a clock that has been seen to run, one repeated message proves nothing.
            if self._contrary > self._has_ticked:
                self.are_stuck, self._contrary = not self.are_stuck, 0
        self.last_ns = stamp_ns


class Synchronizer:
    """Pairs by the sensors' own times, or by arrival while a topic's stamps stand still."""

    def __init__(self, options: RigOptions, capacity: int) -> None:
        self.options = options
        self.pairer = Pairer(capacity=capacity)
        self._image_stamps, self._sweep_stamps = _Stamps(), _Stamps()
        self._by_arrival = False
        self._scan_times: deque[ScanTime] = deque(maxlen=5)
        self._sweeps_since_measured = 0

    @property
    def knows_scan_time(self) -> bool:
        return bool(self._scan_times)

    @property
    def scan_time(self) -> ScanTime:
        return median_low(self._scan_times) if self._scan_times else ScanTime()

    def add_image(self, image: Arrival) -> list[Match]:
        self._image_stamps.note(image.stamp_ns)
        return self._matches([*self._follow_stamps(), *self._add_image(image)])

    def add_sweep(self, sweep: Arrival, measure: Callable[[], ScanTime | None]) -> list[Match]:
        """`measure` may have to read a bag, so it is called ever more rarely once it has worked."""
        count = self._sweeps_since_measured
        is_due = count & (count - 1) == 0 or count % _MEASURING_PERIOD == 0
        if is_due and (measured := measure()) is not None:
            self._scan_times.append(measured)
        self._sweeps_since_measured += self.knows_scan_time
        self._sweep_stamps.note(sweep.stamp_ns)
        return self._matches([*self._follow_stamps(), *self._add_sweep(sweep)])

    def measure_again(self) -> None:
        """The camera or the mount may have changed."""
        self._scan_times.clear()
        self._sweeps_since_measured = 0

    def settle(self) -> list[Match]:
        return self._matches(self.pairer.settle())

    def flush(self) -> list[Match]:
        return self._matches(self.pairer.flush())

    def stamp_warning(self, image_topic: str, sweep_topic: str) -> str | None:
        topics = ((image_topic, self._image_stamps), (sweep_topic, self._sweep_stamps))
        stuck = [
            f"the stamps of {name} are {'0' if not stamps.last_ns else 'all the same'}"
            for name, stamps in topics
            if stamps.are_stuck
        ]
        if not stuck:
            return None
        return (
            f"{' and '.join(stuck)}, so frames are paired by their time of arrival and not "
            "corrected for motion: make the driver set header.stamp"
        )

    def unpaired_advice(self, image_hz: float, sweep_hz: float, lead_s: float) -> str:
        """`lead_s` is by how much more the images' stamps run ahead of their arrival."""
        options = self.options
        offset_s = lead_s - self.scan_time.end_ns / SECOND_NS  # a sweep is sent when it ends
        text = (
            f"sweeps find no image within {options.sync_tolerance:g} s. Images come at "
            f"{image_hz:.1f} Hz and sweeps at {sweep_hz:.1f} Hz"
        )
        # An offset moves every point along the road, so it is no remedy for a mere phase.
        if abs(offset_s - options.lidar_time_offset) < _LONGEST_DELAY_S:
            return f"{text}, on one clock: unless images get lost, raise {named('sync_tolerance')}"
        return (
            f"{text}, and the camera's clock is about {offset_s:.3f} s ahead: synchronise them, "
            f"or give --lidar-time-offset or lidar_time_offset:={offset_s:.3f}"
        )

    def _follow_stamps(self) -> list[Pair]:
        stuck = self._image_stamps.are_stuck or self._sweep_stamps.are_stuck
        tolerance_ns = round(self.options.sync_tolerance * SECOND_NS)
        tolerance_ns += min(_JITTER_NS, tolerance_ns // 25)
        self.pairer.tolerance_ns = max(tolerance_ns, _ARRIVAL_TOLERANCE_NS * stuck)
        if stuck == self._by_arrival:
            return []
        self._by_arrival = stuck
        images, sweeps = self.pairer.restart()
        pairs = [pair for image in images for pair in self._add_image(image)]
        return pairs + [pair for sweep in sweeps for pair in self._add_sweep(sweep)]

    def _add_image(self, image: Arrival) -> list[Pair]:
        return self.pairer.add_image(image.at_ns if self._by_arrival else image.stamp_ns, image)

    def _add_sweep(self, sweep: Arrival) -> list[Pair]:
        if self._by_arrival:
            return self.pairer.add_sweep(sweep.at_ns, sweep)
        return self.pairer.add_sweep(self._on_camera_clock(sweep), sweep, self.scan_time.view_ns)

    def lone(self, sweep: Arrival) -> Match:
        """A sweep as a frame of its own, to ask the rig about before it has an image."""
        stamp = self._on_camera_clock(sweep)
        return Match(Arrival(None, stamp, sweep.at_ns), sweep, FrameTimes(stamp, stamp, stamp))

    def _on_camera_clock(self, sweep: Arrival) -> int:
        return sweep.stamp_ns + round(self.options.lidar_time_offset * SECOND_NS)

    def _matches(self, pairs: list[Pair]) -> list[Match]:
        return [Match(pair.image, pair.sweep, self._times(pair), pair.epoch) for pair in pairs]

    def _times(self, pair: Pair) -> FrameTimes | None:
        if not self._by_arrival:
            return FrameTimes(pair.image_stamp_ns, pair.sweep_stamp_ns, pair.view_ns)
        if not self._image_stamps.are_stuck:
            return FrameTimes(*[pair.image.stamp_ns] * 3)
        if not self._sweep_stamps.are_stuck:
            stamp = self._on_camera_clock(pair.sweep)
            return FrameTimes(stamp + self.scan_time.view_ns, stamp, stamp + self.scan_time.view_ns)
        return None
