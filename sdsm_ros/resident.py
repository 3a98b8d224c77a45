"""Scoring many models on the same few frames."""

import numpy as np

from sdsm_ros.arrays import Array, Doubles, Rgb
from sdsm_ros.backends import open_backend
from sdsm_ros.backends.stage_options import StageOptions
from sdsm_ros.errors import SdsmError
from sdsm_ros.inputs import check_frame
from sdsm_ros.model import Model, for_focal_length
from sdsm_ros.model.lattice import SteadyPitch
from sdsm_ros.pipeline import complete_frame
from sdsm_ros.returns import is_return


class ResidentFrames:
    """Frames that stay on the back end's device, with the work that models share done once."""

    def __init__(self, backend: str = "auto", threads: int = 0) -> None:
        self._backend, self.backend_reason = open_backend(backend, threads)
        self.backend_name = self._backend.name
        self._frames: list[tuple[object, float | None]] = []

    def add(self, rgb: Rgb, sparse: Array, truth: Array, *, focal_px: float | None = None) -> None:
        check_frame(rgb, sparse)
        if truth.shape != sparse.shape:
            raise SdsmError(f"the ground truth is {truth.shape} but the depth is {sparse.shape}")
        for name, depth in ("ground truth", truth), ("sparse depth", sparse):
            if not is_return(depth).any():
                raise SdsmError(f"a frame cannot be scored, as its {name} is empty")
        with self._backend.working():
            self._frames.append((self._backend.keep(rgb, sparse, truth), focal_px))

    def errors(self, model: Model) -> Doubles:
        """RMSE and MAE in metres, a row per frame."""
        errors = np.empty((len(self._frames), 2))
        for row, (frame, focal_px) in zip(errors, self._frames, strict=True):
            scaled = for_focal_length(model, focal_px)
            with self._backend.working():
                complete_frame(self._backend, frame, scaled, StageOptions(), SteadyPitch(None))
                row[:] = self._backend.errors(frame)
        return errors
