"""What the node would publish of a frame: sharp depth, with the returns that its scene holds."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from sdsm_ros.arrays import Array, Doubles, Floats
from sdsm_ros.backends import open_backend
from sdsm_ros.backends.stage_options import StageOptions
from sdsm_ros.evaluation.metrics import NO_DEPTH, score
from sdsm_ros.io.datasets import Dataset, Frame
from sdsm_ros.io.datasets.layers.hiding import measured
from sdsm_ros.io.datasets.recent import LEAD_UP
from sdsm_ros.io.datasets.serving import DatasetStream
from sdsm_ros.model import Model, for_focal_length
from sdsm_ros.model.lattice import SteadyPitch
from sdsm_ros.model.parameters import Scene
from sdsm_ros.pipeline import Completer, complete_frame
from sdsm_ros.products import OutputOptions, Products
from sdsm_ros.returns import is_return
from sdsm_ros.training.selection import Place

_NODE = OutputOptions(sweeps=LEAD_UP)
_PATCH, _FLATTEST_TENTH = 9, 0.606  # a tenth of such patches scatter by that share of the noise
_MOST_NOISE_M, _DARK_SHARE, _DARKEST = 0.1, 0.3, 3  # beyond these lie foliage, and a camera's grain
# A frame with the pixels and the depths of its returns, under each of the scene's tolerances.
Replay = tuple[Frame, dict[Scene, tuple[Array, Floats]]]


def measured_tolerances(frames: Sequence[Frame], start: Scene) -> dict[str, float]:
    """No score shows these well: they pay outside of the beams, or in places yet to come."""
    scatter = []
    for frame in frames:
        places = np.argwhere(is_return(frame.sparse))
        near = places[KDTree(places).query(places[::10], _PATCH)[1].clip(max=len(places) - 1)]
        terms = np.dstack([np.ones(near.shape[:2]), near - near[:, :1]])
        depths = frame.sparse[near[..., :1], near[..., 1:]]
        scatter += [*(depths - terms @ np.linalg.pinv(terms) @ depths).std(axis=1, ddof=3)]
    noise = round(float(np.quantile(scatter, 0.1)) / _FLATTEST_TENTH, 2)
    noise = max(min(noise, _MOST_NOISE_M), start.range_noise)
    contrast = min(f.rgb[is_return(f.sparse)].mean(axis=1).std() for f in frames)
    dark = min(float(max(round(_DARK_SHARE * contrast), _DARKEST)), start.least_contrast)
    return {"scene.range_noise": noise, "scene.least_contrast": dark}


def publish(
    completer: Completer, models: Sequence[Model], source: Dataset, index: int, frame: Frame
) -> tuple[Frame, list[Products]]:
    """Each model's outputs, and the frame with no truth where any of them had a return."""
    made, truth = [], frame.truth
    for completer.model in models:
        made.append(DatasetStream(source, completer, _NODE).serve(index, frame, sparse=True))
        assert truth is not None and made[-1].sparse is not None
        truth = np.where(is_return(made[-1].sparse), np.float32(0), truth)
    return replace(frame, truth=truth), made


def replayed(
    completer: Completer, models: list[Model], sources: Sequence[Dataset], places: Iterable[Place]
) -> Iterator[Replay]:
    """A frame with labels comes twice: with those, and with hidden returns."""
    for number, index in places:
        for source in dict.fromkeys([sources[number], measured(sources[number])]):
            frame, returns = source[index], {}
            if frame.truth is None:
                continue
            for model in models:
                frame, [made] = publish(completer, [model], source, index, frame)
                assert made.sparse is not None
                pixels = np.flatnonzero(is_return(made.sparse))
                returns[model.scene] = pixels, made.sparse.take(pixels)
            yield frame, returns


class PublishedFrames:
    """The scene is held beforehand, so that a particle costs one completion of each frame."""

    def __init__(self, replays: Sequence[Replay], start: Model, backend: str, threads: int) -> None:
        self._replays, self._spacings = replays, []
        self._backend, _ = open_backend(backend, threads)
        for frame, _ in replays:  # as in the node, a lone sweep sets the mask and the lattice
            with self._backend.working():
                lone = self._complete(start, frame, frame.sparse, ())
                self._spacings.append(self._backend.spacings(lone) * start.has_quadrant_seed)

    def errors(self, model: Model) -> Doubles:
        """RMSE and MAE in metres, and the shares of right and wrong pixels: a row per frame."""
        rows = []
        for (frame, returns), spacings in zip(self._replays, self._spacings, strict=True):
            sparse = np.zeros_like(frame.sparse)
            sparse.put(*returns[model.scene])
            with self._backend.working():
                depth = self._backend.download(self._complete(model, frame, sparse, spacings))
            assert frame.truth is not None
            found = score(depth, frame.truth) or NO_DEPTH
            rows.append([found.rmse_mm / 1e3, found.mae_mm / 1e3, found.right, found.wrong])
        return np.array(rows)

    def _complete(
        self, model: Model, frame: Frame, sparse: Floats, spacings: tuple[int, ...]
    ) -> object:
        options = StageOptions(
            model.kind.auto_gap_px, model.kind.edges == "sharp", spacings=spacings
        )
        uploaded, scaled = (
            self._backend.upload(frame.rgb, sparse),
            for_focal_length(model, frame.focal_px),
        )
        complete_frame(self._backend, uploaded, scaled, options, SteadyPitch(None))
        return uploaded
