"""Writing outputs so that a failure never leaves half of one."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sdsm_ros.errors import SdsmError, cause_of
from sdsm_ros.files.claims import destination, is_stream, scratch_parent, writing
from sdsm_ros.files.scratch import Scratch, remove_stale

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def atomic_output(target: str | Path) -> Iterator[Path]:
    """Yield a path for a new file or folder, which becomes `target` if the block succeeds.

    The path has the target's name, so writers that read the extension work unchanged.
    """
    place = destination(target)
    with writing(target):
        scratch = Scratch(None if is_stream(place) else scratch_parent(place))
    with scratch as folder:
        draft = folder / (place.name if place.is_dir() else Path(target).name)
        try:
            yield draft
        except OSError as error:
            if error.errno not in _NO_ROOM:
                raise
            raise SdsmError(f"cannot write {target}: {cause_of(error)}") from error
        with writing(target):
            (_deliver_folder if draft.is_dir() else _deliver_file)(draft, place)


@contextmanager
def new_folder(target: str | Path) -> Iterator[Path]:
    """An output folder. One that holds something is refused before any work is done."""
    place = destination(target)
    with writing(target):
        remove_stale(place)
        if place.exists() and (not place.is_dir() or _contents(place)):
            raise SdsmError(f"{target} exists already; remove it, or choose another name")
    with atomic_output(target) as draft:
        draft.mkdir()
        yield draft


def write_text(target: str | Path, text: str) -> None:
    with atomic_output(target) as draft:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")


def _contents(folder: Path) -> set[str]:
    return set(os.listdir(folder)) - {"lost+found"}  # which a freshly formatted disk has


def _deliver_file(draft: Path, place: Path) -> None:
    if is_stream(place):
        return _pour(draft, place)
    with draft.open("rb") as written:
        os.fsync(written.fileno())
    with suppress(OSError):
        shutil.copymode(place, draft)
    place.parent.mkdir(parents=True, exist_ok=True)
    try:
        draft.replace(place)
    except OSError as error:
        if error.errno not in (errno.EBUSY, errno.EXDEV):
            raise
        _pour(draft, place)  # one file that is mounted into a container


def _pour(draft: Path, place: Path) -> None:
    with draft.open("rb") as source, place.open("wb") as sink:
        shutil.copyfileobj(source, sink)


def _deliver_folder(draft: Path, place: Path) -> None:
    """A folder that exists is filled, as it may be a mount point or some shell's own."""
    if not place.is_dir():
        place.parent.mkdir(parents=True, exist_ok=True)
        draft.rename(place)
        return
    names, moved = sorted(os.listdir(draft)), []
    if taken := _contents(place) & {*names}:
        raise FileExistsError(errno.EEXIST, f"{min(taken)} appeared in it during the work")
    try:
        for name in names:
            moved.append(name)
            (draft / name).rename(place / name)
    except BaseException:
        for name in moved:
            with suppress(OSError):
                (place / name).rename(draft / name)
        raise
