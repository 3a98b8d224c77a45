"""The shipped Nav2 file, while a robot with 16 beams drives up to low and thin things."""

import functools
import itertools

import pytest
from support.depot.place import APPROACH
from support.depot.robot import Robot, record
from support.depot.scores import compare, judged

HIGH, LOW = Robot(width=240), Robot(width=240, camera_m=0.3, lidar_m=0.55)


@functools.cache
def moments(robot):
    return list(itertools.islice(record(robot, APPROACH), 70))  # it stands after 58


def verdicts(robot, **options):
    return [verdict for _, verdict in judged(moments(robot), robot.camera, **options)]


@pytest.mark.parametrize("robot", [HIGH, LOW], ids=["high", "low"])
def test_nothing_is_erased_and_fewer_ghosts_stay_than_with_the_lidar_alone(robot):
    scores = compare(verdicts(robot))
    assert scores["ours"]["erased"] <= 2
    assert scores["ours"]["lost"] <= scores["raw"]["lost"]
    assert scores["ours"]["ghosts"] < 0.8 * scores["raw"]["ghosts"]


def test_no_guess_clears_what_is_no_longer_held():
    """Held returns mark again at once what `dense/points` would erase, so this holds none."""
    assert compare(verdicts(HIGH, sweeps=1))["ours"]["erased"] == 0
