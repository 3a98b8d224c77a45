"""Turn DATA's mount by seeded rotations of 0.6° to 3°, and see how well each is recovered.

    python scripts/calibration_trials.py DATA [--beams 16]

The recorded mount is taken as the truth. Only the rotation is searched, to keep a trial short.
"""

import argparse
from collections import Counter
from dataclasses import replace

import numpy as np

from sdsm_ros.arrays import Doubles
from sdsm_ros.calibration.dataset_views import varied_frames, views_of
from sdsm_ros.calibration.mount_check import DEFAULT_FRAMES
from sdsm_ros.calibration.verdict import assess, no_progress
from sdsm_ros.calibration.views import Correction
from sdsm_ros.io.datasets import DataOptions, open_dataset
from sdsm_ros.io.datasets.dataset import Dataset, Layer
from sdsm_ros.io.datasets.frame import Reading
from sdsm_ros.sensors import rigid


class Turned(Layer):
    """Clouds with a wrong mount. Their depth images, which the check does not read, stay."""

    def __init__(self, base: Dataset, error: Doubles) -> None:
        super().__init__(base)
        self._error = error

    def sweep(self, index: int) -> Reading:
        sweep = self.base.sweep(index)
        assert sweep.cloud is not None and sweep.camera_from_lidar is not None, "it needs clouds"
        return replace(sweep, camera_from_lidar=self._error @ sweep.camera_from_lidar)


def degrees_between(first: Doubles, second: Doubles) -> float:
    return float(np.degrees(np.linalg.norm(rigid.rotation_vector(first @ rigid.inverse(second)))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--beams", type=int)
    parser.add_argument("--trials", type=int, default=20)
    arguments = parser.parse_args()
    dataset = open_dataset(arguments.data, DataOptions(beams=arguments.beams, labels=False))
    indices, random = varied_frames(dataset, DEFAULT_FRAMES), np.random.default_rng(0)
    unturned = assess([*views_of(dataset, indices, no_progress).values()])
    print(f"unturned: {unturned.verdict}, {unturned.size}")
    verdicts, errors = Counter[str](), []
    for _ in range(arguments.trials):
        axis, angle = random.normal(size=3), random.uniform(0.6, 3)
        error = Correction(np.radians(angle) * axis / np.linalg.norm(axis)).matrix
        found = assess([*views_of(Turned(dataset, error), indices, no_progress).values()])
        verdicts[found.verdict] += 1
        print(f"turned by {angle:.2f}°: {found.verdict}, {found.size}", flush=True)
        if found.correction:
            answers = Correction(), unturned.estimate or Correction()
            errors.append(
                [degrees_between(found.correction.matrix @ error, a.matrix) for a in answers]
            )
    print(dict(verdicts))
    if errors:
        truth, own = np.max(errors, axis=0)
        print(f"at most {truth:.2f}° from the recorded mount, {own:.2f}° from the unturned answer")


if __name__ == "__main__":
    main()
