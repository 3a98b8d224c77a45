"""The kernels' source as one unit, with the constants that it shares with Python."""

import re
from pathlib import Path

from sdsm_ros.backends import constants, scene_constants, tables
from sdsm_ros.model import network
from sdsm_ros.returns import MAX_DEPTH_M, MIN_DEPTH_M

TILE_X = 32  # one word of return bits
TILE_Y = 16
BLOCK_Y = 8
PYRAMID_TILE = 32
VOXEL_ROWS = 16
OPTIONS = ("--std=c++17", "--use_fast_math")

_FILES = (
    "common", "sweep", "returns", "survey", "banks", "candidates", "network", "sites", "silence",
    "pyramid", "amle", "output", "lattice", "masks", "key_depth", "cloud",
    "scene/chart", "scene/planes", "scene/rays", "scene/vetting", "scene/keeping",
    "window/sources", "window/seed", "window/ramps", "window/confidence",
)  # fmt: skip
_CONSTANTS = {
    **{n: v for n, v in (vars(constants) | vars(scene_constants)).items() if n.isupper()},
    "TILE_X": TILE_X,
    "TILE_Y": TILE_Y,
    "BLOCK_Y": BLOCK_Y,
    "PYRAMID_TILE": PYRAMID_TILE,
    "VOXEL_ROWS": VOXEL_ROWS,
    "INPUTS": network.INPUTS,
    "UNITS": network.UNITS,
    "OUTPUTS": network.OUTPUTS,
    "MAX_GABOR_RADIUS": tables.MAX_GABOR_RADIUS,
    "TRUST_FLOOR": tables.TRUST_FLOOR,
    "NEAR_REFERENCE": tables.NEAR_REFERENCE_M,
    "MIN_DEPTH": MIN_DEPTH_M,
    "MAX_DEPTH": MAX_DEPTH_M,
}


def kernel_source() -> str:
    parts = [
        f"[[maybe_unused]] constexpr {type(v).__name__} {name} = {v};"
        for name, v in _CONSTANTS.items()
    ]
    for name in _FILES:
        path = Path(__file__).parent / "kernels" / f"{name}.cu"
        parts += [f'#line 1 "{path.name}"', path.read_text(encoding="utf-8")]
    return "\n".join(parts)


def kernel_names(source: str) -> list[str]:
    return re.findall(r'extern "C" __global__ void (\w+)\(', source)
