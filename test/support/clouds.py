"""The cloud that the CPU makes of a given depth image."""

import pytest

from sdsm_ros import Model
from sdsm_ros.backends.cpu.window.stages import WindowStages
from sdsm_ros.products import OutputOptions, Producer
from support.targets import completer_on


def cloud_of(depth, rgb, camera, voxel_size):
    def unchanged(self):
        self.frame.dense[:] = depth

    produce = Producer(completer_on("cpu", Model()))
    produce.completer.load_kernels()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(WindowStages, "unramp", unchanged)
        options = OutputOptions(edges="sharp", voxel_size=voxel_size)
        return produce(rgb, 0 * depth, camera, options, points=True).points
