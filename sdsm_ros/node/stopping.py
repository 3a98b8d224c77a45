"""SIGINT and SIGTERM as one orderly request to stop."""

import signal
from types import FrameType

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class StopRequest:
    """The first signal raises KeyboardInterrupt. Later ones do not disturb the clean-up.

    A terminal and `ros2 launch` each send their own SIGINT, so two are usual.
    """

    def __init__(self) -> None:
        self._made = False
        for number in _SIGNALS:
            signal.signal(number, self._on_signal)

    def check(self) -> None:
        """Raise again, in case a compiler's callback swallowed the first."""
        if self._made:
            raise KeyboardInterrupt

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        self._made = True
        for each in _SIGNALS:
            signal.signal(each, signal.SIG_IGN)
        raise KeyboardInterrupt
