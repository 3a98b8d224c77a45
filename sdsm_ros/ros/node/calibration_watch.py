"""The calibration check on a sample of the node's frames, in a thread of its own."""

import math
import threading
import time
from functools import partial

import numpy as np
from numpy.typing import NDArray

from sdsm_ros.arrays import Doubles, Floats
from sdsm_ros.calibration.pasting import as_text
from sdsm_ros.calibration.tracking import Tracker, Trial
from sdsm_ros.calibration.verdict import OFF
from sdsm_ros.calibration.views import Viewer, returns_of, warm_up
from sdsm_ros.ros.node.health import Health
from sdsm_ros.ros.node.worker import Worker
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.clouds import Cloud
from sdsm_ros.sensors.projection import Motion

CORE_SHARE = 0.04  # of its own thread; the threads of OpenCV add a little
_SAVING = 0.3  # of that share, which is put by for when a knock is suspected
_MOST_SAVED_S = 0.5
_SHORTEST_PERIOD_S = 0.3  # closer frames show the same scene
_NOTICE = "mount"
_SAME_MOUNT = 1e-3  # in metres and radians


class CalibrationWatch:
    """It only reports: nothing that it finds is applied."""

    def __init__(self, health: Health) -> None:
        warm_up()  # here, because a compiler in the other thread would hold frames up
        self._health, self._worker, self._lock = health, Worker("background"), threading.Lock()
        self._viewer, self._tracker = Viewer(), Tracker()
        self._trial: Trial | None = None
        self._rig: tuple[Camera, Doubles] | None = None
        self._due_at, self._cpu_s, self._samples = 0.0, 0.0, 0
        self._saved_s = 0.0  # processor time that the share allowed and no sample took

    @property
    def is_due(self) -> bool:
        """Whether `offer` would take a frame."""
        return time.monotonic() >= self._due_at

    def offer(
        self,
        rgb: NDArray[np.uint8],
        camera: Camera,
        sparse: Floats | None,
        cloud: Cloud | None = None,
        mount: Doubles | None = None,
        motion: Motion | None = None,
    ) -> None:
        """Returns at once. The arrays are copied, so their buffers may be used again."""
        if not self.is_due:
            return
        self._due_at, now, cpu = math.inf, time.monotonic(), time.thread_time()
        rig = camera, np.eye(4) if mount is None else mount
        if not (
            self._rig
            and self._rig[0] == camera
            and np.allclose(self._rig[1], rig[1], 0, _SAME_MOUNT)
        ):
            self.clear()
            self._rig, self._trial = rig, None if mount is None else Trial(mount)
        if cloud is not None:
            sparse, cloud = (
                None,
                Cloud(cloud.points.copy(), None if cloud.times is None else cloud.times.copy()),
            )
        sweep = partial(
            returns_of, camera, None if sparse is None else sparse.copy(), cloud, mount, motion
        )
        viewer, tracker, trial, image = self._viewer, self._tracker, self._trial, rgb.copy()
        copying_s = time.thread_time() - cpu

        def check() -> None:
            cpu, is_urgent = time.thread_time(), False
            try:
                tracker.add(viewer.view(image, camera, *(returns := sweep())))
                if trial and tracker.is_lost:
                    trial.add(image, camera, *returns)
                self._report(tracker, trial.advice if trial and tracker.is_lost else None)
                is_urgent = tracker.is_in_doubt
            except Exception as error:  # depth must go on, whatever becomes of its check
                self._health.notice("mount_check", f"the calibration check failed: {error!r}")
            cost_s = time.thread_time() - cpu + copying_s
            self._cpu_s, self._samples = self._cpu_s + cost_s, self._samples + 1
            self._due_at = now + self._period_s(cost_s, is_urgent)

        self._worker.submit(check)

    def values(self) -> dict[str, str]:
        """For the diagnostics."""
        tracker = self._tracker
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
        """Forget what was seen, and withdraw the warning."""
        with self._lock:
            self._viewer, self._tracker, self._rig = Viewer(), Tracker(), None
            self._health.withdraw(_NOTICE)

    def close(self) -> None:
        self._worker.close()

    def _period_s(self, cost_s: float, is_urgent: bool) -> float:
        """Until the next sample. The sum of all costs never exceeds the share of all periods."""
        owed_s = cost_s - self._saved_s if is_urgent else cost_s / (1 - _SAVING)
        period_s = max(owed_s / CORE_SHARE, _SHORTEST_PERIOD_S)
        self._saved_s = min(self._saved_s + period_s * CORE_SHARE - cost_s, _MOST_SAVED_S)
        return period_s

    def _report(self, tracker: Tracker, advice: str | None) -> None:
        with self._lock:
            if tracker is self._tracker and advice:
                self._health.notice(_NOTICE, f"the calibration is misread: {advice}", math.inf)
                return
            if tracker is not self._tracker or not tracker.is_off:
                self._health.withdraw(_NOTICE)
                return
            found = tracker.assessment
            knock = ", and was good before: was a sensor knocked?" if tracker.was_good else "."
            text = (
                f"the calibration of the LiDAR's mount is off by {found.size}{knock} "
                "Record a bag, and run sdsm_calibrate on it"
            )
            self._health.notice(_NOTICE, text, math.inf)
