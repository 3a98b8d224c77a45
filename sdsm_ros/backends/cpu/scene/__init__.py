"""The work of the scene's memory on each return."""
