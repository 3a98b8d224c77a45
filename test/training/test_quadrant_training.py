import io
import json
from dataclasses import asdict, replace

import numpy as np
import pytest
from rich.console import Console
from support.training_frames import Scenes

from sdsm_ros import SdsmError, load_model, save_model
from sdsm_ros.evaluation.spread import difference
from sdsm_ros.io.datasets import open_dataset
from sdsm_ros.io.datasets.layers.hiding import Hidden, Hide
from sdsm_ros.model import Network, Seed, Sensor
from sdsm_ros.training import trainer
from sdsm_ros.training.constraints import Constraints
from sdsm_ros.training.cost import Budget, CostModel
from sdsm_ros.training.fitness import Machine
from sdsm_ros.training.network import fit_weights
from sdsm_ros.training.progress import show_progress
from sdsm_ros.training.refit import frames_for_network, in_stretches
from sdsm_ros.training.selection import split
from sdsm_ros.training.space import SearchSpace

WEIGHTS = np.random.default_rng(0).normal(0, 0.1, len(Network().weights)).round(3)
START = replace(
    load_model("kitti"),
    seed=Seed(kind="quadrant"),
    sensor=Sensor(721.5377),
    network=Network(tuple(WEIGHTS.tolist())),
)
RECIPE = trainer.Recipe(START, frames=2, particles=6, generations=3, pull=0, held_out=3)


@pytest.fixture
def train(tmp_path):
    def run(recipe=RECIPE, **options):
        sources = [Scenes("a" * 7)]
        return trainer.train(sources, recipe, Machine("cpu", 1), tmp_path / "state", **options)

    return run


def searched(start=START, as_node=False, **asked):
    constraints = Constraints.parse(**asked).for_score(start, as_node)
    return {axis.name for axis in SearchSpace(start, start.sensor, constraints).axes}


def test_each_kind_of_seed_has_its_own_parameters_searched():
    quadrant, window = searched(), searched(load_model("kitti"))
    assert {"reversible", "gabor.count", "amle.sweeps", "prefilter.threshold"} <= quadrant & window
    assert {name.split(".")[0] for name in quadrant - window} == {"quadrants"}
    assert {name.split(".")[0] for name in window - quadrant} == {"seed", "prefilter"}
    assert "prefilter.t0" in searched(only=["prefilter"])
    assert "seed.wx" in searched(fix=["seed.kind=window"])


def test_without_ground_truth_only_what_a_lidar_can_judge_is_searched():
    own = searched(as_node=True)
    assert {"quadrants.surface", "quadrants.noise", "scene.range_noise"} <= own
    assert not own & searched() and not own & searched(only=["quadrants"])
    assert searched(as_node=True, only=["quadrants.colour"]) == {"quadrants.colour"}
    assert searched(as_node=True, budget=True) == own | searched(budget=True)


@pytest.mark.parametrize("asked", [{"fix": ["seed.k=0"]}, {"only": ["seed"]}])
def test_an_option_of_the_other_seed_is_refused_not_ignored(asked):
    with pytest.raises(SdsmError, match="belongs to the window seed"):
        searched(**asked)


def test_the_swarm_improves_the_structure_and_keeps_the_network_and_the_sensor(train):
    result = train()
    assert result.fitted.total_mm("result") < result.fitted.total_mm("start")
    kept = result.found.seed, result.found.network, result.found.sensor
    assert kept == (START.seed, START.network, START.sensor)
    with pytest.raises(SdsmError, match="differs in its start weights"):
        train(replace(RECIPE, start=replace(START, network=Network())), resume=True)


def test_a_budget_opens_the_gate_when_shrinking_is_not_enough_and_needs_this_seeds_costs():
    costs = CostModel("paper", {"seed": {"network": 1}, "amle": {"slopes": 0.1}}, "quadrant")
    space = SearchSpace(START, START.sensor, Constraints.parse())
    tight, tiny = (space.model(Budget(ms, costs).enforce(space, space.origin)) for ms in (8, 6))
    assert tight.amle.iterations == 1 and tight.quadrants == START.quadrants
    assert tiny.quadrants.gate > START.quadrants.gate and costs.ms(tiny) <= 6
    with pytest.raises(SdsmError, match="timed with the window seed"):
        Budget(8, replace(costs, seed_kind="window")).check(space)


def test_only_a_budget_searches_the_lattice_and_widens_its_step_until_it_fits():
    assert "quadrants.lattice" in searched(budget=True) - searched()
    start = replace(START, quadrants=replace(START.quadrants, lattice=0.25))
    prices = {"seed": {"fixed": 99, "fixed_on_sites": 64, "resampling": 1}}
    costs = CostModel("paper", prices, "quadrant", (None, 10.0))
    space = SearchSpace(start, start.sensor, Constraints.parse(budget=True))
    assert costs.ms(start) == 17
    assert costs.ms(space.model(Budget(6, costs).enforce(space, space.origin))) == 5
    assert CostModel.from_record(json.loads(json.dumps(asdict(costs)))) == costs


def test_a_budget_times_the_lattice_with_the_frames_pitch(train, tmp_path):
    recipe = replace(
        RECIPE, constraints=Constraints.parse(budget=True), budget_ms=1e4, generations=1
    )
    costs = train(recipe).budget.costs
    assert costs.sampling[1] > 1
    save_model(replace(START, training={"cost_model": asdict(costs)}), tmp_path / "timed.yaml")
    assert (
        CostModel.from_record(load_model(tmp_path / "timed.yaml").training["cost_model"]) == costs
    )


@pytest.mark.parametrize("held_out", [8, None])
def test_the_network_never_sees_a_held_out_frame_or_its_neighbours(held_out):
    sources = [Hidden(Scenes("a" * 96), Hide.random)]
    chosen = in_stretches(sources, split(sources, [], 2, held_out, 0))
    (frames,) = frames_for_network(sources, chosen, is_scored=True)
    scored = [place.position for place in chosen.held_out.places]
    assert len(frames) >= 48 and len(set(chosen.stretch_of.values())) >= 5
    assert np.abs(np.subtract.outer(frames.indices, scored)).min() == 3
    assert {place.position for place in chosen.fitted} <= set(frames.indices)
    assert np.array_equal(frames[0].sparse, Scenes("a" * 96)[frames.indices[0]].sparse)
    assert len(frames_for_network(sources, chosen, is_scored=False)[0]) == 96


def test_alike_frames_of_one_stretch_are_no_more_evidence():
    ours, theirs = np.repeat([80, 101, 95], 6), [100] * 18
    assert difference(ours, theirs).is_clear
    assert not difference(ours, theirs, np.repeat([0, 1, 2], 6).tolist()).is_clear


def test_a_log_shows_each_tenth_of_a_fit():
    log = io.StringIO()
    with show_progress(Console(file=log), 1) as (_, watch_fit):
        for done in range(0, 1001, 25):
            watch_fit("fitting", done, 1000)
    tenths = [f"fitting: {done}/1000" for done in range(100, 1001, 100)]
    assert log.getvalue().splitlines() == ["fitting", *tenths]


def test_the_fit_on_drawn_scenes_alone_is_the_same_on_any_number_of_threads():
    pytest.importorskip("jax")
    start = replace(START, network=Network())
    one, two = (fit_weights(start, [open_dataset("scenes:3")], steps=8, threads=n) for n in (1, 2))
    assert one == two and one.network != Network()


def test_a_drive_that_is_set_aside_is_kept_from_the_network_whole():
    sources = [Scenes("aaabbb")]
    chosen = split(sources, [], 2, 1, 0)
    (frames,) = frames_for_network(sources, chosen, is_scored=True)
    assert {frames.drive_of(index) for index in range(3)} == {
        next(iter(chosen.fitted.values())).drive
    }
    assert len(frames) == 3


def test_the_refit_comes_first_and_is_not_repeated_on_resuming(train):
    pytest.importorskip("jax")
    recipe, jobs = replace(RECIPE, fit_weights=True, fit_steps=8), []
    whole = train(recipe, watch_fit=lambda *progress: jobs.append(progress))
    assert jobs and whole.history[0].model.network == whole.found.network != START.network
    assert train(recipe, resume=True, watch_fit=pytest.fail).found == whole.found
    with pytest.raises(SdsmError, match="differs in its use of --fit-weights"):
        train(resume=True)
