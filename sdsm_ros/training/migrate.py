"""What the checkpoints of earlier releases looked like, and how each becomes one of today's."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from sdsm_ros.model import dump_model, load_model
from sdsm_ros.model.migrate import ADDED, RETIRED_SECTIONS, Document
from sdsm_ros.model.spec import Spec
from sdsm_ros.training.space import Axis

_FIRST_GENERAL = Path(__file__).with_name("first_general.yaml")
_COUNT, _LOGARITHMIC = Spec(0, ""), Spec(0.0, "", log=True)
_RETIRED_AXES = {  # how a coordinate became a value, where that was not linear
    **dict.fromkeys(("memory.sweeps", "memory.reach"), _COUNT),
    **dict.fromkeys(("memory.weight", "memory.width"), _LOGARITHMIC),
}


def migrated(document: Document) -> Document:
    """With every key that today's checkpoints have."""
    first_release = {"start_name": "kitti", "start": None, "refitted": None, "release": None}
    document = first_release | {"retired": {}} | document
    name = document["start_name"]
    if not document["start"] and (name == "general" or name.endswith("_memory")):
        # These hold no start, and its name is another model's or none today.
        start = load_model(_FIRST_GENERAL if name == "general" else name.removesuffix("_memory"))
        document["start"] = dump_model(replace(start, training={}))
    settings = document["settings"]
    values = dict(word.split("=") for word in settings["start values"].split())
    added = {f"{name}.{key}": value for name in ADDED for key, value in ADDED[name].items()}
    document.setdefault("pinned", {name: added[name] for name in added if name not in values})
    values |= document["pinned"]  # which the search had no axis for
    retired = {name: float(values.pop(name)) for name in [*values] if _is_retired(name)}
    settings["start values"] = " ".join(f"{name}={value}" for name, value in values.items())
    searched = _drop_retired_axes(document)
    if searched or retired.get("memory.sweeps"):
        document["retired"] = retired | searched
        settings["frames"] = None  # their truth left the earlier sweeps' pixels out
    return document


def _is_retired(name: str) -> bool:
    return name.partition(".")[0] in RETIRED_SECTIONS


def _drop_retired_axes(document: Document) -> Document:
    """Return the values that the leader had on them."""
    axes, swarm = document["settings"]["search space"].split(), document["swarm"]
    is_kept = [not _is_retired(axis) for axis in axes]
    leader, found = swarm["best_positions"][np.argmin(swarm["best_fitness"])], {}
    for axis, coordinate in zip(axes, leader, strict=True):
        name, _, limits = axis.partition("=")
        if _is_retired(name):
            low, high = map(float, limits.split(":"))
            found[name] = Axis(name, low, high, _RETIRED_AXES.get(name, Spec(0.0, ""))).value(
                coordinate
            )
    document["settings"]["search space"] = " ".join(np.compress(is_kept, axes))
    for name in ("positions", "velocities", "best_positions"):
        swarm[name] = np.compress(is_kept, swarm[name], axis=1).tolist()
    for leader in document["history"]:
        leader["point"] = np.compress(is_kept, leader["point"]).tolist()
    return found
