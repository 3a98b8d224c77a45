"""What the releases left with their users. Each wrote its own folder here, and that is frozen."""

import importlib
import json
import logging
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import typer
from support.targets import completer_on

from sdsm_ros import SdsmError, load_model
from sdsm_ros.cli.complete import main as sdsm_complete
from sdsm_ros.cli.train import main as sdsm_train
from sdsm_ros.io.datasets import open_dataset
from sdsm_ros.io.datasets.dataset import NEIGHBOURING_SWEEPS
from sdsm_ros.model.spec import Spec
from sdsm_ros.training import names, trainer
from sdsm_ros.training.fitness import Machine

FIRST, SECOND = (Path(__file__).with_name(name) for name in ("first", "second"))
FLAGS = [json.loads((release / "flags.json").read_text()) for release in (FIRST, SECOND)]
MEAN_DEPTH = json.loads((FIRST / "mean_depth.json").read_text())
TRAINING = "frames --frames 1 --particles 3 --generations 6 --pull 0 --backend cpu"


@pytest.fixture(autouse=True)
def copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIRST, tmp_path / "first"))
    monkeypatch.setattr(logging.getLogger("sdsm_ros"), "handlers", [])


@pytest.mark.parametrize("name", MEAN_DEPTH)
def test_a_named_model_or_a_file_keeps_its_depth(name):
    frame = open_dataset("frames")[0]
    dense = completer_on("cpu", load_model(name)).complete(frame.rgb, frame.sparse)
    assert dense.mean() == pytest.approx(MEAN_DEPTH[name], abs=0.001)


def test_an_exported_graph_still_gives_its_model():
    onnx = pytest.importorskip("onnx")
    graph = onnx.ModelProto(ir_version=8)
    graph.metadata_props.add(key="sdsm_model", value=Path("trained.yaml").read_text())
    onnx.save(graph, "trained.onnx")
    assert load_model("trained.onnx") == load_model("trained.yaml")


@pytest.mark.parametrize("command", FLAGS[-1])
def test_a_command_keeps_its_flags(command, monkeypatch):
    found = []
    monkeypatch.setattr(typer.Typer, "__call__", lambda app, *_, **__: found.append(app))
    monkeypatch.setattr(sys, "argv", [command, "--help"])
    importlib.import_module(f"sdsm_ros.cli.{command.removeprefix('sdsm_')}").main()
    options = typer.main.get_command(found[0]).params
    flags = {flag for option in options for flag in option.opts + option.secondary_opts}
    assert {flag for release in FLAGS for flag in release.get(command, "").split()} <= flags


def check_resuming(monkeypatch, capsys, *flags):
    arguments = [*TRAINING.split(), "-o", "stopped.yaml", "--resume", *flags]
    monkeypatch.setattr(sys, "argv", ["sdsm_train", *arguments])
    with pytest.raises(SystemExit, match="0"):
        sdsm_train()
    assert "resuming after generation 2" in capsys.readouterr().err
    assert load_model("stopped.yaml") == load_model("trained.yaml")


@pytest.mark.parametrize("later", [False, True], ids=["today", "with one more parameter"])
def test_a_checkpoint_resumes_to_the_model_that_its_release_found(later, monkeypatch, capsys):
    if later:  # one that the swarm would search, and whose default is not what old files imply
        spec = Spec(0.5, "Added later", 0, 1, search=(0, 1), implied=0.0)
        monkeypatch.setitem(names.SPECS, "amle.damping", spec)
        flatten = names.flatten
        monkeypatch.setattr(trainer, "flatten", lambda m: flatten(m) | {"amle.damping": 0.0})
        monkeypatch.setattr("sdsm_ros.training.space.flatten", trainer.flatten)
    check_resuming(monkeypatch, capsys)


@pytest.mark.parametrize("start", [[], ["--start", "general"]])
def test_a_checkpoint_of_general_resumes_after_general_has_changed(start, monkeypatch, capsys):
    shutil.copytree(SECOND, ".", dirs_exist_ok=True)
    monkeypatch.setattr("sdsm_ros.cli.train.load_model", lambda _: load_model("kitti"))
    check_resuming(monkeypatch, capsys, *start)


def test_a_released_parameter_file_is_taken_without_a_warning(monkeypatch, capsys):
    words = "frames -o out --backend cpu --as-node --params-file", str(SECOND / "sdsm.yaml")
    monkeypatch.setattr(sys, "argv", ["sdsm_complete", *words[0].split(), words[1]])
    with pytest.raises(SystemExit, match="0"):
        sdsm_complete()
    assert "warning" not in capsys.readouterr().err


def test_other_truth_is_refused_unless_it_is_labels_that_the_release_computed(caplog):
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
    assert "scored again" in caplog.text and after.leader.fitness > before.leader.fitness
