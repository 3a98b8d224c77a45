"""Page-locking an array that a caller fills frame after frame, which saves the host a copy."""

import weakref
from contextlib import suppress
from typing import Any

from numpy.typing import NDArray


class PageLock:
    """It holds the latest array, so the same address means the same memory."""

    def __init__(self, runtime: Any) -> None:
        self._runtime = runtime
        self._array: NDArray[Any] | None = None
        self._unlock: weakref.finalize[Any, Any] | None = None
        self._was_tried = False

    def holds(self, array: NDArray[Any]) -> bool:
        """Whether the GPU can copy straight into it. No copy may be in flight."""
        place = array.ctypes.data, array.nbytes
        if self._array is None or place != (self._array.ctypes.data, self._array.nbytes):
            if self._unlock:
                self._unlock()
            self._array, self._unlock, self._was_tried = array, None, False
        elif not self._was_tried:
            self._was_tried = True
            with suppress(Exception):  # it may be locked already, or lie in a mapped file
                self._runtime.hostRegister(*place, 0)
                self._unlock = weakref.finalize(self, _unlock, self._runtime, self._array)
                self._unlock.atexit = False
        return self._unlock is not None


def _unlock(runtime: Any, array: NDArray[Any]) -> None:
    with suppress(Exception):  # a GPU that has failed holds nothing any more
        runtime.hostUnregister(array.ctypes.data)
