"""KITTI drives: the depth-completion layout (train, val), and raw drives with their scans."""

from collections import Counter
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sdsm_ros.errors import SdsmError
from sdsm_ros.files import visible
from sdsm_ros.io.datasets import image_files as files
from sdsm_ros.io.datasets.dataset import GROUND_TRUTH, Dataset
from sdsm_ros.io.datasets.frame import Reading
from sdsm_ros.io.datasets.sources import kitti_calibration as kitti
from sdsm_ros.sensors.pose_track import PoseTrack
from sdsm_ros.sensors.projection import project_cloud

_SEARCH_DEPTH = 2  # from the root of the raw data, through the day, to the drive


def find_drives(root: Path, marker: str, depth: int = _SEARCH_DEPTH) -> list[Path]:
    """`root` and the folders under it that hold a folder named `marker`."""
    if (root / marker).is_dir():
        return [root]
    folders = [path for path in visible(root) if path.is_dir()] if depth else []
    return [drive for folder in folders for drive in find_drives(folder, marker, depth - 1)]


class _Track:
    """The files of one camera on one drive."""

    def __init__(
        self, raw: Path, camera: str, lidar: files.Listing, truth: files.Listing | None
    ) -> None:
        self.drive, self.camera, self.lidar, self.truth = raw.name, camera, lidar, truth
        self.images = _numbered(raw / camera / "data", files.IMAGE_SUFFIXES)
        self.has_scans = truth is None
        calibrated = self.has_scans or (raw.parent / "calib_cam_to_cam.txt").is_file()
        self.calibration = kitti.read_calibration(raw.parent, camera) if calibrated else None
        self.packets = _numbered(raw / "oxts/data", (".txt",))
        self.stamps = _stamps(raw / camera)
        self.packet_stamps = _stamps(raw / "oxts")

    @property
    def has_poses(self) -> bool:
        mounted = self.calibration is not None and self.calibration.imu_from_camera is not None
        return mounted and bool(self.packets.names)

    def keys(self, skipped: Counter[str]) -> list[str]:
        images = self.images.names
        if not self.has_scans:  # the depth maps leave out each drive's first and last frames
            images = {key: name for key, name in images.items() if key in self.lidar.names}
        return files.paired_keys([self.lidar.names, images], skipped)

    def stamp(self, key: str) -> int:
        return kitti.stamp_of(self.stamps, int(key))

    def pose(self, key: str) -> NDArray[np.float64] | None:
        if not self.has_poses or key not in self.packets.names:
            return None
        assert self.calibration is not None and self.calibration.imu_from_camera is not None
        origin = self.packets[next(iter(self.packets.names))]
        imu = kitti.read_imu_pose(self.packets[key], origin)
        if self.stamps:  # a packet is up to 10 ms from its image, which is 10 cm in town
            track = PoseTrack()
            for number in range(max(int(key) - 1, 0), min(int(key) + 2, len(self.packet_stamps))):
                if (near := f"{number:0{len(key)}d}") in self.packets.names:
                    packet = kitti.read_imu_pose(self.packets[near], origin)
                    track.add(self.packet_stamps[number], packet)
            imu = imu if (exact := track.at(self.stamp(key))) is None else exact
        return imu @ self.calibration.imu_from_camera


class Kitti(Dataset):
    def __init__(self, root: Path, tracks: list[_Track], depth_unit: float | None) -> None:
        super().__init__(str(root))
        self.depth_unit = depth_unit or kitti.DEPTH_UNIT
        self._frames = [(track, key) for track in tracks for key in track.keys(self.skipped)]
        self.has_poses = all(track.has_poses for track in tracks)
        self.is_recording = all(track.calibration for track in tracks)
        if any(track.truth and track.truth.names for track in tracks):
            self.truth_kind = GROUND_TRUTH

    def __len__(self) -> int:
        return len(self._frames)

    def name_of(self, index: int) -> str:
        track, key = self._frames[index]
        return f"{track.drive}/{track.camera}/{key}"

    def drive_of(self, index: int) -> str:
        return self._frames[index][0].drive

    def stamp_of(self, index: int) -> int:
        track, key = self._frames[index]
        return track.stamp(key)

    def image(self, index: int) -> NDArray[np.uint8]:
        track, key = self._frames[index]
        return files.read_rgb(track.images[key])

    def sweep(self, index: int) -> Reading:
        track, key = self._frames[index]
        calibration, cloud = track.calibration, None
        if calibration is None:
            mount = kitti.nominal_mount(track.camera == "image_03")
            sparse = files.read_depth(track.lidar[key], self.depth_unit)
            return Reading(sparse, None, track.stamp(key), camera_from_lidar=mount)
        mount = calibration.camera_from_lidar
        if track.has_scans:
            # The LiDAR triggers the camera as it passes, so there is no motion to correct.
            cloud = kitti.read_scan(track.lidar[key])
            camera = calibration.camera(*calibration.size or files.read_size(track.images[key]))
            sparse = project_cloud(cloud, camera, mount).sparse
        else:
            sparse = files.read_depth(track.lidar[key], self.depth_unit)
            camera = calibration.camera(*sparse.shape)
        return Reading(sparse, camera, track.stamp(key), track.pose(key), mount, cloud)

    def truth(self, index: int) -> NDArray[np.float32] | None:
        track, key = self._frames[index]
        if track.truth is None or key not in track.truth.names:
            return None
        return files.read_depth(track.truth[key], self.depth_unit)


def open_depth_drives(root: Path, drives: list[Path], depth_unit: float | None) -> Kitti:
    tracks = []
    for drive in (drive.resolve() for drive in drives):
        for folder in visible(drive / "proj_depth/velodyne_raw"):
            if folder.is_dir():
                lidar = _numbered(folder, files.DEPTH_SUFFIXES)
                truth = drive / "proj_depth/groundtruth" / folder.name
                raw = _raw_drive(drive, folder.name)
                tracks.append(_Track(raw, folder.name, lidar, _numbered(truth, (".png",))))
    if not tracks:
        raise SdsmError(f"{root} has no proj_depth/velodyne_raw folder, which holds the input")
    return Kitti(root, tracks, depth_unit)


def open_raw_drives(root: Path, drives: list[Path]) -> Kitti:
    tracks = [
        _Track(raw, "image_02", _numbered(raw / "velodyne_points/data", (".bin",)), None)
        for raw in (drive.resolve() for drive in drives)
    ]
    return Kitti(root, tracks, None)


def _raw_drive(drive: Path, camera: str) -> Path:
    """The depth maps come without images, which are in the raw drive of the same name."""
    below = Path(drive.name[:10], drive.name)
    places = [drive, *(up / raw / below for up in drive.parents[1:3] for raw in ("raw", ""))]
    for place in places:
        if (place / camera / "data").is_dir():
            return place
    raise SdsmError(
        f"the images of {drive} are missing; put the KITTI raw drive, with its {camera} folder, "
        f"at {drive.parent.parent / 'raw' / below}"
    )


def _numbered(folder: Path, suffixes: tuple[str, ...]) -> files.Listing:
    return files.Listing.of(folder, suffixes).numbered()


def _stamps(sensor: Path) -> list[int]:
    path = sensor / "timestamps.txt"
    return kitti.read_stamps(path) if path.is_file() else []
