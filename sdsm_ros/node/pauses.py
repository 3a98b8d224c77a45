"""A thread for work that is for people's eyes. It uses the pauses between frames."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

LONGEST_WAIT_S = 1.0  # so that a node with no pauses still shows something


class Pauses:
    """Runs the newest job of each name, and starts one only while no frame is being served.

    The thread keeps its priority: starved while it holds the GIL, it would stall depth.
    """

    def __init__(self, on_error: Callable[[str, Exception], None]) -> None:
        self._on_error = on_error
        self._changed = threading.Condition()
        self._jobs: dict[str, Callable[[], None]] = {}
        self._serving = self._closed = False
        self._thread = threading.Thread(target=self._run, name="pauses", daemon=True)
        self._thread.start()

    @contextmanager
    def serving(self) -> Iterator[None]:
        with self._changed:
            self._serving = True
        try:
            yield
        finally:
            with self._changed:
                self._serving = False
                if self._jobs:
                    self._changed.notify()

    def submit(self, name: str, job: Callable[[], None]) -> None:
        with self._changed:
            self._jobs[name] = job
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._jobs or self._closed)
                self._changed.wait_for(lambda: not self._serving or self._closed, LONGEST_WAIT_S)
                if self._closed:
                    return
                name = next(iter(self._jobs))
                job = self._jobs.pop(name)
            try:
                job()
            except Exception as error:  # whatever a broken library raises, depth goes on
                self._on_error(name, error)
