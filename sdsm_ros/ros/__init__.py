"""Everything that needs ROS 2. Only this folder imports rclpy."""

from importlib.util import find_spec

from sdsm_ros.errors import SdsmError

CONFIGURATION_ERROR = 78  # the exit status EX_CONFIG: starting again would not help


def require_ros() -> None:
    packages = ("rclpy", "sensor_msgs", "diagnostic_msgs")
    if missing := [name for name in packages if find_spec(name) is None]:
        raise SdsmError(
            f"this command needs ROS 2, and cannot find {', '.join(missing)}. Source your ROS "
            "distribution's setup.bash, or install the wheels: pip install 'sdsm_ros[ros]'"
        )
