"""The three kinds of bag file, read from the front, so that one that was cut off still serves.

Each lists its messages once, with their places but without their bodies, and then gives any
message by its place.
"""

import shutil
import tempfile
from pathlib import Path

from sdsm_ros.errors import MachineError, SdsmError, cause_of, raise_if_machine
from sdsm_ros.files.scratch import Scratch
from sdsm_ros.io.bags.storage.entries import Storage
from sdsm_ros.io.bags.storage.mcap_file import McapFile
from sdsm_ros.io.bags.storage.packing import ZSTD_MAGIC, unpack_file, unpacked_start
from sdsm_ros.io.bags.storage.ros1_file import Ros1File
from sdsm_ros.io.bags.storage.sqlite_file import SqliteFile

_KINDS = (SqliteFile, McapFile, Ros1File)


def open_storage(path: Path) -> tuple[Storage, Scratch | None]:
    """A file that cannot be read in place is copied. Keep its scratch folder while reading."""
    with path.open("rb") as file:
        start = file.read(16)
        if is_packed := start.startswith(ZSTD_MAGIC):
            file.seek(0)
            start = unpacked_start(file, 16)
    kind = next((kind for kind in _KINDS if start.startswith(kind.MAGIC)), None)
    if kind is None:
        raise SdsmError(f"it starts with {start[:8]!r}, so it is no sqlite3, MCAP or ROS 1 bag")
    journal = Path(f"{path}-wal")  # replaying it writes to the database
    has_journal = kind is SqliteFile and journal.is_file() and journal.stat().st_size > 0
    if not is_packed and not has_journal:
        return kind(path), None
    try:
        scratch = Scratch()
        copy = scratch.path / "bag"
        if is_packed:
            unpack_file(path, copy)
        else:
            shutil.copyfile(path, copy)
            shutil.copyfile(journal, f"{copy}-wal")
    except OSError as error:
        folder = tempfile.tempdir or "the temporary folder"
        doing = f"unpack {path} into {folder}, which TMPDIR can change"
        raise_if_machine(error, doing)
        raise MachineError(f"cannot {doing}: {cause_of(error)}") from error
    return kind(copy), scratch
