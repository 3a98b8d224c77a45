"""Temporary folders that a later run removes if their process was killed."""

import fcntl
import os
import shutil
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path

_PREFIX = ".sdsm-partial-"


class Scratch:
    """A new folder in `parent`, or in TMPDIR. A lock on it tells other runs that it is in use."""

    def __init__(self, parent: Path | None = None) -> None:
        parent = parent or Path(tempfile.gettempdir())
        remove_stale(parent)
        while True:  # another run may take it for stale before it is locked
            self.path = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
            with suppress(FileNotFoundError):
                handle = os.open(self.path, os.O_RDONLY)
                with suppress(OSError):  # some network disks lock nothing, and keep stale folders
                    fcntl.flock(handle, fcntl.LOCK_EX)
                if self.path.exists():
                    break
                os.close(handle)
        self.remove = weakref.finalize(self, _remove, self.path, handle, os.getpid())

    def __enter__(self) -> Path:
        return self.path

    def __exit__(self, *_: object) -> None:
        self.remove()


def remove_stale(parent: Path) -> None:
    for folder in parent.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(folder)
            finally:
                os.close(handle)


def _remove(folder: Path, handle: int, owner: int) -> None:
    if os.getpid() == owner:  # not a forked child
        shutil.rmtree(folder, ignore_errors=True)
    os.close(handle)
