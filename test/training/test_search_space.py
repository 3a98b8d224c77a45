from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdsm_ros import SdsmError, load_model
from sdsm_ros.model import (
    Amle,
    Gabor,
    Seed,
    Sensor,
    dump_model,
    parse_model,
    shipped_models,
)
from sdsm_ros.training.constraints import Constraints
from sdsm_ros.training.names import flatten, unflatten
from sdsm_ros.training.space import DEFAULTS, REFERENCE_SENSOR, SearchSpace


def space_of(start=DEFAULTS, sensor=REFERENCE_SENSOR, **asked):
    return SearchSpace(start, sensor, Constraints.parse(**asked))


def samples(space, count=150):
    points = np.random.default_rng(0).uniform(size=(count, len(space.axes)))
    return [space.model(point) for point in points]


def limits(space):
    return {axis.name: (axis.low, axis.high) for axis in space.axes}


@pytest.mark.parametrize("name", shipped_models())
def test_the_first_particle_is_the_start_model_itself(name):
    start = load_model(name)
    space = space_of(start, start.sensor)
    first = space.around_start(3, np.random.default_rng(0))[0]
    assert unflatten(flatten(start), start) == space.model(first) == start
    assert space.squared_distance(first) == 0


def test_structure_and_parameters_are_searched_together():
    models = samples(space_of())
    assert {model.gabor_first for model in models} == {False, True}
    assert {len(model.gabor) for model in models} == set(range(1, 9))
    assert {len(model.masks) for model in models} == set(range(1, 5))
    assert {model.amle.radius for model in models} == {1, 2, 3}
    assert {model.amle.sweeps for model in models} == set(range(1, 11))
    assert {model.prefilter.is_off for model in models} == {False, True}
    for name in ("gabor.0.sigma", "gabor.0.sigma_omega", "masks.0.8", "amle.kc_kx", "seed.k"):
        assert len({flatten(model)[name] for model in models}) > 50


@given(st.integers(0, 10**6), st.floats(50, 5000), st.floats(1e-4, 1))
def test_every_point_is_a_model_that_its_file_holds_exactly(seed, focal_px, density):
    space = space_of(sensor=Sensor(focal_px, density))
    point = np.clip(np.random.default_rng(seed).uniform(-0.3, 1.3, len(space.axes)), 0, 1)
    model = space.model(point)
    assert parse_model(dump_model(model)) == model
    values = flatten(model)
    assert all(values[name] == float(f"{values[name]:.3g}") for name in limits(space))


def test_the_papers_space_holds_only_the_papers_model():
    for model in samples(space_of(paper=True), 20):
        assert model.seed == Seed(reach_x=0, reach_y=0)
        assert (model.amle.step, model.amle.aspect, model.amle.relax) == ("paper", 1, 1)
        assert model.prefilter.hard


def test_fix_pins_anything():
    fix = ["amle.step=paper", "prefilter.hard = True", "gabor.*.sigma=1e0", "masks.count=6"]
    for model in samples(space_of(fix=[*fix, "masks.5.4=7", "reversible=0"]), 20):
        assert model.amle.step == "paper" and model.prefilter.hard and not model.gabor_first
        assert {gabor.sigma for gabor in model.gabor} == {1}
        assert len(model.masks) == 6 and model.masks[5].weights[4] == 7


def test_a_range_replaces_the_default_opens_a_parameter_and_moves_the_start_inside():
    space = space_of(ranges=["seed.reach_x=2:7", "prefilter.reach_y=4:30"], only=["amle.radius"])
    assert limits(space) == {
        "seed.reach_x": (2, 7),
        "prefilter.reach_y": (4, 30),
        "amle.radius": (1, 3),
    }
    assert space.model(space.origin).seed.reach_x == 7


def test_pinning_the_other_order_starts_from_a_gabor_width_that_suits_it():
    space = space_of(fix=["reversible=0"])
    assert space.model(space.origin).gabor == (Gabor(sigma=0.85),)


def test_ranges_follow_the_focal_length_and_the_density():
    assert limits(space_of())["seed.reach_y"] == (0, 12)
    doubled = space_of(sensor=Sensor(2 * REFERENCE_SENSOR.focal_px, 0.015))
    assert limits(doubled)["seed.wx"] == (3, 16)
    assert limits(doubled)["prefilter.slope"] == (1.5e-4, 2e-3)
    assert doubled.model(doubled.origin).seed.reach_x == 16
    sixteen_beams = limits(space_of(sensor=replace(REFERENCE_SENSOR, density=0.015)))
    assert (sixteen_beams["seed.reach_x"], sixteen_beams["seed.reach_y"]) == ((0, 24), (0, 48))


def test_ranges_hold_a_start_from_outside_them():
    start = replace(DEFAULTS, amle=Amle(radius=7, kc_kx=0), gabor=(Gabor(sigma=5.12345),))
    space = space_of(start)
    assert limits(space)["amle.radius"] == (1, 7)
    assert space.model(space.origin) == start


def test_moving_a_filter_that_is_not_in_the_bank_is_free():
    space = space_of()
    names = list(limits(space))
    point = space.origin.copy()
    point[names.index("gabor.5.sigma")] = 0
    assert space.squared_distance(point) == 0
    point[names.index("gabor.0.sigma")] = 0
    assert space.squared_distance(point) == pytest.approx(
        space.origin[names.index("gabor.0.sigma")] ** 2
    )


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"fix": ["amle.radus=2"]}, "did you mean amle.radius"),
        ({"fix": ["radius=2"]}, "did you mean amle.radius"),
        ({"fix": ["amle.radius"]}, "NAME=VALUE"),
        ({"fix": ["amle.radius=12"]}, "from 1 to 9, not 12"),
        ({"fix": ["amle.radius=1.5"]}, "whole number"),
        ({"fix": ["seed.k=0,5"]}, "must be a number, not '0,5'"),
        ({"fix": ["seed.k=nan"]}, "not nan"),
        ({"fix": ["amle.step=fast"]}, "steady or paper"),
        ({"ranges": ["amle.radius=3:1"]}, "LOW must be below HIGH"),
        ({"ranges": ["amle.radius=1-3"]}, "NAME=LOW:HIGH"),
        ({"ranges": ["amle.step=0:1"]}, "cannot be searched"),
        ({"only": ["xyz"]}, "--only xyz: no parameter"),
        ({"only": ["amle.radius"], "fix": ["amle.radius=1"]}, "nothing is left to search"),
    ],
)
def test_a_bad_request_is_explained(asked, message):
    with pytest.raises(SdsmError, match=message):
        Constraints.parse(**asked)
