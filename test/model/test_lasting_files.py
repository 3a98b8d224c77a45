"""Files of earlier releases keep their meaning when parameters are added."""

from dataclasses import asdict, dataclass, make_dataclass
from pathlib import Path

import pytest
import yaml

from sdsm_ros import SdsmError
from sdsm_ros.model import Amle, Gabor, Model, dump_model, parse_model, storage
from sdsm_ros.model.parameters import SECTIONS
from sdsm_ros.model.spec import Section, parameter, specs

FORMAT_1 = Path(__file__).with_name("format_1.yaml").read_text(encoding="utf-8")
KEYS = yaml.safe_load(FORMAT_1)


@pytest.mark.parametrize(
    ("kind", "had"),
    [(Model, KEYS), (Gabor, KEYS["gabor"][0])]
    + [(kind, KEYS.get(name, ())) for name, kind in SECTIONS.items()],
)
def test_exactly_the_parameters_after_format_1_declare_what_older_files_imply(kind, had):
    for name, spec in specs(kind).items():
        if name in had:
            assert spec.implied is None, f"format 1 demands {kind.__name__}.{name}"
        else:
            assert spec.implied is not None, f"{kind.__name__}.{name} needs implied=..."
            spec.check(name, spec.implied)


def test_the_optional_sections_of_format_1_keep_their_meaning():
    model = parse_model(FORMAT_1[: FORMAT_1.index("memory:")])
    memory = {"sweeps": 0, "weight": 0.3, "decay": 0.8, "reach": 3, "width": 3.0}
    assert memory.items() <= asdict(model.memory).items()
    assert (model.sensor.focal_px, model.sensor.density) == (0, 0)


def test_a_later_parameter_or_section_takes_its_implied_value_not_its_default(monkeypatch):
    @dataclass(frozen=True)
    class LaterAmle(Amle):
        damping: float = parameter(0.5, "Added later", 0, 1, implied=0.0)

    @dataclass(frozen=True)
    class Polish(Section):
        passes: int = parameter(2, "Added later", 0, 4, implied=0)

    later = make_dataclass("Later", [("polish", Polish, Polish())], bases=(Model,), frozen=True)
    monkeypatch.setattr(storage, "Model", later)
    monkeypatch.setattr(storage, "SECTIONS", SECTIONS | {"amle": LaterAmle, "polish": Polish})
    old = parse_model(FORMAT_1)
    assert (old.amle.damping, old.amle.relax, old.polish.passes) == (0, 0.9, 0)
    new = later(amle=LaterAmle())
    assert parse_model(dump_model(new)) == new
    with pytest.raises(SdsmError, match=r"amle\.relax is missing"):
        parse_model(FORMAT_1.replace("relax: 0.9, ", ""))
    with pytest.raises(SdsmError, match="key amle is missing"):
        parse_model(yaml.safe_dump({key: KEYS[key] for key in KEYS if key != "amle"}))
