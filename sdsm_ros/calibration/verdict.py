"""From views to a verdict. Every threshold that decides what users are told is here."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from sdsm_ros.arrays import Doubles
from sdsm_ros.calibration.probing import TIME, Probe, probe
from sdsm_ros.calibration.search import REACH_DEG, Peak, refine, search_wide
from sdsm_ros.calibration.views import Correction, EdgeView

GOOD, OFF, UNKNOWN = "good", "off", "unknown"
OFF_DEG = 0.5
EVERYTHING = TIME, 0, 1, 2

_FEWEST_EDGES = 150
_LEAST_CONTRAST = 0.01
_LEAST_PROMINENCE = 7.0  # standard deviations; images of the wrong place reach 6.4
_LEAST_PROBED_PROMINENCE = 9.0  # with many shifts or readings tried, chance reaches higher
_LEAST_LEAD = 0.8
_ONE_SCENE_DEG = 0.2  # an error that all edges of one scene share, which resampling cannot see
_WIDEST_SPREAD_DEG = 0.45  # below it, only 1 of 148 fits with 16 beams was 0.4° wrong
_BIAS_DEG = 0.15  # of wide beams, and of sweeps that are not corrected for motion
_SURELY_TURNED_DEG = 0.25
# The factor by which each must raise the score. On a short road, a false shift gains up to 1.21.
_SHIFT_GAIN, _TIME_GAIN, _READING_GAIN = 1.25, 1.1, 1.15
_COST_PER_DEG = 0.3  # of a misreading's merit, for the rotation that it still needs
_SIGNIFICANCE = 2.5  # standard deviations
_WIDEST_M, _WIDEST_S = 0.04, 0.015  # the spread up to which a shift or an offset is worth stating
_RECORD_MORE = "; record more places, with outlines in every direction and across the whole image"

Progress = Callable[[Iterable[int], int, str], Iterable[int]]  # items, their number, the stage


def no_progress(items: Iterable[int], total: int, stage: str) -> Iterable[int]:
    return items


@dataclass(frozen=True)
class Assessment:
    verdict: str
    reason: str = ""  # why it is unknown
    frames: int = 0
    edges: int = 0
    peak: Peak | None = None
    estimate: Correction | None = None  # set if a peak stands out, even one too wide to trust
    spread_deg: Doubles = field(default_factory=lambda: np.zeros(3))  # about x, y and z
    probes: dict[int, Probe] = field(default_factory=dict)  # the shifts and the time, if known

    @property
    def correction(self) -> Correction | None:
        return None if self.verdict == UNKNOWN else self.estimate

    @property
    def rotation_deg(self) -> float:
        return math.degrees(np.linalg.norm(self.estimate.turn)) if self.estimate else math.nan

    @property
    def uncertainty_deg(self) -> float:
        """Two standard deviations of the whole rotation."""
        return float(np.linalg.norm(self.uncertainty_xyz_deg))

    @property
    def uncertainty_xyz_deg(self) -> Doubles:
        return np.hypot(2 * self.spread_deg, _BIAS_DEG / math.sqrt(3))

    @property
    def size(self) -> str:
        if self.estimate is None:
            return "no estimate"
        return f"{self.rotation_deg:.2f}° ± {self.uncertainty_deg:.2f}°"

    @property
    def is_surely_turned(self) -> bool:
        """Whether the mount is off. The verdict may still be unknown, if the size is in doubt."""
        if self.estimate is None or self.rotation_deg < OFF_DEG:
            return False
        direction = self.estimate.turn / np.linalg.norm(self.estimate.turn)
        along = np.linalg.norm(self.spread_deg * direction)
        return bool(self.rotation_deg - 3 * along >= _SURELY_TURNED_DEG)


def assess(
    views: Sequence[EdgeView], probed: Sequence[int] = (), progress: Progress = no_progress
) -> Assessment:
    """`probed` has what to estimate beside the rotation: shifts along axes 0 to 2, and TIME."""
    if problem := shortfall(views):
        return problem
    found = _search(views, Correction())
    if not any(view.velocity is not None for view in views):
        probed = [which for which in probed if which != TIME]
    probes: dict[int, Probe] = {}
    while probed:  # take the one that gains most, and try the rest again from there
        start = found.estimate or (found.peak.correction if found.peak else Correction())
        shown = progress(probed, len(probed), "trying shifts")
        tried = {which: probe(views, start, which) for which in shown}
        probes = {w: p for w, p in {**probes, **tried}.items() if p is not None}
        gains = {w: p.gain for w, p in tried.items() if p is not None and _is_needed(w, p)}
        if not gains:
            break
        best = max(gains, key=lambda which: gains[which] * (1.1 if which == TIME else 1))
        better = _search(views, probes[best].correction)
        least = _LEAST_PROMINENCE if found.estimate else _LEAST_PROBED_PROMINENCE
        if not (better.estimate and better.peak and better.peak.prominence >= least):
            break
        found, probed = better, [which for which in probed if which != best]
    if found.estimate and any(probes[w].gain >= _SHIFT_GAIN for w in probed if w in probes):
        reason = "a shift or a time offset fits better than any rotation, but its size is not clear"
        return replace(found, verdict=UNKNOWN, reason=reason + _RECORD_MORE, estimate=None)
    determined = {
        which: each
        for which, each in probes.items()
        if which not in probed or each.spread <= (_WIDEST_S if which == TIME else _WIDEST_M)
    }
    return replace(found, probes=determined if found.correction else {})


def shortfall(views: Sequence[EdgeView]) -> Assessment | None:
    """The verdict on views that hold too little to search."""
    edges = sum(view.edges.count for view in views)
    if edges < _FEWEST_EDGES:
        reason = (
            f"the LiDAR sees only {edges} depth edges, and {_FEWEST_EDGES} are the least; record "
            "among objects that stand clear of what is behind them, such as poles and vehicles"
        )
    elif max(view.contrast for view in views) < _LEAST_CONTRAST:
        reason = "the images are dark or blank, and show almost no edges; record in good light"
    else:
        return None
    return Assessment(UNKNOWN, reason, len(views), edges)


def stands_out(peak: Peak) -> bool:
    return peak.prominence >= _LEAST_PROMINENCE and peak.lead >= _LEAST_LEAD and not peak.at_limit


def judge(views: Sequence[EdgeView], peak: Peak) -> Assessment:
    """Refine the peak of a wide search, if it can be believed."""
    found = Assessment(UNKNOWN, "", len(views), sum(view.edges.count for view in views), peak)
    if peak.prominence < _LEAST_PROMINENCE:
        reason = (
            f"no rotation within {REACH_DEG:g}° lays the depth edges on the images' edges: the "
            "images may be too dark or not belong to the sweeps, the mount or the lens may be far "
            "off, or there are too few different scenes"
        )
        return replace(found, reason=reason)
    if not stands_out(peak):
        reason = "rotations a degree apart fit about equally well"
        return replace(found, reason=reason + _RECORD_MORE)
    estimate, resampled = refine(views, peak.correction)
    spread = np.hypot(np.degrees(resampled.spread), _ONE_SCENE_DEG / peak.scenes / math.sqrt(3))
    found = replace(found, estimate=estimate, spread_deg=spread)
    is_sharp = np.linalg.norm(spread) <= _WIDEST_SPREAD_DEG
    if is_sharp and (found.is_surely_turned or estimate.shift.any()):
        return replace(found, verdict=OFF)
    if is_sharp and found.rotation_deg + np.linalg.norm(spread) < OFF_DEG:
        return replace(found, verdict=GOOD)
    if found.is_surely_turned:
        reason = f"the mount seems off, by {found.size}, too vague to correct"
    else:
        reason = f"the best rotation, {found.size}, cannot be told from {OFF_DEG}°"
    return replace(found, reason=reason + _RECORD_MORE)


def fits_clearly_better(other: Assessment, than: Assessment) -> bool:
    """Compare two assessments of the same frames, whose calibration was read in two ways."""
    if other.peak is None or other.estimate is None:
        return False
    return than.peak is None or other.peak.score >= _READING_GAIN * than.peak.score


def merit(other: Assessment, than: Assessment) -> float:
    """How well another reading of the mount fits, or 0 if it does not.

    Two readings often differ by only a degree. The right one is that which needs no more rotation.
    """
    if other.peak is None or other.peak.prominence < _LEAST_PROBED_PROMINENCE or not other.estimate:
        return 0.0
    if than.estimate and (other.is_surely_turned or not fits_clearly_better(other, than)):
        return 0.0
    return other.peak.score / (1 + _COST_PER_DEG * other.rotation_deg)


def _search(views: Sequence[EdgeView], start: Correction) -> Assessment:
    peak = search_wide(views, start)
    if peak.prominence >= _LEAST_PROMINENCE:
        # Search again around the peak, so that it lies on a grid point with its rivals in range.
        peak = search_wide(views, refine(views, peak.correction)[0])
    return judge(views, peak)


def _is_needed(which: int, found: Probe) -> bool:
    least_gain = _TIME_GAIN if which == TIME else _SHIFT_GAIN
    return found.gain >= least_gain and abs(found.value) >= _SIGNIFICANCE * found.spread
