"""The swarm's generations."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sdsm_ros.training.checkpoint import Checkpoint, Leader
from sdsm_ros.training.cost import Budget
from sdsm_ros.training.fitness import FrameErrors, node_fitness, paper_fitness
from sdsm_ros.training.space import Points, SearchSpace
from sdsm_ros.training.swarm import Swarm


@dataclass(frozen=True)
class Search:
    space: SearchSpace
    seed: int
    pull: float | None  # towards the start. None is the paper's random swarm and plain fitness
    budget: Budget | None = None
    as_node: bool = False

    def first_swarm(self, particles: int) -> Swarm:
        random = self._random(0)
        if self.pull is not None:
            return Swarm.at(self.space.around_start(particles, random))
        return Swarm.at(random.uniform(size=(particles, len(self.space.axes))))

    def advance(self, state: Checkpoint, generations: int, errors: FrameErrors) -> Iterator[Leader]:
        """Take `state` on to `generations`, and yield the leader after each one."""
        swarm, space = state.swarm, self.space
        while len(state.history) < generations:
            if state.history:
                swarm.move(self._random(len(state.history)))
            if self.budget:
                swarm.positions = np.array([self.budget.enforce(space, p) for p in swarm.positions])
            swarm.remember(self.fitness(swarm.positions, errors))
            point, fitness = swarm.best_positions[swarm.leader], swarm.best_fitness[swarm.leader]
            rmse_mm, mae_mm = (errors.of([space.model(point)])[0].mean(axis=0)[:2] * 1e3).tolist()
            state.history.append(Leader(point.tolist(), float(fitness), rmse_mm, mae_mm))
            yield state.history[-1]

    def fitness(self, points: Points, errors: FrameErrors) -> Points:
        models = [self.space.model(point) for point in points]
        start = None if self.pull is None else errors.of([self.space.model(self.space.origin)])[0]
        judge = node_fitness if self.as_node else paper_fitness
        fitness = np.array([judge(each, start) for each in errors.of(models)])
        if self.pull:
            fitness += self.pull * np.array([self.space.squared_distance(p) for p in points])
        if self.budget:
            fitness[[not self.budget.allows(model) for model in models]] = np.inf
        return fitness

    def _random(self, generation: int) -> np.random.Generator:
        """A stream per generation, so that a checkpoint needs no generator state."""
        return np.random.default_rng([self.seed, 1, generation])
