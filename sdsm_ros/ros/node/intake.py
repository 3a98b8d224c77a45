"""Receiving images and sweeps, and handing on the pairs."""

import math
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import cast

from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image, PointCloud2

from sdsm_ros.errors import SdsmError
from sdsm_ros.ros.node.following import FollowedTopic, installed_type
from sdsm_ros.ros.node.health import NOTICE_LIFE_S, Health, Traffic
from sdsm_ros.ros.node.settings import Settings
from sdsm_ros.ros.node.waiting import SharedRig
from sdsm_ros.sensors.arrivals import CAMERA, Arrival, Match, Sensor
from sdsm_ros.sensors.clouds import LIVOX_TYPES, livox_cloud
from sdsm_ros.sensors.pairing import NO_IMAGE
from sdsm_ros.sensors.probing import Probe
from sdsm_ros.sensors.stamps import SECOND_NS, frame_name, stamp_ns
from sdsm_ros.sensors.timing import KEPT_LIDARS, Synchronizer

PATIENCE_S = 0.15  # how long a sweep waits for a nearer image once the images stop


def message_of(arrival: Arrival) -> Image | CompressedImage | PointCloud2:
    return cast(Image | CompressedImage | PointCloud2, arrival.item)


class Intake:
    def __init__(
        self,
        node: Node,
        settings: Settings,
        rig: SharedRig,
        health: Health,
        on_match: Callable[[Match], None],
        on_image: Callable[[Arrival], None],
    ) -> None:
        probe = Probe(message_of, lambda match: rig.place_now(match, self._settings))
        camera = Sensor(CAMERA, node.resolve_topic_name("image"))
        self.synchronizer = Synchronizer(settings, settings.queue_size, probe, camera)
        self.synchronizer.on_sweep = lambda each: self.sweeps.note(each.stamp_ns, each.at_ns / 1e9)
        self.pairer = self.synchronizer.pairer
        self.images, self.sweeps = Traffic(), Traffic()  # one sweep for each frame
        self.lidars: dict[Sensor, Traffic] = {}  # every message of each LiDAR
        self.image_size: tuple[int, int] | None = None  # height and width, if the type says
        self._settings, self._health, self._on_match = settings, health, on_match
        self._after_pairing = on_image
        self._held: deque[Arrival] = deque()  # the first sweeps, until the mount is known
        self._may_hold = True
        self._paired_at = -math.inf
        self._unpaired_at = deque([-math.inf] * 3, 3)  # one or two are normal at a start
        pictures = (Image, CompressedImage)
        self.image_topic = FollowedTopic(node, "image", pictures, self._on_image)
        is_cloud = settings.input == "points"
        first = "points" if is_cloud else "sparse_depth"
        types = (PointCloud2,) if is_cloud else pictures
        livox = [kind for kind in map(installed_type, LIVOX_TYPES) if kind and is_cloud]
        self.sweep_topics = [
            FollowedTopic(node, name, types, partial(self._on_sweep, rank), raw_types=livox)
            for rank, name in enumerate(_distinct(node, [first, *settings.further_topics]))
        ]

    def apply(self, settings: Settings) -> None:
        before = self._settings.extrinsic, self._settings.lidar_extrinsics
        if (settings.extrinsic, settings.lidar_extrinsics) != before:
            self.synchronizer.measure_again()
        self._settings = self.synchronizer.options = settings

    def is_unpaired(self, now: float) -> bool:
        """Whether sweeps have lately gone without an image, and a slower camera is not why."""
        if now - self._unpaired_at[0] > NOTICE_LIFE_S:
            return False
        slower_camera = self.images.rate(now) < 0.9 * self.sweeps.rate(now)
        return not (slower_camera and now - self._paired_at < 1)

    def tend(self) -> None:
        """Call it now and then: it follows publishers, and ends the waits that are over."""
        for topic in self.image_topic, *self.sweep_topics:
            topic.follow()
        self.release()
        is_quiet = self.images.silence(time.monotonic()) > PATIENCE_S
        step = self.synchronizer.settle if is_quiet else self.synchronizer.advance
        self._hand_on(partial(step, time.monotonic_ns()))

    def release(self) -> None:
        """Pair the held sweeps, once the mount tells which points are in view, or time is up."""
        while self._held:
            sweep = self._held[0]
            if self._may_hold and self.synchronizer.measure(sweep) is None:
                waited_s = (time.monotonic_ns() - sweep.at_ns) / SECOND_NS
                if waited_s < self._settings.pose_wait and len(self._held) <= self.pairer.capacity:
                    return
            self._may_hold = False
            self._hand_on(partial(self.synchronizer.add_sweep, self._held.popleft()))

    def _on_image(self, message: Image | CompressedImage) -> None:
        camera = Sensor(CAMERA, self.image_topic.name, frame_name(message.header.frame_id))
        image = Arrival(message, stamp_ns(message.header), time.monotonic_ns(), camera)
        self.release()
        self._hand_on(partial(self.synchronizer.add_image, image))
        self._after_pairing(image)
        self.images.note(image.stamp_ns, image.at_ns / SECOND_NS)
        if isinstance(message, Image) and len(message.data) >= message.height * message.width:
            self.image_size = (message.height, message.width)

    def _on_sweep(self, rank: int, message: Image | CompressedImage | PointCloud2 | bytes) -> None:
        now_ns = time.monotonic_ns()
        try:
            message = livox_cloud(message) if isinstance(message, bytes) else message
        except SdsmError as error:
            self.sweeps.note(0, now_ns / SECOND_NS)
            self._health.drop("bad_lidar", f"a cloud was refused: {error}")
            return
        frame, is_cloud = frame_name(message.header.frame_id), self._settings.input == "points"
        lidar = Sensor(rank, self.sweep_topics[rank].name, frame, is_cloud)
        sweep = Arrival(message, stamp_ns(message.header), now_ns, lidar)
        self._held.append(sweep)
        self.release()
        self.lidars[lidar] = self.lidars.pop(lidar, Traffic())  # so the longest silent is first
        self.lidars[lidar].note(sweep.stamp_ns, now_ns / SECOND_NS)
        stalest, traffic = next(iter(self.lidars.items()))
        if len(self.lidars) > KEPT_LIDARS and traffic.silence(now_ns / SECOND_NS) > NOTICE_LIFE_S:
            del self.lidars[stalest]

    def _hand_on(self, step: Callable[[], list[Match]]) -> None:
        unpaired = self.pairer.drops[NO_IMAGE]
        for match in step():
            self._paired_at = time.monotonic()
            self._on_match(match)
        now = time.monotonic()
        if self.pairer.drops[NO_IMAGE] > unpaired and self.images.silence(now) < 1:
            self._unpaired_at.append(now)


def _distinct(node: Node, topics: list[str]) -> list[str]:
    try:
        return list({node.resolve_topic_name(name): name for name in topics}.values())
    except (RuntimeError, ValueError) as error:
        raise SdsmError(f"more_points has a name that is no topic: {error}") from error
