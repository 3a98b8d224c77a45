"""The three kinds of bag file, read from the front, so that one that was cut off still serves.

Each gives its messages once with their places, and then any message by its place.
"""

import bz2
import shutil
import sqlite3
import struct
from collections.abc import Iterator
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO, NamedTuple, Protocol

from sdsm_ros.errors import SdsmError
from sdsm_ros.sensors.stamps import SECOND_NS

Place = tuple[int, int]
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_ROS1_MAGIC = b"#ROSBAG V2.0\n"
_MCAP_MAGIC = b"\x89MCAP0\r\n"
_SQLITE_MAGIC = b"SQLite format 3\0"
_CACHED_CHUNKS = 4


class Channel(NamedTuple):
    topic: str
    type: str
    encoding: str  # cdr or ros1


class Entry(NamedTuple):
    channel: Channel
    log_ns: int
    place: Place
    data: bytes


class Storage(Protocol):
    def scan(self) -> Iterator[Entry]:
        """Raises where the file stops being readable."""

    def read(self, place: Place) -> bytes: ...


def open_storage(path: Path, scratch: list[TemporaryDirectory[str]]) -> Storage:
    """A file that cannot be read in place is unpacked into a folder that is added to `scratch`."""
    with path.open("rb") as file:
        magic = file.read(16)
    if magic.startswith(_ZSTD_MAGIC) and not scratch:
        scratch.append(TemporaryDirectory(prefix="sdsm-"))
        return open_storage(_unpack(path, Path(scratch[-1].name, "bag")), scratch)
    if magic.startswith(_SQLITE_MAGIC):
        journal = Path(f"{path}-wal")
        if journal.is_file() and journal.stat().st_size:  # replaying it writes to the database
            scratch.append(TemporaryDirectory(prefix="sdsm-"))
            shutil.copyfile(journal, Path(scratch[-1].name, "bag-wal"))
            return _Sqlite(shutil.copyfile(path, Path(scratch[-1].name, "bag")), "mode=rw")
        return _Sqlite(path, "immutable=1")
    if magic.startswith(_MCAP_MAGIC):
        return _Mcap(path)
    if magic.startswith(_ROS1_MAGIC):
        return _Ros1(path)
    raise SdsmError(f"it starts with {magic[:8]!r}, so it is no sqlite3, MCAP or ROS 1 bag")


def unpack_message(data: bytes) -> bytes:
    """rosbag2 may compress each message. CDR itself never starts like a zstd frame."""
    if not data.startswith(_ZSTD_MAGIC):
        return data
    import zstandard

    return zstandard.ZstdDecompressor().decompressobj().decompress(data)


def _unpack(packed: Path, target: Path) -> Path:
    import zstandard

    with packed.open("rb") as source, target.open("wb") as sink:
        zstandard.ZstdDecompressor().copy_stream(source, sink)
    return target


class _Sqlite:
    def __init__(self, path: Path, mode: str) -> None:
        uri = f"{path.as_uri()}?{mode}"
        self._database = sqlite3.connect(uri, uri=True, check_same_thread=False)
        # Without this, SQLite refuses a file that is shorter than its header says.
        self._database.execute("PRAGMA writable_schema = ON")

    def scan(self) -> Iterator[Entry]:
        topics = self._database.execute("SELECT id, name, type, serialization_format FROM topics")
        channels = {number: Channel(*fields) for number, *fields in topics}
        query = (
            "SELECT id, topic_id, timestamp, data FROM messages WHERE id > ? ORDER BY id LIMIT 1"
        )
        # One row a query, because a cursor reads ahead and would lose the last good row.
        row = self._database.execute(query, (-1,)).fetchone()
        while row:
            yield Entry(channels[row[1]], row[2], (row[0], 0), row[3])
            row = self._database.execute(query, (row[0],)).fetchone()

    def read(self, place: Place) -> bytes:
        query = "SELECT data FROM messages WHERE id = ?"
        return bytes(self._database.execute(query, place[:1]).fetchone()[0])

    def __del__(self) -> None:
        if hasattr(self, "_database"):
            self._database.close()


class _Mcap:
    """A place is a record's offset in the file, and the number of a record inside it."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def scan(self) -> Iterator[Entry]:
        from mcap import records

        schemas: dict[int, str] = {}
        channels: dict[int, Channel] = {}
        offset = len(_MCAP_MAGIC)
        while True:
            inside, end = _mcap_records(self._path, offset)
            for number, record in enumerate(inside):
                if isinstance(record, records.Message):
                    channel = channels[record.channel_id]
                    yield Entry(channel, record.log_time, (offset, number), record.data)
                elif isinstance(record, records.Channel):
                    kind = schemas.get(record.schema_id, "")
                    channels[record.id] = Channel(record.topic, kind, record.message_encoding)
                elif isinstance(record, records.Schema):
                    schemas[record.id] = record.name
                elif isinstance(record, records.DataEnd | records.Footer):
                    return
            offset = end

    def read(self, place: Place) -> bytes:
        return bytes(_cached(self, place[0])[place[1]].data)

    def chunk(self, offset: int) -> Any:
        return _mcap_records(self._path, offset)[0]


def _mcap_records(path: Path, offset: int) -> tuple[list[Any], int]:
    """The record at `offset`, or those in it if it is a chunk, and the offset of the next."""
    from mcap.records import Chunk
    from mcap.stream_reader import StreamReader, breakup_chunk

    with path.open("rb") as file:
        file.seek(offset)
        head = _exactly(file, 9)
        opcode, size = struct.unpack("<BQ", head)
        if opcode == 0:
            raise EOFError("zeros follow")
        record = BytesIO(head + _exactly(file, size))
    first = next(StreamReader(record, skip_magic=True, emit_chunks=True).records, None)
    inside = breakup_chunk(first, validate_crc=True) if isinstance(first, Chunk) else [first]
    return inside, offset + len(head) + size


class _Ros1:
    """A place is a chunk's offset in the file, and a record's offset in the unpacked chunk."""

    _MESSAGE, _CHUNK, _CONNECTION = b"\x02", b"\x05", b"\x07"

    def __init__(self, path: Path) -> None:
        self._path = path

    def scan(self) -> Iterator[Entry]:
        channels: dict[bytes, Channel] = {}
        with self._path.open("rb") as file:
            file.seek(len(_ROS1_MAGIC))
            index_offset = int.from_bytes(_ros1_record(file)[0]["index_pos"], "little")
            while (offset := file.tell()) != index_offset:
                header, body = self._unpacked_record(file)
                chunk = BytesIO(body if header["op"] == self._CHUNK else b"")
                while (inner := chunk.tell()) < len(body) and header["op"] == self._CHUNK:
                    fields, data = _ros1_record(chunk)
                    if fields["op"] == self._CONNECTION:
                        topic, kind = fields["topic"].decode(), _ros1_fields(data)["type"].decode()
                        channels[fields["conn"]] = Channel(topic, kind, "ros1")
                    elif fields["op"] == self._MESSAGE:
                        seconds, nanoseconds = struct.unpack("<II", fields["time"])
                        log_ns = seconds * SECOND_NS + nanoseconds
                        yield Entry(channels[fields["conn"]], log_ns, (offset, inner), data)

    def read(self, place: Place) -> bytes:
        chunk = BytesIO(_cached(self, place[0]))
        chunk.seek(place[1])
        return _ros1_record(chunk)[1]

    def chunk(self, offset: int) -> bytes:
        with self._path.open("rb") as file:
            file.seek(offset)
            return self._unpacked_record(file)[1]

    def _unpacked_record(self, file: BinaryIO) -> tuple[dict[str, bytes], bytes]:
        header = _ros1_fields(_sized(file))
        body = file.read(struct.unpack("<I", _exactly(file, 4))[0])  # a short chunk is still of use
        if header.get("compression") == b"bz2":
            body = bz2.decompress(body)
        elif header.get("compression") == b"lz4":
            import lz4.frame

            body = lz4.frame.decompress(body)
        return header, body


def _ros1_record(file: BinaryIO) -> tuple[dict[str, bytes], bytes]:
    return _ros1_fields(_sized(file)), _sized(file)


def _ros1_fields(header: bytes) -> dict[str, bytes]:
    fields, stream = {}, BytesIO(header)
    while stream.tell() < len(header):
        name, _, value = _sized(stream).partition(b"=")
        fields[name.decode()] = value
    return fields


def _sized(file: BinaryIO) -> bytes:
    return _exactly(file, struct.unpack("<I", _exactly(file, 4))[0])


def _exactly(file: BinaryIO, size: int) -> bytes:
    start = file.tell()
    if start + size > file.seek(0, 2):
        raise EOFError("it ends early")
    file.seek(start)
    return file.read(size)


@lru_cache(maxsize=_CACHED_CHUNKS)
def _cached(storage: _Mcap | _Ros1, offset: int) -> Any:
    return storage.chunk(offset)
