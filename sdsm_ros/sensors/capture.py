"""A LiDAR's message together with its calibration, mount and pose, ready to be projected."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import cast

from sdsm_ros.arrays import Floats, Rgb
from sdsm_ros.errors import SdsmError
from sdsm_ros.inputs import check_same_size
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.arrivals import Match, ScanTime
from sdsm_ros.sensors.clouds import Cloud, read_layout
from sdsm_ros.sensors.images import decode_depth
from sdsm_ros.sensors.messages import AnyImage, PointCloud2
from sdsm_ros.sensors.options import RigOptions, named
from sdsm_ros.sensors.projection import Sweep
from sdsm_ros.sensors.ranges import cleaned, unit_warning
from sdsm_ros.sensors.rig import Placement, Refusal, without_calibration
from sdsm_ros.sensors.slices import Arc
from sdsm_ros.sensors.stamps import SECOND_NS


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

    def check_image(self, rgb: Rgb) -> None:
        if not isinstance(self.lidar, list):
            with refusing("size_mismatch", "a frame"):
                check_same_size(rgb, self.lidar)
        elif camera := self.placement.camera:
            with refusing("no_calibration", "camera_info"):
                camera.check_image(*rgb.shape[:2])


def capture(
    message: PointCloud2 | AnyImage, placement: Placement, depth_unit: float, cloud_unit: float = 1
) -> Capture:
    """`message` is a cloud if `placement` has a mount, and else sparse depth. Raises Refusal."""
    if placement.refusal:
        raise placement.refusal
    if (mount := placement.camera_from_lidar) is not None:
        with refusing("bad_lidar", "a cloud"):
            raw = read_layout(cast(PointCloud2, message))
        sweep = Sweep(cleaned(raw, cloud_unit), mount, placement.where.motion)
        world_mount = mount if placement.is_registered else None
        unit = unit_warning(raw.sample.points, cloud_unit, world_mount)
        if placement.is_registered:  # the LiDAR's place is unknown, so the camera's stands in
            points = rigid.move(rigid.LINK_FROM_OPTICAL @ mount, sweep.decoded.points)
            sweep = Sweep(Cloud(points), rigid.LINK_FROM_OPTICAL.T)
        return Capture([sweep], placement, unit or raw.warning)
    with refusing("bad_lidar", "a sparse depth image"):
        sparse = decode_depth(cast(AnyImage, message), depth_unit)
    try:
        if placement.camera:
            placement.camera.check_image(*sparse.shape)
    except SdsmError as error:
        placement = without_calibration(placement, error, is_needed=False)
    return Capture(sparse, placement)


def capture_frame(match: Match, options: RigOptions, take: Callable[[Match], Capture]) -> Capture:
    """Join what `take` gives for each LiDAR message. One that it refuses is only left out."""
    lidars = {part.sweep.lidar for part in match.parts}
    unnamed = [each for each in lidars if options.stated_for(each, "lidar_extrinsics") is None]
    if options.extrinsic and len(rivals := sorted(e.frame for e in unnamed if not e.rank)) > 1:
        text = f"one extrinsic cannot be that of {' and '.join(rivals)}"
        raise Refusal("no_transform", f"{text}: use {named('lidar_extrinsics')}, or TF")
    taken, refusals, warnings = [], [], []
    for part in match.parts:
        try:
            taken.append(take(part))
            warnings.append(taken[-1].warning)
        except SdsmError as error:
            refusals.append(error)
            warnings.append(f"{part.sweep.lidar} is left out: {error}")
    if not taken:
        raise refusals[0]
    first, warning = taken[0], "; ".join(dict.fromkeys(filter(None, warnings))) or None
    sweeps = [sweep for each in taken if isinstance(each.lidar, list) for sweep in each.lidar]
    return Capture(sweeps or first.lidar, first.placement, warning)


def arc_of(cloud: PointCloud2) -> Arc | None:
    try:
        return Arc.of(read_layout(cloud).sample.points)
    except SdsmError:
        return None


def measure_scan(cloud: PointCloud2, place: Callable[[], Placement]) -> ScanTime | None:
    """When a cloud was scanned. None if that depends on a camera or mount that is not known."""
    try:
        sample = read_layout(cloud).sample
    except SdsmError:
        return ScanTime()
    if sample.times is None:
        return ScanTime()
    placement = place()
    if placement.camera is None or placement.camera_from_lidar is None:
        return None
    in_view = sample.times[placement.camera.project(sample.points, placement.camera_from_lidar)[3]]
    # A median would jump from one end of the sweep to the other where its seam is in view.
    seconds = (in_view if in_view.size else sample.times).mean(), sample.times.max()
    view_ns, end_ns = (round(float(each) * SECOND_NS) for each in seconds)
    return ScanTime(view_ns, end_ns, in_view.size)
