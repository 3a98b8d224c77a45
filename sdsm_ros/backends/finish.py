"""What a caller asks of one completion, besides the model."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

from sdsm_ros.errors import SdsmError
from sdsm_ros.model import Model
from sdsm_ros.returns import AUTO_GAP, MAX_PIXELS

EDGES = ("smooth", "sharp")
WINDOW_AUTO_GAP_PX = 32


@dataclass(frozen=True)
class Finish:
    max_gap_px: int = 0  # 0 is off. Only the quadrant seed gets AUTO_GAP
    sharp: bool = False
    drop_isolated: bool = True

    def surface(self, model: Model) -> float:
        """The share of a depth within which AMLE and the second bank stay, or 0 for no limit."""
        return model.quadrants.surface if self.sharp and model.has_quadrant_seed else 0.0


def finish_for(model: Model, max_gap_px: Any, edges: Any, drop_isolated: Any) -> Finish:
    """Check the keywords of `Completer.complete`."""
    if not isinstance(max_gap_px, Real) or not (float(max_gap_px) >= 0 or max_gap_px == AUTO_GAP):
        raise SdsmError(
            f"max_gap_px must be 0 (off) or more, or {AUTO_GAP} (automatic), not {max_gap_px!r}"
        )
    if not isinstance(edges, str) or edges not in EDGES:
        raise SdsmError(f"edges must be smooth or sharp, not {edges!r}")
    if type(drop_isolated).__name__ not in ("bool", "bool_"):
        raise SdsmError(f"drop_isolated must be True or False, not {drop_isolated!r}")
    gap = int(min(float(max_gap_px), MAX_PIXELS))
    if gap == AUTO_GAP and not model.has_quadrant_seed:
        gap = WINDOW_AUTO_GAP_PX
    return Finish(gap, edges == "sharp", bool(drop_isolated))
