"""What a model's score on subsampled depth is read against."""

import cv2
import numpy as np
from numpy.typing import NDArray

from sdsm_ros.datasets.frame import Frame
from sdsm_ros.datasets.sources.nyu import sample_grid


def bilinear(frame: Frame, step: int) -> NDArray[np.float32]:
    """Interpolate the samples where they lie. `step` is the data set's `subsample`."""
    samples = np.ascontiguousarray(frame.sparse[sample_grid(step)])
    if not samples.size:
        return np.full_like(frame.sparse, np.nan)
    rows, cols = (np.indices(frame.sparse.shape, np.float32) - step // 2) / step
    depth, weight = (
        cv2.remap(values, cols, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        for values in (samples, (samples > 0).astype(np.float32))
    )
    return np.divide(depth, weight, out=np.full_like(frame.sparse, np.nan), where=weight > 0)
