"""What the model files of earlier releases looked like, and how each becomes one of today's."""

import re
from typing import Any

Document = dict[str, Any]

RESEARCH_TERMS = (
    "Fitted on KITTI or KITTI-360 (CC BY-NC-SA 3.0), or on NYU-Depth V2 (for research): "
    "not for commercial use."
)
# Parameters that came after the first release, at the values that a file without them stands for.
# These give the depth that the file gave, whatever the defaults become.
ADDED: dict[str, Document] = {
    "seed": {"kind": "window"},
    "quadrants": {
        **{"reach": 108, "gate": 0.02, "contrast": 1.0, "colour": 1.0, "guidance": 0.01},
        **{"surface": 0.05, "agreement": 0.6, "noise": 0.0, "outline": 0.0, "corners": False},
        "lattice": 0.0,  # it ran on every pixel, which the finest lattice comes closest to
    },
    "scene": {"range_noise": 0.02, "colour_change": 18.0, "least_contrast": 8.0},
}
_OPTIONAL_SECTIONS: Document = {
    "quadrants": {},
    "scene": {},
    "sensor": {"focal_px": 0.0, "density": 0.0},
}
RETIRED_SECTIONS = ("memory",)  # of the window models, before the scene's memory served them
_RESEARCH_COMMAND = re.compile(
    r"--start (general|kitti|lidar\d\d|nyu)\w*(\s|$)|\b(kitti|nyu)/train"
)


def migrated(document: Document) -> Document:
    """With every key that today's files have. What no longer acts is kept in `training`."""
    document = _OPTIONAL_SECTIONS | document
    for name, implied in ADDED.items():
        if isinstance(document.get(name), dict):
            document[name] = implied | document[name]
    if retired := {name: document.pop(name) for name in RETIRED_SECTIONS if name in document}:
        document["training"] = document["training"] | {"retired": retired}
    document.setdefault("terms", _terms_implied_by(str(document["training"].get("command", ""))))
    return document


def _terms_implied_by(command: str) -> str:
    """Until files stated their terms, the default start was a model that was fitted on KITTI."""
    had_default_start = command.startswith("sdsm_train") and "--start" not in command
    return RESEARCH_TERMS if had_default_start or _RESEARCH_COMMAND.search(command) else ""
