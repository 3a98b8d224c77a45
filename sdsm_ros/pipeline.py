"""The Self Determining Structure Model, from a frame to dense depth."""

import logging
import os
import threading
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any, NamedTuple
from weakref import WeakSet

import numpy as np

from sdsm_ros.backends import Backend, open_backend
from sdsm_ros.backends.finish import EDGES, Finish, finish_for
from sdsm_ros.errors import SdsmError
from sdsm_ros.inputs import check_frame, check_output, plain_frame
from sdsm_ros.model import Model, for_focal_length
from sdsm_ros.model.lattice import SteadyPitch, pitch_of, step_for
from sdsm_ros.returns import AUTO_GAP, EarlierReturns, check_size

_log = logging.getLogger(__name__)
_PLAIN = Finish()
_completers: "WeakSet[Completer]" = WeakSet()


def run_stages(
    backend: Backend,
    frame: Any,
    model: Model,
    finish: Finish,
    names: Sequence[str],
    after: Callable[[str], None] | None = None,
) -> None:
    stages = backend.stages(frame, model, finish)
    for name in names:
        getattr(stages, name)()
        if after:
            after(name)


class Extras(NamedTuple):
    """A caller's own steps around the stages. They are the same whenever `key` is."""

    key: Hashable = None
    first: Callable[[], None] = lambda: None
    last: Callable[[], None] = lambda: None


def complete_frame(
    backend: Backend,
    frame: Any,
    model: Model,
    finish: Finish = _PLAIN,
    steady: Callable[[float], float] = lambda pitch: pitch,
    extras: Extras = Extras(),  # noqa: B008 (it is a tuple)
    after: Callable[[str], None] | None = None,
) -> Finish:
    """The paper's Fig. 1, as the model's kind of seed lists it. Returns `finish` with its step."""

    def on_returns() -> None:
        extras.first()
        run_stages(backend, frame, model, finish, model.kind.on_returns, after)

    def on_image() -> None:
        names = *model.kind.on_image(finish.sharp), *["confidence"] * finish.confidence
        run_stages(backend, frame, model, finish, names, after)
        extras.last()

    watched = object() if after else None  # a recording would not call `after`
    backend.replay("returns", (frame, model, finish, extras.key, watched), on_returns)
    backend.upload_image(frame)  # a GPU is at work meanwhile
    if model.kind.lattice(model) and not finish.step:
        pitch = pitch_of(*finish.spacings or backend.spacings(frame))
        finish = replace(finish, step=step_for(model, steady(pitch)))
    backend.replay("image", (frame, model, finish, extras.key, watched), on_image)
    return finish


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
        self._model, self._pitch, self.step = model, SteadyPitch(), 0

    @property
    def pitch(self) -> float:
        """Of the rig's returns, in pixels. It is 0 until a frame has run on a lattice."""
        return self._pitch.value

    def complete(
        self,
        rgb: Any,
        sparse: Any,
        *,
        focal_px: float | None = None,
        earlier: EarlierReturns | None = None,
        max_gap_px: int = 0,
        out: Any = None,
        edges: str = "smooth",
        confidence: Any = None,
        drop_isolated: bool = True,
    ) -> Any:
        """Dense depth, H×W float32 metres. It is all NaN if there is no return.

        rgb: H×W×3 uint8. sparse: H×W float metres, where only 0.01 to 1000 is a return.
        focal_px: scales the model's sizes to this camera.
        earlier: returns of earlier sweeps, for a model with memory.
        max_gap_px: pixels farther than this from any return, along either axis, are NaN. 0 is off,
            and AUTO_GAP follows the spacing of the returns.
        out: a contiguous H×W float32 array to write to.
        edges: "sharp" puts every pixel on one surface, or leaves it NaN.
        confidence: an array like `out`, which gets a value from 0 to 1 for each pixel.
        drop_isolated: with the quadrant seed, a return that no other supports does not spread.
        On the cuda back end, CuPy arrays are read in place and give a CuPy array.
        """
        model = for_focal_length(self.model, focal_px)
        rgb, sparse, earlier = _checked(model, rgb, sparse, earlier)
        check_output(out, sparse)
        check_output(confidence, sparse, "confidence")
        judged = confidence is not None
        finish = finish_for(model, max_gap_px, edges, drop_isolated, judged, max(sparse.shape))
        with self.turn() as backend, backend.working():
            frame = backend.upload(rgb, sparse, earlier, out)
            self.run(frame, model, finish, sparse.shape)
            return backend.download(frame, confidence)

    @contextmanager
    def turn(self) -> Iterator[Backend]:
        """The back end, for one thread at a time."""
        with self._turn:
            yield self._backend

    def run(
        self, frame: Any, model: Model, finish: Finish, shape: tuple[int, ...], **options: Any
    ) -> Finish:
        """Within a turn: complete an uploaded frame, at the step that this rig's frames have."""
        steady = partial(self._pitch, (shape, model.sensor.focal_px))
        finish = complete_frame(self._backend, frame, model, finish, steady, **options)
        self.step = finish.step
        return finish

    def warm_up(self, height: int, width: int) -> None:
        """Allocate for frames of this size, so that the first is as fast as the rest."""
        check_size(height, width)
        sparse = np.zeros((height, width), np.float32)
        sparse[::4, ::4] = 10
        with self.rehearsing():
            for _ in range(2):
                self.complete(np.zeros((height, width, 3), np.uint8), sparse)

    def stage_seconds(
        self,
        rgb: Any,
        sparse: Any,
        *,
        focal_px: float | None = None,
        earlier: EarlierReturns | None = None,
    ) -> dict[str, float]:
        """Complete a frame, waiting for each stage, and return the time that each took."""
        model = for_focal_length(self.model, focal_px)
        inputs = _checked(model, rgb, sparse, earlier)
        ends: dict[str, float] = {}

        def note(stage: str) -> None:
            backend.synchronize()
            ends[stage] = time.perf_counter()

        with self.turn() as backend, backend.working():
            start = time.perf_counter()
            frame = backend.upload(*inputs, None)
            note("upload")
            self.run(frame, model, _PLAIN, inputs[1].shape, after=note)
            backend.download(frame)
            note("download")
        return dict(zip(ends, np.diff([start, *ends.values()]).tolist(), strict=True))

    def load_kernels(self) -> None:
        """Reach every kernel of the model with tiny frames, so that no real one waits for it."""
        whole, real = np.ones(1, np.int32), np.ones(1, np.float32)
        frame = np.zeros((2, 2, 3), np.uint8), np.eye(2, dtype=np.float32)
        options: dict[str, Any] = {"earlier": EarlierReturns(whole, real, whole, real)}
        with self.rehearsing():
            for edges, gap in product(EDGES, (AUTO_GAP, 1)):
                self.complete(
                    *frame, max_gap_px=gap, edges=edges, confidence=frame[1].copy(), **options
                )

    @contextmanager
    def rehearsing(self) -> Iterator[None]:
        """For made-up frames, whose spacing is not to be taken for the rig's."""
        real, self._pitch = (self._pitch, self.step), SteadyPitch()
        try:
            yield
        finally:
            self._pitch, self.step = real


def _checked(
    model: Model, rgb: Any, sparse: Any, earlier: EarlierReturns | None
) -> tuple[Any, Any, EarlierReturns | None]:
    rgb, sparse = plain_frame(rgb, sparse)
    return rgb, sparse, check_frame(rgb, sparse, earlier if model.memory.sweeps else None)


def _free_turns() -> None:
    """A thread that held a completer's turn at a fork does not exist in the child."""
    for completer in _completers:
        completer._turn = threading.Lock()


os.register_at_fork(after_in_child=_free_turns)
