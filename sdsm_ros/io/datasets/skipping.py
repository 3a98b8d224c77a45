"""Going through frames so that one bad message of a recording costs only its own frame."""

import logging
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, TypeVar

from sdsm_ros.errors import BackendError, SdsmError

if TYPE_CHECKING:
    from sdsm_ros.io.datasets.dataset import Dataset

Loaded = TypeVar("Loaded")

UNREADABLE = "a message is damaged, malformed or known to be wrong"
_PATIENCE = 50  # frames that may fail before the first good one

_log = logging.getLogger(__name__)


def surviving(
    dataset: "Dataset", load: Callable[[int], Loaded], indices: Iterable[int] | None = None
) -> Iterator[tuple[int, Loaded]]:
    """Each index with what `load` gives for it.

    A bad file in a folder is refused, since it can be mended. A bag's bad frames are skipped and
    counted, unless it has no good one.
    """
    first_error, failed, served = None, 0, False
    for index in range(len(dataset)) if indices is None else indices:
        try:
            loaded = load(index)
        except SdsmError as error:
            if isinstance(error, BackendError) or not dataset.skips_bad_frames:
                raise
            first_error, failed = first_error or error, failed + 1
            if not served and failed >= _PATIENCE:
                break
        else:
            served = True
            yield index, loaded
    if first_error and not served:
        raise first_error
    if first_error:
        dataset.skipped[UNREADABLE] = max(dataset.skipped[UNREADABLE], failed)
        _log.warning(
            "skipped %d frame(s) of %s; the first: %s", failed, dataset.description, first_error
        )
