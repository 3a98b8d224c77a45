"""MCAP files. A message's place is its chunk's offset, and its own among the unpacked records.

The mcap library reads every message whole and stops at the first damage, so it is not used.
"""

import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sdsm_ros.errors import SdsmError, raise_if_machine
from sdsm_ros.io.bags.storage.entries import HEAD_BYTES, UNCHUNKED, Channel, Entry, Wanted
from sdsm_ros.io.bags.storage.packing import unpack_chunk
from sdsm_ros.io.bags.storage.record_file import RecordFile, Records, take

_FOOTER, _SCHEMA, _CHANNEL, _MESSAGE, _CHUNK, _CHUNK_INDEX, _STATISTICS, _DATA_END = (
    2, 3, 4, 5, 6, 8, 11, 15,
)  # fmt: skip
_RECORD = struct.Struct("<BQ")  # its kind and its length
_MESSAGE_FIELDS = struct.Struct("<H4xq8x")  # the channel and the log time
_CHUNK_FIELDS = struct.Struct("<16xQII")  # the unpacked size, its CRC, the codec's name's length
_TAIL = struct.Struct("<9xQ12x8s")  # the footer, with the summary's offset, and the magic


class McapFile(RecordFile):
    MAGIC = b"\x89MCAP0\r\n"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._schemas: dict[int, str] = {}
        self._channels: dict[int, Channel] = {}
        self._chunk_offsets: list[int] = []

    def scan(self, head_wanted: Wanted) -> Iterator[Entry]:
        is_complete, offset = self._read_summary(), len(self.MAGIC)
        while True:
            end = None
            try:
                kind, _, end = _record(self, offset, len(self))
                if kind in (_DATA_END, _FOOTER):
                    return
                if kind == _CHUNK:
                    entries = self._entries(*self._in_chunk(offset), offset)
                else:
                    entries = self._entries(self, offset, end, None)
            except Exception as error:  # each codec raises its own kinds
                raise_if_machine(error, f"read {self._path}")
                end = min((at for at in self._chunk_offsets if at > offset), default=end)
                if end is None and not is_complete:
                    raise
                self.gaps.append(str(error))
                if end is None:
                    return
            else:
                yield from entries
            offset = end

    def read(self, outer: int, inner: int) -> bytes:
        data, at = self._locate(outer, inner)
        _, start, end = _record(data, at, len(data))
        return take(data, start + _MESSAGE_FIELDS.size, end - start - _MESSAGE_FIELDS.size)

    def _read_summary(self) -> bool:
        """Read the summary, if there is one. Its offsets let `scan` step over a damaged chunk."""
        with suppress(SdsmError, EOFError, ValueError, KeyError, OverflowError, struct.error):
            end = max(len(self) - _TAIL.size, 0)
            start, magic = _TAIL.unpack(take(self, end, _TAIL.size))
            if magic == self.MAGIC and start:
                self._entries(self, start, end, None)
            return magic == self.MAGIC
        return False

    def _in_chunk(self, offset: int) -> tuple[Records, int, int]:
        """What holds a chunk's records, and where they start and end in it."""
        codec, start, stored, size, _ = self._describe(offset)
        # A plain chunk's bodies stay unread, so its CRC is checked only when one is wanted.
        return (self._chunk(offset), 0, size) if codec else (self, start, start + stored)

    def _entries(self, data: Records, first: int, limit: int, chunk: int | None) -> list[Entry]:
        entries, at = [], first
        while at < limit:
            kind, start, end = _record(data, at, limit)
            if kind == _MESSAGE:
                fields = take(data, start, min(end - start, _MESSAGE_FIELDS.size + HEAD_BYTES))
                number, log_ns = _MESSAGE_FIELDS.unpack_from(fields)
                if number not in self._channels:
                    raise SdsmError(f"channel {number} is not described")
                place = (at, UNCHUNKED) if chunk is None else (chunk, at - first)
                head = fields[_MESSAGE_FIELDS.size :]
                entries.append((self._channels[number], log_ns, *place, head))
            elif kind in (_SCHEMA, _CHANNEL, _CHUNK_INDEX, _STATISTICS):
                self._note(kind, take(data, start, end - start))
            at = end
        return entries

    def _note(self, kind: int, record: bytes) -> None:
        if kind == _SCHEMA:
            (number,) = struct.unpack_from("<H", record)
            self._schemas.setdefault(number, _sized(record, 2).decode())
        elif kind == _CHANNEL:
            (number, schema), topic = struct.unpack_from("<HH", record), _sized(record, 4)
            encoding = _sized(record, 8 + len(topic)).decode()
            channel = Channel(topic.decode(), self._schemas.get(schema, ""), encoding)
            self._channels.setdefault(number, channel)
        elif kind == _CHUNK_INDEX:
            self._chunk_offsets += struct.unpack_from("<16xQ", record)
        else:
            for number, count in struct.iter_unpack("<HQ", _sized(record, 42)):
                if channel_of := self._channels.get(number):
                    self.counts[channel_of] = self.counts.get(channel_of, 0) + count

    def _describe(self, offset: int) -> tuple[str, int, int, int, int]:
        """A chunk's codec, its records' offset, their stored and unpacked size, and their CRC."""
        at = offset + _RECORD.size
        size, crc, length = _CHUNK_FIELDS.unpack(take(self, at, _CHUNK_FIELDS.size))
        rest = take(self, at + _CHUNK_FIELDS.size, min(length, 64) + 8)
        start, stored = at + _CHUNK_FIELDS.size + len(rest), int.from_bytes(rest[-8:], "little")
        return rest[:-8].decode(), start, stored, size, crc

    def _chunk(self, offset: int) -> bytes:
        codec, start, stored, size, crc = self._describe(offset)
        records = unpack_chunk(codec, take(self, start, stored), size)
        if crc and zlib.crc32(records) != crc:
            raise SdsmError("a chunk does not match its checksum")
        return records


def _record(data: Records, offset: int, limit: int) -> tuple[int, int, int]:
    """A record's kind, and where its content starts and ends."""
    kind, size = _RECORD.unpack(take(data, offset, _RECORD.size))
    if kind == 0:
        raise EOFError("zeros follow")
    if (end := offset + _RECORD.size + size) > limit:
        raise EOFError("it ends early")
    return kind, offset + _RECORD.size, end


def _sized(record: bytes, at: int) -> bytes:
    """A text or a table, which its length precedes."""
    return take(record, at + 4, *struct.unpack_from("<I", record, at))
