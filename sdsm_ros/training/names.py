"""A model as a flat mapping, with the names that --fix, --range and --only take."""

import difflib
from dataclasses import asdict, replace
from fnmatch import fnmatchcase
from typing import Any

from sdsm_ros.errors import SdsmError
from sdsm_ros.model import Gabor, Mask, Model
from sdsm_ros.model.parameters import MASK_WEIGHT, MAX_FILTERS, SECTIONS
from sdsm_ros.model.spec import Spec, specs

Values = dict[str, Any]

LATTICE = "quadrants.lattice"
_SLOTS = range(MAX_FILTERS)
SPECS: dict[str, Spec] = {
    **specs(Model),
    "gabor.count": Spec(1, "Gabor filters", 1, MAX_FILTERS, search=(1, MAX_FILTERS)),
    **{f"gabor.{slot}.{key}": spec for slot in _SLOTS for key, spec in specs(Gabor).items()},
    "masks.count": Spec(1, "Masks", 1, MAX_FILTERS, search=(1, 4)),
    **{f"masks.{slot}.{weight}": MASK_WEIGHT for slot in _SLOTS for weight in range(9)},
    **{
        f"{section}.{key}": spec
        for section, kind in SECTIONS.items()
        for key, spec in specs(kind).items()
    },
}


def flatten(model: Model) -> Values:
    """Spare slots repeat the bank, so that a filter which is added changes nothing at first."""
    values: Values = {name: getattr(model, name) for name in specs(Model)}
    values |= {"gabor.count": len(model.gabor), "masks.count": len(model.masks)}
    for slot in _SLOTS:
        gabor, mask = model.gabor[slot % len(model.gabor)], model.masks[slot % len(model.masks)]
        values |= {f"gabor.{slot}.{key}": value for key, value in asdict(gabor).items()}
        values |= {f"masks.{slot}.{at}": weight for at, weight in enumerate(mask.weights)}
    for section in SECTIONS:
        parameters = asdict(getattr(model, section))
        values |= {f"{section}.{key}": value for key, value in parameters.items()}
    return values


def unflatten(values: Values, base: Model) -> Model:
    """`base` gives the network, which is no parameter."""

    def section(kind: Any, prefix: str) -> Any:
        return kind(**{key: values[f"{prefix}.{key}"] for key in specs(kind)})

    return replace(
        base,
        gabor=tuple(section(Gabor, f"gabor.{slot}") for slot in range(values["gabor.count"])),
        masks=tuple(
            Mask(tuple(values[f"masks.{slot}.{at}"] for at in range(9)))
            for slot in range(values["masks.count"])
        ),
        **{name: values[name] for name in specs(Model)},
        **{name: section(kind, name) for name, kind in SECTIONS.items()},
    )


def seed_kind_of(name: str) -> str | None:
    """The kind of seed that a parameter belongs to, or None if it acts with either."""
    section = name.partition(".")[0]
    if section == "quadrants":
        return "quadrant"
    return "window" if section == "seed" and name != "seed.kind" else None


def has_effect(name: str, values: Values) -> bool:
    """False for a parameter of a filter or stage that `values` leave out."""
    section, _, key = name.partition(".")
    if seed_kind_of(name) not in (None, values["seed.kind"]):
        return False
    if section in ("gabor", "masks") and key != "count":
        return bool(int(key.split(".")[0]) < values[f"{section}.count"])
    if section == "amle" and key != "sweeps":
        return bool(values["amle.sweeps"])
    if section == "prefilter" and key != "threshold":
        bounds_seed = key == "slope" and values["seed.follow_slope"] > 0
        return bool(values["prefilter.threshold"] <= 1 or bounds_seed)
    if section == "seed" and key not in ("kind", "reach_x", "reach_y"):
        return bool(values["seed.reach_x"] or values["seed.reach_y"])
    return True


def matching(pattern: str) -> list[str]:
    """The names that `pattern` stands for: one name, a section, or a name with * in it."""
    found = [name for name in SPECS if fnmatchcase(name, pattern) or name.startswith(f"{pattern}.")]
    if found:
        return found
    close = [name for name in SPECS if name.endswith(f".{pattern}")][:3]
    close = close or difflib.get_close_matches(pattern, list(SPECS), n=1)
    sections = ", ".join(dict.fromkeys(name.split(".")[0] for name in SPECS))
    hint = f"did you mean {' or '.join(close)}?" if close else f"names begin with {sections}"
    raise SdsmError(f"no parameter is called {pattern}; {hint}")


def describe_structure(model: Model) -> str:
    parts = [
        "Gabor first" if model.gabor_first else "masks first",
        f"{len(model.gabor)} Gabor",
        f"{len(model.masks)} mask{'s' * (len(model.masks) > 1)}",
        f"quadrant seed, lattice {model.quadrants.lattice:g}"
        if model.has_quadrant_seed
        else f"seed ±{model.seed.reach_x}×±{model.seed.reach_y}",
        f"radius {model.amle.radius}",
        f"{model.amle.iterations} iteration{'s' * (model.amle.iterations != 1)}",
    ]
    if model.prefilter.is_off:
        parts.append("no prefilter")
    return ", ".join(parts)
