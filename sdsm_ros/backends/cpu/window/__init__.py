"""The window seed. Released models rely on its exact results."""
