"""Gradient descent on the network's weights, with JAX on the CPU."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from sdsm_ros.backends.constants import MAX_LOGIT
from sdsm_ros.model import Network
from sdsm_ros.model.network import LAYERS, MAX_WEIGHT
from sdsm_ros.training.network.examples import SITES, Examples

Layers = dict[str, Any]

_FRAMES, _SITES = 8, 128  # per step
_PEAK_RATE, _REFIT_RATE, _DECAY = 0.02, 0.002, 0.003
_LIKELIHOOD = 0.15  # its weight beside the logarithm of the errors
_DIGITS = 4
_STEPS_AT_ONCE = 100


def predict(layers: Layers, batch: Examples) -> tuple[Any, Any, Any]:
    """Each candidate's weight, depth and expected error, as the kernels compute them."""

    def layer(name: str, values: Any) -> Any:
        return values @ layers[name][:-1] + layers[name][-1]

    is_there = batch.prior > 0
    lower = jax.nn.relu(layer("first", batch.inputs.astype(jnp.float32)))
    shares = 0.5 * (batch.prior + is_there / is_there.sum(-1, keepdims=True))
    context = (shares[..., None] * lower).sum(-2, keepdims=True) @ layers["context"]
    outputs = layer("last", jax.nn.relu(layer("second", lower) + context))
    liking, flattening, extending, doubt, bridging = jnp.moveaxis(outputs, -1, 0)
    opening = batch.opening[..., None]
    weight = batch.prior * jnp.exp(jnp.clip(opening * liking, -MAX_LOGIT, MAX_LOGIT))
    rise = batch.rise + opening * jax.nn.sigmoid(-extending) * (batch.extended_rise - batch.rise)
    rise *= 1 - opening * jax.nn.sigmoid(-flattening)
    rise += opening * jax.nn.sigmoid(-bridging) * (batch.bridge_rise - rise)
    depth = 1 / jnp.clip(batch.inverse + rise, 0.5 * batch.inverse, 2 * batch.inverse)
    error = depth * batch.error_share * jnp.exp(jnp.clip(opening * doubt, -MAX_LOGIT, MAX_LOGIT))
    return weight / weight.sum(-1, keepdims=True), depth, error


def loss(layers: Layers, batch: Examples) -> Any:
    """Smooth depth's errors, and how unlikely the truth is if it lies near one of the values.

    The second makes the weights fit for sharp depth, and the errors fit for confidence.
    """
    weight, depth, error = predict(layers, batch)
    miss = (weight * depth).sum(-1) - batch.truth
    square = (batch.share * miss**2).mean(-1) + batch.gated_errors[:, 0]
    magnitude = (batch.share * jnp.abs(miss)).mean(-1) + batch.gated_errors[:, 1]
    truth = batch.truth[..., None]
    error += 0.002 * truth
    density = truth / error * (1 + jnp.abs(depth - truth) / (2 * error)) ** -3
    surprise = -jnp.log((weight * density).sum(-1) + 1e-3)
    surprise = (batch.share * surprise).sum(-1) / batch.share.sum(-1)
    return (jnp.log(0.5 * jnp.sqrt(square) + magnitude + 1e-6) + _LIKELIHOOD * surprise).mean()


def _adam_step(state: Any, step: Any) -> Any:
    (layers, means, squares), (batch, rate, number) = map(dict, state), step
    gradients = jax.grad(loss)(layers, batch)
    length = jnp.sqrt(sum(jnp.sum(gradient**2) for gradient in gradients.values()))
    for name, raw in gradients.items():
        gradient = jnp.nan_to_num(raw / jnp.maximum(length, 1))
        means[name] = 0.9 * means[name] + 0.1 * gradient
        squares[name] = 0.99 * squares[name] + 0.01 * gradient**2
        spread = jnp.sqrt(squares[name] / (1 - 0.99**number)) + 1e-8
        move = means[name] / (1 - 0.9**number) / spread + _DECAY * layers[name]
        layers[name] = layers[name] - rate * move
    return (layers, means, squares), None


def descend(
    start: Network,
    examples: Examples,
    steps: int,
    seed: int,
    watch: Callable[[str, int, int], None],
) -> Network:
    random, is_new = np.random.default_rng(seed), start == Network()
    layers = {name: layer.astype(np.float32) for name, layer in start.layers.items()}
    if is_new:
        for name, shape in LAYERS.items():
            spread = 0.02 if name == "last" else shape[0] ** -0.5
            layers[name] = random.normal(0, spread, shape).astype(np.float32)
        layers["last"][-1, -1] = 2  # few gaps are to be bridged
    zeros = {name: np.zeros_like(layer) for name, layer in layers.items()}
    state = layers, zeros, zeros
    with jax.default_device(jax.devices("cpu")[0]):
        advance = jax.jit(partial(jax.lax.scan, _adam_step))
        for first in range(0, steps, _STEPS_AT_ONCE):
            watch("fitting the weights", first, steps)
            numbers = np.arange(first, min(first + _STEPS_AT_ONCE, steps), dtype=np.float32) + 1
            frames = random.integers(len(examples.truth), size=(len(numbers), _FRAMES))
            runs = random.integers(SITES // _SITES, size=frames.shape)
            parts = [
                part.reshape(len(part), -1, _SITES, *part.shape[2:])[frames, runs]
                for part in examples[:-1]
            ]
            batches = Examples._make([*parts, examples.gated_errors[frames]])
            done = numbers / steps
            rates = (_PEAK_RATE if is_new else _REFIT_RATE) * np.minimum(
                20 * done, (1 - done) / 0.95
            )
            state = jax.block_until_ready(advance(state, (batches, rates, numbers))[0])
    watch("fitting the weights", steps, steps)
    weights = np.concatenate([np.asarray(state[0][name], np.float64).ravel() for name in LAYERS])
    return Network(tuple(weights.clip(-MAX_WEIGHT, MAX_WEIGHT).round(_DIGITS).tolist()))
