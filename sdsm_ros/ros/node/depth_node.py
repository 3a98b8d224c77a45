"""The sdsm node: it wires reception, the worker, the outputs and diagnostics together."""

from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from rcl_interfaces.msg import SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from sdsm_ros import Completer, SdsmError, __version__, load_model
from sdsm_ros.calibration import views
from sdsm_ros.returns import check_size
from sdsm_ros.ros.node.diagnostics import Diagnostics
from sdsm_ros.ros.node.health import Health
from sdsm_ros.ros.node.intake import Intake
from sdsm_ros.ros.node.outputs import Publishers
from sdsm_ros.ros.node.parameters import declare_settings
from sdsm_ros.ros.node.processor import Processor
from sdsm_ros.ros.node.rgbd import RgbdTopics
from sdsm_ros.ros.node.rig_topics import RigTopics
from sdsm_ros.ros.node.runtime import every
from sdsm_ros.ros.node.settings import NAMES
from sdsm_ros.ros.node.waiting import SharedRig
from sdsm_ros.ros.node.worker import Worker
from sdsm_ros.scene.fallbacks import EXPLANATIONS
from sdsm_ros.sensors import projection
from sdsm_ros.sensors.arrivals import Match

TENDING_PERIOD_S = 0.1


class DepthNode(Node):
    def __init__(self, **options: Any) -> None:
        """`options` are those of rclpy's Node."""
        # This comes first: from Kilted on, rclpy destroys a node whose constructor raises.
        self._parts = ExitStack()
        super().__init__("sdsm", **options)
        with ExitStack() as parts:
            self._build(parts)
            self._parts = parts.pop_all()
        completer = self._processor.completer
        lidars = " and ".join(topic.name for topic in self._intake.sweep_topics)
        # The launch file takes "; pairing " as the sign that the node has started.
        self.get_logger().info(
            f"model {self._settings.model} on {completer.backend_name} "
            f"({completer.backend_reason}); "
            f"pairing {self._intake.image_topic.name} with {lidars}"
        )
        self._log_terms()

    def destroy_node(self) -> None:
        self._parts.close()
        super().destroy_node()

    def _build(self, parts: ExitStack) -> None:
        self._settings = settings = declare_settings(self)
        self._model = load_model(settings.model)
        completer = Completer(self._model, settings.backend, settings.threads)
        self._health = health = Health(self.get_logger().info)
        self._rig, self._epoch = SharedRig(), 0
        self._outputs = Publishers(self, health)
        parts.callback(self._outputs.pauses.close)
        self._rig_topics = RigTopics(self, self._rig, health, lambda: self._intake.release())
        self._worker = Worker("complete")
        self._rgbd = RgbdTopics(self, self._worker, health, self._rig)
        self._processor = Processor(
            completer, self._rig, self._outputs, self._rgbd, health, self._rig_topics.note_frame
        )
        self._processor.prepare(settings.height or 8, settings.width or 8, settings)
        if settings.input == "points":
            projection.warm_up()  # Intake projects a few points on the CPU, even with a GPU
        parts.callback(self._processor.watch.close)
        if settings.check_calibration:
            views.warm_up()  # now, as a compiler in the watch's thread would hold frames up
        parts.callback(self._worker.close)
        parts.callback(self._rig.close)  # runs before that, as the worker may wait for the rig
        # Subscribing comes last, so a publisher that waits for it meets a node that is ready.
        self._rig_topics.follow(self._settings)
        self._intake = Intake(self, settings, self._rig, health, self._on_match, self._rgbd.add)
        self._diagnostics = Diagnostics(self, self._intake, health)
        self.add_on_set_parameters_callback(self._on_parameters)
        every(self, TENDING_PERIOD_S, self._tend)
        every(self, settings.diagnostics_period, self._report)

    def _log_terms(self) -> None:
        terms = self._model.terms or "its file states none"
        self.get_logger().info(_for_ros(f"the terms of {self._settings.model}'s weights: {terms}"))

    def _on_match(self, match: Match) -> None:
        if match.epoch != self._epoch:
            self._epoch = match.epoch
            with self._rig.using() as rig:
                rig.jump_back_to(match.image.stamp_ns)
            self._health.notice("time_jump", "time jumped back, so queues and history were cleared")
        job = partial(self._processor.serve, match, self._settings, self._model)
        is_overloaded = self._worker.submit(job)
        self._rgbd.forecast.note(match)
        if is_overloaded:
            self._health.drop(
                "overload",
                "frames come faster than they are completed, so only the newest is served: use "
                "backend:=cuda, a smaller output_scale, or a model from sdsm_train --budget-ms",
            )

    def _tend(self) -> None:
        if self._worker.failure:
            raise self._worker.failure
        self._rig_topics.follow(self._settings)
        self._intake.tend()
        self._rgbd.tend()
        if not self._health.output.count and not self._worker.jobs:
            with suppress(SdsmError):  # the frame that has this size will be refused, and say why
                self._prepare_for_the_first_frame()

    def _prepare_for_the_first_frame(self) -> None:
        size = self._intake.image_size
        with self._rig.using() as rig:
            if size is None and (camera := rig.latest_camera(self._settings)):
                size = (camera.height, camera.width)
        if size is not None and size != self._processor.size:
            check_size(*size)
            self._worker.submit(partial(self._processor.prepare, *size, self._settings))

    def _report(self) -> None:
        self._health.notice("mount", self._processor.watch.warning)
        self._diagnostics.publish(self._settings, self._describe())

    def _describe(self) -> dict[str, str]:
        completer, watch = self._processor.completer, self._processor.watch
        fallbacks = self._processor.fallbacks.copy()
        return {
            "version": __version__,
            "backend": completer.backend_name,
            "device": completer.device,
            "model": self._settings.model,
            "frames_waiting": str(self._intake.synchronizer.waiting_sweeps + self._worker.jobs),
            "sweeps": str(self._processor.sweeps),
            "memory_fallbacks": str(fallbacks.total()),
            **{f"memory_fallbacks_{cause}": str(fallbacks[cause]) for cause in EXPLANATIONS},
            **{f"rgbd_{name}": str(count) for name, count in self._rgbd.counts.items()},
            **(watch.values() if self._settings.check_calibration else {}),
        }

    def _on_parameters(self, parameters: list[Parameter]) -> SetParametersResult:
        changes = {each.name: each.value for each in parameters if each.name in NAMES}
        try:
            if unset := [name for name, value in changes.items() if value is None]:
                raise SdsmError(f"{unset[0]} needs a value")
            settings = self._settings.changed(**changes)
            model = load_model(settings.model) if "model" in changes else self._model
        except Exception as error:  # whatever a value or its file causes, the node goes on
            reason = _for_ros(str(error))
            self.get_logger().warning(f"a parameter was rejected, and nothing changed: {reason}")
            return SetParametersResult(successful=False, reason=reason)
        self._settings, self._model = settings, model
        self._intake.apply(settings)
        if "model" in changes:
            self._log_terms()
        if not settings.check_calibration:
            self._processor.watch.clear()
        self._rig_topics.follow(self._settings)
        return SetParametersResult(successful=True)


def _for_ros(text: str) -> str:
    """Text from a file may hold characters that a ROS string cannot."""
    return text.replace("\0", "").encode(errors="replace").decode()
