"""The KITTI devkit's scores: taken per frame over the pixels with ground truth, then averaged."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass
from itertools import pairwise

import numpy as np

from sdsm_ros.arrays import Array, Doubles
from sdsm_ros.returns import is_return

WRONG_BEYOND = 0.05  # of the true depth
_RIGHT_WITHIN, _FAR_OFF = 0.03, 0.1
DISTANCE_EDGES_M = (0, 2, 5, 10, 20, 30, 50, 80, 1000)
DISTANCE_BANDS = list(pairwise(DISTANCE_EDGES_M))


@dataclass(frozen=True)
class Scores:
    rmse_mm: float
    mae_mm: float
    irmse_per_km: float
    imae_per_km: float
    coverage: float  # the share of the pixels with ground truth that had a depth to score
    over_5_percent: float  # the share of the scored pixels whose depth is further off than that
    right: float  # the share of the pixels with ground truth whose depth is known, and within 3 %
    wrong: float  # the share of the scored pixels that are over 10 % off

    @property
    def loss(self) -> float:
        """The pixels that are not right, with the wrong ones counted again."""
        return 1 - self.right + self.wrong


NO_DEPTH = Scores(0, 0, 0, 0, coverage=0, over_5_percent=0, right=0, wrong=0)


def score(dense: Array, truth: Array) -> Scores | None:
    """None if no pixel has both a depth and ground truth."""
    found, expected, coverage = _scored_pixels(dense, truth)
    if not found.size:
        return None
    error_mm, inverse_per_km = 1000 * (found - expected), 1000 * (1 / found - 1 / expected)
    off = np.abs(found / expected - 1)
    over, right, wrong = (
        float(each.mean()) for each in (off > WRONG_BEYOND, off < _RIGHT_WITHIN, off > _FAR_OFF)
    )
    errors = *_rms_and_mean(error_mm), *_rms_and_mean(inverse_per_km)
    return Scores(*errors, coverage, over, right * coverage, wrong)


def mean_scores(frames: Iterable[Scores | None]) -> Scores | None:
    rows = [astuple(scores) for scores in frames if scores is not None]
    return Scores(*np.mean(rows, axis=0).tolist()) if rows else None


def sums_by_distance(dense: Array, truth: Array) -> Doubles:
    """Per band of true distance: the pixels, and the sums of their squared and absolute mm."""
    found, expected, _ = _scored_pixels(dense, truth)
    band = np.digitize(expected, DISTANCE_EDGES_M[1:-1])
    error_mm = 1000 * np.abs(found - expected)
    weights = (np.ones_like(error_mm), error_mm**2, error_mm)
    return np.stack([np.bincount(band, each, len(DISTANCE_BANDS)) for each in weights], axis=1)


def _scored_pixels(dense: Array, truth: Array) -> tuple[Doubles, Doubles, float]:
    known = is_return(truth)
    found, expected = dense[known].astype(np.float64), truth[known].astype(np.float64)
    filled = np.isfinite(found) & (found > 0)
    return found[filled], expected[filled], float(filled.sum() / max(filled.size, 1))


def _rms_and_mean(error: Doubles) -> tuple[float, float]:
    return float(np.sqrt(np.mean(error**2))), float(np.mean(np.abs(error)))
