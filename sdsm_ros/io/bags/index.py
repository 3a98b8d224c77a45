"""Where each message of a bag lies, and its times. Bodies are not read for this."""

import logging
import struct
from array import array
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from io import BytesIO
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sdsm_ros.arrays import Longs
from sdsm_ros.errors import MachineError, SdsmError, raise_if_machine
from sdsm_ros.files.reading import naming
from sdsm_ros.io.bags.messages import CAMERA_INFO, CLOUD, COMPRESSED_IMAGE, IMAGE, ODOMETRY, TF
from sdsm_ros.io.bags.storage.entries import HEAD_BYTES, Channel, Storage
from sdsm_ros.io.bags.storage.packing import ZSTD_MAGIC, unpacked_start
from sdsm_ros.sensors.clouds import LIVOX_TYPES
from sdsm_ros.sensors.stamps import SECOND_NS, frame_name

_STAMPED = (IMAGE, COMPRESSED_IMAGE, CLOUD, CAMERA_INFO, ODOMETRY, *LIVOX_TYPES)
_COLUMNS = ("log", "stamp", "frame", "file", "outer", "inner")
_INDEX = np.dtype([(name, np.int64) for name in _COLUMNS])

_log = logging.getLogger(__name__)


def topic_name(name: str) -> str:
    return "/" + name.strip("/")


@dataclass
class Topic:
    type: str
    encoding: str
    index: NDArray[np.void] = field(default_factory=lambda: np.empty(0, _INDEX))
    is_livox: bool = False  # recorded as a CustomMsg, and given as a PointCloud2
    lost: int = 0  # messages in damaged parts of the files, as far as those say
    frames: dict[str, int] = field(default_factory=dict)  # each TF frame's number in the index

    def __len__(self) -> int:
        return len(self.index)

    @property
    def log_ns(self) -> Longs:
        return self.index["log"]

    @property
    def stamps_ns(self) -> Longs:
        """From the messages' headers."""
        return self.index["stamp"]

    def between(self, first_log_ns: int, last_log_ns: int) -> range:
        """The numbers of the messages that were logged in this time."""
        first = np.searchsorted(self.log_ns, first_log_ns)
        return range(first, np.searchsorted(self.log_ns, last_log_ns, "right"))


class Index:
    """`topics` are those of a type that is read. `other_topics` has the types of the rest."""

    def __init__(self, files: list[Path], storage_of: Callable[[int], Storage]) -> None:
        self.topics: dict[str, Topic] = {}
        self.other_topics: dict[str, str] = {}
        self._rows: dict[str, array[int]] = {}
        for number, file in enumerate(files):
            with naming(file), file.open("rb"):  # so that a missing permission is not called damage
                pass
            problem = self._add(file, number, storage_of)
            if problem:
                if number == len(files) - 1 and not (self.other_topics or any(self._rows.values())):
                    raise SdsmError(f"{file} has no readable message: {problem[0]}")
                _log.warning("%s %s", file, problem[1])
        self.topics = {name: topic for name, topic in self.topics.items() if self._rows[name]}
        for name, topic in self.topics.items():
            index = np.frombuffer(self._rows.pop(name), _INDEX)
            topic.index = index[np.argsort(index["log"], kind="stable")]

    def _add(
        self, file: Path, number: int, storage_of: Callable[[int], Storage]
    ) -> tuple[object, str] | None:
        """Index one file. If it is damaged, returns the cause and a sentence for the log."""
        storage, found = None, Counter[Channel]()
        table_of = cache(self._table_of)
        try:
            storage = storage_of(number)
            for channel, log_ns, outer, inner, head in storage.scan(_is_stamped):
                found[channel] += 1
                if (table := table_of(channel)) is not None:
                    place = storage, outer, inner
                    header = _is_stamped(channel) and _header(head, channel.encoding, *place)
                    stamp, frame = header or (log_ns, None)
                    frames = self.topics[topic_name(channel.topic)].frames if frame else {}
                    which = frames.setdefault(frame, len(frames)) if frame else -1
                    table.fromlist([log_ns, stamp, which, number, outer, inner])
        except Exception as error:  # each container and codec raises its own kinds
            raise_if_not_the_data(error, file)
            count = found.total() - (self._drop_torn(storage, number) if storage else 0)
            return error, f"is cut off or damaged ({error}); using the {count} messages before that"
        return (storage.gaps[0], self._count_lost(storage, found)) if storage.gaps else None

    def _table_of(self, channel: Channel) -> "array[int] | None":
        name, kind = topic_name(channel.topic), _type_name(channel.type)
        if kind in (*_STAMPED, TF) and channel.encoding in ("cdr", "ros1"):
            is_livox = kind in LIVOX_TYPES
            topic = Topic(CLOUD if is_livox else kind, channel.encoding, is_livox=is_livox)
            known = self.topics.setdefault(name, topic)
            if (known.type, known.is_livox) == (topic.type, is_livox):
                return self._rows.setdefault(name, array("q"))
        self.other_topics[name] = kind
        return None

    def _drop_torn(self, storage: Storage, number: int) -> int:
        """Drop the last messages if a power cut left them half written. Returns how many."""
        dropped = 0
        while tables := [table for table in self._rows.values() if table and table[-3] == number]:
            last = max(tables, key=lambda table: table[-2:])
            try:
                if not storage.read(*last[-2:]).endswith(bytes(8)):
                    break
                is_last_torn = True  # whole messages may end in zeros too
            except Exception as error:
                raise_if_machine(error, "read the bag")
                is_last_torn = False
            del last[-len(_COLUMNS) :]
            dropped += 1
            if is_last_torn:
                break
        return dropped

    def _count_lost(self, storage: Storage, found: Counter[Channel]) -> str:
        lost = Counter[str]()
        for channel, count in (Counter(storage.counts) - found).items():
            lost[topic_name(channel.topic)] += count
        for name in lost.keys() & self.topics.keys():
            self.topics[name].lost += lost[name]
        listed = ", ".join(f"{count} message(s) of {name}" for name, count in sorted(lost.items()))
        skipped = f"skipped {len(storage.gaps)} part(s) of it{listed and f', with {listed}'}"
        return f"is damaged ({storage.gaps[0]}); {skipped}"


def raise_if_not_the_data(error: Exception, file: Path) -> None:
    if isinstance(error, ImportError):
        raise MachineError(f"{file} needs {error.name}: pip install rosbags") from error
    if isinstance(error, FileNotFoundError | PermissionError):
        raise MachineError(f"cannot read {file}: {error.strerror}") from error
    raise_if_machine(error, f"read {file}")


@cache
def _is_stamped(channel: Channel) -> bool:
    return _type_name(channel.type) in _STAMPED


def _header(head: bytes, encoding: str, storage: Storage, *place: int) -> tuple[int, str] | None:
    """A message's stamp and TF frame, from its first bytes."""
    if encoding == "cdr" and head.startswith(ZSTD_MAGIC):
        try:
            head = unpacked_start(BytesIO(storage.read(*place)), HEAD_BYTES)
        except Exception as error:  # reading the message meets it again
            raise_if_not_the_data(error, Path("the bag"))
            return None
    if len(head) < 16:
        return None
    # The stamp follows four bytes in both: CDR's encapsulation, or ROS 1's sequence number.
    big_endian = encoding == "cdr" and head[1] == 0
    seconds, nanoseconds, length = struct.unpack_from(">iII" if big_endian else "<iII", head, 4)
    frame = bytes(head[16 : 16 + length]).rstrip(b"\0").decode(errors="replace")
    return int(seconds * SECOND_NS + nanoseconds), frame_name(frame)


def _type_name(name: str) -> str:
    package, *_, kind = name.split("/") if "/" in name else ("", name)
    return TF if kind == "tfMessage" else f"{package}/msg/{kind}"
