"""The fields of ROS messages that this package reads. rclpy's and rosbags' messages both fit."""

from collections.abc import Sequence
from typing import Protocol

Buffer = bytes | memoryview  # or whatever else has the buffer protocol, as arrays do


class Time(Protocol):
    sec: int
    nanosec: int


class Header(Protocol):
    stamp: Time
    frame_id: str


class Stamped(Protocol):
    header: Header


class Grid(Stamped, Protocol):
    height: int
    width: int
    is_bigendian: int
    data: Buffer


class Image(Grid, Protocol):
    encoding: str
    step: int


class CompressedImage(Stamped, Protocol):
    format: str
    data: Buffer


class PointField(Protocol):
    name: str
    offset: int
    datatype: int
    count: int


class PointCloud2(Grid, Protocol):
    fields: Sequence[PointField]
    point_step: int
    row_step: int


class RegionOfInterest(Protocol):
    x_offset: int
    y_offset: int
    height: int
    width: int


class CameraInfo(Stamped, Protocol):
    height: int
    width: int
    distortion_model: str
    d: Sequence[float]
    k: Sequence[float]
    r: Sequence[float]
    p: Sequence[float]
    binning_x: int
    binning_y: int
    roi: RegionOfInterest


class Vector3(Protocol):
    x: float
    y: float
    z: float


class Quaternion(Vector3, Protocol):
    w: float


class Transform(Protocol):
    translation: Vector3
    rotation: Quaternion


class TransformStamped(Stamped, Protocol):
    child_frame_id: str
    transform: Transform


class TFMessage(Protocol):
    transforms: Sequence[TransformStamped]


class Pose(Protocol):
    position: Vector3
    orientation: Quaternion


class PoseWithCovariance(Protocol):
    pose: Pose


class Odometry(Stamped, Protocol):
    child_frame_id: str
    pose: PoseWithCovariance


AnyImage = Image | CompressedImage
