"""ROS 1 bags. A message's place is its offset, after its chunk's if that is compressed."""

import struct
from collections.abc import Iterator

from sdsm_ros.errors import raise_if_machine
from sdsm_ros.io.bags.storage.entries import HEAD_BYTES, UNCHUNKED, Channel, Entry, Wanted
from sdsm_ros.io.bags.storage.packing import unpack_chunk
from sdsm_ros.io.bags.storage.record_file import RecordFile, Records, take
from sdsm_ros.sensors.stamps import SECOND_NS

_MESSAGE, _CHUNK, _CONNECTION = b"\x02", b"\x05", b"\x07"
Fields = dict[bytes, bytes]
Record = tuple[Fields, int, int]  # its header, and where its body starts and ends


class Ros1File(RecordFile):
    MAGIC = b"#ROSBAG V2.0\n"

    def scan(self, head_wanted: Wanted) -> Iterator[Entry]:
        channels: dict[bytes, Channel] = {}
        fields, _, offset = _record(self, len(self.MAGIC))
        index_offset, chunk_end = _number(fields[b"index_pos"]), 0
        while offset != index_offset:
            try:
                fields, start, end = record = _record(self, offset)
                if fields[b"op"] != _CHUNK:
                    entries = _entries(self, record, (offset, UNCHUNKED), channels)
                elif fields[b"compression"] == b"none":  # step in, as it may be unfinished
                    entries, chunk_end, end = [], end, start
                else:
                    chunk_end = end
                    entries = self._in_chunk(offset, channels)
            except Exception as error:  # each codec raises its own kinds
                raise_if_machine(error, f"read {self._path}")
                if not offset < chunk_end <= len(self):
                    raise
                self.gaps.append(str(error))
                entries, end = [], chunk_end
            yield from entries
            offset = end

    def read(self, outer: int, inner: int) -> bytes:
        data, at = self._locate(outer, inner)
        _, start, end = _record(data, at)
        return take(data, start, end - start)

    def _in_chunk(self, offset: int, channels: dict[bytes, Channel]) -> list[Entry]:
        entries, records, at = [], self._chunk(offset), 0
        while at < len(records):
            entries += _entries(records, record := _record(records, at), (offset, at), channels)
            at = record[2]
        return entries

    def _chunk(self, offset: int) -> bytes:
        fields, body = _record(self, offset)[0], self.read(offset, UNCHUNKED)
        return unpack_chunk(fields[b"compression"].decode(), body, _number(fields[b"size"]))


def _entries(
    data: Records, record: Record, place: tuple[int, int], channels: dict[bytes, Channel]
) -> list[Entry]:
    fields, start, end = record
    if fields[b"op"] == _CONNECTION:
        kind = _fields(take(data, start, end - start))[b"type"].decode()
        channels[fields[b"conn"]] = Channel(fields[b"topic"].decode(), kind, "ros1")
    if fields[b"op"] != _MESSAGE or fields[b"conn"] not in channels:
        return []
    seconds, nanoseconds = struct.unpack("<II", fields[b"time"])
    head = take(data, start, min(end - start, HEAD_BYTES))
    return [(channels[fields[b"conn"]], seconds * SECOND_NS + nanoseconds, *place, head)]


def _record(data: Records, offset: int) -> Record:
    header = take(data, offset + 4, _number(take(data, offset, 4)) + 4)  # with the body's length
    fields, start = _fields(header[:-4]), offset + 4 + len(header)
    if b"op" not in fields:
        raise EOFError("what follows is no record")
    end = start + _number(header[-4:])
    if end > len(data) and fields[b"op"] != _CHUNK:
        raise EOFError("it ends early")
    return fields, start, end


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
