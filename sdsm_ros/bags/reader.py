"""A rosbag2 or ROS 1 bag, read without ROS. Only an index of its messages stays in memory."""

import logging
import struct
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import yaml
from numpy.typing import NDArray

from sdsm_ros.bags.storage import Entry, Storage, open_storage, unpack_message
from sdsm_ros.errors import SdsmError
from sdsm_ros.files import visible
from sdsm_ros.sensors.stamps import SECOND_NS

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
CLOUD = "sensor_msgs/msg/PointCloud2"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
ODOMETRY = "nav_msgs/msg/Odometry"
TF = "tf2_msgs/msg/TFMessage"
_STAMPED = (IMAGE, COMPRESSED_IMAGE, CLOUD, CAMERA_INFO, ODOMETRY)
_SUFFIXES = (".db3", ".mcap", ".bag", ".bag.active")
_OPEN_FILES = 3
_INDEX = np.dtype([(name, np.int64) for name in ("log", "stamp", "file", "outer", "inner")])

_log = logging.getLogger(__name__)


@cache
def typestore() -> Any:
    """The types that are read have not changed since ROS 1, so a bag needs no definitions."""
    try:
        from rosbags.typesys import Stores, get_typestore
    except ImportError as error:
        raise SdsmError("bags need rosbags and mcap: pip install rosbags mcap") from error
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

    def __len__(self) -> int:
        return len(self.index)

    @property
    def log_ns(self) -> NDArray[np.int64]:
        return self.index["log"]

    @property
    def stamps_ns(self) -> NDArray[np.int64]:
        """From the messages' headers."""
        return self.index["stamp"]


class Bag:
    """`topics` has those with messages of a type that is of use, each in the order of recording."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.topics: dict[str, Topic] = {}
        self.other_topics: dict[str, str] = {}
        self._files = [file.resolve() for file in _bag_files(self.path)]
        self._open: dict[int, tuple[Storage, list[TemporaryDirectory[str]]]] = {}
        typestore()
        rows: dict[str, array[int]] = {}
        for number in range(len(self._files)):
            self._index(number, rows)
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
        _, _, file, *place = topic.index[number].tolist()
        try:
            data = self._storage(file).read((place[0], place[1]))
            if topic.encoding == "ros1":
                return bytes(typestore().ros1_to_cdr(data, topic.type))
            return unpack_message(data)
        except Exception as error:  # each container and codec raises its own kinds
            raise SdsmError(f"message {number} of {name} is unreadable: {error}") from error

    def read(self, name: str, number: int) -> Any:
        data = self.raw(name, number)
        try:
            return typestore().deserialize_cdr(data, self.topics[name].type)
        except Exception as error:
            raise SdsmError(f"message {number} of {name} is malformed: {error}") from error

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
                _, scratch = self._open.pop(next(iter(self._open)))
                for folder in scratch:
                    folder.cleanup()
            scratch = []
            self._open[number] = open_storage(self._files[number], scratch), scratch
        return self._open[number][0]

    def _index(self, number: int, rows: dict[str, "array[int]"]) -> None:
        file, count, doubtful = self._files[number], 0, None
        try:
            for entry in self._storage(number).scan():
                name, kind = topic_name(entry.channel.topic), _type_name(entry.channel.type)
                if kind in (*_STAMPED, TF) and entry.channel.encoding in ("cdr", "ros1"):
                    stamp = _header_stamp(entry) if kind != TF else entry.log_ns
                    self.topics.setdefault(name, Topic(kind, entry.channel.encoding))
                    row = array("q", (entry.log_ns, stamp, number, *entry.place))
                    rows.setdefault(name, array("q")).extend(row)
                    doubtful = name if entry.data.endswith(bytes(8)) else None
                else:
                    self.other_topics[name], doubtful = kind, None
                count += 1
        except ImportError as error:
            raise SdsmError(f"{file} needs {error.name}: pip install rosbags mcap") from error
        except Exception as error:  # each container and codec raises its own kinds
            if doubtful:  # a lost write can leave zeros from the middle of a message on
                del rows[doubtful][-len(row) :]
                count -= 1
                if not rows[doubtful]:
                    del rows[doubtful], self.topics[doubtful]
            if not count and not rows and number == len(self._files) - 1:
                raise SdsmError(f"{file} has no readable message: {error}") from error
            _log.warning(
                "%s is cut off or damaged (%s); using the %d messages before that",
                file, error, count,
            )  # fmt: skip


def _header_stamp(entry: Entry) -> int:
    data = entry.data if entry.channel.encoding == "ros1" else unpack_message(entry.data)
    if len(data) < 12:
        return entry.log_ns
    # The stamp follows four bytes in both: CDR's encapsulation, or ROS 1's sequence number.
    big_endian = entry.channel.encoding == "cdr" and data[1] == 0
    seconds, nanoseconds = struct.unpack_from(">iI" if big_endian else "<iI", data, 4)
    return int(seconds * SECOND_NS + nanoseconds)


def _type_name(name: str) -> str:
    package, *_, kind = name.split("/") if "/" in name else ("", name)
    return TF if kind == "tfMessage" else f"{package}/msg/{kind}"


def _suffix(file: Path) -> str | None:
    name = file.name.lower().removesuffix(".zstd")
    found = next((suffix for suffix in _SUFFIXES if name.endswith(suffix)), None)
    return found.removesuffix(".active") if found and file.is_file() else None


def _bag_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    # `ros2 bag play` leaves an unpacked copy beside a compressed file.
    files = [file for file in visible(path) if _suffix(file) and not Path(f"{file}.zstd").exists()]
    if len({_suffix(file) for file in files}) != 1:
        listed = ", ".join(file.name for file in files) or "none"
        raise SdsmError(f"{path} is not one bag; name one of its bag files: {listed}")
    if _suffix(files[0]) != ".bag":
        _check_metadata(path, files)
    return files


def _check_metadata(folder: Path, files: list[Path]) -> None:
    try:
        metadata = yaml.safe_load((folder / "metadata.yaml").read_bytes())
        paths = metadata["rosbag2_bagfile_information"]["relative_file_paths"]
        listed = {Path(path).name.removesuffix(".zstd") for path in paths}
    except (OSError, yaml.YAMLError, TypeError, KeyError, ValueError):
        _log.warning("%s has no readable metadata.yaml; using the files that are there", folder)
        return
    if missing := listed - {file.name.removesuffix(".zstd") for file in files}:
        _log.warning("%s lacks %s; using the rest", folder, ", ".join(sorted(missing)))
