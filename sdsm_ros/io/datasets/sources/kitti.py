"""Frames from any of KITTI's layouts. Each layout finds its files as `Track`s."""

from pathlib import Path

from sdsm_ros.arrays import Doubles, Floats, Rgb
from sdsm_ros.files.reading import visible
from sdsm_ros.io.datasets import image_files as files
from sdsm_ros.io.datasets.dataset import GROUND_TRUTH, Dataset
from sdsm_ros.io.datasets.frame import Reading
from sdsm_ros.io.datasets.sources import kitti_calibration as kitti
from sdsm_ros.sensors.projection import Sweep


class Track:
    """The files of one camera on one drive. Their common key is the frame's number."""

    drive: str
    prefix: str  # of the frames' names
    images: files.Listing
    lidar: files.Listing  # scans or depth maps
    needed: list[dict[str, str]]  # a frame must be in all of these
    truth: files.Listing | None = None
    calibration: kitti.Calibration | None = None  # if all frames have the same
    stamps: list[int] | None = None  # None if the frames are unrelated
    has_poses = False

    def calibration_of(self, key: str) -> kitti.Calibration | None:
        return self.calibration

    def pose(self, key: str) -> Doubles | None:
        raise NotImplementedError


class Kitti(Dataset):
    def __init__(self, root: Path, tracks: list[Track], depth_unit: float | None) -> None:
        super().__init__(str(root))
        self.depth_unit = depth_unit or kitti.DEPTH_UNIT
        self._frames = [
            (track, key)
            for track in tracks
            for key in files.paired_keys(track.needed, self.skipped)
        ]
        self.has_poses = all(track.has_poses for track in tracks)
        self.is_recording = all(track.calibration for track in tracks)
        self.truth_kind = GROUND_TRUTH if any(track.truth for track in tracks) else None

    def __len__(self) -> int:
        return len(self._frames)

    def name_of(self, index: int) -> str:
        track, key = self._frames[index]
        return track.prefix + key

    def drive_of(self, index: int) -> str:
        return self._frames[index][0].drive

    def stamp_of(self, index: int) -> int | None:
        track, key = self._frames[index]
        return None if track.stamps is None else kitti.stamp_of(track.stamps, int(key))

    def image(self, index: int) -> Rgb:
        track, key = self._frames[index]
        return files.read_rgb(track.images.path(key))

    def sweep(self, index: int) -> Reading:
        (track, key), stamp = self._frames[index], self.stamp_of(index)
        path, cloud = track.lidar.path(key), None
        if (calibration := track.calibration_of(key)) is None:
            mount = kitti.nominal_mount(right_camera=track.prefix.endswith("image_03/"))
            return Reading(files.read_depth(path, self.depth_unit), None, stamp, None, mount)
        mount = calibration.camera_from_lidar
        if path.suffix.lower() == ".bin":
            # The LiDAR triggers the camera as it passes, so there is no motion to correct.
            cloud = kitti.read_scan(path)
            camera = calibration.camera(
                *calibration.size or files.read_size(track.images.path(key))
            )
            sparse = Sweep(cloud, mount).project(camera).sparse
        else:
            sparse = files.read_depth(path, self.depth_unit)
            camera = calibration.camera(*sparse.shape)
        return Reading(sparse, camera, stamp, track.pose(key), mount, cloud)

    def truth(self, index: int) -> Floats | None:
        track, key = self._frames[index]
        if track.truth is None or key not in track.truth:
            return None
        return files.read_depth(track.truth.path(key), self.depth_unit)


def find_drives(root: Path, marker: str, depth: int = 2) -> list[Path]:
    """The folders that hold one named `marker`. Raw data has them at root/DAY/DRIVE."""
    if (root / marker).is_dir():
        return [root]
    folders = [path for path in visible(root) if path.is_dir()] if depth else []
    return [drive for folder in folders for drive in find_drives(folder, marker, depth - 1)]


def numbered(folder: Path, suffixes: tuple[str, ...]) -> files.Listing:
    return files.Listing(folder, suffixes, lambda stem: stem if stem.isdecimal() else None)
