"""What a user may say about a rig. Parameters, launch arguments and flags follow from this."""

import dataclasses
import os
import reprlib
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from sdsm_ros.arrays import Doubles
from sdsm_ros.errors import SdsmError, prefixed
from sdsm_ros.model.spec import Section, Spec, parameter, specs
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.arrivals import Sensor
from sdsm_ros.sensors.camera_files import read_camera_file
from sdsm_ros.sensors.messages import CameraInfo


class Text(Spec):
    """A name or a path. `unit` says which."""

    def check(self, key: str, value: object) -> str:
        if not isinstance(value, str | os.PathLike):
            raise SdsmError(f"{key} must be text, not {reprlib.repr(value)}")
        return os.fspath(value)


class Transform(Spec):
    """Seven numbers or none, kept as text: ROS cannot tell the type of an empty list."""

    def check(self, key: str, value: object) -> str:
        try:
            numbers = np.asarray([] if value is None or isinstance(value, str) else value, float)
            text = value if isinstance(value, str) else " ".join(repr(float(n)) for n in numbers)
            _matrix(text)
        except (TypeError, ValueError, OverflowError, SdsmError) as error:
            raise SdsmError(
                f"{key} must be x y z qx qy qz qw with a unit quaternion, not {value!r:.200}"
            ) from error
        return text


class PerLidar(Text):
    """NAME=VALUE; NAME=VALUE, where a name is a LiDAR's TF frame or its topic."""

    def check(self, key: str, value: object) -> str:
        try:
            _by_name(key, text := super().check(key, value))
        except (ValueError, SdsmError) as error:
            raise SdsmError(f"{key} must be {self.unit}, not {value!r:.200}: {error}") from error
        return text


def text(default: str, meaning: str, unit: str = "", kind: type[Spec] = Text) -> Any:
    return dataclasses.field(default=default, metadata={"spec": kind(default, meaning, unit=unit)})


def switch(default: bool, meaning: str) -> Any:
    return parameter(default, meaning, choices=(False, True))


def named(option: str) -> str:
    """An option as both a parameter and a flag, for advice that the node and commands share."""
    return f"{option} (--{option.replace('_', '-')})"


@dataclass(frozen=True)
class RigOptions(Section):
    rectified: bool = switch(True, "Whether the image is rectified")
    camera_info_file: str = text(
        "", "camera_calibration's or Kalibr's YAML, in place of CameraInfo", "file"
    )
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
    motion_correction: bool = switch(True, "Move points to the image's time")
    lidar_extrinsics: str = text(
        "",
        "extrinsic for each of several LiDARs, by TF frame or topic",
        "NAME=x y z qx qy qz qw; ...",
        PerLidar,
    )
    lidar_time_offsets: str = text(
        "", "lidar_time_offset for each, likewise", "NAME=SECONDS; ...", PerLidar
    )
    cloud_unit: float = parameter(1.0, "The unit of the clouds' x, y and z", 1e-6, 1000, "m")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.camera_file  # noqa: B018 (a bad file is refused here, and not at the first frame)

    @cached_property
    def camera_file(self) -> CameraInfo | None:
        """What `camera_info_file` holds, or None if that is not set."""
        with prefixed("camera_info_file: "):
            return read_camera_file(self.camera_info_file) if self.camera_info_file else None

    def transform(self, name: str) -> Doubles | None:
        """`extrinsic` or `odometry_extrinsic` as a 4×4 matrix, or None if it is not set."""
        return _matrix(getattr(self, name))

    def stated_for(self, lidar: Sensor, option: str) -> Doubles | float | None:
        """This LiDAR's entry in `lidar_extrinsics` or `lidar_time_offsets`, or None."""
        stated = _by_name(option, getattr(self, option))
        return next((stated[name] for name in lidar.names if name in stated), None)

    def naming_warning(self, lidars: Collection[Sensor]) -> str | None:
        """About entries of those two that fit none of the LiDARs."""
        known = {name for lidar in lidars for name in lidar.names}
        strays = [
            f"{name!r} in {named(option)}"
            for option in ("lidar_extrinsics", "lidar_time_offsets")
            for name in sorted(_by_name(option, getattr(self, option)).keys() - known)
        ]
        there = " and ".join(sorted({*map(str, lidars)}))
        return f"{' and '.join(strays)} is not used: there is only {there}" if strays else None

    def mount_of(self, lidar: Sensor) -> Doubles | None:
        """The stated camera_from_lidar, or None for TF's. `extrinsic` is for the first topic."""
        mount = self.stated_for(lidar, "lidar_extrinsics")
        if isinstance(mount, np.ndarray):
            return mount
        return None if lidar.rank else self.transform("extrinsic")

    def time_offset_of(self, lidar: Sensor) -> float:
        offset = self.stated_for(lidar, "lidar_time_offsets") if self.lidar_time_offsets else None
        return self.lidar_time_offset if offset is None else float(offset)


RIG_OPTIONS = tuple(specs(RigOptions))


def _matrix(text: str) -> Doubles | None:
    words = text.strip(" []()").replace(",", " ").split()
    return rigid.from_values([float(word) for word in words]) if words else None


@lru_cache(maxsize=8)
def _by_name(option: str, text: str) -> dict[str, Doubles | float | None]:
    stated: dict[str, Doubles | float | None] = {}
    for entry in filter(str.strip, text.split(";")):
        name, _, value = (part.strip().lstrip("/") for part in entry.partition("="))
        if not (name and value.strip(" []()")) or name in stated:
            raise ValueError(f"{entry.strip()!r} lacks a name or a value, or repeats a name")
        if option == "lidar_extrinsics":
            stated[name] = _matrix(value)
        else:
            stated[name] = specs(RigOptions)["lidar_time_offset"].check(name, float(value))
    return stated
