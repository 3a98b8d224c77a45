"""The interface of the three kinds of bag file."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

from sdsm_ros.errors import SdsmError

MAX_RECORD_BYTES = 256_000_000  # of a message or a chunk, once unpacked
HEAD_BYTES = 128  # a header's stamp, and all of a usual frame_id
UNCHUNKED = -1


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


def check_record(size: int) -> None:
    if size > MAX_RECORD_BYTES:
        raise SdsmError(f"a record of {size:,} bytes is more than {MAX_RECORD_BYTES // 10**6} MB")
