"""The particle swarm that determines a model."""
