"""A LiDAR's message together with its calibration, mount and pose, ready to be projected."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from sdsm_ros.arrays import Floats, Rgb
from sdsm_ros.errors import SdsmError
from sdsm_ros.inputs import check_same_size
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.clouds import Cloud, read_layout
from sdsm_ros.sensors.images import decode_depth
from sdsm_ros.sensors.messages import AnyImage, PointCloud2
from sdsm_ros.sensors.options import RigOptions
from sdsm_ros.sensors.projection import Sweep, project_sweeps
from sdsm_ros.sensors.ranges import checked_depth, cleaned, unit_advice
from sdsm_ros.sensors.rig import Placement, Refusal


@contextmanager
def refusing(reason: str, what: str) -> Iterator[None]:
    try:
        yield
    except SdsmError as error:
        raise Refusal(reason, f"{what} was refused: {error}") from error


@dataclass(frozen=True)
class Capture:
    lidar: Floats | list[Sweep]
    placement: Placement  # of the first sweep
    warning: str | None = None  # about the clouds
    is_blind: bool = False

    @staticmethod
    def joined(parts: Sequence["Capture"], warnings: Sequence[str] = ()) -> "Capture":
        texts = dict.fromkeys(filter(None, [*(each.warning for each in parts), *warnings]))
        sweeps = [sweep for each in parts if isinstance(each.lidar, list) for sweep in each.lidar]
        first, is_blind = parts[0], all(each.is_blind for each in parts)
        return Capture(sweeps or first.lidar, first.placement, "; ".join(texts) or None, is_blind)

    @cached_property
    def sparse(self) -> Floats:
        if not isinstance(self.lidar, list):
            return self.lidar
        assert self.placement.camera is not None
        return project_sweeps(self.lidar, self.placement.camera).sparse

    def check_image(self, rgb: Rgb) -> None:
        if not isinstance(self.lidar, list):
            with refusing("size_mismatch", "a frame"):
                check_same_size(rgb, self.lidar)
        elif camera := self.placement.camera:
            with refusing("no_calibration", "camera_info"):
                camera.check_image(*rgb.shape[:2])


def capture(message: PointCloud2 | AnyImage, placement: Placement, options: RigOptions) -> Capture:
    """`message` is a cloud if `placement` has a mount, and else sparse depth. Raises Refusal."""
    if placement.refusal:
        raise placement.refusal
    if (mount := placement.camera_from_lidar) is not None:
        with refusing("bad_lidar", "a cloud"):
            raw, where = read_layout(cast(PointCloud2, message)), placement.where
            sweep = Sweep(cleaned(raw, options.cloud_unit), mount, where.motion, where.age_s)
            if placement.is_registered:  # the LiDAR's place is unknown, so the camera's stands in
                points = rigid.move(rigid.LINK_FROM_OPTICAL @ mount, sweep.decoded.points)
                sweep = Sweep(Cloud(points), rigid.LINK_FROM_OPTICAL.T)
            ranges = np.linalg.norm(sweep.cloud.sample.points, axis=1)
            warning = unit_advice(ranges, options.cloud_unit, "cloud_unit") or raw.warning
        return Capture([sweep], placement, warning, is_blind=not ranges.size)
    with refusing("bad_lidar", "a sparse depth image"):
        sparse = decode_depth(cast(AnyImage, message), options.depth_unit)
        sparse, warning = checked_depth(sparse, options.depth_unit)
        if placement.depth_camera and placement.camera:
            other, pose = placement.depth_camera
            other.check_image(*sparse.shape)
            sparse = placement.camera.render(other.points_of(sparse), pose)
    try:
        if placement.camera:
            placement.camera.check_image(*sparse.shape)
    except SdsmError as error:
        placement = placement.without_calibration(error)
    return Capture(sparse, placement, warning, is_blind=not (sparse > 0).any())
