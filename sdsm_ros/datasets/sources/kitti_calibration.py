"""KITTI's calibration files, stamps and GPS/IMU packets."""

import math
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from sdsm_ros.datasets.image_files import naming, read_numbers
from sdsm_ros.errors import SdsmError
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.rigid import inverse, rigid

DEPTH_UNIT = 1 / 256
_EARTH_RADIUS_M = 6378137.0


@dataclass(frozen=True)
class Calibration:
    """Of one rectified camera, whose own optical frame is the camera frame."""

    fx: float
    fy: float
    cx: float
    cy: float
    size: tuple[int, int]  # height, width
    camera_from_lidar: NDArray[np.float64]
    imu_from_camera: NDArray[np.float64] | None

    def camera(self, height: int, width: int) -> Camera:
        camera = Camera.pinhole(self.fx, self.fy, self.cx, self.cy, *self.size[::-1])
        camera.check_image(height, width)
        return camera


def read_calibration(day: Path, camera_folder: str) -> Calibration:
    """`day` holds the calib files, and `camera_folder` is such as image_02."""
    cameras = day / "calib_cam_to_cam.txt"
    p = _entry(cameras, f"P_rect_{camera_folder[-2:]}", 12).reshape(3, 4)
    width, height = _entry(cameras, f"S_rect_{camera_folder[-2:]}", 2)
    with naming(cameras):
        shift = np.linalg.solve(p[:, :3], p[:, 3])
    rectify = rigid(_entry(cameras, "R_rect_00", 9), shift)
    camera_from_lidar = rectify @ _transform(day / "calib_velo_to_cam.txt")
    imu = day / "calib_imu_to_velo.txt"
    imu_from_camera = inverse(camera_from_lidar @ _transform(imu)) if imu.is_file() else None
    size = int(height), int(width)
    return Calibration(p[0, 0], p[1, 1], p[0, 2], p[1, 2], size, camera_from_lidar, imu_from_camera)


def nominal_mount(right_camera: bool = False) -> NDArray[np.float64]:
    """camera_from_lidar of KITTI's car, for depth maps that come without it."""
    upright = np.array([[0, -1, 0], [0, 0, -1], [1, 0, 0]])
    tilt = cv2.Rodrigues(np.array([-0.01045, 0.0002, -0.01056]))[0]
    return rigid(tilt @ upright, [-0.476 if right_camera else 0.057, -0.075, -0.269])


def read_stamps(path: Path) -> list[int]:
    """Nanoseconds by frame number. KITTI gives no time zone, so they are read as UTC."""
    with naming(path):
        lines = [line.strip() for line in path.read_text(encoding="utf-8-sig").splitlines()]
        stamps = np.array(lines, "datetime64[ns]")
    for number in np.flatnonzero(np.isnat(stamps)):  # a dropped frame leaves an empty line
        stamps[number] = stamps[number - 1] + np.timedelta64(100, "ms") if number else 0
    return list(map(int, stamps.astype(np.int64)))


def read_imu_pose(path: Path, origin: Path) -> NDArray[np.float64]:
    """world_from_imu, in a Mercator plane whose origin is the packet at `origin`."""
    packet, first = _packet(path), _packet(origin)
    scale = _EARTH_RADIUS_M * math.cos(math.radians(first[0]))

    def position(latitude: float, longitude: float, altitude: float) -> NDArray[np.float64]:
        north = math.asinh(math.tan(math.radians(latitude)))
        return np.array([scale * math.radians(longitude), scale * north, altitude])

    roll, pitch, yaw = (cv2.Rodrigues(axis)[0] for axis in np.diag(packet[3:]))
    return rigid(yaw @ pitch @ roll, position(*packet[:3]) - position(*first[:3]))


def _packet(path: Path) -> list[float]:
    numbers = read_numbers(path)[:6]
    if len(numbers) < 6 or not np.isfinite(numbers).all():
        raise SdsmError(f"{path}: an OXTS packet starts with a position and three angles")
    return numbers


def _transform(path: Path) -> NDArray[np.float64]:
    return rigid(_entry(path, "R", 9), _entry(path, "T", 3))


def _entry(path: Path, key: str, count: int) -> NDArray[np.float64]:
    with naming(path):
        for line in path.read_text(encoding="utf-8-sig").splitlines():
            name, _, text = line.partition(":")
            if name.strip() == key:
                numbers = np.array(text.split(), np.float64)
                if numbers.size == count and np.isfinite(numbers).all():
                    return numbers
        raise SdsmError(f"there is no {key} with {count} numbers")
