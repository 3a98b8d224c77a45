"""A start loads the kernels of its own model, all of them, and no compiler."""

import json
import subprocess
import sys

import numpy as np
import pytest

from sdsm_ros import Completer, load_model
from sdsm_ros.products import Producer

PROGRAM = """
import json, sys
import numpy as np
from sdsm_ros import Completer, load_model
from sdsm_ros.backends.kernel_cache import KernelCache
from sdsm_ros.io.datasets.sources.street import Street
from sdsm_ros.products import OutputOptions, Producer

loaded, load = [], KernelCache.load_overload
KernelCache.load_overload = lambda self, *rest: (
    loaded.append(self._function.__module__) or load(self, *rest)
)
frame = Street(1, scale=0.25)[0]
producer = Producer(Completer(load_model(sys.argv[1]), "cpu"))
producer.warm_up(8, 8)
at_start = len(loaded)
for sparse in frame.sparse, frame.sparse * (np.arange(len(frame.sparse)) % 16 == 0)[:, None]:
    for edges, gap in ("sharp", -1), ("smooth", 0), ("sharp", 9):
        options = OutputOptions(edges=edges, max_gap_px=gap, min_confidence=0.1)
        producer(frame.rgb, sparse, frame.camera, options, confidence=True, points=True)
print(json.dumps([loaded[:at_start], loaded[at_start:], "numba.np.linalg" in sys.modules]))
"""


@pytest.mark.parametrize(
    ("name", "unneeded"), [("general", "cpu.window"), ("kitti", "cpu.network")]
)
def test_a_start_loads_what_its_model_needs_and_no_more(name, unneeded):
    for _ in range(2):  # the first may have to compile
        printed = subprocess.check_output([sys.executable, "-c", PROGRAM, name])
        at_start, later, has_compiler = json.loads(printed)
        if not has_compiler:
            break
    assert at_start and not [module for module in at_start if unneeded in module]
    assert (later, has_compiler) == ([], False)


def test_a_warm_up_is_not_taken_for_the_rig():
    completer = Completer(load_model("general"), "cpu")
    completer.warm_up(120, 160)
    Producer(completer).warm_up(120, 160)
    sparse = np.zeros((120, 160), np.float32)
    sparse[::20, ::20] = 5
    completer.complete(np.zeros((120, 160, 3), np.uint8), sparse)
    assert (completer.pitch, completer.step) == (20, 4)
