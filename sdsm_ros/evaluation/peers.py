"""Other depth completers, run from a checkout that the user provides."""

import runpy
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sdsm_ros.errors import SdsmError

Peer = Callable[[NDArray[np.float32]], NDArray[np.float32]]


def load_ip_basic(checkout: Path) -> Peer:
    """IP-Basic's fast variant with the settings of its best RMSE. It overwrites its input."""
    source = checkout / "ip_basic" / "depth_map_utils.py"
    if not source.is_file():
        raise SdsmError(f"{checkout} is not a checkout of kujason/ip_basic: {source} is missing")
    fill = runpy.run_path(str(source))["fill_in_fast"]
    return partial(fill, extrapolate=True, blur_type="gaussian")
