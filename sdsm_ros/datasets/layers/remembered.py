"""Frames with their earlier sweeps, as the node's sweep memory would have them."""

import logging
from dataclasses import replace

import numpy as np

from sdsm_ros.datasets.dataset import Dataset, Layer
from sdsm_ros.datasets.frame import Frame
from sdsm_ros.returns import is_return
from sdsm_ros.sensors.memory import SweepMemory

_log = logging.getLogger(__name__)


def with_memory(dataset: Dataset, sweeps: int) -> Dataset:
    """The truth is blanked wherever an input return lands: it may be made of the same sweeps."""
    return _Remembered(dataset, sweeps) if sweeps else dataset


class _Remembered(Layer):
    def __init__(self, base: Dataset, sweeps: int) -> None:
        super().__init__(base.with_input_sweeps(sweeps))
        self._sweeps = sweeps

    def __getitem__(self, index: int) -> Frame:
        index = range(len(self))[index]
        frame, memory = self.base[index], SweepMemory()
        for sweep in self.base.earlier_sweeps(index, self._sweeps):
            memory.recall(sweep.sparse, sweep.camera, sweep.pose, sweep.stamp_ns, 0)
        recall = memory.recall(frame.sparse, frame.camera, frame.pose, frame.stamp_ns, self._sweeps)
        if recall.problem:
            _log.warning("frame %s uses one sweep, as %s", frame.name, recall.problem)
        truth = frame.truth
        if truth is not None:
            truth = np.where(is_return(frame.sparse), np.float32(0), truth)
            if recall.earlier is not None:
                truth.flat[recall.earlier.pixel] = 0
        return replace(frame, truth=truth, earlier=recall.earlier)
