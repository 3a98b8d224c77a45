"""Writing a rosbag2 as Humble's recorder does: sqlite3, schema 3, metadata version 5.

Humble reads no newer version, and later releases read this one. rosbags writes 8 and up.
"""

import sqlite3
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from copy import deepcopy
from pathlib import Path
from typing import Any

import yaml

from sdsm_ros.errors import SdsmError
from sdsm_ros.files.outputs import new_folder
from sdsm_ros.io.bags.messages import serialized
from sdsm_ros.io.bags.reader import Bag

_METADATA_VERSION = 5
_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE schema(schema_version INTEGER PRIMARY KEY, ros_distro TEXT NOT NULL);
INSERT INTO schema VALUES (3, 'humble');
CREATE TABLE metadata(
    id INTEGER PRIMARY KEY, metadata_version INTEGER NOT NULL, metadata TEXT NOT NULL);
CREATE TABLE topics(
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, type TEXT NOT NULL,
    serialization_format TEXT NOT NULL, offered_qos_profiles TEXT NOT NULL);
CREATE TABLE messages(
    id INTEGER PRIMARY KEY, topic_id INTEGER NOT NULL, timestamp INTEGER NOT NULL,
    data BLOB NOT NULL);
CREATE INDEX timestamp_idx ON messages (timestamp ASC);
"""
_KEEP_LAST = _RELIABLE = _TRANSIENT_LOCAL = _AUTOMATIC = 1
_VOLATILE = 2


class BagWriter:
    def __init__(self, database: sqlite3.Connection) -> None:
        self.latched: set[str] = set()  # add a topic before its first message is written
        self._database = database
        self._topics: dict[str, dict[str, str]] = {}
        self._counts: Counter[str] = Counter()
        database.executescript(_SCHEMA)

    def write(self, topic: str, log_ns: int, message: Any) -> None:
        """`message` is any message object of rosbags."""
        self._store(topic, message.__msgtype__, log_ns, serialized(message))

    def copy(self, bag: Bag, topic: str, log_times: Mapping[int, int]) -> None:
        """Copy messages, given as number: new log time. Unreadable ones are left out."""
        for number, log_ns in log_times.items():
            with suppress(SdsmError):
                self._store(topic, bag.topics[topic].type, log_ns, bag.raw(topic, number))

    def _store(self, topic: str, kind: str, log_ns: int, data: bytes) -> None:
        if topic not in self._topics:
            is_latched = topic in self.latched or topic.endswith("_static")
            self._topics[topic] = {
                "name": topic,
                "type": kind,
                "serialization_format": "cdr",
                "offered_qos_profiles": _qos(is_latched),
            }
            row = (len(self._topics), *self._topics[topic].values())
            self._database.execute("INSERT INTO topics VALUES (?, ?, ?, ?, ?)", row)
        number = list(self._topics).index(topic) + 1
        values = number, log_ns, data
        self._database.execute("INSERT INTO messages VALUES (NULL, ?, ?, ?)", values)
        self._counts[topic] += 1

    def finish(self, file_name: str) -> dict[str, object]:
        """Store the metadata in the database, and return it."""
        query = "SELECT ifnull(min(timestamp), 0), ifnull(max(timestamp), 0) FROM messages"
        first, last = self._database.execute(query).fetchone()
        extent = {
            "starting_time": {"nanoseconds_since_epoch": first},
            "duration": {"nanoseconds": last - first},
            "message_count": self._counts.total(),
        }
        metadata = {
            "version": _METADATA_VERSION,
            "storage_identifier": "sqlite3",
            **extent,
            "topics_with_message_count": [
                {"topic_metadata": fields, "message_count": self._counts[name]}
                for name, fields in self._topics.items()
            ],
            "compression_format": "",
            "compression_mode": "",
            "relative_file_paths": [file_name],
            "files": [{"path": file_name, **deepcopy(extent)}],  # a copy, or YAML makes an alias
        }
        row = (_METADATA_VERSION, _dump(metadata))
        self._database.execute("INSERT INTO metadata VALUES (NULL, ?, ?)", row)
        self._database.commit()
        return metadata


@contextmanager
def write_bag(target: str | Path) -> Iterator[BagWriter]:
    """The folder `target` appears when the block succeeds."""
    with new_folder(target) as folder:
        file = folder / f"{folder.name}_0.db3"
        try:
            with closing(sqlite3.connect(file)) as database:
                writer = BagWriter(database)
                yield writer
                metadata = writer.finish(file.name)
        except sqlite3.Error as error:
            raise SdsmError(f"cannot write {target}: {error}") from error
        text = _dump({"rosbag2_bagfile_information": metadata})
        (folder / "metadata.yaml").write_text(text, encoding="utf-8")


def _qos(latched: bool) -> str:
    unlimited = {"sec": 9223372036, "nsec": 854775807}
    profile = {
        "history": _KEEP_LAST,
        "depth": 100 if latched else 10,
        "reliability": _RELIABLE,
        "durability": _TRANSIENT_LOCAL if latched else _VOLATILE,
        "deadline": {**unlimited},
        "lifespan": {**unlimited},
        "liveliness": _AUTOMATIC,
        "liveliness_lease_duration": {**unlimited},
        "avoid_ros_namespace_conventions": False,
    }
    return _dump([profile])


def _dump(document: object) -> str:
    return yaml.safe_dump(document, sort_keys=False, allow_unicode=True, width=10**6)
