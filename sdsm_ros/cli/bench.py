"""sdsm_bench: latency by output, stage and back end."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import cv2
import numpy as np
import typer

from sdsm_ros import Completer, load_model
from sdsm_ros.cli.command import messages, run
from sdsm_ros.cli.options import DATA_HELP, AsJson, Backend, ModelName, data_options
from sdsm_ros.evaluation import drive_timing
from sdsm_ros.evaluation.baselines import load_ip_basic
from sdsm_ros.evaluation.benchmark import Benchmark
from sdsm_ros.evaluation.machine import describe_machine, hold_numba_to_avx2
from sdsm_ros.evaluation.whole_path import LABELS, time_whole_path
from sdsm_ros.evaluation.workload import RIGS, shot_of
from sdsm_ros.files.outputs import write_text
from sdsm_ros.io.datasets import DataOptions, open_dataset
from sdsm_ros.io.reports.text import Table, text_table
from sdsm_ros.model import DEFAULT_MODEL

_FRAMES = 12
_PATH_FRAMES = 5


@data_options("ground_truth", "truth_topic")
def bench(
    data: Annotated[str, typer.Argument(help=DATA_HELP)] = "street",
    drive: Annotated[
        str | None,
        typer.Option(help="A recording, for frames with a full scene. Default: hall."),
    ] = None,
    model: ModelName = DEFAULT_MODEL,
    backend: Backend = "auto",
    threads: Annotated[
        list[int] | None, typer.Option(min=1, help="CPU threads; may repeat. Default: 1 and 2.")
    ] = None,
    ip_basic: Annotated[
        Path | None, typer.Option(help="A checkout of kujason/ip_basic, to time in turn.")
    ] = None,
    avx2: Annotated[bool, typer.Option("--avx2", help="Compile the kernels for AVX2.")] = False,
    rounds: Annotated[
        int, typer.Option(min=1, help="Timed calls per figure; a fifth of it for the whole path.")
    ] = 200,
    quick: Annotated[bool, typer.Option(help="Leave out the other radii and sizes.")] = False,
    as_json: AsJson = False,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Save JSON here.")] = None,
    *,
    options: DataOptions,
) -> None:
    """Time the pipeline. With --backend auto, CUDA (where it works) and the CPU are both timed."""
    if avx2:
        hold_numba_to_avx2()
    loaded, peer = load_model(model), load_ip_basic(ip_basic) if ip_basic else None
    dataset = open_dataset(data, replace(options, ground_truth=False, labels=False))
    frames = [dataset[index] for index in range(min(len(dataset), _FRAMES))]
    frames = [frame for frame in frames if frame.sparse.shape == frames[0].sparse.shape]
    counts, few_rounds = threads or [1, 2], max(rounds // 5, 1)
    drive = drive or f"hall:{drive_timing.frames_for(few_rounds)}"
    recording = open_dataset(drive, DataOptions(ground_truth=False, labels=False))
    np.empty(30 << 20, np.uint8)  # after this, glibc keeps freed memory, as it does in the node
    has_cuda = Completer(loaded, backend).backend_name == "cuda"
    setups = [("cuda", max(counts))] * has_cuda + [("cpu", n) for n in counts if backend != "cuda"]
    indices = range(min(len(dataset), _PATH_FRAMES))
    rigs, runs = [[shot_of(dataset, index, *rig) for index in indices] for rig in RIGS], []
    for name, count in setups:
        cv2.setNumThreads(count)  # which IP-Basic runs on
        start = partial(Completer, loaded, name, count)
        completer = start()
        messages.print(f"timing {completer.device}")
        timer = Benchmark(completer, count, frames, rounds)
        result: dict[str, Any] = {"backend": name, "device": completer.device, **timer.latency()}
        result |= {"stages": timer.stages()}
        if not quick:
            result |= {"radii": timer.radii(), "sizes": timer.sizes()}
        result["whole_path"] = time_whole_path(start, rigs, few_rounds, peer)
        result["drive"] = drive_timing.time_drive(start, recording, RIGS[-1][:2], few_rounds, peer)
        runs.append(result)
    height, width = frames[0].sparse.shape
    report = {
        "machine": describe_machine(),
        **{"data": dataset.description, "frames": len(frames), "width": width, "height": height},
        **{"model": model, "rounds": rounds, "runs": runs},
    }
    if output:
        write_text(output, json.dumps(report, indent=1) + "\n")
    print(json.dumps(report) if as_json else _as_text(report))


def _as_text(report: dict[str, Any]) -> str:
    title = "{model} on {frames} frames of {data}, {width}×{height}".format(**report)
    machine = ", ".join(f"{name} {value}" for name, value in report["machine"].items())
    tables = [table for result in report["runs"] for table in _tables(result)]
    return "\n\n".join([f"{title}\n{machine}", *(text_table(*table) for table in tables)])


def _tables(result: dict[str, Any]) -> Iterator[Table]:
    times = {"whole call": result["whole"], "with CuPy arrays": result.get("cupy_arrays")}
    times |= {text: result["drive"]["times"][name] for name, text in drive_timing.LABELS.items()}
    times |= {f"stage {stage}": each for stage, each in result["stages"].items()}
    times |= {f"radius {n}, 10 iterations": each for n, each in result.get("radii", {}).items()}
    times |= result.get("sizes", {})
    rows = [[name, f"{t['median_ms']:.3f}", f"{t['p99_ms']:.3f}"] for name, t in times.items() if t]
    yield [result["device"], "median ms", "p99 ms"], rows

    rigs, ratios, rows = result["whole_path"]["rigs"], result["whole_path"]["ratios"], []
    ratios = ratios | result["drive"]["ratios"]
    for name in rigs[0]["times"]:
        rows.append([LABELS[name], *(f"{rig['times'][name]['median_ms']:.2f}" for rig in rigs)])
    rows.append(["returns, first frame", *(str(rig["returns"]) for rig in rigs)])
    yield ["the whole path, median ms", *(rig["size"] for rig in rigs)], rows
    rows = [[name, f"{r['ratio']:.2f}", str(r["at_most"])] for name, r in ratios.items()]
    yield ["", "ratio", "at most"], rows


def main() -> None:
    run(bench, writes=("output",))
