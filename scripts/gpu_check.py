"""Everything that only a GPU can show, in under 8 minutes, as one file to attach to a report.

    python scripts/gpu_check.py [--data DATA] [--rehearse]

It needs CuPy, pytest and Hypothesis, but neither ROS nor a network. The exit status is 0 only if
the kernels ran on a GPU and nothing failed; 2 says that a rehearsal passed.
"""

import argparse
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]
BUDGET_S = 470
MOST_LINES = 300
TESTS = ["test/backends", "test/products/test_device_path.py"]


@dataclass(frozen=True)
class Step:
    name: str
    command: list[str]
    most_s: float
    skipped: str = ""  # why


def plan(data: str | None, rehearse: bool, scratch: str) -> list[Step]:
    """The cheapest and most telling come first, in case time runs out."""
    probe = [sys.executable, str(REPOSITORY / "scripts/gpu_probes.py"), *["--emulated"] * rehearse]
    markers = "emulated" if rehearse else "gpu"
    markers += "" if os.environ.get("SDSM_DATA") else " and not data"
    pytest = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider"]
    toolkit = Path(os.environ.get("CUDA_PATH") or "/usr/local/cuda", "bin")
    sanitizer = shutil.which("compute-sanitizer") or shutil.which("compute-sanitizer", path=toolkit)
    unsanitized = "it needs a GPU" if rehearse else "" if sanitizer else "it is not installed"
    swarm = ["--particles", "2", "--generations", "1"] if rehearse else ["--generations", "5"]
    train = ["street:3", "--frames", "2", "--held-out", "1", *swarm, "-o", f"{scratch}/model.yaml"]
    length = ["--rounds", "1", "--drive", "hall:6"] if rehearse else ["--rounds", "100"]
    bench = [data or "street", "--quick", *length]
    return [
        Step("machine", [*probe, "machine"], 30),
        Step("every kernel runs", [*probe, "kernels"], 90),
        Step("frames on CUDA against the CPU", [*probe, "frames", data or "street"], 240),
        Step("GPU tests", [*pytest, "-m", markers, *(str(REPOSITORY / t) for t in TESTS)], 240),
        Step("benchmark", [*probe, "sdsm_bench", *bench, "--backend", "cuda"], 90),
        Step("training", [*probe, "sdsm_train", *train, "--backend", "cuda"], 90),
        *(
            Step(
                f"compute-sanitizer {tool}",
                [sanitizer or "", "--tool", tool, "--error-exitcode", "1", *probe, "kernels"],
                60,
                unsanitized,
            )
            for tool in ("memcheck", "racecheck", "synccheck")
        ),
    ]


def run(step: Step, seconds: float, environment: dict[str, str]) -> tuple[str, str]:
    """The verdict, and what the step printed."""
    if step.skipped:
        return f"skipped, as {step.skipped}", ""
    if seconds <= 0:
        return "FAILED: no time was left", ""
    with subprocess.Popen(
        step.command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
        env=environment, encoding="utf-8", errors="replace", start_new_session=True,
    ) as process:  # fmt: skip
        try:
            printed = process.communicate(timeout=seconds)[0]
        except (subprocess.TimeoutExpired, KeyboardInterrupt) as error:
            os.killpg(process.pid, signal.SIGKILL)  # the sanitizer has children
            if isinstance(error, KeyboardInterrupt):
                raise
            return f"FAILED: not done in {seconds:.0f} s", process.communicate()[0]
    return f"FAILED with status {process.returncode}" if process.returncode else "passed", printed


def check(steps: list[Step], report: Path, rehearse: bool, budget_s: float = BUDGET_S) -> bool:
    """The report is rewritten after each step, so that a hang of the machine leaves one."""
    paths = [str(REPOSITORY), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(paths), "PYTHONUNBUFFERED": "1"}
    environment |= {"SDSM_REQUIRE": "emulated" if rehearse else "gpu", "COLUMNS": "100"}
    title = "A REHEARSAL in the emulation: nothing here ran on a GPU" if rehearse else "GPU check"
    deadline, summary, details, failed = time.monotonic() + budget_s, [], [], False

    def write(verdict: str) -> None:
        report.write_text("\n".join([f"{title}: {verdict}", "", *summary, *details, ""]), "utf-8")

    write("unfinished")
    for number, step in enumerate(steps):
        started = time.monotonic()
        verdict, printed = run(step, min(step.most_s, deadline - started), environment)
        summary.append(f"{step.name:<34}{time.monotonic() - started:4.0f} s  {verdict}")
        print(summary[-1], flush=True)
        if not step.skipped:
            lines = printed.replace(str(Path.home()), "~").splitlines()[-MOST_LINES:]
            command = shlex.join(step.command).replace(str(Path.home()), "~")
            details += ["", f"== {step.name}", f"$ {command}", *lines]
        failed |= verdict.startswith("FAILED")
        write("unfinished")
        if failed and number == 1:  # nothing else can work
            print(*printed.splitlines()[-1:])
            break
    write("FAILED" if failed else "passed")
    print(f"{title}: {'FAILED' if failed else 'passed'}. The report is {report}")
    if any("time was left" in line or "not done in" in line for line in summary):
        print("A first run also compiles the CPU's kernels, which are then cached: run it again.")
    return not failed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", help="frames to complete: a folder or a bag (default: synthetic)")
    parser.add_argument(
        "--rehearse", action="store_true", help="emulate the GPU; needs NVRTC and g++"
    )
    parser.add_argument("-o", "--output", type=Path, default=Path("gpu-check.txt"))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        steps = plan(arguments.data, arguments.rehearse, scratch)
        slowness = 10 if arguments.rehearse else 1
        steps = [replace(step, most_s=slowness * step.most_s) for step in steps]
        try:
            passed = check(steps, arguments.output, arguments.rehearse, slowness * BUDGET_S)
        except OSError as error:
            sys.exit(f"error: {error}")
    return 1 if not passed else 2 if arguments.rehearse else 0


if __name__ == "__main__":
    sys.exit(main())
