"""The rgbd/ topics. Images wait here until it is clear which of them a sweep takes."""

import time
from collections import deque
from contextlib import suppress
from typing import NamedTuple, cast

from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from sdsm_ros.arrays import Array
from sdsm_ros.errors import SdsmError
from sdsm_ros.products.rgbd import Rgbd, RgbdCamera
from sdsm_ros.ros.node.health import Health
from sdsm_ros.ros.node.outputs import ReusedImage, advertise, info_message
from sdsm_ros.ros.node.settings import Settings
from sdsm_ros.ros.node.waiting import SharedRig
from sdsm_ros.ros.node.worker import Worker
from sdsm_ros.sensors.arrivals import Arrival, Match
from sdsm_ros.sensors.between import SweepForecast, lone_match
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.images import decode_color
from sdsm_ros.sensors.stamps import SECOND_NS


class _Source(NamedTuple):
    """The frame that the next images get their depth from."""

    camera: RgbdCamera
    match: Match
    frame_id: str
    out: Array
    settings: Settings

    def serve(self, image: Arrival, rig: SharedRig, done_ns: int) -> Rgbd | None:
        if done_ns - self.match.at_ns < self.settings.input_timeout * SECOND_NS:
            with suppress(SdsmError):  # a frame meets the same fault, and reports it
                placement = rig.place_now(lone_match(self.match, image), self.settings, True)
                rgb = decode_color(cast(Image, image.item))
                return self.camera.between(rgb, image.stamp_ns, placement.where.pose, self.out)
        return None


class RgbdTopics:
    """The receiving thread adds images, and the worker takes them."""

    def __init__(self, node: Node, worker: Worker, health: Health, rig: SharedRig) -> None:
        self.forecast = SweepForecast()
        self.counts = dict.fromkeys(("out", "dropped_overload", "dropped_no_depth"), 0)
        self._worker, self._health, self._rig = worker, health, rig
        self._depth, self._image = (advertise(node, Image, f"rgbd/{n}") for n in ("depth", "image"))
        self._info = advertise(node, CameraInfo, "rgbd/camera_info")
        self._depth_image, self._colour_image = ReusedImage(), ReusedImage()
        self._waiting: deque[Arrival] = deque()
        self._source: _Source | None = None
        self._last = Arrival(None, 0, 0)  # the latest image that has had its turn
        self._cost_ns = 0

    @property
    def are_wanted(self) -> bool:
        return any(each.get_subscription_count() for each in (self._depth, self._image, self._info))

    def can_serve(self, camera: Camera | None) -> bool:
        if self.are_wanted and camera is None:
            self._health.notice("rgbd", "rgbd/ needs a valid camera_info")
        return self.are_wanted and camera is not None

    def add(self, image: Arrival) -> None:
        if self.are_wanted:
            self._waiting.append(image)
            self.tend()

    def tend(self) -> None:
        if self._waiting:
            self._worker.submit(self._serve_due, "rgbd")

    def serve_frame(
        self, camera: RgbdCamera, match: Match, header: Header, like: Array, settings: Settings
    ) -> None:
        """Once dense/ is out: the images that still wait before the frame's, and then its own."""
        while self._waiting and self._waiting[0].at_ns < match.image.at_ns:
            if self._has_time(images=2):
                self._serve_next()
            else:
                is_own = self._waiting.popleft().at_ns <= self._last.at_ns  # the last frame's
                self.counts["dropped_overload"] += not is_own
        self._cost_ns -= self._cost_ns // 8  # or one slow image would keep out all later ones
        out = self._depth_image.pixels(len(like), like.shape[1], settings.encoding)
        made = camera.at_sweep(out)
        self._source = _Source(camera, match, header.frame_id, out, settings)
        if match.image.at_ns > self._last.at_ns:  # or its sweep came too late, and it has gone out
            self._last = match.image
            self._publish(header, made)
        self.tend()

    def _has_time(self, images: int) -> bool:
        """Before the next frame."""
        is_near = self.forecast.is_within(images * self._cost_ns, time.monotonic_ns())
        return not (is_near or self._worker.is_waiting())

    def _serve_due(self) -> None:
        while self._waiting and self._has_time(images=1):
            image, now_ns = self._waiting[0], time.monotonic_ns()
            if self.forecast.may_take(image, image.stamp_ns - self._last.stamp_ns, now_ns):
                return
            self._serve_next()

    def _serve_next(self) -> None:
        image, source, started_ns = self._waiting.popleft(), self._source, time.monotonic_ns()
        if image.at_ns <= self._last.at_ns:
            return
        made, stamp = None, cast(Image, image.item).header.stamp
        if source and image.stamp_ns > self._last.stamp_ns:
            made, self._last = source.serve(image, self._rig, started_ns + self._cost_ns), image
        if source and made:
            self._publish(Header(stamp=stamp, frame_id=source.frame_id), made)
            self._cost_ns = time.monotonic_ns() - started_ns
        else:
            self.counts["dropped_no_depth"] += 1

    def _publish(self, header: Header, made: Rgbd) -> None:
        self.counts["out"] += 1
        self._depth_image.message.header = self._colour_image.message.header = header
        self._depth.publish(self._depth_image.message)
        self._info.publish(info_message(header, made.camera))
        if self._image.get_subscription_count():
            self._colour_image.pixels(made.camera.height, made.camera.width, "rgb8")[:] = made.rgb
            self._image.publish(self._colour_image.message)
