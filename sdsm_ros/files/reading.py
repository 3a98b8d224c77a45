"""Listing and reading input files, with errors that name them."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sdsm_ros.errors import SdsmError, cause_of, raise_if_machine
from sdsm_ros.files.guard import note_input


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Any failure to read or parse becomes an error that names the file."""
    note_input(path)
    try:
        yield
    except OSError as error:
        raise_if_machine(error, f"read {path}")
        raise SdsmError(f"{path}: {cause_of(error)}") from error
    except (SdsmError, ValueError, EOFError) as error:
        raise SdsmError(f"{path}: {error}") from error


def read_bytes(path: str | Path, limit: int) -> bytes:
    """A file's content, if that is at most `limit` bytes. The caller adds the path to errors."""
    try:
        with open(os.path.expanduser(path), "rb") as file:
            size = os.fstat(file.fileno()).st_size  # 0 for a pipe or a device
            if size <= limit and len(data := file.read(size or limit + 1)) <= limit:
                return data
    except OSError as error:
        raise_if_machine(error, f"read {path}")
        raise SdsmError(f"cannot read it: {cause_of(error)}") from error
    raise SdsmError(f"it is larger than {limit / 1e6:g} MB")


def as_text(data: bytes) -> str:
    """UTF-8 or UTF-16, with or without a mark. Another encoding costs only its accents."""
    return data.decode(json.detect_encoding(data), "replace")


def natural_key(name: str) -> list[int | str]:
    """Sorts 2 before 10."""
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"(\d+)", name))]


def visible(folder: Path) -> list[Path]:
    """A folder's entries in natural order, without the hidden ones that desktops leave."""
    entries = folder.iterdir() if folder.is_dir() else ()
    shown = [path for path in entries if not path.name.startswith((".", "__MACOSX"))]
    return sorted(shown, key=lambda path: natural_key(path.name))
