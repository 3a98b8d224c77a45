"""A LiDAR sweep as a sparse depth image. The node and the offline commands share this."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sdsm_ros.arrays import Doubles, Floats, Numbers, floats, numbers
from sdsm_ros.backends.cpu import points as kernels
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.clouds import Cloud, RawCloud

_FEW_LANDED = 0.005  # a narrow camera still gets several per cent of a 360° sweep


@dataclass(frozen=True)
class Motion:
    """How the camera moved, in its own optical frame."""

    image_from_sweep: Doubles  # from its pose at the LiDAR's stamp to that at the image's
    linear: Doubles  # m/s, at the LiDAR's stamp
    angular: Doubles  # rad/s


@dataclass(frozen=True)
class Projection:
    sparse: Floats
    warning: str | None


@dataclass(frozen=True)
class Sweep:
    """A cloud with its LiDAR's mount and motion: all that a back end needs to project it."""

    cloud: RawCloud | Cloud
    camera_from_lidar: Doubles
    motion: Motion | None = None
    age_s: float | None = None  # from its stamp to the image's, if a motion is yet to be found

    @cached_property
    def decoded(self) -> Cloud:
        return self.cloud.decode() if isinstance(self.cloud, RawCloud) else self.cloud

    @property
    def raw(self) -> RawCloud:
        if isinstance(cloud := self.cloud, RawCloud):
            return cloud
        table = cloud.points if cloud.times is None else np.c_[cloud.points, cloud.times]
        values = np.ascontiguousarray(table, np.float32)
        grid = values.view([(name, np.float32) for name in "xyzt"[: values.shape[1]]])
        return RawCloud(grid.reshape(1, -1), values.view(np.uint8).ravel(), time_unit=1.0)

    @cached_property
    def origin(self) -> Numbers:
        """The LiDAR's place in the camera's frame, to a centimetre, which its slices share."""
        return numbers(self.camera_from_lidar[:3, 3].round(2))

    def kinematics(self) -> tuple[Doubles, Doubles, Doubles]:
        """The LiDAR's linear and angular velocity in its own frame, and camera_from_points."""
        motion, mount = self.motion, self.camera_from_lidar
        if motion is None:
            return np.zeros(3), np.zeros(3), mount
        linear, turn = motion.linear + np.cross(motion.angular, mount[:3, 3]), mount[:3, :3].T
        return turn @ linear, turn @ motion.angular, motion.image_from_sweep @ mount

    def project(self, camera: Camera) -> Projection:
        return project_sweeps([self], camera)

    def at_image_time(self) -> tuple[Floats, Doubles]:
        """Points, and the transform that takes them to the camera at the image's stamp."""
        cloud, (linear, angular, camera_from_points) = self.decoded, self.kinematics()
        if self.motion is None or cloud.times is None:
            return cloud.points, camera_from_points
        points = np.empty(cloud.points.shape, np.float32)
        velocity = numbers(linear), numbers(angular)
        kernels.deskew(*velocity, floats(cloud.points), floats(cloud.times), points)
        return points, camera_from_points


def project_sweeps(sweeps: Sequence[Sweep], camera: Camera) -> Projection:
    sparse = np.zeros((camera.height, camera.width), np.float32)
    landed = sum(camera.render_into(sparse, *each.at_image_time()) for each in sweeps)
    points = sum(len(each.decoded.points) for each in sweeps)
    return Projection(sparse, landing_warning(landed, points, camera))


def landing_warning(landed: int, points: int, camera: Camera) -> str | None:
    if not points:
        return "the cloud has no points"
    if landed > _FEW_LANDED * points:
        return None
    return (
        f"only {landed} of {points} points land in the image; check that "
        f"{camera.frame_id!r} is the optical frame (z forward, x right, y down) "
        "and not the camera's link. sdsm_calibrate tries other readings of the mount on a bag"
    )


def joined(sweeps: Sequence[Sweep]) -> Sweep:
    """All sweeps as one cloud in the first LiDAR's frame. It projects to the same pixels."""
    first = sweeps[0]
    if len(sweeps) == 1:
        return first
    back = rigid.inverse(first.kinematics()[2])
    timed = (each.at_image_time() for each in sweeps)
    points = np.concatenate([rigid.move(back @ matrix, own) for own, matrix in timed])
    return Sweep(Cloud(points), first.camera_from_lidar, first.motion)


def warm_up() -> None:
    """Compile or load the kernels now, so that the first sweep is as quick as the rest."""
    camera = Camera.pinhole(1, 1, 0, 0, 1, 1)
    points, times = camera.unproject([0], [0], [1]), np.zeros(1, np.float32)
    kernels.drop_fillers(points, times)
    camera.project(rigid.move(np.eye(4), points))
    still = Motion(np.eye(4), np.zeros(3), np.zeros(3))
    Sweep(Cloud(points, times), np.eye(4), still).project(camera)
