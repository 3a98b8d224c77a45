"""A LiDAR sweep as a sparse depth image. The node and the offline commands share this."""

from dataclasses import dataclass

import numpy as np

from sdsm_ros.sensors import kernels, rigid
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.clouds import Cloud
from sdsm_ros.sensors.kernels import Doubles, Floats, floats, numbers
from sdsm_ros.sensors.stamps import SECOND_NS
from sdsm_ros.sensors.transforms import Poses

_FEW_LANDED = 0.005  # a narrow camera still gets several per cent of a 360° sweep
_VELOCITY_SPAN_NS = 50_000_000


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


def sweep_motion(
    poses: Poses, body_from_camera: Doubles, lidar_stamp_ns: int, image_stamp_ns: int
) -> Motion | None:
    """The motion that `poses` of the body imply, or None where they are missing."""
    at_sweep, at_image = poses.at(lidar_stamp_ns), poses.at(image_stamp_ns)
    if at_sweep is None or at_image is None:
        return None
    camera_from_world = rigid.inverse(at_sweep @ body_from_camera)
    velocities = []
    for span_ns in (_VELOCITY_SPAN_NS, -_VELOCITY_SPAN_NS):
        pose = poses.at(lidar_stamp_ns + span_ns)
        if pose is not None:
            step = camera_from_world @ pose @ body_from_camera
            velocities.append(np.r_[step[:3, 3], rigid.rotation_vector(step)] * SECOND_NS / span_ns)
    velocity = np.mean(velocities, axis=0) if velocities else np.zeros(6)
    image_from_sweep = rigid.inverse(camera_from_world @ at_image @ body_from_camera)
    if lidar_stamp_ns == image_stamp_ns:
        image_from_sweep = np.eye(4)  # exactly, so that having poses changes no pixel
    return Motion(image_from_sweep, velocity[:3], velocity[3:])


def project_cloud(
    cloud: Cloud, camera: Camera, camera_from_lidar: Doubles, motion: Motion | None = None
) -> Projection:
    points, camera_from_points = at_image_time(cloud, camera_from_lidar, motion)
    sparse, landed = camera.render_and_count(points, camera_from_points)
    warning = None
    if not len(points):
        warning = "the cloud has no points"
    elif landed <= _FEW_LANDED * len(points):
        warning = (
            f"only {landed} of {len(points)} points land in the image; check that "
            f"{camera.frame_id!r} is the optical frame (z forward, x right, y down) "
            "and not the camera's link, and check the transform from the LiDAR"
        )
    return Projection(sparse, warning)


def at_image_time(
    cloud: Cloud, camera_from_lidar: Doubles, motion: Motion | None
) -> tuple[Floats, Doubles]:
    """Points, and the transform that takes them to the camera as it stood at the image's stamp."""
    if motion is None:
        return cloud.points, camera_from_lidar
    points = cloud.points
    if cloud.times is not None:
        lidar_from_camera = camera_from_lidar[:3, :3].T
        linear = motion.linear + np.cross(motion.angular, camera_from_lidar[:3, 3])
        points = np.empty(cloud.points.shape, np.float32)
        kernels.deskew(
            numbers(lidar_from_camera @ linear),
            numbers(lidar_from_camera @ motion.angular),
            floats(cloud.points),
            floats(cloud.times),
            points,
        )
    return points, motion.image_from_sweep @ camera_from_lidar


def warm_up() -> None:
    """Compile or load the kernels now, so that the first sweep is as quick as the rest."""
    camera = Camera.pinhole(1, 1, 0, 0, 1, 1)
    points, times = camera.unproject([0], [0], [1]), np.zeros(1, np.float32)
    kernels.drop_fillers(points, times)
    camera.project(rigid.move(np.eye(4), points))
    still = Motion(np.eye(4), np.zeros(3), np.zeros(3))
    project_cloud(Cloud(points, times), camera, np.eye(4), still)
