"""The node's parameters, each declared once."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from sdsm_ros.errors import SdsmError
from sdsm_ros.model.spec import Section, parameter, specs
from sdsm_ros.sensors import rigid

# These need a restart. The others take effect between frames.
FIXED = ("input", "backend", "threads", "queue_size", "diagnostics_period", "width", "height")
TRANSFORMS = ("extrinsic", "odometry_extrinsic")
TEXTS = {
    "model": "A shipped model's name, or a YAML or ONNX file",
    "extrinsic": "The LiDAR's pose in the camera's optical frame, as x y z qx qy qz qw; "
    "empty takes it from TF",
    "odometry_extrinsic": "The same for the odometry's child frame",
    "world_frame": "The frame that poses from /tf refer to; empty picks one, odom if it can",
}


def _switch(default: bool, meaning: str) -> Any:
    return parameter(default, meaning, choices=(False, True))


@dataclass(frozen=True)
class Settings(Section):
    input: str = parameter(
        "depth", "The LiDAR comes as sparse_depth or as points", choices=("depth", "points")
    )
    model: str = "kitti"
    backend: str = parameter("auto", "Where depth is computed", choices=("auto", "cuda", "cpu"))
    threads: int = parameter(0, "Threads of the CPU back end; 0 chooses", 0, 1024)
    max_gap_px: int = parameter(
        32, "Pixels farther than this from any return are NaN; 0 is off", 0, 65535, "px"
    )
    min_confidence: float = parameter(0.0, "Pixels of lower confidence are NaN", 0, 1)
    rectified: bool = _switch(True, "Whether the image is rectified")
    depth_unit: float = parameter(0.001, "One count of a 16-bit sparse_depth", 1e-9, 1000, "m")
    sync_tolerance: float = parameter(0.05, "The most that paired stamps may differ", 0, 10, "s")
    lidar_time_offset: float = parameter(0.0, "Added to the LiDAR's stamps", -4e9, 4e9, "s")
    queue_size: int = parameter(16, "Images, and sweeps, that may wait for a partner", 1, 1000)
    extrinsic: str = ""
    odometry_extrinsic: str = ""
    world_frame: str = ""
    motion_correction: bool = _switch(True, "Move points to the image's stamp, given poses")
    pose_wait: float = parameter(
        0.05, "The longest that a frame waits for its pose or calibration", 0, 10, "s"
    )
    width: int = parameter(0, "Image width to prepare for at start-up", 0, 65535, "px")
    height: int = parameter(0, "Image height to prepare for at start-up", 0, 65535, "px")
    input_timeout: float = parameter(
        1.0, "Silence after which a topic counts as stopped", 0.01, 3600, "s"
    )
    diagnostics_period: float = parameter(1.0, "Time between diagnostics", 0.01, 3600, "s")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in TEXTS:
            value = getattr(self, name)
            if name in TRANSFORMS and value is not None and not isinstance(value, str):
                object.__setattr__(
                    self, name, str(value.tolist() if hasattr(value, "tolist") else value)
                )
            elif not isinstance(value, str):
                raise SdsmError(f"{name} must be text, not {value!r}")
        for name in TRANSFORMS:
            self.transform(name)

    def transform(self, name: str) -> Any | None:
        """One of `TRANSFORMS` as a 4×4 matrix, or None if it is not set."""
        text = getattr(self, name)
        words = text.strip(" []()").replace(",", " ").split()
        try:
            return rigid.from_values([float(word) for word in words]) if words else None
        except (ValueError, SdsmError) as error:
            raise SdsmError(
                f"{name} must be x y z qx qy qz qw with a unit quaternion, not {text!r}"
            ) from error


NAMES = tuple(field.name for field in dataclasses.fields(Settings))


def describe(name: str) -> str:
    if name in TEXTS:
        return TEXTS[name]
    spec = specs(Settings)[name]
    return f"{spec.meaning} ({spec.unit})" if spec.unit else spec.meaning
