import numpy as np
import pytest
from support.training_frames import Scenes

from sdsm_ros import SdsmError
from sdsm_ros.training.selection import split


def fitted(chosen):
    return [place.position for place in chosen.fitted]


def held_out(chosen, count=None):
    return [place.position for place, _ in chosen.held_out.draw(count, np.random.default_rng(0))]


def test_frames_are_random_spread_out_and_the_only_ones_read():
    draws = []
    for seed in (0, 1, 0):
        recording = Scenes("a" * 4000)
        draws.append(fitted(split([recording], [], 4, 8, seed)))
        assert [index // 1000 for index in draws[-1]] == [0, 1, 2, 3]
        assert sorted(recording.read) == draws[-1]
    assert draws[0] == draws[2] != draws[1]


@pytest.mark.parametrize("seed", range(4))
def test_held_out_frames_come_from_another_drive(seed):
    drives = "a" * 6 + "b" * 6 + "c" * 6
    chosen = split([Scenes(drives)], [], 4, 8, seed)
    assert chosen.held_out_from == "other drives"
    assert len(held_out(chosen, 5)) == 5
    assert not {drives[i] for i in fitted(chosen)} & {drives[i] for i in held_out(chosen)}


def test_the_main_drive_is_never_the_one_that_is_set_aside():
    for seed in range(6):
        assert held_out(split([Scenes("a" * 30 + "b" * 5)], [], 4, 8, seed)) == [*range(30, 35)]


@pytest.mark.parametrize(("drives", "count"), [("a" * 9, 8), ("aaabbbccc", None)])
def test_with_one_drive_or_with_all_the_rest_is_held_out(drives, count):
    chosen = split([Scenes(drives)], [], 4, count, 0)
    assert sorted(fitted(chosen) + held_out(chosen)) == [*range(9)]
    assert chosen.held_out_from != "other drives"


def test_validation_data_never_scores_a_fitted_frame():
    chosen = split([Scenes("a" * 5)], [Scenes("a" * 7)], 4, None, 0)
    assert sorted(fitted(chosen) + held_out(chosen)) == [*range(7)]


def test_frames_without_labels_give_their_turn_to_others():
    standing_still = range(33)
    chosen = split([Scenes("a" * 40, standing_still)], [], 4, 8, 0)
    assert len(fitted(chosen)) == 4
    assert sorted(fitted(chosen) + held_out(chosen, 8)) == [*range(33, 40)]


def test_a_spare_drive_is_fitted_when_the_other_has_no_labels():
    chosen = split([Scenes("a" * 9 + "b" * 5, range(9))], [], 4, 8, 0)
    assert sorted(fitted(chosen) + held_out(chosen)) == [*range(9, 14)]
    assert chosen.held_out_from != "other drives"


def test_too_few_frames_are_all_fitted_with_a_warning(caplog):
    assert fitted(split([Scenes("aa")], [], 4, 8, 0)) == [0, 1]
    assert "--frames is 4, and only 2 can be used" in caplog.text


def test_with_no_usable_frame_it_says_what_to_record():
    with pytest.raises(SdsmError, match=r"none of the 6 frames.*record .* while the vehicle moves"):
        split([Scenes("a" * 6, range(6))], [], 4, 8, 0)
