"""The thread that computes, so that reception never waits for it."""

import threading
from collections.abc import Callable

Job = Callable[[], None]


class Worker:
    """Runs one job while at most one waits. A newer job takes the waiting one's place."""

    def __init__(self, name: str = "background") -> None:
        self.failure: Exception | None = None  # what a job raised; no job runs after it
        self._changed = threading.Condition()
        self._running: Job | None = None
        self._waiting: Job | None = None
        self._closed = False
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    @property
    def jobs(self) -> int:
        with self._changed:
            return (self._running is not None) + (self._waiting is not None)

    def submit(self, job: Job) -> bool:
        """Hand over `job`, and say whether it displaced another."""
        with self._changed:
            if self._running is None:
                self._running = job
                self._changed.notify()
                return False
            displaced, self._waiting = self._waiting, job
            return displaced is not None

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._running is not None or self._closed)
                if self._closed or self._running is None:
                    return
            try:
                self._running()
            except Exception as error:
                self.failure = error
                return
            with self._changed:
                self._running, self._waiting = self._waiting, None
