"""KITTI's calibration files, scans, stamps, poses and GPS/IMU packets."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from sdsm_ros.arrays import Doubles, Floats, floats
from sdsm_ros.backends.cpu.points import drop_fillers
from sdsm_ros.errors import SdsmError
from sdsm_ros.files.reading import naming
from sdsm_ros.io.datasets.image_files import read_numbers, read_text
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.clouds import MAX_POINTS, Cloud
from sdsm_ros.sensors.rigid import inverse, rigid

DEPTH_UNIT = 1 / 256
_MAX_LIST_BYTES = 10_000_000  # of a file with a line for each frame
_PERIOD_NS = 100_000_000
_EARTH_RADIUS_M = 6378137.0


@dataclass(frozen=True)
class Calibration:
    """Of one rectified camera, whose own optical frame is the camera frame."""

    k: Doubles
    camera_from_first: Doubles  # P's last column: the baseline to camera 0
    camera_from_lidar: Doubles
    size: tuple[int, int] | None = None  # height, width
    imu_from_camera: Doubles | None = None

    @classmethod
    def of(cls, path: Path, p_key: str, first_from_lidar: Doubles) -> "Calibration":
        p = _entry(path, p_key, 12).reshape(3, 4)
        with naming(path):
            if not (p[0, 0] > 0 and p[1, 1] > 0 and p[2, 2] > 0):
                raise SdsmError(f"{p_key} has no focal length: {p.ravel().tolist()}")
            baseline = rigid(np.eye(3), np.linalg.solve(p[:, :3], p[:, 3]))
        return cls(p[:, :3] / p[2, 2], baseline, baseline @ first_from_lidar)

    def camera(self, height: int, width: int) -> Camera:
        (fx, skew, cx), (_, fy, cy), _ = self.k.tolist()
        rows, cols = self.size or (height, width)
        camera = Camera(fx, fy, cx, cy, cols, rows, skew=skew)
        camera.check_image(height, width)
        return camera


def read_calibration(day: Path, camera_folder: str) -> Calibration:
    """`day` holds the calib files, and `camera_folder` is such as image_02."""
    cameras = day / "calib_cam_to_cam.txt"
    rectify = rigid(_entry(cameras, "R_rect_00", 9), [0, 0, 0])
    first_from_lidar = rectify @ _transform(day / "calib_velo_to_cam.txt")
    found = Calibration.of(cameras, f"P_rect_{camera_folder[-2:]}", first_from_lidar)
    width, height = _entry(cameras, f"S_rect_{camera_folder[-2:]}", 2)
    imu = day / "calib_imu_to_velo.txt"
    imu_from_camera = inverse(found.camera_from_lidar @ _transform(imu)) if imu.is_file() else None
    return replace(found, size=(int(height), int(width)), imu_from_camera=imu_from_camera)


def read_benchmark_calibration(path: Path, camera: int) -> Calibration:
    """A frame's file of the object layout, or a sequence's of the odometry layout."""
    entries = _entries(path)
    mount_key = next((key for key in ("Tr", "Tr_velo_cam") if key in entries), "Tr_velo_to_cam")
    mount = _entry(path, mount_key, 12).reshape(3, 4)
    first_from_lidar = rigid(mount[:, :3], mount[:, 3])
    if mount_key != "Tr":  # which leads to the rectified camera already
        rotation = _entry(path, "R_rect" if "R_rect" in entries else "R0_rect", 9)
        first_from_lidar = rigid(rotation, [0, 0, 0]) @ first_from_lidar
    if abs(np.linalg.det(first_from_lidar) - 1) > 0.01:
        raise SdsmError(f"{path}: {mount_key} and the rectification make no rigid transform")
    return Calibration.of(path, f"P{camera}", first_from_lidar)


def read_scan(path: Path) -> Cloud:
    with naming(path):
        size = path.stat().st_size
        if size // 16 > MAX_POINTS:
            raise SdsmError(f"{size // 16:,} points are more than {MAX_POINTS:,}")
        values = np.fromfile(path, "<f4")
        # nuScenes has five floats a point. In rows of the wrong length, all columns look alike.
        width = 5 if len(values) > 500 and _contrast(values, 5) > 2 * _contrast(values, 4) else 4
        if size % (4 * width):
            raise SdsmError(f"{size} bytes are not a whole number of {4 * width}-byte points")
        points = floats(values.reshape(-1, width)[:, :3])
    return Cloud(points[: drop_fillers(points, np.empty(0, np.float32))])


def _contrast(values: Floats, width: int) -> float:
    rows = values[: len(values) // width * width].reshape(-1, width)[:20_000]
    return float(np.ptp(np.log1p(np.abs(np.nan_to_num(rows))).mean(axis=0)))


def read_poses(path: Path, calibration: Calibration) -> Doubles:
    """world_from_camera by frame number, from the odometry layout's poses of camera 0."""
    numbers = np.array(read_numbers(path, _MAX_LIST_BYTES))
    if numbers.size % 12 or not np.isfinite(numbers).all():
        raise SdsmError(f"{path}: each pose is the twelve numbers of a 3×4 matrix")
    poses = np.tile(np.eye(4), (numbers.size // 12, 1, 1))
    poses[:, :3] = numbers.reshape(-1, 3, 4)
    return poses @ inverse(calibration.camera_from_first)


def read_seconds(path: Path) -> list[int]:
    """Stamps from times that start at 0, moved on by a period as a stamp of 0 means none."""
    seconds = read_numbers(path, _MAX_LIST_BYTES)
    if not all(0 <= time < 4e9 for time in seconds):
        raise SdsmError(f"{path}: each line is a frame's time in seconds")
    return [round(time * 1e9) + _PERIOD_NS for time in seconds]


def stamp_of(stamps: list[int], number: int) -> int:
    """A frame's stamp. Frames past the known ones follow at 10 Hz."""
    if not stamps:
        return (number + 1) * _PERIOD_NS
    known = min(number, len(stamps) - 1)
    return stamps[known] + (number - known) * _PERIOD_NS


def nominal_mount(right_camera: bool = False) -> Doubles:
    """camera_from_lidar of KITTI's car, for depth maps that come without it."""
    upright = np.array([[0, -1, 0], [0, 0, -1], [1, 0, 0]])
    tilt = cv2.Rodrigues(np.array([-0.01045, 0.0002, -0.01056]))[0]
    return rigid(tilt @ upright, [-0.476 if right_camera else 0.057, -0.075, -0.269])


def read_stamps(path: Path) -> list[int]:
    """Nanoseconds by frame number. KITTI gives no time zone, so they are read as UTC."""
    lines = [line.strip() for line in read_text(path, _MAX_LIST_BYTES).splitlines()]
    with naming(path):
        stamps = np.array(lines, "datetime64[ns]")
    for number in np.flatnonzero(np.isnat(stamps)):  # a dropped frame leaves an empty line
        stamps[number] = stamps[number - 1] + np.timedelta64(100, "ms") if number else 0
    return list(map(int, stamps.astype(np.int64)))


def read_imu_pose(path: Path, origin: Path) -> Doubles:
    """world_from_imu, in a Mercator plane whose origin is the packet at `origin`."""
    packet, first = _packet(path), _packet(origin)
    scale = _EARTH_RADIUS_M * math.cos(math.radians(first[0]))

    def position(latitude: float, longitude: float, altitude: float) -> Doubles:
        north = math.asinh(math.tan(math.radians(latitude)))
        return np.array([scale * math.radians(longitude), scale * north, altitude])

    roll, pitch, yaw = (cv2.Rodrigues(axis)[0] for axis in np.diag(packet[3:]))
    return rigid(yaw @ pitch @ roll, position(*packet[:3]) - position(*first[:3]))


def _packet(path: Path) -> list[float]:
    numbers = read_numbers(path)[:6]
    if len(numbers) < 6 or not np.isfinite(numbers).all():
        raise SdsmError(f"{path}: an OXTS packet starts with a position and three angles")
    return numbers


def _transform(path: Path) -> Doubles:
    return rigid(_entry(path, "R", 9), _entry(path, "T", 3))


def _entries(path: Path) -> dict[str, list[str]]:
    """The words of each line, by its first. Some converters leave out the colon."""
    lines = read_text(path).replace(":", " ").splitlines()
    return {words[0]: words[1:] for words in map(str.split, lines) if words}


def _entry(path: Path, key: str, count: int) -> Doubles:
    words = _entries(path).get(key, [])
    with naming(path):
        numbers = np.array(words, np.float64)
        if numbers.size != count or not np.isfinite(numbers).all():
            raise SdsmError(f"there is no {key} with {count} numbers")
    return numbers
