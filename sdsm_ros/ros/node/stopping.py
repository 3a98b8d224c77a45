"""SIGINT, SIGTERM and SIGHUP as one orderly request to stop."""

import ctypes
import os
import signal
import sys
import threading

PARENT_VARIABLE = "SDSM_END_WITH_PROCESS"
_PR_SET_PDEATHSIG = 1
_SIGNALS = [signal.SIGINT, signal.SIGTERM]
if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as nohup sets it
    _SIGNALS.append(signal.SIGHUP)

received: list[int] = []


def stop_on_signals() -> None:
    """The next signal raises KeyboardInterrupt. Later ones do not disturb the clean-up.

    A terminal and `ros2 launch` each send their own SIGINT, so two are usual.
    """
    sys.unraisablehook = _repeat_swallowed
    for number in _SIGNALS:
        signal.signal(number, _interrupt)


def _interrupt(number: int, _: object) -> None:
    received.append(number)
    for each in _SIGNALS:
        signal.signal(each, signal.SIG_IGN)
    raise KeyboardInterrupt


def _repeat_swallowed(report: "sys.UnraisableHookArgs") -> None:
    """Python drops an interrupt that lands in a destructor or a callback, so send it again."""
    if received and issubclass(report.exc_type, KeyboardInterrupt):
        stop_on_signals()
        threading.Timer(0.05, os.kill, (os.getpid(), received[-1])).start()
    else:
        sys.__unraisablehook__(report)


def end_with_parent() -> None:
    """Where the parent asks for it, stop when it ends, even if it is killed outright."""
    if parent := os.environ.pop(PARENT_VARIABLE, None):
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
        if str(os.getppid()) != parent:  # it ended before the call above
            raise KeyboardInterrupt
