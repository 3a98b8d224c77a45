"""The frames of one rig in their order, for the node, the commands and training alike."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, NamedTuple

from sdsm_ros.arrays import Doubles, Floats
from sdsm_ros.pipeline import Completer
from sdsm_ros.products.order import Products
from sdsm_ros.products.producer import Producer
from sdsm_ros.returns import EarlierReturns
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.memory import SweepMemory


class Moment(NamedTuple):
    run: Hashable  # a drive, or the time between two jumps of the clock. Memory stays within one
    pose: Doubles | None  # world_from_camera
    stamp_ns: int | None


class Stream:
    """It keeps all that is remembered between frames."""

    def __init__(self, completer: Callable[[], Completer] | None = None) -> None:
        """`completer` is asked at each frame. A stream without one can only recall."""
        self.problem: str | None = None  # why the last frame had no earlier sweeps
        self._completer, self._memory = completer, SweepMemory()
        self._producer: Producer | None = None
        self._run: Hashable = None

    @property
    def producer(self) -> Producer:
        assert self._completer is not None
        completer = self._completer()
        if self._producer is None or self._producer.completer is not completer:
            self._producer = Producer(completer)
        return self._producer

    def recall(
        self, moment: Moment, sweeps: int, sparse: Floats, camera: Camera | None
    ) -> EarlierReturns | None:
        """The returns of that many earlier sweeps. This one is then remembered too."""
        if moment.run != self._run:
            self._memory.clear()
        found = self._memory.recall(sparse, camera, moment.pose, moment.stamp_ns, sweeps)
        self._run, self.problem = moment.run, found.problem
        return found.earlier

    def serve(self, moment: Moment, sweeps: int, *frame: Any, **wanted: Any) -> Products:
        """`sweeps` are a window model's. The other arguments are those of a `Producer`."""
        if not sweeps:
            self._memory.clear()
            self.problem = None
        earlier = partial(self.recall, moment, sweeps) if sweeps else None
        return self.producer(
            *frame, earlier=earlier, stamp_ns=moment.stamp_ns, pose=moment.pose, **wanted
        )
