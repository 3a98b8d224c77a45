"""Global-best particle swarm optimisation in the unit cube."""

from dataclasses import dataclass

import numpy as np

from sdsm_ros.training.space import Points

_INERTIA = 0.6
_ATTRACTION = 1.5  # to a particle's own best and to the swarm's alike
_MAX_SPEED = 0.25


@dataclass
class Swarm:
    positions: Points  # particles × axes
    velocities: Points
    best_positions: Points
    best_fitness: Points

    @classmethod
    def at(cls, positions: Points) -> "Swarm":
        unknown = np.full(len(positions), np.inf)
        return cls(positions, np.zeros_like(positions), positions.copy(), unknown)

    @property
    def leader(self) -> int:
        return int(np.argmin(self.best_fitness))

    def remember(self, fitness: Points) -> None:
        """Take in the fitness at the current positions. Lower is better, and NaN never wins."""
        improved = fitness < self.best_fitness
        self.best_fitness[improved] = fitness[improved]
        self.best_positions[improved] = self.positions[improved]

    def move(self, random: np.random.Generator) -> None:
        own, shared = _ATTRACTION * random.uniform(size=(2, *self.positions.shape))
        velocities = (
            _INERTIA * self.velocities
            + own * (self.best_positions - self.positions)
            + shared * (self.best_positions[self.leader] - self.positions)
        )
        self.velocities = np.clip(velocities, -_MAX_SPEED, _MAX_SPEED)
        self.positions = np.clip(self.positions + self.velocities, 0, 1)
