"""The node's parameters: the rig's options, the outputs' options, and its own."""

import difflib
from dataclasses import dataclass

from sdsm_ros.errors import SdsmError
from sdsm_ros.model import DEFAULT_MODEL
from sdsm_ros.model.spec import parameter, specs
from sdsm_ros.products import OutputOptions
from sdsm_ros.sensors.options import RigOptions, switch, text

# These need a restart. The others take effect between frames.
FIXED = (
    "input",
    "more_points",
    "backend",
    "threads",
    "queue_size",
    "diagnostics_period",
    "width",
    "height",
)


@dataclass(frozen=True)
class Settings(OutputOptions, RigOptions):
    input: str = parameter(
        "depth", "The LiDAR comes as sparse_depth or as points", choices=("depth", "points")
    )
    more_points: str = text("", "The topics of further LiDARs, with commas between them")
    model: str = text(DEFAULT_MODEL, "A shipped model's name, or a YAML or ONNX file")
    backend: str = parameter("auto", "Where depth is computed", choices=("auto", "cuda", "cpu"))
    threads: int = parameter(0, "Threads of the CPU back end; 0 chooses", 0, 1024)
    queue_size: int = parameter(16, "Images, and sweeps, that may wait for a partner", 1, 1000)
    pose_wait: float = parameter(
        0.05, "The longest that a frame waits for its pose, mount and calibration", 0, 10, "s"
    )
    check_calibration: bool = switch(True, "Watch in the background whether the mount is right")
    width: int = parameter(0, "Image width to prepare for at start-up", 0, 65535, "px")
    height: int = parameter(0, "Image height to prepare for at start-up", 0, 65535, "px")
    diagnostics_period: float = parameter(1.0, "Time between diagnostics", 0.01, 3600, "s")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.further_topics and self.input != "points":
            raise SdsmError("several LiDARs must come as clouds: set input:=points")

    @property
    def wants_poses(self) -> bool:
        return (self.input == "points" and self.motion_correction) or self.sweeps > 1

    @property
    def further_topics(self) -> list[str]:
        return self.more_points.replace(",", " ").split()


NAMES = tuple(specs(Settings))


def describe(name: str) -> str:
    spec = specs(Settings)[name]
    return f"{spec.meaning} ({spec.unit})" if spec.unit else spec.meaning


def misspelling(name: str) -> str | None:
    """A warning, if `name` is no parameter of this node or of every ROS node."""
    ros_own = ("use_sim_time", "start_type_description_service", "qos_overrides")
    if name in NAMES or name.partition(".")[0] in ros_own:
        return None
    near = difflib.get_close_matches(name, NAMES, 1)
    return f"there is no parameter {name!r}" + (f"; is it {near[0]}?" if near else "")
