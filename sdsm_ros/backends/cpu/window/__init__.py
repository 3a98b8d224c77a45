"""The window seed and its sweep memory. Released models rely on them, so they are frozen."""
