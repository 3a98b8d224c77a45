"""The window seed. Released models rely on it, so it is frozen."""
