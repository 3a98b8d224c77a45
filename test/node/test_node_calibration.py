import itertools

import numpy as np
import pytest

pytest.importorskip("rclpy")

from support.live_ros import camera_info, values_of

from sdsm_ros.calibration import watch
from sdsm_ros.calibration.views import Correction
from sdsm_ros.io.datasets.sources.street import CAMERA_FROM_LIDAR, Street

pytestmark = pytest.mark.ros


def test_the_node_warns_of_a_knock_and_not_before(start, probe, monkeypatch):
    monkeypatch.setattr(watch, "CORE_SHARE", 1.0)
    monkeypatch.setattr(watch, "_SHORTEST_PERIOD_S", 0.0)
    start(check_calibration=True)
    street, stamps = Street(100, scale=0.6), itertools.count(1000, 100)
    scenes = itertools.cycle([(street.image(n), street.sweep(n).cloud) for n in range(0, 100, 13)])
    probe.send("camera_info", camera_info(street.camera))

    def drive_until(verdict, mount):
        def step():
            rgb, cloud = next(scenes)
            probe.complete(rgb, street.camera.render(cloud.points, mount), next(stamps))
            return probe.statuses and values_of(probe.statuses[-1])["mount_verdict"] == verdict

        probe.until(step)

    drive_until("good", CAMERA_FROM_LIDAR)
    assert not [status for status in probe.statuses if "mount" in status.message]
    drive_until("off", Correction(np.radians([0, 1.0, 0])).matrix @ CAMERA_FROM_LIDAR)
    status = probe.status("knocked", "sdsm_calibrate")
    assert float(status["mount_rotation_deg"]) == pytest.approx(1, abs=0.3)
    assert probe.set("check_calibration", False).successful
    probe.until(lambda: "knocked" not in probe.statuses[-1].message)
