"""Fitting the weights of the quadrant seed's network. Only this folder needs JAX."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib.util import find_spec

from sdsm_ros.backends.cpu.backend import usable_cores
from sdsm_ros.errors import SdsmError
from sdsm_ros.io.datasets.dataset import Dataset
from sdsm_ros.model import Model, Network
from sdsm_ros.training.network.examples import draw_examples

STEPS = 100_000  # from nothing
REFIT_STEPS = 4_000
_STEPS_PER_EXAMPLE, _MOST_EXAMPLES = 16, 3200  # those take 1 GB


def fit_weights(
    model: Model,
    sources: Sequence[Dataset],
    *,
    seed: int = 0,
    steps: int | None = None,
    threads: int = 0,
    watch: Callable[[str, int, int], None] = lambda job, done, total: None,
) -> Model:
    """`model` with its network refitted, or fitted from random weights if it has none.

    The frames need no ground truth. `watch` gets a job's name, and how much of it is done.
    """
    if not model.has_quadrant_seed:
        raise SdsmError("only a model with the quadrant seed, such as open, has weights to fit")
    if find_spec("jax") is None:
        raise SdsmError("fitting the weights needs JAX: pip install jax")
    from sdsm_ros.training.network.descent import descend

    steps = steps or (STEPS if model.network == Network() else REFIT_STEPS)
    count = min(max(steps // _STEPS_PER_EXAMPLE, 8), _MOST_EXAMPLES)
    examples = draw_examples(model, sources, count, seed, threads or usable_cores(), watch)
    network = descend(model.network, examples, steps, seed, watch)
    gains = replace(model.quadrants, contrast=1.0, colour=1.0)
    return replace(model, network=network, quadrants=gains)
