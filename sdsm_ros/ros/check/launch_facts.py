"""What the launch files ask of the package, which the Python of `ros2 launch` cannot import."""

from sdsm_ros.ros.node.dds import dds_profile
from sdsm_ros.ros.node.settings import NAMES, Settings, describe


def launch_facts() -> dict[str, object]:
    defaults = Settings()
    parameters = {
        name: {"meaning": describe(name), "default": getattr(defaults, name)} for name in NAMES
    }
    return {"parameters": parameters, "environment": dds_profile()}
