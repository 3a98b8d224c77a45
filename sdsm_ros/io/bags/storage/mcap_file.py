"""MCAP files. A message's place is its chunk's offset, and its own among the unpacked records.

The mcap library reads every message whole and stops at the first damage, so it is not used.
"""

import struct
import zlib
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, NamedTuple

from sdsm_ros.errors import SdsmError, raise_if_machine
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

_FOOTER, _SCHEMA, _CHANNEL, _MESSAGE, _CHUNK, _CHUNK_INDEX, _STATISTICS, _DATA_END = (
    2, 3, 4, 5, 6, 8, 11, 15,
)  # fmt: skip
_RECORD = struct.Struct("<BQ")  # its kind and its length
_MESSAGE_FIELDS = struct.Struct("<H4xq8x")  # the channel and the log time
_CHUNK_FIELDS = struct.Struct("<16xQII")  # the unpacked size, its CRC, the codec's name's length
_FOOTER_BYTES = 37  # with the magic after it


class _Chunk(NamedTuple):
    codec: str
    start: int  # of its records, in the file
    stored: int
    size: int
    crc: int


class McapFile(RecordFile):
    MAGIC = b"\x89MCAP0\r\n"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._schemas: dict[int, str] = {}
        self._channels: dict[int, Channel] = {}
        self._chunk_offsets: list[int] = []

    def scan(self, head_wanted: Wanted) -> Iterator[Entry]:
        with self._path.open("rb") as file:
            is_complete, offset = self._read_summary(file), len(self.MAGIC)
            while True:
                end = None
                try:
                    kind, end = self._record(file, offset, self._size)
                    if kind in (_DATA_END, _FOOTER):
                        return
                    if kind == _CHUNK:
                        entries = self._in_chunk(file, offset)
                    else:
                        entries = self._entries(file, offset, end, None)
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
        skipped = _RECORD.size + _MESSAGE_FIELDS.size
        if inner == UNCHUNKED:
            size = _RECORD.unpack(self._bytes(outer, _RECORD.size))[1]
            return self._bytes(outer + skipped, size - _MESSAGE_FIELDS.size)
        records = self._cached_chunk(outer)
        size = _RECORD.unpack_from(records, inner)[1]
        return records[inner + skipped : inner + _RECORD.size + size]

    def _read_summary(self, file: BinaryIO) -> bool:
        """Read the summary, if there is one. Its offsets let `scan` step over a damaged chunk."""
        try:
            footer = self._bytes(max(self._size - _FOOTER_BYTES, 0), _FOOTER_BYTES)
            if not footer.endswith(self.MAGIC):
                return False
            if start := struct.unpack_from("<Q", footer, _RECORD.size)[0]:
                self._entries(file, start, self._size - _FOOTER_BYTES, None)
        except (SdsmError, EOFError, ValueError, KeyError, OverflowError, struct.error):
            return False
        return True

    def _in_chunk(self, file: BinaryIO, offset: int) -> list[Entry]:
        chunk = self._describe(offset)
        if chunk.codec:
            return self._entries(BytesIO(self._chunk(offset)), 0, chunk.size, offset)
        # Its bodies stay unread, so its CRC is checked only when one of them is wanted.
        return self._entries(file, chunk.start, chunk.start + chunk.stored, offset)

    def _entries(self, file: BinaryIO, start: int, end: int, chunk: int | None) -> list[Entry]:
        entries, at = [], start
        while at < end:
            kind, following = self._record(file, at, end)
            size = following - at - _RECORD.size
            if kind == _MESSAGE:
                fields = file.read(min(size, _MESSAGE_FIELDS.size + HEAD_BYTES))
                number, log_ns = _MESSAGE_FIELDS.unpack_from(fields)
                if number not in self._channels:
                    raise SdsmError(f"channel {number} is not described")
                place = (at, UNCHUNKED) if chunk is None else (chunk, at - start)
                head = fields[_MESSAGE_FIELDS.size :]
                entries.append((self._channels[number], log_ns, *place, head))
            elif kind in (_SCHEMA, _CHANNEL, _CHUNK_INDEX, _STATISTICS):
                self._note(kind, BytesIO(exactly(file, size)))
            at = following
        return entries

    def _note(self, kind: int, record: BinaryIO) -> None:
        def text() -> str:
            return exactly(record, *struct.unpack("<I", record.read(4))).decode()

        if kind == _SCHEMA:
            self._schemas.setdefault(struct.unpack("<H", record.read(2))[0], text())
        elif kind == _CHANNEL:
            number, schema = struct.unpack("<HH", record.read(4))
            channel = Channel(text(), self._schemas.get(schema, ""), text())
            self._channels.setdefault(number, channel)
        elif kind == _CHUNK_INDEX:
            self._chunk_offsets += struct.unpack("<16xQ", record.read(24))
        else:
            table = exactly(record, *struct.unpack("<42xI", record.read(46)))
            for number, count in struct.iter_unpack("<HQ", table):
                if channel_of := self._channels.get(number):
                    self.counts[channel_of] = self.counts.get(channel_of, 0) + count

    @staticmethod
    def _record(file: BinaryIO, offset: int, limit: int) -> tuple[int, int]:
        """A record's kind, and where it ends. `file` is left at the record's content."""
        file.seek(offset)
        head = file.read(_RECORD.size)
        kind, size = _RECORD.unpack(head) if len(head) == _RECORD.size else (_FOOTER, limit)
        if kind == 0:
            raise EOFError("zeros follow")
        if offset + _RECORD.size + size > limit:
            raise EOFError("it ends early")
        return kind, offset + _RECORD.size + size

    def _describe(self, offset: int) -> _Chunk:
        at = offset + _RECORD.size
        size, crc, length = _CHUNK_FIELDS.unpack(self._bytes(at, _CHUNK_FIELDS.size))
        rest = self._bytes(at + _CHUNK_FIELDS.size, min(length, 64) + 8)
        start, stored = at + _CHUNK_FIELDS.size + len(rest), int.from_bytes(rest[-8:], "little")
        return _Chunk(rest[:-8].decode(), start, stored, size, crc)

    def _chunk(self, offset: int) -> bytes:
        chunk = self._describe(offset)
        records = unpack_chunk(chunk.codec, self._bytes(chunk.start, chunk.stored), chunk.size)
        if chunk.crc and zlib.crc32(records) != chunk.crc:
            raise SdsmError("a chunk does not match its checksum")
        return records
