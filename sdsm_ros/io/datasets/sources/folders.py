"""Folders of images and depth maps, KITTI's val_selection_cropped among them."""

import re
import unicodedata
from pathlib import Path

from sdsm_ros.arrays import Floats, Rgb
from sdsm_ros.errors import SdsmError
from sdsm_ros.files.reading import naming, visible
from sdsm_ros.io.datasets import image_files as files
from sdsm_ros.io.datasets.dataset import GROUND_TRUTH, Dataset
from sdsm_ros.io.datasets.frame import Reading
from sdsm_ros.io.datasets.sources.kitti_calibration import DEPTH_UNIT, nominal_mount
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.images import MILLIMETRE

_FOLDER_NAMES = {
    "image": ("image", "images", "rgb"),
    "sparse": ("velodyne_raw", "sparse_depth", "sparse"),
    "truth": ("groundtruth_depth", "groundtruth"),
    "intrinsics": ("intrinsics",),
}
_SUFFIXES = {"image": files.IMAGE_SUFFIXES, "intrinsics": (".txt",)}
_KITTI_NAME = re.compile(r"(.+_sync)_(?:image|velodyne_raw|groundtruth_depth)_(\d+_image_\d+)")


def subfolders(root: Path) -> dict[str, Path]:
    """The folders that `root` has, by their role."""
    present = {path.name.lower(): path for path in visible(root) if path.is_dir()}
    return {
        role: present[name]
        for role, names in _FOLDER_NAMES.items()
        for name in reversed(names)
        if name in present
    }


class Folders(Dataset):
    """Without a folder of sparse depth, the input is the ground truth, to be subsampled."""

    def __init__(self, root: Path, depth_unit: float | None) -> None:
        super().__init__(str(root))
        self._files = {
            role: files.Listing(folder, _SUFFIXES.get(role, files.DEPTH_SUFFIXES), _key)
            for role, folder in subfolders(root.resolve()).items()
        }
        self.has_sparse = "sparse" in self._files
        if not self.has_sparse and "truth" not in self._files:
            raise SdsmError(f"{root} has images, but no sparse_depth or groundtruth_depth folder")
        self.depth_unit = depth_unit or (DEPTH_UNIT if self.has_sparse else MILLIMETRE)
        needed = ["image", "sparse" if self.has_sparse else "truth"]
        self._keys = files.paired_keys([self._files[role] for role in needed], self.skipped)
        if self._files.get("truth"):
            self.truth_kind = GROUND_TRUTH

    def __len__(self) -> int:
        return len(self._keys)

    def name_of(self, index: int) -> str:
        return self._path("image", index).stem

    def drive_of(self, index: int) -> str:
        kitti_name = _KITTI_NAME.fullmatch(self.name_of(index))
        return kitti_name[1] if kitti_name else self.description

    def image(self, index: int) -> Rgb:
        return files.read_rgb(self._path("image", index))

    def sweep(self, index: int) -> Reading:
        path = self._path("sparse" if self.has_sparse else "truth", index)
        sparse = files.read_depth(path, self.depth_unit)
        camera = None
        if self._has("intrinsics", index):
            camera = read_intrinsics(self._path("intrinsics", index), *sparse.shape)
        name = self.name_of(index)
        mount = nominal_mount(name.endswith("_03")) if _KITTI_NAME.fullmatch(name) else None
        return Reading(sparse, camera, camera_from_lidar=mount)

    def truth(self, index: int) -> Floats | None:
        if not self._has("truth", index):
            return None
        return files.read_depth(self._path("truth", index), self.depth_unit)

    def _has(self, role: str, index: int) -> bool:
        return self._keys[index] in self._files.get(role, ())

    def _path(self, role: str, index: int) -> Path:
        return self._files[role].path(self._keys[index])


class FilePair(Dataset):
    """One image and its sparse depth."""

    def __init__(self, image: Path, sparse: Path, depth_unit: float | None) -> None:
        super().__init__(str(image))
        self._image, self._sparse = image, sparse
        self.depth_unit = depth_unit or DEPTH_UNIT

    def __len__(self) -> int:
        return 1

    def name_of(self, index: int) -> str:
        return self._image.name

    def image(self, index: int) -> Rgb:
        return files.read_rgb(self._image)

    def sweep(self, index: int) -> Reading:
        return Reading(files.read_depth(self._sparse, self.depth_unit))


def read_intrinsics(path: Path, height: int, width: int) -> Camera:
    k = files.read_numbers(path)
    with naming(path):
        if len(k) != 9:
            raise SdsmError(f"intrinsics are the nine numbers of K, and this has {len(k)}")
        return Camera.pinhole(k[0], k[4], k[2], k[5], width, height)


def _key(stem: str) -> str:
    # KITTI puts the folder's name in the file's. macOS stores an accent as a second character.
    return _KITTI_NAME.sub(r"\1_\2", unicodedata.normalize("NFC", stem))
