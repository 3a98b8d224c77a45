"""Timing calls so that their ratios hold on a machine whose speed drifts."""

import time
from collections.abc import Callable, Mapping, Sequence

import numpy as np

Timing = dict[str, float]
# Given the round, does any set-up and returns the call to time. A job picks its frame by round.
Job = Callable[[int], Callable[[], object]]
_WARM_UP_ROUNDS = 3


def summarise(seconds: Sequence[float]) -> Timing:
    median, p99 = np.percentile(seconds, [50, 99]) * 1e3
    return {"median_ms": float(median), "p99_ms": float(p99)}


def interleave(jobs: Mapping[str, Job], rounds: int) -> dict[str, Timing]:
    """Run the jobs in turn, round after round."""
    seconds: dict[str, list[float]] = {name: [] for name in jobs}
    for index in range(_WARM_UP_ROUNDS + rounds):
        for name, job in jobs.items():
            call = job(index)
            start = time.perf_counter()
            call()
            seconds[name].append(time.perf_counter() - start)
    return {name: summarise(times[_WARM_UP_ROUNDS:]) for name, times in seconds.items()}
