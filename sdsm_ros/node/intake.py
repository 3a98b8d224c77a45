"""Receiving images and sweeps, and handing on the pairs."""

import math
import time
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image, PointCloud2

from sdsm_ros.node.following import FollowedTopic
from sdsm_ros.node.health import NOTICE_LIFE_S, Traffic
from sdsm_ros.node.settings import Settings
from sdsm_ros.sensors.pairing import NO_IMAGE, Pair, Pairer
from sdsm_ros.sensors.stamps import stamp_ns

PATIENCE_S = 0.15  # how long a sweep waits for a nearer image once the images stop


class Arrival(NamedTuple):
    message: Any
    at: float  # time.monotonic()


class Intake:
    def __init__(self, node: Node, settings: Settings, on_pair: Callable[[Pair], None]) -> None:
        self.pairer = Pairer(capacity=settings.queue_size)
        self.images, self.sweeps = Traffic(), Traffic()
        self.image_size: tuple[int, int] | None = None  # height and width, if the type says
        self._on_pair = on_pair
        self._paired_at = -math.inf
        self._unpaired_at = deque([-math.inf] * 3, 3)  # once is a driver starting, not a fault
        self.apply(settings)
        pictures = (Image, CompressedImage)
        self.image_topic = FollowedTopic(node, "image", pictures, self._on_image)
        if settings.input == "points":
            self.sweep_topic = FollowedTopic(node, "points", (PointCloud2,), self._on_sweep)
        else:
            self.sweep_topic = FollowedTopic(node, "sparse_depth", pictures, self._on_sweep)

    def apply(self, settings: Settings) -> None:
        self.pairer.tolerance_ns = round(settings.sync_tolerance * 1e9)
        self._offset_ns = round(settings.lidar_time_offset * 1e9)

    def is_unpaired(self, now: float) -> bool:
        """Whether sweeps have lately gone without an image, and a slower camera is not why."""
        if now - self._unpaired_at[0] > NOTICE_LIFE_S:
            return False
        slower_camera = self.images.rate(now) < 0.9 * self.sweeps.rate(now)
        return not (slower_camera and now - self._paired_at < 1)

    def tend(self) -> None:
        self.image_topic.follow()
        self.sweep_topic.follow()
        if self.images.silence(time.monotonic()) > PATIENCE_S:
            self._hand_on(self.pairer.settle)

    def _on_image(self, message: Any) -> None:
        arrival, stamp = Arrival(message, time.monotonic()), stamp_ns(message.header)
        self._hand_on(lambda: self.pairer.add_image(stamp, arrival))
        self.images.note(stamp, arrival.at)
        if isinstance(message, Image) and len(message.data) >= message.height * message.width:
            self.image_size = (message.height, message.width)

    def _on_sweep(self, message: Any) -> None:
        arrival, stamp = Arrival(message, time.monotonic()), stamp_ns(message.header)
        self._hand_on(lambda: self.pairer.add_sweep(stamp + self._offset_ns, arrival))
        self.sweeps.note(stamp, arrival.at)

    def _hand_on(self, step: Callable[[], list[Pair]]) -> None:
        unpaired = self.pairer.drops[NO_IMAGE]
        for pair in step():
            self._paired_at = time.monotonic()
            self._on_pair(pair)
        now = time.monotonic()
        if self.pairer.drops[NO_IMAGE] > unpaired and self.images.silence(now) < 1:
            self._unpaired_at.append(now)
