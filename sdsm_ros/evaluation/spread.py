"""Whether one method's errors differ from another's by more than they vary over the frames."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_LEVEL = 0.95
# Neighbouring frames of a recording are alike, so more of them are no more evidence.
_MAX_STRETCHES = 20
_NEGLIGIBLE = 5e-4


@dataclass(frozen=True)
class Difference:
    """Both numbers are shares of the other method's mean error."""

    change: float
    margin: float | None  # half the 95 % interval; one frame has none

    @property
    def is_clear(self) -> bool:
        return self.margin is not None and abs(self.change) > max(self.margin, _NEGLIGIBLE)

    def __str__(self) -> str:
        margin = "" if self.margin is None else f" ± {100 * self.margin:.1f}"
        return f"{100 * self.change:+.1f}{margin} %"


def difference(ours: Sequence[float], theirs: Sequence[float]) -> Difference:
    """A paired t-test on two methods' errors on the same frames, in their order in the data."""
    from scipy.special import stdtrit

    changes = np.subtract(ours, theirs) / max(float(np.mean(theirs)), 1e-3)
    count = min(len(changes), _MAX_STRETCHES)
    if count < 2:
        return Difference(float(changes.mean()), None)
    stretches = [stretch.mean() for stretch in np.array_split(changes, count)]
    margin = stdtrit(count - 1, (1 + _LEVEL) / 2) * np.std(stretches, ddof=1) / np.sqrt(count)
    return Difference(float(changes.mean()), float(margin))
