"""Keeping what the live node sent, so that it can be scored once the run is over."""

from pathlib import Path

import numpy as np

from sdsm_ros.arrays import Floats


class Recording:
    """Depth images in `folder`: all of them up to `limit`, then an even spread of no more."""

    def __init__(self, folder: Path, limit: int) -> None:
        self._folder, self._limit = folder, limit
        self._files: dict[int, Path] = {}  # by stamp, in order of arrival
        self.offered: set[int] = set()  # every stamp, whether or not its depth was kept
        self._stride = 1

    def __len__(self) -> int:
        return len(self._files)

    def __contains__(self, stamp_ns: int | None) -> bool:
        return stamp_ns in self._files

    def __getitem__(self, stamp_ns: int) -> Floats:
        return np.asarray(np.load(self._files[stamp_ns]), np.float32)

    def add(self, stamp_ns: int, depth: Floats) -> None:
        if stamp_ns in self.offered:
            return
        if len(self.offered) % self._stride == 0:
            self._files[stamp_ns] = self._folder / f"{stamp_ns}.npy"
            np.save(self._files[stamp_ns], depth)
        self.offered.add(stamp_ns)
        if len(self._files) > self._limit:
            for stamp in list(self._files)[1::2]:
                self._files.pop(stamp).unlink()
            self._stride *= 2
