"""rosbag2's sqlite3 files. A message's place is its row."""

import sqlite3
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

from sdsm_ros.errors import MachineError
from sdsm_ros.io.bags.storage.entries import HEAD_BYTES, Channel, Entry, Wanted, check_record

_OPENS_BLOBS = hasattr(sqlite3.Connection, "blobopen")  # Python 3.11; substr reads a whole blob
_BATCH = 1000
_SMALL_BYTES = 3000  # such a message lies in its row's own page
_ROWS = f"""
SELECT id, topic_id, timestamp, length(data),
    CASE WHEN length(data) < {_SMALL_BYTES} THEN substr(data, 1, {HEAD_BYTES}) END
FROM messages WHERE id > ? ORDER BY id LIMIT ?"""
Row = tuple[int, int, int | None, int | None, bytes | None]  # of that query
_MACHINE_FAULTS = ("disk I/O error", "disk is full", "unable to open")


class SqliteFile:
    MAGIC = b"SQLite format 3\0"

    def __init__(self, path: Path) -> None:
        self.gaps: list[str] = []
        self.counts: dict[Channel, int] = {}
        self._path, journal = path, Path(f"{path}-wal")
        mode = "mode=rw" if journal.is_file() and journal.stat().st_size else "immutable=1"
        with self._faults():
            uri = f"{path.absolute().as_uri()}?{mode}"
            self._database = sqlite3.connect(uri, uri=True, check_same_thread=False)
            weakref.finalize(self, self._database.close)
        # Without this, SQLite refuses a file that is shorter than its header says.
        self._query("PRAGMA writable_schema = ON")

    def scan(self, head_wanted: Wanted) -> Iterator[Entry]:
        topics = self._query("SELECT id, name, type, serialization_format FROM topics")
        channels = {number: Channel(*fields) for number, *fields in topics}
        for row, topic, log_ns, size, head in self._rows():
            if topic not in channels or not isinstance(log_ns, int) or size is None:
                self.gaps.append(f"row {row} is no message")
                continue
            if head is None and head_wanted(channels[topic]):
                head = self._head(row)
            yield channels[topic], log_ns, row, size, head or b""

    def read(self, outer: int, inner: int) -> bytes:
        check_record(inner)
        return bytes(self._query("SELECT data FROM messages WHERE id = ?", outer)[0][0])

    def _rows(self) -> Iterator[Row]:
        last, batch = -1, _BATCH
        while True:
            try:
                rows = self._rows_after(last, batch)
            except sqlite3.DatabaseError as error:
                if batch > 1:  # then one by one, so as not to lose the good rows of the batch
                    batch = 1
                    continue
                if not (rows := self._past_damage(last)):
                    raise
                self.gaps.append(str(error))
                batch = _BATCH
            if not rows:
                return
            yield from rows
            last = rows[-1][0]

    def _rows_after(self, last: int, count: int) -> list[Row]:
        """Rows that do not ascend are damage: SQLite reads a page's missing part as zeros."""
        rows = self._query(_ROWS, last, count)
        if any(later <= earlier for earlier, later in pairwise([last, *(row[0] for row in rows)])):
            raise sqlite3.DatabaseError("a page is damaged or cut off")
        return rows

    def _past_damage(self, last: int) -> list[Row]:
        for jump in (*range(1, 64), *(2**power for power in range(6, 32))):
            try:
                return self._rows_after(last + jump, 1)
            except sqlite3.DatabaseError:
                continue
        return []

    def _head(self, row: int) -> bytes:
        try:
            if _OPENS_BLOBS:
                with (
                    self._faults(),
                    self._database.blobopen("messages", "data", row, readonly=True) as blob,
                ):
                    return bytes(blob.read(HEAD_BYTES))
            query = f"SELECT substr(data, 1, {HEAD_BYTES}) FROM messages WHERE id = ?"
            return bytes(self._query(query, row)[0][0])
        except sqlite3.DatabaseError:  # reading the message will report it
            return b""

    def _query(self, query: str, *values: int) -> list[Any]:
        with self._faults():
            return self._database.execute(query, values).fetchall()

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            if any(fault in str(error) for fault in _MACHINE_FAULTS):
                raise MachineError(f"cannot read {self._path}: {error}") from error
            raise
