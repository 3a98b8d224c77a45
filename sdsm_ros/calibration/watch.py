"""The calibration check that the node runs: on a few of its frames, in a thread of its own."""

import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from functools import partial

import numpy as np

from sdsm_ros.arrays import Doubles, Floats, Rgb
from sdsm_ros.calibration.pasting import as_text
from sdsm_ros.calibration.tracking import MisreadingSearch, MountTracker
from sdsm_ros.calibration.verdict import OFF
from sdsm_ros.calibration.views import Sample, Viewer, warm_up
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.projection import Sweep, joined

CORE_SHARE = 0.04  # that the thread may use on average; OpenCV's threads add a little
_SAVING = 0.3  # of that share is saved up, for a burst of samples when a knock is suspected
_MOST_SAVED_S = 0.5
_SHORTEST_PERIOD_S = 0.3  # closer frames show the same scene
_SAME_MOUNT = 1e-3  # in metres and radians


class _Evidence:
    """What has been seen with one calibration. A depth image has no mount, and gets None."""

    def __init__(self, camera: Camera | None = None, mount: Doubles | None = None) -> None:
        self.camera, self.mount = camera, np.eye(4) if mount is None else mount
        self.viewer, self.tracker = Viewer(), MountTracker()
        self.search = None if mount is None else MisreadingSearch(mount)
        self.warning: str | None = None

    def add(self, sample: Sample) -> None:
        self.tracker.add(self.viewer.view(sample))
        self.warning = self.tracker.warning
        if self.search and self.tracker.has_never_fitted:
            self.search.add(sample)
            self.warning = self.search.warning


class CalibrationWatch:
    """It only reports: nothing that it finds is applied."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "background")
        self._evidence = _Evidence()  # replaced whole, so that the threads need no lock
        self._due_at, self._cpu_s, self._samples = 0.0, 0.0, 0
        self._saved_s = 0.0  # processor time that the share allowed and no sample took

    @property
    def warning(self) -> str | None:
        return self._evidence.warning

    def offer(self, rgb: Rgb, camera: Camera | None, lidar: Floats | list[Sweep]) -> None:
        """Copy the frame if a sample is due, and return at once."""
        now, cpu = time.monotonic(), time.thread_time()
        if camera is None or now < self._due_at:
            return
        returns: Floats | Sweep
        if isinstance(lidar, list):  # only the leading LiDAR's sweeps, which share one mount
            mount = lidar[0].camera_from_lidar
            whole = joined([one for one in lidar if np.array_equal(one.camera_from_lidar, mount)])
            returns = Sweep(deepcopy(whole.decoded), mount, whole.motion)
        else:
            mount, returns = None, lidar.copy()
        read = partial(Sample.of, rgb.copy(), camera, returns)
        known = self._evidence
        has_moved = mount is not None and not np.allclose(known.mount, mount, 0, _SAME_MOUNT)
        if camera != known.camera or has_moved:
            self._evidence = known = _Evidence(camera, mount)
        self._due_at = math.inf  # until the check is done
        self._thread.submit(self._check, known, read, now, time.thread_time() - cpu)

    def values(self) -> dict[str, str]:
        """For the diagnostics."""
        tracker = self._evidence.tracker
        found = tracker.assessment
        estimate = found.estimate if tracker.is_off else found.correction
        return {
            "mount_verdict": OFF if tracker.is_off else found.verdict,
            "mount_rotation_deg": f"{found.rotation_deg if estimate else math.nan:.2f}",
            "mount_uncertainty_deg": f"{found.uncertainty_deg if estimate else math.nan:.2f}",
            "mount_correction": as_text(estimate.matrix) if estimate else "",
            "mount_reason": found.reason,
            "mount_frames_checked": str(self._samples),
            "mount_cpu_s": f"{self._cpu_s:.2f}",
        }

    def clear(self) -> None:
        self._evidence = _Evidence()

    def close(self) -> None:
        self._thread.shutdown()

    def _check(
        self, evidence: _Evidence, read: Callable[[], Sample], began: float, copying_s: float
    ) -> None:
        cpu, is_urgent = time.thread_time(), False
        try:
            warm_up()  # where the check was switched on later; compiling is not a sample's cost
            cpu = time.thread_time()
            evidence.add(read())
            is_urgent = evidence.tracker.is_in_doubt
        except Exception as error:  # depth must go on, whatever becomes of its check
            evidence.warning = f"the calibration check failed: {error!r}"
        cost_s = time.thread_time() - cpu + copying_s
        self._cpu_s, self._samples = self._cpu_s + cost_s, self._samples + 1
        self._due_at = began + self._period_s(cost_s, is_urgent)

    def _period_s(self, cost_s: float, is_urgent: bool) -> float:
        """The time until the next sample, so that the average load stays within CORE_SHARE."""
        owed_s = cost_s - self._saved_s if is_urgent else cost_s / (1 - _SAVING)
        period_s = max(owed_s / CORE_SHARE, _SHORTEST_PERIOD_S)
        self._saved_s = min(self._saved_s + period_s * CORE_SHARE - cost_s, _MOST_SAVED_S)
        return period_s
