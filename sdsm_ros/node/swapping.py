"""Changing the model while frames flow: the old one serves until the new one is ready."""

import sys
import threading
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from sdsm_ros.model import Model
from sdsm_ros.node.health import Health
from sdsm_ros.node.worker import Worker

_PROMPT_S = 0.05  # loaded kernels need less, and reception can pause that long
_SWITCH_INTERVAL_S = 1e-4


class Named(NamedTuple):
    name: str
    model: Model


class ModelSwap:
    def __init__(self, first: Named, prepare: Callable[[Model], None], health: Health) -> None:
        self.serving = self.wanted = first
        self._prepare, self._health = prepare, health
        self._worker = Worker("prepare")

    def request(self, wanted: Named) -> None:
        self.wanted, done = wanted, threading.Event()
        self._worker.submit(partial(self._swap, wanted, done))
        done.wait(_PROMPT_S)

    def close(self) -> None:
        self._worker.close(wait=False)  # a compiler cannot be interrupted

    def _swap(self, wanted: Named, done: threading.Event) -> None:
        # The compiler is Python, and would keep a frame from the GIL for 5 ms at every kernel.
        interval = sys.getswitchinterval()
        sys.setswitchinterval(_SWITCH_INTERVAL_S)
        try:
            self._prepare(wanted.model)
        except Exception as error:  # whatever is wrong with the new model, the old one works
            text = f"the model {wanted.name} is not usable, and {self.serving.name} stays: {error}"
            self._health.notice("model", text, life_s=float("inf"))
        else:
            self.serving = wanted
            self._health.withdraw("model")
        finally:
            sys.setswitchinterval(interval)
            done.set()
