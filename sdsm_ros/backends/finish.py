"""What decides one completion, besides the frame and the model."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

from sdsm_ros.errors import SdsmError
from sdsm_ros.model import Model
from sdsm_ros.returns import AUTO_GAP

EDGES = ("smooth", "sharp")


@dataclass(frozen=True)
class Finish:
    max_gap_px: int = 0  # 0 is off. Only the quadrant seed gets AUTO_GAP
    sharp: bool = False
    drop_isolated: bool = True
    confidence: bool = False
    step: int = 0  # of the lattice; 0 runs the stages on every pixel
    spacings: tuple[int, ...] = ()  # as `Backend.spacings`, to hold in place of the frame's own

    @property
    def skips_far_sites(self) -> bool:
        """On a lattice, those far beyond the automatic mask are left to the fill. Sharp depth
        with another mask would be blank there."""
        return self.step > 0 and (self.max_gap_px == AUTO_GAP or not self.sharp)


def finish_for(
    model: Model, max_gap_px: Any, edges: Any, drop_isolated: Any, confidence: bool, side: int
) -> Finish:
    """Check the keywords of `Completer.complete`. `side` is the image's longer one."""
    if not isinstance(max_gap_px, Real) or not (float(max_gap_px) >= 0 or max_gap_px == AUTO_GAP):
        raise SdsmError(
            f"max_gap_px must be 0 (off) or more, or {AUTO_GAP} (automatic), not {max_gap_px!r}"
        )
    if not isinstance(edges, str) or edges not in EDGES:
        raise SdsmError(f"edges must be smooth or sharp, not {edges!r}")
    if type(drop_isolated).__name__ not in ("bool", "bool_"):
        raise SdsmError(f"drop_isolated must be True or False, not {drop_isolated!r}")
    gap = model.kind.auto_gap_px if max_gap_px == AUTO_GAP else int(min(float(max_gap_px), side))
    return Finish(gap, edges == "sharp", bool(drop_isolated), confidence)
