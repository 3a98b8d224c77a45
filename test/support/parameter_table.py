"""The table of parameters in docs/model-format.md: python test/support/parameter_table.py"""

from sdsm_ros.model.parameters import MASK_WEIGHT, SECTIONS, Gabor, Model
from sdsm_ros.model.spec import Spec, specs


def reference_table() -> str:
    named = {
        **specs(Model),
        **{f"gabor[].{name}": spec for name, spec in specs(Gabor).items()},
        "masks[]": MASK_WEIGHT,
    }
    for section, kind in SECTIONS.items():
        named |= {f"{section}.{name}": spec for name, spec in specs(kind).items()}
    header = ["| Key | Meaning | Range | Searched |", "|---|---|---|---|"]
    return "\n".join(header + [_row(key, spec) for key, spec in named.items()])


def _row(key: str, spec: Spec) -> str:
    allowed = ", ".join(str(choice).lower() for choice in spec.choices)
    allowed = allowed or f"{spec.low:g} to {spec.high:g} {spec.unit}".strip()
    searched = "{:g} to {:g}".format(*spec.search) + ", log" * spec.log if spec.search else "no"
    return f"| `{key}`{' †' * bool(spec.focal_power)} | {spec.meaning} | {allowed} | {searched} |"


if __name__ == "__main__":
    print(reference_table())
