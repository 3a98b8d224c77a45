"""The scoring node: it counts what goes into sdsm, and times and keeps what comes out."""

import time
from array import array
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from sensor_msgs.msg import Image

from sdsm_ros.ros.replay.bag import Playback
from sdsm_ros.ros.replay.recording import Recording
from sdsm_ros.sensors.images import decode_depth
from sdsm_ros.sensors.stamps import SECOND_NS, stamp_ns

QUIET_S = 5.0  # after this long without news, the remaining frames are not coming


@dataclass(frozen=True)
class Delivery:
    frames_in: int
    frames_out: int
    frames_dropped: int
    drop_reasons: dict[str, int]
    rate_hz: float | None
    latency_ms: dict[str, float]  # p50, p95 and p99
    backend: str


class Scorer(Node):
    """Whoever plays or watches the inputs calls `note_input`."""

    def __init__(self, namespace: str, recording: Recording, playback: Playback) -> None:
        super().__init__("scorer", namespace=namespace)
        self.frames_in = self.frames_out = 0
        self._recording, self._playback = recording, playback
        self._images: deque[tuple[int, float]] = deque(maxlen=256)
        self._sweeps: deque[tuple[int, float]] = deque(maxlen=256)
        self._latencies_ms = array("f")
        self._first_out = self._last_out = 0.0
        self._reported: dict[str, str] = {}
        self.create_subscription(Image, "dense/depth", self._on_depth, 50)
        self.create_subscription(DiagnosticArray, "diagnostics", self._on_diagnostics, 10)

    @property
    def hears_the_node(self) -> bool:
        return bool(self._reported) and self.count_publishers("dense/depth") > 0

    @property
    def is_answered(self) -> bool:
        """Whether every sweep so far has come back or is known to be dropped."""
        return self.frames_out + sum(self._drop_reasons().values()) >= self.frames_in

    def note_input(self, topic: str, stamp: int) -> None:
        if topic == "image":
            self._images.append((stamp, time.monotonic()))
        elif topic == self._playback.sweep_topic:
            offset_ns = round(self._playback.lidar_time_offset * SECOND_NS)
            self._sweeps.append((stamp + offset_ns, time.monotonic()))
            self.frames_in += 1

    def wait_for_answers(self, check: Callable[[], None], quiet_s: float = QUIET_S) -> None:
        began = time.monotonic()
        while not self.is_answered and time.monotonic() - max(began, self._last_out) < quiet_s:
            check()
            time.sleep(0.005)

    def delivery(self) -> Delivery:
        # The node may have heard another player's first sweeps before this node did.
        frames_in = max(self.frames_in, self.frames_out, int(self._reported.get("frames_in", 0)))
        dropped, reasons = frames_in - self.frames_out, self._drop_reasons()
        if (waiting := int(self._reported.get("frames_waiting", 0))) and not self.is_answered:
            reasons["unfinished"] = waiting
        if (lost := dropped - sum(reasons.values())) > 0:
            reasons["lost_in_transport"] = lost
        span_s = self._last_out - self._first_out
        percentiles = (50, 95, 99) if self._latencies_ms else ()
        return Delivery(
            frames_in,
            self.frames_out,
            dropped,
            reasons,
            rate_hz=(self.frames_out - 1) / span_s if span_s else None,
            latency_ms={f"p{p}": float(np.percentile(self._latencies_ms, p)) for p in percentiles},
            backend=self._reported.get("backend", "cpu"),
        )

    def _drop_reasons(self) -> dict[str, int]:
        return {
            key.removeprefix("dropped_"): int(value)
            for key, value in self._reported.items()
            if key.startswith("dropped_") and int(value)
        }

    def _on_depth(self, message: Image) -> None:
        now, stamp = time.monotonic(), stamp_ns(message.header)
        image_at = dict(self._images.copy()).get(stamp)
        if image_at is not None and self._sweeps:
            _, sweep_at = min(reversed(self._sweeps.copy()), key=lambda each: abs(each[0] - stamp))
            self._latencies_ms.append(1e3 * (now - max(image_at, sweep_at)))
        depth = decode_depth(message)
        self._recording.add(stamp, np.where(depth > 0, depth, np.float32(np.nan)))
        self._first_out, self._last_out = self._first_out or now, now
        self.frames_out += 1

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        for status in message.status:
            self._reported = {each.key: each.value for each in status.values}
