"""A rosbag2 or ROS 1 bag, read without ROS. Only an index of its messages stays in memory."""

import logging
import re
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from sdsm_ros.errors import SdsmError
from sdsm_ros.files.guard import note_input
from sdsm_ros.files.reading import naming, read_bytes, visible
from sdsm_ros.files.scratch import Scratch
from sdsm_ros.io.bags.index import Index, raise_if_not_the_data
from sdsm_ros.io.bags.messages import CLOUD, typestore
from sdsm_ros.io.bags.storage import open_storage
from sdsm_ros.io.bags.storage.entries import Storage
from sdsm_ros.io.bags.storage.packing import unpack_message
from sdsm_ros.model.yaml_files import parse_yaml
from sdsm_ros.sensors.clouds import livox_cloud
from sdsm_ros.sensors.messages import TransformStamped

_SUFFIXES = (".db3", ".mcap", ".bag", ".bag.active")
_OPEN_FILES = 3
_PATIENCE = 1000  # unreadable messages at the start of a topic
_MAX_METADATA_BYTES = 20_000_000
_FILE_LIST = re.compile(r"^ *relative_file_paths:.*(\n *- .*)*", re.MULTILINE)

_log = logging.getLogger(__name__)


def is_bag(path: Path) -> bool:
    files = visible(path) if path.is_dir() else [path]
    return any(_suffix(file) for file in files)


class Bag:
    """Messages are asked for by topic and number, and numbered in the order of recording."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self._files = [file.resolve() for file in _bag_files(self.path)]
        self._open: dict[int, tuple[Storage, Scratch | None]] = {}
        typestore()
        index = Index(self._files, self._storage)
        self.topics = index.topics
        self.other_topics = index.other_topics  # their types, by name

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_open": {}}

    def names_of(self, *types: str) -> list[str]:
        return sorted(name for name, topic in self.topics.items() if topic.type in types)

    def raw(self, name: str, number: int) -> bytes:
        """Message `number` of a topic, as CDR."""
        topic = self.topics[name]
        *_, file, outer, inner = topic.index[number].tolist()
        try:
            data, is_ros1 = self._storage(file).read(outer, inner), topic.encoding == "ros1"
            data = data if is_ros1 else unpack_message(data)
            if topic.is_livox:
                return bytes(typestore().serialize_cdr(livox_cloud(data, is_ros1), CLOUD))
            return bytes(typestore().ros1_to_cdr(data, topic.type)) if is_ros1 else data
        except Exception as error:  # each container and codec raises its own kinds
            raise_if_not_the_data(error, self._files[file])
            raise SdsmError(f"message {number} of {name} is unreadable: {error}") from error

    def read(self, name: str, number: int) -> Any:
        data = self.raw(name, number)
        try:
            return typestore().deserialize_cdr(data, self.topics[name].type)
        except Exception as error:
            raise_if_not_the_data(error, self.path)
            raise SdsmError(f"message {number} of {name} is malformed: {error}") from error

    def first(self, name: str) -> Any:
        """The first message of a topic that can be read."""
        for number in range(min(len(self.topics[name]), _PATIENCE)):
            with suppress(SdsmError):
                return self.read(name, number)
        return self.read(name, 0)  # for its error

    def links(self, name: str, numbers: Iterable[int]) -> Iterator[TransformStamped]:
        """The transforms in these messages of a TF topic."""
        bad = 0
        for number in numbers:
            try:
                yield from self.read(name, number).transforms
            except SdsmError:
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
    """Warn of missing files. Only their list is parsed: the whole may pass the YAML limits."""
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
