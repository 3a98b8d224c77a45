"""/diagnostics and the log: how the node is doing and, if it is not well, what to do."""

import time

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node
from rclpy.utilities import get_rmw_implementation_identifier

from sdsm_ros.ros.node.dds import advice_on_lost_messages
from sdsm_ros.ros.node.following import FollowedTopic
from sdsm_ros.ros.node.health import CALIBRATION, RATE_WINDOW_S, Health, Traffic
from sdsm_ros.ros.node.intake import Intake
from sdsm_ros.ros.node.settings import Settings
from sdsm_ros.sensors import pairing
from sdsm_ros.sensors.clouds import LIVOX_TYPES, cloud_advice
from sdsm_ros.sensors.images import video_advice
from sdsm_ros.sensors.moment import FROZEN

STALLED_LOG_PERIOD_S = 5.0
RUNNING_LOG_PERIOD_S = 60.0
_ESTABLISHED = 5  # messages in one TF frame, before its LiDAR is missed when it stops
DROP_REASONS = (
    pairing.NO_IMAGE,
    pairing.LATE,
    pairing.TIME_JUMP,
    "overload",
    "bad_image",
    "bad_lidar",
    "size_mismatch",
    "no_calibration",
    "no_transform",
    FROZEN,
    "backend_error",
)


class Diagnostics:
    def __init__(self, node: Node, intake: Intake, health: Health) -> None:
        self._node, self._intake, self._health = node, intake, health
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._started = time.monotonic()
        self._logged_at: dict[str, float] = {}

    def publish(self, settings: Settings, described: dict[str, str]) -> None:
        """`described` has the values that only the node knows, such as its back end."""
        now = time.monotonic()
        stalled = self._health.output.silence(now) > settings.input_timeout
        starting = not self._health.output.count and now - self._started < settings.input_timeout
        findings = self._input_findings(settings, now) | self._health.findings(now)
        findings = dict(sorted(findings.items(), key=lambda item: item[0] != CALIBRATION))
        if stalled and not findings:
            findings = {"waiting": "messages arrive, but no frame is complete yet"}
        if not starting:
            self._log(findings, stalled, now)
        level = DiagnosticStatus.WARN if findings else DiagnosticStatus.OK
        values = described | self._values(now)
        status = DiagnosticStatus(
            level=DiagnosticStatus.ERROR if stalled and not starting else level,
            name=f"{self._node.get_fully_qualified_name().lstrip('/')}: depth completion",
            message=("No output: " if stalled else "") + ("; ".join(findings.values()) or "OK"),
            hardware_id=values["device"],
            values=[KeyValue(key=key, value=value) for key, value in values.items()],
        )
        message = DiagnosticArray(status=[status])
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(message)

    def _log(self, findings: dict[str, str], stalled: bool, now: float) -> None:
        period = STALLED_LOG_PERIOD_S if stalled else RUNNING_LOG_PERIOD_S
        due = [key for key in findings if now - self._logged_at.get(key, -period) >= period]
        if due:
            due = [*findings] if stalled else due  # without output, give the whole explanation
            self._logged_at |= dict.fromkeys(due, now)
            text = "; ".join(findings[key] for key in due)
            self._node.get_logger().warning(f"no output: {text}" if stalled else text)

    def _values(self, now: float) -> dict[str, str]:
        intake, health = self._intake, self._health
        drops = health.drops + intake.pairer.drops
        counts = {
            "frames_in": intake.sweeps.count,
            "frames_out": health.output.count,
            **{f"dropped_{reason}": drops[reason] for reason in DROP_REASONS},
            "images_in": intake.images.count,
            "images_missing": intake.images.missing,
            "sweeps_missing": intake.sweeps.missing,
            "lidars": sum(each.silence(now) < RATE_WINDOW_S for each in intake.lidars.values()),
            "time_jumps": intake.pairer.epoch,
        }
        figures = {
            "image_rate_hz": intake.images.rate(now),
            "lidar_rate_hz": intake.sweeps.rate(now),
            "output_rate_hz": health.output.rate(now),
            "pairing_offset_ms": health.percentile("offset_ms", 50),
            "compute_p50_ms": health.percentile("compute_ms", 50),
            "wait_p50_ms": health.percentile("wait_ms", 50),
            **{f"latency_p{p}_ms": health.percentile("latency_ms", p) for p in (50, 95, 99)},
        }
        return {key: str(count) for key, count in counts.items()} | {
            key: f"{figure:.2f}" for key, figure in figures.items()
        }

    def _input_findings(self, settings: Settings, now: float) -> dict[str, str]:
        intake, synchronizer = self._intake, self._intake.synchronizer
        latest = {lidar.rank: traffic for lidar, traffic in intake.lidars.items()}
        # An unreadable message names no LiDAR, but still shows that its topic is alive.
        latest.setdefault(0, intake.sweeps if len(intake.sweep_topics) == 1 else Traffic())
        streams = [(intake.image_topic, intake.images)]
        streams += [(each, latest.get(n, Traffic())) for n, each in enumerate(intake.sweep_topics)]
        findings = {
            topic.name: _topic_trouble(topic, traffic, settings, now) for topic, traffic in streams
        }
        for lidar, traffic in intake.lidars.items():
            silence, topic_silence = traffic.silence(now), latest[lidar.rank].silence(now)
            if topic_silence <= settings.input_timeout < silence and traffic.count >= _ESTABLISHED:
                advice = "and the others go on: check its driver"
                findings[str(lidar)] = f"{lidar} stopped {silence:.1f} s ago, {advice}"
        findings |= synchronizer.warnings()
        if intake.sweeps.count >= _ESTABLISHED and len(latest) == len(intake.sweep_topics):
            findings["names"] = settings.naming_warning(intake.lidars)
        both = intake.images, intake.sweeps
        flowing = all(traffic.silence(now) <= settings.input_timeout for traffic in both)
        if flowing and intake.is_unpaired(now):
            findings["unpaired"] = synchronizer.unpaired_advice()
        return {key: text for key, text in findings.items() if text}


def _topic_trouble(
    topic: FollowedTopic, traffic: Traffic, settings: Settings, now: float
) -> str | None:
    advice = advice_on_lost_messages(get_rmw_implementation_identifier(), topic.is_reliable)
    advice = advice and f". {advice}"
    if traffic.silence(now) <= settings.input_timeout:
        losing = advice and traffic.is_losing(now)
        return f"messages on {topic.name} go missing{advice}" if losing else None
    if topic.foreign_types and not topic.publishers:
        found, wanted = ", ".join(topic.foreign_types), " or ".join(topic.types)
        remedies = (video_advice(kind) or cloud_advice(kind) for kind in topic.foreign_types)
        remedy = next(filter(None, remedies), "check the remapping and `input`")
        if settings.input == "points" and {*LIVOX_TYPES} & {*topic.foreign_types}:
            remedy = "source the workspace of Livox's driver before starting this node"
        return f"{topic.name} carries {found}, not {wanted}: {remedy}"
    if not topic.publishers:
        return f"nobody publishes {topic.name}: start its driver, or remap the topic"
    if not traffic.count:
        return f"{topic.name} has a publisher, but no message has arrived{advice}"
    return f"{topic.name} stopped {traffic.silence(now):.1f} s ago: check its driver{advice}"
