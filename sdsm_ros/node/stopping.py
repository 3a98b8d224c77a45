"""SIGINT and SIGTERM as one orderly request to stop."""

import signal
from types import FrameType


class StopRequest:
    """The first signal raises KeyboardInterrupt. Later ones do not disturb the clean-up.

    A terminal and `ros2 launch` each send their own SIGINT, so two are usual.
    """

    def __init__(self) -> None:
        self._made = False
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._on_signal)

    def check(self) -> None:
        """Raise again, in case a compiler's callback swallowed the first."""
        if self._made:
            raise KeyboardInterrupt

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        if not self._made:
            self._made = True
            raise KeyboardInterrupt
