"""Small data sets to train on."""

import cv2
import numpy as np

from sdsm_ros.io.datasets import Dataset
from sdsm_ros.io.datasets.dataset import GROUND_TRUTH, Reading
from support.targets import scene

SIZE = (40, 64)


class Scenes(Dataset):
    """`drives` names each frame's drive. `read` lists the frames that were loaded."""

    def __init__(self, drives, unlabelled=()):
        super().__init__("scenes")
        self.truth_kind, self.read = GROUND_TRUTH, []
        self._drives, self._unlabelled = drives, unlabelled

    def __len__(self):
        return len(self._drives)

    def name_of(self, index):
        return str(index)

    def drive_of(self, index):
        return self._drives[index]

    def image(self, index):
        self.read.append(index)
        return scene(*SIZE, index)[0]

    def sweep(self, index):
        return Reading(scene(*SIZE, index)[1])

    def truth(self, index):
        return None if index in self._unlabelled else scene(*SIZE, index)[2]


def write_folder(root, seeds, sparse=True):
    for seed in seeds:
        rgb, returns, truth = scene(*SIZE, seed)
        images = {"image": rgb[..., ::-1], "groundtruth_depth": (truth * 256).astype(np.uint16)}
        if sparse:
            images["sparse_depth"] = (returns * 256).astype(np.uint16)
        for folder, image in images.items():
            (root / folder).mkdir(parents=True, exist_ok=True)
            (root / folder / f"{seed:03d}.png").write_bytes(cv2.imencode(".png", image)[1])
    return root
