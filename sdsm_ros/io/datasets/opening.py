"""Recognising DATA from its contents, and putting the layers over it that the options ask for."""

import logging
import re
from dataclasses import replace
from pathlib import Path

from sdsm_ros.errors import SdsmError
from sdsm_ros.io.bags.reader import is_bag
from sdsm_ros.io.datasets.dataset import Dataset, Layer, Selection, WithoutTruth
from sdsm_ros.io.datasets.frame import Reading
from sdsm_ros.io.datasets.image_files import IMAGE_SUFFIXES
from sdsm_ros.io.datasets.layers.labels import Labelled
from sdsm_ros.io.datasets.layers.odometry import Odometry, Registered
from sdsm_ros.io.datasets.layers.thinning import FULL_BEAMS, Thinned
from sdsm_ros.io.datasets.options import DataOptions
from sdsm_ros.io.datasets.sources import (
    folders,
    kitti,
    kitti_benchmarks,
    kitti_drives,
    nerfstudio,
    nyu,
)
from sdsm_ros.io.datasets.sources.bag import BagDataset
from sdsm_ros.io.datasets.sources.scenes import Scenes
from sdsm_ros.io.datasets.sources.street import DEFAULT_FRAMES, Hall, Street

_SYNTHETIC = re.compile(r"(street|street-crossing|hall|scenes)(?::(\d{1,7}))?")

_log = logging.getLogger(__name__)


def open_dataset(path: str | Path, options: DataOptions | None = None) -> Dataset:
    """Open a folder, a bag, a .mat file, or drawn data such as "street"."""
    options = options or DataOptions()
    source = open_source(path, options)
    for reason, count in source.skipped.items():
        _log.warning("skipped %d frame(s) of %s: %s", count, source.description, reason)
    if not len(source):
        raise SdsmError(f"{source.description} has no complete frame")
    return with_options(source, options)


def with_options(dataset: Dataset, options: DataOptions) -> Dataset:
    """Poses and labels come before thinning, so they are made from the full scans."""
    if options.subsample or not dataset.has_sparse:
        if options.beams:
            raise SdsmError(f"{dataset.description} is subsampled, so it has no beams to thin")
        dataset = nyu.Subsampled(dataset, options.subsample or nyu.DEFAULT_STEP)
    if not options.ground_truth:
        dataset = WithoutTruth(dataset)
    if options.poses != "recorded":
        dataset = _WithoutPoses(dataset)
    odometry = Odometry(dataset)
    if options.labels and dataset.truth_kind is None and dataset.is_recording:
        dataset = Labelled(dataset, odometry)
    if options.poses == "register":
        dataset = Registered(dataset, odometry)
    if options.beams not in (None, FULL_BEAMS):
        dataset = Thinned(dataset, options.beams)
    kept = options.frames_of(len(dataset))
    return dataset if len(kept) == len(dataset) else Selection(dataset, kept)


def open_source(path: str | Path, options: DataOptions) -> Dataset:
    if (named := _SYNTHETIC.fullmatch(str(path))) and not Path(path).exists():
        frames = int(named[2] or DEFAULT_FRAMES)
        kinds = {"hall": Hall, "scenes": Scenes, "street": Street}
        return kinds[named[1]](frames) if named[1] in kinds else Street(frames, crossing_car=True)
    path = Path(path).expanduser()
    if not path.exists():
        raise SdsmError(f"{path} does not exist")
    if path.suffix.lower() == ".mat":
        return nyu.NyuFile(path)
    roles = folders.subfolders(path).keys()
    if (path / nerfstudio.INDEX).is_file() and roles.isdisjoint(("sparse", "truth")):
        return nerfstudio.Nerfstudio(path, options.depth_unit)
    if "image" in roles:
        return folders.Folders(path, options.depth_unit)
    if is_bag(path):
        return BagDataset(path, options)
    if tracks := kitti_drives.find_tracks(path) or kitti_benchmarks.find_tracks(path):
        return kitti.Kitti(path, tracks, options.depth_unit)
    if path.suffix.lower() in IMAGE_SUFFIXES:
        raise SdsmError(
            f"{path} is one image; only sdsm_complete takes that, with its sparse depth"
        )
    raise SdsmError(
        f"{path} is not recognised: DATA is a bag, a KITTI folder, NYU's .mat file, or a folder "
        "with image/ and with sparse_depth/ or groundtruth_depth/, or with a transforms.json"
    )


class _WithoutPoses(Layer):
    def __init__(self, base: Dataset) -> None:
        super().__init__(base)
        self.has_poses = False

    def sweep(self, index: int) -> Reading:
        return replace(self.base.sweep(index), pose=None)
