"""The sdsm node: it wires reception, the worker, the outputs and diagnostics together."""

import dataclasses
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from rcl_interfaces.msg import SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter
from sensor_msgs.msg import CameraInfo

from sdsm_ros import Completer, SdsmError, load_model
from sdsm_ros.node.diagnostics import Diagnostics
from sdsm_ros.node.following import FollowedTopic
from sdsm_ros.node.health import Health
from sdsm_ros.node.intake import Intake
from sdsm_ros.node.outputs import Outputs
from sdsm_ros.node.parameters import declare_settings
from sdsm_ros.node.processor import Processor
from sdsm_ros.node.rig import Rig
from sdsm_ros.node.runtime import every
from sdsm_ros.node.settings import NAMES
from sdsm_ros.node.worker import Worker
from sdsm_ros.returns import check_size
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.pairing import Pair

TENDING_PERIOD_S = 0.1


class DepthNode(Node):
    def __init__(self, **options: Any) -> None:
        super().__init__("sdsm", **options)
        self._settings = settings = declare_settings(self)
        self._model = load_model(settings.model)
        completer = Completer(self._model, settings.backend, settings.threads)
        self._health, self._rig, self._epoch = Health(), Rig(), 0
        self._outputs = Outputs(self, self._health)
        self._processor = Processor(completer, self._rig, self._outputs, self._health)
        self._processor.prepare(settings.height or 8, settings.width or 8, settings)
        self._worker = Worker()
        # Subscribing comes last, so a publisher that waits for it meets a node that is ready.
        self._rig_topics = {
            "info": FollowedTopic(
                self, "camera_info", (CameraInfo,), self._rig.add_info, latched=True
            )
        }
        self._absent_types: list[str] | None = None
        self._subscribe_to_poses()
        self._intake = Intake(self, settings, self._on_pair)
        self._diagnostics = Diagnostics(self, self._intake, self._health, self._describe)
        self.add_on_set_parameters_callback(self._on_parameters)
        every(self, TENDING_PERIOD_S, self._tend)
        every(self, settings.diagnostics_period, self._report)
        self.get_logger().info(
            f"model {settings.model} on {completer.backend_name} ({completer.backend_reason}); "
            f"pairing {self._intake.image_topic.name} with {self._intake.sweep_topic.name}"
        )

    def destroy_node(self) -> None:
        self._worker.close()
        self._outputs.close()
        super().destroy_node()

    def _subscribe_to_poses(self) -> None:
        """Only once they are of use, because /tf alone can be hundreds of messages a second."""
        needed = self._settings.input == "points" or self._model.memory.sweeps
        if self._absent_types is not None or not needed:
            return
        self._absent_types = []
        try:
            from nav_msgs.msg import Odometry
        except ImportError:
            self._absent_types.append("nav_msgs")
        else:
            self._follow("odometry", Odometry, self._rig.add_odometry)
        try:
            from tf2_msgs.msg import TFMessage
        except ImportError:
            self._absent_types.append("tf2_msgs")
        else:
            self._follow("/tf", TFMessage, partial(self.take_transforms, static=False))
            self._follow("/tf_static", TFMessage, partial(self.take_transforms, static=True))
        for package in self._absent_types:
            self.get_logger().info(f"{package} is not installed, so its topics are not read")

    def take_transforms(self, message: Any, static: bool) -> None:
        self._rig.add_transforms(message, static)

    def _follow(self, topic: str, message_type: type, take: Callable[[Any], None]) -> None:
        def take_or_report(message: Any) -> None:
            try:
                take(message)
            except SdsmError as error:
                self._health.notice(f"bad {topic}", f"a message on {topic} was refused: {error}")

        self._rig_topics[topic] = FollowedTopic(
            self, topic, (message_type,), take_or_report, depth=100, latched=topic == "/tf_static"
        )

    def _on_pair(self, pair: Pair) -> None:
        if pair.epoch != self._epoch:
            self._epoch = pair.epoch
            self._rig.forget_poses()
            self._health.notice("time_jump", "time jumped back, so queues and history were cleared")
        if self._worker.submit(partial(self._processor.serve, pair, self._settings, self._model)):
            self._health.drop(
                "overload",
                "frames come faster than they are completed, so only the newest is served: "
                "use backend:=cuda, a smaller image, or a model from sdsm_train --budget-ms",
            )

    def _tend(self) -> None:
        if self._worker.failure:
            raise self._worker.failure
        for topic in self._rig_topics.values():
            topic.follow()
        self._rig.promised = {kind for kind, topic in self._rig_topics.items() if topic.publishers}
        self._intake.tend()
        self._outputs.try_libraries()
        if not self._health.output.count and not self._worker.jobs:
            with suppress(SdsmError):  # the frame that has this size will be refused, and say why
                self._prepare_for_the_first_frame()

    def _prepare_for_the_first_frame(self) -> None:
        size = self._intake.image_size
        if size is None and (info := self._rig.latest_info) is not None:
            camera = Camera.from_info(info, self._settings.rectified)
            size = (camera.height, camera.width)
        if size is not None and size != self._processor.size:
            check_size(*size)
            self._worker.submit(partial(self._processor.prepare, *size, self._settings))

    def _report(self) -> None:
        self._diagnostics.publish(self._settings, list(self._outputs.switched_off.copy().values()))

    def _describe(self) -> dict[str, str]:
        completer = self._processor.completer
        return {
            "backend": completer.backend_name,
            "device": completer.device,
            "model": self._settings.model,
            "frames_waiting": str(self._intake.pairer.waiting_sweeps + self._worker.jobs),
            "memory_fallbacks": str(self._processor.memory_fallbacks),
        }

    def _on_parameters(self, parameters: list[Parameter]) -> SetParametersResult:
        changes = {each.name: each.value for each in parameters if each.name in NAMES}
        try:
            settings = dataclasses.replace(self._settings, **changes)
            model = load_model(settings.model) if "model" in changes else self._model
        except SdsmError as error:
            self.get_logger().warning(f"a parameter was rejected, and nothing changed: {error}")
            return SetParametersResult(successful=False, reason=str(error))
        self._settings, self._model = settings, model
        self._intake.apply(settings)
        self._subscribe_to_poses()
        return SetParametersResult(successful=True)
