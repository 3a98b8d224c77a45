"""How well a confidence ranks errors: the error that is left as the least confident pixels go."""

import numpy as np

from sdsm_ros.arrays import Array, Doubles
from sdsm_ros.evaluation.metrics import WRONG_BEYOND
from sdsm_ros.returns import is_return

KEPT_SHARES = np.linspace(1, 0.05, 20)
MEASURES = "RMSE, mm", "MAE, mm", "share over 5 % wrong"
OWN, FROM_RETURNS, BEST = "model", "returns", "best"
RANKINGS = {
    OWN: "the model's confidence",
    FROM_RETURNS: "confidence from the returns alone",
    BEST: "the true error, which nothing beats",
}
_MAX_PIXELS = 50_000

Curve = Doubles  # a row for each of KEPT_SHARES, a column for each of MEASURES


def curves(dense: Array, truth: Array, confidences: dict[str, Array]) -> dict[str, Curve]:
    """One for each confidence, and the best that any could do. Some pixel must be scorable."""
    scored = np.flatnonzero(is_return(truth) & is_return(dense))
    # Shuffled, so that ties in a confidence are not broken by the place in the image.
    pixels = np.random.default_rng(0).permutation(scored)[:_MAX_PIXELS]
    error_mm = 1000 * np.abs(dense.flat[pixels].astype(np.float64) - truth.flat[pixels])
    is_wrong = error_mm > 1000 * WRONG_BEYOND * truth.flat[pixels]
    doubts = {name: -confidence.flat[pixels] for name, confidence in confidences.items()}
    counts = np.maximum(np.rint(KEPT_SHARES * len(pixels)).astype(int), 1)
    found = {}
    for name, doubt in (doubts | {BEST: error_mm}).items():
        order = np.argsort(doubt, kind="stable")
        wrong = np.sort(is_wrong) if name == BEST else is_wrong[order]
        terms = error_mm[order] ** 2, error_mm[order], wrong
        square, *plain = (np.cumsum(each)[counts - 1] / counts for each in terms)
        found[name] = np.stack([np.sqrt(square), *plain], axis=1)
    return found


def area(curve: Curve, best: Curve) -> Doubles:
    """Between the curves, for each measure, as a share of the error of all pixels (AUSE)."""
    return np.asarray((curve - best).mean(axis=0) / np.maximum(curve[0], 1e-3))
