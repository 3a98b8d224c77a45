"""What time a message stands for, and so which image and which sweeps make a frame.

One LiDAR leads: each of its sweeps gets an image. Every other adds its sweep that is nearest to it.
"""

import sys
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from sdsm_ros.sensors.arrivals import Arrival, Match, ScanTime, Sensor
from sdsm_ros.sensors.clocks import LONGEST_DELAY_NS, Clock
from sdsm_ros.sensors.lidars import Source
from sdsm_ros.sensors.options import RigOptions, named
from sdsm_ros.sensors.pairing import Pairer
from sdsm_ros.sensors.probing import Probe
from sdsm_ros.sensors.slices import USUAL_PERIOD_NS
from sdsm_ros.sensors.stamps import SECOND_NS, FrameTimes

KEPT_LIDARS = 8  # beyond these, one that has stopped is forgotten
_JITTER_NS = 2_000_000  # on top of sync_tolerance, whose default is exactly half a period
_ARRIVAL_TOLERANCE_NS = 100_000_000
_FRAMES_TO_COMPLAIN = 5


class Synchronizer:
    """Pairs by the sensors' own times, or by arrival while a topic's stamps stand still."""

    def __init__(self, options: RigOptions, capacity: int, probe: Probe, camera: Sensor) -> None:
        self.options, self.pairer, self._probe = options, Pairer(capacity=capacity), probe
        self.on_sweep: Callable[[Arrival], None] = lambda _: None  # with each of the leader's
        self._camera, self._camera_clock, self._by_arrival = camera, Clock(), False
        self._sources: dict[Sensor, Source] = {}
        self._lead = self._source_of(Sensor(sys.maxsize))  # a placeholder that any LiDAR outranks
        self._gathering: deque[Match] = deque()  # frames that wait for another LiDAR
        self._misfits: dict[Sensor, tuple[int, int]] = {}  # frames missed in a row, and the lag

    @property
    def waiting_sweeps(self) -> int:
        return self.pairer.waiting_sweeps + len(self._gathering)

    def add_image(self, image: Arrival) -> list[Match]:
        if self._camera_clock.is_copy(image, self._probe.fingerprint):
            return []
        self._camera = image.sensor
        self._camera_clock.note(image)
        self._release(image.at_ns)
        self._take([*self._follow_stamps(), *self._add_image(image)])
        return self.advance(image.at_ns)

    def add_sweep(self, sweep: Arrival) -> list[Match]:
        if (source := self._sources.get(sweep.sensor)) is None:
            for name, each in [*self._sources.items()][KEPT_LIDARS:]:
                if each.has_stopped(sweep.at_ns):
                    del self._sources[name]
            source = self._sources[sweep.sensor] = self._source_of(sweep.sensor)
            if source.sensor.rank < self._lead.sensor.rank and not self._lead.clock.past:
                self._lead = source
        self._offer(source, source.release(sweep.at_ns))
        if not source.clock.is_copy(sweep, self._probe.fingerprint):
            self._offer(source, source.add(sweep))
        return self.advance(sweep.at_ns)

    def measure(self, sweep: Arrival) -> ScanTime | None:
        return self._probe.scan_time(self.lone(sweep))

    def advance(self, now_ns: int | None) -> list[Match]:
        """The frames that are complete, or have waited long enough. None means the input ended."""
        self._release(now_ns)
        ready = []
        while self._gathering and (match := self._gathered(self._gathering[0], now_ns)):
            ready.append(match)
            self._gathering.popleft()
        return ready

    def measure_again(self) -> None:
        """Forget the scan times, which depend on the camera and the mount."""
        for source in self._sources.values():
            source.measure_again()

    def settle(self, now_ns: int) -> list[Match]:
        self._release(now_ns)
        self._take(self.pairer.settle())
        return self.advance(now_ns)

    def flush(self) -> list[Match]:
        self._release(None)
        self._take(self.pairer.flush())
        return self.advance(None)

    def warnings(self) -> dict[str, str]:
        """What is wrong with the messages' times now, by a key that lasts as long as that does."""
        found = {"camera stamps": self._camera_clock.warning}
        for lidar, source in self._sources.items():
            found[f"{lidar} stamps"] = source.clock.warning
            frames, lag_ns = self._misfits.get(lidar, (0, 0))
            if frames >= _FRAMES_TO_COMPLAIN:
                found[f"{lidar} clock"] = (
                    f"{lidar} is left out, as its stamps are {-lag_ns / 1e9:+.3f} s from the "
                    f"frames': synchronise it, or correct that in {named('lidar_time_offsets')}"
                )
            elif drift_ns := self._drift_ns(source):
                found[f"{lidar} clock"] = (
                    f"the clock of {lidar} has drifted or stepped by {drift_ns / 1e9:+.2f} s "
                    "against the camera's, which is estimated and taken out: synchronise them"
                )
        return {key: text for key, text in found.items() if text}

    def unpaired_advice(self) -> str:
        """Why sweeps find no image."""
        options, lead, camera = self.options, self._lead, self._camera_clock
        # A sweep is sent when it ends.
        offset_s = (camera.lead_ns() - lead.clock.lead_ns() - lead.scan_time.end_ns) / SECOND_NS
        text = (
            f"sweeps find no image within {options.sync_tolerance:g} s. Images come at "
            f"{camera.rate_hz:.1f} Hz and sweeps at {lead.clock.rate_hz:.1f} Hz"
        )
        # An offset moves every point along the road, so it is no remedy for a mere phase.
        if abs(offset_s - options.time_offset_of(lead.sensor)) < LONGEST_DELAY_NS / SECOND_NS:
            return f"{text}, on one clock: unless images get lost, raise {named('sync_tolerance')}"
        return (
            f"{text}, and the camera's clock is about {offset_s:.3f} s ahead: synchronise them, "
            f"or give --lidar-time-offset or lidar_time_offset:={offset_s:.3f}"
        )

    def _source_of(self, lidar: Sensor) -> Source:
        return Source(lidar, self.pairer.capacity, self.measure, self._probe.piece)

    def _release(self, now_ns: int | None) -> None:
        for source in self._sources.values():
            self._offer(source, source.release(now_ns))
        for source in sorted(self._sources.values(), key=lambda each: each.sensor.rank):
            until_ns = source.heard_ns + source.pace_ns() if now_ns is None else now_ns
            if self._lead.has_stopped(until_ns) and source.heard_ns > self._lead.heard_ns:
                self._pass_lead_to(source)

    def _offer(self, source: Source, sweeps: list[Arrival]) -> None:
        if source is self._lead:
            self._pair(sweeps)
        elif sweeps and source.sensor.rank < self._lead.sensor.rank:
            self._pass_lead_to(source)

    def _pass_lead_to(self, source: Source) -> None:
        """Make `source` the leader. Its sweeps since the old leader's last one become frames."""
        old, self._lead = self._lead, source
        self._misfits.pop(source.sensor, None)

        def is_new(sweep: Arrival) -> bool:
            last = old.clock.past[-1]
            since_ns = self._view_ns(source, sweep) - self._view_ns(old, last)
            if not self._is_timed(source) or abs(since_ns) > SECOND_NS:
                since_ns = sweep.at_ns - last.at_ns
            return 2 * since_ns > old.period_ns(by_stamp=True)

        self._pair([sweep for sweep in source.recent if not old.clock.past or is_new(sweep)])

    def _view_ns(self, source: Source, sweep: Arrival) -> int:
        return self._on_camera_clock(sweep) + source.scan_time.view_ns

    def _pair(self, sweeps: list[Arrival]) -> None:
        for sweep in sweeps:
            self.on_sweep(sweep)
            self._take([*self._follow_stamps(), *self._add_sweep(sweep)])
        # Free the messages. With several LiDARs, keep the last: the next leader may want it.
        while len(self._lead.recent) > (len(self._sources) > 1):
            self._lead.recent.popleft()

    def _take(self, pairs: list[Match]) -> None:
        for pair in pairs:
            match = replace(pair, times=self._times(pair))
            self._gathering.append(replace(match, others=self._parts(match, pair.sweep)[1:]))

    def _gathered(self, match: Match, now_ns: int | None) -> Match | None:
        """The frame with the other LiDARs' sweeps added, or None while a nearer one is due."""
        others, lags = list(match.others), dict[Sensor, int]()
        for source in self._sources.values():
            if source.sensor == match.sweep.sensor or not source.recent:
                continue
            lag_of = partial(self._lag_ns, source, match)
            nearest = source.nearest(lag_of)
            lag_ns, period_ns = lag_of(nearest), source.period_ns(self._is_timed(source))
            # By the lag, as a pause of the whole rig is no sign that this one has stopped.
            may_come = nearest is source.recent[-1] and period_ns < 2 * lag_ns < 5 * period_ns
            if may_come and now_ns is not None and now_ns - match.at_ns < 1.2 * source.pace_ns():
                return None
            fitting_ns = max(self.pairer.tolerance_ns, 0.6 * min(period_ns, 2 * USUAL_PERIOD_NS))
            if abs(lag_ns) <= fitting_ns:
                others += self._parts(match, nearest)
            elif abs(lag_ns) > period_ns and not source.has_stopped(match.at_ns):
                lags[source.sensor] = lag_ns  # a smaller one is normal for a slow LiDAR
        self._misfits = {k: (self._misfits.get(k, (0,))[0] + 1, lag) for k, lag in lags.items()}
        return replace(match, others=tuple(others))

    def _is_timed(self, source: Source) -> bool:
        return not (self._by_arrival or source.clock.is_stuck)

    def _lag_ns(self, source: Source, match: Match, sweep: Arrival) -> int:
        """How long before the frame another LiDAR's sweep was."""
        if self._is_timed(source):
            return match.image.stamp_ns - self._view_ns(source, sweep)
        return match.sweep.at_ns - sweep.at_ns

    def _parts(self, match: Match, sweep: Arrival) -> tuple[Match, ...]:
        """The frame's image with each of a sweep's messages, at that message's own time."""
        source = self._sources.get(sweep.sensor, self._lead)
        view_ns = 0 if sweep.rest else source.scan_time.view_ns

        def times_of(message: Arrival) -> FrameTimes | None:
            if match.times is None or not self._is_timed(source):
                return match.times and FrameTimes(*[match.times.image_ns] * 3)
            stamp = self._on_camera_clock(message)
            return FrameTimes(match.times.image_ns, stamp, stamp + view_ns)

        messages = sweep, *sweep.rest
        return tuple(Match(match.image, each, times_of(each), match.epoch) for each in messages)

    def _follow_stamps(self) -> list[Match]:
        """Switch between pairing by stamp and by arrival, and pair again whatever waits."""
        stuck = self._camera_clock.is_stuck or self._lead.clock.is_stuck
        tolerance_ns = round(self.options.sync_tolerance * SECOND_NS)
        tolerance_ns += min(_JITTER_NS, tolerance_ns // 25)
        self.pairer.tolerance_ns = max(tolerance_ns, _ARRIVAL_TOLERANCE_NS * stuck)
        if stuck == self._by_arrival:
            return []
        self._by_arrival = stuck
        images, sweeps = self.pairer.restart()
        pairs = [pair for image in images for pair in self._add_image(image)]
        return pairs + [pair for sweep in sweeps for pair in self._add_sweep(sweep)]

    def _add_image(self, image: Arrival) -> list[Match]:
        return self.pairer.add_image(image.at_ns if self._by_arrival else image.stamp_ns, image)

    def _add_sweep(self, sweep: Arrival) -> list[Match]:
        if self._by_arrival:
            return self.pairer.add_sweep(sweep.at_ns, sweep)
        view_ns = self._lead.scan_time.view_ns
        return self.pairer.add_sweep(self._on_camera_clock(sweep), sweep, view_ns)

    def lone(self, sweep: Arrival) -> Match:
        """A sweep as a frame of its own, to ask the rig about before it has an image."""
        stamp = self._on_camera_clock(sweep)
        image = Arrival(None, stamp, sweep.at_ns, self._camera)
        return Match(image, sweep, FrameTimes(stamp, stamp, stamp))

    def _on_camera_clock(self, sweep: Arrival) -> int:
        drift_ns = self._drift_ns(source) if (source := self._sources.get(sweep.sensor)) else 0
        return sweep.stamp_ns + round(self.options.time_offset_of(sweep.sensor) * 1e9) - drift_ns

    def _drift_ns(self, source: Source) -> int:
        own, camera, end_ns = source.clock, self._camera_clock, source.scan_time.end_ns
        offset_ns = round(self.options.time_offset_of(source.sensor) * 1e9) + end_ns
        drift_ns = own.gain_on(camera, offset_ns) or -camera.gain_on(own, -offset_ns)
        return drift_ns * self._is_timed(source)

    def _times(self, pair: Match) -> FrameTimes | None:
        if not self._by_arrival:
            return pair.times
        if not self._camera_clock.is_stuck:
            return FrameTimes(*[pair.image.stamp_ns] * 3)
        if not self._lead.clock.is_stuck:
            stamp = self._on_camera_clock(pair.sweep)
            view_ns = stamp + self._lead.scan_time.view_ns
            return FrameTimes(view_ns, stamp, view_ns)
        return None
