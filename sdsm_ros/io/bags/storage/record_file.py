"""What MCAP and ROS 1 files share: records, of which some are chunks of more records."""

import os
import weakref
from functools import lru_cache
from pathlib import Path
from typing import cast

from sdsm_ros.io.bags.storage.entries import UNCHUNKED, Channel, check_record


class RecordFile:
    """It is sliced as bytes are. Threads and forked processes may read it at once."""

    def __init__(self, path: Path) -> None:
        self.gaps: list[str] = []
        self.counts: dict[Channel, int] = {}
        self._path, self._handle = path, os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._handle)
        self._size = os.fstat(self._handle).st_size

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, part: slice) -> bytes:
        return os.pread(self._handle, part.stop - part.start, part.start)

    def _locate(self, outer: int, inner: int) -> tuple["Records", int]:
        """What holds the message at this place, and the message's offset in it."""
        return (self, outer) if inner == UNCHUNKED else (_cached(weakref.ref(self), outer), inner)

    def _chunk(self, offset: int) -> bytes:
        """The records of a chunk, unpacked."""
        raise NotImplementedError


Records = RecordFile | bytes  # a whole file, or an unpacked chunk


def take(data: Records, start: int, size: int) -> bytes:
    check_record(size)
    if start + size > len(data) or len(part := data[start : start + size]) < size:
        raise EOFError("it ends early")
    return part


@lru_cache(maxsize=4)
def _cached(file: "weakref.ref[RecordFile]", offset: int) -> bytes:
    """All files share one cache, which must not keep them open."""
    return cast(RecordFile, file())._chunk(offset)
