import json
from dataclasses import replace

import numpy as np
import pytest
from support.dask_cluster import local_cluster
from support.targets import CUDA_TARGETS, running_on
from support.training_frames import Scenes

from sdsm_ros import Completer, SdsmError
from sdsm_ros.evaluation.metrics import score
from sdsm_ros.io.datasets.layers.thinning import Thinned
from sdsm_ros.io.datasets.sources.street import Street
from sdsm_ros.model import Amle, Prefilter
from sdsm_ros.returns import return_density
from sdsm_ros.training import trainer
from sdsm_ros.training.constraints import Constraints
from sdsm_ros.training.cost import Budget, CostModel, work
from sdsm_ros.training.fitness import Machine, node_fitness, paper_fitness
from sdsm_ros.training.space import DEFAULTS, SearchSpace
from sdsm_ros.training.summary import remarks
from sdsm_ros.training.swarm import Swarm
from sdsm_ros.training.trainer import Recipe

POOR = replace(DEFAULTS, prefilter=Prefilter(threshold=0.95), amle=Amle(radius=2, sweeps=9))
RECIPE = Recipe(POOR, frames=3, particles=10, generations=6)
ONE_THREAD = Machine("cpu", 1)
COSTS = CostModel(
    "paper",
    {stage: {} for stage in work(DEFAULTS)}
    | {"other": {"fixed": 1}, "amle": {"slopes": 0.05}, "seed": {"window": 0.01}},
)


@pytest.fixture
def train(tmp_path):
    def run(recipe=RECIPE, machine=ONE_THREAD, data=None, **options):
        sources = [data or Scenes("a" * 9)]
        return trainer.train(sources, recipe, machine, tmp_path / "checkpoint", **options)

    return run


def interrupt_after(last):
    def watch(generation):
        if generation.number == last:
            raise KeyboardInterrupt

    return watch


def test_the_swarm_finds_the_bottom_of_a_bowl():
    random = np.random.default_rng(0)
    bottom = np.array([0.2, 0.9, 0.5, 0, 0.7])
    swarm = Swarm.at(random.uniform(size=(20, 5)))
    for _ in range(40):
        swarm.remember(((swarm.positions - bottom) ** 2).sum(axis=1))
        swarm.move(random)
    assert swarm.best_positions[swarm.leader] == pytest.approx(bottom, abs=0.01)


def test_each_frame_counts_alike_in_the_relative_fitness():
    start = np.array([[90.0, 10], [0.75, 0.25]])
    assert paper_fitness(start * [[1], [0.5]], start) == 0.75
    assert paper_fitness(start * 0, start * 0) == 1


def test_right_pixels_are_not_bought_with_wrong_ones():
    def fitness(right, wrong):
        return node_fitness(np.array([[1, 1, right, wrong]]), np.array([[1, 1, 0.7, 0.05]]))

    assert fitness(0.73, 0.05) < fitness(0.7, 0.04) < fitness(0.7, 0.05) == 1
    assert fitness(0.72, 0.06) > 1 and fitness(0.69, 0.04) > 1


@pytest.mark.parametrize("start", [POOR, None], ids=["poor start", "random swarm"])
def test_training_beats_its_start_on_frames_that_were_not_fitted(train, start):
    result = train(replace(RECIPE, start=start, particles=16, generations=12))
    assert result.held_out.frames == 6
    assert result.held_out.total_mm("result") < 0.97 * result.held_out.total_mm("start")
    assert result.beats_start == ("better than the start" in remarks(result)[-1]) == bool(start)
    assert result.model == result.found
    fitness = [generation.leader.fitness for generation in result.history]
    assert fitness == sorted(fitness, reverse=True)


def test_the_scores_are_those_of_the_model_that_comes_out(train):
    result = train(replace(RECIPE, start=None))
    completer, frames = Completer(result.model, "cpu"), Scenes("a" * 9)
    fitted = [frames[int(name)] for name in result.fitted_names]
    scores = [score(completer.complete(f.rgb, f.sparse), f.truth) for f in fitted]
    total_mm = np.mean([each.rmse_mm + each.mae_mm for each in scores])
    assert result.fitted.total_mm("result") == pytest.approx(total_mm)
    assert result.history[-1].leader.fitness == pytest.approx(total_mm / 1000, rel=1e-4)


def test_the_pull_keeps_the_result_near_the_start(train):
    assert train(replace(RECIPE, pull=1e6)).history[-1].leader.fitness == 1
    assert train(replace(RECIPE, pull=0)).history[-1].leader.fitness < 0.95


def test_a_worse_result_is_called_worse_and_is_written_only_on_request(train):
    crippled = Constraints.parse(fix=["reversible=0", "gabor.0.sigma=6"], only=["amle.relax"])
    result = train(replace(RECIPE, start=DEFAULTS, constraints=crippled, generations=1))
    assert "WORSE than the start. The file has the start's values" in remarks(result)[-1]
    assert result.model == DEFAULTS != result.found
    untested = train(replace(result.recipe, held_out=0))
    assert untested.model == result.found and not untested.beats_start


@pytest.mark.parametrize(("held_out", "why"), [(6, "within the spread"), (1, "from chance")])
def test_a_gain_that_the_frames_cannot_tell_from_chance_keeps_the_start(train, held_out, why):
    result = train(replace(RECIPE, start=DEFAULTS, held_out=held_out, pull=1e6, generations=1))
    change = replace(result.held_out.change, change=-0.02, margin=0.03 if held_out > 1 else None)
    for each in (result, replace(result, held_out=replace(result.held_out, change=change))):
        assert not each.beats_start and each.model == DEFAULTS
        assert why in remarks(each)[-1] and "the start's values" in remarks(each)[-1]


def test_the_seed_decides_the_model_and_the_threads_do_not(train):
    model = train().found
    assert train(machine=Machine("cpu", 2)).found == model
    assert train(replace(RECIPE, seed=1)).found != model


def test_a_cluster_that_loses_a_worker_gives_the_same_model(train):
    with local_cluster(2) as local:

        def lose_a_worker(generation):
            if generation.number == 2:
                local.workers[0].kill()

        spread = train(machine=Machine("cpu", 1, local.address), watch=lose_a_worker)
        assert local.workers[0].poll() is not None
    assert spread.history == train().history


@pytest.mark.parametrize("target", CUDA_TARGETS)
def test_the_cuda_back_end_trains_to_the_same_scores(train, target):
    recipe = replace(RECIPE, start=DEFAULTS, frames=1, particles=3, generations=2, held_out=1)
    with running_on(target) as backend:
        on_cuda = train(recipe, Machine(backend))
    assert on_cuda.backend == "cuda"
    for ours, theirs in zip(on_cuda.history, train(recipe).history, strict=True):
        assert ours.leader.rmse_mm == pytest.approx(theirs.leader.rmse_mm, rel=1e-3)


@pytest.mark.parametrize("last", [1, 4, 6])
def test_resuming_ends_in_the_same_model(train, last):
    whole = train()
    with pytest.raises(KeyboardInterrupt):
        train(watch=interrupt_after(last))
    seen = []
    assert train(resume=True, watch=seen.append).history == whole.history
    assert [generation.number for generation in seen] == [*range(last + 1, 7)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"particles": 11}, r"differs in its particles \(10 there, 11 here\)"),
        ({"frames": 2}, "differs in its frames"),
        ({"start": replace(POOR, amle=Amle())}, "differs in its start values"),
        ({"constraints": Constraints.parse(paper=True)}, "differs in its search space"),
        ({"generations": 2}, "at generation 6, past the 2"),
    ],
)
def test_another_search_does_not_resume_a_checkpoint(train, change, message):
    train()
    with pytest.raises(SdsmError, match=message):
        train(replace(RECIPE, **change), resume=True)


@pytest.mark.parametrize(
    ("content", "message"),
    [('{"format": 2}', "has format 2"), ('{"format": 1, "sett', "damaged"), ("[]", "damaged")],
)
def test_a_newer_or_damaged_checkpoint_is_refused(train, tmp_path, content, message):
    (tmp_path / "checkpoint").write_text(content)
    with pytest.raises(SdsmError, match=message):
        train(resume=True)


@pytest.mark.parametrize("start", [POOR, None])
def test_every_leader_keeps_to_the_budget(train, start):
    assert COSTS.ms(POOR) > 10
    result = train(replace(RECIPE, start=start, budget_ms=3, costs=COSTS))
    assert all(COSTS.ms(generation.model) <= 3 for generation in result.history)
    unproven = replace(result, held_out=None)
    assert COSTS.ms(unproven.model) <= 3 and not unproven.beats_start


def test_a_stage_is_left_out_only_when_shrinking_is_not_enough():
    costs = replace(COSTS, prices_ms=COSTS.prices_ms | {"prefilter": {"rows": 1}})
    space = SearchSpace(DEFAULTS, DEFAULTS.sensor, Constraints.parse())
    ample, tight, tiny = (
        space.model(Budget(ms, costs).enforce(space, space.origin)) for ms in (30, 22, 5)
    )
    assert ample == DEFAULTS
    assert tight.seed.reach_x < DEFAULTS.seed.reach_x and not tight.prefilter.is_off
    assert tiny.prefilter.is_off and tiny.seed == DEFAULTS.seed


def test_a_budget_that_nothing_fits_names_the_least(train):
    with pytest.raises(SdsmError, match=r"nothing fits --budget-ms 1: .* takes 1.41 ms"):
        train(replace(RECIPE, budget_ms=1, costs=COSTS))


def test_the_stages_are_timed_once_and_the_checkpoint_keeps_the_costs(train, tmp_path, monkeypatch):
    recipe = replace(RECIPE, budget_ms=1e4)
    with pytest.raises(KeyboardInterrupt):
        train(recipe, watch=interrupt_after(2))
    costs = CostModel.from_record(json.loads((tmp_path / "checkpoint").read_text())["cost_model"])
    assert costs.measured_on == "the cpu back end at 64×40" and costs.ms(DEFAULTS) > 0
    monkeypatch.delattr(Completer, "stage_seconds")
    assert train(recipe, resume=True).budget.costs == costs


def test_fitted_prices_predict_models_that_were_not_timed():
    def stage_ms(model):
        sweep = 0.01 * (2 * model.amle.radius + 1) ** 2
        seed = 0.3 + 0.002 * (2 * model.seed.reach_x + 1) * (2 * model.seed.reach_y + 1)
        return dict.fromkeys(work(model), 0.1) | {"amle": model.amle.sweeps * sweep, "seed": seed}

    space = SearchSpace(DEFAULTS, DEFAULTS.sensor, Constraints.parse())
    points = np.random.default_rng(0).uniform(size=(50, len(space.axes)))
    models = [space.model(point) for point in points]
    costs = CostModel.fit(models[:32], [stage_ms(model) for model in models[:32]], "paper")
    for model in models[32:]:
        assert costs.ms(model) == pytest.approx(sum(stage_ms(model).values()), rel=0.01)


def test_the_model_records_the_sensor_it_was_trained_for(train):
    street = Street(1, scale=0.25)
    sensor = train(replace(RECIPE, frames=1, generations=1), data=street).found.sensor
    assert sensor.focal_px == 180
    assert sensor.density == pytest.approx(return_density(street[0].sparse), rel=0.005)


def test_a_start_made_for_more_beams_is_pointed_out(train, caplog):
    recipe = replace(RECIPE, frames=1, particles=1, generations=1)
    train(recipe)
    assert "lidar16" not in caplog.text
    train(recipe, data=Thinned(Street(1, scale=0.5), 16))
    assert "lidar16" in caplog.text
