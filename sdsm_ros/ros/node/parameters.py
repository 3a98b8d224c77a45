"""`Settings` as ROS parameters."""

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.exceptions import ParameterException
from rclpy.node import Node

from sdsm_ros.errors import SdsmError
from sdsm_ros.model.spec import specs
from sdsm_ros.ros.node.settings import FIXED, NAMES, Settings, describe, misspelling
from sdsm_ros.sensors.options import Text, Transform


def declare_settings(node: Node) -> Settings:
    defaults, values = Settings(), {}
    for name in NAMES:
        default = getattr(defaults, name)
        try:
            values[name] = node.declare_parameter(name, default, _descriptor(name, default)).value
        except ParameterException as error:
            raise SdsmError(f"parameter {name}: {error}") from error
    for name in getattr(node, "_parameter_overrides", ()):  # rclpy would ignore them in silence
        if text := misspelling(name):
            node.get_logger().warning(text)
    return Settings(**values)


def _descriptor(name: str, default: object) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(description=describe(name), read_only=name in FIXED)
    spec = specs(Settings)[name]
    # People write 0 for 0.0, and a transform as text or as a list. Settings checks what comes.
    descriptor.dynamic_typing = isinstance(default, float) or isinstance(spec, Transform)
    if isinstance(spec, Text | Transform) or isinstance(default, bool):
        return descriptor
    if spec.choices:
        descriptor.additional_constraints = " or ".join(spec.choices)
    elif spec.is_integer:
        limits = IntegerRange(from_value=int(spec.low), to_value=int(spec.high), step=1)
        descriptor.integer_range = [limits]
    else:
        limits = FloatingPointRange(from_value=float(spec.low), to_value=float(spec.high))
        descriptor.floating_point_range = [limits]
    return descriptor
