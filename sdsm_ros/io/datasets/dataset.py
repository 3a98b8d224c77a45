"""The interface of every source of frames, and of the layers that are put over one."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from sdsm_ros.arrays import Array, Floats, Rgb
from sdsm_ros.errors import prefixed
from sdsm_ros.inputs import check_same_size
from sdsm_ros.io.datasets.frame import Frame, LoneImage, Reading
from sdsm_ros.io.datasets.skipping import surviving
from sdsm_ros.returns import is_return
from sdsm_ros.sensors.stamps import LONGEST_PAUSE_NS
from sdsm_ros.sensors.transforms import TransformTree

GROUND_TRUTH = "ground truth"
NEIGHBOURING_SWEEPS = "neighbouring sweeps"


class Dataset(ABC):
    """Frames that load on demand. It pickles without them."""

    has_sparse = True  # if not, the input is to be sampled from the truth

    def __init__(self, description: str) -> None:
        self.description = description
        self.truth_kind: str | None = None
        self.has_poses = False
        self.is_recording = False  # frames have stamps and a calibration
        self.is_drawn = False  # each frame has a rig of its own, and exact truth
        self.subsample: int | None = None  # the input is every n-th pixel of the truth
        self.depth_unit = 1 / 256  # metres per count in this source's 16-bit images
        self.frame_id = "camera_optical"  # of the images
        self.optical_frame = "camera_optical"  # the frame that the LiDAR's mount leads to
        self.lidar_frame = "lidar"
        self.is_registered = False  # that frame is the world, so the clouds show no mount
        self.transforms: TransformTree | None = None  # a bag's, at its first frame
        self.skips_bad_frames = False  # whether an unreadable frame is skipped, not refused
        self.skipped: Counter[str] = Counter()  # frames that are not listed, by reason

    @abstractmethod
    def __len__(self) -> int: ...

    def name_of(self, index: int) -> str:
        """Unique in the data set, and usable as a relative path."""
        return f"{index:06d}"

    @abstractmethod
    def image(self, index: int) -> Rgb: ...

    @abstractmethod
    def sweep(self, index: int) -> Reading: ...

    def truth(self, index: int) -> Floats | None:
        return None

    def images_after(self, index: int) -> Iterator[LoneImage]:
        """Those between a frame's and the next one's, in order."""
        return iter(())

    def drive_of(self, index: int) -> str:
        return self.description

    def stamp_of(self, index: int) -> int | None:
        return None

    def follows(self, index: int) -> bool:
        """Whether frame `index` was recorded straight after the one before it."""
        if not 0 < index < len(self) or self.drive_of(index) != self.drive_of(index - 1):
            return False
        before, now = self.stamp_of(index - 1), self.stamp_of(index)
        return before is not None and now is not None and 0 < now - before <= LONGEST_PAUSE_NS

    def run_around(self, index: int, before: int, after: int) -> range:
        """The frames that follow each other around `index`, at most so many on each side."""
        first = last = index
        while index - first < before and self.follows(first):
            first -= 1
        while last - index < after and self.follows(last + 1):
            last += 1
        return range(first, last + 1)

    def earlier(self, index: int, count: int) -> tuple["Dataset", range]:
        """Up to `count` frames that lead to one, in a data set that has those before a span too."""
        return self, self.run_around(index, count, 0)[:-1]

    def __getitem__(self, index: int) -> Frame:
        index = range(len(self))[index]
        name = self.name_of(index)
        with prefixed(f"frame {name}: "):
            rgb, sweep = self.image(index), self.sweep(index)
            if sweep.cloud is not None and sweep.camera is not None:
                sweep.camera.check_image(*rgb.shape[:2])
            check_same_size(rgb, sweep.sparse)
            truth = self.truth(index)
            if truth is not None:
                check_same_size(rgb, truth, "ground truth")
        drive = self.drive_of(index)
        return Frame(
            name, rgb, sweep.sparse, truth, sweep.camera, sweep.stamp_ns, sweep.pose, drive,
            tuple(sweep.sweeps),
        )  # fmt: skip

    def __iter__(self) -> Iterator[Frame]:
        return (frame for _, frame in surviving(self, self.__getitem__))


class Layer(Dataset):
    """Forwards everything to `base`. A subclass overrides what it changes."""

    def __init__(self, base: Dataset) -> None:
        super().__init__(base.description)
        vars(self).update({name: getattr(base, name) for name in vars(self)})
        self.base = base

    def base_index(self, index: int) -> int:
        return index

    def __len__(self) -> int:
        return len(self.base)

    def name_of(self, index: int) -> str:
        return self.base.name_of(self.base_index(index))

    def image(self, index: int) -> Rgb:
        return self.base.image(self.base_index(index))

    def sweep(self, index: int) -> Reading:
        return self.base.sweep(self.base_index(index))

    def truth(self, index: int) -> Floats | None:
        return self.base.truth(self.base_index(index))

    def images_after(self, index: int) -> Iterator[LoneImage]:
        return self.base.images_after(self.base_index(index))

    def drive_of(self, index: int) -> str:
        return self.base.drive_of(self.base_index(index))

    def stamp_of(self, index: int) -> int | None:
        return self.base.stamp_of(self.base_index(index))


class Selection(Layer):
    """Some of the frames. The others still serve as earlier sweeps and for labels."""

    def __init__(self, base: Dataset, indices: Sequence[int]) -> None:
        super().__init__(base)
        self.indices = indices

    def base_index(self, index: int) -> int:
        return self.indices[index]

    def __len__(self) -> int:
        return len(self.indices)

    def earlier(self, index: int, count: int) -> tuple[Dataset, range]:
        return self.base.earlier(self.indices[index], count)

    def __getitem__(self, index: int) -> Frame:
        return self.base[self.indices[index]]


class WithoutTruth(Layer):
    def __init__(self, base: Dataset) -> None:
        super().__init__(base)
        self.truth_kind = None

    def truth(self, index: int) -> None:
        return None


def source_of(dataset: Dataset, index: int) -> tuple[Dataset, int]:
    """The source that lies under all layers, and the frame's index in it."""
    while isinstance(dataset, Layer):
        index, dataset = dataset.base_index(index), dataset.base
    return dataset, index


def returns_only(depth: Array) -> Floats:
    """A copy with 0 for every kind of missing value."""
    return np.where(is_return(depth), depth, np.float32(0)).astype(np.float32, copy=False)
