"""Truth for any scan: part of its returns is hidden from the input, and is to be predicted."""

import zlib
from dataclasses import replace
from enum import Enum

import numpy as np

from sdsm_ros.arrays import Flags, Floats
from sdsm_ros.io.datasets.dataset import NEIGHBOURING_SWEEPS, Dataset, Layer
from sdsm_ros.io.datasets.frame import Reading
from sdsm_ros.io.datasets.layers.labels import visible_returns
from sdsm_ros.io.datasets.layers.thinning import Thinned
from sdsm_ros.io.datasets.recent import LEAD_UP, Recent
from sdsm_ros.returns import is_return
from sdsm_ros.sensors import rigid

HIDDEN_RETURNS = "hidden returns"
HIDE_ADVICE = "give --hide beams or --hide random, which predict a part of each scan"
HIDDEN_CAVEAT = (
    "The truth is returns that were hidden from the input. That measures how well wider gaps than "
    "the sensor's own are filled: it ranks models, and overstates the error of the whole scan."
)


class Hide(str, Enum):
    beams = "beams"
    random = "random"


class Hidden(Layer):
    """The truth is the hidden returns that the camera can see. It replaces any other truth.

    Without `how`, beams are hidden where a scan has lines, and else a random half.
    """

    def __init__(self, base: Dataset, how: Hide | None = None) -> None:
        super().__init__(base)
        self.truth_kind, self._how = HIDDEN_RETURNS, how
        self._splits: Recent[tuple[Reading, Floats]] = Recent(LEAD_UP)

    def sweep(self, index: int) -> Reading:
        whole, kept = self._splits.get(index, self._split)
        return replace(whole, sparse=kept, cloud=None)

    def truth(self, index: int) -> Floats | None:
        return _missing_from(*self._splits.get(index, self._split))

    def _split(self, index: int) -> tuple[Reading, Floats]:
        whole = self.base.sweep(index)
        returns, kept = np.flatnonzero(is_return(whole.sparse)), whole.sparse.copy()
        hidden = None if self._how == Hide.random else _every_second_beam(whole)
        if hidden is None and self._how != Hide.beams:
            # Seeded by the name, so that a span or a cluster hides the same returns.
            seed = zlib.crc32(self.name_of(index).encode(errors="replace"))
            hidden = np.random.default_rng(seed).permutation(len(returns)) % 2 == 1
        if hidden is not None:
            kept.flat[returns[hidden]] = 0
        return whole, kept


class _RemovedBeams(Layer):
    def __init__(self, base: Dataset) -> None:
        super().__init__(base)
        self.truth_kind = HIDDEN_RETURNS

    def truth(self, index: int) -> Floats | None:
        whole = whole_sweep(self.base, index)
        return _missing_from(whole, self.base.sweep(index).sparse) if whole else None


def with_hidden_returns(dataset: Dataset, how: Hide | None) -> Dataset:
    """Hide returns as `how` says. Without it, a thinned scan's removed beams are a last resort."""
    if how:
        return Hidden(dataset, how)
    if dataset.truth_kind is None and _whole_source(dataset, 0):
        return _RemovedBeams(dataset)
    return dataset


def measured(dataset: Dataset) -> Dataset:
    """With hidden returns in place of labels, which hug the scan lines and lag what moves."""
    return Hidden(dataset) if dataset.truth_kind == NEIGHBOURING_SWEEPS else dataset


def whole_sweep(dataset: Dataset, index: int) -> Reading | None:
    """The sweep before it was thinned or partly hidden, or None if it was neither."""
    found = _whole_source(dataset, index)
    return found[0].sweep(found[1]) if found else None


def _whole_source(dataset: Dataset, index: int) -> tuple[Dataset, int] | None:
    found = None
    while isinstance(dataset, Layer):
        index = dataset.base_index(index)
        if isinstance(dataset, Hidden | Thinned):
            found = dataset.base, index
        dataset = dataset.base
    return found


def _missing_from(whole: Reading, kept: Floats) -> Floats | None:
    visible = visible_returns(whole.sparse, whole.camera.focal_px if whole.camera else None)
    missing = visible & ~is_return(kept)
    return np.where(missing, whole.sparse, np.float32(0)) if missing.any() else None


def _every_second_beam(sweep: Reading) -> Flags | None:
    from sdsm_ros.io.datasets.layers.scan_lines import alternate_lines, runs_down  # loads SciPy

    known = is_return(sweep.sparse)
    places = np.argwhere(known)[:, ::-1].astype(np.float64)
    if sweep.camera and sweep.camera_from_lidar is not None and sweep.cloud is not None:
        # From the LiDAR itself the lines are straight, and do not jump at edges.
        points = sweep.camera.points_of(sweep.sparse)
        x, y, z = np.nan_to_num(rigid.move(rigid.inverse(sweep.camera_from_lidar), points)).T
        angles = np.stack([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))], axis=1)
        found = alternate_lines(sweep.camera.focal_px * angles, sweep.sparse[known])
        if found is not None:  # None if the cloud's z axis is not the one that the LiDAR spins on
            return found
    return alternate_lines(places[:, ::-1] if runs_down(places) else places, sweep.sparse[known])
