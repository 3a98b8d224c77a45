"""A cloud that is not yet projected."""

from dataclasses import dataclass

from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.clouds import Cloud
from sdsm_ros.sensors.kernels import Doubles
from sdsm_ros.sensors.projection import Motion, Projection, project_cloud


@dataclass(frozen=True)
class Sweep:
    cloud: Cloud
    camera_from_lidar: Doubles
    motion: Motion | None = None

    def project(self, camera: Camera) -> Projection:
        return project_cloud(self.cloud, camera, self.camera_from_lidar, self.motion)
