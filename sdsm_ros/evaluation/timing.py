"""Timing calls so that their ratios hold on a machine whose speed drifts."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

Timing = dict[str, float]
Contender = Callable[[int], Callable[[], object]]  # given the round, returns the call to time
Name = TypeVar("Name")
Item = TypeVar("Item")


def in_turn(
    items: Sequence[Item],
    call: Callable[[Any], object],
    set_up: Callable[[Item], object] = lambda item: item,
) -> Contender:
    """Each round calls `call(set_up(item))` with the next item. `set_up` is not timed."""
    return lambda index: partial(call, set_up(items[index % len(items)]))


def ratio(timing: Timing, reference: Timing) -> float:
    return timing["median_ms"] / reference["median_ms"]


def summarise(seconds: Sequence[float]) -> Timing:
    median, p99 = np.percentile(seconds, [50, 99]) * 1e3
    return {"median_ms": float(median), "p99_ms": float(p99)}


def interleave(jobs: Mapping[Name, Contender], rounds: int, warm_up: int = 3) -> dict[Name, Timing]:
    """Run the jobs in turn, round after round."""
    seconds: dict[Name, list[float]] = {name: [] for name in jobs}
    for index in range(warm_up + rounds):
        for name, job in jobs.items():
            call = job(index)
            start = time.perf_counter()
            call()
            seconds[name].append(time.perf_counter() - start)
    return {name: summarise(times[warm_up:]) for name, times in seconds.items()}
