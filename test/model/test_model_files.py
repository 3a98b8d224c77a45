import re
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.model_strategies import models
from support.parameter_table import reference_table

from sdsm_ros import SdsmError, load_model, save_model
from sdsm_ros.files.outputs import atomic_output
from sdsm_ros.model import (
    Amle,
    Gabor,
    Mask,
    Model,
    Prefilter,
    Seed,
    Sensor,
    dump_model,
    for_focal_length,
    parse_model,
    shipped_models,
)

TEXT = dump_model(Model(prefilter=Prefilter(t0=0.001)))


@given(models(), st.text())
def test_a_model_survives_its_file(model, text):
    model = replace(model, description=text, training={"data": [text, "1e5"], "seed": 3})
    loaded = parse_model(dump_model(model).encode())
    assert (loaded, loaded.description, loaded.training) == (model, text, model.training)


def test_format_1_opens_whole():
    """The file is frozen: every release must read it like this."""
    model = load_model(Path(__file__).with_name("format_1.yaml"))
    assert model == Model(
        0.25,
        [Gabor(0.8, 0.2), Gabor(2, 1.5)],
        [Mask((1, 2, 3, 4, 5, 6, 7, 8, 9))],
        Prefilter(11, 12, 3.1, 3.2, 0.002, 0.05, 0.003, 13, 0.3, True),
        Seed(5, 6, 2.1, 2.2, 4.5, 1.2, 0.01, 0.7),
        Amle(2, 3, 0.07, 0.8, 0.9, "paper"),
        Sensor(700, 0.05),
    )
    assert model.description == "Every key of format 1"
    memory = {"sweeps": 4, "weight": 0.4, "decay": 0.6, "reach": 2, "width": 2.5}
    assert model.training == {"seed": 7, "retired": {"memory": memory}}


@pytest.mark.parametrize(
    "content",
    [
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        ("# für den Prüfstand\n---\n" + TEXT.replace("\n", "  # σ\n")).encode(),
        TEXT.replace("t0: 0.001", "t0: 1e-3").encode(),
        TEXT.replace("gain: 12.0", "gain: 12").replace("radius: 1", "radius: 1.0").encode(),
        TEXT[: TEXT.index("sensor:")].encode(),
    ],
)
def test_ordinary_spellings_give_the_same_model(tmp_path, content):
    path = tmp_path / "my modèl.YAML"
    path.write_bytes(content)
    assert load_model(path) == parse_model(TEXT)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("falloff:", "fallof:", "unknown key seed.fallof; did you mean falloff?"),
        ("amle:", "amel:", "unknown key amel"),
        ("  gain: 12.0\n", "", "prefilter.gain is missing"),
        ("  gain: 12.0\n", "  gain: 12.0\n  gain: 9\n", "gain appears twice"),
        ("gain: 12.0", "gain: .nan", "prefilter.gain must be from 0.1 to 200, not nan"),
        ("gain: 12.0", "gain: 12,5", "prefilter.gain must be a number, not '12,5'"),
        ("gain: 12.0", "gain: yes", "prefilter.gain must be a number"),
        ("radius: 1", "radius: 10", "amle.radius must be from 1 to 9, not 10"),
        ("radius: 1", "radius: 1.5", "amle.radius must be a whole number"),
        ("step: steady", "step: fast", "amle.step must be steady or paper"),
        ("sigma: 1.7", "sigma: 0", "gabor[0].sigma must be from"),
        ("[0.5, 1.0, 0.5]", "[0.5, -1, 0.5]", "masks[0] weights must be from"),
        ("[0.5, 1.0, 0.5]", "[0.5, 1.0]", "masks[0] must be three rows of three"),
        ("- sigma: 1.7\n  sigma_omega: 0.1", "  []", "gabor must hold 1 to 8 filters"),
        ("format: 1", "format: 2", "format is 2"),
        ("format: 1", "", "format is missing"),
        ("seed:", "seed: [", "not valid YAML"),
    ],
)
def test_a_bad_file_is_refused_by_key(old, new, message):
    assert old in TEXT
    with pytest.raises(SdsmError, match=re.escape(message)):
        parse_model(TEXT.replace(old, new))


def test_a_leading_zero_is_not_octal():
    assert parse_model(TEXT.replace("reach_x: 10", "reach_x: 010")).prefilter.reach_x == 10


@given(st.integers(0, len(TEXT)), st.integers(0, 20), st.binary(max_size=8))
def test_a_damaged_file_gives_a_model_or_our_error(at, length, junk):
    try:
        model = parse_model(TEXT.encode()[:at] + junk + TEXT.encode()[at + length :])
    except SdsmError:
        return
    assert parse_model(dump_model(model)) == model


def test_shipped_models_load_and_an_unknown_name_lists_them():
    assert all(load_model(name).description for name in shipped_models())
    with pytest.raises(SdsmError, match=r"neither a file nor a shipped model \(general, kit"):
        load_model("kitty")


def test_a_failed_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "model.yaml"
    save_model(Model(), path)
    with pytest.raises(KeyboardInterrupt), atomic_output(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert load_model(path) == Model()
    assert list(tmp_path.iterdir()) == [path]


def test_sizes_follow_the_focal_length():
    model = Model(sensor=Sensor(720, 0.06))
    half = for_focal_length(model, 360)
    assert (half.seed.reach_x, half.seed.wx, half.gabor[0].sigma) == (4, 1.65, 0.85)
    assert (half.prefilter.slope, half.prefilter.t0) == (0.0024, 0.0012)
    assert (half.amle, half.sensor) == (model.amle, Sensor(360, 0.24))
    assert for_focal_length(model, 1e5).seed.reach_x == 128
    assert for_focal_length(Model(), 360) == Model()


def test_the_docs_list_the_parameters_as_declared():
    page = Path(__file__).parents[2] / "docs/model-format.md"
    assert reference_table() in page.read_text(encoding="utf-8")
