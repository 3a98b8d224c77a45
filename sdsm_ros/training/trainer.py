"""One training: from data sets and a recipe to a model with its scores."""

import hashlib
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sdsm_ros import __version__
from sdsm_ros.errors import SdsmError
from sdsm_ros.io.datasets import Dataset, Frame
from sdsm_ros.io.datasets.dataset import GROUND_TRUTH, NEIGHBOURING_SWEEPS
from sdsm_ros.io.datasets.layers.hiding import HIDDEN_CAVEAT, HIDDEN_RETURNS, measured
from sdsm_ros.model import Model, Sensor
from sdsm_ros.model.advice import density_advice
from sdsm_ros.pipeline import Completer
from sdsm_ros.returns import return_density
from sdsm_ros.training.checkpoint import START_VALUES, Checkpoint, Leader
from sdsm_ros.training.constraints import Constraints
from sdsm_ros.training.cost import Budget, CostModel, latency_ms, measure_costs
from sdsm_ros.training.filled import FilledFrames
from sdsm_ros.training.fitness import Load, Machine, frame_errors
from sdsm_ros.training.names import Values, flatten, matching
from sdsm_ros.training.network import fit_weights
from sdsm_ros.training.published import PublishedFrames, measured_tolerances, replayed
from sdsm_ros.training.refit import frames_for_network, in_stretches
from sdsm_ros.training.scoring import Comparison, compare
from sdsm_ros.training.search import Search
from sdsm_ros.training.selection import Candidates, split
from sdsm_ros.training.space import DEFAULTS, REFERENCE_SENSOR, SearchSpace, readable

_log = logging.getLogger(__name__)
_LATENCY_REPEATS = 21


@dataclass(frozen=True)
class Recipe:
    """With the data, all that decides which model comes out."""

    start: Model | None  # None is the paper's random swarm
    constraints: Constraints = field(default_factory=Constraints.parse)
    frames: int = 4
    particles: int = 40
    generations: int = 30
    seed: int = 0
    pull: float = 0.1
    held_out: int | None = 8  # None is every frame that is not fitted
    budget_ms: float | None = None
    costs: CostModel | None = None  # in place of timing this machine
    fit_weights: bool = False
    fit_steps: int | None = None  # None suits the start
    start_name: str = ""  # for the checkpoint


@dataclass(frozen=True)
class Generation:
    number: int
    model: Model
    leader: Leader


@dataclass(frozen=True)
class Training:
    recipe: Recipe
    found: Model  # by the search
    history: list[Generation]
    fitted_names: list[str]
    fitted: Comparison
    held_out: Comparison | None
    measured: Comparison | None  # the held-out frames on hidden returns, if they have labels
    held_out_from: str
    backend: str
    budget: Budget | None
    measured_ms: float | None  # the result's latency here, if there is a budget
    notes: list[str]  # about the data
    retired: Values  # of a resumed search: parameters that act no more
    has_labels: bool

    @property
    def beats_start(self) -> bool:
        held, proof = self.held_out, self.measured if self.has_labels else self.held_out
        is_no_worse = held and held.change.change < 0 and not held.is_a_trade  # labels show less
        return bool(self.recipe.start and is_no_worse and proof and proof.is_a_gain)

    @property
    def keeps_start(self) -> bool:
        """Unless it is beaten, or over the budget, or the user wants no test."""
        start = self.recipe.start
        is_usable = start is not None and (not self.budget or self.budget.allows(start))
        return is_usable and self.recipe.held_out != 0 and not self.beats_start

    @property
    def model(self) -> Model:
        return self.recipe.start if self.recipe.start and self.keeps_start else self.found


def train(
    sources: Sequence[Dataset],
    recipe: Recipe,
    machine: Machine,
    checkpoint: Path,
    *,
    validation: Sequence[Dataset] = (),
    resume: bool = False,
    watch: Callable[[Generation], None] = lambda generation: None,
    watch_fit: Callable[[str, int, int], None] = lambda job, done, total: None,
) -> Training:
    """Save `checkpoint` after each generation, then call `watch`. The caller removes the file."""
    base = recipe.start or DEFAULTS
    state = _resumed(checkpoint, recipe.generations) if resume else None
    # A search of an earlier release goes on with the score that it had.
    as_node = is_scored_as_node(sources) and not (state and state.settings.get("score") is None)
    constraints = recipe.constraints.for_score(base, as_node).for_start(base)
    completer = Completer(base, machine.backend, machine.threads)
    if not machine.cluster:
        machine = replace(machine, backend=completer.backend_name)
    chosen = split(sources, validation, recipe.frames, recipe.held_out, recipe.seed)
    if recipe.fit_weights:
        chosen = in_stretches(sources, chosen)
    frames = list(chosen.fitted.values())
    if not any(source.is_recording for source in sources):  # so nothing is held
        constraints = constraints.holding({name: flatten(base)[name] for name in matching("scene")})
    elif as_node:
        constraints = constraints.holding(measured_tolerances(frames, base.scene))
    constraints = constraints.holding(state.pinned if state else {})
    sensor = _sensor(frames, base, constraints.seed_kind(base))
    if recipe.start and density_advice(recipe.start, frames[0].sparse, frames[0].focal_px):
        _log.warning(
            "the start model was made for another density of returns than these frames' %.2f%%; "
            "a start that suits it, such as open or lidar16, or a lower --pull does better",
            100 * sensor.density,
        )
    space = SearchSpace(base, sensor, constraints)
    settings = _settings(recipe, space, frames) | {"score": "the node's" if as_node else None}
    is_foreign = state is not None and _take_over(state, checkpoint, settings, sources)

    costs = state.costs if state else recipe.costs
    budget = None
    if recipe.budget_ms is not None:
        budget = Budget(recipe.budget_ms, costs or measure_costs(completer, space, frames[0]))
        budget.check(space)

    def compared(models: dict[str, Model], some: Candidates, most: int | None) -> Comparison | None:
        drawn = some.draw(most, np.random.default_rng([recipe.seed, 2]))
        stretch_of = chosen.stretch_of if some.places == chosen.held_out.places else None
        return compare(completer, models, as_node, some.sources, drawn, stretch_of)

    refitted = state.refitted if state else None
    if recipe.fit_weights and not refitted:
        origin = space.model(space.origin)
        seen = frames_for_network(sources, chosen, is_scored=recipe.held_out != 0)
        refitted = fit_weights(
            origin, seen, seed=recipe.seed, steps=recipe.fit_steps, threads=machine.threads,
            watch=watch_fit,
        )  # fmt: skip
        if as_node and recipe.held_out != 0:  # or a loss here could hide in the swarm's gain
            models = {"start": origin, "result": refitted}
            trial = compared(models, Candidates([*map(measured, sources)], [*chosen.fitted]), None)
            refitted = refitted if trial and trial.is_a_gain else origin
    if refitted:
        space = SearchSpace(refitted, sensor, constraints)
    search = Search(space, recipe.seed, recipe.pull if recipe.start else None, budget, as_node)
    if state is None:
        swarm = search.first_swarm(recipe.particles)
        costs = budget.costs if budget else None
        state = Checkpoint(settings, costs, swarm, [], recipe.start_name, refitted, recipe.start)

    def generation(number: int) -> Generation:
        leader = state.history[number - 1]
        return Generation(number, space.model(np.array(leader.point)), leader)

    load: Load = partial(FilledFrames, frames, base)
    if as_node:
        _log.info("holding the scene of each frame")
        replays = [*replayed(completer, space.scenes(), sources, chosen.fitted)]
        load = partial(PublishedFrames, replays, space.model(space.origin))
    with frame_errors(load, machine) as errors:
        if is_foreign and state.history:
            state.swarm.best_fitness = search.fitness(state.swarm.best_positions, errors)
        state.save(checkpoint)
        for _ in search.advance(state, recipe.generations, errors):
            state.save(checkpoint)
            watch(generation(len(state.history)))
    if not np.isfinite(state.history[-1].fitness):
        raise SdsmError("no particle kept to the budget; raise it, or use more particles")

    history = [generation(number + 1) for number in range(recipe.generations)]
    model = replace(history[-1].model, terms=_terms(base, sources))
    models = {"start": recipe.start or history[0].model, "result": model}
    fitted = compare(completer, models, as_node, sources, chosen.fitted.items())
    assert fitted is not None
    held_out = chosen.held_out
    has_labels = any(source.truth_kind == NEIGHBOURING_SWEEPS for source in held_out.sources)
    hidden = replace(held_out, sources=[*map(measured, held_out.sources)])
    return Training(
        recipe=recipe,
        found=model,
        history=history,
        fitted_names=[frame.name for frame in frames],
        fitted=fitted,
        held_out=compared(models, held_out, recipe.held_out),
        measured=compared(models, hidden, recipe.held_out) if has_labels else None,
        has_labels=has_labels,
        held_out_from=chosen.held_out_from,
        backend=completer.backend_name,
        budget=budget,
        measured_ms=latency_ms(completer, model, frames[0], _LATENCY_REPEATS) if budget else None,
        notes=[HIDDEN_CAVEAT] * any(source.truth_kind == HIDDEN_RETURNS for source in sources),
        retired=state.retired,
    )


def is_scored_as_node(sources: Sequence[Dataset]) -> bool:
    """Ground truth keeps the paper's RMSE + MAE of the filled map."""
    return all(source.truth_kind != GROUND_TRUTH for source in sources)


def _terms(start: Model, sources: Sequence[Dataset]) -> str:
    """The start's go on, and recorded data may bring its own."""
    if recorded := ", ".join(source.description for source in sources if not source.is_drawn):
        own = start.terms or "The start stated none."
        return f"{own} Then trained on {recorded}, whose terms apply too."
    return start.terms


def _sensor(frames: Sequence[Frame], start: Model, seed_kind: str) -> Sensor:
    """The middle camera's focal length, and the density that the frames would have there."""
    if seed_kind == "quadrant":  # which suits any density, and is scaled to any camera
        return Sensor(start.sensor.focal_px or REFERENCE_SENSOR.focal_px)
    known = sorted(frame.focal_px for frame in frames if frame.focal_px)
    focal_px = round(known[len(known) // 2], 4) if known else 0.0
    densities = [
        return_density(frame.sparse) * (frame.focal_px / focal_px if frame.focal_px else 1) ** 2
        for frame in frames
    ]
    return Sensor(focal_px, readable(min(float(np.median(densities)), 1)))


def _settings(recipe: Recipe, space: SearchSpace, frames: Sequence[Frame]) -> dict[str, Any]:
    pixels = hashlib.sha256()
    for frame in frames:
        for image in (frame.rgb, frame.sparse, frame.truth):
            pixels.update(np.ascontiguousarray(image).data)
    model = space.model(space.origin)
    start, weights = flatten(model), hashlib.sha256(np.array(model.network.weights).data)
    return {
        "seed": recipe.seed,
        "particles": recipe.particles,
        "pull": recipe.pull if recipe.start else "none",
        "budget": recipe.budget_ms,
        "frames": pixels.hexdigest(),
        "search space": " ".join(f"{axis.name}={axis.low}:{axis.high}" for axis in space.axes),
        START_VALUES: " ".join(f"{name}={value}" for name, value in start.items()),
        # None is what a checkpoint without the key means.
        "start weights": weights.hexdigest() if model.has_quadrant_seed else None,
        "use of --fit-weights": f"{recipe.fit_steps} steps" if recipe.fit_weights else None,
    }


def _resumed(path: Path, generations: int) -> Checkpoint | None:
    if not path.exists():
        _log.warning("there is no %s, so the search starts from the beginning", path)
        return None
    state = Checkpoint.load(path)
    if len(state.history) > generations:
        raise SdsmError(
            f"{path} is at generation {len(state.history)}, past the {generations} asked for"
        )
    return state


def _take_over(
    state: Checkpoint, path: Path, settings: dict[str, Any], sources: Sequence[Dataset]
) -> bool:
    """Check that `state` is this search's. True if another release wrote it, which may have scored
    or labelled the frames otherwise."""
    is_foreign = state.release != __version__
    is_labelled = any(source.truth_kind == NEIGHBOURING_SWEEPS for source in sources)
    if state.settings.get("frames") is None or (is_foreign and is_labelled):
        state.settings["frames"] = settings["frames"]
    state.check(path, settings)
    if is_foreign:
        _log.info("another release wrote %s, so its particles are scored again", path)
    _log.info("resuming after generation %d", len(state.history))
    return is_foreign
