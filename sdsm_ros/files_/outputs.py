"""Writing outputs so that a failure never leaves half of one."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sdsm_ros.errors import SdsmError


@contextmanager
def atomic_output(target: str | Path) -> Iterator[Path]:
    """Yield a path for a new file or folder, which becomes `target` if the block succeeds.

    The path has the target's name, so writers that read the extension work unchanged.
    """
    target = Path(target)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix=".sdsm-", dir=target.parent)
    except OSError as error:
        raise SdsmError(f"cannot write {target}: {error.strerror}") from error
    with scratch:
        draft = Path(scratch.name) / target.name
        yield draft
        try:
            if draft.is_file():
                with draft.open("rb") as written:
                    os.fsync(written.fileno())
            draft.replace(target)
        except OSError as error:
            raise SdsmError(f"cannot write {target}: {error.strerror}") from error


def write_text(target: str | Path, text: str) -> None:
    with atomic_output(target) as draft:
        draft.write_text(text, encoding="utf-8")


def natural_key(name: str) -> list[Any]:
    """Sorts 2 before 10."""
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"(\d+)", name))]


def visible(folder: Path) -> list[Path]:
    """A folder's entries in natural order, without the hidden ones that desktops leave."""
    entries = folder.iterdir() if folder.is_dir() else ()
    shown = [path for path in entries if not path.name.startswith((".", "__MACOSX"))]
    return sorted(shown, key=lambda path: natural_key(path.name))
