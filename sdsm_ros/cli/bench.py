"""sdsm_bench: latency by output, stage and back end."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sdsm_ros.cli.command import messages, run
from sdsm_ros.cli.options import DATA_HELP, Backend, data_options
from sdsm_ros.model import DEFAULT_MODEL

if TYPE_CHECKING:
    from sdsm_ros.io.datasets import DataOptions

_FRAMES = 12
_PATH_FRAMES = 5


@data_options("ground_truth", "truth_topic")
def bench(
    data: Annotated[str, typer.Argument(help=DATA_HELP)] = "street",
    model: Annotated[str, typer.Option(help="A shipped model's name, or a file.")] = DEFAULT_MODEL,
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
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not text.")] = False,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Save JSON here.")] = None,
    *,
    options: "DataOptions",
) -> None:
    """Time the pipeline. With --backend auto, CUDA (where it works) and the CPU are both timed."""
    from dataclasses import replace

    from sdsm_ros import Completer, load_model
    from sdsm_ros.evaluation.benchmark import Benchmark
    from sdsm_ros.evaluation.machine import describe_machine, hold_numba_to_avx2
    from sdsm_ros.evaluation.peers import load_ip_basic
    from sdsm_ros.evaluation.whole_path import time_whole_path
    from sdsm_ros.evaluation.workload import RIGS, shot_of
    from sdsm_ros.files.outputs import write_text
    from sdsm_ros.io.datasets import open_dataset

    if avx2:
        hold_numba_to_avx2()
    loaded, peer = load_model(model), load_ip_basic(ip_basic) if ip_basic else None
    dataset = open_dataset(data, replace(options, ground_truth=False, labels=False))
    frames = [dataset[index] for index in range(min(len(dataset), _FRAMES))]
    frames = [frame for frame in frames if frame.sparse.shape == frames[0].sparse.shape]
    counts = threads or [1, 2]
    has_cuda = Completer(loaded, backend).backend_name == "cuda"
    setups = [("cuda", max(counts))] * has_cuda + [("cpu", n) for n in counts if backend != "cuda"]
    benchmarks = []
    runs: list[dict[str, Any]] = []
    for name, count in setups:
        completer = Completer(loaded, name, count)
        messages.print(f"timing {completer.device}")
        benchmark = Benchmark(completer, count, frames, rounds)
        benchmarks.append(benchmark)
        runs.append({"backend": name, "device": completer.device, "stages": benchmark.stages()})
        runs[-1] |= {**benchmark.peak_memory(), "sweep_memory": benchmark.memory()}
    # Large buffers come last, so that they stay out of the peak memory.
    for benchmark, result in zip(benchmarks, runs, strict=True):
        result |= {**benchmark.latency(peer), "projection": benchmark.projection(dataset.sweep(0))}
        if not quick:
            result |= {"radii": benchmark.radii(), "sizes": benchmark.sizes()}
    del benchmarks, benchmark
    indices = range(min(len(dataset), _PATH_FRAMES))
    rigs = [[shot_of(dataset, index, *rig) for index in indices] for rig in RIGS]
    for setup, result in zip(setups, runs, strict=True):
        messages.print(f"timing the whole path on {result['device']}")
        turns = max(rounds // 5, 1)
        result["whole_path"] = time_whole_path(model, *setup, rigs, turns, peer)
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
    lines = [
        "{model} on {frames} frames of {data}, {width}×{height}".format(**report),
        ", ".join(f"{name} {value}" for name, value in report["machine"].items()),
    ]

    def row(label: str, timing: dict[str, float], note: str = "") -> None:
        lines.append(
            f"  {label:<26}{timing['median_ms']:9.3f}{timing['p99_ms']:9.3f}  {note}".rstrip()
        )

    for result in report["runs"]:
        lines.append(f"\n{result['device'][:27]:<28}{'median':>9}{'p99 (ms)':>11}")
        row("whole call", result["whole"])
        if "ip_basic" in result:
            row(
                "IP-Basic", result["ip_basic"], f"ours ÷ theirs = {result['ratio_to_ip_basic']:.2f}"
            )
        if "cupy_arrays" in result:
            row("with CuPy arrays", result["cupy_arrays"])
        if memory := result["sweep_memory"]:
            row(
                f"with {memory['sweeps']} earlier sweeps", memory["with"], f"{memory['ratio']:.2f}×"
            )
        if cloud := result["projection"]:
            row(f"project {cloud['points']} points", cloud, f"{cloud['ratio']:.2f}× the whole call")
        for stage, timing in result["stages"].items():
            row(f"stage {stage}", timing)
        for radius, timing in result.get("radii", {}).items():
            row(f"radius {radius}, 10 iterations", timing)
        for size, timing in result.get("sizes", {}).items():
            row(size, timing, f"{timing['per_pixel_ratio']:.2f}× the time per pixel")
        floor = result["floor"]
        lines.append(
            f"  {floor['ratio']:.1f}× the floor of {floor['floor_ms']:.2f} ms at the host's "
            f"{floor['gb_per_s']['host']:.0f} GB/s; peak memory {result['resident_mb']:.0f} MB"
        )
        lines += _whole_path_lines(result["whole_path"])
    return "\n".join(lines)


def _whole_path_lines(path: dict[str, Any]) -> list[str]:
    from sdsm_ros.evaluation.whole_path import LABELS

    def row(label: str, cells: list[Any]) -> str:
        return (f"  {label:<40}" + "".join(f"{cell:>12}" for cell in cells)).rstrip()

    rigs = path["rigs"]
    lines = ["", row("the whole path, median ms", [rig["size"] for rig in rigs])]
    for name, label in LABELS.items():
        times = [rig["times"].get(name) for rig in rigs]
        if any(times):
            lines.append(row(label, [f"{t['median_ms']:.2f}" if t else "" for t in times]))
    for name in ("points_in", "returns", "points_out"):
        lines.append(row(f"{name.replace('_', ' ')}, first frame", [rig[name] for rig in rigs]))
    lines += ["", row("", ["ratio", "at most"])]
    for name, found in path["ratios"].items():
        lines.append(row(name, [f"{found['ratio']:.2f}", found["at_most"] or ""]))
    return lines


def main() -> None:
    run(bench, writes=("output",))
