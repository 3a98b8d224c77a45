"""NYU-Depth V2: its labelled .mat file, and the subsampling that its benchmark uses."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sdsm_ros.arrays import Floats, Rgb
from sdsm_ros.errors import SdsmError
from sdsm_ros.files.reading import naming
from sdsm_ros.io.datasets.dataset import GROUND_TRUTH, Dataset, Layer, returns_only
from sdsm_ros.io.datasets.frame import Reading
from sdsm_ros.returns import check_size
from sdsm_ros.sensors.images import MILLIMETRE

DEFAULT_STEP = 4
BORDER_PX = 6


def sample_grid(step: int) -> tuple[slice, slice]:
    return slice(step // 2, None, step), slice(step // 2, None, step)


class Subsampled(Layer):
    """The input is every `step`-th pixel of the truth, whose border is not scored."""

    def __init__(self, base: Dataset, step: int) -> None:
        super().__init__(base)
        if base.truth_kind != GROUND_TRUTH:
            raise SdsmError(f"{base.description} has no ground truth to subsample")
        self.subsample = self._step = step

    def sweep(self, index: int) -> Reading:
        sweep, truth = self.base.sweep(index), self.base.truth(index)
        sparse, grid = np.zeros_like(sweep.sparse), sample_grid(self._step)
        if truth is not None and truth.shape == sparse.shape:
            sparse[grid] = truth[grid]
        return replace(sweep, sparse=sparse, cloud=None)

    def truth(self, index: int) -> Floats | None:
        truth = self.base.truth(index)
        if truth is None:
            return None
        inner, inside = np.zeros_like(truth), np.s_[BORDER_PX:-BORDER_PX, BORDER_PX:-BORDER_PX]
        inner[inside] = truth[inside]
        return inner


class NyuFile(Dataset):
    """nyu_depth_v2_labeled.mat is HDF5, with the axes in MATLAB's order."""

    has_sparse = False

    def __init__(self, path: Path) -> None:
        super().__init__(str(path))
        self._path = path.resolve()
        self.truth_kind, self.depth_unit = GROUND_TRUTH, MILLIMETRE
        with self._open() as file:
            images, depths = (np.shape(file.get(key)) for key in ("images", "depths"))
            if len(depths) != 3 or images != (depths[0], 3, *depths[1:]):
                raise SdsmError(
                    "it must hold images (N×3×W×H) and depths (N×W×H), "
                    f"and holds: {', '.join(file) or 'nothing'}"
                )
            check_size(depths[2], depths[1])
        self._count: int = depths[0]

    def __len__(self) -> int:
        return self._count

    def name_of(self, index: int) -> str:
        return f"{index:05d}"

    def image(self, index: int) -> Rgb:
        with self._open() as file:
            return np.ascontiguousarray(file["images"][index].T, np.uint8)

    def sweep(self, index: int) -> Reading:
        return Reading(self.truth(index))

    def truth(self, index: int) -> Floats:
        with self._open() as file:
            return returns_only(np.ascontiguousarray(file["depths"][index].T))

    @contextmanager
    def _open(self) -> Iterator[Any]:  # h5py has no types
        import h5py

        with naming(self._path):
            if not h5py.is_hdf5(self._path):
                raise SdsmError("this is not a MATLAB 7.3 file, as nyu_depth_v2_labeled.mat is")
            with h5py.File(self._path, "r") as file:
                yield file
