"""Keeping a command from overwriting what it reads. Outside a command, nothing is checked."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from sdsm_ros.errors import SdsmError

# By device and inode, so that another spelling or a link is still the same file.
_inputs: dict[tuple[int, int], Path] | None = None
_outputs: dict[tuple[int, int], Path] = {}


@contextmanager
def guarding(inputs: Iterable[Path]) -> Iterator[None]:
    """Within this block, no output may be or lie in one of these files and folders."""
    global _inputs, _outputs
    _inputs, _outputs = {key: path for path in inputs if (key := _identity(path))}, {}
    try:
        yield
    finally:
        _inputs = None


def note_input(path: Path) -> None:
    """Call this before reading a file, which the command's arguments may not have named."""
    if _inputs is not None and (key := _identity(path)):
        if key in _outputs:
            raise SdsmError(f"the output {_outputs[key]} would replace the input {path}")
        _inputs.setdefault(key, path)


def note_output(target: Path, place: Path) -> None:
    """Refuse an output that is or lies in an input. `place` is `target` with its links followed."""
    if _inputs is None:
        return
    # A link in an input folder makes what it leads to a part of that input.
    around_link = (target.parent.resolve() / target.name).parents if target.is_symlink() else ()
    for path in (place, *place.parents, *around_link):
        if (key := _identity(path)) and key in _inputs:
            relation = "would replace" if path is place else "lies inside"
            raise SdsmError(f"the output {target} {relation} the input {_inputs[key]}")
    if place.is_file() and (key := _identity(place)):
        _outputs[key] = target


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino
