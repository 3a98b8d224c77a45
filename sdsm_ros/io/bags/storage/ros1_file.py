"""ROS 1 bags. A message's place is its offset, after its chunk's if that is compressed."""

import struct
from collections.abc import Iterator
from io import BytesIO
from typing import BinaryIO

from sdsm_ros.errors import raise_if_machine
from sdsm_ros.io.bags.storage.entries import (
    HEAD_BYTES,
    UNCHUNKED,
    Channel,
    Entry,
    RecordFile,
    Wanted,
    exactly,
)
from sdsm_ros.io.bags.storage.packing import unpack_chunk
from sdsm_ros.sensors.stamps import SECOND_NS

_MESSAGE, _CHUNK, _CONNECTION = b"\x02", b"\x05", b"\x07"
Fields = dict[bytes, bytes]


class Ros1File(RecordFile):
    MAGIC = b"#ROSBAG V2.0\n"

    def scan(self, head_wanted: Wanted) -> Iterator[Entry]:
        channels: dict[bytes, Channel] = {}
        with self._path.open("rb") as file:
            fields, offset = _record(file, len(self.MAGIC), self._size)
            index_offset, chunk_end = int.from_bytes(fields[b"index_pos"], "little"), 0
            while offset != index_offset:
                try:
                    fields, end = _record(file, offset, self._size)
                    entries = []
                    if fields[b"op"] != _CHUNK:
                        entries = _entries(file, fields, end, (offset, UNCHUNKED), channels)
                    elif fields[b"compression"] == b"none":  # step in, as it may be unfinished
                        chunk_end, end = end, file.tell()
                    else:
                        chunk_end = end
                        entries = self._in_chunk(offset, channels)
                except Exception as error:  # each codec raises its own kinds
                    raise_if_machine(error, f"read {self._path}")
                    if not offset < chunk_end <= self._size:
                        raise
                    self.gaps.append(str(error))
                    entries, end = [], chunk_end
                yield from entries
                offset = end

    def read(self, outer: int, inner: int) -> bytes:
        if inner == UNCHUNKED:
            return self._whole(outer)[1]
        records = self._cached_chunk(outer)
        end = _record(stream := BytesIO(records), inner, len(records))[1]
        return records[stream.tell() : end]

    def _in_chunk(self, offset: int, channels: dict[bytes, Channel]) -> list[Entry]:
        records = self._chunk(offset)
        entries, stream, at = [], BytesIO(records), 0
        while at < len(records):
            fields, end = _record(stream, at, len(records))
            entries += _entries(stream, fields, end, (offset, at), channels)
            at = end
        return entries

    def _whole(self, offset: int) -> tuple[Fields, bytes]:
        header = self._bytes(offset + 4, _number(self._bytes(offset, 4)) + 4)
        return _fields(header[:-4]), self._bytes(offset + 4 + len(header), _number(header[-4:]))

    def _chunk(self, offset: int) -> bytes:
        fields, body = self._whole(offset)
        return unpack_chunk(fields[b"compression"].decode(), body, _number(fields[b"size"]))


def _entries(
    file: BinaryIO, fields: Fields, end: int, place: tuple[int, int], channels: dict[bytes, Channel]
) -> list[Entry]:
    size = end - file.tell()
    if fields[b"op"] == _CONNECTION:
        kind = _fields(exactly(file, size))[b"type"].decode()
        channels[fields[b"conn"]] = Channel(fields[b"topic"].decode(), kind, "ros1")
    if fields[b"op"] != _MESSAGE or fields[b"conn"] not in channels:
        return []
    seconds, nanoseconds = struct.unpack("<II", fields[b"time"])
    head = file.read(min(size, HEAD_BYTES))
    return [(channels[fields[b"conn"]], seconds * SECOND_NS + nanoseconds, *place, head)]


def _record(file: BinaryIO, offset: int, limit: int) -> tuple[Fields, int]:
    """A record's header, and where the record ends. `file` is left at its body."""
    file.seek(offset)
    fields = _fields(exactly(file, _number(exactly(file, 4))))
    if b"op" not in fields:
        raise EOFError("what follows is no record")
    end = _number(exactly(file, 4)) + file.tell()
    if end > limit and fields[b"op"] != _CHUNK:
        raise EOFError("it ends early")
    return fields, end


def _fields(header: bytes) -> Fields:
    fields, at = {}, 0
    while at < len(header):
        end = at + 4 + _number(header[at : at + 4])
        name, equals, value = header[at + 4 : end].partition(b"=")
        if not equals:
            raise EOFError("a record's header is malformed")
        fields[name], at = value, end
    return fields


def _number(data: bytes) -> int:
    return int.from_bytes(data, "little")
