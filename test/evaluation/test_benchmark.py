"""What the benchmark reports, never how fast anything is."""

import json
import sys

import numpy as np
import pytest
from support.targets import CUDA_TARGETS, running_on

from sdsm_ros import Completer, SdsmError, load_model
from sdsm_ros.cli.bench import main
from sdsm_ros.evaluation import benchmark, workload
from sdsm_ros.evaluation.baselines import load_ip_basic
from sdsm_ros.evaluation.timing import interleave
from sdsm_ros.io.datasets.sources.street import Street


def test_jobs_take_turns_after_a_warm_up():
    calls = []
    jobs = {n: lambda index, n=n: lambda: calls.append((n, index)) for n in "ab"}
    assert list(interleave(jobs, 2)) == ["a", "b"]
    assert calls == [(name, index) for index in range(5) for name in "ab"]


def test_the_command_writes_json_with_the_peers_ratio(tmp_path, monkeypatch, capsys):
    (tmp_path / "ip_basic").mkdir()
    (tmp_path / "ip_basic/depth_map_utils.py").write_text(
        "def fill_in_fast(depth, extrapolate, blur_type):\n"
        "    assert depth.any(), 'the input was reused'\n"
        "    depth[:] = 0\n"
    )
    arguments = "--span 0:2 --rounds 3 --quick --backend cpu --threads 2 --model lidar16 --beams 16"
    arguments += " --drive hall:8"
    paths = ["--ip-basic", str(tmp_path), "-o", str(tmp_path.parent / "result.json")]
    monkeypatch.setattr("sdsm_ros.cli.bench.RIGS", ((152, 44, 64), (240, 150, 16)))
    monkeypatch.setattr(sys, "argv", ["sdsm_bench", *arguments.split(), *paths])
    with pytest.raises(SystemExit, match="0"):
        main()
    text = capsys.readouterr().out
    (run,) = json.loads((tmp_path.parent / "result.json").read_text())["runs"]
    assert f"{run['whole']['median_ms']:.3f}" in text
    assert {"guide", "prefilter", "seed", "fill", "amle", "output"} < set(run["stages"])
    assert run["device"] == "2 CPU threads"
    (small, large), ratios = run["whole_path"].values()
    assert (small["size"], large["size"]) == ("152×44", "240×150")
    assert {"depth", "with_all", "smooth", "ip_basic", "delaunay"} == set(large["times"])
    ours, theirs = (small["times"][name]["median_ms"] for name in ("smooth", "ip_basic"))
    assert ratios["the model ÷ IP-Basic"]["ratio"] == pytest.approx(ours / theirs)
    assert len(ratios) == 2 and all(name in text for name in ratios)
    times, ratios = run["drive"]["times"], run["drive"]["ratios"]
    expected = pytest.approx(times["frame"]["median_ms"] / times["ip_basic"]["median_ms"])
    assert ratios["that frame ÷ IP-Basic"]["ratio"] == expected
    assert run["drive"]["frames_before"] == 3 and "between sweeps ÷" in text


def test_a_resized_shot_keeps_its_returns_on_their_surfaces():
    street = Street(1, scale=0.25)
    shot, whole = workload.shot_of(street, 0, 240, 150, 16), street[0]
    cols, rows, depths, _ = whole.camera.project(shot.frame.camera.points_of(shot.frame.sparse))
    truth = whole.truth[np.rint(rows).astype(int), np.rint(cols).astype(int)]
    assert len(depths) > 300 and np.median(np.abs(truth / depths - 1)) < 0.02


def test_radii_and_sizes(monkeypatch):
    monkeypatch.setattr(benchmark, "SIZES", [(64, 48)])
    model = load_model("lidar16")
    completer = Completer(model, "cpu")
    timer = benchmark.Benchmark(completer, 1, list(Street(3, scale=0.125)), rounds=3)
    assert list(timer.radii()) == ["1", "2", "3", "4"]
    assert completer.model is model
    assert list(timer.sizes()) == ["64x48", "304x220"]


@pytest.mark.parametrize("target", CUDA_TARGETS)
def test_a_gpu_is_also_timed_with_its_own_arrays(target):
    with running_on(target) as backend:
        completer = Completer(load_model("kitti"), backend)
        result = benchmark.Benchmark(completer, 1, list(Street(2, scale=0.0625)), 2).latency()
    assert set(result) == {"whole", "cupy_arrays"}


def test_a_wrong_checkout_is_named(tmp_path):
    with pytest.raises(SdsmError, match=r"depth_map_utils\.py is missing"):
        load_ip_basic(tmp_path)
