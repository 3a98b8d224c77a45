"""What a CUDA frame launches, moves and computes, counted in the emulation. Needs g++ on x86-64.

    python scripts/cuda_counts.py DATA [--model NAME] [--large] [--everything]

Each instruction of the kernels' scalar host build is counted as it runs, which stands in for what
a GPU's threads execute. The times are a projection from these counts, and no measurement.
"""

import argparse
import ctypes
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

REPOSITORY = Path(__file__).resolve().parents[1]
sys.path[:0] = str(REPOSITORY), str(REPOSITORY / "test")

# ruff: noqa: E402
from support import cuda_emulation

from sdsm_ros import Completer, load_model
from sdsm_ros.backends.cuda.device import Buffer, Device
from sdsm_ros.datasets import open_dataset
from sdsm_ros.evaluation.workload import RIGS, shot_of
from sdsm_ros.model import DEFAULT_MODEL
from sdsm_ros.products import Producer
from sdsm_ros.sensors.clouds import read_layout
from sdsm_ros.sensors.projection import Sweep

# An Orin Nano 8 GB at 15 W has 1024 lanes at 625 MHz and 68 GB/s. Assumed: that a third of the
# first and two thirds of the second are reached, and 5 µs a launch.
INSTRUCTIONS_PER_S, BYTES_PER_S, LAUNCH_S = 1024 * 625e6 / 3, 68e9 * 2 / 3, 5e-6
_ARITHMETIC = re.compile(r"\tv(add|sub|mul|div|sqrt|min|max|round|fn?m(add|sub)\d+)s[sd]\t|\tcall")
_COUNTERS = """
\t.data
\t.balign 16
\t.globl counted
counted:
.Lcounted: .quad 0, 0
.Lother: .quad 1, 0
.Larithmetic: .quad 1, 1
"""


def counting_build(source: str) -> ctypes.CDLL:
    """The kernels, with an addition ahead of each instruction. It uses no flag and no stack."""
    flags = [*cuda_emulation.FLAGS, "-O3", "-mfma", "-fno-tree-vectorize", "-ffixed-xmm15"]
    flags += ["-fno-math-errno", "-mtls-dialect=gnu2"]
    code = cuda_emulation.as_cpp(  # one instruction each on a GPU, and library calls here
        f"#define fmaxf max<float>\n#define fminf min<float>\n{source}"
    )
    command = ["g++", *flags, "-S", "-x", "c++", "-", "-o", "-"]
    lines, is_kernel = [], False
    for line in subprocess.check_output(command, input=code).decode().splitlines():
        if re.match(r"[A-Za-z_].*:$", line):
            is_kernel = not re.search("emulation|^launch_", line)
        elif is_kernel and re.match(r"\t[a-z]", line):
            step = ".Larithmetic" if _ARITHMETIC.match(line) else ".Lother"
            lines += [
                "\tvmovdqa .Lcounted(%rip), %xmm15",
                f"\tvpaddq {step}(%rip), %xmm15, %xmm15",
                "\tvmovdqa %xmm15, .Lcounted(%rip)",
            ]
        lines.append(line)
    with tempfile.TemporaryDirectory() as folder:
        command = ["g++", "-shared", "-x", "assembler", "-", "-lstdc++", "-o", f"{folder}/k.so"]
        subprocess.run(command, input="\n".join([*lines, _COUNTERS]).encode(), check=True)
        return ctypes.CDLL(f"{folder}/k.so")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--large", action="store_true", help="1920×1200 with 16 beams")
    parser.add_argument("--everything", action="store_true", help="confidence and points too")
    arguments = parser.parse_args()
    shot = shot_of(open_dataset(arguments.data), 0, *RIGS[arguments.large])
    libraries = []
    cuda_emulation.build = lambda source: libraries.append(counting_build(source)) or libraries[0]
    cupy = sys.modules["cupy"] = cuda_emulation.EmulatedCupy()
    producer = Producer(Completer(load_model(arguments.model), "cuda"))
    counted = np.ctypeslib.as_array((ctypes.c_int64 * 2).in_dll(libraries[0], "counted"))
    rows, launch = defaultdict(lambda: np.zeros(5)), Device.launch

    def counting(self: Device, name: str, *values: object, **options: int) -> None:
        counted[:] = 0
        launch(self, name, *values, **options)
        self.synchronize()
        size = sum(buffer.size for buffer in {v for v in values if isinstance(v, Buffer)})
        seconds = LAUNCH_S + max(counted[0] / INSTRUCTIONS_PER_S, size / BYTES_PER_S)
        rows[name] += 1, size / 1e6, *counted / 1e6, 1e3 * seconds

    def frame() -> None:
        sweep = Sweep(read_layout(shot.cloud_message), shot.camera_from_lidar)
        wanted = dict.fromkeys(("confidence", "points"), arguments.everything)
        cupy.log.clear()
        producer(shot.frame.rgb, sweep, shot.frame.camera, **wanted)

    Device.launch = counting
    frame()
    Device.launch, cupy.counting = launch, True
    cleared, down = cupy.moved("set"), sum(cupy.moved("down"))
    frame()  # without the tables
    up = sum(cupy.moved("up"))
    for name, count, size in ("memset", len(cleared), sum(cleared)), ("copies", 0, 2 * (up + down)):
        rows[name] += count, size / 1e6, 0, 0, 1e3 * (count * LAUNCH_S + size / BYTES_PER_S)
    print("| | launches | buffers, MB | instructions, M | arithmetic, M | projected, ms |")
    print("|---|---|---|---|---|---|")
    for name, row in [*rows.items(), ("all", sum(rows.values()))]:
        print("| {} | {:.0f} | {:.1f} | {:.1f} | {:.1f} | {:.2f} |".format(name, *row))
    memory = cupy.memory.device_bytes()
    print(f"\n{up / 1e6:.2f} MB up, {down / 1e6:.2f} MB down, {memory / 1e6:.0f} MB on the device")


if __name__ == "__main__":
    main()
