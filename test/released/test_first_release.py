"""What the first release left with its users. It wrote `first/` itself, and that is frozen."""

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
from sdsm_ros.cli.train import main as sdsm_train
from sdsm_ros.datasets import open_dataset
from sdsm_ros.datasets.dataset import NEIGHBOURING_SWEEPS
from sdsm_ros.model.spec import Spec
from sdsm_ros.training import names, trainer
from sdsm_ros.training.fitness import Machine

FIRST = Path(__file__).with_name("first")
FLAGS = json.loads((FIRST / "flags.json").read_text())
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


@pytest.mark.parametrize("command", FLAGS)
def test_a_command_keeps_its_flags(command, monkeypatch):
    found = []
    monkeypatch.setattr(typer.Typer, "__call__", lambda app, *_, **__: found.append(app))
    monkeypatch.setattr(sys, "argv", [command, "--help"])
    importlib.import_module(f"sdsm_ros.cli.{command.removeprefix('sdsm_')}").main()
    options = typer.main.get_command(found[0]).params
    flags = {flag for option in options for flag in option.opts + option.secondary_opts}
    assert set(FLAGS[command].split()) <= flags


@pytest.mark.parametrize("later", [False, True], ids=["today", "with one more parameter"])
def test_a_checkpoint_resumes_to_the_model_that_its_release_found(later, monkeypatch, capsys):
    if later:  # one that the swarm would search, and whose default is not what old files imply
        spec = Spec(0.5, "Added later", 0, 1, search=(0, 1), implied=0.0)
        monkeypatch.setitem(names.SPECS, "amle.damping", spec)
        flatten = names.flatten
        monkeypatch.setattr(trainer, "flatten", lambda m: flatten(m) | {"amle.damping": 0.0})
        monkeypatch.setattr("sdsm_ros.training.space.flatten", trainer.flatten)
    arguments = [*TRAINING.split(), "-o", "stopped.yaml", "--resume"]
    monkeypatch.setattr(sys, "argv", ["sdsm_train", *arguments])
    with pytest.raises(SystemExit) as ending:
        sdsm_train()
    assert ending.value.code == 0
    assert "resuming after generation 2" in capsys.readouterr().err
    assert load_model("stopped.yaml") == load_model("trained.yaml")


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
