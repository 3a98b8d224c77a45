"""Keeping what the live node sent, so that it can be scored once the run is over."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray


class Recording:
    """Depth images in `folder`: all of them up to `limit`, then an even spread of no more."""

    def __init__(self, folder: Path, limit: int) -> None:
        self._folder, self._limit = folder, limit
        self._files: dict[int, Path] = {}  # by stamp, in order of arrival
        self.offered: set[int] = set()  # the stamps of those that were not kept too
        self._stride = 1

    def __len__(self) -> int:
        return len(self._files)

    def __contains__(self, stamp_ns: int | None) -> bool:
        return stamp_ns in self._files

    def __getitem__(self, stamp_ns: int) -> NDArray[np.float32]:
        return np.asarray(np.load(self._files[stamp_ns]), np.float32)

    def add(self, stamp_ns: int, depth: NDArray[np.float32]) -> None:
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


@contextmanager
def temporary_recording(limit: int) -> Iterator[Recording]:
    with tempfile.TemporaryDirectory(prefix="sdsm-") as folder:
        yield Recording(Path(folder), limit)
