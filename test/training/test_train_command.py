import json
import logging
import re
import shlex
import signal
import subprocess
import sys

import h5py
import numpy as np
import pytest
from support.targets import scene
from support.training_frames import SIZE, write_folder

from sdsm_ros import __version__, load_model
from sdsm_ros.cli.train import main
from sdsm_ros.evaluation.baselines import bilinear
from sdsm_ros.evaluation.metrics import score
from sdsm_ros.io.datasets import DataOptions, open_dataset

QUICK = ["--particles", "6", "--generations", "3", "--backend", "cpu", "--no-check-calibration"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_folder(tmp_path / "frames", range(7))


@pytest.fixture
def sdsm_train(monkeypatch, capsys):
    def run(*arguments, status=0):
        monkeypatch.setattr(logging.getLogger("sdsm_ros"), "handlers", [])
        monkeypatch.setattr(sys, "argv", ["sdsm_train", *QUICK, *arguments])
        with pytest.raises(SystemExit) as ending:
            main()
        printed = capsys.readouterr()
        assert ending.value.code == status, printed.err
        return printed

    return run


def test_it_prints_both_scores_and_the_file_records_how_it_was_made(sdsm_train, tmp_path):
    printed = sdsm_train("frames", "-o", "m.yaml", "--seed", "3", "--fix", "gabor.*.sigma=1")
    record = load_model("m.yaml").training
    assert (record["data"], record["seed"], record["version"]) == (["frames"], 3, __version__)
    assert (record["fitted"]["frames"], record["held_out"]["frames"]) == (4, 3)
    for name in ("start", "result"):
        assert "{rmse_mm} / {mae_mm}".format(**record["held_out"][name]) in printed.out
    assert re.search(r"3/3 +fitness [\d.]+ .* radius \d", printed.err)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["frames", "m.yaml"]

    sdsm_train(*shlex.split(record["command"])[1:], "-o", "again.yaml")
    assert (tmp_path / "again.yaml").read_text() == (tmp_path / "m.yaml").read_text()


def test_the_papers_space_with_its_random_swarm(sdsm_train):
    sdsm_train("frames", "-o", "m.yaml", "--space", "paper", "--start", "none")
    model = load_model("m.yaml")
    assert (model.amle.step, model.seed.reach_x, model.prefilter.hard) == ("paper", 0, True)
    assert model.training["command"].endswith("--start none --space paper")


@pytest.mark.parametrize("flags", [["--space", "paper"], ["--range", "seed.wx=2:4"]])
def test_options_of_the_window_seed_start_from_kitti(sdsm_train, flags):
    flags = [*flags, "--held-out", "0"]
    assert "starting from kitti" in sdsm_train("frames", "-o", "m.yaml", *flags).err
    sdsm_train("frames", "-o", "named.yaml", "--start", "kitti", *flags)
    assert load_model("m.yaml") == load_model("named.yaml")


def test_folds_give_the_papers_tables(sdsm_train):
    result = json.loads(sdsm_train("frames", "-o", "m.yaml", "--folds", "3", "--json").out)
    folds = result["folds"]
    assert [fold["model"] for fold in folds] == ["m.yaml", "m.fold2.yaml", "m.fold3.yaml"]
    assert len({tuple(fold["fitted"]["names"]) for fold in folds}) > 1
    rmse = [fold["held_out"]["result"]["rmse_mm"] for fold in folds]
    assert result["mean"]["held_out_rmse_mm"] == pytest.approx(np.mean(rmse), abs=0.1)
    assert result["deviation"]["held_out_rmse_mm"] == pytest.approx(np.std(rmse, ddof=1), abs=0.1)
    sdsm_train("frames", "-o", "alone.yaml", "--seed", "2")
    assert load_model("alone.yaml") == load_model("m.fold3.yaml")


@pytest.mark.parametrize("step", [4, 8, 16])
def test_nyus_mat_file_is_scored_beside_bilinear(sdsm_train, step):
    scenes = [scene(*SIZE, seed) for seed in range(8)]
    with h5py.File("nyu.mat", "w") as file:
        file["images"] = np.stack([rgb.T for rgb, _, _ in scenes])
        file["depths"] = np.stack([depth.T for _, _, depth in scenes])
    spans = ["--span", ":5", "--validate", "nyu.mat", "--validate-span", "5:"]
    printed = sdsm_train("nyu.mat", "-o", "m.yaml", "--subsample", str(step), *spans, "--json")
    result = json.loads(printed.out)
    assert max(map(int, result["fitted"]["names"])) < 5 and result["held_out"]["frames"] == 3
    scored = open_dataset("nyu.mat", DataOptions(span="5:", subsample=step))
    rmse_mm = np.mean([score(bilinear(frame, step), frame.truth).rmse_mm for frame in scored])
    assert result["held_out"]["bilinear"]["rmse_mm"] == pytest.approx(rmse_mm, abs=0.06)


def test_a_cost_model_carries_over_from_a_model_file(sdsm_train):
    assert "ms measured here" in sdsm_train("frames", "-o", "a.yaml", "--budget-ms", "9999").out
    first = load_model("a.yaml").training
    budget = str(first["predicted_ms"] * 1.05)
    sdsm_train("frames", "-o", "b.yaml", "--budget-ms", budget, "--cost-model", "a.yaml")
    second = load_model("b.yaml").training
    assert second["cost_model"] == first["cost_model"]
    assert second["predicted_ms"] <= float(budget)


def test_the_report_is_self_contained_and_keeps_names_as_text(sdsm_train, folder, tmp_path):
    folder.rename(tmp_path / "<b>día [1]")
    sdsm_train("<b>día [1]", "-o", "m.yaml", "--report", "r.html", "--folds", "2")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;día [1]" in page and "<b>" not in page
    for part in ("Fig. 3", "Fig. 5", "Fig. 9a", "Fig. 9b", "Fig. 10a", "Fig. 10b", "deviation"):
        assert part in page
    assert page.count("<figcaption>Start: depth") == page.count("<figcaption>Result: depth") == 2
    assert set(re.findall(r'(?:src|href)="(.{5})', page)) == {"data:"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing"], "missing does not exist"),
        (["frames", "--start", "nothing.yaml"], "neither a file nor a shipped model"),
        (["frames", "--fix", "amle.radius=0"], "from 1 to 9"),
        (["frames", "--budget-ms", "nan"], "positive number"),
        (["frames", "--budget-ms", "1e-6"], "nothing fits"),
        (["frames", "--budget-ms", "5", "--cost-model", "kitti"], "holds no cost model"),
        (["frames", "--held-out", "-1"], "number of frames or all"),
        (["frames", "--report", "frames"], "would replace the input"),
        (["frames", "--fit-steps", "9"], "needs --fit-weights"),
        (["frames", "--fit-weights", "--start", "kitti"], "has weights to fit"),
        (["frames", "--report", "frames/image/000.png"], "input"),
        (["frames", "--no-ground-truth"], "nothing to score against"),
    ],
)
def test_a_refusal_is_one_line_and_leaves_nothing(sdsm_train, tmp_path, arguments, message):
    printed = sdsm_train(*arguments, "-o", "m.yaml", status=1)
    assert re.search(f"^error: .*{message}", printed.err, re.MULTILINE)
    assert [path.name for path in tmp_path.iterdir()] == ["frames"]


def test_after_ctrl_c_and_then_a_kill_resume_writes_the_same_file(sdsm_train, tmp_path):
    arguments = ["frames", "--generations", "60", "--start", "kitti", "--threads", "2"]
    program = "from sdsm_ros.cli.train import main; main()"
    command = [sys.executable, "-c", program, *QUICK, *arguments, "-o", "m.yaml", "--resume"]
    for ending, status in ((signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)):
        with subprocess.Popen(
            command,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            next(line for line in process.stderr if "fitness" in line)
            process.send_signal(ending)
            rest = process.stderr.read()
        assert process.returncode == status and "Traceback" not in rest
        assert not (tmp_path / "m.yaml").exists()
    saved = (tmp_path / "m.yaml.checkpoint").read_text()
    assert "--resume, or delete it" in sdsm_train(*arguments, "-o", "m.yaml", status=1).err
    assert (tmp_path / "m.yaml.checkpoint").read_text() == saved
    assert "resuming after generation" in sdsm_train(*arguments, "-o", "m.yaml", "--resume").err
    sdsm_train(*arguments, "-o", "whole.yaml")
    assert (tmp_path / "m.yaml").read_text() == (tmp_path / "whole.yaml").read_text()
