"""What a cloud's per-point times mean. No driver says their unit or their clock."""

import numpy as np
from numpy.typing import NDArray

from sdsm_ros.backends.constants import LONGEST_SWEEP_S
from sdsm_ros.errors import SdsmError

FIELD_NAMES = (
    "t", "time", "timestamp", "time_stamp", "offset_time", "time_offset", "timestamps", "times",
    "stamp", "stamps", "point_time", "point_time_offset", "relative_time", "relative_timestamp",
    "time_offset_ns", "timestamp_ns", "time_ns", "time_us", "time_ms",
)  # fmt: skip
# The units to try in turn, each with the longest sweep in seconds that is plausible in it.
_UNITS = {1.0: 1.05, 1e-3: 0.3, 1e-6: 0.3, 1e-9: 1.05}
_COARSEST_STEP_S = 0.02  # a unit in which the field's type cannot resolve this is not tried


def unit_and_origin(
    values: NDArray[np.number], stamp_s: float
) -> tuple[float, float | None] | None:
    """Seconds from the stamp are value × unit - origin, judging by a sample of real points.

    The origin is None for times on a clock of their own. The result is None if the driver left
    the field unfilled, and an error says why times that it did fill in are of no use.
    """
    times = values[np.isfinite(values) & (values != 0)].astype(np.float64)
    if not times.size:
        return None
    low, high = float(times.min()), float(times.max())
    is_float = values.dtype.kind == "f"
    step = float(np.spacing(np.abs(values[np.isfinite(values)]).max())) if is_float else 1.0
    units = [unit for unit in _UNITS if step * unit <= _COARSEST_STEP_S]

    def reach(unit: float, origin: float) -> float:
        return max(abs(low * unit - origin), abs(high * unit - origin))

    for unit in units:  # on the stamp's clock, their size gives the unit
        if reach(unit, stamp_s) <= min(LONGEST_SWEEP_S, reach(unit, 0) / 2):
            return unit, stamp_s
    if low == high and reach(1e-9, 0) > LONGEST_SWEEP_S:
        raise SdsmError(f"all are {low:g}, as their type may be too coarse for them")
    for unit in units:  # otherwise their spread does
        if (high - low or abs(low)) * unit <= _UNITS[unit]:
            # Relative times start or end near 0, unless the cloud was cut to a part of the sweep.
            is_relative = reach(unit, 0) <= max(_UNITS[1e-3], min(2 * (high - low) * unit, 1.05))
            if is_relative or low != high:
                return unit, 0.0 if is_relative else None
    raise SdsmError(f"they run from {low:g} to {high:g}, which is one sweep in no unit")
