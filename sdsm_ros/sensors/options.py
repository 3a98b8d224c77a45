"""What a user may say about a rig. Parameters, launch arguments and flags follow from this."""

import dataclasses
import os
import reprlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sdsm_ros.arrays import Doubles
from sdsm_ros.errors import SdsmError
from sdsm_ros.model.spec import Section, Spec, parameter, specs
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.camera_info import read_camera_file


class Text(Spec):
    """A name or a path. `unit` says which."""

    def check(self, key: str, value: Any) -> Any:
        if not isinstance(value, str | os.PathLike):
            raise SdsmError(f"{key} must be text, not {reprlib.repr(value)}")
        return os.fspath(value)


class Transform(Spec):
    """Seven numbers or none, kept as text: ROS cannot tell the type of an empty list."""

    def check(self, key: str, value: Any) -> Any:
        try:
            if isinstance(value, str):
                text = value
            else:
                text = "" if value is None else " ".join(repr(float(each)) for each in value)
            _matrix(text)
        except (TypeError, ValueError, OverflowError, SdsmError) as error:
            raise SdsmError(
                f"{key} must be x y z qx qy qz qw with a unit quaternion, not {value!r:.200}"
            ) from error
        return text


def text(default: str, meaning: str, unit: str = "", kind: type[Spec] = Text) -> Any:
    return dataclasses.field(default=default, metadata={"spec": kind(default, meaning, unit=unit)})


def switch(default: bool, meaning: str) -> Any:
    return parameter(default, meaning, choices=(False, True))


def named(option: str) -> str:
    """For advice that a user of the node and a user of a command can both follow."""
    return f"{option} (--{option.replace('_', '-')})"


@dataclass(frozen=True)
class RigOptions(Section):
    rectified: bool = switch(True, "Whether the image is rectified")
    camera_info_file: str = text("", "camera_calibration's YAML, in place of CameraInfo", "file")
    ignore_tx: bool = switch(False, "Ignore the Tx of P, as TF already leads to this camera")
    depth_unit: float = parameter(0.001, "One count of 16-bit depth", 1e-9, 1000, "m")
    extrinsic: str = text(
        "",
        "The LiDAR's pose in the camera's optical frame; empty takes it from TF",
        "x y z qx qy qz qw",
        Transform,
    )
    sync_tolerance: float = parameter(
        0.05, "The most that the times of an image and its sweep may differ", 0, 10, "s"
    )
    lidar_time_offset: float = parameter(0.0, "Added to the LiDAR's stamps", -4e9, 4e9, "s")
    odometry_extrinsic: str = text(
        "",
        "The pose of the odometry's child frame in the optical frame; empty takes it from TF",
        "x y z qx qy qz qw",
        Transform,
    )
    world_frame: str = text(
        "", "The frame that poses from /tf refer to; empty picks one, odom if it can", "frame"
    )
    motion_correction: bool = switch(True, "With poses, move points to the image's time")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.camera_file  # noqa: B018 (a bad file is refused here, and not at the first frame)

    @cached_property
    def camera_file(self) -> Any:
        """What `camera_info_file` holds, with a CameraInfo's fields, or None."""
        try:
            return read_camera_file(self.camera_info_file) if self.camera_info_file else None
        except SdsmError as error:
            raise SdsmError(f"camera_info_file: {error}") from error

    def transform(self, name: str) -> Doubles | None:
        """`extrinsic` or `odometry_extrinsic` as a 4×4 matrix, or None if it is not set."""
        return _matrix(getattr(self, name))


RIG_OPTIONS = tuple(specs(RigOptions))


def _matrix(text: str) -> Doubles | None:
    words = text.strip(" []()").replace(",", " ").split()
    return rigid.from_values([float(word) for word in words]) if words else None
