"""Sensors and odometry that misbehave, and healthy ones that only look like it."""

from dataclasses import replace

import numpy as np
import pytest
from support.sample_data import small_street, street_records

from sdsm_ros.io.bags import messages
from sdsm_ros.sensors import rigid

STREET, ROLLING = small_street(6), small_street(4, rolling=True)
MS = 1_000_000
IMAGE, POINTS = "/cam/image", "/points"


def repeating(records, topic, since):
    """From that frame on, the topic has the same data under new stamps."""
    own = [at for at, record in enumerate(records) if record[0] == topic]
    for at in own[since:]:
        message = replace(records[own[since]][2], header=records[at][2].header)
        records[at] = (*records[at][:2], message)
    return records


def served(dataset):
    return [int(frame.name) for frame in dataset]


@pytest.mark.parametrize(("topic", "name"), [(IMAGE, "on /cam/image"), (POINTS, "on /points")])
@pytest.mark.parametrize(("poses", "since"), [("odom", 0), ("odom", 2), (None, 1)])
def test_the_frames_of_a_frozen_sensor_are_withheld(opened, caplog, topic, name, poses, since):
    dataset = opened(repeating(street_records(STREET, poses), topic, since))
    found = served(dataset)
    # The view must have changed before that is proof, and by more if there are no poses.
    assert found == [*range(len(found))] and since < len(found) <= since + (2 if poses else 4)
    assert f"{name} is frozen" in caplog.text and dataset.skipped.total() == 6 - len(found)


@pytest.mark.parametrize("exact", [[IMAGE], [POINTS], [IMAGE, POINTS]])
@pytest.mark.parametrize("odometry_drifts", [False, True])
def test_a_simulator_that_stands_loses_no_frame(opened, caplog, exact, odometry_drifts):
    records = street_records(STREET, "odom" if odometry_drifts else None)
    random = np.random.default_rng(0)
    for topic in IMAGE, POINTS:
        repeating(records, topic, 1)
    for topic, _, message in records:
        if topic in {IMAGE, POINTS} - {*exact}:  # noise, in the lower bits
            is_noisy = np.arange(len(message.data)) % (1 if topic == IMAGE else 4) == 0
            message.data = message.data ^ np.uint8(random.integers(0, 4, len(is_noisy)) * is_noisy)
    assert served(opened(records)) == [*range(6)] and "WARNING" not in caplog.text


def test_a_camera_in_the_dark_is_not_frozen(opened):
    records = street_records(STREET)
    for topic, _, message in records:
        if topic == IMAGE:
            message.data = np.zeros_like(message.data)
    assert served(opened(records)) == [*range(6)]


def pose_message(kind, stamp, pose, world="odom"):
    if kind == "tf":
        return "/tf", stamp, messages.transforms(stamp, {(world, "base"): pose})
    return "/odom", stamp, messages.odometry(messages.header(stamp, world), "base", pose)


@pytest.mark.parametrize("kind", ["odom", "tf"])
@pytest.mark.parametrize("period_ms", [10, 50])
@pytest.mark.parametrize("jump", [(-3, -1, 0, 0, 0, -0.17, 0.98), (0, 0.5, 0, 0, 0, 0, 1)])
def test_a_jump_of_the_pose_during_a_sweep_is_no_motion(opened, kind, period_ms, jump):
    street, records = ROLLING, street_records(ROLLING, None)
    for stamp in range(street.stamp_of(0) - 300 * MS, street.stamp_of(4), period_ms * MS):
        shift = rigid.from_values(jump) if stamp > street.stamp_of(2) - 20 * MS else np.eye(4)
        records.append(pose_message(kind, stamp, shift @ street.at(stamp)))
    dataset = opened(records)
    for index in range(4):
        assert np.abs(dataset.sweep(index).points - street.sweep(index).points).max() < 0.15


@pytest.mark.parametrize(("kind", "lag_ms"), [("odom", 0), ("odom", 7), ("tf", 7)])
def test_poses_that_two_publishers_give_are_not_used(opened, caplog, kind, lag_ms):
    records, aside = street_records(STREET, kind), rigid.rigid(np.eye(3), (0, 0.6, 0))
    for stamp in range(STREET.stamp_of(0) - (100 - lag_ms) * MS, STREET.stamp_of(6), 20 * MS):
        records.append(pose_message(kind, stamp, aside @ STREET.at(stamp)))
    assert [frame.pose for frame in opened(records)] == [None] * 6
    assert "two publishers disagree" in caplog.text


def test_of_two_odometries_with_frames_of_their_own_one_serves(opened, caplog):
    records = street_records(STREET)
    for stamp in range(STREET.stamp_of(0) - 107 * MS, STREET.stamp_of(6), 20 * MS):
        records.append(pose_message("odom", stamp, np.eye(4), "world"))
    assert np.allclose(opened(records)[3].pose, STREET[3].pose, atol=1e-4)
    assert "WARNING" not in caplog.text
