"""KITTI's depth-completion layout (train, val), and its raw drives with their scans."""

from pathlib import Path

from sdsm_ros.arrays import Doubles
from sdsm_ros.errors import SdsmError
from sdsm_ros.files.reading import visible
from sdsm_ros.io.datasets.image_files import DEPTH_SUFFIXES, IMAGE_SUFFIXES, Listing
from sdsm_ros.io.datasets.sources import kitti_calibration as kitti
from sdsm_ros.io.datasets.sources.kitti import Track, find_drives, numbered
from sdsm_ros.sensors.pose_track import PoseTrack


def find_tracks(root: Path) -> list[Track]:
    tracks: list[Track] = []
    for drive in (drives := find_drives(root, "proj_depth")):
        for folder in filter(Path.is_dir, visible(drive.resolve() / "proj_depth/velodyne_raw")):
            truth = numbered(folder.parents[1] / "groundtruth" / folder.name, (".png",))
            raw = _raw_drive(drive.resolve(), folder.name)
            tracks.append(_Drive(raw, folder.name, numbered(folder, DEPTH_SUFFIXES), truth))
    if drives and not tracks:
        raise SdsmError(f"{root} has no proj_depth/velodyne_raw folder, which holds the input")
    return tracks or [
        _Drive(raw, "image_02", numbered(raw / "velodyne_points/data", (".bin",)), None)
        for raw in map(Path.resolve, find_drives(root, "velodyne_points"))
    ]


class _Drive(Track):
    def __init__(self, raw: Path, camera: str, lidar: Listing, truth: Listing | None) -> None:
        self.drive, self.prefix = raw.name, f"{raw.name}/{camera}/"
        self.images = numbered(raw / camera / "data", IMAGE_SUFFIXES)
        self.lidar, self.truth, self.needed = lidar, truth, [lidar, self.images]
        if truth is not None:  # the depth maps leave out each drive's first and last frames
            self.needed[1] = {key: name for key, name in self.images.items() if key in lidar}
        if truth is None or (raw.parent / "calib_cam_to_cam.txt").is_file():
            self.calibration = kitti.read_calibration(raw.parent, camera)
        self._imu_from_camera = self.calibration.imu_from_camera if self.calibration else None
        self._packets = numbered(raw / "oxts/data", (".txt",))
        self.stamps, self._packet_stamps = _stamps(raw / camera), _stamps(raw / "oxts")
        self.has_poses = self._imu_from_camera is not None and bool(self._packets)

    def pose(self, key: str) -> Doubles | None:
        if self._imu_from_camera is None or key not in self._packets:
            return None
        origin = self._packets.path(next(iter(self._packets)))
        imu = kitti.read_imu_pose(self._packets.path(key), origin)
        if self.stamps:  # a packet is up to 10 ms from its image, which is 10 cm in town
            track, number = PoseTrack(), int(key)
            for other in range(max(number - 1, 0), min(number + 2, len(self._packet_stamps))):
                if (near := f"{other:0{len(key)}d}") in self._packets:
                    packet = kitti.read_imu_pose(self._packets.path(near), origin)
                    track.add(self._packet_stamps[other], packet)
            imu = imu if (exact := track.at(kitti.stamp_of(self.stamps, number))) is None else exact
        return imu @ self._imu_from_camera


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


def _stamps(sensor: Path) -> list[int]:
    path = sensor / "timestamps.txt"
    return kitti.read_stamps(path) if path.is_file() else []
