"""A drawn robot in a depot, and the costmaps that it keeps. `scripts/costmaps.py` runs it."""
