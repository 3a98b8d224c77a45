"""Writing outputs so that a failure never leaves half of one."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sdsm_ros.errors import SdsmError, cause_of
from sdsm_ros.files.guard import note_output
from sdsm_ros.files.scratch import Scratch, remove_stale

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def claim_output(target: str | Path, may_be_folder: bool = False) -> None:
    """Refuse now what `atomic_output` would refuse only after the work."""
    with _writing(target):
        place = _destination(target)
        if place.is_dir() and not may_be_folder:
            raise SdsmError(f"cannot write {target}: it is a folder")
        with _scratch_for(place) as folder:
            (folder / place.name).write_bytes(b"\0")


@contextmanager
def atomic_output(target: str | Path) -> Iterator[Path]:
    """Yield a path for a new file or folder, which becomes `target` if the block succeeds.

    The path has the target's name, so writers that read the extension work unchanged.
    """
    with _writing(target):
        place = _destination(target)
        scratch = _scratch_for(place)
    with scratch as folder:
        draft = folder / (place.name if place.is_dir() else Path(target).name)
        try:
            yield draft
        except OSError as error:
            if error.errno not in _NO_ROOM:
                raise
            raise SdsmError(f"cannot write {target}: {cause_of(error)}") from error
        with _writing(target):
            (_deliver_folder if draft.is_dir() else _deliver_file)(draft, place)


@contextmanager
def new_folder(target: str | Path) -> Iterator[Path]:
    """An output folder. One that holds something is refused before any work is done."""
    with _writing(target):
        place = _destination(target)
        remove_stale(place)
        if place.exists() and (not place.is_dir() or _contents(place)):
            raise SdsmError(f"{target} exists already; remove it, or choose another name")
    with atomic_output(target) as draft:
        draft.mkdir()
        yield draft


def write_text(target: str | Path, text: str) -> None:
    with atomic_output(target) as draft:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")


@contextmanager
def _writing(target: str | Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SdsmError(f"cannot write {target}: {cause_of(error)}") from error
    except (TypeError, ValueError) as error:
        raise SdsmError(f"an output is a path, not {target!r:.200}") from error


def _destination(target: str | Path) -> Path:
    """The file or folder that writing `target` changes, with links followed."""
    given = Path(os.path.expanduser(target))
    if is_stream(given):
        return given
    place = Path(os.path.realpath(given))
    if place.is_symlink():
        raise SdsmError(f"cannot write {target}: its links lead in a circle")
    if place.exists() and not (place.is_file() or place.is_dir()):
        raise SdsmError(f"cannot write {target}: it is a disk device or a socket")
    note_output(given, place)
    if place.exists() and not os.access(place, os.W_OK):
        raise SdsmError(f"cannot write {target}: it is read-only")
    return place


def is_stream(path: Path) -> bool:
    """A pipe, or a device such as /dev/null, is written to and never replaced."""
    return path.is_char_device() or path.is_fifo()


def _scratch_for(place: Path) -> Scratch:
    """A folder for the draft. A rename cannot cross disks, so it lies as near as it can."""
    nearest = next(path for path in (place, *place.parents) if path.exists())
    folder = nearest.parent if nearest == place and not place.is_dir() else nearest
    return Scratch(None if is_stream(place) else folder)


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
        _pour(draft, place)  # a file that is mounted into a container cannot be replaced


def _pour(draft: Path, place: Path) -> None:
    with draft.open("rb") as source, place.open("wb") as sink:
        shutil.copyfileobj(source, sink)


def _deliver_folder(draft: Path, place: Path) -> None:
    """An existing folder is filled, not replaced: it may be a mount point, or a shell's cwd."""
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
