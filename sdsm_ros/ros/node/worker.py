"""A thread that computes, so that reception never waits for it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Job = Callable[[], None]
LONGEST_HOLD_S = 1.0  # so that a node with no pauses between its frames still shows a preview


class Worker:
    """Runs one job at a time. One job of each name may wait, and a newer one replaces it.

    Its thread gets no lower priority: starved while it held the GIL, it would stall the others.
    """

    def __init__(self, name: str, on_error: Callable[[str, Exception], None] | None = None) -> None:
        self.failure: Exception | None = None  # without `on_error`; no job runs after it
        self._on_error, self._changed = on_error, threading.Condition()
        self._running: tuple[str, Job] | None = None
        self._waiting: dict[str, Job] = {}
        self._held = self._closed = False
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    @property
    def jobs(self) -> int:
        with self._changed:
            return (self._running is not None) + len(self._waiting)

    def submit(self, job: Job, name: str = "") -> bool:
        """Hand over `job`, and say whether it displaced another."""
        with self._changed:
            displaces = name in self._waiting
            self._waiting[name] = job
            self._take_next()
            return displaces

    @contextmanager
    def held(self) -> Iterator[None]:
        """No job starts meanwhile, unless it has waited for LONGEST_HOLD_S."""
        self._held = True
        try:
            yield
        finally:
            with self._changed:
                self._held = False
                self._take_next()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    def _take_next(self, overdue: bool = False) -> None:
        if self._waiting and not self._running:
            if overdue or not self._held:
                self._running = (name := next(iter(self._waiting))), self._waiting.pop(name)
            self._changed.notify()

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self.jobs or self._closed)
                self._changed.wait_for(lambda: self._running or self._closed, LONGEST_HOLD_S)
                self._take_next(overdue=True)
                if self._closed or self._running is None:
                    return
            try:
                self._running[1]()
            except Exception as error:
                if self._on_error is None:
                    self.failure = error
                    return
                self._on_error(self._running[0], error)
            with self._changed:
                self._running = None
                self._take_next()
