"""How long a live frame waits for the rig. The clock is the test's own, and a wait advances it."""

from types import SimpleNamespace

import numpy as np
import pytest

from sdsm_ros.io.bags import messages
from sdsm_ros.ros.node import waiting
from sdsm_ros.ros.node.settings import Settings
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.arrivals import Arrival, Match, Sensor
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.poses import ODOMETRY, TF
from sdsm_ros.sensors.rig import INFO
from sdsm_ros.sensors.stamps import FrameTimes

MS = 1_000_000
SETTINGS = Settings(input="points")
MOUNTS = {("base", "optical"): np.eye(4), ("base", "lidar"): np.eye(4)}


def drive(monkeypatch, events, expected, frames=12):
    """`events` has times in ms, each with what reaches the rig then. Frames come at 10 Hz."""
    now, shared, events = SimpleNamespace(ms=0), waiting.SharedRig(), sorted(events, key=_time)
    monkeypatch.setattr(waiting, "time", SimpleNamespace(monotonic_ns=lambda: now.ms * MS))

    def pass_time(until_ms, stop_at_news=False):
        while events and events[0][0] <= until_ms:
            now.ms, deliver = events.pop(0)
            with shared.using() as rig:
                deliver(rig)
            if stop_at_news:
                return
        now.ms = until_ms

    shared.expected = expected
    monkeypatch.setattr(shared._changed, "wait", lambda s: pass_time(now.ms + round(s * 1e3), True))
    with shared.using() as rig:
        camera = Camera.pinhole(9, 9, 4, 4, 8, 8)
        rig.add(INFO, messages.camera_info(messages.header(0, "optical"), camera), 0, SETTINGS)
        rig.tree.add(messages.transforms(0, MOUNTS), static=True)
    waits, placements = [], []
    for at_ms in range(10_000, 10_000 + 100 * frames, 100):
        pass_time(at_ms)
        arrival = Arrival(None, at_ms * MS, at_ms * MS)
        match = Match(
            arrival,
            arrival._replace(sensor=Sensor(0, "", "lidar", True)),
            FrameTimes(*[at_ms * MS] * 3),
        )
        placements.append(shared.place(match, SETTINGS))
        waits.append(now.ms - at_ms)
    return waits, placements


def _time(event):
    return event[0]


def poses(kind, lag_ms, clock_ms=0):
    """At 100 Hz and 10 m/s. `lag_ms` gives the delay of the pose of each time."""

    def deliver(ms):
        stamp, pose = (ms + clock_ms) * MS, rigid.rigid(np.eye(3), [ms / 100, 0, 0])
        if kind == TF:
            links = messages.transforms(stamp, {("odom", "base"): pose})
            return lambda rig: rig.tree.add(links, static=False)
        message = messages.odometry(messages.header(stamp, "odom"), "base", pose)
        return lambda rig: rig.add(ODOMETRY, message, 0, SETTINGS)

    return [(ms + lag_ms(ms), deliver(ms)) for ms in range(9000, 11_500, 10)]


@pytest.mark.parametrize("kind", [ODOMETRY, TF])
@pytest.mark.parametrize(("lag_ms", "expected"), [(20, [20] * 12), (80, [50] + [0] * 11)])
def test_poses_are_waited_for_unless_that_was_in_vain(monkeypatch, kind, lag_ms, expected):
    waits, placements = drive(monkeypatch, poses(kind, lambda _: lag_ms), {kind})
    assert waits == expected
    assert np.allclose([each.where.pose[0, 3] for each in placements], 100 + np.arange(12))


def test_poses_that_are_prompt_again_are_waited_for_again(monkeypatch):
    events = poses(ODOMETRY, lambda ms: 80 if ms < 10_150 else 20)
    assert drive(monkeypatch, events, {ODOMETRY}, 8)[0] == [50, 0, 0, 0, 0, 20, 20, 20]


def test_poses_on_another_clock_cost_no_wait(monkeypatch):
    waits, placements = drive(monkeypatch, poses(ODOMETRY, lambda _: 0, -5000), {ODOMETRY})
    assert not any(waits) and "stale" in placements[-1].where.problem


def test_one_frame_waits_once_for_everything(monkeypatch):
    assert drive(monkeypatch, [], {ODOMETRY, TF})[0] == [50] + [0] * 11


@pytest.mark.parametrize("stamped", [0, 1])
def test_a_mount_that_tf_repeats_slowly_is_not_waited_for(monkeypatch, stamped):
    def mount(ms):
        return lambda rig: rig.tree.add(messages.transforms(stamped * ms * MS, MOUNTS), False)

    events = [(ms, mount(ms)) for ms in (8450, 9450, 10_450)] + poses(TF, lambda _: 0)
    waits, placements = drive(monkeypatch, events, {TF})
    assert not any(waits) and {each.where.source.world for each in placements} == {"odom"}
