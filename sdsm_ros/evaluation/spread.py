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
    is_doubtful: bool = False  # the truth is too coarse to show it, whatever the spread

    @property
    def is_clear(self) -> bool:
        is_large = self.margin is not None and abs(self.change) > max(self.margin, _NEGLIGIBLE)
        return is_large and not self.is_doubtful

    def __str__(self) -> str:
        margin = "" if self.margin is None else f" ± {100 * self.margin:.1f}"
        return f"{100 * self.change:+.1f}{margin} %"


def difference(
    ours: Sequence[float], theirs: Sequence[float], stretch_of: Sequence[int] | None = None
) -> Difference:
    """A paired t-test on two methods' errors on the same frames, in their order in the data.

    Its samples are stretches of frames, which are cut evenly unless each frame's is given.
    """
    from scipy.special import stdtrit

    changes = np.subtract(ours, theirs) / max(float(np.mean(theirs)), 1e-3)
    parts = np.array_split(changes, min(len(changes), _MAX_STRETCHES))
    if stretch_of:
        parts = [changes[np.equal(stretch_of, number)] for number in set(stretch_of)]
    if len(parts) < 2:
        return Difference(float(changes.mean()), None)
    error = np.std([part.mean() for part in parts], ddof=1) / np.sqrt(len(parts))
    margin = stdtrit(len(parts) - 1, (1 + _LEVEL) / 2) * error
    return Difference(float(changes.mean()), float(margin))
