"""What the latest stage that writes it has left in a back end's buffers."""

import numpy as np

from sdsm_ros.backends.cpu.listing import TRUST
from sdsm_ros.backends.cpu.rows import PAD
from sdsm_ros.returns import is_return


def intermediate(backend, frame, what):
    """A float64 image of guide, trust, seed or depth, which is AMLE's."""
    return (_on_host if backend.name == "cpu" else _on_device)(backend, frame, what).astype(float)


def _on_host(backend, frame, what):
    space, returns = frame.space, frame.returns
    if what == "trust":
        image = np.zeros(frame.sparse.shape)
        image[is_return(frame.sparse)] = returns.fields[TRUST, : returns.count]
        return image
    return np.moveaxis(getattr(space, what)[..., PAD : PAD + space.width], -1, 1)


def _on_device(backend, frame, what):
    space, read = frame.space, backend.gpu.read
    if what == "guide":
        return read(space.guide, (*space.shape, 4), np.float32)[..., :3]
    image = read(getattr(space, what), space.shape, np.float32)
    if what == "trust":  # written at the returns only
        image[~(read(frame.returns.depth, space.shape, np.float32) > 0)] = 0
    return image
