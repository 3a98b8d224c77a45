"""Checking a command's outputs before its work: each can be written, and none is an input."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from sdsm_ros.errors import SdsmError, cause_of
from sdsm_ros.files.scratch import Scratch

Identity = tuple[int, int]  # the device and the inode, which no spelling or link changes


@dataclass
class _Claims:
    inputs: dict[Identity, Path]
    replaced: dict[Identity, Path] = field(default_factory=dict)  # outputs that exist already


_commands: list[_Claims] = []  # the running command's, if any


@contextmanager
def guarding(inputs: Iterable[Path]) -> Iterator[None]:
    """Within this block, no output may be or lie in one of these files and folders."""
    _commands.append(_Claims({key: path for path in inputs if (key := _identity(path))}))
    try:
        yield
    finally:
        _commands.pop()


def note_input(path: Path) -> None:
    """Called before a file is read. No output may replace it, whichever of the two comes first."""
    for claims in _commands:
        if key := _identity(path):
            if key in claims.replaced:
                raise SdsmError(f"the output {claims.replaced[key]} would replace the input {path}")
            claims.inputs.setdefault(key, path)


def claim_output(target: str | Path, may_be_folder: bool = False) -> None:
    """Refuse now what `atomic_output` would refuse after the work."""
    place = destination(target)
    with writing(target):
        if place.is_dir() and not may_be_folder:
            raise SdsmError(f"cannot write {target}: it is a folder")
        if not is_stream(place):
            with Scratch(scratch_parent(place)) as scratch:
                (scratch / place.name).write_bytes(b"\0")
    if place.is_file() and (key := _identity(place)):
        for claims in _commands:
            claims.replaced[key] = Path(target)


def destination(target: str | Path) -> Path:
    """What writing `target` changes, with links followed."""
    if not isinstance(target, str | os.PathLike) or not isinstance(os.fspath(target), str):
        raise SdsmError(f"an output is a path, not {type(target).__name__}")
    with writing(target):
        given = Path(os.path.expanduser(target))
        if "\0" in str(given):
            raise SdsmError(f"cannot write {str(target)!r}: a path cannot hold that character")
        if is_stream(given):
            return given
        place = Path(os.path.realpath(given))
        if place.is_symlink():
            raise SdsmError(f"cannot write {target}: its links lead in a circle")
        if place.exists() and not (place.is_file() or place.is_dir()):
            raise SdsmError(f"cannot write {target}: it is a disk device or a socket")
        _refuse_inputs(target, place, Path(os.path.realpath(given.parent)))
        if place.exists() and not os.access(place, os.W_OK):
            raise SdsmError(f"cannot write {target}: it is read-only")
    return place


def is_stream(path: Path) -> bool:
    """A pipe, or a device such as /dev/null: it is written to, and never replaced."""
    mode = path.stat().st_mode if path.exists() else 0
    return stat.S_ISCHR(mode) or stat.S_ISFIFO(mode)


def scratch_parent(place: Path) -> Path:
    """The nearest folder that exists, so a draft is on the disk of `place`, even a mount point."""
    nearest = next(path for path in (place, *place.parents) if path.exists())
    return nearest.parent if nearest == place and not place.is_dir() else nearest


@contextmanager
def writing(target: str | Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SdsmError(f"cannot write {target}: {cause_of(error)}") from error


def _refuse_inputs(target: str | Path, place: Path, named_in: Path) -> None:
    # A link in an input folder makes what it leads to a part of that input.
    is_link = os.path.islink(os.path.expanduser(target))
    around = [*place.parents, *((named_in, *named_in.parents) if is_link else ())]
    for claims in _commands:
        for path in (place, *around):
            if (key := _identity(path)) in claims.inputs:
                relation = "would replace" if path is place else "lies inside"
                raise SdsmError(f"the output {target} {relation} the input {claims.inputs[key]}")


def _identity(path: Path) -> Identity | None:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino
