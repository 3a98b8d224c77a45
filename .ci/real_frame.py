"""Complete a KITTI frame. The first run saves the depth to FILE, and a later one must match it.

usage: real_frame.py FILE
"""

import os
import platform
import sys
from pathlib import Path

import cv2
import numpy as np

from sdsm_ros import Completer, load_model
from sdsm_ros.model import DEFAULT_MODEL

MODELS = (DEFAULT_MODEL, "kitti")


def read(kind):
    folder = Path(os.environ["SDSM_DATA"], "kitti/val_selection_cropped", kind)
    return cv2.imread(str(min(folder.iterdir())), cv2.IMREAD_UNCHANGED)


rgb, sparse = read("image")[..., ::-1], read("velodyne_raw").astype(np.float32) / 256
depths = {name: Completer(load_model(name), "cpu").complete(rgb, sparse) for name in MODELS}
file = Path(sys.argv[1])
if not file.exists():
    np.savez(file, machine=platform.machine(), **depths)
    sys.exit()
saved = np.load(file)
for name, depth in depths.items():
    share = np.isclose(depth, saved[name], rtol=1e-4, atol=1e-3).mean()
    print(
        f"{name}: {platform.machine()} is within 1 mm + 0.01 % of {saved['machine']} at "
        f"{share:.3%} of the pixels, and at most {1000 * abs(depth - saved[name]).max():.3g} mm off"
    )
    assert share >= 0.999
