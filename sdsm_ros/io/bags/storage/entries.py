"""The interface of the three kinds of bag file, and what MCAP and ROS 1 files share."""

import os
import weakref
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO, NamedTuple, Protocol, cast

from sdsm_ros.errors import SdsmError

MAX_RECORD_BYTES = 256_000_000  # of a message or a chunk, once unpacked
HEAD_BYTES = 128  # a header's stamp, and all of a usual frame_id
UNCHUNKED = -1
_CACHED_CHUNKS = 4


class Channel(NamedTuple):
    topic: str
    type: str
    encoding: str  # cdr or ros1


# A message's channel, its log time, the two numbers that `read` takes, and its first bytes.
Entry = tuple[Channel, int, int, int, bytes]
Wanted = Callable[[Channel], bool]


class Storage(Protocol):
    gaps: list[str]  # why `scan` left out each part that it did
    counts: dict[Channel, int]  # the messages that were recorded, if the file says

    def scan(self, head_wanted: Wanted) -> Iterator[Entry]:
        """Goes on past damage where it can, and raises where the file stops being readable."""

    def read(self, outer: int, inner: int) -> bytes: ...


class RecordFile:
    """A file of records. It is held open, and threads and forked processes may read it at once."""

    def __init__(self, path: Path) -> None:
        self.gaps: list[str] = []
        self.counts: dict[Channel, int] = {}
        self._path, self._handle = path, os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._handle)
        self._size = os.fstat(self._handle).st_size

    def _bytes(self, offset: int, size: int) -> bytes:
        check_record(size)
        data = os.pread(self._handle, size, offset) if offset + size <= self._size else b""
        if len(data) < size:
            raise EOFError("it ends early")
        return data

    def _chunk(self, offset: int) -> bytes:
        """The records of a chunk, unpacked."""
        raise NotImplementedError

    def _cached_chunk(self, offset: int) -> bytes:
        return _cached(weakref.ref(self), offset)


def check_record(size: int) -> None:
    if size > MAX_RECORD_BYTES:
        raise SdsmError(f"a record of {size:,} bytes is more than {MAX_RECORD_BYTES // 10**6} MB")


def exactly(file: BinaryIO, size: int) -> bytes:
    check_record(size)
    if len(data := file.read(size)) < size:
        raise EOFError("it ends early")
    return data


@lru_cache(maxsize=_CACHED_CHUNKS)
def _cached(file: "weakref.ref[RecordFile]", offset: int) -> bytes:
    """All files share one cache, which must not keep them open."""
    return cast(RecordFile, file())._chunk(offset)
