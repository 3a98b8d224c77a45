"""What the network is fitted on: sites with a truth, with the inputs that the kernels give them."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import cycle
from typing import NamedTuple

import numpy as np

from sdsm_ros.arrays import Array
from sdsm_ros.backends.constants import ERROR_PER_RADIAN, ERROR_SHARE
from sdsm_ros.backends.cpu import candidates as names
from sdsm_ros.backends.cpu.backend import CpuBackend
from sdsm_ros.backends.cpu.quadrants import QuadrantStages
from sdsm_ros.backends.stage_options import StageOptions
from sdsm_ros.errors import SdsmError
from sdsm_ros.io.datasets.dataset import Dataset
from sdsm_ros.io.datasets.sources.scenes import shot
from sdsm_ros.model import Model, for_focal_length
from sdsm_ros.model.lattice import pitch_of, step_for
from sdsm_ros.model.network import INPUTS, SHARED_INPUTS
from sdsm_ros.model.seeds import ON_IMAGE
from sdsm_ros.returns import is_return
from sdsm_ros.training.network.variations import Original, Task, drawn_tasks, load, vary

SITES = 1024  # per example
_LOOKED_AT = 6000
_DRAWN_SHARE = 0.35
_OWN_SCENES = range(10**7, 10**7 + 4096)  # past those that DATA can name
_AT_ONCE = 16
_MOST_FRAMES = 64  # of each source, which bounds the memory


class Examples(NamedTuple):
    """The axes are example, site and quadrant, as far as each has them."""

    inputs: Array  # and input
    prior: Array
    inverse: Array
    rise: Array
    extended_rise: Array
    bridge_rise: Array
    error_share: Array
    opening: Array
    truth: Array
    share: Array  # of the frame's truth that each site stands for
    gated_errors: Array  # what the sites that skip the network add to the mean square and magnitude


def draw_examples(
    model: Model,
    sources: Sequence[Dataset],
    count: int,
    seed: int,
    workers: int,
    watch: Callable[[str, int, int], None],
) -> Examples:
    """Drawn scenes always have a share. That of a recording grows with the root of its frames."""
    random = np.random.default_rng(seed)
    drawn = [int(each.name_of(at)) for each in sources if each.is_drawn for at in range(len(each))]
    recorded = [source for source in sources if not source.is_drawn]
    chosen = [random.permutation(len(source))[:_MOST_FRAMES] for source in recorded]
    shares = np.sqrt([len(indices) for indices in chosen])
    scenes = cycle(random.permutation(drawn or _OWN_SCENES).tolist())

    @lru_cache(maxsize=2 * _MOST_FRAMES)
    def original(source: int, index: int) -> Original:
        return load(recorded[source], index, model.sensor.focal_px)

    def choose() -> Original | int:
        if not recorded or random.random() < _DRAWN_SHARE:
            return int(next(scenes))
        source = int(random.choice(len(recorded), p=shares / shares.sum()))
        return original(source, int(random.choice(chosen[source])))

    def pair_from(choice: Original | int, own_seed: int) -> list[Examples | None]:
        random = np.random.default_rng(own_seed)  # so the threads' order does not matter
        if isinstance(choice, int):
            tasks = drawn_tasks(shot(choice), random)
        else:
            tasks = [vary(choice, random), vary(choice, random)]
        return [_example(model, task, random) for task in tasks]

    examples: list[Examples] = []
    has_recorded = not recorded
    with ThreadPoolExecutor(min(workers, _AT_ONCE)) as pool:
        while len(examples) < count:
            watch("drawing examples", len(examples), count)
            choices = [choose() for _ in range(min(_AT_ONCE, count))]
            pairs = pool.map(pair_from, choices, random.integers(2**62, size=len(choices)))
            for choice, pair in zip(choices, pairs, strict=True):
                examples += filter(None, pair)
                has_recorded |= isinstance(choice, Original) and any(pair)
    if not has_recorded:
        raise SdsmError("the frames have too few returns to fit the network on")
    watch("drawing examples", count, count)
    return Examples(*map(np.stack, zip(*examples, strict=True)))


def _example(model: Model, task: Task, random: np.random.Generator) -> Examples | None:
    if not is_return(task.sparse).any():
        return None
    backend, model = CpuBackend(1), for_focal_length(model, task.focal_px)
    frame = backend.upload(task.rgb, task.sparse)
    backend.run_stages(frame, model, StageOptions(), model.kind.on_returns)
    options = StageOptions(step=step_for(model, pitch_of(*backend.spacings(frame))))
    backend.run_stages(frame, model, options, ON_IMAGE[: ON_IMAGE.index("seed")])
    stages = QuadrantStages(backend.run, frame, model, options)
    step, (top, bottom) = stages.step, stages.rows_reached()
    rows, cols = (step * axis for axis in np.nonzero(is_return(task.truth[::step, ::step])))
    some = random.permutation(np.flatnonzero((rows >= top) & (rows < bottom)))[:_LOOKED_AT]
    rows, cols = rows[some], cols[some]
    sheets = stages.sheets(rows, cols)
    is_seeded = sheets[:, names.BLOCKS].min(axis=1) <= model.quadrants.reach // 2
    sheets, truth = sheets[is_seeded], task.truth[rows, cols][is_seeded]
    is_open, prior = sheets[:, -1, 0] > 0, sheets[:, names.PRIOR]
    if is_open.sum() < 16:
        return None
    misses = np.where(prior > 0, 1 / sheets[:, names.PLANAR] - truth[:, None], 0)
    gated = (prior * misses).sum(axis=1)[~is_open]
    # Sites where much can go wrong are drawn more often, and count for less.
    stakes = np.abs(misses).max(axis=1).astype(np.float64)
    chances = is_open * (stakes + 0.5 * stakes[is_open].mean() + 1e-6)
    chances /= chances.sum()
    drawn = random.choice(len(truth), SITES, p=chances)
    sheet = sheets[drawn]
    inputs = sheet[:, names.FIRST_INPUT :][:, :INPUTS].transpose(0, 2, 1).astype(np.float16)
    inputs[..., :SHARED_INPUTS] = inputs[:, :1, :SHARED_INPUTS]
    return Examples(
        inputs,
        sheet[:, names.PRIOR],
        sheet[:, names.INVERSE],
        sheet[:, names.RISE],
        sheet[:, names.EXTENDED_RISE],
        sheet[:, names.BRIDGE_RISE],
        ERROR_SHARE + sheet[:, names.DISTANCE] * np.float32(ERROR_PER_RADIAN / task.focal_px),
        sheet[:, -1, 0],
        truth[drawn],
        (1 / (chances[drawn] * len(truth))).astype(np.float32),
        np.array([np.square(gated).sum(), np.abs(gated).sum()], np.float32) / len(truth),
    )
