"""A thread that computes, so that reception never waits for it."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

Job = Callable[[], None]
LONGEST_HOLD_S = 1.0  # so that a node with no pauses between its frames still shows a preview


class Worker:
    """Runs one job at a time. One job of each name may wait, and a newer one replaces it.

    Its thread gets no lower priority: starved while it held the GIL, it would stall the others.
    """

    def __init__(self, name: str, on_error: Callable[[str, Exception], None] | None = None) -> None:
        self.failure: Exception | None = None  # without `on_error`; no job runs after it
        self.jobs = 0  # that run or wait
        self._on_error, self._thread = on_error, ThreadPoolExecutor(1, name)
        self._waiting: dict[str, Job] = {}
        self._lock, self._may_start = threading.RLock(), threading.Event()
        self._may_start.set()

    def submit(self, job: Job, name: str = "") -> bool:
        """Hand over `job`, and say whether it replaced another."""
        with self._lock:
            replaces, starts_now = name in self._waiting, not self.jobs and self._may_start.is_set()
            if not starts_now:
                self._waiting[name] = job
            if not replaces:
                self.jobs += 1
                self._thread.submit(self._run, name, job if starts_now else None)
            return replaces

    def is_waiting(self, name: str = "") -> bool:
        return name in self._waiting

    @contextmanager
    def held(self) -> Iterator[None]:
        """No job starts meanwhile, unless it has waited for LONGEST_HOLD_S."""
        self._may_start.clear()
        try:
            yield
        finally:
            self._may_start.set()

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _run(self, name: str, job: Job | None) -> None:
        """Without `job`, it takes the newest of that name."""
        if job is None:
            self._may_start.wait(LONGEST_HOLD_S)
            with self._lock:
                job = self._waiting.pop(name)
        try:
            if not self.failure:
                job()
        except Exception as error:
            if self._on_error:
                self._on_error(name, error)
            else:
                self.failure = error
        with self._lock:
            self.jobs -= 1
