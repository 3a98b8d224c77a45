"""What a structure costs on this machine, so that the swarm can keep to a latency."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sdsm_ros.errors import SdsmError
from sdsm_ros.io.datasets.frame import Frame
from sdsm_ros.model import Bank, Gabor, Model, for_focal_length
from sdsm_ros.model.lattice import step_for
from sdsm_ros.model.seeds import ON_IMAGE
from sdsm_ros.pipeline import Completer
from sdsm_ros.training.names import LATTICE
from sdsm_ros.training.space import Points, SearchSpace, readable

Sampling = tuple[float | None, float]  # the timed frame's focal length, and its returns' pitch
_PROBES = 32
_REPEATS = 5
_SHRINK_STEPS = 20
_SIZES = (".count", ".sigma", ".reach", ".reach_x", ".reach_y", ".radius", ".sweeps")
# What to leave out when shrinking is not enough, and the end of its axis that does so.
_OFF_AT = (("seed.follow_slope", 0.0), ("quadrants.gate", 1.0), ("prefilter.threshold", 1.0))


def work(model: Model, sampling: Sampling | None = None) -> dict[str, dict[str, float]]:
    """By stage, the amounts of work that its time is a weighted sum of.

    Work on a lattice has prices of its own, and falls with the square of the step.
    """
    stages = _work_on_pixels(model)
    if sampling and model.has_quadrant_seed:
        focal_px, pitch = sampling
        share = step_for(for_focal_length(model, focal_px), pitch) ** -2
        for stage in ON_IMAGE:
            amounts = {f"{name}_on_sites": work * share for name, work in stages[stage].items()}
            stages[stage] = amounts | {"resampling": 1}
    return stages


def _work_on_pixels(model: Model) -> dict[str, dict[str, float]]:
    prefilter, amle = model.prefilter, model.amle
    prefilter_rows = 0 if prefilter.is_off else 2 * prefilter.reach_y + 1
    neighbours = (2 * amle.radius + 1) ** 2 - 1
    stages: dict[str, dict[str, float]] = {
        "guide": _bank_work(model.guide_bank),
        "prefilter": {
            "rows": prefilter_rows,
            "window": prefilter_rows * (2 * prefilter.reach_x + 1),
        },
        **_SEED_WORK[model.seed.kind](model),
        "amle": {
            "sweeps": amle.sweeps,
            "distances": neighbours * (amle.sweeps > 0),
            "slopes": neighbours * amle.sweeps,
            "wide_slopes": neighbours * amle.sweeps * (amle.radius > 1),
            "slopes_squared": (neighbours * amle.sweeps) ** 2,  # a long pass outgrows the cache
            "paper_slopes": neighbours * amle.sweeps * (amle.step == "paper"),
        },
        "output": _bank_work(model.depth_bank),
        "other": {},
    }
    return {stage: {"fixed": 1, **amounts} for stage, amounts in stages.items()}


def _window_work(model: Model) -> dict[str, dict[str, float]]:
    seed = model.seed
    rows, columns = 2 * seed.reach_y + 1, 2 * seed.reach_x + 1
    return {
        "seed": {
            "rows": rows,
            "window": rows * columns,
            "vectors": rows * -(-columns // 16),  # a CPU pays for whole vectors of columns
            "slope_window": rows * columns * (seed.follow_slope > 0),
        },
        "fill": {"holes": 1 / (rows * columns)},
    }


def _quadrant_work(model: Model) -> dict[str, dict[str, float]]:
    """The share of the sites that need the network falls slowly as the gate widens."""
    return {"seed": {"network": model.quadrants.gate**-0.5}, "fill": {}}


_SEED_WORK = {"window": _window_work, "quadrant": _quadrant_work}


def _bank_work(bank: Bank) -> dict[str, float]:
    radii = [item.radius for item in bank if isinstance(item, Gabor)]
    return {
        "masks": len(bank) - len(radii),
        "gabors": len(radii),
        "radii": sum(radii),
        "largest_radius": max(radii, default=0),
    }


@dataclass(frozen=True)
class CostModel:
    measured_on: str
    prices_ms: dict[str, dict[str, float]]  # per unit of `work`; what is missing is free
    seed_kind: str = "window"  # of the models that were timed
    sampling: Sampling | None = None  # without it, no lattice was timed

    @classmethod
    def from_record(cls, record: Any) -> "CostModel":
        try:
            prices = {
                stage: {name: float(price) for name, price in priced.items()}
                for stage, priced in record["prices_ms"].items()
            }
            sampling = None
            if record.get("sampling"):
                focal_px, pitch = record["sampling"]
                sampling = focal_px and float(focal_px), float(pitch)
            kind = str(record.get("seed_kind", "window"))
            return cls(str(record["measured_on"]), prices, kind, sampling)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise SdsmError("it holds no cost model; training with --budget-ms adds one") from error

    @classmethod
    def fit(
        cls,
        models: Sequence[Model],
        stage_ms: Sequence[dict[str, float]],
        measured_on: str,
        sampling: Sampling | None = None,
    ) -> "CostModel":
        works, prices = [work(model, sampling) for model in models], {}
        for stage, amounts in works[0].items():
            table = np.array([list(each[stage].values()) for each in works], np.float64)
            fitted = _non_negative_fit(table, np.array([each[stage] for each in stage_ms]))
            named = zip(amounts, fitted, strict=True)
            prices[stage] = {name: float(f"{price:.4g}") for name, price in named if price}
        return cls(measured_on, prices, models[0].seed.kind, sampling)

    def ms(self, model: Model) -> float:
        return sum(
            amount * self.prices_ms.get(stage, {}).get(name, 0)
            for stage, amounts in work(model, self.sampling).items()
            for name, amount in amounts.items()
        )


@dataclass(frozen=True)
class Budget:
    ms: float
    costs: CostModel

    def allows(self, model: Model) -> bool:
        return self.costs.ms(model) <= self.ms

    def check(self, space: SearchSpace) -> None:
        *_, smallest = map(space.model, _ever_smaller(space, space.origin))
        if smallest.seed.kind != self.costs.seed_kind:
            raise SdsmError(
                f"the cost model was timed with the {self.costs.seed_kind} seed, and the search "
                f"has the {smallest.seed.kind} seed. Time the stages again with this --start"
            )
        if not self.allows(smallest):
            raise SdsmError(
                f"nothing fits --budget-ms {self.ms:g}: the smallest structure in the search takes "
                f"{self.costs.ms(smallest):.2f} ms on {self.costs.measured_on}. Raise the budget, "
                "use a smaller image, or leave out the interpolator with --fix amle.sweeps=0"
            )

    def enforce(self, space: SearchSpace, point: Points) -> Points:
        """Shrink the structure until it fits, so that no particle is wasted on a slow model."""
        for smaller in _ever_smaller(space, point):
            if self.allows(space.model(smaller)):
                break
        return smaller


def measure_costs(completer: Completer, space: SearchSpace, frame: Frame) -> CostModel:
    """Time the stages of models from all over `space`, small and large."""
    random = np.random.default_rng(0)
    points = [space.origin]
    for probe, share in enumerate(np.linspace(0, 1.4, _PROBES).clip(max=1)):
        point = _shrunk(space, random.uniform(size=len(space.axes)), share)
        points.append(_without(space, point, probe % (len(_OFF_AT) + 1)))
    models = [space.model(point) for point in points]
    stages = list(work(models[0]))
    timings, pitch = np.zeros((_REPEATS, len(models), len(stages))), 0.0
    for repeat in timings:  # in rounds, so that a busy moment spoils one sample of many models
        for row, model in zip(repeat, models, strict=True):
            completer.model = model
            seconds = completer.stage_seconds(frame.rgb, frame.sparse, focal_px=frame.focal_px)
            pitch = completer.pitch or pitch
            for stage, value in seconds.items():
                row[stages.index(stage if stage in stages else "other")] += value * 1e3
    stage_ms = timings.min(axis=0)
    # Scaled to whole calls: timing each stage has a cost of its own, most of all on a GPU.
    checked = range(0, len(models), 4)
    stage_ms *= np.median(
        [latency_ms(completer, models[i], frame) / stage_ms[i].sum() for i in checked]
    )
    height, width = frame.sparse.shape
    return CostModel.fit(
        models,
        [dict(zip(stages, row, strict=True)) for row in stage_ms],
        f"the {completer.backend_name} back end at {width}×{height}",
        (frame.focal_px, readable(pitch)) if pitch else None,
    )


def latency_ms(completer: Completer, model: Model, frame: Frame, repeats: int = _REPEATS) -> float:
    """The median time of a whole call."""
    completer.model = model
    seconds = []
    for _ in range(repeats + 1):
        began = time.perf_counter()
        completer.complete(frame.rgb, frame.sparse, focal_px=frame.focal_px)
        seconds.append(time.perf_counter() - began)
    return float(np.median(seconds[1:]) * 1e3)


def _ever_smaller(space: SearchSpace, point: Points) -> Iterator[Points]:
    for left_out in range(len(_OFF_AT) + 1):
        for share in np.linspace(1, 0, _SHRINK_STEPS + 1):
            yield _shrunk(space, _without(space, point, left_out), share)


def _without(space: SearchSpace, point: Points, count: int) -> Points:
    ends = dict(_OFF_AT[:count])
    return np.array([ends.get(axis.name, at) for axis, at in zip(space.axes, point, strict=True)])


def _shrunk(space: SearchSpace, point: Points, share: float) -> Points:
    sizes = [axis.name.endswith(_SIZES) for axis in space.axes]
    lattice = [axis.name == LATTICE for axis in space.axes]  # which shrinks as its step grows
    return np.where(
        sizes, point * share, np.where(lattice, point + (1 - point) * (1 - share), point)
    )


def _non_negative_fit(table: Points, times: Points) -> Points:
    """Least squares on the relative error."""
    from scipy.optimize import nnls

    weights = 1 / np.maximum(times, 0.05 * times.mean() + 1e-9)
    return np.asarray(nnls(table * weights[:, None], times * weights)[0])
