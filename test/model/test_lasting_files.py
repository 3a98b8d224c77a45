"""Files of earlier releases keep their meaning when parameters are added."""

from pathlib import Path

import pytest
import yaml

from sdsm_ros import SdsmError
from sdsm_ros.model import Gabor, Model, dump_model, load_model, parse_model, shipped_models
from sdsm_ros.model.migrate import ADDED, RESEARCH_TERMS
from sdsm_ros.model.parameters import SECTIONS
from sdsm_ros.model.spec import specs

FORMAT_1 = Path(__file__).with_name("format_1.yaml").read_text(encoding="utf-8")
KEYS = yaml.safe_load(FORMAT_1)


def test_exactly_the_parameters_after_format_1_have_a_value_that_older_files_imply():
    assert specs(Model).keys() <= KEYS.keys() and specs(Gabor).keys() == KEYS["gabor"][0].keys()
    for name, kind in SECTIONS.items():
        assert ADDED.get(name, {}).keys() == specs(kind).keys() - KEYS.get(name, {}).keys()


def test_the_optional_sections_of_format_1_keep_their_meaning():
    model = parse_model(FORMAT_1[: FORMAT_1.index("memory:")])
    assert (model.sensor.focal_px, model.sensor.density, model.training) == (0, 0, {})


def test_a_later_parameter_takes_its_implied_value_and_an_older_one_must_be_there(monkeypatch):
    monkeypatch.setitem(ADDED["quadrants"], "gate", 0.5)
    assert parse_model(FORMAT_1).quadrants.gate == 0.5
    with pytest.raises(SdsmError, match=r"amle\.relax is missing"):
        parse_model(FORMAT_1.replace("relax: 0.9, ", ""))
    with pytest.raises(SdsmError, match="key amle is missing"):
        parse_model(yaml.safe_dump({key: KEYS[key] for key in KEYS if key != "amle"}))


@pytest.mark.parametrize(
    ("command", "terms"),
    [
        ("sdsm_train my_bag", RESEARCH_TERMS),
        ("sdsm_train my_bag --start lidar16_memory --pull 0", RESEARCH_TERMS),
        ("sdsm_train kitti/train --start defaults", RESEARCH_TERMS),
        ("sdsm_train my_bag --start open", ""),
        ("sdsm_train my_bag --start general_hall.yaml", ""),
    ],
)
def test_a_file_from_before_terms_gets_those_of_its_start(command, terms):
    model = parse_model(yaml.safe_dump(KEYS | {"training": {"command": command}}))
    assert model.terms == parse_model(dump_model(model)).terms == terms


@pytest.mark.parametrize("name", shipped_models())
def test_only_open_is_free_for_commercial_use(name):
    assert ("Apache-2.0" if name == "open" else "not for commercial use") in load_model(name).terms
