"""The demo, the player and the scorer, around a live node."""
