"""The Self Determining Structure Model, from a frame to dense depth."""

import logging
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import product
from typing import Any
from weakref import WeakSet

import numpy as np

from sdsm_ros.arrays import Array, Floats, Rgb
from sdsm_ros.backends import open_backend
from sdsm_ros.backends.interface import Backend, Uploaded
from sdsm_ros.backends.stage_options import EDGES, StageOptions
from sdsm_ros.errors import SdsmError
from sdsm_ros.inputs import check_frame, check_output, plain_frame
from sdsm_ros.model import Model, for_focal_length
from sdsm_ros.model.lattice import SteadyPitch, pitch_of, step_for
from sdsm_ros.model.seeds import ON_IMAGE
from sdsm_ros.returns import AUTO_GAP, check_size

_log = logging.getLogger(__name__)
_completers: "WeakSet[Completer]" = WeakSet()


def complete_frame(
    backend: Backend[Uploaded],
    frame: Uploaded,
    model: Model,
    options: StageOptions,
    pitch: SteadyPitch,
) -> StageOptions:
    """The paper's Fig. 1, as the model's kind of seed lists it. Returns `options` with its step."""
    backend.run_stages(frame, model, options, model.kind.on_returns)
    backend.upload_image(frame)  # a GPU is at work meanwhile
    if model.has_quadrant_seed:
        spacings = options.spacings or backend.spacings(frame)
        step = step_for(model, pitch.follow(pitch_of(*spacings)), options.sharp)
        options = replace(options, step=step)
    on_image = model.kind.on_image_sharp if options.sharp else ON_IMAGE
    backend.run_stages(frame, model, options, on_image + ("confidence",) * options.confidence)
    return options


class Completer:
    """Completes frames with one model, on a back end that is ready when this returns.

    `backend` is auto, cuda or cpu. `threads` caps the CPU back end; 0 takes up to four cores.
    `model` may be replaced between frames. Calls from several threads take turns.
    """

    def __init__(self, model: Model, backend: str = "auto", threads: int = 0) -> None:
        self.model = model
        self._backend, self.backend_reason = open_backend(backend, threads)
        self.backend_name, self.device = self._backend.name, self._backend.device
        self._turn = threading.Lock()
        _completers.add(self)
        self.load_kernels()
        if backend == "auto":
            _log.info("back end %s, as %s", self.backend_name, self.backend_reason)

    @property
    def model(self) -> Model:
        return self._model

    @model.setter
    def model(self, model: Model) -> None:
        if not isinstance(model, Model):
            raise SdsmError(f"model must come from load_model, and not be {model!r}")
        self._model, self._pitch, self.step = model, SteadyPitch(None), 0

    @property
    def pitch(self) -> float:
        """Of the rig's returns, in pixels. It is 0 until a frame has run on a lattice."""
        return self._pitch.value

    def complete(
        self,
        rgb: Rgb,
        sparse: Array,
        *,
        focal_px: float | None = None,
        max_gap_px: int = 0,
        out: Floats | None = None,
        edges: str = "smooth",
        confidence: Floats | None = None,
        drop_isolated: bool = True,
    ) -> Floats:
        """Dense depth, H×W float32 metres. It is all NaN if there is no return.

        rgb: H×W×3 uint8. sparse: H×W float metres, where only 0.01 to 1000 is a return.
        focal_px: scales the model's sizes to this camera.
        max_gap_px: pixels farther than this from any return, along either axis, are NaN. 0 is off,
            and AUTO_GAP follows the spacing of the returns.
        out: a contiguous H×W float32 array to write to.
        edges: "sharp" puts every pixel on one surface, or leaves it NaN.
        confidence: an array like `out`, which gets a value from 0 to 1 for each pixel.
        drop_isolated: with the quadrant seed, a return that no other supports does not spread.
        On the cuda back end, CuPy arrays are read in place and give a CuPy array.
        """
        model = for_focal_length(self.model, focal_px)
        rgb, sparse = plain_frame(rgb, sparse)
        check_frame(rgb, sparse)
        check_output(out, sparse)
        check_output(confidence, sparse, "confidence")
        judged = confidence is not None
        options = StageOptions.checked(model, max_gap_px, edges, drop_isolated, judged)
        with self.turn() as backend, backend.working():
            frame = backend.upload(rgb, sparse, out)
            self.run(frame, model, options, sparse.shape)
            return backend.download(frame, confidence)

    @contextmanager
    def turn(self) -> Iterator[Backend[Any]]:
        """The back end, for one thread at a time."""
        with self._turn:
            yield self._backend

    def run(
        self, frame: object, model: Model, options: StageOptions, shape: tuple[int, ...]
    ) -> StageOptions:
        """Within a turn: complete an uploaded frame, at the step that this rig's frames have."""
        if self._pitch.camera != (camera := (shape, model.sensor.focal_px)):
            self._pitch = SteadyPitch(camera)
        options = complete_frame(self._backend, frame, model, options, self._pitch)
        self.step = options.step
        return options

    def warm_up(self, height: int, width: int) -> None:
        """Allocate for frames of this size, so that the first is as fast as the rest."""
        check_size(height, width)
        sparse = np.zeros((height, width), np.float32)
        sparse[::4, ::4] = 10
        with self.rehearsing():
            for _ in range(2):
                self.complete(np.zeros((height, width, 3), np.uint8), sparse)

    def stage_seconds(
        self, rgb: Rgb, sparse: Array, *, focal_px: float | None = None
    ) -> dict[str, float]:
        """Complete a frame, and then again stage by stage. Return the time that each took."""
        self.complete(rgb, sparse, focal_px=focal_px)  # which checks it, and finds the step
        model, options = for_focal_length(self.model, focal_px), StageOptions(step=self.step)
        stages = "upload", *model.kind.on_returns, *ON_IMAGE, "download"
        with self.turn() as backend, backend.working():
            times = [time.perf_counter()]
            for stage in stages:
                if stage == "upload":
                    frame = backend.upload(*plain_frame(rgb, sparse))
                    backend.upload_image(frame)
                elif stage == "download":
                    backend.download(frame)
                else:
                    backend.run_stages(frame, model, options, (stage,))
                backend.synchronize()
                times.append(time.perf_counter())
        return dict(zip(stages, np.diff(times).tolist(), strict=True))

    def load_kernels(self) -> None:
        """Reach every kernel of the model with tiny frames, so that no real one waits for it."""
        rgb, sparse = np.zeros((2, 2, 3), np.uint8), np.eye(2, dtype=np.float32)
        with self.rehearsing():
            for edges, gap in product(EDGES, (AUTO_GAP, 1)):
                self.complete(rgb, sparse, max_gap_px=gap, edges=edges, confidence=sparse.copy())

    @contextmanager
    def rehearsing(self) -> Iterator[None]:
        """For made-up frames, whose spacing is not to be taken for the rig's."""
        real, self._pitch = (self._pitch, self.step), SteadyPitch(None)
        try:
            yield
        finally:
            self._pitch, self.step = real


def _free_turns() -> None:
    """A thread that held a completer's turn at a fork does not exist in the child."""
    for completer in _completers:
        completer._turn = threading.Lock()


os.register_at_fork(after_in_child=_free_turns)
