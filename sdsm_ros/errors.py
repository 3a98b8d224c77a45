"""The errors that users are meant to read."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager


class SdsmError(Exception):
    """Bad input or a missing requirement. The message names the cause and the values seen."""


class BackendError(SdsmError):
    """A back end cannot start, or failed during a frame. That frame has no result."""


class MachineError(Exception):
    """A full disk or the like. It is no SdsmError, because those make readers skip a frame."""


_MACHINE_FAULTS = {
    errno.ENOSPC: "the disk is full",
    errno.EDQUOT: "the disk is full: its quota is used up",
    errno.EFBIG: "the disk, or a limit of this process, allows no file this large",
    errno.EIO: "the disk failed with an input/output error",
    errno.ENOMEM: "out of memory",
    errno.EMFILE: "too many files are open",
    errno.ENFILE: "too many files are open",
    errno.ESTALE: "the network disk went away",
    errno.ENOTCONN: "the network disk went away",
    errno.ENODEV: "the disk went away",
}


@contextmanager
def prefixed(text: str) -> Iterator[None]:
    """Put `text` before the message of an SdsmError, to say where it arose."""
    try:
        yield
    except SdsmError as error:
        raise SdsmError(f"{text}{error}") from error


def cause_of(error: OSError) -> str:
    return _MACHINE_FAULTS.get(error.errno or 0) or error.strerror or str(error)


def raise_if_machine(error: BaseException, doing: str) -> None:
    """Raise if `error` is the machine's fault. Call this before blaming the data for it."""
    if isinstance(error, MachineError | MemoryError):
        raise error
    if isinstance(error, OSError) and error.errno in _MACHINE_FAULTS:
        raise MachineError(f"cannot {doing}: {cause_of(error)}") from error
