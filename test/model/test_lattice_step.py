"""The lattice's step follows the LiDAR, and does not flip between the frames of one rig."""

import numpy as np
import pytest
from support.model_strategies import quadrant_model
from support.targets import TARGETS, completer_on

from sdsm_ros.model.lattice import SteadyPitch

RGB = np.zeros((120, 160, 3), np.uint8)


def grid(across, down):
    sparse = np.zeros(RGB.shape[:2], np.float32)
    sparse[::down, ::across] = 5
    return sparse


def steps(completer, frames, **keywords):
    return [(completer.complete(RGB, sparse, **keywords), completer.step)[1] for sparse in frames]


@pytest.mark.parametrize(
    ("across", "down", "step"), [(1, 1, 2), (4, 16, 4), (12, 12, 6), (9, 36, 8)]
)
def test_the_step_is_the_widest_within_its_share_of_the_pitch(across, down, step):
    assert steps(completer_on("cpu", quadrant_model(0.5)), [grid(across, down)]) == [step]


@pytest.mark.parametrize("target", TARGETS)
def test_frames_around_a_limit_and_lost_returns_keep_the_first_step(target):
    frames = [grid(4, 16), grid(4, 15), grid(4, 17), 0 * grid(1, 1), grid(16, 32), grid(4, 14)]
    model = quadrant_model(0.5)
    assert {steps(completer_on(target, model), [each])[0] for each in frames} == {2, 3, 4, 8}
    assert steps(completer_on(target, model), frames) == [4] * len(frames)


def test_another_camera_or_much_denser_returns_change_it_at_once():
    completer = completer_on("cpu", quadrant_model(0.5))
    assert steps(completer, [grid(12, 12), grid(4, 4), grid(12, 12)]) == [6, 2, 2]
    assert steps(completer, [grid(12, 12)], focal_px=900) == [6]


def test_returns_that_stay_sparser_change_it_in_the_end():
    steady = SteadyPitch(None)
    pitches = [steady.follow(pitch) for pitch in [4, *[12] * 20, 4, *[12] * 40]]
    assert pitches == [4] * 52 + [12] * 10
