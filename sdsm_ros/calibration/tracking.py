"""A running verdict on the newest frames of a live rig. It has no thread and no clock."""

from collections import deque

import numpy as np

from sdsm_ros.arrays import Doubles, Floats
from sdsm_ros.calibration import verdict
from sdsm_ros.calibration.misreadings import misreadings_of
from sdsm_ros.calibration.pasting import as_text
from sdsm_ros.calibration.search import Peak, wide_peak, wide_scores
from sdsm_ros.calibration.verdict import UNKNOWN, Assessment
from sdsm_ros.calibration.views import Correction, EdgeView, Sample, Viewer

_WINDOW, _TRIAL_FRAMES = 12, 6
_SHORT_WINDOWS = 3, 5  # frames. These show a knock while the whole window still hides it
_EDGE_POINTS = 900  # that are kept of each frame
_MOVED = np.radians(0.6)  # more than a step of the wide search
_REFRESH = 12  # frames after which an unchanged estimate is refined again
_PATIENCE = 60  # frames without a verdict, after which the last one lapses


class MisreadingSearch:
    """Tries each common misreading of the mount on a few frames in turn, and names the best."""

    def __init__(self, mount: Doubles) -> None:
        self.warning: str | None = None
        self._mount, self._candidates = mount, misreadings_of(mount)
        self._viewer, self._views = Viewer(), list[EdgeView]()
        self._merits: list[float] = []  # of those tried in this round

    def add(self, sample: Sample) -> None:
        view = self._viewer.view(self._candidates[len(self._merits)].undone(sample))
        self._views.append(view.thinned(_EDGE_POINTS))
        if len(self._views) < _TRIAL_FRAMES:
            return
        views, self._viewer, self._views = self._views, Viewer(), []
        merit = verdict.merit(verdict.assess(views), Assessment(UNKNOWN))
        self._merits.append(merit / sum(len(view.edges.axes) for view in views) if merit else 0)
        if len(self._merits) == len(self._candidates):
            best = self._candidates[self._merits.index(max(self._merits))]
            meant = as_text(best.change @ self._mount)
            if any(self._merits):
                self.warning = (
                    f"the calibration is misread: {best.meaning(sample.camera)}. "
                    f"The extrinsic that fits is {meant}"
                )
            self._merits = []


class MountTracker:
    """Searches for the rotation over a sliding window of views."""

    def __init__(self) -> None:
        self.assessment = Assessment(UNKNOWN, "no frame has been checked yet")
        self.is_off = False  # holds until the mount is found good again
        self.was_good = False
        self._views: deque[EdgeView] = deque(maxlen=_WINDOW)
        self._grids: deque[Floats] = deque(maxlen=_WINDOW)
        self._age = 0  # of the assessment, in frames
        self._judged: Peak | None = None
        self._suspicions = 0

    def add(self, view: EdgeView) -> None:
        self._views.append(view.thinned(_EDGE_POINTS))
        self._grids.append(wide_scores(self._views[-1], Correction()))
        self._age += 1
        peak = self._peak(_WINDOW)
        for count in _SHORT_WINDOWS:
            if count < len(self._views) and self._has_moved(recent := self._peak(count)):
                while len(self._views) > count:
                    self._views.popleft()
                    self._grids.popleft()
                peak = recent
                break
        is_due = self._age >= _REFRESH or self._suspicions == 1 or self._judged is None
        if is_due or self._has_moved(peak):
            self._judge(peak)

    @property
    def warning(self) -> str | None:
        if not self.is_off:
            return None
        knock = ", and was good before: was a sensor knocked?" if self.was_good else "."
        return (
            f"the calibration of the LiDAR's mount is off by {self.assessment.size}{knock} "
            "Record a bag, and run sdsm_calibrate on it"
        )

    @property
    def has_never_fitted(self) -> bool:
        """Whether it has looked at enough frames, and no rotation has ever stood out."""
        has_fitted = self.was_good or self.is_off or self.assessment.estimate is not None
        return len(self._views) >= _TRIAL_FRAMES and not has_fitted

    @property
    def is_in_doubt(self) -> bool:
        """Whether the newest frame disagrees with a good mount, so that more are wanted soon."""
        if self._judged is None or self.is_off:
            return False
        turn = self._peak(1).correction.turn - self._judged.correction.turn
        return bool(self._suspicions or np.linalg.norm(turn) > _MOVED)

    def _peak(self, count: int) -> Peak:
        return wide_peak(self._views, Correction(), list(self._grids)[-count:])

    def _has_moved(self, peak: Peak) -> bool:
        if self._judged is None or not verdict.stands_out(peak):
            return False
        return bool(np.linalg.norm(peak.correction.turn - self._judged.correction.turn) > _MOVED)

    def _judge(self, peak: Peak) -> None:
        views = list(self._views)
        found = verdict.shortfall(views) or verdict.judge(views, peak)
        # Over hours of looking, chance gives a false alarm. So it takes two in a row.
        self._suspicions = self._suspicions + 1 if found.is_surely_turned else 0
        if self._suspicions == 1 and not self.is_off:
            return
        if found.is_surely_turned or found.verdict != UNKNOWN:
            self.is_off = found.is_surely_turned
            self.was_good |= not self.is_off
            self.assessment, self._age, self._judged = found, 0, peak
        elif self._judged is None or (self._age > _PATIENCE and not self.is_off):
            self.assessment, self._judged = found, None
