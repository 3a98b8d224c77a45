"""A rosbag2 or ROS 1 bag, read without ROS. Only an index of its messages stays in memory."""

import logging
import re
import struct
import textwrap
from array import array
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdsm_ros.bags.storage import open_storage
from sdsm_ros.bags.storage.entries import HEAD_BYTES, Channel, Storage
from sdsm_ros.bags.storage.packing import ZSTD_MAGIC, unpack_message, unpacked_start
from sdsm_ros.bags.tf_links import Link, read_links
from sdsm_ros.errors import MachineError, SdsmError, raise_if_machine
from sdsm_ros.files import Scratch, naming, note_input, read_bytes, visible
from sdsm_ros.model.yaml_files import parse_yaml
from sdsm_ros.sensors.clouds import LIVOX_TYPES, livox_cloud
from sdsm_ros.sensors.stamps import SECOND_NS

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
CLOUD = "sensor_msgs/msg/PointCloud2"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
ODOMETRY = "nav_msgs/msg/Odometry"
TF = "tf2_msgs/msg/TFMessage"
_STAMPED = (IMAGE, COMPRESSED_IMAGE, CLOUD, CAMERA_INFO, ODOMETRY, *LIVOX_TYPES)
_SUFFIXES = (".db3", ".mcap", ".bag", ".bag.active")
_OPEN_FILES = 3
_PATIENCE = 1000  # unreadable messages at the start of a topic
_MAX_METADATA_BYTES = 20_000_000
_FILE_LIST = re.compile(r"^ *relative_file_paths:.*(\n *- .*)*", re.MULTILINE)
_INDEX = np.dtype([(name, np.int64) for name in ("log", "stamp", "file", "outer", "inner")])

_log = logging.getLogger(__name__)


@cache
def typestore() -> Any:
    """The types that are read have not changed since ROS 1, so a bag needs no definitions."""
    try:
        from rosbags.typesys import Stores, get_typestore
    except ImportError as error:
        raise SdsmError("bags need rosbags: pip install rosbags") from error
    return get_typestore(Stores.ROS2_HUMBLE)


def topic_name(name: str) -> str:
    return "/" + name.strip("/")


def is_bag(path: Path) -> bool:
    files = visible(path) if path.is_dir() else [path]
    return any(_suffix(file) for file in files)


@dataclass
class Topic:
    type: str
    encoding: str
    index: NDArray[Any] = field(default_factory=lambda: np.empty(0, _INDEX))
    is_livox: bool = False  # recorded as a CustomMsg, and given as a PointCloud2
    lost: int = 0  # messages in damaged parts of the files, as far as those say

    def __len__(self) -> int:
        return len(self.index)

    @property
    def log_ns(self) -> NDArray[np.int64]:
        return self.index["log"]

    @property
    def stamps_ns(self) -> NDArray[np.int64]:
        """From the messages' headers."""
        return self.index["stamp"]

    def between(self, first_log_ns: int | None, last_log_ns: int | None) -> range:
        """The numbers of the messages that were logged in this time. None leaves an end open."""
        first = 0 if first_log_ns is None else np.searchsorted(self.log_ns, first_log_ns)
        end = (
            len(self) if last_log_ns is None else np.searchsorted(self.log_ns, last_log_ns, "right")
        )
        return range(first, end)


class Bag:
    """`topics` has those with messages of a type that is of use, each in the order of recording."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.topics: dict[str, Topic] = {}
        self.other_topics: dict[str, str] = {}
        self._files = [file.resolve() for file in _bag_files(self.path)]
        self._open: dict[int, tuple[Storage, Scratch | None]] = {}
        typestore()
        rows: dict[str, array[int]] = {}
        for number in range(len(self._files)):
            self._index(number, rows)
        self.topics = {name: topic for name, topic in self.topics.items() if rows[name]}
        for name, topic in self.topics.items():
            index = np.frombuffer(rows[name], _INDEX)
            topic.index = index[np.argsort(index["log"], kind="stable")]

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_open": {}}

    def names_of(self, *types: str) -> list[str]:
        return sorted(name for name, topic in self.topics.items() if topic.type in types)

    def raw(self, name: str, number: int) -> bytes:
        """Message `number` of a topic, as CDR."""
        topic = self.topics[name]
        _, _, file, outer, inner = topic.index[number].tolist()
        try:
            data, is_ros1 = self._storage(file).read(outer, inner), topic.encoding == "ros1"
            data = data if is_ros1 else unpack_message(data)
            if topic.is_livox:
                return _point_cloud(livox_cloud(data, is_ros1))
            return bytes(typestore().ros1_to_cdr(data, topic.type)) if is_ros1 else data
        except Exception as error:  # each container and codec raises its own kinds
            _raise_if_not_the_data(error, self._files[file])
            raise SdsmError(f"message {number} of {name} is unreadable: {error}") from error

    def read(self, name: str, number: int) -> Any:
        data = self.raw(name, number)
        try:
            return typestore().deserialize_cdr(data, self.topics[name].type)
        except Exception as error:
            _raise_if_not_the_data(error, self.path)
            raise SdsmError(f"message {number} of {name} is malformed: {error}") from error

    def first(self, name: str) -> Any:
        """The first message of a topic that can be read."""
        for number in range(min(len(self.topics[name]), _PATIENCE)):
            with suppress(SdsmError):
                return self.read(name, number)
        return self.read(name, 0)  # for its error

    def links(
        self, name: str, numbers: Iterable[int], children: Collection[str] | None = None
    ) -> Iterator[Link]:
        """The links in these TF messages, or only those to `children`. Faster than `read`."""
        wanted, bad = None if children is None else frozenset(children), 0
        for number in numbers:
            try:
                yield from read_links(self.raw(name, number), wanted)
            except (SdsmError, struct.error, IndexError, UnicodeError):
                bad += 1
        if bad:
            _log.warning("%d message(s) of %s are damaged or malformed, and not used", bad, name)

    def order(self, names: Iterable[str]) -> Iterator[tuple[str, int]]:
        """The topic and number of each message of these topics, in the order of recording."""
        names = list(names)
        counts = [len(self.topics[name]) for name in names]
        starts = np.cumsum([0, *counts])
        times = np.concatenate([np.empty(0, np.int64), *(self.topics[n].log_ns for n in names)])
        owners = np.repeat(np.arange(len(names)), counts)
        for at in np.argsort(times, kind="stable"):
            yield names[owners[at]], int(at - starts[owners[at]])

    def _storage(self, number: int) -> Storage:
        if number not in self._open:
            if len(self._open) >= _OPEN_FILES:
                del self._open[next(iter(self._open))]
            self._open[number] = open_storage(self._files[number])
        return self._open[number][0]

    def _index(self, number: int, rows: dict[str, "array[int]"]) -> None:
        """Five numbers for each message of use are added to its topic's `rows`."""
        file, found, ending = self._files[number], Counter[Channel](), None
        tables: dict[Channel, array[int] | None] = {}
        stamped: set[Channel] = set()
        with naming(file), file.open("rb"):  # what may not be read is not damaged
            storage = None
        try:
            storage = self._storage(number)
            for channel, log_ns, outer, inner, head in storage.scan(_is_stamped):
                if channel not in tables:
                    tables[channel] = self._table_of(channel, rows)
                    stamped |= {channel} if _is_stamped(channel) else set()
                found[channel] += 1
                if (table := tables[channel]) is not None:
                    stamp = None
                    if channel in stamped:
                        stamp = _header_stamp(head, channel.encoding, storage, outer, inner)
                    table.extend((log_ns, log_ns if stamp is None else stamp, number, outer, inner))
        except Exception as error:  # each container and codec raises its own kinds
            _raise_if_not_the_data(error, file)
            ending = error
        count = found.total()
        if storage is not None and ending is not None:
            count -= self._drop_torn(storage, number, rows)
        problem = ending or (storage and storage.gaps and storage.gaps[0])
        if problem and not count and not any(rows.values()) and number == len(self._files) - 1:
            raise SdsmError(f"{file} has no readable message: {problem}")
        if ending is not None:
            text = "%s is cut off or damaged (%s); using the %d messages before that"
            _log.warning(text, file, ending, count)
        elif storage is not None and storage.gaps:
            self._warn_of_gaps(file, storage, found)

    def _table_of(self, channel: Channel, rows: dict[str, "array[int]"]) -> "array[int] | None":
        name, kind = topic_name(channel.topic), _type_name(channel.type)
        if kind in (*_STAMPED, TF) and channel.encoding in ("cdr", "ros1"):
            is_livox = kind in LIVOX_TYPES
            topic = Topic(CLOUD if is_livox else kind, channel.encoding, is_livox=is_livox)
            known = self.topics.setdefault(name, topic)
            if (known.type, known.is_livox) == (topic.type, is_livox):
                return rows.setdefault(name, array("q"))
        self.other_topics[name] = kind
        return None

    @staticmethod
    def _drop_torn(storage: Storage, number: int, rows: dict[str, "array[int]"]) -> int:
        """A lost write can leave zeros, or nothing, from the middle of the last messages on."""
        dropped = 0
        while tables := [table for table in rows.values() if table and table[-3] == number]:
            last = max(tables, key=lambda table: table[-2:])
            try:
                if not storage.read(*last[-2:]).endswith(bytes(8)):
                    break
                is_last_torn = True  # whole messages may end in zeros too
            except Exception as error:
                raise_if_machine(error, "read the bag")
                is_last_torn = False
            del last[-len(_INDEX) :]
            dropped += 1
            if is_last_torn:
                break
        return dropped

    def _warn_of_gaps(self, file: Path, storage: Storage, found: Counter[Channel]) -> None:
        lost = Counter[str]()
        for channel, count in (Counter(storage.counts) - found).items():
            lost[topic_name(channel.topic)] += count
        for name in lost.keys() & self.topics.keys():
            self.topics[name].lost += lost[name]
        listed = ", ".join(f"{count} message(s) of {name}" for name, count in sorted(lost.items()))
        _log.warning(
            "%s is damaged (%s); skipped %d part(s) of it%s",
            file, storage.gaps[0], len(storage.gaps), listed and f", with {listed}",
        )  # fmt: skip


def _raise_if_not_the_data(error: Exception, file: Path) -> None:
    if isinstance(error, ImportError):
        raise MachineError(f"{file} needs {error.name}: pip install rosbags") from error
    if isinstance(error, FileNotFoundError | PermissionError):
        raise MachineError(f"cannot read {file}: {error.strerror}") from error
    raise_if_machine(error, f"read {file}")


@cache
def _is_stamped(channel: Channel) -> bool:
    return _type_name(channel.type) in _STAMPED


def _header_stamp(head: bytes, encoding: str, storage: Storage, *place: int) -> int | None:
    if encoding == "cdr" and head.startswith(ZSTD_MAGIC):
        try:
            head = unpacked_start(BytesIO(storage.read(*place)), HEAD_BYTES)
        except Exception as error:  # reading the message meets it again
            _raise_if_not_the_data(error, Path("the bag"))
            return None
    if len(head) < HEAD_BYTES:
        return None
    # The stamp follows four bytes in both: CDR's encapsulation, or ROS 1's sequence number.
    big_endian = encoding == "cdr" and head[1] == 0
    seconds, nanoseconds = struct.unpack_from(">iI" if big_endian else "<iI", head, 4)
    return int(seconds * SECOND_NS + nanoseconds)


def _point_cloud(fields: Any) -> bytes:
    """The CDR of a PointCloud2 with these fields."""
    fields.data = np.frombuffer(fields.data, np.uint8)
    return bytes(typestore().serialize_cdr(fields, CLOUD))


def _type_name(name: str) -> str:
    package, *_, kind = name.split("/") if "/" in name else ("", name)
    return TF if kind == "tfMessage" else f"{package}/msg/{kind}"


def _suffix(file: Path) -> str | None:
    name = file.name.lower().removesuffix(".zstd")
    found = next((suffix for suffix in _SUFFIXES if name.endswith(suffix)), None)
    return found.removesuffix(".active") if found and file.is_file() else None


def _bag_files(path: Path) -> list[Path]:
    if not path.is_dir():
        note_input(path.with_name("metadata.yaml"))
        return [path]
    note_input(path / "metadata.yaml")
    # `ros2 bag play` leaves an unpacked copy beside a compressed file.
    files = [file for file in visible(path) if _suffix(file) and not Path(f"{file}.zstd").exists()]
    if len({_suffix(file) for file in files}) != 1:
        listed = ", ".join(file.name for file in files) or "none"
        raise SdsmError(f"{path} is not one bag; name one of its bag files: {listed}")
    if _suffix(files[0]) != ".bag":
        _check_metadata(path, files)
    return files


def _check_metadata(folder: Path, files: list[Path]) -> None:
    """Only its list of files is parsed, as the rest grows with the topics."""
    path = folder / "metadata.yaml"
    try:
        with naming(path):
            block = _FILE_LIST.search(read_bytes(path, _MAX_METADATA_BYTES).decode())
        paths = parse_yaml(textwrap.dedent(block[0] if block else ""))["relative_file_paths"]
        listed = {Path(path).name.removesuffix(".zstd") for path in paths}
    except (SdsmError, TypeError, KeyError):
        _log.warning("%s has no readable metadata.yaml; using the files that are there", folder)
        return
    if missing := listed - {file.name.removesuffix(".zstd") for file in files}:
        _log.warning("%s lacks %s; using the rest", folder, ", ".join(sorted(missing)))
