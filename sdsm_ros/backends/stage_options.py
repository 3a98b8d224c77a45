"""What decides one completion, besides the frame and the model."""

from dataclasses import dataclass
from numbers import Real

from sdsm_ros.errors import SdsmError
from sdsm_ros.model import Model
from sdsm_ros.returns import AUTO_GAP

EDGES = ("smooth", "sharp")
_WIDEST_GAP_PX = 1 << 26  # no image is as wide


@dataclass(frozen=True)
class StageOptions:
    max_gap_px: int = 0  # 0 is off. Only the quadrant seed gets AUTO_GAP
    sharp: bool = False
    drop_isolated: bool = True
    confidence: bool = False
    step: int = 0  # of the quadrant seed's lattice, once the returns have been surveyed
    spacings: tuple[int, ...] = ()  # as `Backend.spacings`, to hold in place of the frame's own

    @classmethod
    def checked(
        cls, model: Model, max_gap_px: float, edges: str, drop_isolated: bool, confidence: bool
    ) -> "StageOptions":
        """From the keywords of `Completer.complete`."""
        if not isinstance(max_gap_px, Real) or not (max_gap_px >= 0 or max_gap_px == AUTO_GAP):
            raise SdsmError(
                f"max_gap_px must be 0 (off) or more, or {AUTO_GAP} (automatic), not {max_gap_px!r}"
            )
        if not isinstance(edges, str) or edges not in EDGES:
            raise SdsmError(f"edges must be smooth or sharp, not {edges!r}")
        if type(drop_isolated).__name__ not in ("bool", "bool_"):
            raise SdsmError(f"drop_isolated must be True or False, not {drop_isolated!r}")
        gap = model.kind.auto_gap_px if max_gap_px == AUTO_GAP else min(max_gap_px, _WIDEST_GAP_PX)
        return cls(int(gap), edges == "sharp", bool(drop_isolated), confidence)

    @property
    def skips_far_sites(self) -> bool:
        """Sites far beyond the automatic mask are left to the fill. Sharp depth with another mask
        would be blank there, so it seeds them all."""
        return self.max_gap_px == AUTO_GAP or not self.sharp
