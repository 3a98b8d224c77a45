"""What the releases left with their users. Each wrote its own folder here, and that is frozen."""

import importlib
import json
import logging
import shutil
import sys
from dataclasses import asdict, replace
from pathlib import Path

import pytest
import typer
import yaml
from support.targets import completer_on

from sdsm_ros import SdsmError, load_model
from sdsm_ros.cli.complete import main as sdsm_complete
from sdsm_ros.cli.train import main as sdsm_train
from sdsm_ros.io.datasets import open_dataset
from sdsm_ros.io.datasets.dataset import NEIGHBOURING_SWEEPS
from sdsm_ros.model import dump_model
from sdsm_ros.model.parameters import Scene
from sdsm_ros.training import trainer
from sdsm_ros.training.fitness import Machine

FIRST, SECOND, THIRD = (Path(__file__).with_name(name) for name in ("first", "second", "third"))
CHANGELOG = (Path(__file__).parents[2] / "CHANGELOG.md").read_text(encoding="utf-8")
FLAGS = [json.loads((release / "flags.json").read_text()) for release in (FIRST, SECOND)]
MEAN_DEPTH = json.loads((FIRST / "mean_depth.json").read_text())
TRAINING = "frames --frames 1 --particles 3 --generations 6 --pull 0 --backend cpu --held-out 0"


@pytest.fixture(autouse=True)
def copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIRST, tmp_path / "first"))
    monkeypatch.setattr(logging.getLogger("sdsm_ros"), "handlers", [])


def mean_depth(name):
    frame = open_dataset("frames")[0]
    return completer_on("cpu", load_model(name)).complete(frame.rgb, frame.sparse).mean()


@pytest.mark.parametrize("name", MEAN_DEPTH)
def test_a_named_model_or_a_file_keeps_its_depth(name):
    if name.endswith("_memory"):  # it was the model of the shorter name, with a memory
        assert f"`{name}`" in CHANGELOG
    assert mean_depth(name.removesuffix("_memory")) == pytest.approx(MEAN_DEPTH[name], abs=0.001)


@pytest.mark.parametrize("name", ["no_lattice.yaml", "window_memory.yaml", "open", "general"])
def test_a_model_of_the_third_release_keeps_its_depth(name):
    shutil.copytree(THIRD, ".", dirs_exist_ok=True)
    expected = json.loads(Path("mean_depth.json").read_text())[name]
    assert mean_depth(name) == pytest.approx(expected, rel=0.01 if "lattice" in name else 1e-5)


@pytest.mark.parametrize("name", ["no_lattice.yaml", "window_memory.yaml"])
def test_such_a_file_is_saved_whole_and_with_its_terms(name):
    old = yaml.safe_load((THIRD / name).read_text())
    new = yaml.safe_load(dump_model(load_model(THIRD / name)))
    assert new["training"].pop("retired") == {"memory": old.pop("memory")}
    assert new.pop("scene") == asdict(Scene())
    assert "not for commercial use" in new.pop("terms") and new == old


def test_a_checkpoint_of_a_memory_search_goes_on_without_those_axes(sdsm):
    shutil.copy(THIRD / "stopped.yaml.checkpoint", ".")
    words = "street:4 --span 2: --beams 16 --frames 1 --particles 3 --generations 3 --pull 0"
    words += " --backend cpu --held-out 0 --start lidar16_memory -o stopped.yaml --resume"
    assert "resuming after generation 2" in sdsm("train", *words.split()).err
    model = load_model("stopped.yaml")
    assert model != load_model("lidar16") and model.training["retired"]["memory.sweeps"] == 5
    assert (
        model.training["fitted"]["result"]["rmse_mm"] < model.training["fitted"]["start"]["rmse_mm"]
    )


def test_an_exported_graph_still_gives_its_model():
    onnx = pytest.importorskip("onnx")
    graph = onnx.ModelProto(ir_version=8)
    graph.metadata_props.add(key="sdsm_model", value=Path("trained.yaml").read_text())
    onnx.save(graph, "trained.onnx")
    assert load_model("trained.onnx") == load_model("trained.yaml")


@pytest.mark.parametrize("command", FLAGS[-1])
def test_a_command_keeps_its_flags_or_the_changelog_names_them(command, monkeypatch):
    found = []
    monkeypatch.setattr(typer.Typer, "__call__", lambda app, *_, **__: found.append(app))
    monkeypatch.setattr(sys, "argv", [command, "--help"])
    importlib.import_module(f"sdsm_ros.cli.{command.removeprefix('sdsm_')}").main()
    options = typer.main.get_command(found[0]).params
    flags = {flag for option in options for flag in option.opts + option.secondary_opts}
    released = {flag for release in FLAGS for flag in release.get(command, "").split()}
    assert all(f"{flag}`" in CHANGELOG for flag in released - flags)


def resumed_and_released(monkeypatch, capsys, *flags):
    arguments = [*TRAINING.split(), "-o", "stopped.yaml", "--resume", *flags]
    monkeypatch.setattr(sys, "argv", ["sdsm_train", *arguments])
    with pytest.raises(SystemExit, match="0"):
        sdsm_train()
    assert "resuming after generation 2" in capsys.readouterr().err
    return load_model("stopped.yaml"), load_model("trained.yaml")


def test_a_checkpoint_resumes_to_the_model_that_its_release_found(monkeypatch, capsys):
    resumed, released = resumed_and_released(monkeypatch, capsys)
    assert resumed == released


@pytest.mark.parametrize("start", [[], ["--start", "general"]])
def test_a_checkpoint_of_general_resumes_after_general_has_changed(start, monkeypatch, capsys):
    shutil.copytree(SECOND, ".", dirs_exist_ok=True)
    monkeypatch.setattr("sdsm_ros.cli.train.load_model", lambda _: load_model("kitti"))
    resumed, released = resumed_and_released(monkeypatch, capsys, *start)
    assert resumed.network == released.network  # its swarm now moves on a lattice's scores
    assert mean_depth("stopped.yaml") == pytest.approx(mean_depth("trained.yaml"), rel=0.01)


def test_a_released_parameter_file_is_taken_without_a_warning(monkeypatch, capsys):
    words = "frames -o out --backend cpu --as-node --params-file", str(SECOND / "sdsm.yaml")
    monkeypatch.setattr(sys, "argv", ["sdsm_complete", *words[0].split(), words[1]])
    with pytest.raises(SystemExit, match="0"):
        sdsm_complete()
    assert "warning" not in capsys.readouterr().err


def test_other_truth_is_refused_unless_it_is_labels_that_the_release_computed():
    recipe = trainer.Recipe(load_model("kitti"), frames=1, particles=3, generations=3, pull=0.0)
    frames, checkpoint = open_dataset("frames"), Path("stopped.yaml.checkpoint")
    truth = frames.truth
    frames.truth = lambda index: 2 * truth(index)

    def resume(recipe):
        return trainer.train([frames], recipe, Machine("cpu", 1), checkpoint, resume=True)

    with pytest.raises(SdsmError, match="differs in its frames"):
        resume(recipe)
    frames.truth_kind = NEIGHBOURING_SWEEPS
    with pytest.raises(SdsmError, match="differs in its start values"):
        resume(replace(recipe, start=replace(recipe.start, reversible=0.7)))
    before, after = resume(recipe).history[1:]
    assert after.leader.fitness > before.leader.fitness
