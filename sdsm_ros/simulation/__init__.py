"""The renderer and its scenes, which serve the demo, the tests and the fit of the weights."""
